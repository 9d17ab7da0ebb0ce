#include "storage/member_algebra.hpp"

#include "device/for_each.hpp"
#include "device/warp.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// A thread finds its entry's operands once for this many members.
constexpr Index members_per_search = 16;

struct MemberPass {
  MemberTerm terms[member_terms_per_pass];
  int count = 0;
  bool continues = false;  // Whether the output holds the sum of earlier terms.
};

template <class T>
void sum_typed_members(Device& device, CsrView entries, Index count, T* out, MemberPass pass) {
  for_each(device, ceil_div(count, members_per_search) * entries.nnz, [=] LACUNA_HD(Index i) {
    const Index first = i / entries.nnz * members_per_search;
    const Index entry = i % entries.nnz;
    const Index row = entries.row_of(entry);
    Index sources[member_terms_per_pass];
    T weights[member_terms_per_pass];
    LACUNA_UNROLL
    for (int k = 0; k < member_terms_per_pass; ++k) {
      sources[k] = k < pass.count ? pass.terms[k].source.first.csr.find(row, entries.columns[entry]) : -1;
      weights[k] = pass.terms[k].weight.template as<T>();
    }
    for (Index member = first; member < lesser(first + members_per_search, count); ++member) {
      T& result = out[member * entries.nnz + entry];
      T sum = pass.continues ? result : T{};
      LACUNA_UNROLL
      for (int k = 0; k < member_terms_per_pass; ++k) {
        if (sources[k] >= 0)
          sum = sum + scaled(weights[k], pass.terms[k].source.template value<T>(member, sources[k]));
      }
      result = sum;
    }
  });
}

template <class T>
void multiply_typed_members(Device& device, CsrView entries, Index values, T* out, Members left,
                            Members right, CsrView columns, const std::uint32_t* sources) {
  for_each(device, values, [=] LACUNA_HD(Index i) {
    const Index member = i / entries.nnz;
    const Index row = entries.row_of(i % entries.nnz);
    const Index col = entries.columns[i % entries.nnz];
    const CsrView& rows = left.first.csr;
    // It walks the shorter of the row and the column, and searches the other.
    const bool walks_row = rows.length(row) <= columns.length(col);
    const CsrView& walked = walks_row ? rows : columns;
    const Index line = walks_row ? row : col;
    T sum{};
    for (Index own = walked.offsets[line]; own < walked.offsets[line + 1]; ++own) {
      const Index other = (walks_row ? columns : rows).find(walks_row ? col : row, walked.columns[own]);
      if (other < 0) continue;
      sum = multiply_add(left.value<T>(member, walks_row ? own : other),
                         right.value<T>(member, sources[walks_row ? other : own]), sum);
    }
    out[i] = sum;
  });
}

template <int Lanes, class T>
void apply_typed_members(Device& device, Strided out, Extent extent, Members members, CsrView csr,
                         const std::uint32_t* sources, Strided x) {
  const bool is_real = !is_complex(members.first.dtype);
  for_each<Lanes>(device, extent.size(), [=] LACUNA_HD(Index i) {
    const Position at = extent.at(i);
    const Index member = static_cast<std::uint32_t>(at.row) / static_cast<std::uint32_t>(csr.rows);
    const Index row = at.row - member * csr.rows;
    const T sum =
        sum_over_lanes<Lanes, T>(csr.offsets[row], csr.offsets[row + 1], [&](Index entry, T partial) {
          const T value = members.value<T>(member, sources != nullptr ? sources[entry] : entry);
          const T element = x.load<T>({member * csr.cols + csr.columns[entry], at.col});
          return ComplexLike<T> && is_real ? multiply_add(real_part(value), element, partial)
                                           : multiply_add(value, element, partial);
        });
    if (is_first_lane<Lanes>()) out.element<T>(at) = sum;
  });
}

}  // namespace

void sum_members(Device& device, const CsrView& entries, const DenseState& out,
                 std::span<const MemberTerm> terms) {
  if (out.rows == 0) return;
  MemberPass pass;
  do {
    pass.count = static_cast<int>(lesser<Index>(std::ssize(terms), member_terms_per_pass));
    std::copy_n(terms.begin(), pass.count, pass.terms);
    dispatch(out.dtype, [&]<class T>(T) {
      sum_typed_members(device, entries, out.rows / entries.nnz, static_cast<T*>(out.data), pass);
    });
    terms = terms.subspan(pass.count);
    pass.continues = true;
  } while (!terms.empty());
}

void multiply_members(Device& device, const CsrView& entries, const DenseState& out, const Members& left,
                      const Members& right, const Rearranged& right_columns) {
  dispatch(out.dtype, [&]<class T>(T) {
    multiply_typed_members(device, entries, out.rows, static_cast<T*>(out.data), left, right,
                           right_columns.pattern->csr, right_columns.sources.data());
  });
}

void apply_members(Device& device, const DenseState& out, const Members& members, const Rearranged* transpose,
                   const Strided& x) {
  const CsrView& csr = transpose != nullptr ? transpose->pattern->csr : members.first.csr;
  dispatch(out.dtype, [&]<class T>(T) {
    const auto apply =
        csr.nnz > csr.rows * 2 * warp_lanes ? apply_typed_members<warp_lanes, T> : apply_typed_members<4, T>;
    apply(device, strided(out), {out.rows, out.cols}, members, csr,
          transpose != nullptr ? transpose->sources.data() : nullptr, x);
  });
}

PatternPtr repeated_pattern(Device& device, const CsrView& member, Index count) {
  const PatternBuilder builder(device, count * member.rows, count * member.cols, count * member.nnz);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const CsrView csr = builder.csr();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) {
    offsets.set(
        row, row == csr.rows ? csr.nnz : row / member.rows * member.nnz + member.offsets[row % member.rows]);
  });
  for_each(device, csr.nnz, [=] LACUNA_HD(Index entry) {
    columns[entry] =
        static_cast<std::int32_t>(entry / member.nnz * member.cols + member.columns[entry % member.nnz]);
  });
  return builder.finish();
}

}  // namespace lacuna::detail
