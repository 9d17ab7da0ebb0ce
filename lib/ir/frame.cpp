#include "ir/frame.hpp"

#include "base/overloaded.hpp"

namespace lacuna::detail {

Frame::Frame(const Tree& tree, Backend& backend) : tree_(tree), backend_(backend) {
  dense_.reserve(usual_slots);
  sparse_.reserve(usual_slots);
  operands_.reserve(tree.nodes().size());
  const auto operand = Overloaded{
      [&](const DensePtr& array) { return add(array); }, [&](const SparsePtr& matrix) { return add(matrix); },
      [&](const BlocksPtr& blocks) { return add(blocks->values); },
      [&](const OperatorPtr& known) { return known->matrix ? add(known->matrix) : -1; },
      [](const auto& /*other*/) { return -1; }};
  for (const TreeNode& node : tree.nodes()) operands_.push_back(std::visit(operand, node.payload));
}

int Frame::add(const DensePtr& array) {
  const int number = number_in(dense_, array);
  if (number == std::ssize(dense_)) dense_.push_back(&array);
  return number;
}

int Frame::add(const SparsePtr& matrix) {
  add(matrix->values);
  const int number = number_in(sparse_, matrix);
  if (number == std::ssize(sparse_)) sparse_.push_back(&matrix);
  return number;
}

int Frame::add_payload(Payload payload) {
  added_.push_back(std::move(payload));
  return static_cast<int>(tree_.nodes().size() + added_.size()) - 1;
}

DenseSlot Frame::slot_for(int dense_operand) const {
  const DenseState& array = **dense_[dense_operand];
  Overlap relation = Overlap::none;
  if (destination_ >= 0) {
    const DenseState& out = **dense_[destination_];
    relation = !overlap(array, out)     ? Overlap::none
               : array.data == out.data ? Overlap::same_start
                                        : Overlap::shifted;
  }
  return {dense_operand,
          array.dtype,
          array.layout,
          array.rows,
          array.cols,
          array.row_stride,
          array.col_stride,
          array.buffer != nullptr,
          reinterpret_cast<std::intptr_t>(array.data) % packet_bytes == 0,
          dense_operand == destination_,
          relation};
}

bool Frame::is_destination(const DenseRef& ref) const {
  if (destination_ < 0 || ref.slot->number >= std::ssize(dense_) || ref.flags.transposed) return false;
  const DenseState& array = **dense_[ref.slot->number];
  const DenseState& out = **dense_[destination_];
  return ref.slot->with_destination == Overlap::same_start && array.dtype == out.dtype &&
         array.rows == out.rows && array.cols == out.cols &&
         (out.rows <= 1 || array.row_stride == out.row_stride) &&
         (out.cols <= 1 || array.col_stride == out.col_stride);
}

void Frame::make_room(int dense_slots, int sparse_slots) {
  dense_temporaries_.resize(dense_slots - dense_.size());
  sparse_temporaries_.resize(sparse_slots - sparse_.size());
}

const DensePtr& Frame::temporary(const DenseSlot& slot) {
  DensePtr& array = dense_temporaries_[slot.number - dense_.size()];
  if (!array) array = std::make_shared<DenseState>(slot.shape());
  return array;
}

const SparsePtr& Frame::temporary(const SparseSlot& slot) {
  SparsePtr& matrix = sparse_temporaries_[slot.number - sparse_.size()];
  if (!matrix)
    matrix = std::make_shared<SparseState>(
        SparseState{slot.rows, slot.cols, nullptr, state(slot.values), nullptr, false, slot.members});
  return matrix;
}

DenseState& Frame::allocated(const DenseSlotPtr& slot) {
  DenseState& array = *state(slot);
  allocate(device(), array);
  return array;
}

void Frame::release(const AnySlot& temporary) {
  std::visit(
      Overloaded{
          [](std::monostate /*none*/) {},
          [&](const DenseSlotPtr& slot) { dense_temporaries_[slot->number - dense_.size()].reset(); },
          [&](const SparseSlotPtr& slot) { sparse_temporaries_[slot->number - sparse_.size()].reset(); }},
      temporary);
}

Selection Frame::selection(const SelectionSlot& slot) const {
  if (!slot.is_list()) return {false, slot.range, {}};
  const auto& given = payload<Selections>(slot.payload);
  return {false, slot.range, slot.is_columns ? given.cols.list : given.rows.list};
}

const std::shared_ptr<BlockFlags>& Frame::own_flags() {
  if (!own_flags_) own_flags_ = std::make_shared<BlockFlags>();
  return own_flags_;
}

Strided Frame::strided(const DenseRef& ref) {
  const DenseState& array = *state(ref.slot);
  return ref.flags.transposed ? Strided{array.data, array.col_stride, array.row_stride, is_conjugated(ref)}
                              : Strided{array.data, array.row_stride, array.col_stride, is_conjugated(ref)};
}

DenseState Frame::oriented(const DenseRef& ref) {
  return ref.flags.transposed ? transposed(*state(ref.slot)) : *state(ref.slot);
}

Lookup Frame::lookup(const DenseRef& ref) { return {{}, strided(ref), ref.slot->dtype}; }

Lookup Frame::lookup(const SparseRef& ref) {
  return {state(ref.slot)->pattern->csr, strided({ref.slot->values, {false, ref.flags.conjugated}}),
          ref.slot->dtype(), ref.flags.transposed};
}

std::complex<double> Frame::host_part(const Weight& weight) const {
  if (!weight.number) return weight.sign;
  const auto number = payload<std::complex<double>>(weight.number->node);
  return weight.sign * (weight.number->conjugated ? std::conj(number) : number);
}

Multiplier Frame::multiplier(const Weight& weight) {
  return {host_part(weight), weight.scalar ? state(weight.scalar)->data : nullptr,
          weight.scalar && !is_complex(weight.scalar->dtype)};
}

}  // namespace lacuna::detail
