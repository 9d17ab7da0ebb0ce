// The exponential as an operator, which takes the method that is estimated to be fastest.
#include "lacuna/spectra/exponential.hpp"

#include <mutex>

#include "base/message.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/set_up.hpp"
#include "spectra/exponential/methods.hpp"
#include "spectra/host_matrix.hpp"
#include "spectra/operator_entries.hpp"
#include "spectra/work_times.hpp"

namespace lacuna::detail {
namespace {

// Up to this size, the dense exponential takes a few milliseconds, and is the most accurate.
constexpr Index always_dense_rows = 100;
// Its three matrices then take 13 GB if they are complex.
constexpr Index most_dense_rows = 16'384;
constexpr double most_dense_seconds = 600;

/// exp(A) times blocks of vectors, with what the methods keep between them.
class ExponentialAction {
 public:
  explicit ExponentialAction(GivenMatrix matrix) : a_(std::move(matrix)), order_(a_.prepare(true)) {
    if (a_.entries)
      mean_rate_ = reduced(ReduceOp::sum, real(diagonal(a_.entries))) / static_cast<double>(a_.rows);
  }

  void apply(const DensePtr& in, const DensePtr& out) {
    if (!a_.entries) return apply_operator(in, out);
    // The mean eigenvalue shows that the exponential overflows, and the series finds that soonest.
    if (a_.rows > always_dense_rows && mean_rate_ > 1500)
      return by_columns(in, out, [&](AnyVector& x) { advance_by_series(a_, disc(), x); });
    const auto columns = static_cast<double>(in->cols);
    if (!order_ && (a_.rows <= always_dense_rows || dense_seconds() <= columns * stepping_seconds()) &&
        applies_dense(in, out))
      return;
    by_columns(in, out, [&](AnyVector& x) {
      if (is_stiff() && rational().advance(x, lesser(polynomial_seconds(), dense_seconds()))) return;
      if (dense_seconds() < polynomial_seconds() && applies_dense(x.state(), x.state())) return;
      interval() ? advance_by_chebyshev(a_, interval().value(), x) : advance_by_series(a_, disc(), x);
    });
  }

 private:
  /// An operator may change between products, so nothing of it is kept.
  void apply_operator(const DensePtr& in, const DensePtr& out) {
    const SpectralDisc found = spectral_disc(a_);
    if (series_products(found) * static_cast<double>(in->cols) > 4 * static_cast<double>(a_.rows)) {
      if (const SparsePtr entries = entries_from_products("expm", a_))
        return ExponentialAction({"expm", a_.dtype, {{a_.rows, a_.cols}, [&] { return SparsePtr(entries); }}})
            .apply(in, out);
    }
    by_columns(in, out, [&](AnyVector& x) { advance_by_series(a_, found, x); });
  }

  void by_columns(const DensePtr& in, const DensePtr& out,
                  const std::function<void(AnyVector&)>& advance) const {
    const DType dtype = is_complex(a_.dtype) ? in->dtype : real_of(in->dtype);
    apply_by_columns(dtype, *in, *out, [&](const DensePtr& from, const DensePtr& to) {
      const AnyVector given(from);
      AnyVector x = unset_vector(a_.dtype, a_.rows) =
          order_ ? select(given, Selections{*order_, {true, {}, {}}}) : AnyExpression(given);
      const double largest = reduced(ReduceOp::abs_max, x);
      // Scaling a huge x down keeps its products from overflowing.
      const double unit = largest > 1e250 ? 0x1p150 : 1;
      if (unit != 1) x = x / unit;
      if (largest > 0) advance(x);
      if (unit != 1) x = unit * x;
      AnyVector{to} = AnyVector(in_given_order(x.state(), order_));
    });
  }

  /// False if the exponential overflows, which its product with a vector may not.
  bool applies_dense(const DensePtr& in, const DensePtr& out) {
    if (!dense_) {
      dense_ = dense_exponential(a_.entries);
      is_dense_finite_ = std::isfinite(reduced(ReduceOp::abs_max, as_matrix(dense_)));
    }
    if (is_dense_finite_) assign_to(out, as_matrix(dense_) * as_block(in));
    return is_dense_finite_;
  }

  const SpectralDisc& disc() { return disc_ ? *disc_ : disc_.emplace(spectral_disc(a_)); }
  RationalSteps& rational() { return rational_ ? *rational_ : rational_.emplace(a_, disc()); }

  /// Set if Chebyshev polynomials are faster than the series by enough to matter.
  const std::optional<SpectralInterval>& interval() {
    const double products = series_products(disc());
    if (std::exchange(knows_interval_, true) || products < 200 || products * product_seconds(a_) < 0.02)
      return interval_;
    interval_ = spectral_interval(a_);
    if (interval_ && 2 * chebyshev_products(*interval_) > products) interval_.reset();
    return interval_;
  }

  double polynomial_products() {
    return interval() ? chebyshev_products(interval().value()) : series_products(disc());
  }
  double polynomial_seconds() { return polynomial_products() * product_seconds(a_); }
  /// Below 7000 products, a polynomial is faster than the solves of rational steps.
  bool is_stiff() { return polynomial_products() > 7000; }
  double stepping_seconds() {
    return is_stiff() ? lesser(polynomial_seconds(), rational().usual_seconds()) : polynomial_seconds();
  }
  double dense_seconds() {
    if (!dense_seconds_)
      dense_seconds_ = a_.rows <= most_dense_rows ? dense_exponential_seconds(a_.entries) : HUGE_VAL;
    return *dense_seconds_ <= most_dense_seconds ? *dense_seconds_ : HUGE_VAL;
  }

  GivenMatrix a_;
  std::optional<Selection> order_;
  double mean_rate_ = 0;
  std::optional<SpectralDisc> disc_;
  std::optional<SpectralInterval> interval_;
  bool knows_interval_ = false;
  std::optional<RationalSteps> rational_;
  std::optional<double> dense_seconds_;
  DensePtr dense_;
  bool is_dense_finite_ = false;
};

class Exponential final : public Operator {
 public:
  Exponential(DType type, GivenMatrix given) : Operator(type, given.rows, given.cols), a_(std::move(given)) {
    takes_double_precision = has_adjoint = is_fixed = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override { multiply(in, out, false); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { multiply(in, out, true); }
  std::string describe() const override { return "a matrix's exponential"; }

 private:
  void multiply(const DensePtr& in, const DensePtr& out, bool is_adjoint) {
    if (in->rows == 0 || in->cols == 0) return;
    const std::scoped_lock lock(mutex_);
    if (!std::isfinite(reduced(ReduceOp::abs_max, as_block(in))))
      fail<Error>("expm: the vector has a NaN or an infinity");
    std::optional<ExponentialAction>& action = is_adjoint ? adjoint_ : forwards_;
    if (!action) action.emplace(is_adjoint ? a_.adjoint() : a_);
    action->apply(in, out);
    if (!std::isfinite(reduced(ReduceOp::abs_max, as_block(out))))
      fail<Error>("expm: the result is beyond the range of its type");
  }

  GivenMatrix a_;
  std::optional<ExponentialAction> forwards_;
  std::optional<ExponentialAction> adjoint_;
  std::mutex mutex_;
};

}  // namespace

OperatorPtr exponential_operator(DType dtype, const SystemMatrix& matrix) {
  const SetUp set_up(matrix, Origin::Of::exponential);
  const GivenMatrix a("expm", dtype, set_up.matrix);
  require_square("expm", a);
  const OperatorPtr made = std::make_shared<Exponential>(dtype, a);
  set_up.mark(*made);
  made->uses = set_up.matrix.product;
  return made;
}

}  // namespace lacuna::detail
