#include "solve/direct/matching.hpp"

#include <algorithm>

namespace lacuna::detail {

/// Augmenting paths are searched depth first, in rounds that each visit a column once, with a look ahead for
/// a free one.
std::optional<std::vector<Index>> full_matching(const HostIndices& csr, Index size) {
  std::vector<Index> row_of(size, -1);
  std::vector<Index> visited(size, -1);
  std::vector<Index> ahead(csr.major.begin(), csr.major.end() - 1);
  // Each row on the path, with the position just after the entry that the search followed from it.
  std::vector<std::pair<Index, Index>> path;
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
  std::vector<Index> unmatched;
  for (Index row = 0; row < size; ++row) {
    const bool has_diagonal =
        std::binary_search(csr.minor.begin() + csr.major[row], csr.minor.begin() + csr.major[row + 1], row);
    has_diagonal ? void(row_of[row] = row) : unmatched.push_back(row);
  }
  for (Index round = 0; !unmatched.empty(); ++round) {
    if (std::erase_if(unmatched, [&](Index row) { return augment(row, round); }) == 0) return std::nullopt;
  }
  return row_of;
}

}  // namespace lacuna::detail
