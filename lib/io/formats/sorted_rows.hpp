#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/host_memory.hpp"
#include "io/formats/entries.hpp"

namespace lacuna::detail {

/// A file's entries as CSR, with duplicates added up in the file's order. They are first dealt to bands of
/// rows, each of which is then sorted within the cache.
template <class T>
class SortedRows {
 public:
  SortedRows(const Header& header, std::vector<EntryList<T>> lists)
      : rows_(header.rows), is_parallel_(header.entries > 100'000), offsets_(header.rows + 1) {
    constexpr Index entries_per_band = 1 << 14;
    constexpr Index most_bands = 1024;  // Each is three streams of stores while dealing.
    while (rows_ >> band_bits_ > lesser(header.entries / entries_per_band, most_bands)) ++band_bits_;
    deal(header, lists);
    lists.clear();
    sort_bands();
    close_gaps();
  }

  const std::vector<Index>& offsets() const { return offsets_; }
  std::span<const std::int32_t> columns() const {
    return {columns_.get(), static_cast<std::size_t>(offsets_.back())};
  }
  const T* values() const { return values_.get(); }

 private:
  struct Scratch {
    std::vector<std::pair<std::int32_t, Index>> order;  // A column, and its position in `values`.
    std::vector<T> values;
  };

  Index band_count() const { return (rows_ >> band_bits_) + 1; }
  Index first_row(Index band) const { return lesser(band << band_bits_, rows_); }

  void deal(const Header& header, std::span<const EntryList<T>> lists) {
    const Index parts = header.is_array || !is_parallel_ ? 1 : omp_get_max_threads();
    std::vector<Index> positions(parts * band_count());
    const auto each_kept = [&](auto visit) {
#pragma omp parallel for if (parts > 1)
      for (Index part = 0; part < parts; ++part) {
        const Index first = std::ssize(lists) * part / parts;
        Index* own = positions.data() + part * band_count();
        each_entry(header, lists.subspan(first, std::ssize(lists) * (part + 1) / parts - first),
                   [&, bits = band_bits_](Index row, Index col, T value) {
                     if (!header.is_array || !(value == T{})) visit(own[row >> bits]++, row, col, value);
                   });
      }
    };
    each_kept([](Index /*position*/, Index /*row*/, Index /*col*/, T /*value*/) {});
    Index total = 0;
    for (Index band = 0; band < band_count(); ++band) {
      band_starts_.push_back(total);
      for (Index part = 0; part < parts; ++part)
        total += std::exchange(positions[part * band_count() + band], total);
    }
    band_starts_.push_back(total);
    row_of_ = host_array<std::int32_t>(total);
    columns_ = host_array<std::int32_t>(total);
    values_ = host_array<T>(total);
    each_kept([rows = row_of_.get(), columns = columns_.get(), values = values_.get()](
                  Index position, Index row, Index col, T value) {
      rows[position] = static_cast<std::int32_t>(row);
      columns[position] = static_cast<std::int32_t>(col);
      values[position] = value;
    });
  }

  void sort_bands() {
    std::atomic<bool> is_short_of_memory = false;
#pragma omp parallel if (is_parallel_)
    {
      Scratch scratch;
#pragma omp for schedule(dynamic)
      for (Index band = 0; band < band_count(); ++band) {
        try {
          sort_band(band, scratch);
        } catch (const std::bad_alloc&) {  // Nothing may leave a parallel loop.
          is_short_of_memory = true;
        }
      }
    }
    if (is_short_of_memory) throw std::bad_alloc();
    row_of_.reset();
  }

  /// Leaves each row's length in its offset.
  void sort_band(Index band, Scratch& scratch) {
    const Index start = band_starts_[band];
    const Index count = band_starts_[band + 1] - start;
    const std::int32_t* rows = row_of_.get() + start;
    std::int32_t* columns = columns_.get() + start;
    T* values = values_.get() + start;
    Index* offsets = offsets_.data();
    scratch.values.assign(values, values + count);
    scratch.order.resize(count);
    auto* order = scratch.order.data();
    for (Index k = 0; k < count; ++k) ++offsets[rows[k]];
    std::exclusive_scan(offsets + first_row(band), offsets + first_row(band + 1), offsets + first_row(band),
                        Index{0});
    for (Index k = 0; k < count; ++k) order[offsets[rows[k]]++] = {columns[k], k};

    for (Index row = first_row(band), next = 0, kept = 0; row < first_row(band + 1); ++row) {
      const Index end = offsets[row];
      const Index first = kept;
      if (!std::is_sorted(order + next, order + end)) std::sort(order + next, order + end);
      for (; next < end; ++next) {
        const T value = scratch.values[order[next].second];
        const bool repeats = kept > first && columns[kept - 1] == order[next].first;
        if (!repeats) columns[kept++] = order[next].first;
        values[kept - 1] = repeats ? values[kept - 1] + value : value;
      }
      offsets[row] = kept - first;
    }
  }

  /// Closes the gaps that merged duplicates left at the bands' ends.
  void close_gaps() {
    std::exclusive_scan(offsets_.begin(), offsets_.end(), offsets_.begin(), Index{0});
    for (Index band = 0; band < band_count(); ++band) {
      const Index from = band_starts_[band];
      const Index to = offsets_[first_row(band)];
      const Index count = from == to ? 0 : offsets_[first_row(band + 1)] - to;
      std::copy(columns_.get() + from, columns_.get() + from + count, columns_.get() + to);
      std::copy(values_.get() + from, values_.get() + from + count, values_.get() + to);
    }
  }

  Index rows_;
  bool is_parallel_;
  int band_bits_ = 0;
  std::vector<Index> band_starts_;
  std::vector<Index> offsets_;
  HostArray<std::int32_t> row_of_;
  HostArray<std::int32_t> columns_;
  HostArray<T> values_;
};

}  // namespace lacuna::detail
