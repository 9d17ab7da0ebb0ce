#include "support/patterns.hpp"

#include <algorithm>

namespace test {
namespace {

template <class T>
SparseReference assembled(const Entries& entries, const std::vector<T>& values) {
  std::vector<Eigen::Triplet<Number, la::Index>> triplets;
  triplets.reserve(values.size());
  for (std::size_t k = 0; k < values.size(); ++k)
    triplets.emplace_back(entries.row_indices[k], entries.col_indices[k], values[k]);
  SparseReference reference(entries.rows, entries.cols);
  reference.setFromTriplets(triplets.begin(), triplets.end());
  return reference;
}

}  // namespace

Entries stencil(la::Index side, la::Index block_size) {
  Entries entries{side * side * block_size, side * side * block_size};
  for (la::Index row = 0; row < entries.rows; ++row) {
    const la::Index x = row / block_size % side;
    const la::Index y = row / block_size / side;
    for (const auto& [i, j] : {std::pair{x, y - 1}, {x - 1, y}, {x, y}, {x + 1, y}, {x, y + 1}}) {
      if (i >= 0 && i < side && j >= 0 && j < side)
        entries.add_run(row, (j * side + i) * block_size, block_size);
    }
  }
  return entries;
}

Entries banded(la::Index rows, la::Index reach) {
  Entries entries{rows, rows};
  for (la::Index row = 0; row < rows; ++row) {
    const la::Index first = std::max<la::Index>(row - reach, 0);
    for (la::Index k = 4 + random_below(16); k > 0; --k)
      entries.add(row, first + random_below(std::min(row + reach, rows) - first));
  }
  return entries;
}

Entries power_law(la::Index rows) {
  Entries entries{rows, rows};
  for (la::Index row = 0; row < rows; ++row) {
    for (la::Index k = rows / (1 + random_below(rows)) - 1; k > 0; --k) entries.add(row, random_below(rows));
  }
  return entries;
}

Entries hot_columns() {
  Entries entries{120'000, 1'000'000};
  for (la::Index row = 0; row < entries.rows; ++row) {
    for (la::Index k = row % 5000 == 0 ? 3000 : 36; k > 0; --k)
      entries.add(row, k % 18 == 0 ? random_below(entries.cols) : 163 * random_below(6000));
  }
  return entries;
}

template <class T>
Pair<T>::Pair(const Entries& entries) {
  const std::vector<T> values = Of<T>::values(Of<T>::random(std::ssize(entries.row_indices)));
  matrix = la::SparseMatrix<T>::from_triplets(entries.rows, entries.cols, entries.row_indices,
                                              entries.col_indices, values);
  reference = assembled(entries, values);
}

Reference ramp(la::Index size) {
  return Reference::NullaryExpr(
      size, 1, [](la::Index i, la::Index /*col*/) { return 1 + static_cast<double>(i % 7) / 8; });
}

Reference times(const SparseReference& matrix, const Reference& x) { return matrix * x; }

Reference adjoint_times(const SparseReference& matrix, const Reference& x) { return matrix.adjoint() * x; }

SparseReference product_of(Number weight, const SparseReference& a, const SparseReference& b) {
  return weight * SparseReference(a * b);
}

SparseReference sum_of(const SparseReference& a, Number weight, const SparseReference& b) {
  return a + weight * b;
}

boost::test_tools::assertion_result same_sparse(const SparseReference& actual,
                                                const SparseReference& expected, double tolerance) {
  const la::Index nnz = expected.nonZeros();
  if (actual.rows() == expected.rows() && actual.cols() == expected.cols() && actual.nonZeros() == nnz &&
      std::equal(actual.outerIndexPtr(), actual.outerIndexPtr() + actual.rows(), expected.outerIndexPtr()) &&
      std::equal(actual.innerIndexPtr(), actual.innerIndexPtr() + nnz, expected.innerIndexPtr())) {
    return close(actual.coeffs().matrix(), expected.coeffs().matrix(), tolerance);
  }
  boost::test_tools::assertion_result result(false);
  result.message() << "the patterns differ, with " << actual.nonZeros() << " and " << nnz << " entries";
  return result;
}

template <class T>
SparseReference reference_of(const la::SparseMatrix<T>& matrix) {
  const la::Triplets<T> triplets = matrix.to_coo();
  return assembled({matrix.rows(), matrix.cols(), triplets.rows, triplets.cols}, triplets.values);
}

template struct Pair<float>;
template struct Pair<double>;
template struct Pair<std::complex<float>>;
template struct Pair<std::complex<double>>;
template SparseReference reference_of(const la::SparseMatrix<float>&);
template SparseReference reference_of(const la::SparseMatrix<double>&);
template SparseReference reference_of(const la::SparseMatrix<std::complex<float>>&);
template SparseReference reference_of(const la::SparseMatrix<std::complex<double>>&);

}  // namespace test
