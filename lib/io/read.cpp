// Turns the entries of a Matrix Market file into containers.
#include <omp.h>

#include <algorithm>
#include <numeric>

#include "core/message.hpp"
#include "data/dense.hpp"
#include "io/parser.hpp"

namespace lacuna::detail {
namespace {

/// Calls visit(row, col, value) for each entry in the file's order, and for its mirror image.
template <class T, class Visit>
void each_entry(const Header& header, const std::vector<EntryList<T>>& lists, Visit visit) {
  const bool mirrors = header.symmetry != Symmetry::general;
  const auto first_row = [&](Index col) {
    return !mirrors ? 0 : header.symmetry == Symmetry::skew ? col + 1 : col;
  };
  Position next{first_row(0), 0};
  for (const EntryList<T>& list : lists) {
    for (std::size_t k = 0; k < list.values.size(); ++k) {
      const Position at = header.is_array ? next : Position{list.rows[k], list.cols[k]};
      if (header.is_array && ++next.row == header.rows) next = {first_row(next.col + 1), next.col + 1};
      const T value = list.values[k];
      visit(at.row, at.col, value);
      if (mirrors && at.row != at.col)
        visit(at.col, at.row,
              header.symmetry == Symmetry::skew ? -value
                                                : conjugate(value, header.symmetry == Symmetry::hermitian));
    }
  }
}

void check_limit(const Parser& parser, Index elements, const char* unit, ReadLimits limits) {
  constexpr Index elements_per_entry = 64;
  const Header& header = parser.header();
  if (elements <= limits.unlisted_elements ||
      ceil_div(elements - greater<Index>(limits.unlisted_elements, 0), elements_per_entry) <= header.entries)
    return;
  parser.refuse_sizes(text("the result would have ", elements, " ", unit, " for only ", header.entries,
                           " entries; if that is meant, raise ReadLimits::unlisted_elements"));
}

template <class T>
void sort_row(std::int32_t* columns, T* values, Index count,
              std::vector<std::pair<std::int32_t, Index>>& order, std::vector<T>& copy) {
  if (std::is_sorted(columns, columns + count)) return;
  order.clear();
  for (Index k = 0; k < count; ++k) order.emplace_back(columns[k], k);
  std::sort(order.begin(), order.end());
  copy.assign(values, values + count);
  for (Index k = 0; k < count; ++k) {
    columns[k] = order[k].first;
    values[k] = copy[order[k].second];
  }
}

/// Adds up neighbours with the same column, and closes the gaps.
template <class T>
void merge_duplicates(std::vector<Index>& offsets, std::int32_t* columns, T* values) {
  Index kept = 0;
  for (Index row = 0, entry = 0; row + 1 < std::ssize(offsets); offsets[++row] = kept) {
    for (; entry < offsets[row + 1]; ++entry) {
      if (kept > offsets[row] && columns[kept - 1] == columns[entry]) {
        values[kept - 1] = values[kept - 1] + values[entry];
      } else {
        columns[kept] = columns[entry];
        values[kept++] = values[entry];
      }
    }
  }
}

/// Entries are dealt to their rows, which for a file in row or column order sorts them. Each thread has a
/// range of rows.
template <class T>
SparsePtr to_sparse(const Header& header, std::vector<EntryList<T>> lists) {
  std::vector<Index> offsets(static_cast<std::size_t>(header.rows) + 2);
  const auto each_kept = [&](auto visit) {
#pragma omp parallel num_threads(lesser(omp_get_max_threads(), 4)) if (header.entries > 100'000)
    {
      const Index first = header.rows * omp_get_thread_num() / omp_get_num_threads();
      const Index end = header.rows * (omp_get_thread_num() + 1) / omp_get_num_threads();
      each_entry(header, lists, [&](Index row, Index col, T value) {
        if (row >= first && row < end && !(header.is_array && value == T{})) visit(row, col, value);
      });
    }
  };
  each_kept([&](Index row, Index /*col*/, T /*value*/) { ++offsets[row + 2]; });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const auto count = static_cast<std::size_t>(offsets.back());
  const auto columns = std::make_unique_for_overwrite<std::int32_t[]>(count);
  const auto values = std::make_unique_for_overwrite<T[]>(count);
  each_kept([&](Index row, Index col, T value) {
    const Index place = offsets[row + 1]++;
    columns[place] = static_cast<std::int32_t>(col);
    values[place] = value;
  });
  offsets.pop_back();
  lists = {};
#pragma omp parallel if (count > 100'000)
  {
    std::vector<std::pair<std::int32_t, Index>> order;
    std::vector<T> copy;
#pragma omp for schedule(dynamic, 1024)
    for (Index row = 0; row < header.rows; ++row)
      sort_row(columns.get() + offsets[row], values.get() + offsets[row], offsets[row + 1] - offsets[row],
               order, copy);
  }
  merge_duplicates(offsets, columns.get(), values.get());
  const Index nnz = offsets.back();
  return sparse_from_csr({dtype_of<T>,
                          header.rows,
                          header.cols,
                          offsets,
                          std::span(columns.get(), static_cast<std::size_t>(nnz)),
                          {values.get(), nnz},
                          IndexBase::zero});
}

template <class T>
DensePtr to_dense(const Header& header, const std::vector<EntryList<T>>& lists, Kind kind, Layout layout) {
  std::vector<T> values(static_cast<std::size_t>(header.rows * header.cols));
  each_entry(header, lists, [&](Index row, Index col, T value) {
    T& element = values[layout == Layout::row_major ? row * header.cols + col : col * header.rows + row];
    element = element == T{} ? value : element + value;
  });
  const RawValues raw{values.data(), std::ssize(values)};
  return kind == Kind::vector ? dense_copied(dtype_of<T>, raw.size, 1, layout, raw)
                              : dense_copied(dtype_of<T>, header.rows, header.cols, layout, raw);
}

template <class Read>
auto reporting_memory(const Source& source, Read read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>(source.stream != nullptr ? "the stream" : source.path,
                      ": the host has no room for its entries");
  }
}

}  // namespace

SparsePtr read_sparse_file(const Source& source, DType dtype, ReadLimits limits) {
  Parser parser(source, dtype);
  check_limit(parser, parser.header().rows, "rows", limits);
  return reporting_memory(source, [&] {
    return dispatch(dtype, [&]<class T>(T) { return to_sparse(parser.header(), parser.read_entries<T>()); });
  });
}

void read_dense_file(const Source& source, const DensePtr& destination, Kind kind, ReadLimits limits) {
  Parser parser(source, destination->dtype);
  const Header& header = parser.header();
  if (kind == Kind::vector && header.rows != 1 && header.cols != 1)
    parser.refuse_sizes(
        text("a vector has one row or one column, but this is ", header.rows, " x ", header.cols));
  check_limit(parser, header.rows * header.cols, "elements", limits);
  *destination = *reporting_memory(source, [&] {
    return dispatch(destination->dtype, [&]<class T>(T) {
      return to_dense(header, parser.read_entries<T>(), kind, destination->layout);
    });
  });
}

}  // namespace lacuna::detail
