// The exponential times a vector, from the exponential of the matrix's projection onto a Krylov space.
#include "lacuna/spectra/exponential.hpp"

#include <mutex>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "spectra/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

constexpr Index most_vectors = 40;

// A step with the matrix itself covers a norm of about 40. Beyond this, solves cost less than the steps.
constexpr double least_stiff_norm = 2000;

// The inverse is that of I - pole * A. Van den Eshof and Hochbruck (2006) find about a tenth best.
constexpr double pole = 0.1;

/// Arnoldi's process from a vector whose norm is 1.
class Projection {
 public:
  Projection(DType dtype, Index rows)
      : capacity_(lesser(most_vectors, rows)), basis_(dtype, rows, capacity_ + 1) {}

  void start(const AnyExpression& unit) {
    basis_.column(0) = unit;
    h_ = Small::Zero(1, 1);
  }

  void extend(const Multiply& multiply) {
    const Index j = size();
    multiply(basis_.column(j), basis_.column(j + 1));
    h_.conservativeResizeLike(Small::Zero(j + 2, j + 2));
    h_.col(j) = basis_.orthonormalise(j + 1, j + 1);
  }

  Index size() const { return h_.rows() - 1; }
  bool is_invariant() const { return size() > 0 && h_(size(), size() - 1) == 0.0; }
  bool can_grow() const { return size() < capacity_ && !is_invariant(); }

  /// With a last column of zeros, so that the exponential's last row estimates the error.
  const Small& matrix() const { return h_; }

  AnyExpression combination(const Eigen::VectorXcd& weights) const {
    return basis_.first(weights.size()) * AnyVector(uploaded(weights, basis_.dtype()));
  }

 private:
  Index capacity_;
  Basis basis_;
  Small h_;
};

/// The coordinates after this much time, if they are accurate.
std::optional<Eigen::VectorXcd> coordinates_after(double time, const Projection& projection, double epsilon) {
  const Eigen::VectorXcd y = small_exponential(time * projection.matrix()).col(0);
  const double size = y.stableNorm();
  const bool is_in_range = size > 1e-150 && size < 1e150;
  return is_in_range && std::abs(y(projection.size())) <= epsilon * greater(1000 * time, 8.0) * size
             ? std::optional(y)
             : std::nullopt;
}

/// Takes time from 0 to 1 in steps as long as the error allows.
void advance_in_steps(const GivenMatrix& a, Projection& projection, AnyVector& x) {
  constexpr double most_steps = 1e6;
  const Multiply multiply = product_with(a.product());
  double step = 1;
  Index taken = 0;
  for (double left = 1; left > 0; left -= step, ++taken) {
    Watcher::tell(taken, left);
    const double size = norm_of(x);
    if (size == 0) return;
    if (!std::isfinite(size)) break;
    if (taken > 20 && left > most_steps * step)
      throw ConvergenceError(
          text("expm: the matrix's norm is too large, since it would take ", left / step, " steps"),
          HUGE_VAL);
    projection.start(x / size);
    step = lesser(1.5 * step, left);
    std::optional<Eigen::VectorXcd> y;
    while (!y && projection.can_grow()) {
      projection.extend(multiply);
      if ((step == left && projection.size() % 8 == 0) || !projection.can_grow())
        y = coordinates_after(step, projection, a.epsilon);
    }
    while (!y) y = coordinates_after(step *= 0.7, projection, a.epsilon);
    x = projection.combination(*y);
    x = size * x;
  }
  if (!std::isfinite(reduced(ReduceOp::abs_max, x)))
    fail<Error>("expm: the result is beyond the range of its type");
}

/// For a Hermitian matrix without large positive eigenvalues, whatever its norm. If it is false, x is
/// unchanged.
bool advance_by_solves(const SparsePtr& shifted, const OperatorPtr& inverse, Projection& projection,
                       AnyVector& x) {
  const double size = norm_of(x);
  if (size == 0) return true;
  // The second solve gives the first its missing digits.
  const Multiply solve = [&](const AnyVector& b, AnyVector y) {
    y = inverse * b;
    y += inverse * (b - shifted * y);
  };
  projection.start(x / size);
  Eigen::VectorXcd y;
  for (int settled = 0; settled < 2 && !projection.is_invariant();) {
    if (!projection.can_grow()) return false;
    projection.extend(solve);
    const Index count = projection.size();
    const SmallSpectrum parts = small_eigh(projection.matrix().topLeftCorner(count, count));
    if (parts.values(0) < -1e-10 || parts.values(count - 1) > 10) return false;
    const Eigen::VectorXcd factors =
        parts.values.unaryExpr([](double value) { return value > 0 ? std::exp((1 - 1 / value) / pole) : 0; });
    const Eigen::VectorXcd next = parts.vectors * factors.cwiseProduct(parts.vectors.row(0).adjoint());
    y.conservativeResizeLike(Eigen::VectorXcd::Zero(count));
    settled = (next - y).stableNorm() < 1e-11 * next.stableNorm() ? settled + 1 : 0;
    y = next;
  }
  x = projection.combination(y);
  x = size * x;
  return true;
}

class Exponential {
 public:
  explicit Exponential(GivenMatrix matrix) : a_(std::move(matrix)) {
    order_ = a_.prepare(true);
    if (a_.entries && a_.rows > most_vectors &&
        reduced(ReduceOp::abs_max, row_sums_of(abs_of(a_.entries))) > least_stiff_norm && a_.is_hermitian())
      shifted_ = formed(sparse_identity(a_.dtype, a_.rows) - pole * a_.entries);
  }

  void apply(const DensePtr& in, const DensePtr& out, bool is_adjoint) {
    const std::scoped_lock lock(mutex_);
    const AnyVector given(in);
    if (!std::isfinite(reduced(ReduceOp::abs_max, given)))
      fail<Error>("expm: the vector has a NaN or an infinity");
    AnyVector x = unset_vector(a_.dtype, a_.rows) =
        order_ ? AnyExpression(Op::select, {given}, Selections{*order_, {true, {}, {}}})
               : AnyExpression(given);
    Projection projection(a_.dtype, a_.rows);
    if (!advances_by_solves(projection, x)) {
      if (is_adjoint && !adjoint_) adjoint_ = a_.adjoint();
      advance_in_steps(is_adjoint ? *adjoint_ : a_, projection, x);
    }
    AnyVector{out} = AnyVector(in_given_order(x.state(), order_));
  }

 private:
  bool advances_by_solves(Projection& projection, AnyVector& x) {
    if (!shifted_) return false;
    try {
      if (!inverse_) inverse_ = make_solver(a_.dtype, {{a_.rows, a_.cols}, [&] { return shifted_; }}, {}, {});
      return advance_by_solves(shifted_, inverse_, projection, x);
    } catch (const SingularError&) {
      shifted_ = nullptr;
    } catch (const ConvergenceError&) {
      shifted_ = nullptr;
    }
    return false;
  }

  GivenMatrix a_;
  std::optional<GivenMatrix> adjoint_;
  std::optional<Selection> order_;
  SparsePtr shifted_;  // Only of a stiff Hermitian matrix.
  OperatorPtr inverse_;
  std::mutex mutex_;
};

}  // namespace

OperatorPtr exponential_operator(DType dtype, const SystemMatrix& matrix) {
  const GivenMatrix a("expm", dtype, matrix);
  require_square("expm", a);
  const auto product = [shared = std::make_shared<Exponential>(a)](bool is_adjoint) {
    return [=](const DensePtr& in, const DensePtr& out) { shared->apply(in, out, is_adjoint); };
  };
  return function_operator(dtype, matrix.extents, "a matrix's exponential", false, product(false),
                           product(true));
}

}  // namespace lacuna::detail
