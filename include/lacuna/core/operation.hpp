#pragma once

#include <cstdint>

#include "lacuna/core/config.hpp"

namespace lacuna::detail {

/// What an expression yields. A number is on the host, a scalar on the device.
enum class Kind : std::uint8_t { number, scalar, vector, matrix, sparse, blocks };

constexpr bool is_array(Kind kind) { return kind >= Kind::vector; }
constexpr bool is_dense(Kind kind) { return kind == Kind::vector || kind == Kind::matrix; }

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
  block_matrix,
  prune,
  assemble,
  solve,
  solve_system,
  opaque,
  // Element by element, from here on.
  add,
  subtract,
  negate,
  multiply,
  divide,
  conj,
  real,
  imag,
  cast,
  abs,
  sqrt,
  exp,
  log,
  pow,
  tanh,
  maximum,
  minimum,
  clamp,
  less,
  less_equal,
  equal,
  not_equal,
  where,
  functor,
};

constexpr bool is_elementwise(Op op) { return op >= Op::add; }

enum class ReduceOp : std::uint8_t { none, sum, dot, dot_reversed, norm, abs_sum, abs_max, max, min };

}  // namespace lacuna::detail
