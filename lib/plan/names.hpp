#pragma once

#include <array>

#include "lacuna/core/operation.hpp"

// What messages and explain() call each operation.
namespace lacuna::detail {

inline const char* name_of(Op op) {
  constexpr std::array names{"add",  "subtract",   "negate", "multiply",  "divide",  "conj",
                             "real", "imag",       "cast",   "abs",       "sqrt",    "exp",
                             "log",  "pow",        "tanh",   "maximum",   "minimum", "clamp",
                             "less", "less_equal", "equal",  "not_equal", "where",   "formula"};
  static_assert(names.size() ==
                static_cast<std::size_t>(Op::functor) - static_cast<std::size_t>(Op::add) + 1);
  return names.at(static_cast<std::size_t>(op) - static_cast<std::size_t>(Op::add));
}

inline const char* name_of(ReduceOp op) {
  constexpr std::array names{"", "sum", "dot", "dot", "norm", "one-norm", "inf-norm", "max", "min"};
  static_assert(names.size() == static_cast<std::size_t>(ReduceOp::min) + 1);
  return names.at(static_cast<std::size_t>(op));
}

}  // namespace lacuna::detail
