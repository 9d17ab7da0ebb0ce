#include "storage/selection.hpp"

#include "lacuna/kernels/functions.hpp"
#include "storage/lists.hpp"
#include "storage/masks.hpp"
#include "storage/patterns.hpp"
#include "storage/repeats.hpp"

namespace lacuna::detail {
namespace {

/// The entries of the selected rows, numbered in order. A range of neighbouring columns leaves out the others
/// at once.
struct Candidates {
  CsrView source;
  const Index* firsts;  // Each row's first, in the source.
  CsrView numbering;

  LACUNA_INLINE Index entry(Index i, Index candidate) const {
    return firsts[i] + candidate - static_cast<const Index*>(numbering.offsets.data)[i];
  }
};

/// Where each candidate's entries start in the result. A mask is enough unless a column can be selected
/// twice.
struct CandidateStarts {
  MaskView mask;
  const Index* starts;

  LACUNA_INLINE Index operator[](Index candidate) const {
    return starts != nullptr ? starts[candidate] : mask.rank(candidate);
  }
};

Mask place_candidates(Device& device, Candidates all, Matches matches) {
  if (matches.may_repeat()) {
    const auto starts = filled_with_bytes<Index>(device, all.numbering.nnz + 1, 0);
    Index* start = starts.data();
    for_each_entry(device, all.numbering, [=] LACUNA_HD(Index i, Index candidate) {
      start[candidate] = matches.of(all.source.columns[all.entry(i, candidate)]).count;
    });
    device.exclusive_scan(start, starts.size);
    return {{}, starts};
  }
  if (matches.range.count == all.source.cols || matches.is_interval()) return {};
  return mark_entries(device, all.numbering, [=] LACUNA_HD(Index i, Index candidate) {
    return matches.of(all.source.columns[all.entry(i, candidate)]).count > 0;
  });
}

template <class V, class X>
void multiply_selected(Device& device, Strided out, Spmm matrix, SelectionView rows, Matches matches) {
  constexpr int lanes = 8;
  for_each<lanes>(device, rows.range.count, [=] LACUNA_HD(Index i) {
    const X sum = sum_over_lanes<lanes, X>(
        matrix.csr.offsets[rows[i]], matrix.csr.offsets[rows[i] + 1], [&](Index entry, X partial) {
          const Matches::Span span = matches.of(matrix.csr.columns[entry]);
          for (Index k = span.first; k < span.first + span.count; ++k)
            partial = multiply_add(matrix.values.load<V>(entry),
                                   matrix.right.load<X>({matches.position(k), 0}), partial);
          return partial;
        });
    if (is_first_lane<lanes>()) out.element<X>({i, 0}) = sum;
  });
}

struct Axis {
  SelectionView selection;
  Matches matches;
};

template <class T>
LACUNA_INLINE T combined(Combine combine, T a, T b) {
  if (combine == Combine::add) return a + b;
  return combine == Combine::min ? evaluate_function<Op::minimum>(a, b)
                                 : evaluate_function<Op::maximum>(a, b);
}

/// Only the last position that names an element writes it. The source has T's arithmetic type.
template <class T>
void scatter_elements(Device& device, Extent extent, Strided out, Axis rows, Axis cols, Strided source,
                      Combine combine) {
  for_each(device, extent.size(), [=] LACUNA_HD(Index index) {
    const Position from = extent.at(index);
    const Position to{rows.selection[from.row], cols.selection[from.col]};
    const Matches::Span down = rows.matches.of(to.row);
    const Matches::Span across = cols.matches.of(to.col);
    if (rows.matches.position(down.first + down.count - 1) != from.row ||
        cols.matches.position(across.first + across.count - 1) != from.col)
      return;
    const bool adds = combine != Combine::replace;
    auto value = adds ? in_double(out.element<T>(to)) : in_double(source.load<Arithmetic<T>>(from));
    for (Index i = down.first; adds && i < down.first + down.count; ++i) {
      for (Index j = across.first; j < across.first + across.count; ++j)
        value = combined(
            combine, value,
            in_double(source.load<Arithmetic<T>>({rows.matches.position(i), cols.matches.position(j)})));
    }
    out.element<T>(to) = convert<T>(value);
  });
}

}  // namespace

SymbolicResult select_pattern(Device& device, const CsrView& csr, const Selection& rows,
                              const Selection& cols) {
  require_sortable("selection", csr.nnz);
  const SelectionView row_at(rows);
  const Index count = rows.range.count;
  const Matches matches = matches_of(device, cols);
  const Array<Index> first_entries = device.array<Index>(count);
  Index* firsts = first_entries.data();
  const bool clips = matches.is_interval() && cols.range.count < csr.cols;
  const Array<Index> row_starts = prefix_sums(device, count, [=] LACUNA_HD(Index i) {
    firsts[i] = clips ? csr.lower_bound(row_at[i], matches.range.first) : csr.offsets[row_at[i]];
    return (clips ? csr.lower_bound(row_at[i], matches.range.first + matches.range.count)
                  : csr.offsets[row_at[i] + 1]) -
           firsts[i];
  });
  const Candidates all{csr, firsts, {count, csr.cols, total_of(row_starts), {row_starts.data(), true}}};
  const Mask mask = place_candidates(device, all, matches);
  const CandidateStarts starts_of =
      matches.may_repeat() ? CandidateStarts{{}, mask.before.data()} : CandidateStarts{mask.view(), nullptr};
  const Index nnz = mask.before.buffer ? total_of(mask.before) : all.numbering.nnz;
  require_sortable("selection", nnz);

  const PatternBuilder builder(device, count, cols.range.count, nnz);
  const OffsetWriter offsets = builder.offsets();
  for_each(device, count + 1,
           [=] LACUNA_HD(Index i) { offsets.set(i, starts_of[all.numbering.offsets[i]]); });
  const bool stays_sorted = cols.list ? cols.list->ascending : cols.range.step > 0;
  const auto unsorted = device.array<std::int32_t>(stays_sorted ? 0 : nnz);
  auto sources = device.array<std::uint32_t>(nnz);
  std::int32_t* columns = stays_sorted ? builder.columns() : unsorted.data();
  std::uint32_t* source = sources.data();
  for_each_entry(device, all.numbering, [=] LACUNA_HD(Index i, Index candidate) {
    const Index entry = all.entry(i, candidate);
    const Index start = starts_of[candidate];
    const Matches::Span span = matches.of(csr.columns[entry]);
    for (Index k = 0; k < span.count; ++k) {
      columns[start + k] = static_cast<std::int32_t>(matches.position(span.first + k));
      source[start + k] = static_cast<std::uint32_t>(entry);
    }
  });
  if (!stays_sorted) sources = sort_rows(device, builder, columns, source);
  return {builder.finish(), sources};
}

Task selected_product(Device& device, const DenseState& out, const Spmm& matrix, const Selection& rows,
                      const Selection& cols) {
  return [=, &device, matches = matches_of(device, cols), kept = cols] {
    dispatch_product(matrix.matrix_type, out.dtype, [&]<class V, class X>(V, X) {
      multiply_selected<V, X>(device, strided(out), matrix, SelectionView(rows), matches);
    });
  };
}

Task scatter(Device& device, const DenseState& out, const Selection& rows, const Selection& cols,
             const Strided& source, Combine combine) {
  return [=, &device, down = matches_of(device, rows), across = matches_of(device, cols)] {
    const Extent extent{rows.range.count, cols.range.count, out.layout == Layout::col_major};
    dispatch<stored_types>(out.dtype, [&]<class T>(T) {
      scatter_elements<T>(device, extent, strided(out), {SelectionView(rows), down},
                          {SelectionView(cols), across}, source, combine);
    });
  };
}

}  // namespace lacuna::detail
