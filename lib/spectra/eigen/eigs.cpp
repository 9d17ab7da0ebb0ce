// eigs's checks, and its choice of the units to work in.
#include "base/message.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/eigen/general_problem.hpp"
#include "spectra/eigen/similarity.hpp"
#include "spectra/observed.hpp"

namespace lacuna::detail {
namespace {

// Up to here, a basis of the whole space takes a few seconds on one core.
constexpr Index most_complex_whole_rows = 600;

void normalise_columns(const DensePtr& block) {
  const Eigen::VectorXd norms = column_norms(as_matrix(block), block->cols);
  assign_to(block, as_matrix(block) / in_each_row(norms, DType::f64, block->rows));
}

/// With the rows multiplied by exp(logarithms), and each column by what keeps it in range.
DensePtr rescaled(const DensePtr& block, const AnyExpression& logarithms) {
  DensePtr result = block_of(as_matrix(block), block->rows, block->cols);
  for (Index j = 0; j < block->cols; ++j) {
    AnyVector x(columns_of(result, j, 1));
    const AnyVector exponents = vector_of(log(abs(x)) + logarithms, block->rows);
    if (const double largest = reduced(ReduceOp::max, exponents); std::isfinite(largest))
      x = hadamard(sign(x), exp(exponents - largest));
  }
  return result;
}

class GeneralSearch {
 public:
  GeneralSearch(GivenMatrix matrix, std::optional<GivenMatrix> mass, Monitor& monitor, Which which,
                const EigenOptions& options)
      : a_(std::move(matrix)), m_(std::move(mass)), monitor_(monitor), which_(which), shift_(options.shift) {
    const bool has_entries = a_.entries && (!m_ || m_->entries);
    order_ = a_.prepare(has_entries && which != Which::nearest);
    if (m_ && order_) m_->renumber(*order_);
    start_ = start_block("eigs", options.start, DType::c128, a_.rows, order_);
  }

  Spectrum run(bool is_small) {
    monitor_.set_stall_limit(60);  // By then the basis has long been at its widest.
    const auto is_drifting = [&] { return symmetrised().has_value(); };
    const auto has_result = [&] { return found_.vectors != nullptr; };
    monitor_.try_in_turn(
        {{[] { return true; }, [&] { return find_balanced(false); }},
         {is_drifting, [&] { return find_symmetrised(false); }},
         {[&] { return is_small && !has_result(); },
          [&] {
            if (!a_.entries) has_sought_symmetry_ = false;
            a_.form_entries("eigs");
            return find_balanced(true);
          }},
         {[&] { return is_small && !has_result() && is_drifting(); }, [&] { return find_symmetrised(true); }},
         {has_result, has_result}});
    found_.vectors = in_given_order(found_.vectors, order_);
    fix_phases(found_);
    return found_;
  }

 private:
  const std::optional<Similarity>& symmetrised() {
    if (!std::exchange(has_sought_symmetry_, true) && a_.entries && !m_) {
      if (const std::optional<Similarity> found = symmetrising_similarity(a_.entries))
        symmetrised_.emplace(*found);
    }
    return symmetrised_;
  }

  GeneralProblem problem_in(const std::optional<Similarity>& units, const std::optional<GivenMatrix>& mass,
                            bool takes_whole_space) const {
    GivenMatrix a = a_;
    if (units) {
      a.entries = units->matrix;
      a.prepare(false);
    }
    GeneralProblem problem(a, mass, monitor_);
    problem.takes_whole_space = takes_whole_space;
    problem.start = start_ && units ? rescaled(start_, -1.0 * units->logarithms) : start_;
    return problem;
  }

  Spectrum result_of(const GeneralProblem& problem, const std::optional<Similarity>& units) const {
    const DensePtr vectors = units ? rescaled(problem.vectors, units->logarithms) : problem.vectors;
    normalise_columns(vectors);
    return {uploaded(problem.values, DType::c128), vectors, {}, monitor_.report()};
  }

  bool find_balanced(bool takes_whole_space) {
    std::optional<Similarity> units = a_.entries && !m_ ? balanced_similarity(a_.entries) : std::nullopt;
    std::optional<GivenMatrix> mass = m_;
    if (a_.entries && mass && mass->entries && has_uneven_columns(a_.entries)) {
      const Scales scales = balancing_scales(a_.entries);
      mass->entries = scaled_copy(*mass->entries, scales.rows, scales.cols, mass->dtype);
      units.emplace(Similarity{scaled_copy(*a_.entries, scales.rows, scales.cols, a_.dtype),
                               vector_of(log(scales.cols), a_.rows)});
    }
    GeneralProblem problem = problem_in(units, mass, takes_whole_space);
    const bool is_sharp = problem.solve(which_, shift_);
    found_ = result_of(problem, units);
    return is_sharp;
  }

  /// The factors may span hundreds of decades, and then magnify a vector's rounding beyond the vector.
  /// Inverse iteration takes about ten decades off that at each step.
  bool find_symmetrised(bool takes_whole_space) {
    constexpr int polishing_steps = 40;
    GeneralProblem problem = problem_in(symmetrised(), m_, takes_whole_space);
    problem.solve(which_, shift_);
    GeneralProblem given(a_, m_, monitor_);
    given.values = problem.values;
    const auto are_right = [&] {
      const Residuals actual = given.residuals_of(result_of(problem, symmetrised()).vectors);
      return (actual.norms.array() <= 100 * actual.allowed.array()).eval();
    };
    const auto at_first = are_right();
    for (Index j = 0; j < at_first.size(); ++j) {
      if (at_first(j)) continue;
      if (!can_be_factored(problem.k.entries)) return false;
      const OperatorPtr inverse = inverse_beside(problem, {problem.values(j), Factoring::lu}).inverse;
      AnyVector x(columns_of(problem.vectors, j, 1));
      for (int step = 0; step < polishing_steps; ++step) x = inverse * vector_of(x / norm_of(x), a_.rows);
    }
    if (!are_right().all()) return false;
    found_ = result_of(problem, symmetrised());
    return true;
  }

  GivenMatrix a_;
  std::optional<GivenMatrix> m_;
  Monitor& monitor_;
  Which which_;
  std::complex<double> shift_;
  std::optional<Selection> order_;
  DensePtr start_;
  bool has_sought_symmetry_ = false;
  std::optional<Similarity> symmetrised_;
  Spectrum found_;  // The best so far.
};

}  // namespace

Spectrum general_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                            const EigenOptions& options) {
  if (active_observer() != nullptr)
    return observed_spectrum("eigs", matrix, mass, [&](const SystemMatrix& left, const SystemMatrix* right) {
      return general_eigenpairs(dtype, left, right, count, options);
    });
  const Which which = options.which.value_or(Which::largest_magnitude);
  GivenMatrix a("eigs", dtype, matrix, which == Which::nearest);
  require_square("eigs", a);
  std::optional<GivenMatrix> m;
  if (mass != nullptr) m.emplace("eigs", dtype, *mass, true);
  if (m && (m->rows != a.rows || m->cols != a.rows))
    fail<ShapeError>("eigs: the matrix has ", a.rows, " rows, but the mass matrix is ", m->rows, " x ",
                     m->cols);
  Monitor monitor("eigs", dtype, count, a.rows, options);
  if (state_of(options.preconditioner).build) fail<Error>("eigs: only eigsh takes a preconditioner");
  if (count == 0)
    return {uploaded(HostMatrix(0, 1), DType::c128),
            uploaded(HostMatrix(a.rows, 0), DType::c128),
            {},
            monitor.report()};
  const bool is_small = a.rows <= most_complex_whole_rows || basis_size_for(count, a.rows) == a.rows;
  if (is_small && m) m->form_entries("eigs");
  if (is_small && which == Which::nearest) a.form_entries("eigs");
  if (which == Which::nearest && !(a.entries && (!m || m->entries)))
    fail<Error>(
        "eigs: Which::nearest factors the matrix, and needs its entries, which an operator doesn't have");
  return GeneralSearch(a, m, monitor, which, options).run(is_small);
}

}  // namespace lacuna::detail
