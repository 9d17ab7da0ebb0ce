#include "solve/direct/costs.hpp"

#include "base/message.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/host/memory.hpp"

namespace lacuna::detail {
namespace {

double factor_bytes(const SparsePtr& matrix, const Factoriser& factoriser, bool has_two_triangles) {
  const auto element = static_cast<double>(size_of(widened(matrix->dtype())));
  return analysis_of(matrix)->plan.fill.entries *
         ((has_two_triangles ? 2 : 1) * element + factoriser.costs.index_bytes);
}

double memory_bytes_for(const Factoriser& factoriser) {
  return static_cast<double>(factoriser.is_on_host ? host_memory_bytes()
                                                   : current_device().info().memory_bytes);
}

/// A sentence for each sparse factoriser that is missing.
std::string advice_on_installing() {
  std::string advice;
  for (const Factoriser* factoriser : all_factorisers) {
    if (!factoriser->is_dense && factoriser->how_to_install != nullptr && !factoriser->is_available())
      advice += ". " + factoriser->how_to_install();
  }
  return advice;
}

}  // namespace

bool factors_within(const SparsePtr& matrix, double seconds, bool on_host) {
  const auto first_for = [&](double operations_per_row) -> const Factoriser& {
    return *factorisers_for(is_nearly_full(*matrix), on_host, operations_per_row).front();
  };
  const auto seconds_left = [&](const Factoriser& factoriser) {
    return seconds - factoriser.costs.seconds_per_entry * static_cast<double>(matrix->values->rows);
  };
  const Factoriser& lightest = first_for(0);
  if (lightest.is_on_host != on_host) return false;
  const auto rows = static_cast<double>(matrix->rows);
  if (lightest.is_dense) return rows * rows * rows / 3 <= seconds * lightest.costs.operations_per_second;
  if (seconds_left(lightest) <= 0) return false;
  // A structurally singular matrix has no predicted fill, so it passes, and the factorisation refuses it.
  const auto analysis = analysis_of(matrix);
  const Factoriser& factoriser = first_for(analysis->plan.fill.operations / greater(rows, 1.0));
  const FactorCosts& costs = factoriser.costs;
  const double operations =
      analysis->plan.fill.operations * (analysis->plan.order ? 1 : costs.slowdown_without_order);
  return operations <= seconds_left(factoriser) * costs.operations_per_second &&
         factor_bytes(matrix, factoriser, false) <= memory_bytes_for(factoriser);
}

FactorTimes least_factor_times(Index entries) {
  constexpr double least_fill = 5;
  const FactorCosts& costs = factorisers_for(false, false).front()->costs;
  const auto count = static_cast<double>(entries);
  return {costs.seconds_per_entry * count, costs.solve_seconds_per_entry * least_fill * count};
}

FactorTimes factor_times(const SparsePtr& matrix) {
  const Factoriser& factoriser = *factorisers_for(false, false).front();
  const FactorCosts& costs = factoriser.costs;
  const auto analysis = analysis_of(matrix);
  if (!analysis->plan.order || 4 * factor_bytes(matrix, factoriser, true) > memory_bytes_for(factoriser))
    return {HUGE_VAL, 0};
  return {least_factor_times(matrix->values->rows).factoring +
              analysis->plan.fill.operations / costs.operations_per_second,
          costs.solve_seconds_per_entry * analysis->plan.fill.entries};
}

void require_affordable(const SparsePtr& matrix, const PivotingAttempt& attempt) {
  const Factoriser& factoriser = *attempt.factoriser;
  if (factoriser.is_dense) return;
  const double operations = analysis_of(matrix)->plan.fill.operations;
  const double bytes = factor_bytes(matrix, factoriser, attempt.variant.symmetry == Symmetry::none);
  if (bytes <= memory_bytes_for(factoriser) && operations <= factoriser.costs.most_operations) return;
  fail<OutOfMemory>("solve: the factors of these ", matrix->rows, " rows would fill in to about ",
                    std::ceil(bytes / 1e8) / 10, " GB, and take ", operations, " operations on the ",
                    factoriser.is_on_host ? "host" : "GPU", "; iterate instead", advice_on_installing());
}

bool is_host_fallback_affordable(const SparsePtr& matrix) {
  constexpr double most_operations = 2e12;  // Two cores take minutes for these.
  return analysis_of(matrix)->plan.fill.operations <= most_operations;
}

}  // namespace lacuna::detail
