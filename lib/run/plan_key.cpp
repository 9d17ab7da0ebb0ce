#include "run/plan_key.hpp"

#include <bit>

#include "lacuna/kernels/semiring.hpp"
#include "storage/assembly.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {
namespace {

/// Up to eight flags or enumerators in one word.
template <class... Parts>
Index in_bytes(Parts... parts) {
  static_assert(sizeof...(parts) <= sizeof(Index) && ((sizeof(Parts) == 1) && ...));
  std::uint64_t word = 0;
  ((word = word << 8 | static_cast<std::uint8_t>(parts)), ...);
  return static_cast<Index>(word);
}

/// Two numbers of slots or nodes, or -1, in one word.
Index in_halves(int high, int low) { return Index{high} << 32 | static_cast<std::uint32_t>(low); }

}  // namespace

template <class... Parts>
[[gnu::always_inline]] inline void PlanKey::add(Parts... parts) {
  if (size_ + sizeof...(parts) > capacity_) grow();
  Index* next = words_ + size_;
  size_ += sizeof...(parts);
  ((*next++ = parts), ...);
}

void PlanKey::grow() {
  std::vector<Index> larger(capacity_ *= 2);
  std::copy_n(words_, size_, larger.data());
  larger_ = std::move(larger);
  words_ = larger_.data();
}

void PlanKey::add_shape(const BlockShape& shape) {
  add(std::ssize(shape.bins));
  for (const BlockBin& bin : shape.bins) add(bin.size, bin.count);
}

void PlanKey::add_payload(const Payload& payload) {
  // No alternative has a default, so a new one can't be forgotten.
  std::visit(
      Overloaded{
          [](NoPayload /*none*/) {},
          [](Extents /*in_the_node*/) {},
          [&](const Generator& generator) { add(in_bytes(generator.of)); },
          [&](RowReduction reduction) { add(in_bytes(reduction.of, reduction.only_stored)); },
          [&](const SemiringPtr& ring) { add(in_bytes(ring->builtin)); },
          [](const DensePtr& /*has_a_slot*/) {},
          [](const SparsePtr& /*has_a_slot*/) {},
          [](const SystemSolver& /*only_called*/) {},
          [&](std::complex<double> number) { add(in_bytes(number == 0.0)); },
          [&](const BlocksPtr& blocks) { add(in_bytes(blocks->layout)); },
          [&](const CompiledMapPtr& formula) { add(formula->product_input, in_bytes(formula->matrix_type)); },
          [&](const Selections& chosen) {
            for (const Selection* one : {&chosen.rows, &chosen.cols})
              add(in_bytes(one->everything), one->range.first, one->range.count, one->range.step,
                  one->list ? one->list->serial_number : 0);
          },
          [&](ReduceOp op) { add(in_bytes(op)); },
          [&](Band band) { add(band.lowest, band.highest); },
          [&](Grid grid) { add(grid.cols); },
          [&](double tolerance) { add(std::bit_cast<Index>(tolerance)); },
          [&](Index size) { add(size); },
          [&](const AssemblyPtr& assembly) { add(assembly->pattern->serial_number); },
          [&](const SolvePayload& solve) {
            add(in_bytes(solve.status != nullptr, solve.factors != nullptr, solve.transposed,
                         solve.conjugated, solve.factors ? solve.factors->dtype : DType{},
                         solve.factors && solve.factors->sparse));
            if (solve.factors) add_shape(*solve.factors->shape);
          },
          [&](const OperatorPtr& matrix) { add(in_bytes(matrix->has_adjoint, matrix->can_be_captured)); }},
      payload);
}

PlanKey::PlanKey(const Frame& frame, const Goal& goal) {
  const Tree& tree = frame.tree();
  add(in_bytes(goal.action, goal.layout, goal.reduce, goal.combine, frame.device().recording() != nullptr),
      in_halves(goal.destination, goal.payload), goal.scalar, std::ssize(tree.nodes()));
  for (const TreeNode& node : tree.nodes()) {
    add(in_bytes(node.op, node.kind, node.dtype, node.members.has_value()), node.rows, node.cols,
        in_halves(node.arg_count, frame.operand_of(tree.number_of(node))));
    for (int k = 0; k < node.arg_count; ++k) add(tree.number_of(tree.arg(node, k)));
    add_payload(node.payload);
    if (node.members) add(*node.members);
    if (node.block_shape) add_shape(*node.block_shape);
  }
  for (const Payload& payload : frame.added_payloads()) add_payload(payload);
  for (int number = 0; number < std::ssize(frame.dense_operands()); ++number) {
    const DenseSlot slot = frame.slot_for(number);
    add(in_bytes(slot.dtype, slot.layout, slot.has_memory, slot.is_aligned, slot.is_destination,
                 slot.with_destination),
        slot.rows, slot.cols, slot.row_stride, slot.col_stride);
  }
  for (int number = 0; const SparsePtr* matrix : frame.sparse_operands())
    add((*matrix)->pattern ? (*matrix)->pattern->serial_number : 0, (*matrix)->members,
        frame.values_of(number++));
  // The products don't depend on each other, so they overlap.
  std::uint64_t hash = 0;
  for (const Index word : words())
    hash = std::rotl(hash, 7) + static_cast<std::uint64_t>(word) * 0x9e3779b97f4a7c15U;
  hash_ = hash;
}

}  // namespace lacuna::detail
