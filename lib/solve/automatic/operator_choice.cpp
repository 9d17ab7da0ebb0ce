// The methods that solve(A, b) tries in turn on an operator.
#include "base/message.hpp"
#include "solve/automatic/choice.hpp"
#include "solve/automatic/estimates.hpp"
#include "solve/krylov/iteration.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

// Finding the entries takes a product for each row. For the first size that is no more than iterating, and
// for the second the dense factors take about a second on the host.
constexpr Index always_formed_rows = 256;
constexpr Index most_formed_rows = 2000;

class OperatorChoice final : public Strategy {
 public:
  OperatorChoice(DType dtype, OperatorPtr product) : dtype_(dtype), product_(std::move(product)) {}

  /// It starts with the way that last succeeded.
  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    if (ways_.empty()) list_ways();
    const AnyVector guess = vector_of(x, product_->rows);
    SolveReport report;
    std::string tried;
    Index iterations = 0;
    for (std::size_t count = 0; count < ways_.size(); ++count) {
      try {
        report = attempt(x = guess, b);
        report.iterations = iterations += report.iterations;
        report.method = tried += (tried.empty() ? "" : ", then ") + report.method;
        if (!ways_[number_].method) singularity_ = nullptr;
        if (report.converged() && (!singularity_ || is_clear_of_rounding(x, b, report))) return report;
      } catch (const SingularError&) {
        // The system may still have solutions, which an iteration finds.
        if (ways_[number_].method) throw;
        singularity_ = std::current_exception();
      }
      number_ = (number_ + 1) % ways_.size();
      current_.reset();
    }
    if (singularity_) std::rethrow_exception(singularity_);
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& /*kind*/) override {
    return automatic_strategy(dtype_, adjoint_operator(product_));
  }

  double log_determinant() override {
    fail<Error>("log_determinant: an operator has no factors; make the solver from a matrix");
  }

  std::string describe() const override {
    return current_ ? current_->describe()
                    : text("It multiplies by ", product_->describe(),
                           ". A solve factors that if it is small, and otherwise starts with CG if it is "
                           "Hermitian, or else with GMRES.");
  }

 private:
  struct Way {
    std::optional<Method> method;  // Without one, the entries are found and solved with.
    StallLimit stall_limit = {};
    bool equilibrates =
        false;  // By dividing the rows, or where that would spoil symmetry, by preconditioning.
  };

  static bool divides_rows(const Way& way) {
    return way.equilibrates && way.method && !state_of(*way.method).descriptor->needs_symmetry;
  }

  SolveReport attempt(AnyVector& x, const AnyVector& b) {
    if (!divides_rows(ways_[number_])) return current().improve(x, b);
    SolveReport report = current().improve(x, vector_of(b / AnyVector(row_norms_), product_->rows));
    report.residual = norm_of(b - times(x)) / norm_of(b);
    return report;
  }

  /// On a singular matrix, a huge x would let rounding explain or hide any residual.
  bool is_clear_of_rounding(const AnyVector& x, const AnyVector& b, const SolveReport& report) const {
    const AnyVector probe = probe_vector(product_->rows, 0);
    const double rounding =
        epsilon_of(dtype_) * norm_of(times(probe)) / norm_of(probe) * norm_of(x) / norm_of(b);
    return greater(report.residual, rounding) <= 10 * default_tolerance(dtype_);
  }

  AnyVector times(const AnyVector& vector) const {
    return unset_vector(dtype_, product_->rows) = product_ * (unset_vector(dtype_, product_->rows) = vector);
  }

  /// It is tested in a symmetric scaling, so that large rows don't hide the others.
  bool seems_hermitian() const {
    const auto balanced = [&](const AnyVector& vector) {
      return row_norms_ ? vector_of(vector / sqrt(AnyVector(row_norms_)), product_->rows) : vector;
    };
    const AnyVector u = balanced(probe_vector(product_->rows, 0));
    const AnyVector v = balanced(probe_vector(product_->rows, 1));
    const AnyVector au = times(u);
    const AnyExpression difference = hadamard(v, au) - hadamard(u, conj(times(v)));
    const AnyVector terms = vector_of(difference, product_->rows);
    return std::hypot(reduced(ReduceOp::sum, real(terms)), reduced(ReduceOp::sum, imag(terms))) <=
           std::sqrt(epsilon_of(dtype_)) * norm_of(balanced(au));
  }

  /// Estimates of the rows' norms, from products with random signs. Null unless they differ greatly.
  DensePtr uneven_row_norms() const {
    // Chance alone then spreads a mesh's estimates far less than the contrast that counts.
    constexpr Index probes = 8;
    constexpr double least_contrast = 1000;
    const Index rows = product_->rows;
    AnyVector norms(DType::f64, rows);
    for (Index k = 0; k < probes; ++k)
      norms += abs(times(probe_vector(rows, static_cast<std::uint64_t>(2 * k * rows)))) / probes;
    const double largest = reduced(ReduceOp::max, norms);
    norms = where(norms, norms, largest);
    if (!std::isfinite(largest) || largest <= least_contrast * reduced(ReduceOp::min, norms)) return nullptr;
    return (unset_vector(real_of(dtype_), rows) = norms).state();
  }

  /// They may be penalty ties. As given, each adds a large eigenvalue, which costs little. Equilibrated, each
  /// adds a tiny one: 20 ties on a grid then took CG 5 times as many iterations, and GMRES 25 times.
  bool has_few_large_rows() const {
    const AnyVector norms(row_norms_);
    return 2 * reduced(ReduceOp::sum, 100 * reduced(ReduceOp::min, norms) < norms) <
           static_cast<double>(product_->rows);
  }

  /// The operator, or without one the identity, with each row divided by its norm.
  OperatorPtr over_row_norms(const OperatorPtr& product) const {
    return function_operator(
        dtype_, {product_->rows, product_->rows},
        product ? product->describe() + " with equilibrated rows" : "the inverses of its rows' norms",
        !product || product->can_be_captured,
        [product, norms = AnyVector(row_norms_)](const DensePtr& in, const DensePtr& out) {
          assign_to(out, (product ? product * AnyVector(in) : AnyExpression(AnyVector(in))) / norms);
        });
  }

  void list_ways() {
    // A long restart has at most this many vectors, and this many elements in all.
    constexpr Index longest_restart = 300;
    constexpr Index most_elements = Index{1} << 27;
    const Index rows = product_->rows;
    IterationOptions options;
    if (rows <= most_formed_rows) options.max_iterations = 2 * rows + 100;
    if (rows > always_formed_rows) row_norms_ = uneven_row_norms();
    const bool is_hermitian = seems_hermitian();
    if (is_hermitian) {
      ways_ = {{cg(options)}, {minres(options)}};
    } else {
      ways_ = {{gmres(options), plain_stall_limit(rows)}, {bicgstab(options)}};
    }
    const Method short_restart = gmres(options);
    options.restart = std::clamp(most_elements / rows, options.restart, longest_restart);
    ways_.push_back({gmres(options), plain_stall_limit(rows)});
    // A flow along a line gains almost nothing until it has been carried through, a row in each iteration.
    constexpr Index longest_line = 20'000;
    if (!is_hermitian && rows > most_formed_rows && rows <= longest_line)
      ways_.push_back({short_restart, {2 * rows, static_cast<double>(rows)}});
    // A step that corrects a small row, such as one of the identity, can leave far more residual in the large
    // rows beside it, so a method that sees the rows as given never takes it.
    if (row_norms_) {
      std::vector<Way> equilibrated = ways_;
      for (Way& way : equilibrated) way.equilibrates = true;
      ways_.insert(ways_.begin() + (has_few_large_rows() ? 1 : 0), equilibrated.begin(), equilibrated.end());
    }
    if (rows <= most_formed_rows) ways_.insert(ways_.begin() + (rows <= always_formed_rows ? 0 : 1), Way{});
  }

  Strategy& current() {
    const Way& way = ways_[number_];
    if (way.method) {
      if (current_) return *current_;
      KrylovProblem problem{dtype_, product_, nullptr};
      problem.assurance = {true, Refinement::always};
      if (divides_rows(way)) {
        problem.matrix = over_row_norms(product_);
      } else if (way.equilibrates) {
        problem.preconditioner = over_row_norms(nullptr);
      }
      current_ = iterative_strategy(state_of(*way.method), problem, way.stall_limit);
      return *current_;
    }
    // An operator may read data that changes between solves.
    const Index rows = product_->rows;
    const AnyVector sample = times(probe_vector(rows, 0));
    if (current_ && reduced(ReduceOp::abs_max, sample - AnyVector(sample_)) == 0) return *current_;
    current_.reset();
    const DensePtr identity = dense_allocated(current_device(), dtype_, rows, rows, Layout::col_major);
    const DensePtr entries = dense_allocated(current_device(), dtype_, rows, rows, Layout::col_major);
    assign_to(identity, sparse_identity(dtype_, rows));
    assign_to(entries, product_ * AnyExpression(Kind::matrix, identity));
    current_ = automatic_strategy(local_system(formed(prune(AnyExpression{Kind::matrix, entries}))), false);
    sample_ = sample.state();
    return *current_;
  }

  DType dtype_;
  OperatorPtr product_;
  std::vector<Way> ways_;
  std::size_t number_ = 0;
  StrategyPtr current_;
  std::exception_ptr singularity_;  // From the last factorisation of its entries.
  DensePtr row_norms_;
  DensePtr sample_;  // A product with the operator whose entries were found.
};

}  // namespace

StrategyPtr automatic_strategy(DType dtype, const OperatorPtr& product) {
  return std::make_unique<OperatorChoice>(dtype, product);
}

}  // namespace lacuna::detail
