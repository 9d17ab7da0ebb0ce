#include "solve/direct/attempts.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

bool variant_suits(const FactorVariant& variant, Symmetry symmetry, bool has_order, bool is_on_host) {
  // LU can't stand in for Cholesky, which must refuse an indefinite matrix.
  if (symmetry == Symmetry::definite) return variant.symmetry == symmetry;
  // On the host, a matching adds nothing to threshold pivoting in an order that suits the matrix.
  if (is_on_host && has_order && variant.pivoting == Pivoting::matched) return false;
  const bool needs_order = variant.pivoting == Pivoting::diagonal || variant.pivoting == Pivoting::threshold;
  return (has_order || !needs_order) && (variant.symmetry == symmetry || variant.symmetry == Symmetry::none);
}

}  // namespace

std::vector<const Factoriser*> factorisers_for(bool is_dense, bool stays_on_host, double operations_per_row) {
  std::vector<const Factoriser*> chosen;
  for (const Factoriser* factoriser : all_factorisers) {
    // Availability is asked last, since it may load a library.
    if (factoriser->is_dense != is_dense || (stays_on_host && !factoriser->is_on_host) ||
        operations_per_row > factoriser->costs.most_operations_per_row || !factoriser->is_available())
      continue;
    chosen.push_back(factoriser);
    if (!factoriser->falls_back_to_host && factoriser->costs.most_operations_per_row == HUGE_VAL) break;
  }
  return chosen;
}

std::vector<PivotingAttempt> list_attempts(std::span<const Factoriser* const> factorisers, Symmetry symmetry,
                                           bool has_order) {
  std::vector<PivotingAttempt> attempts;
  for (const Factoriser* factoriser : factorisers) {
    for (const FactorVariant& variant : factoriser->variants) {
      // Pivoting that has failed once would fail again. Cholesky has nothing stronger, so the host tries it
      // after a GPU.
      const bool is_repeat = std::ranges::any_of(attempts, [&](const PivotingAttempt& earlier) {
        return earlier.variant.pivoting == variant.pivoting &&
               (symmetry != Symmetry::definite || earlier.factoriser->is_on_host);
      });
      if (!is_repeat && variant_suits(variant, symmetry, has_order, factoriser->is_on_host))
        attempts.push_back({factoriser, variant});
    }
  }
  return attempts;
}

bool has_gpu_factoriser() { return !factorisers_for(false, false).front()->is_on_host; }

}  // namespace lacuna::detail
