#pragma once

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "storage/dense.hpp"
#include "storage/pattern.hpp"

// What programs and plans have in place of operands. A slot has a number, by which a Frame finds the operand,
// and the facts that planning may depend on. It holds no memory and no value, so a plan can be kept.
namespace lacuna::detail {

/// How an array lies relative to the statement's destination, the only operand that is written.
enum class Overlap : std::uint8_t { none, same_start, shifted };

struct DenseSlot {
  int number = 0;
  DType dtype = DType::f64;
  Layout layout = Layout::row_major;
  Index rows = 0;  // For a sparse temporary's values, 0 while their pattern isn't known.
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;
  bool has_memory = false;  // If not, the step that writes it allocates it.
  bool is_aligned = true;   // To a packet.
  bool is_destination = false;
  Overlap with_destination = Overlap::none;

  /// A state without memory.
  DenseState shape() const { return {nullptr, nullptr, rows, cols, row_stride, col_stride, dtype, layout}; }
};
using DenseSlotPtr = std::shared_ptr<DenseSlot>;

inline bool is_packed(const DenseSlot& slot, Layout layout) { return is_packed(slot.shape(), layout); }

/// How `input` lies relative to an array that is written.
inline Overlap overlap_of(const DenseSlot& input, const DenseSlot& out) {
  return out.is_destination ? input.with_destination : Overlap::none;
}
inline bool overlap(const DenseSlot& input, const DenseSlot& out) {
  return overlap_of(input, out) != Overlap::none;
}

struct SparseSlot {
  int number = 0;
  Index rows = 0;
  Index cols = 0;
  DenseSlotPtr values;
  bool is_operand = false;
  PatternPtr known_pattern = {};  // Only while lowering, and for a temporary only if that can be foreseen.
  bool is_borrowed = false;       // Its values may be a cache's, which no destination may take over.
  Index members = 1;              // As in SparseState.

  DType dtype() const { return values->dtype; }

  void foresee(PatternPtr pattern) {
    known_pattern = std::move(pattern);
    values->rows = members * known_pattern->csr.nnz;
  }
};
using SparseSlotPtr = std::shared_ptr<SparseSlot>;

struct BlocksSlot {
  int shape_node = 0;  // The tree's node that has the blocks' sizes.
  DenseSlotPtr values;
  Layout layout = Layout::row_major;
};
using BlocksSlotPtr = std::shared_ptr<BlocksSlot>;

using AnySlot = std::variant<std::monostate, DenseSlotPtr, SparseSlotPtr>;

/// A checked selection. If it is a list, that is the rows or the columns of the payload with this number.
struct SelectionSlot {
  Range range;
  int payload = -1;
  bool is_columns = false;

  bool is_list() const { return payload >= 0; }
};

struct SelectionSlots {
  SelectionSlot rows;
  SelectionSlot cols;
};

struct Flags {
  bool transposed = false;
  bool conjugated = false;

  Flags operator^(Flags other) const {
    return {transposed != other.transposed, conjugated != other.conjugated};
  }
};

inline constexpr Flags transposing{true, false};
inline constexpr Flags conjugating{false, true};

/// A slot, perhaps transposed or conjugated.
template <class Slot>
struct Ref {
  std::shared_ptr<Slot> slot;
  Flags flags = {};

  Index rows() const { return flags.transposed ? slot->cols : slot->rows; }
  Index cols() const { return flags.transposed ? slot->rows : slot->cols; }
  Ref operator^(Flags more) const { return {slot, flags ^ more}; }
};
using DenseRef = Ref<DenseSlot>;
using SparseRef = Ref<SparseSlot>;
using BlocksRef = Ref<BlocksSlot>;
using AnyRef = std::variant<DenseRef, SparseRef>;

inline bool is_conjugated(const DenseRef& ref) { return ref.flags.conjugated && is_complex(ref.slot->dtype); }

/// Without an address.
inline Strided strides_of(const DenseRef& ref) {
  const DenseSlot& slot = *ref.slot;
  return ref.flags.transposed ? Strided{nullptr, slot.col_stride, slot.row_stride}
                              : Strided{nullptr, slot.row_stride, slot.col_stride};
}

/// One of the tree's host numbers.
struct NumberSlot {
  int node;
  bool is_zero;  // All that planning knows of its value.
  bool conjugated;
};

/// A sign, and at most one factor: a host number or a Scalar. Two factors aren't combined, since their
/// product could round or overflow differently from the statement as it is written.
struct Weight {
  double sign = 1;  // A lowering rule may put another constant here. With 0, the term isn't read.
  std::optional<NumberSlot> number = {};
  DenseSlotPtr scalar = {};

  bool has_factor() const { return number || scalar; }
  bool is_one() const { return sign == 1 && !has_factor(); }
  bool is_zero() const { return sign == 0; }
  bool has_plain_zero() const { return number && number->is_zero; }
};

}  // namespace lacuna::detail
