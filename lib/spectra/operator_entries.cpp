#include "spectra/operator_entries.hpp"

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "spectra/host_matrix.hpp"

namespace lacuna::detail {

SparsePtr entries_from_products(const char* name, const GivenMatrix& matrix) {
  constexpr Index most_entries = 50'000'000;
  constexpr Index batch_elements = Index{1} << 21;
  // Not a power of two, so that the second product rounds differently.
  constexpr double multiple = 0.7390851332151607;
  Device& device = current_device();
  if (matrix.rows == 0 || matrix.cols == 0)
    return sparse_zero(device, matrix.dtype, matrix.rows, matrix.cols);
  const Index width = greater<Index>(1, batch_elements / greater(matrix.rows, matrix.cols));
  const SparsePtr identity = sparse_identity(matrix.dtype, matrix.cols);
  std::vector<AnyExpression> parts;
  for (Index first = 0, entries = 0; first < matrix.cols; first += width) {
    Watcher::tell();
    const Index count = lesser(width, matrix.cols - first);
    const auto stored = [&](Index rows, const AnyExpression& value) {
      const DensePtr block = dense_allocated(device, matrix.dtype, rows, count, Layout::col_major);
      assign_to(block, value);
      return as_matrix(block);
    };
    const AnyExpression units =
        stored(matrix.cols, select(identity, Selections{{true, {}, {}}, {false, {first, count, 1}, {}}}));
    const AnyExpression columns = stored(matrix.rows, matrix.product() * units);
    if (!std::isfinite(reduced(ReduceOp::abs_max, columns)))
      fail<Error>(name, ": a product with the matrix gave a NaN or an infinity");
    const AnyExpression again = stored(matrix.rows, matrix.product() * stored(matrix.cols, multiple * units));
    const AnyExpression rounding = abs(again - multiple * columns);
    const AnyExpression is_noise =
        1e-5 * abs(columns) < rounding && abs(columns) < 16 * reduced(ReduceOp::abs_max, rounding);
    const AnyExpression kept = stored(matrix.rows, where(is_noise, 0.0, columns));
    const SparsePtr part = formed(prune(adjoint(kept)));
    entries += part->values->rows;
    if (entries > most_entries) return nullptr;
    parts.emplace_back(part);
  }
  return formed(adjoint(parts.size() == 1 ? parts.front() : formed({Op::concat, parts})));
}

}  // namespace lacuna::detail
