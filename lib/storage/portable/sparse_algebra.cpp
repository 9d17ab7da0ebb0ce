#include "storage/sparse_algebra.hpp"

#include "storage/masks.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// The marked entries, and unless `sources` is null where each came from.
PatternPtr filtered(Device& device, CsrView csr, MaskView kept, Index nnz, std::uint32_t* sources) {
  const PatternBuilder builder(device, csr.rows, csr.cols, nnz);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) { offsets.set(row, kept.rank(csr.offsets[row])); });
  for_each(device, csr.nnz, [=] LACUNA_HD(Index entry) {
    if (!kept.has(entry)) return;
    columns[kept.rank(entry)] = csr.columns[entry];
    if (sources != nullptr) sources[kept.rank(entry)] = static_cast<std::uint32_t>(entry);
  });
  return builder.finish();
}

/// Marks a's entries that b has, or that it lacks.
Mask mark_shared(Device& device, CsrView a, CsrView b, bool shared) {
  return mark_entries(device, a, [=] LACUNA_HD(Index row, Index entry) {
    return (b.find(row, a.columns[entry]) >= 0) == shared;
  });
}

PatternPtr union_of(Device& device, const PatternPtr& larger, const PatternPtr& smaller) {
  if (larger == smaller) return larger;
  if (larger->csr.nnz < smaller->csr.nnz) return union_of(device, smaller, larger);
  const CsrView left = larger->csr;
  const CsrView right = smaller->csr;
  const Mask mask = mark_shared(device, right, left, false);
  const Index added_count = total_of(mask.before);
  if (added_count == 0) return larger;
  const PatternBuilder builder(device, left.rows, left.cols, left.nnz + added_count);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const MaskView added = mask.view();
  for_each(device, left.rows + 1, [=] LACUNA_HD(Index row) {
    offsets.set(row, left.offsets[row] + added.rank(right.offsets[row]));
  });
  for_each_entry(device, left, [=] LACUNA_HD(Index row, Index entry) {
    columns[entry + added.rank(right.lower_bound(row, left.columns[entry]))] = left.columns[entry];
  });
  for_each_entry(device, right, [=] LACUNA_HD(Index row, Index entry) {
    if (added.has(entry))
      columns[added.rank(entry) + left.lower_bound(row, right.columns[entry])] = right.columns[entry];
  });
  return builder.finish();
}

/// Marks the whole's entries that the part has.
Mask mark_part(Device& device, CsrView whole, CsrView part) {
  if (part.nnz == whole.nnz) return {};
  const auto words = mask_words(device, whole.nnz);
  std::uint32_t* word = words.data();
  device.fill_bytes(word, 0, 4 * words.size);
  for_each_entry(device, part, [=] LACUNA_HD(Index row, Index entry) {
    const Index position = whole.lower_bound(row, part.columns[entry]);
    atomic_add(word + (position >> 5), 1U << (position & 31));
  });
  return with_counts(device, words);
}

struct MergedTerms {
  MergedTerm terms[terms_per_merge];
  int count = 0;
};

/// A thread takes a few entries, whose loads overlap.
template <class T>
void merge_terms(Device& device, T* out, Index size, MergedTerms merged) {
  constexpr int batch = 4;
  for_each(device, ceil_div(size, Index{batch} * warp_lanes) * warp_lanes, [=] LACUNA_HD(Index i) {
    const Index first = i / warp_lanes * warp_lanes * batch + i % warp_lanes;
    T sums[batch]{};
    LACUNA_UNROLL
    for (int k = 0; k < terms_per_merge; ++k) {
      if (k >= merged.count) break;
      const MergedTerm& term = merged.terms[k];
      const T weight = term.weight.as<T>();
      Index positions[batch];
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) {
        const Index entry = lesser(first + Index{n} * warp_lanes, size - 1);
        const Index position = term.mask.rank(entry);
        positions[n] = first + Index{n} * warp_lanes < size && term.mask.has(entry) ? position : -1;
      }
      T values[batch];
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n)
        values[n] = positions[n] >= 0 ? static_cast<const T*>(term.values.data)[positions[n]] : T{};
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) {
        if (positions[n] >= 0)
          sums[n] = sums[n] + scaled(weight, conjugate(values[n], term.values.conjugated));
      }
    }
    LACUNA_UNROLL
    for (int n = 0; n < batch; ++n) {
      if (first + Index{n} * warp_lanes < size) out[first + Index{n} * warp_lanes] = sums[n];
    }
  });
}

/// A dense source has every element as an entry, row by row.
template <class T>
void prune_typed(Device& device, SparseState& out, Lookup source, double tolerance) {
  const bool is_sparse = source.csr.offsets.data != nullptr;
  const Extent extent = is_sparse ? Extent{source.csr.nnz, 1} : Extent{out.rows, out.cols};
  const Mask mask = mark(device, extent.size(), [=] LACUNA_HD(Index i) {
    return !(magnitude(source.values.load<T>(extent.at(i))) <= tolerance);
  });
  const MaskView kept = mask.view();
  const Index nnz = total_of(mask.before);
  if (is_sparse) {
    out.adopt(filtered(device, source.csr, kept, nnz, nullptr));
  } else {
    const PatternBuilder builder(device, out.rows, out.cols, nnz);
    const OffsetWriter offsets = builder.offsets();
    std::int32_t* columns = builder.columns();
    for_each(device, out.rows + 1,
             [=] LACUNA_HD(Index row) { offsets.set(row, kept.rank(row * extent.cols)); });
    for_each(device, extent.size(), [=] LACUNA_HD(Index i) {
      if (kept.has(i)) columns[kept.rank(i)] = static_cast<std::int32_t>(extent.at(i).col);
    });
    out.adopt(builder.finish());
  }
  allocate(device, *out.values);
  T* values = static_cast<T*>(out.values->data);
  for_each(device, extent.size(), [=] LACUNA_HD(Index i) {
    if (kept.has(i)) values[kept.rank(i)] = source.values.load<T>(extent.at(i));
  });
}

template <class T>
void scale_typed(Device& device, T* out, Lookup matrix, Lookup first, Lookup second) {
  for_each_entry(device, matrix.csr, [=] LACUNA_HD(Index row, Index entry) {
    const Position at{row, matrix.csr.columns[entry]};
    const T value = scaled(first.at<T>(at), matrix.stored<T>(entry));
    out[entry] = second.values.data != nullptr ? scaled(second.at<T>(at), value) : value;
  });
}

}  // namespace

SymbolicResult unite(Device& device, std::span<const PatternPtr> operands) {
  SymbolicResult sum{operands.front()};
  for (const PatternPtr& other : operands) sum.pattern = union_of(device, sum.pattern, other);
  for (const PatternPtr& operand : operands)
    sum.masks.push_back(mark_part(device, sum.pattern->csr, operand->csr));
  return sum;
}

SymbolicResult intersect(Device& device, std::span<const PatternPtr> operands) {
  PatternPtr pattern = operands.front();
  for (const PatternPtr& other : operands) {
    if (other == pattern) continue;
    const Mask kept = mark_shared(device, pattern->csr, other->csr, true);
    const Index nnz = total_of(kept.before);
    if (nnz < pattern->csr.nnz)
      pattern = nnz == other->csr.nnz ? other : filtered(device, pattern->csr, kept.view(), nnz, nullptr);
  }
  return {pattern};
}

void merge_values(Device& device, const DenseState& out, std::span<const MergedTerm> terms) {
  std::size_t done = 0;
  do {
    MergedTerms merged;
    if (done > 0) merged.terms[merged.count++] = {{}, {out.data}, {}};
    while (merged.count < terms_per_merge && done < terms.size())
      merged.terms[merged.count++] = terms[done++];
    dispatch(out.dtype,
             [&]<class T>(T) { merge_terms(device, static_cast<T*>(out.data), out.rows, merged); });
  } while (done < terms.size());
}

SymbolicResult marked_pattern(Device& device, const PatternPtr& pattern, const Mask& kept) {
  const Index count = total_of(kept.before);
  if (count == pattern->csr.nnz) return {pattern};
  const auto sources = device.array<std::uint32_t>(count);
  return {filtered(device, pattern->csr, kept.view(), count, sources.data()), sources};
}

SymbolicResult band_pattern(Device& device, const CsrView& csr, Band band) {
  require_sortable("tril or triu", csr.nnz);
  const Mask kept = mark_entries(
      device, csr, [=] LACUNA_HD(Index row, Index entry) { return band.has(row, csr.columns[entry]); });
  const auto sources = device.array<std::uint32_t>(total_of(kept.before));
  return {filtered(device, csr, kept.view(), sources.size, sources.data()), sources};
}

void prune_into(Device& device, SparseState& out, const Lookup& source, double tolerance) {
  dispatch(out.dtype(), [&]<class T>(T) { prune_typed<T>(device, out, source, tolerance); });
}

void scale_values(Device& device, const DenseState& out, const Lookup& matrix, const Lookup& first,
                  const Lookup& second) {
  dispatch(out.dtype,
           [&]<class T>(T) { scale_typed(device, static_cast<T*>(out.data), matrix, first, second); });
}

}  // namespace lacuna::detail
