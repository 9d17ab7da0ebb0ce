#pragma once

// Every element-wise function. Its Op, its name in messages, its type rules and its code on both back ends
// all come from its row, and the rows' order is free. The columns are:
//   name, and the number of operands
//   operands   `any`, or `ordered` if they can't be complex
//   result     `common` to the operands, its `real` type, or `given` by the caller
//   sparsity   which sparse operands give a sparse result; see Sparsity in operation.hpp
//   fusion     which kernels it can be part of; see FusesInto
//   length     how long its code is, and so how the interpreter runs it; see CodeLength
//   formula    of a, b and c, which have the type T; a real result is converted
// clang-format off
#define LACUNA_FUNCTIONS(ROW)                                                                                        \
  ROW(add,        2, any,     common, all,              sums,     brief,         a + b)                              \
  ROW(subtract,   2, any,     common, all,              sums,     brief,         a - b)                              \
  ROW(negate,     1, any,     common, any,              sums,     brief,         -a)                                 \
  ROW(multiply,   2, any,     common, any,              sums,     brief,         scaled(a, b))                       \
  ROW(divide,     2, any,     common, first,            sums,     inlined,       a / b)                              \
  ROW(conj,       1, any,     common, any,              sums,     brief,         conjugate(a))                       \
  ROW(real,       1, any,     real,   any,              formulas, brief,         real_part(a))                       \
  ROW(imag,       1, any,     real,   any,              formulas, brief,         imag_part(a))                       \
  ROW(cast,       1, any,     given,  any,              formulas, brief,         a)                                  \
  ROW(abs,        1, any,     real,   any,              formulas, brief_if_real, magnitude(a))                       \
  ROW(sqrt,       1, any,     common, any,              formulas, inlined,       math::sqrt(in_library_type(a)))     \
  ROW(exp,        1, any,     common, none,             formulas, inlined,       math::exp(in_library_type(a)))      \
  ROW(log,        1, any,     common, none,             formulas, inlined,       math::log(in_library_type(a)))      \
  ROW(pow,        2, any,     common, first_by_numbers, formulas, called,        power(a, b))                        \
  ROW(tanh,       1, any,     common, any,              formulas, inlined,       math::tanh(in_library_type(a)))     \
  ROW(sin,        1, any,     common, any,              formulas, called,        math::sin(in_library_type(a)))      \
  ROW(cos,        1, any,     common, none,             formulas, called,        math::cos(in_library_type(a)))      \
  ROW(tan,        1, any,     common, any,              formulas, called,        math::tan(in_library_type(a)))      \
  ROW(asin,       1, any,     common, any,              formulas, called,        math::asin(in_library_type(a)))     \
  ROW(acos,       1, any,     common, none,             formulas, called,        math::acos(in_library_type(a)))     \
  ROW(atan,       1, any,     common, any,              formulas, called,        math::atan(in_library_type(a)))     \
  ROW(log1p,      1, any,     common, any,              formulas, called,        log_of_one_plus(a))                 \
  ROW(expm1,      1, any,     common, any,              formulas, called,        exp_minus_one(a))                   \
  ROW(erf,        1, ordered, common, any,              formulas, called,        std::erf(real_part(a)))             \
  ROW(arg,        1, any,     real,   any,              formulas, called,        std::atan2(imag_part(a), real_part(a))) \
  ROW(mod,        2, ordered, common, first_by_numbers, formulas, called,        modulo(real_part(a), real_part(b))) \
  ROW(atan2,      2, ordered, common, none,             formulas, called,        std::atan2(real_part(a), real_part(b))) \
  ROW(hypot,      2, ordered, common, none,             formulas, called,        std::hypot(real_part(a), real_part(b))) \
  ROW(sign,       1, any,     common, any,              formulas, brief_if_real, sign_of(a))                         \
  ROW(floor,      1, ordered, common, any,              formulas, brief,         std::floor(real_part(a)))           \
  ROW(ceil,       1, ordered, common, any,              formulas, brief,         std::ceil(real_part(a)))            \
  ROW(round,      1, ordered, common, any,              formulas, brief,         std::rint(real_part(a)))            \
  ROW(isfinite,   1, any,     real,   none,             formulas, brief,         std::isfinite(real_part(a)) && std::isfinite(imag_part(a))) \
  ROW(isnan,      1, any,     real,   any,              formulas, brief,         std::isnan(real_part(a)) || std::isnan(imag_part(a))) \
  ROW(spones,     1, any,     common, any,              formulas, brief,         1)                                  \
  ROW(both,       2, any,     real,   any,              formulas, brief,         !(a == T{}) && !(b == T{}))         \
  ROW(either,     2, any,     real,   any_by_numbers,   formulas, brief,         !(a == T{}) || !(b == T{}))         \
  ROW(maximum,    2, ordered, common, any_by_numbers,   formulas, brief,         larger(real_part(a), real_part(b))) \
  ROW(minimum,    2, ordered, common, any_by_numbers,   formulas, brief,         smaller(real_part(a), real_part(b))) \
  ROW(clamp,      3, ordered, common, first_by_numbers, formulas, brief,         smaller(larger(real_part(a), real_part(b)), real_part(c))) \
  ROW(less,       2, ordered, common, any_by_numbers,   formulas, brief,         real_part(a) < real_part(b))        \
  ROW(less_equal, 2, ordered, common, any_by_numbers,   formulas, brief,         real_part(a) <= real_part(b))       \
  ROW(equal,      2, any,     real,   any_by_numbers,   formulas, brief,         a == b)                             \
  ROW(not_equal,  2, any,     real,   any_by_numbers,   formulas, brief,         !(a == b))                          \
  ROW(where,      3, any,     common, by_mask,          formulas, brief,         a == T{} ? c : b)
// clang-format on
