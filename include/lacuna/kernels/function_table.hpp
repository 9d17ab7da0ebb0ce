#pragma once

// Every element-wise function. Its Op, its name in messages, its type rules and its code on both back ends
// all come from its row. The columns are:
//   name, and the number of operands
//   operands   `any`, or `ordered` if they can't be complex
//   result     `common` to the operands, its `real` type, or `given` by the caller
//   sparsity   which sparse operands give a sparse result; see Sparsity in operation.hpp
//   formula    of a, b and c, which have the type T; a real result is converted
// The rows up to `conj` are linear, and so can be part of a sum's kernel.
// clang-format off
#define LACUNA_FUNCTIONS(ROW)                                                                            \
  ROW(add,        2, any,     common, all,              a + b)                                           \
  ROW(subtract,   2, any,     common, all,              a - b)                                           \
  ROW(negate,     1, any,     common, any,              -a)                                              \
  ROW(multiply,   2, any,     common, any,              scaled(a, b))                                    \
  ROW(divide,     2, any,     common, first,            a / b)                                           \
  ROW(conj,       1, any,     common, any,              conjugate(a))                                    \
  ROW(real,       1, any,     real,   any,              real_part(a))                                    \
  ROW(imag,       1, any,     real,   any,              imag_part(a))                                    \
  ROW(cast,       1, any,     given,  any,              a)                                               \
  ROW(abs,        1, any,     real,   any,              magnitude(a))                                    \
  ROW(sqrt,       1, any,     common, any,              math::sqrt(in_library_type(a)))                  \
  ROW(exp,        1, any,     common, none,             math::exp(in_library_type(a)))                   \
  ROW(log,        1, any,     common, none,             math::log(in_library_type(a)))                   \
  ROW(pow,        2, any,     common, first_by_numbers, power(a, b))                                     \
  ROW(tanh,       1, any,     common, any,              math::tanh(in_library_type(a)))                  \
  ROW(maximum,    2, ordered, common, any_by_numbers,   larger(real_part(a), real_part(b)))              \
  ROW(minimum,    2, ordered, common, any_by_numbers,   smaller(real_part(a), real_part(b)))             \
  ROW(clamp,      3, ordered, common, first_by_numbers, smaller(larger(real_part(a), real_part(b)), real_part(c))) \
  ROW(less,       2, ordered, common, none,             real_part(a) < real_part(b))                     \
  ROW(less_equal, 2, ordered, common, none,             real_part(a) <= real_part(b))                    \
  ROW(equal,      2, any,     real,   none,             a == b)                                          \
  ROW(not_equal,  2, any,     real,   none,             !(a == b))                                       \
  ROW(where,      3, any,     common, none,             a == T{} ? c : b)
// clang-format on
