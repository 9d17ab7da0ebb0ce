#include "spectra/eigen/general_problem.hpp"

#include <numeric>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

/// Condenses the penalty rows, whose huge values would fill the basis though the other end is wanted.
std::optional<Condensation> unwanted_penalties(const Pencil& pencil, Which which) {
  // Leaving out their inertia changes a value by the inverse of this, squared.
  constexpr double least_penalty = 1e5;
  const SparsePtr& a = pencil.k.entries;
  if (which > Which::smallest || pencil.m || !a) return std::nullopt;
  const SparsePtr others = formed(a - diagonal_matrix(vector_of(diagonal(a), a->rows)));
  const double coupling = reduced(ReduceOp::max, row_sums(abs(others)));
  const AnyExpression diagonal = (which == Which::smallest ? 1.0 : -1.0) * real(detail::diagonal(a));
  Condensation found(a, least_penalty * coupling < diagonal);
  if (found.dimension == a->rows || found.dimension < pencil.monitor.count()) return std::nullopt;
  // Their values must be far from the others', or their inertia counts.
  const double least_dropped = reduced(ReduceOp::min, where(found.kept, HUGE_VAL, diagonal));
  const double largest_kept = reduced(ReduceOp::max, hadamard(found.kept, pencil.row_norms));
  return least_dropped > least_penalty * largest_kept ? std::optional(found) : std::nullopt;
}

OperatorPtr inverse_of_mass(const GivenMatrix& mass) {
  try {
    return can_be_factored(mass.entries) ? factored_inverse(mass.entries, Factoring::none)
                                         : iterated_inverse(mass, false);
  } catch (const SingularError&) {
    throw SingularError("eigs: the mass matrix is singular, so some values are infinite; use Which::nearest",
                        0);
  }
}

/// A real orthonormal basis of a real subspace, or null if these vectors are nearly parallel.
DensePtr real_basis_of(const DensePtr& vectors) {
  const Index count = vectors->cols;
  const DensePtr parts =
      dense_allocated(current_device(), DType::f64, vectors->rows, 2 * count, Layout::col_major);
  assign_to(columns_of(parts, 0, count), real(as_matrix(vectors)));
  assign_to(columns_of(parts, count, count), imag(as_matrix(vectors)));
  const HostSpectrum gram =
      host_eigh(downloaded(adjoint(as_matrix(parts)) * as_matrix(parts), 2 * count, 2 * count));
  if (gram.values(count) < 1e-2) return nullptr;
  const Eigen::VectorXcd weights = gram.values.tail(count).array().rsqrt();
  return block_of(
      as_matrix(parts) * as_operand(gram.vectors.rightCols(count) * weights.asDiagonal(), DType::f64),
      vectors->rows, count);
}

}  // namespace

bool GeneralProblem::solve(Which which, std::complex<double> shift) {
  // The projected matrix underestimates a value's condition number, so even this much needs a check.
  constexpr double most_trusted_condition = 30;
  const auto find = [&] { which == Which::nearest ? shift_and_invert(shift) : iterate(which, shift); };
  find();
  if (condition_ <= most_trusted_condition) return true;
  // A second search from another start rounds differently, so values that rounding decides don't repeat.
  const Eigen::VectorXcd first = values;
  ++seed_;
  find();
  const Score score = score_for(which, shift);
  bool is_sharp = true;
  for (Index j = 0; j < values.size(); ++j) {
    const double slack =
        1e-4 * std::abs(values(j)) + 1e5 * rounding_(j) + monitor.tolerance(std::abs(values(j)));
    const double distance = (first.array() - values(j)).abs().minCoeff();
    is_sharp = is_sharp && distance <= 10 * monitor.tolerance(std::abs(values(j))) + rounding_(j);
    // The last value may differ, if two tie for that position.
    const bool is_found_again =
        distance <= slack || (std::abs(score(values(j)) - score(first(first.size() - 1))) <= slack / 100);
    if (!is_found_again)
      throw ConvergenceError(text("eigs: the matrix is so far from normal that rounding decides its values: ",
                                  "one search found ", first(j), ", and another ", values(j)),
                             monitor.report().residual);
  }
  return is_sharp;
}

KrylovSchur GeneralProblem::process_for(Multiply multiply,
                                        const std::optional<Condensation>& condensed) const {
  Basis basis(DType::c128, k.rows, 1);
  basis.seed(seed_);
  if (condensed) basis.draw_with(condensed->kept, condensed->dimension);
  KrylovSchur process(std::move(basis), false, std::move(multiply));
  if (start && seed_ == 0)
    process.start_from(condensed ? hadamard(condensed->kept, mixture_of(start)) : mixture_of(start));
  return process;
}

void GeneralProblem::iterate(Which which, std::complex<double> shift) {
  monitor.begin("Krylov-Schur");
  excuse_normwise_rounding();
  const AnyExpression a = m ? inverse_of_mass(*m) * k.product() : k.product();
  std::optional<Condensation> penalties = unwanted_penalties(*this, which);
  KrylovSchur process = process_for(
      [&](const AnyVector& x, AnyVector y) {
        y = penalties ? hadamard(penalties->kept, a * penalties->extended(x)) : a * x;
      },
      penalties);
  const SpectralTransform plain{epsilon()};
  const auto confirm_wanted = [&](const Positions& wanted) {
    if (!penalties) return confirm(process, process.basis(), wanted, plain);
    const Index end = std::ranges::max(wanted) + 1;
    const Basis whole(DType::c128, k.rows, end);
    for (Index j = 0; j < end; ++j) whole.column(j) = penalties->extended(process.basis().column(j));
    return confirm(process, whole, wanted, plain);
  };
  restart_until_converged(
      process, {score_for(which, shift), plain, confirm_wanted, takes_whole_space, start != nullptr},
      monitor);
}

void GeneralProblem::shift_and_invert(std::complex<double> shift) {
  constexpr int most_moves = 4;
  const Index count = monitor.count();
  ShiftSearch search{shift, Factoring::lu};
  for (int moves = 0;; ++moves) {
    monitor.begin("Krylov-Schur on the shifted inverse");
    const ShiftedInverse shifted = inverse_beside(*this, search);
    const Multiply multiply = [&](const AnyVector& x, AnyVector y) { y = shifted.inverse * times_mass(x); };
    KrylovSchur process = process_for(multiply);
    const auto confirm_wanted = [&](const Positions& wanted) {
      Positions leading(static_cast<std::size_t>(std::ranges::max(wanted) + 1));
      std::iota(leading.begin(), leading.end(), 0);
      Basis pure(DType::c128, k.rows, std::ssize(leading));
      process.purify(leading, multiply, pure);
      return confirm(process, pure, wanted, shifted.transform());
    };
    // Every solve has a part along the nearest vector, whose rounding hides the values that are much further.
    double wider = 0;
    const auto is_too_near = [&](const RitzValues& ritz) {
      const Eigen::VectorXd magnitudes = ritz.values.cwiseAbs();
      const double furthest = 1 / magnitudes(by_falling(magnitudes)[count - 1]);
      wider = std::abs(shifted.shift - shift) +
              lesser(3e-2 * furthest, 3e-2 * greater(least_ratio, std::abs(shift)));
      const double offset = lesser(1e-2 * furthest, 1e-2 * greater(least_ratio, std::abs(shift)));
      if (moves == most_moves || !(magnitudes.maxCoeff() * offset > 1e3)) return false;
      search.offset = std::abs(shifted.shift - shift) + offset;
      return true;
    };
    try {
      if (restart_until_converged(process,
                                  {score_for(Which::nearest, shift), shifted.transform(), confirm_wanted,
                                   takes_whole_space, start != nullptr, is_too_near},
                                  monitor))
        return;
    } catch (const ConvergenceError&) {
      // Beside a defective value, that part is far larger than the values show.
      if (moves == most_moves || monitor.report().outcome != Outcome::stagnation) throw;
      search.offset = wider;
    }
  }
}

Residuals GeneralProblem::confirm(const KrylovSchur& process, const Basis& schur_vectors,
                                  const Positions& wanted, const SpectralTransform& transform) {
  const Index count = monitor.count();
  const Index end = std::ranges::max(wanted) + 1;
  values = process.form().triangle.diagonal()(wanted).unaryExpr(transform.value);
  condition_ = process.conditions()(wanted).maxCoeff();
  const HostMatrix combinations = process.eigenvectors().topRows(end)(Eigen::indexing::all, wanted);
  vectors = block_of(schur_vectors.first(end) * as_operand(combinations, DType::c128), k.rows, count);
  Residuals actual = residuals_of(vectors);
  rounding_ = actual.rounding;
  if (is_complex(k.dtype) || !actual.have_converged()) return actual;
  const Eigen::VectorXcd complex_values = values;
  const DensePtr complex_vectors = block_of(as_matrix(vectors), k.rows, count);
  make_real_pairs_real(transform);
  if (Residuals real = residuals_of(vectors); real.have_converged()) return real;
  // A defective value may truly have split into a pair.
  values = complex_values;
  vectors = complex_vectors;
  return actual;
}

/// For a real matrix, whose real values come out of complex arithmetic with noise in their imaginary parts.
void GeneralProblem::make_real_pairs_real(const SpectralTransform& transform) {
  const auto noise = [&](Index j) {
    return greater(greater(monitor.tolerance(std::abs(values(j))), transform.rounding),
                   resolved_share(epsilon()) * rounding_(j));
  };
  const auto make_real = [&](Index first, Index count) {
    const DensePtr basis = real_basis_of(columns_of(vectors, first, count));
    if (basis) assign_to(columns_of(vectors, first, count), as_matrix(basis));
    return basis != nullptr;
  };
  for (Index first = 0, end = 1; first < values.size(); first = end++) {
    if (std::abs(values(first).imag()) > noise(first)) continue;
    while (end < values.size() && std::abs(values(end) - values(first)) <= noise(first) / 4) ++end;
    values.segment(first, end - first).imag().setZero();
    if (make_real(first, end - first)) continue;
    for (Index j = first; j < end; ++j) make_real(j, 1);
  }
}

Residuals GeneralProblem::residuals_of(const DensePtr& candidates) const {
  const Index count = values.size();
  const AnyExpression x = as_matrix(candidates);
  const DensePtr mx = m ? block_of(times_mass(x), k.rows, count) : candidates;
  const DensePtr r = block_of(k.product() * x, k.rows, count);
  assign_to(r, as_matrix(r) - hadamard(in_each_row(values, DType::c128, k.rows), as_matrix(mx)));
  return measure(candidates, mx, r, values.cwiseAbs());
}

}  // namespace lacuna::detail
