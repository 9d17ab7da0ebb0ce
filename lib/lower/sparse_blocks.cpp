// Lowers what SparseBlocks do unlike one sparse matrix: sums with other patterns, and products.
#include "lower/rules.hpp"
#include "storage/member_algebra.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

Members members_in(Frame& frame, const SparseRef& ref) {
  const Lookup first = frame.lookup(SparseRef{ref.slot, {false, ref.flags.conjugated}});
  return {first, ref.slot->members == 1 ? 0 : first.csr.nnz};
}

/// The transposed pattern, which lists the entries by columns.
std::shared_ptr<const Rearranged> by_columns(Frame& frame, const SparseSlotPtr& slot) {
  return transposed_pattern(frame[slot].pattern);
}

}  // namespace

void sum_members_into(ProgramBuilder& builder, const SparseSlotPtr& out,
                      const std::vector<SparseAddend>& terms) {
  Routine routine{"sum of members", out, {}, [=](Frame& frame) -> Task {
                    std::vector<MemberTerm> bound;
                    for (const auto& [weight, source] : terms) {
                      if (!weight.is_zero())
                        bound.push_back({frame.multiplier(weight), members_in(frame, source)});
                    }
                    frame.allocated(out->values);
                    return [&device = frame.device(), pattern = frame[out].pattern, to = frame[out->values],
                            bound] { sum_members(device, pattern->csr, to, bound); };
                  }};
  for (const SparseAddend& term : terms) {
    routine.inputs.emplace_back(term.source.slot);
    if (term.weight.scalar) routine.inputs.emplace_back(term.weight.scalar);
  }
  routine.reads_only_own_entry = std::ssize(terms) <= member_terms_per_pass;
  builder.emit(std::move(routine));
}

SparseRef member_products(ProgramBuilder& builder, const TreeNode& node) {
  const SparseRef left = untransposed(builder, sparse_value(builder, builder.arg(node, 0)));
  const SparseRef right = untransposed(builder, sparse_value(builder, builder.arg(node, 1)));
  const SparseSlotPtr out =
      builder.sparse_temporary(node.dtype, node.rows, node.cols, node.members.value_or(1));
  derive(
      builder, "products of members", out, {left.slot, right.slot}, {Derivation::product},
      [dtype = node.dtype](Frame& frame, Patterns patterns) {
        return frame.backend().products().product_pattern(patterns[0]->csr, patterns[1]->csr, dtype);
      },
      [=](Frame& frame, const SymbolicResult& made) -> Task {
        return [&device = frame.device(), entries = made.pattern->csr, to = frame[out->values],
                a = members_in(frame, left), b = members_in(frame, right),
                columns = by_columns(frame, right.slot)] {
          multiply_members(device, entries, to, a, b, *columns);
        };
      });
  return {out};
}

SparseRef joined_members(ProgramBuilder& builder, const TreeNode& node) {
  const SparseRef members = untransposed(builder, sparse_value(builder, builder.arg(node, 0)));
  const Index count = members.slot->members;
  const SparseSlotPtr out = builder.sparse_temporary(members.slot->dtype(), node.rows, node.cols);
  derive(builder, "block-diagonal pattern", out, {members.slot}, {Derivation::repeated, {count}},
         [count](Frame& frame, Patterns patterns) {
           return SymbolicResult{repeated_pattern(frame.device(), patterns[0]->csr, count)};
         });
  builder.emit(Sum{{out->values}, only({members.slot->values, members.flags})});
  return {out};
}

DenseRef members_times(ProgramBuilder& builder, const SparseRef& members, const DenseRef& right) {
  const DenseSlotPtr out =
      builder.temporary(right.slot->dtype, members.slot->members * members.rows(), right.cols());
  builder.emit(
      Routine{"product with members", out, {members.slot, right.slot}, [=](Frame& frame) -> Task {
                return [&device = frame.device(), to = frame.allocated(out), a = members_in(frame, members),
                        columns = members.flags.transposed ? by_columns(frame, members.slot) : nullptr,
                        x = frame.strided(right)] { apply_members(device, to, a, columns.get(), x); };
              }});
  return {out};
}

}  // namespace lacuna::detail
