#include "derivative/functions.hpp"

#include <numbers>

#include "backend/any_function.hpp"

namespace lacuna::detail::derivative {
namespace table {
namespace {

/// An expression whose operators all work element by element.
struct Formula {
  Formula(double number) : value(number) {}
  Formula(AnyExpression given) : value(std::move(given)) {}

  AnyExpression value;
};

/// Numbers alone are combined on the host, since on the device they would have single precision.
Formula call(Op op, std::initializer_list<Formula> operands) {
  std::vector<AnyExpression> values;
  std::vector<Complex<double>> numbers;
  for (const Formula& operand : operands) {
    values.push_back(operand.value);
    if (const auto* number = std::get_if<std::complex<double>>(&operand.value.payload()))
      numbers.push_back({number->real(), number->imag()});
  }
  if (op == Op::where && values[0].kind() == Kind::number)
    return values[numbers[0] == Complex<double>{} ? 2 : 1];
  if (numbers.size() < values.size())
    return AnyExpression(op, std::move(values), {}, operands.begin()->value.dtype());
  numbers.resize(3);
  Complex<double> result{};
  with_function(op, [&](auto function) {
    result = evaluate_function<decltype(function)::value>(numbers[0], numbers[1], numbers[2]);
  });
  return AnyExpression(std::complex<double>(result.re, result.im));
}

Formula operator+(const Formula& a, const Formula& b) { return call(Op::add, {a, b}); }
Formula operator-(const Formula& a, const Formula& b) { return call(Op::subtract, {a, b}); }
Formula operator-(const Formula& a) { return call(Op::negate, {a}); }
Formula operator*(const Formula& a, const Formula& b) { return call(Op::multiply, {a, b}); }
Formula operator/(const Formula& a, const Formula& b) { return call(Op::divide, {a, b}); }
Formula operator==(const Formula& a, const Formula& b) { return call(Op::equal, {a, b}); }
Formula conj(const Formula& a) { return is_complex(a.value.dtype()) ? call(Op::conj, {a}) : a; }
Formula real(const Formula& a) { return call(Op::real, {a}); }
Formula abs(const Formula& a) { return call(Op::abs, {a}); }
Formula sign(const Formula& a) { return call(Op::sign, {a}); }
Formula sqrt(const Formula& a) { return call(Op::sqrt, {a}); }
Formula exp(const Formula& a) { return call(Op::exp, {a}); }
Formula log(const Formula& a) { return call(Op::log, {a}); }
Formula sin(const Formula& a) { return call(Op::sin, {a}); }
Formula cos(const Formula& a) { return call(Op::cos, {a}); }
Formula round(const Formula& a) { return call(Op::round, {a}); }
Formula pow(const Formula& a, const Formula& b) { return call(Op::pow, {a, b}); }
Formula hypot(const Formula& a, const Formula& b) { return call(Op::hypot, {a, b}); }
Formula where(const Formula& mask, const Formula& a, const Formula& b) {
  return call(Op::where, {mask, a, b});
}
Formula unless(const Formula& mask, const Formula& a) { return where(mask, 0, a); }

template <class... Formulas>
std::vector<AnyExpression> gradients(const Formulas&... each) {
  return {Formula(each).value...};
}

/// The names that the table's column uses.
struct Scope {
  /// For a function with this complex derivative, the direction of steepest ascent.
  Formula by(const Formula& slope) const { return g * conj(slope); }

  /// Equal operands share it.
  Formula if_chosen(const Formula& own, const Formula& other) const {
    return where(own == other, 0.5 * g, where(own == r, g, 0));
  }

  std::vector<AnyExpression> of(Op function) const {
    static const std::vector<AnyExpression> flat;
    switch (function) {
#define LACUNA_DERIVATIVE(name, arity, operands, result, sparsity, fusion, length, formula, derivative) \
  case Op::name:                                                                                        \
    return derivative;
      LACUNA_FUNCTIONS(LACUNA_DERIVATIVE)  // NOLINT(bugprone-branch-clone)
#undef LACUNA_DERIVATIVE
      default:
        throw std::logic_error("this operation has no row in the function table");
    }
  }

  Formula a;
  Formula b;
  Formula c;
  Formula r;
  Formula g;
  Formula i = AnyExpression(std::complex<double>(0, 1));
};

}  // namespace
}  // namespace table

bool is_flat(Op op) {
#define LACUNA_IS_FLAT(name, arity, operands, result, sparsity, fusion, length, formula, derivative) \
  std::string_view(#derivative) == "flat",
  static constexpr std::array rows{LACUNA_FUNCTIONS(LACUNA_IS_FLAT) false};
#undef LACUNA_IS_FLAT
  return is_elementwise(op) &&
         rows.at(static_cast<std::size_t>(op) - static_cast<std::size_t>(function_traits.front().op));
}

std::vector<AnyExpression> operand_gradients(Op function, std::span<const AnyExpression> operands,
                                             const AnyExpression& gradient) {
  const AnyExpression& a = operands.front();
  const AnyExpression& b = operands[lesser<std::size_t>(1, operands.size() - 1)];
  const AnyExpression& c = operands.back();
  const table::Formula result = operands.size() == 1   ? table::call(function, {a})
                                : operands.size() == 2 ? table::call(function, {a, b})
                                                       : table::call(function, {a, b, c});
  return table::Scope{a, b, c, result, gradient}.of(function);
}

}  // namespace lacuna::detail::derivative
