// Knyazev's LOBPCG, with the orthonormal basis and soft locking of Duersch, Shao, Yang and Gu (2018).
#include <map>

#include "solve/system/abilities.hpp"
#include "spectra/eigen/hermitian_problem.hpp"

namespace lacuna::detail {
namespace {

// Blocks of a multiple of this many columns are read in whole sectors.
constexpr Index column_group = 4;

// A vector that once moved a stiff link keeps that link's rounding in its updated product, which stalls the
// link's own mode. So with uneven rows the products are computed anew this often, which adds 40% to them.
constexpr Index product_refresh_period = 5;

/// The Ritz vectors X, then the last steps P, then the new directions W, with their products.
struct SearchSpace {
  SearchSpace(const HermitianProblem& problem, Index width)
      : s(problem.block(3 * width)),
        ks(problem.block(3 * width)),
        ms(problem.m ? problem.block(3 * width) : s) {}

  DensePtr s;
  DensePtr ks;
  DensePtr ms;
};

class Lobpcg {
 public:
  Lobpcg(HermitianProblem& problem, OperatorPtr preconditioner)
      : problem_(problem),
        preconditioner_(std::move(preconditioner)),
        width_(lobpcg_block_size(problem.monitor.count())),
        space_(problem, width_),
        next_(problem, width_),
        residuals_(problem.block(width_)) {
    assign_to(residuals_, random_block(dtype(), problem.k.rows, width_, 0));
    // Dividing by the rows' norms keeps penalties from dominating the start.
    const double least = reduced(ReduceOp::min, problem.row_norms);
    assign_to(residuals_, as_matrix(residuals_) / (in_each_column(problem.row_norms, width_) / least));
    if (problem.start) {
      const Index given = lesser(problem.start->cols, problem.monitor.count());
      const DensePtr guesses = problem.block(given);
      assign_to(guesses, first(problem.start, given));
      add_directions(guesses);
    }
    add_directions(residuals_);
    if (size_ < width_) problem.monitor.give_up(Outcome::breakdown);
  }

  /// The Rayleigh-Ritz step.
  Residuals improve() {
    const HostSpectrum best =
        host_eigh(downloaded(adjoint(first(space_.s, size_)) * first(space_.ks, size_), size_, size_));
    HostMatrix combinations = best.vectors.leftCols(width_);
    if (const Index others = size_ - width_; others > 0) {
      // The steps are the parts of the new vectors outside the old, made orthogonal to the new.
      const HostMatrix steps = best.vectors.bottomRightCorner(others, others).adjoint() *
                               best.vectors.block(width_, locked_, others, width_ - locked_);
      const HostMatrix orthonormal = best.vectors.rightCols(others) * host_qr(steps).first;
      combinations.conservativeResize(size_, width_ + orthonormal.cols());
      combinations.rightCols(orthonormal.cols()) = orthonormal;
    }
    const AnyExpression rotation = as_operand(combinations, dtype());
    const auto rotate = [&](DensePtr SearchSpace::*part) {
      assign_to(columns_of(next_.*part, 0, combinations.cols()), first(space_.*part, size_) * rotation);
    };
    rotate(&SearchSpace::s);
    rotate(&SearchSpace::ks);
    if (problem_.m) rotate(&SearchSpace::ms);
    std::swap(space_, next_);
    size_ = combinations.cols();
    if (problem_.is_uneven && ++steps_ % product_refresh_period == 0) multiply(0, size_);
    lowest_ = best.values(0);
    return measure(best.values.head(width_));
  }

  /// Adds the preconditioned residuals, but for the leading vectors that have converged.
  void search(const Residuals& residuals) {
    Index converged = 0;
    while (converged + 1 < residuals.norms.size() &&
           residuals.norms(converged) <= residuals.allowed(converged))
      ++converged;
    locked_ = converged / column_group * column_group;
    const Index count = width_ - locked_;
    const DensePtr active = problem_.block(count);
    const DensePtr directions = problem_.block(count);
    assign_to(active, as_matrix(columns_of(residuals_, locked_, count)));
    if (!for_blocks_.contains(count))
      for_blocks_[count] =
          preconditioner_->dtype == dtype() ? operator_for_columns(preconditioner_, count) : nullptr;
    if (const OperatorPtr& together = for_blocks_[count]) {
      together->apply(reshaped(*active, 1), reshaped(*directions, 1));
    } else {
      assign_to(directions, preconditioner_ * as_matrix(active));
    }
    add_directions(directions);
  }

  Residuals confirm() {
    const Residuals actual = problem_.confirm(first(space_.s, problem_.monitor.count()));
    if (!actual.have_converged()) multiply(0, size_);  // The products have drifted.
    return actual;
  }

  double lowest() const { return lowest_; }

 private:
  DType dtype() const { return problem_.k.dtype; }
  static AnyExpression first(const DensePtr& part, Index count) {
    return as_matrix(columns_of(part, 0, count));
  }

  Residuals measure(const Eigen::VectorXd& values) const {
    const Index count = problem_.monitor.count();
    assign_to(residuals_, first(space_.ks, width_) - hadamard(in_each_row(values, dtype(), problem_.k.rows),
                                                              first(space_.ms, width_)));
    // A value's error is the residual's square over the gap, so the residual must be far below the values.
    Residuals found = problem_.measure(space_.s, space_.ms, residuals_,
                                       values.head(count + (problem_.start ? 1 : 0)).cwiseAbs(),
                                       1e-5 * values.head(count).cwiseAbs().maxCoeff());
    // The user's vectors may be exact, but not the lowest. A random one must have had time to get below them.
    if (problem_.start) found.allowed(count) += 0.03 * (std::abs(values(count)) + values(count) - values(0));
    return found;
  }

  void multiply(Index from, Index count) {
    const AnyExpression vectors = as_matrix(columns_of(space_.s, from, count));
    assign_to(columns_of(space_.ks, from, count), problem_.k.product() * vectors);
    if (problem_.m) assign_to(columns_of(space_.ms, from, count), problem_.times_mass(vectors));
  }

  /// Makes them orthonormal to the space and to each other by SVQB, and drops those that are dependent.
  void add_directions(DensePtr w) {
    for (int round = 0; round < 3; ++round) {
      const Index count = w->cols;
      const DensePtr along = dense_allocated(current_device(), dtype(), size_, count, Layout::col_major);
      if (size_ > 0) {
        assign_to(along, adjoint(first(space_.ms, size_)) * as_matrix(w));
        assign_to(w, as_matrix(w) - first(space_.s, size_) * as_matrix(along));
      }
      const HostMatrix gram =
          downloaded(adjoint(as_matrix(w)) * problem_.times_mass(as_matrix(w)), count, count);
      if (!gram.allFinite()) problem_.monitor.give_up(Outcome::breakdown);
      const Eigen::ArrayXd squares = gram.diagonal().real();
      if (squares.minCoeff() < 0) problem_.monitor.give_up(Outcome::breakdown);
      const Eigen::VectorXcd scales = (squares > 0).select(squares.rsqrt(), 0);
      const HostSpectrum parts = host_eigh(scales.asDiagonal() * gram * scales.asDiagonal());
      const Index kept = (parts.values.array() > 1e-13).count();
      if (kept == 0) return;
      const Eigen::VectorXcd weights = parts.values.tail(kept).array().rsqrt();
      const HostMatrix transform = scales.asDiagonal() * parts.vectors.rightCols(kept) * weights.asDiagonal();
      // Cancellation magnifies rounding, so a nearly dependent block takes another round.
      const bool is_clean = parts.values(count - kept) > 1e-3 && (downloaded(along) * transform).norm() < 1e3;
      const DensePtr out = is_clean ? columns_of(space_.s, size_, kept) : problem_.block(kept);
      assign_to(out, as_matrix(w) * as_operand(transform, dtype()));
      if (is_clean) {
        multiply(size_, kept);
        size_ += kept;
        return;
      }
      w = out;
    }
  }

  HermitianProblem& problem_;
  OperatorPtr preconditioner_;
  std::map<Index, OperatorPtr> for_blocks_;
  Index width_;
  SearchSpace space_;
  SearchSpace next_;
  DensePtr residuals_;
  Index size_ = 0;    // The number of vectors in the space.
  Index locked_ = 0;  // These vectors stay in the space, but get no new directions.
  Index steps_ = 0;
  double lowest_ = 0;
};

}  // namespace

/// The spare vectors keep the last wanted one from converging slowly.
Index lobpcg_block_size(Index count) { return ceil_div(count + 2 + count / 8, column_group) * column_group; }

bool lobpcg(HermitianProblem& problem, const OperatorPtr& preconditioner, const char* name,
            bool needs_definite) {
  constexpr int most_refusals = 5;
  Monitor& monitor = problem.monitor;
  monitor.begin(name);
  Lobpcg method(problem, preconditioner);
  for (int refusals = 0;; monitor.require_more_allowed()) {
    const Residuals residuals = method.improve();
    monitor.step(residuals);
    if (residuals.have_converged()) {
      const Residuals actual = method.confirm();
      monitor.note(actual);
      if (actual.have_converged()) return true;
      if (++refusals == most_refusals) monitor.give_up(Outcome::stagnation);
    }
    if (needs_definite && -method.lowest() > 1e-6 * problem.least_ratio) return false;
    method.search(residuals);
  }
}

}  // namespace lacuna::detail
