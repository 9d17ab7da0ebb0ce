#pragma once

#include <optional>
#include <span>

#include "lacuna/base/scalar_types.hpp"
#include "lacuna/kernels/operation.hpp"

// The kind and scalar type of every operation's result. Typed nodes apply these rules at compile time, and
// AnyExpression at run time, so the two can't disagree.
namespace lacuna::detail {

// What the rules refuse, with the sentence that a static_assert or an exception says.
#define LACUNA_MISUSES(ROW)                                                                                  \
  ROW(two_vectors, "Two vectors have no matrix product: use dot(x, y), hadamard(x, y) or x * transpose(y).") \
  ROW(blocks_product, "Blocks have no matrix product: use blockdiag(Ls), or hadamard() element by element.") \
  ROW(blocks_transpose, "Blocks have no transpose: use transpose(blockdiag(Ls)).")                           \
  ROW(vector_with_matrix,                                                                                    \
      "A vector and a matrix don't combine element by element: take a vector with D.col(j) or D.row(i).")    \
  ROW(blocks_with_array,                                                                                     \
      "Blocks combine element by element only with Blocks and numbers: use blockdiag(Ls) as a matrix.")      \
  ROW(sparse_blocks_with_array,                                                                              \
      "SparseBlocks combine only with SparseBlocks, sparse matrices and numbers: use blockdiag(Js) as a "    \
      "matrix, or Js.values().")                                                                             \
  ROW(sparse_blocks_assigned,                                                                                \
      "SparseBlocks assign only to and from SparseBlocks: use blockdiag(Js), Js[k] or SparseBlocks(A, "      \
      "values).")                                                                                            \
  ROW(fill_in,                                                                                               \
      "This would fill in a sparse matrix: assign it to a Matrix first, or use elementwise(f, A) on its "    \
      "stored entries.")                                                                                     \
  ROW(complex_order, "Complex numbers have no order: use abs(), real() or imag() first.")                    \
  ROW(dropped_part, "A cast doesn't drop an imaginary part: use real(), imag() or abs().")                   \
  ROW(vector_diagonal, "diagonal() takes a matrix: make one from a vector with diagonal_matrix(v).")         \
  ROW(sparse_right_side, "The right-hand side must be dense: assign it to a Vector or Matrix first.")        \
  ROW(distributed,                                                                                           \
      "A distributed vector combines only with others, element by element: use x.local() or gather(x).")     \
  ROW(wrong_operands, "This operation takes other operands: see its page in the manual.")                    \
  ROW(narrowing,                                                                                             \
      "This assignment would lose precision or an imaginary part: use cast<U>(), real() or abs().")          \
  ROW(dense_to_sparse,                                                                                       \
      "A dense result doesn't assign to a SparseMatrix: use sparse(D), or assign it to a Matrix.")           \
  ROW(vector_to_matrix,                                                                                      \
      "Vectors and matrices don't assign to each other: take a vector with D.col(j) or D.row(i).")           \
  ROW(blocks_to_matrix,                                                                                      \
      "Blocks and matrices don't assign to each other: use blockdiag(Ls) or diagonal_blocks(A, n).")

enum class Misuse : std::uint8_t {
  none,
#define LACUNA_NAME(name, sentence) name,
  LACUNA_MISUSES(LACUNA_NAME)
#undef LACUNA_NAME
};

template <Misuse Found>
constexpr void refuse_at_compile_time() {
#define LACUNA_ASSERT(name, sentence) static_assert(Found != Misuse::name, sentence);
  LACUNA_MISUSES(LACUNA_ASSERT)
#undef LACUNA_ASSERT
}

/// Throws Error, unless there is no misuse.
void refuse_at_run_time(Misuse found);

/// A host number counts as single precision, so that it takes its partner's.
struct Signature {
  Kind kind;
  DType dtype;
};

struct Typing : Signature {
  Misuse misuse;
};

namespace rules {

using Operands = std::span<const Signature>;

constexpr bool is_matrix(Kind kind) { return kind == Kind::matrix || kind == Kind::sparse; }

constexpr std::size_t count(Operands operands, Kind kind) {
  std::size_t found = 0;
  for (const Signature& operand : operands) found += operand.kind == kind ? 1 : 0;
  return found;
}

constexpr bool stays_sparse(Sparsity sparsity, Operands operands) {
  const std::size_t sparse = count(operands, Kind::sparse) + count(operands, Kind::sparse_blocks);
  const bool others_are_numbers = sparse + count(operands, Kind::number) == operands.size();
  const auto is_sparse = [&](std::size_t k) { return has_pattern(operands[k].kind); };
  const auto keeps_zeros = [&](std::size_t k) { return is_sparse(k) || operands[k].kind == Kind::number; };
  switch (sparsity) {
    case Sparsity::any:
      return sparse > 0;
    case Sparsity::all:
      return sparse == operands.size();
    case Sparsity::first:
      return is_sparse(0);
    case Sparsity::first_by_numbers:
      return is_sparse(0) && sparse == 1 && others_are_numbers;
    case Sparsity::any_by_numbers:
      return sparse > 0 && others_are_numbers;
    case Sparsity::by_mask:
      return sparse > 0 && operands.size() == 3 && keeps_zeros(2) && (is_sparse(0) || keeps_zeros(1));
    default:
      return false;
  }
}

constexpr Typing of_function(Op op, Operands operands, DType common, DType given) {
  const FunctionTraits traits = traits_of(op);
  const bool vector = count(operands, Kind::vector) > 0;
  const bool matrix = count(operands, Kind::matrix) > 0;
  const bool members = count(operands, Kind::sparse_blocks) > 0;
  const bool sparse = members || count(operands, Kind::sparse) > 0;
  const bool blocks = count(operands, Kind::blocks) > 0;
  const bool is_sparse = stays_sparse(traits.sparsity, operands);
  const Kind kind = members            ? Kind::sparse_blocks
                    : is_sparse        ? Kind::sparse
                    : vector           ? Kind::vector
                    : matrix || sparse ? Kind::matrix
                    : blocks           ? Kind::blocks
                                       : Kind::scalar;
  const DType dtype = traits.result == ResultType::given  ? given
                      : traits.result == ResultType::real ? real_of(common)
                                                          : common;
  const auto refused = [&](Misuse misuse) { return Typing{{kind, dtype}, misuse}; };
  if (traits.arity != 0 && operands.size() != static_cast<std::size_t>(traits.arity))
    return refused(Misuse::wrong_operands);
  if (traits.operands == OperandTypes::ordered && is_complex(common)) return refused(Misuse::complex_order);
  if (op == Op::cast && is_complex(common) && !is_complex(given)) return refused(Misuse::dropped_part);
  if (members && (vector || matrix || blocks)) return refused(Misuse::sparse_blocks_with_array);
  if (vector && (matrix || sparse)) return refused(Misuse::vector_with_matrix);
  if (blocks && (vector || matrix || sparse)) return refused(Misuse::blocks_with_array);
  if (sparse && !is_sparse && !(matrix && traits.sparsity == Sparsity::all)) return refused(Misuse::fill_in);
  return {{kind, dtype}, Misuse::none};
}

/// The graph has no say in the type.
constexpr Typing of_attention(Operands operands) {
  DType dtype = DType::f32;
  for (const Signature& operand : operands.subspan(1)) dtype = promote(dtype, operand.dtype);
  const bool fits =
      operands.size() == 5 && operands[0].kind == Kind::sparse && count(operands, Kind::matrix) == 3;
  return {{Kind::matrix, dtype},
          !fits               ? Misuse::wrong_operands
          : is_complex(dtype) ? Misuse::complex_order
                              : Misuse::none};
}

constexpr Typing of_structure(Op op, Operands operands, DType common, DType given) {
  const auto result = [&](Kind kind, bool holds = true, Misuse otherwise = Misuse::wrong_operands) {
    return Typing{{kind, promote(common, given)}, holds ? Misuse::none : otherwise};
  };
  if (op == Op::generated_vector || op == Op::generated_matrix)
    return result(op == Op::generated_vector ? Kind::vector : Kind::matrix, operands.empty());
  if (op == Op::linear_operator || operands.empty())
    return result(Kind::sparse, op == Op::linear_operator && operands.empty());
  const Kind first = operands.front().kind;
  const Kind last = operands.back().kind;
  const std::size_t vectors = count(operands, Kind::vector);
  const std::size_t sparse = count(operands, Kind::sparse);
  const std::size_t members = count(operands, Kind::sparse_blocks);
  const std::size_t parts = vectors + sparse + count(operands, Kind::matrix);
  const Kind joined = sparse > 0                                             ? Kind::sparse
                      : vectors == operands.size() && op != Op::block_matrix ? Kind::vector
                                                                             : Kind::matrix;
  switch (op) {
    case Op::product:
      if (count(operands, Kind::blocks) > 0) return result(last, false, Misuse::blocks_product);
      if (members > 0)
        return result(Kind::sparse_blocks, members + sparse == 2, Misuse::sparse_blocks_with_array);
      if (vectors == 2) return result(last, false, Misuse::two_vectors);
      return result(last == Kind::sparse && first != Kind::sparse ? Kind::matrix : last, parts == 2);
    case Op::transpose:
      if (first == Kind::blocks) return result(first, false, Misuse::blocks_transpose);
      return result(first == Kind::vector ? Kind::matrix : first, parts + members == 1);
    case Op::select:
      return result(first, parts == 1);
    case Op::band:
      return result(first, is_matrix(first));
    case Op::row_sums:
      return result(Kind::vector, is_matrix(first));
    case Op::diagonal:
      return result(Kind::vector, is_matrix(first), Misuse::vector_diagonal);
    case Op::diagonal_blocks:
      return result(Kind::blocks, is_matrix(first));
    case Op::block_diagonal:
      return result(Kind::sparse, first == Kind::blocks || first == Kind::sparse_blocks);
    case Op::diagonal_matrix:
    case Op::assemble:
      return result(Kind::sparse, first == Kind::vector);
    case Op::join_diagonal:
    case Op::prune:
      return result(Kind::sparse, parts == operands.size());
    case Op::with_values:
      if (has_pattern(first) && last == Kind::matrix)
        return {{Kind::sparse_blocks, arithmetic_type_of(operands.back().dtype)}, Misuse::none};
      return {{Kind::sparse, arithmetic_type_of(operands.back().dtype)},
              first == Kind::sparse && last == Kind::vector ? Misuse::none : Misuse::wrong_operands};
    case Op::reshape:
      return result(first == Kind::sparse ? first : Kind::matrix, parts == 1);
    case Op::flatten:
      return result(Kind::vector, is_dense(first), Misuse::fill_in);
    case Op::repeat_rows:
      return result(Kind::matrix, first == Kind::vector);
    case Op::row_reduction:
      return {{Kind::vector, arithmetic_type_of(given)},
              is_matrix(first) ? Misuse::none : Misuse::wrong_operands};
    case Op::reduction:
      return {{Kind::scalar, arithmetic_type_of(given)},
              is_array(first) ? Misuse::none : Misuse::wrong_operands};
    case Op::semiring_product:
      return result(last, first == Kind::sparse && parts == 2);
    case Op::sort:
      if (is_complex(common)) return result(first, false, Misuse::complex_order);
      [[fallthrough]];
    case Op::cumsum:
      return result(first, first == Kind::vector);
    case Op::row_softmax:
      if (is_complex(common)) return result(first, false, Misuse::complex_order);
      return result(first, is_matrix(first));
    case Op::attention:
      return of_attention(operands);
    case Op::kron:
      return result(joined, parts == 2);
    case Op::concat:
    case Op::block_matrix:
      return result(joined, parts + count(operands, Kind::number) == operands.size());
    default:
      return result(first, is_dense(first), Misuse::sparse_right_side);
  }
}

}  // namespace rules

/// `given` is the type that a cast or a functor asks for, or that of what a node holds, such as an operator.
constexpr Typing infer(Op op, std::span<const Signature> operands, DType given = DType::f32) {
  DType common = DType::f32;
  for (const Signature& operand : operands) common = promote(common, operand.dtype);
  return is_elementwise(op) ? rules::of_function(op, operands, common, given)
                            : rules::of_structure(op, operands, common, given);
}

constexpr bool gives_mask(Op op) {
  return op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::not_equal || op == Op::both ||
         op == Op::either || op == Op::isnan || op == Op::isfinite;
}

/// The type of a new container for the result. Arrays that all have one type of 16 bits keep it, though the
/// arithmetic is in float. Masks, solutions and norms are floats.
constexpr DType stored_type(Op op, std::span<const Signature> operands, DType computed, DType given) {
  if (op == Op::row_reduction) return given;
  if (computed != DType::f32 || op == Op::cast || op == Op::solve || op == Op::solve_system || gives_mask(op))
    return computed;
  const bool only_first_selects = op == Op::where || op == Op::with_values || op == Op::attention;
  const bool has_arrays =
      rules::count(operands, Kind::number) + rules::count(operands, Kind::scalar) < operands.size();
  std::optional<DType> common;
  for (const Signature& operand : operands.subspan(only_first_selects ? 1 : 0)) {
    if (has_arrays ? is_array(operand.kind) : operand.kind == Kind::scalar)
      common = promote(common.value_or(operand.dtype), operand.dtype);
  }
  return common && is_half(*common) ? *common : computed;
}

/// A container of 16 bits takes any result in float, and rounds it.
constexpr Misuse check_assignment(Signature to, Signature from) {
  const DType widest = arithmetic_type_of(to.dtype);
  if (promote(widest, from.dtype) != widest) return Misuse::narrowing;
  if ((to.kind == Kind::sparse_blocks) != (from.kind == Kind::sparse_blocks))
    return Misuse::sparse_blocks_assigned;
  if (to.kind == Kind::sparse && from.kind == Kind::matrix) return Misuse::dense_to_sparse;
  if ((to.kind == Kind::vector) != (from.kind == Kind::vector)) return Misuse::vector_to_matrix;
  return (to.kind == Kind::blocks) != (from.kind == Kind::blocks) ? Misuse::blocks_to_matrix : Misuse::none;
}

}  // namespace lacuna::detail
