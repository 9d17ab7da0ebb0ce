#include "solve/automatic/columns.hpp"

#include "solve/system/operators.hpp"

namespace lacuna::detail {

void solve_in_groups(Strategy& strategy, DType dtype, const DensePtr& in, const DensePtr& out,
                     SolveReport& report, const ColumnSolve& solve_column) {
  // Iterating on eight columns at once reads the matrices an eighth as often, and more columns would mostly
  // add memory. Factors gain from any number.
  constexpr Index most_iterated = 8;
  constexpr Index most_elements = Index{1} << 25;
  for (Index first = 0, count = 0; first < in->cols; first += count) {
    const auto part = [&](const DensePtr& block) {
      return std::make_shared<DenseState>(part_of(*block, {0, block->rows, 1}, {first, count, 1}));
    };
    const bool has_factors = strategy.has_factors();
    count = lesser(has_factors ? greater<Index>(most_elements / (out->rows + 1), 1) : most_iterated,
                   in->cols - first);
    std::optional<SolveReport> shared;
    if (count > 1 && in->dtype == dtype && out->rows > 0)
      shared = has_factors ? strategy.solve_columns(part(in), part(out))
                           : strategy.iterate_columns(part(in), part(out));
    if (shared && has_factors) {
      report = *shared;
      continue;
    }
    if (!shared && !has_factors) count = 1;
    apply_by_columns(dtype, *part(in), *part(out),
                     [&](const DensePtr& b, const DensePtr& x) { solve_column(b, x, shared); });
  }
}

}  // namespace lacuna::detail
