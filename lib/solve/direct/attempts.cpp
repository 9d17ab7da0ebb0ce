#include "solve/direct/attempts.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

bool variant_suits(const FactorVariant& variant, Symmetry symmetry, bool has_order) {
  // LU can't stand in for Cholesky, which must refuse an indefinite matrix.
  if (symmetry == Symmetry::definite) return variant.symmetry == symmetry;
  const bool needs_order = variant.pivoting == Pivoting::diagonal || variant.pivoting == Pivoting::threshold;
  return (has_order || !needs_order) && (variant.symmetry == symmetry || variant.symmetry == Symmetry::none);
}

}  // namespace

std::vector<const Factoriser*> factorisers_for(bool is_dense, bool stays_on_host) {
  std::vector<const Factoriser*> chosen;
  for (const Factoriser* factoriser : all_factorisers) {
    // Availability is asked last, since it may load a library.
    if (factoriser->is_dense != is_dense || (stays_on_host && !factoriser->is_on_host) ||
        !factoriser->is_available())
      continue;
    chosen.push_back(factoriser);
    if (!factoriser->falls_back_to_host) break;
  }
  return chosen;
}

std::vector<PivotingAttempt> list_attempts(std::span<const Factoriser* const> factorisers, Symmetry symmetry,
                                           bool has_order) {
  std::vector<PivotingAttempt> attempts;
  for (const Factoriser* factoriser : factorisers) {
    for (const FactorVariant& variant : factoriser->variants) {
      // Pivoting that has failed once would fail again. Cholesky has nothing stronger, so each factoriser
      // tries it.
      const bool is_repeat = symmetry != Symmetry::definite &&
                             std::ranges::any_of(attempts, [&](const PivotingAttempt& earlier) {
                               return earlier.variant.pivoting == variant.pivoting;
                             });
      if (!is_repeat && variant_suits(variant, symmetry, has_order))
        attempts.push_back({factoriser, variant});
    }
  }
  return attempts;
}

bool has_gpu_factoriser() { return !factorisers_for(false, false).front()->is_on_host; }

}  // namespace lacuna::detail
