// The gradient of expm(A) * x by A is the integral of u(s) * adjoint(v(s)) from 0 to 1, where v(s) is
// expm(s * A) * x and u(s) is expm((1 - s) * adjoint(A)) * gradient.
#include "lacuna/spectra/exponential.hpp"

#include <numbers>

#include "derivative/pullback.hpp"
#include "solve/system/set_up.hpp"

namespace lacuna::detail::derivative {
namespace {

/// Clenshaw and Curtis's rule, on halves wherever the integrand isn't resolved. Its points include both ends,
/// so it can't step over a stiff matrix's boundary layers.
class ExponentialIntegral {
 public:
  ExponentialIntegral(Pullback& pull, const AnyExpression& matrix, DType dtype)
      : pull_(pull),
        matrix_(matrix),
        dtype_(widened(dtype)),
        tolerance_(has_single_precision(dtype) ? 1e-4 : 1e-8),
        has_operator_(
            has_node(matrix, [](const AnyExpression& node) { return node.op() == Op::linear_operator; })),
        is_applied_(has_operator_ ||
                    has_node(matrix, [](const AnyExpression& node) { return node.op() == Op::product; })),
        wide_(is_applied_ ? matrix : stored(cast(matrix, widened(matrix.dtype())))) {}

  /// Over an interval of length 2^-depth, from v at its start and u at its end.
  void add(int depth, const AnyExpression& first_v, const AnyExpression& last_u) {
    constexpr int most_depth = 38;  // At a norm of 1e14, a Markov chain's gradient was 1% off.
    std::vector<AnyExpression> v{stored(cast(first_v, dtype_))};
    std::vector<AnyExpression> u{stored(cast(last_u, dtype_))};
    for (int k = 0; k < degree; ++k) {
      const AnyExpression step = step_of(depth, lesser(k, degree - 1 - k));
      v.push_back(stored(step * v.back()));
      u.push_back(stored(adjoint(step) * u.back()));
    }
    std::ranges::reverse(u);
    if (!is_resolved(u, v)) {
      if (depth == most_depth)
        refuse("that of expm by a matrix with a norm over about 1e12 would be lost in rounding");
      const AnyExpression middle_u = u[degree / 2];
      const AnyExpression middle_v = v[degree / 2];
      u.clear();
      v.clear();
      add(depth + 1, first_v, middle_u);
      return add(depth + 1, middle_v, last_u);
    }
    for (int k = 0; k <= degree; ++k)
      pull_(matrix_, {stored(std::ldexp(weight_of(k), -depth) * u[k]), conj(v[k])});
  }

 private:
  static constexpr int degree = 24;

  static double angle_of(int k) { return std::numbers::pi * k / degree; }
  static double share_of(int k) { return k == 0 || k == degree ? 0.5 : 1; }

  static double weight_of(int k) {
    double sum = 0;
    for (int j = 0; j <= degree; j += 2) sum += share_of(j) * std::cos(j * angle_of(k)) / (1 - j * j);
    return 2 * share_of(k) * sum / degree;
  }

  /// From point k to the next.
  AnyExpression step_of(int depth, int k) {
    OperatorPtr& step = steps_[{depth, k}];
    const double length = std::ldexp(std::cos(angle_of(k)) - std::cos(angle_of(k + 1)), -depth - 1);
    if (!step)
      step = exponential_operator(wide_.dtype(),
                                  system_from(length * wide_, wide_.dtype(), has_operator_, is_applied_));
    return step;
  }

  /// Whether random projections of the integrand have no high Chebyshev terms.
  bool is_resolved(const std::vector<AnyExpression>& u, const std::vector<AnyExpression>& v) const {
    const Observing unobserved;
    const auto along = [&](const AnyExpression& vectors, std::uint64_t seed) {
      const AnyExpression noise(vectors.kind() == Kind::vector ? Op::generated_vector : Op::generated_matrix,
                                {}, Generator{Generator::Of::normal, vectors.extents(), seed}, DType::c128);
      return read_element<std::complex<double>>(*values_in(copied(dot(noise, vectors))), 0, 0);
    };
    std::array<std::complex<double>, 2> highest{};
    double size = 0;
    for (int k = 0; k <= degree; ++k) {
      const std::complex<double> sample = along(u[k], 1) * std::conj(along(v[k], 2));
      size = greater(size, norm_of(u[k]) * norm_of(v[k]));
      for (const int j : {0, 1})
        highest.at(j) += 2 * share_of(k) * std::cos((degree - j) * angle_of(k)) / degree * sample;
    }
    return !(std::abs(highest[0]) + std::abs(highest[1]) >
             tolerance_ * size + std::numeric_limits<double>::min());
  }

  Pullback& pull_;
  AnyExpression matrix_;
  DType dtype_;
  double tolerance_;
  bool has_operator_;
  bool is_applied_;
  AnyExpression wide_;
  std::map<std::pair<int, int>, OperatorPtr> steps_;
};

}  // namespace

void pull_exponential(Pullback& pull, const AnyExpression& matrix, const AnyExpression& x,
                      const AnyExpression& gradient) {
  ExponentialIntegral(pull, matrix, promote(promote(matrix.dtype(), x.dtype()), gradient.dtype()))
      .add(0, x, gradient);
}

}  // namespace lacuna::detail::derivative
