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
  ROW(sin,        1, any,     common, any,              math::sin(in_library_type(a)))                   \
  ROW(cos,        1, any,     common, none,             math::cos(in_library_type(a)))                   \
  ROW(tan,        1, any,     common, any,              math::tan(in_library_type(a)))                   \
  ROW(atan2,      2, ordered, common, none,             std::atan2(real_part(a), real_part(b)))          \
  ROW(sign,       1, any,     common, any,              sign_of(a))                                      \
  ROW(floor,      1, ordered, common, any,              std::floor(real_part(a)))                        \
  ROW(ceil,       1, ordered, common, any,              std::ceil(real_part(a)))                         \
  ROW(round,      1, ordered, common, any,              std::rint(real_part(a)))                         \
  ROW(isfinite,   1, any,     real,   none,             std::isfinite(real_part(a)) && std::isfinite(imag_part(a))) \
  ROW(isnan,      1, any,     real,   any,              std::isnan(real_part(a)) || std::isnan(imag_part(a))) \
  ROW(spones,     1, any,     common, any,              1)                                               \
  ROW(both,       2, any,     real,   any,              !(a == T{}) && !(b == T{}))                      \
  ROW(either,     2, any,     real,   any_by_numbers,   !(a == T{}) || !(b == T{}))                      \
  ROW(maximum,    2, ordered, common, any_by_numbers,   larger(real_part(a), real_part(b)))              \
  ROW(minimum,    2, ordered, common, any_by_numbers,   smaller(real_part(a), real_part(b)))             \
  ROW(clamp,      3, ordered, common, first_by_numbers, smaller(larger(real_part(a), real_part(b)), real_part(c))) \
  ROW(less,       2, ordered, common, any_by_numbers,   real_part(a) < real_part(b))                     \
  ROW(less_equal, 2, ordered, common, any_by_numbers,   real_part(a) <= real_part(b))                    \
  ROW(equal,      2, any,     real,   any_by_numbers,   a == b)                                          \
  ROW(not_equal,  2, any,     real,   any_by_numbers,   !(a == b))                                       \
  ROW(where,      3, any,     common, by_mask,          a == T{} ? c : b)
// clang-format on
