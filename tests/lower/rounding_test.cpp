// Statements round as their brackets say.
#include <algorithm>
#include <random>

#include "dynamic/statements.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(rounding)

namespace {

using la::detail::AnyExpression;
using la::detail::AnyVector;

/// 2^24 or 2^53: the first integer to which 1 can't be added.
template <class T>
constexpr double big = 2 / epsilon<T>;

template <class E>
boost::test_tools::assertion_result is_exactly(const E& actual, Number expected) {
  const Reference values = host(actual);
  return close(values, Reference::Constant(values.rows(), values.cols(), expected), 0);
}

/// One way in which plain C++ may compute a value. A product remembers its factors, as it may be fused with a
/// sum.
template <class R>
struct Rounded {
  R value;
  R left = value;
  R right = 1;

  bool operator==(const Rounded&) const = default;
};

/// A random statement, and for each real and imaginary part every value that it may have.
template <class R>
struct Formula {
  AnyExpression expression;
  std::vector<std::vector<Rounded<R>>> parts;

  template <class F>
  Formula mapped(AnyExpression next, F outcomes) const {
    Formula made{std::move(next), std::vector<std::vector<Rounded<R>>>(parts.size())};
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const auto keep = [&](Rounded<R> one) {
        if (std::find(made.parts[k].begin(), made.parts[k].end(), one) == made.parts[k].end())
          made.parts[k].push_back(one);
      };
      for (const Rounded<R>& one : parts[k]) outcomes(k, one, keep);
    }
    return made;
  }

  bool is_finite(std::size_t k) const {
    return std::all_of(parts[k].begin(), parts[k].end(),
                       [](Rounded<R> one) { return std::isfinite(one.value); });
  }
};

template <class T>
class Formulas {
  using R = la::Real<T>;
  static constexpr std::size_t width = la::detail::is_complex(la::detail::dtype_of<T>) ? 2 : 1;

 public:
  static constexpr std::size_t size = 24;

  explicit Formulas(unsigned seed) : random_(seed) {
    for (R& scale : scales_) scale = power_of_ten(std::numeric_limits<R>::max_exponent10 - 2);
  }

  Formula<R> any(int depth) {
    if (depth == 0 || below(8) == 0) return leaf();
    const Formula<R> a = any(depth - 1);
    const R number = below(3) == 0 ? power_of_ten(std::numeric_limits<R>::max_exponent10 * 2 / 3)
                                   : std::array<R, 3>{R(0.1), -3, 49}[below(3)];
    const AnyExpression coefficient =
        below(2) == 0 ? AnyExpression(number)
                      : AnyExpression(la::detail::Kind::scalar, state_of(la::Scalar<R>(number)));
    switch (below(9)) {
      case 0:
      case 1:
        return a.mapped(coefficient * a.expression, [&](std::size_t, Rounded<R> x, auto keep) {
          keep({number * x.value, number, x.value});
        });
      case 2:
        return a.mapped(a.expression / coefficient,
                        [&](std::size_t, Rounded<R> x, auto keep) { keep({x.value / number}); });
      case 3:
        return weighted(a);
      case 4:
      case 5:
        return sum(a, any(depth - 1), 1);
      default:
        return sum(a, any(depth - 1), -1);
    }
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  R power_of_ten(int most) {
    return static_cast<R>(std::pow(10.0, static_cast<int>(below(2 * most + 1)) - most));
  }

  /// At each position, values nearly cancel, or are the size of each other's last digits.
  Formula<R> leaf() {
    std::vector<T> values(size);
    std::vector<std::vector<Rounded<R>>> parts;
    for (std::size_t k = 0; k < size * width; ++k) {
      const R digits = static_cast<R>(epsilon<T>) * static_cast<R>(1 + below(20)) / 3;
      const R value = scales_[k / width] * (below(3) == 0 ? digits : 1 + digits);
      reinterpret_cast<R*>(values.data())[k] = value;
      parts.push_back({{value}});
    }
    return {AnyVector(state_of(la::Vector<T>(values))), parts};
  }

  Formula<R> weighted(const Formula<R>& a) {
    std::vector<R> weights(size);
    for (R& weight : weights) weight = static_cast<R>(1 + below(50)) / 7;
    return a.mapped(hadamard(AnyVector(state_of(la::Vector<R>(weights))), a.expression),
                    [&](std::size_t k, Rounded<R> x, auto keep) {
                      keep({weights[k / width] * x.value, weights[k / width], x.value});
                    });
  }

  static Formula<R> sum(const Formula<R>& a, const Formula<R>& b, R sign) {
    return a.mapped(sign > 0 ? a.expression + b.expression : a.expression - b.expression,
                    [&](std::size_t k, Rounded<R> x, auto keep) {
                      if (!a.is_finite(k) || !b.is_finite(k))
                        return keep({std::numeric_limits<R>::infinity()});
                      for (const Rounded<R>& y : b.parts[k]) {
                        keep({x.value + sign * y.value});
                        keep({std::fma(x.left, x.right, sign * y.value)});
                        keep({std::fma(sign * y.left, y.right, x.value)});
                      }
                    });
  }

  std::mt19937 random_;
  std::array<R, size> scales_{};
};

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(random_statements_agree_with_plain_cpp, T, Types) {
  using R = la::Real<T>;
  constexpr std::size_t width = la::detail::is_complex(la::detail::dtype_of<T>) ? 2 : 1;
  int compared = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Formula<R> formula = Formulas<T>(seed).any(4);
    la::Vector<T> result(Formulas<T>::size);
    AnyVector{state_of(result)} = formula.expression;
    const std::vector<T> values = result.to_host();
    int wrong = 0;
    for (std::size_t k = 0; k < formula.parts.size(); ++k) {
      if (!formula.is_finite(k / width * width) || !formula.is_finite(k / width * width + width - 1))
        continue;
      const R actual = reinterpret_cast<const R*>(values.data())[k];
      ++compared;
      wrong += std::none_of(formula.parts[k].begin(), formula.parts[k].end(),
                            [&](Rounded<R> one) { return one.value == actual; });
    }
    BOOST_TEST(wrong == 0, "seed " << seed << " has " << wrong << " wrong parts");
  }
  BOOST_TEST(compared > 8000);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(brackets_hold_for_every_kind_of_array, T, Types) {
  const auto check = [](auto make) {
    auto u = make(1);
    const auto v = make(big<T> + 2);
    const auto w = make(big<T>);
    BOOST_TEST(is_exactly(u + (v - w), 3));
    BOOST_TEST(is_exactly(w + u - w, 0));
    BOOST_TEST(is_exactly(u - (w - v) - (w - v), 5));
    BOOST_TEST(is_exactly(0.1 * (v - w), number<T>(0.2)));
    BOOST_TEST(is_exactly(make(49) / 49 + u, 2));
    u += v - w;
    BOOST_TEST(is_exactly(u, 3));
    u = make(49);
    u /= 49;
    BOOST_TEST(is_exactly(u, 1));
    const double huge = sizeof(la::Real<T>) == 4 ? 0x1p80 : 0x1p700;
    BOOST_TEST(is_exactly(huge * (huge * make(1 / huge)), huge));
    BOOST_TEST(is_exactly(make(huge) / huge / huge, 1 / huge));
  };
  check([](double value) { return la::Vector<T>(3, number<T>(value)); });
  check([](double value) { return Of<T>::matrix(Reference::Constant(2, 3, value)); });
  check([](double value) { return Of<T>::sparse(Reference::Constant(2, 3, value)); });
  check([](double value) { return la::Blocks<T>(1, 1, {number<T>(value)}); });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(brackets_hold_around_products_and_selections, T, Types) {
  const auto matrix = [](double value) { return Of<T>::sparse(known({{value}})); };
  const auto one = matrix(1);
  const auto v = matrix(big<T> + 2);
  const auto w = matrix(big<T>);
  const la::Vector<T> x{1};
  BOOST_TEST(is_exactly(x + (v * x - w * x), 3));
  BOOST_TEST(is_exactly(w * x + x - w * x, 0));
  BOOST_TEST(is_exactly((v - w) * (3 * x), 6));
  BOOST_TEST(is_exactly(0.1 * (v * x - w * x), number<T>(0.2)));
  BOOST_TEST(is_exactly((one + (v - w))({0}, {0}), 3));
  BOOST_TEST(is_exactly(la::Matrix<T>(one) + (v - w), 3));
  BOOST_TEST(is_exactly(one + (v * one - w), 3));
  BOOST_TEST(is_exactly(matrix(49) / 49 * x, 1));
}

BOOST_AUTO_TEST_SUITE_END()
