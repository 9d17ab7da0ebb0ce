#pragma once

#include "backend/backend.hpp"
#include "ir/slots.hpp"
#include "lacuna/ir/tree.hpp"
#include "storage/sparse.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {

/// The operands of one execution of a statement, by slot number: first the user's, in order of appearance,
/// and then the temporaries. A payload has the number of its node, or a higher one if it was added later.
class Frame {
 public:
  Frame(const Tree& tree, Backend& backend);

  // Operands that aren't in the tree. Each returns its number. The pointers are borrowed, and must outlive
  // the frame.
  int add(const DensePtr& array);
  int add(const SparsePtr& matrix);
  int add_payload(Payload payload);
  int add_destination(const DensePtr& array) { return destination_ = add(array); }

  const Tree& tree() const { return tree_; }
  Backend& backend() const { return backend_; }
  Device& device() const { return backend_.device(); }

  std::span<const DensePtr* const> dense_operands() const { return dense_; }
  std::span<const SparsePtr* const> sparse_operands() const { return sparse_; }
  std::span<const Payload> added_payloads() const { return added_; }
  DenseSlot slot_for(int dense_operand) const;
  /// Whether it is the destination, or another view of the same elements.
  bool is_destination(const DenseRef& ref) const;
  int values_of(int sparse_operand) const { return number_in(dense_, (*sparse_[sparse_operand])->values); }

  /// The number of a leaf's array, matrix or block values, or of an operator's matrix; otherwise -1.
  int operand_of(int node) const { return operands_[node]; }

  void make_room(int dense_slots, int sparse_slots);

  /// A temporary is made, without memory, when it is first asked for.
  const DensePtr& state(const DenseSlotPtr& slot) {
    return slot->number < std::ssize(dense_) ? *dense_[slot->number] : temporary(*slot);
  }
  const SparsePtr& state(const SparseSlotPtr& slot) {
    return slot->is_operand ? *sparse_[slot->number] : temporary(*slot);
  }
  DenseState& operator[](const DenseSlotPtr& slot) { return *state(slot); }
  SparseState& operator[](const SparseSlotPtr& slot) { return *state(slot); }
  DenseState& allocated(const DenseSlotPtr& slot);
  void release(const AnySlot& temporary);

  template <class T>
  const T& payload(int number) const {
    const auto nodes = static_cast<int>(tree_.nodes().size());
    return std::get<T>(number < nodes ? tree_.nodes()[number].payload : added_[number - nodes]);
  }
  const BlockShapePtr& block_shape(int node) const { return tree_.nodes()[node].block_shape; }
  Selection selection(const SelectionSlot& slot) const;

  /// Where a block solve without a BlockStatus notes its failures.
  const std::shared_ptr<BlockFlags>& own_flags();

  // Operands as kernels take them.
  Strided strided(const DenseRef& ref);
  DenseState oriented(const DenseRef& ref);
  Lookup lookup(const DenseRef& ref);
  Lookup lookup(const SparseRef& ref);
  std::complex<double> host_part(const Weight& weight) const;
  Multiplier multiplier(const Weight& weight);

 private:
  template <class Pointer>
  static int number_in(const std::pmr::vector<const Pointer*>& known, const Pointer& state) {
    int number = 0;
    while (number < std::ssize(known) && *known[number] != state) ++number;
    return number;
  }

  const DensePtr& temporary(const DenseSlot& slot);
  const SparsePtr& temporary(const SparseSlot& slot);

  static constexpr int usual_slots = 32;

  const Tree& tree_;
  Backend& backend_;
  Arena<usual_slots*(2 * sizeof(DensePtr) + sizeof(int)) + sizeof(Payload)> arena_;
  std::pmr::vector<const DensePtr*> dense_{arena_.get()};
  std::pmr::vector<const SparsePtr*> sparse_{arena_.get()};
  std::pmr::vector<DensePtr> dense_temporaries_{arena_.get()};
  std::pmr::vector<SparsePtr> sparse_temporaries_{arena_.get()};
  std::pmr::vector<int> operands_{arena_.get()};
  std::pmr::vector<Payload> added_{arena_.get()};
  int destination_ = -1;
  std::shared_ptr<BlockFlags> own_flags_;
};

}  // namespace lacuna::detail
