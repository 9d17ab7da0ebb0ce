#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "solve/factoriser.hpp"

namespace lacuna::detail {
namespace {

/// Gives each column a row of its own, or nothing if that can't be done. Augmenting paths are searched depth
/// first, in rounds that each visit a column once, with a look ahead for a free one.
std::optional<std::vector<Index>> full_matching(const HostIndices& csr, Index size) {
  std::vector<Index> row_of(size, -1);
  std::vector<Index> visited(size, -1);
  std::vector<Index> ahead(csr.major.begin(), csr.major.end() - 1);
  std::vector<std::pair<Index, Index>>
      path;  // A row, and the entry after the one that the search left it by.
  const auto augment = [&](Index start, Index round) {
    for (path.assign(1, {start, csr.major[start]}); !path.empty();) {
      auto& [row, entry] = path.back();
      const Index end = csr.major[row + 1];
      while (ahead[row] < end && row_of[csr.minor[ahead[row]]] >= 0) ++ahead[row];
      if (ahead[row] < end) {
        entry = ahead[row] + 1;
        for (const auto& [matched, after] : path) row_of[csr.minor[after - 1]] = matched;
        return true;
      }
      while (entry < end && visited[csr.minor[entry]] == round) ++entry;
      if (entry == end) {
        path.pop_back();
      } else {
        const Index col = csr.minor[entry++];
        visited[col] = round;
        path.emplace_back(row_of[col], csr.major[row_of[col]]);
      }
    }
    return false;
  };
  std::vector<Index> open;
  for (Index row = 0; row < size; ++row) {
    const bool has_diagonal =
        std::binary_search(csr.minor.begin() + csr.major[row], csr.minor.begin() + csr.major[row + 1], row);
    has_diagonal ? void(row_of[row] = row) : open.push_back(row);
  }
  for (Index round = 0; !open.empty(); ++round) {
    if (std::erase_if(open, [&](Index row) { return augment(row, round); }) == 0) return std::nullopt;
  }
  return row_of;
}

/// The sum of the squared column counts of a Cholesky factor of A + transpose(A), in minimum-degree order.
double count_operations(const HostIndices& csr, Index size, double most) {
  using Pattern = Eigen::SparseMatrix<float, Eigen::ColMajor, Index>;
  const std::vector<float> ones(csr.minor.size(), 1);
  const Pattern given = Eigen::Map<const Pattern>(size, size, std::ssize(ones), csr.major.data(),
                                                  csr.minor.data(), ones.data());
  Pattern identity(size, size);
  identity.setIdentity();
  const Pattern both = given + Pattern(given.transpose()) + identity;
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index> order;
  Eigen::AMDOrdering<Index>()(both, order);
  std::vector<Index> step_of(size);
  for (Index step = 0; step < size; ++step) step_of[order.indices()[step]] = step;

  std::vector<Index> parent(size, -1);
  std::vector<Index> reached(size, -1);
  std::vector<double> counts(size);
  double operations = 0;
  for (Index step = 0; step < size && operations <= most; ++step) {
    reached[step] = step;
    for (Pattern::InnerIterator entry(both, order.indices()[step]); entry; ++entry) {
      for (Index node = step_of[entry.index()]; node < step && reached[node] != step; node = parent[node]) {
        if (parent[node] < 0) parent[node] = step;
        reached[node] = step;
        operations += 2 * counts[node]++ + 1;
      }
    }
  }
  return operations;
}

}  // namespace

FactorCost factor_cost(const SparsePtr& matrix, double most_operations) {
  HostIndices csr = csr_indices(*formed(AnyExpression(Op::prune, {matrix}, 0.0)));
  const auto row_of = full_matching(csr, matrix->rows);
  if (!row_of || most_operations == 0) return {!row_of, 0};
  // LU pivots, so the order in which the equations were written doesn't matter to it.
  for (Index& col : csr.minor) col = (*row_of)[col];
  for (Index row = 0; row < matrix->rows; ++row)
    std::sort(csr.minor.begin() + csr.major[row], csr.minor.begin() + csr.major[row + 1]);
  return {false, count_operations(csr, matrix->rows, most_operations)};
}

}  // namespace lacuna::detail
