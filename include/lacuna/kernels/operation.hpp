#pragma once

#include <array>
#include <cstdint>

#include "lacuna/base/config.hpp"
#include "lacuna/kernels/function_table.hpp"

namespace lacuna::detail {

/// What an expression yields. A number is on the host, a scalar on the device.
enum class Kind : std::uint8_t { number, scalar, vector, matrix, sparse, blocks, sparse_blocks };

constexpr bool is_array(Kind kind) { return kind >= Kind::vector; }
constexpr bool is_dense(Kind kind) { return kind == Kind::vector || kind == Kind::matrix; }
constexpr bool has_pattern(Kind kind) { return kind == Kind::sparse || kind == Kind::sparse_blocks; }

enum class Op : std::uint8_t {
  leaf,
  // Structural.
  product,
  transpose,
  select,
  row_sums,
  block_diagonal,
  join_diagonal,
  diagonal_blocks,
  diagonal,
  diagonal_matrix,
  band,
  kron,
  concat,
  block_matrix,
  prune,
  assemble,
  solve,
  solve_system,
  linear_operator,
  with_values,
  reshape,
  flatten,
  repeat_rows,
  row_reduction,
  reduction,
  semiring_product,
  sort,
  cumsum,
  row_softmax,
  attention,
  generated_vector,
  generated_matrix,
// Element by element, from here on.
#define LACUNA_OP(name, ...) name,
  LACUNA_FUNCTIONS(LACUNA_OP)
#undef LACUNA_OP
      functor,
};

enum class OperandTypes : std::uint8_t { any, ordered };
enum class ResultType : std::uint8_t { common, real, given };

/// Which operands must be sparse for a function to leave absent entries absent.
enum class Sparsity : std::uint8_t {
  none,
  any,
  all,
  first,
  first_by_numbers,  // The others are host numbers, whose values are checked at run time.
  any_by_numbers,    // Likewise.
  by_mask            // For where(): whatever an absent entry selects is sparse too, or such a number.
};

/// The kernels that can compute a function: any formula's, or the linear epilogue too.
enum class FusesInto : std::uint8_t { formulas, sums };

enum class CodeLength : std::uint8_t {
  brief,          // A few instructions.
  brief_if_real,  // Long for complex numbers.
  inlined,        // Long, but common enough that the interpreter for real vectors inlines it.
  called          // Long, and always called.
};

/// A row of the function table, without its formula.
struct FunctionTraits {
  Op op;
  const char* name;
  int arity;  // 0 for any number.
  OperandTypes operands;
  ResultType result;
  Sparsity sparsity;
  FusesInto fusion;
  CodeLength length;
};

#define LACUNA_TRAITS(name, arity, operands, result, sparsity, fusion, length, ...) \
  FunctionTraits{Op::name,                                                          \
                 #name,                                                             \
                 arity,                                                             \
                 OperandTypes::operands,                                            \
                 ResultType::result,                                                \
                 Sparsity::sparsity,                                                \
                 FusesInto::fusion,                                                 \
                 CodeLength::length},
inline constexpr std::array function_traits{LACUNA_FUNCTIONS(LACUNA_TRAITS) FunctionTraits{
    Op::functor, "formula", 0, OperandTypes::any, ResultType::given, Sparsity::any, FusesInto::formulas,
    CodeLength::called}};
#undef LACUNA_TRAITS

constexpr bool is_elementwise(Op op) { return op >= function_traits.front().op; }

constexpr FunctionTraits traits_of(Op function) {
  return function_traits.at(static_cast<std::size_t>(function) -
                            static_cast<std::size_t>(function_traits.front().op));
}

constexpr bool is_linear(Op op) { return is_elementwise(op) && traits_of(op).fusion == FusesInto::sums; }

constexpr bool is_rounding(Op op) { return op == Op::round_to_half || op == Op::round_to_bfloat16; }

/// Whether the function takes only a few instructions in a real type.
constexpr bool is_brief(Op function) {
  const CodeLength length = traits_of(function).length;
  return length == CodeLength::brief || length == CodeLength::brief_if_real;
}

constexpr const char* name_of(Op function) { return traits_of(function).name; }

/// Reduction tests ranges of these, in this order, to keep its kernels short.
enum class ReduceOp : std::uint8_t { none, sum, dot, dot_reversed, norm, abs_sum, abs_max, max, min };

constexpr const char* name_of(ReduceOp op) {
  return std::array{"", "sum", "dot", "dot", "norm", "one-norm", "inf-norm", "max", "min"}.at(
      static_cast<std::size_t>(op));
}

}  // namespace lacuna::detail
