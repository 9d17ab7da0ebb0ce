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
//   derivative `flat`, or each operand's gradient from the result r and its gradient g; see
//   derivative/functions.cpp
// clang-format off
#define LACUNA_FUNCTIONS(ROW)                                                                                                \
  ROW(add,        2, any,     common, all,              sums,     brief,         a + b,                                      \
      gradients(g, g))                                                                                                       \
  ROW(subtract,   2, any,     common, all,              sums,     brief,         a - b,                                      \
      gradients(g, -g))                                                                                                      \
  ROW(negate,     1, any,     common, any,              sums,     brief,         -a,                                         \
      gradients(-g))                                                                                                         \
  ROW(multiply,   2, any,     common, any,              sums,     brief,         scaled(a, b),                               \
      gradients(by(b), by(a)))                                                                                               \
  ROW(divide,     2, any,     common, first,            sums,     inlined,       a / b,                                      \
      gradients(g / conj(b), -by(a / b) / conj(b)))                                                                          \
  ROW(conj,       1, any,     common, any,              sums,     brief,         conjugate(a),                               \
      gradients(conj(g)))                                                                                                    \
  ROW(real,       1, any,     real,   any,              formulas, brief,         real_part(a),                               \
      gradients(g))                                                                                                          \
  ROW(imag,       1, any,     real,   any,              formulas, brief,         imag_part(a),                               \
      gradients(i * g))                                                                                                      \
  ROW(cast,       1, any,     given,  any,              formulas, brief,         a,                                          \
      gradients(g))                                                                                                          \
  ROW(round_to_half, 1, ordered, common, any,           formulas, called,        Half(real_part(a)),                         \
      gradients(g))                                                                                                          \
  ROW(round_to_bfloat16, 1, ordered, common, any,       formulas, called,        BFloat16(real_part(a)),                     \
      gradients(g))                                                                                                          \
  ROW(abs,        1, any,     real,   any,              formulas, brief_if_real, magnitude(a),                               \
      gradients(g * sign(a)))                                                                                                \
  ROW(sqrt,       1, any,     common, any,              formulas, inlined,       math::sqrt(in_library_type(a)),             \
      gradients(by(0.5 / r)))                                                                                                \
  ROW(exp,        1, any,     common, none,             formulas, inlined,       math::exp(in_library_type(a)),              \
      gradients(by(r)))                                                                                                      \
  ROW(log,        1, any,     common, none,             formulas, inlined,       math::log(in_library_type(a)),              \
      gradients(g / conj(a)))                                                                                                \
  ROW(pow,        2, any,     common, first_by_numbers, formulas, called,        power(a, b),                                \
      gradients(unless(b == 0, by(b * pow(a, b - 1))), unless(a == 0, by(r * log(a)))))                                      \
  ROW(tanh,       1, any,     common, any,              formulas, inlined,       math::tanh(in_library_type(a)),             \
      gradients(by(1 - r * r)))                                                                                              \
  ROW(sin,        1, any,     common, any,              formulas, called,        math::sin(in_library_type(a)),              \
      gradients(by(cos(a))))                                                                                                 \
  ROW(cos,        1, any,     common, none,             formulas, called,        math::cos(in_library_type(a)),              \
      gradients(-by(sin(a))))                                                                                                \
  ROW(tan,        1, any,     common, any,              formulas, called,        math::tan(in_library_type(a)),              \
      gradients(by(1 + r * r)))                                                                                              \
  ROW(asin,       1, any,     common, any,              formulas, called,        math::asin(in_library_type(a)),             \
      gradients(by(1 / sqrt(1 - a * a))))                                                                                    \
  ROW(acos,       1, any,     common, none,             formulas, called,        math::acos(in_library_type(a)),             \
      gradients(-by(1 / sqrt(1 - a * a))))                                                                                   \
  ROW(atan,       1, any,     common, any,              formulas, called,        math::atan(in_library_type(a)),             \
      gradients(by(1 / (1 + a * a))))                                                                                        \
  ROW(log1p,      1, any,     common, any,              formulas, called,        log_of_one_plus(a),                         \
      gradients(by(1 / (1 + a))))                                                                                            \
  ROW(expm1,      1, any,     common, any,              formulas, called,        exp_minus_one(a),                           \
      gradients(by(exp(a))))                                                                                                 \
  ROW(erf,        1, ordered, common, any,              formulas, called,        std::erf(real_part(a)),                     \
      gradients(by(2 * std::numbers::inv_sqrtpi * exp(-a * a))))                                                             \
  ROW(arg,        1, any,     real,   any,              formulas, called,        std::atan2(imag_part(a), real_part(a)),     \
      gradients(unless(a == 0, i * g / conj(a))))                                                                            \
  ROW(mod,        2, ordered, common, first_by_numbers, formulas, called,        modulo(real_part(a), real_part(b)),         \
      gradients(g, -by(round((a - r) / b))))                                                                                 \
  ROW(atan2,      2, ordered, common, none,             formulas, called,        std::atan2(real_part(a), real_part(b)),     \
      gradients(by(b / hypot(a, b) / hypot(a, b)), -by(a / hypot(a, b) / hypot(a, b))))                                      \
  ROW(hypot,      2, ordered, common, none,             formulas, called,        std::hypot(real_part(a), real_part(b)),     \
      gradients(unless(r == 0, by(a / r)), unless(r == 0, by(b / r))))                                                       \
  ROW(sign,       1, any,     common, any,              formulas, brief_if_real, sign_of(a),                                 \
      gradients(unless(a == 0, (g - r * real(conj(r) * g)) / abs(a))))                                                       \
  ROW(floor,      1, ordered, common, any,              formulas, brief,         std::floor(real_part(a)), flat)             \
  ROW(ceil,       1, ordered, common, any,              formulas, brief,         std::ceil(real_part(a)), flat)              \
  ROW(round,      1, ordered, common, any,              formulas, brief,         std::rint(real_part(a)), flat)              \
  ROW(isfinite,   1, any,     real,   none,             formulas, brief,         std::isfinite(real_part(a)) && std::isfinite(imag_part(a)), flat) \
  ROW(isnan,      1, any,     real,   any,              formulas, brief,         std::isnan(real_part(a)) || std::isnan(imag_part(a)), flat) \
  ROW(spones,     1, any,     common, any,              formulas, brief,         1, flat)                                    \
  ROW(both,       2, any,     real,   any,              formulas, brief,         !(a == T{}) && !(b == T{}), flat)           \
  ROW(either,     2, any,     real,   any_by_numbers,   formulas, brief,         !(a == T{}) || !(b == T{}), flat)           \
  ROW(maximum,    2, ordered, common, any_by_numbers,   formulas, brief,         larger(real_part(a), real_part(b)),         \
      gradients(if_chosen(a, b), if_chosen(b, a)))                                                                           \
  ROW(minimum,    2, ordered, common, any_by_numbers,   formulas, brief,         smaller(real_part(a), real_part(b)),        \
      gradients(if_chosen(a, b), if_chosen(b, a)))                                                                           \
  ROW(clamp,      3, ordered, common, first_by_numbers, formulas, brief,         smaller(larger(real_part(a), real_part(b)), real_part(c)), \
      gradients(where(r == a, g, 0), unless(r == a, where(r == b, g, 0)), unless(r == a, unless(r == b, g))))                \
  ROW(less,       2, ordered, common, any_by_numbers,   formulas, brief,         real_part(a) < real_part(b), flat)          \
  ROW(less_equal, 2, ordered, common, any_by_numbers,   formulas, brief,         real_part(a) <= real_part(b), flat)         \
  ROW(equal,      2, any,     real,   any_by_numbers,   formulas, brief,         a == b, flat)                               \
  ROW(not_equal,  2, any,     real,   any_by_numbers,   formulas, brief,         !(a == b), flat)                            \
  ROW(where,      3, any,     common, by_mask,          formulas, brief,         a == T{} ? c : b,                           \
      gradients(0, where(a, g, 0), unless(a, g)))
// clang-format on
