#include "solve/structure/twins.hpp"

#include "solve/structure/sample.hpp"

namespace lacuna::detail {
namespace {

/// The count that most rows have, or else 1. Rows that vote 0 don't count.
Index usual_of(const Votes& votes) {
  const auto* const most = std::max_element(votes.begin() + 1, votes.end());
  return 2 * *most > sampled_rows - votes[0] ? most - votes.begin() : 1;
}

Index twins_per_node(const CsrView& csr) {
  const Votes votes = votes_of_rows(csr.rows, [=] LACUNA_HD(Index row) {
    const Index length = csr.length(row);
    if (length <= 1 || length > longest_twin_row) return 0;
    const std::int32_t* own = csr.columns + csr.offsets[row];
    int twins = 0;
    for (Index k = 0; k < length && twins <= most_twins; ++k) {
      const std::int32_t* other = csr.columns + csr.offsets[own[k]];
      Index same = csr.length(own[k]) == length ? 0 : -1;
      while (same >= 0 && same < length && other[same] == own[same]) ++same;
      twins += same == length ? 1 : 0;
    }
    return twins <= most_twins ? twins : 1;
  });
  return usual_of(votes);
}

Array<std::uint64_t> hashes_of_rows(Device& device, CsrView csr) {
  return tabulate<std::uint64_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const bool is_single = csr.length(row) > longest_twin_row || csr.find(row, row) < 0;
    std::uint64_t hash = is_single ? ~static_cast<std::uint64_t>(row) : 0;
    const Index end = is_single ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry)
      hash = ((hash ^ hash >> 29) + static_cast<std::uint64_t>(csr.columns[entry]) + 1) * 0x9e3779b97f4a7c15U;
    return hash;
  });
}

/// The least of several hashes over a set of rows (Broder, 1997). Neighbouring nodes share at most 3/4 of
/// their surroundings, so one pair in 10,000 agrees in all of these.
struct alignas(16) MinHash {
  static constexpr int count = 32;
  std::uint16_t least[count];
};

Array<MinHash> over_neighbours(Device& device, CsrView csr, const Array<MinHash>& given) {
  const MinHash* hashes = given.data();
  return tabulate<MinHash>(device, csr.rows, [=] LACUNA_HD(Index row) {
    MinHash own = hashes[row];
    const Index end = csr.length(row) > longest_twin_row ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) {
      const MinHash other = hashes[csr.columns[entry]];
      LACUNA_UNROLL
      for (int k = 0; k < MinHash::count; ++k) own.least[k] = lesser(own.least[k], other.least[k]);
    }
    return own;
  });
}

/// Where zeros were dropped, a node's rows have different columns. But they still reach the same rows in two
/// steps.
Array<Twin> twins_by_surroundings(Device& device, CsrView csr) {
  Array<MinHash> found = tabulate<MinHash>(device, csr.rows, [] LACUNA_HD(Index row) {
    MinHash own{};
    auto bits = static_cast<std::uint64_t>(row) + 1;
    for (std::uint16_t& hash : own.least) {
      bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15U;
      hash = static_cast<std::uint16_t>(bits >> 48);
    }
    return own;
  });
  found = over_neighbours(device, csr, over_neighbours(device, csr, found));
  const MinHash* hashes = found.data();
  Array<std::uint64_t> sorted = tabulate<std::uint64_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    std::uint64_t key = 0;
    for (const std::uint16_t hash : hashes[row].least) key = ((key ^ key >> 29) + hash) * 0x9e3779b97f4a7c15U;
    return key;
  });
  const Array<std::uint32_t> order = device.sort(sorted, 64);
  const std::uint64_t* keys = sorted.data();
  const std::uint32_t* rows = order.data();
  const Array<Twin> twins = device.array<Twin>(csr.rows);
  Twin* out = twins.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index k) {
    Index first = k;
    Index end = k + 1;
    while (first > 0 && k - first <= most_twins && keys[first - 1] == keys[k]) --first;
    while (end < csr.rows && end - k <= most_twins && keys[end] == keys[k]) ++end;
    if (end - first > most_twins) first = k, end = k + 1;
    out[rows[k]] = {static_cast<std::int32_t>(rows[first]), static_cast<std::int16_t>(k - first),
                    static_cast<std::int16_t>(end - first)};
  });
  return twins;
}

}  // namespace

Array<Twin> exact_twins(CsrView csr) {
  Device& device = current_device();
  const Array<std::uint64_t> hashed = hashes_of_rows(device, csr);
  const std::uint64_t* hashes = hashed.data();
  return tabulate<Twin>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const Twin single{static_cast<std::int32_t>(row), 0, 1};
    Twin twin{single.first, 0, 0};
    const Index end = csr.length(row) > longest_twin_row ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) {
      const std::int32_t col = csr.columns[entry];
      if (hashes[col] != hashes[row]) continue;
      twin.first = lesser(twin.first, col);
      twin.rank = col < row ? static_cast<std::int16_t>(twin.rank + 1) : twin.rank;
      ++twin.count;
    }
    return twin.count == 0 || twin.count > most_twins ? single : twin;
  });
}

Twins find_twins(const CsrView& csr) {
  // A solid's rows have 45 entries or more, less their zeros. Most scalar problems have under 30, and are
  // spared the search.
  constexpr Index least_solid_row = 32;
  Device& device = current_device();
  if (const Index count = twins_per_node(csr); count > 1) return {count, exact_twins(csr)};
  if (csr.nnz < least_solid_row * csr.rows) return {};
  const Array<Twin> found = twins_by_surroundings(device, csr);
  const Twin* twins = found.data();
  const Index count = usual_of(votes_of_rows(
      csr.rows, [=] LACUNA_HD(Index row) { return csr.length(row) > 1 ? twins[row].count : 0; }));
  return count > 1 ? Twins{count, found} : Twins{};
}

}  // namespace lacuna::detail
