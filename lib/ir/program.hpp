#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "backend/computed_inputs.hpp"
#include "base/overloaded.hpp"
#include "formats/format_choice.hpp"
#include "ir/frame.hpp"
#include "storage/block_jobs.hpp"
#include "storage/blocks.hpp"

// What lowering makes of a tree: operations on slots.
namespace lacuna::detail {

inline bool overlap(const AnyRef& read, const DenseSlot& written) {
  const auto* dense = std::get_if<DenseRef>(&read);
  return overlap(dense != nullptr ? *dense->slot : *std::get<SparseRef>(read).slot->values, written);
}

struct Addend {
  Weight weight;
  DenseRef source;  // Without a slot, the addend is the weight itself.
};

struct SparseAddend {
  Weight weight;
  SparseRef source;
};

struct Product {
  Weight weight;
  std::variant<SparseRef, DenseRef, BlocksRef> left;
  DenseRef right;
  bool transposed = false;  // Whether it is the product's transpose that is wanted.

  // For a sparse matrix. Lowering gathers the facts, and the planner chooses.
  MatrixFacts facts = {};
  FormatChoice choice = {};
  SpmmMethod method = SpmmMethod::rows;

  std::optional<BuiltinRing> ring = {};  // Only in a Map, with a vector.

  bool is_spmv() const { return std::holds_alternative<SparseRef>(left) && right.cols() == 1; }
  bool is_spmm() const { return std::holds_alternative<SparseRef>(left) && right.cols() != 1; }
};

/// Multiplies the sum so far by the source, if there is one, and then by the weight.
struct Scaling : Addend {};

/// They are applied from left to right, and each rounds.
using SumTerm = std::variant<Addend, Product, SparseAddend, Scaling>;
using Terms = std::vector<SumTerm>;

inline Terms only(const DenseRef& source, const Weight& weight = {}) { return {Addend{weight, source}}; }

/// A dense result. If it is only reduced, `array` gives no more than its shape and type.
struct Output {
  DenseSlotPtr array;
  ReduceOp reduce = ReduceOp::none;
  DenseSlotPtr scalar = {};
  DenseRef partner = {};
  SparseSlotPtr entries_of = {};  // The matrix whose stored values are reduced.

  bool stores() const { return reduce == ReduceOp::none; }
};

struct Sum {
  Output output;
  Terms terms = {};
};

/// An input that the formula's kernel computes for itself.
struct Computation {
  const char* name;
  DType dtype;
  std::vector<AnyRef> operands;
  std::function<BoundInput(Frame&)> bind;
};

struct MapOperand {
  DenseRef array = {};  // Without a slot, a number, a computation or the product.
  int number_node = -1;
  bool is_scalar = false;
  std::optional<Computation> computation = {};
  bool is_product = false;
};

/// An element-wise function. A product stands in for the formula's product input.
struct Map {
  Output output;
  Op op = Op::cast;
  std::vector<MapOperand> operands = {};
  int formula_node = -1;  // Of a functor.
  int product_input = -1;
  std::optional<Product> product = {};
  Instructions program = {};  // If it is several built-in functions, in place of `op`.
};

/// Solves with `matrix` or `members`, or with its payload's factors. Without `out`, it factors them into
/// those.
struct BlockSolve {
  DenseSlotPtr out;
  DenseRef right;
  BlocksRef matrix;
  int payload;  // A SolvePayload.
  DType dtype;
  std::vector<BlockBin> bins;             // For their sizes and counts.
  std::vector<BlockMethod> methods = {};  // For each bin; the planner's choice.
  SparseSlotPtr members = {};             // SparseBlocks.
  bool is_sparse = false;                 // Whether it has those, or their factors.

  bool has_matrix() const { return matrix.slot || members; }
};

/// A step that needs no choice from the planner. `prepare` holds only slots, and finds their operands in the
/// frame. It may compute temporaries at once. A temporary array may be freed after the last step that lists
/// it.
struct Routine {
  const char* name;  // Null if it does no work on the device.
  AnySlot output;
  std::vector<AnySlot> inputs;
  std::function<Task(Frame&)> prepare;
  std::string why = {};
  bool reads_only_own_entry = false;  // Whether the output may be an input with the same pattern.
  bool waits = false;
};

using Operation = std::variant<Sum, Map, BlockSolve, Routine>;

/// A product's matrix, and the key of its format that the program assumes.
struct FormatGuard {
  int matrix;
  bool transposed;
  Index columns;
  FormatKey key;
};

/// What a program and its plan have besides their steps.
struct Outline {
  int dense_operands = 0;
  int dense_slots = 0;
  int sparse_slots = 0;
  std::vector<FormatGuard> guards;
  /// True if it builds a pattern or replaces the destination's. Such a plan isn't cached, since the next run
  /// gets a better one.
  bool is_provisional = false;

  DenseSlotPtr temporary(DType dtype, Index rows, Index cols, Layout layout = Layout::row_major) {
    const bool by_rows = layout == Layout::row_major;
    return std::make_shared<DenseSlot>(
        DenseSlot{dense_slots++, dtype, layout, rows, cols, by_rows ? cols : 1, by_rows ? 1 : rows});
  }
};

struct Program : Outline {
  std::vector<Operation> operations;
};

}  // namespace lacuna::detail
