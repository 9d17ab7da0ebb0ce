// svds's checks, and its choice of a method.
#include "base/message.hpp"
#include "spectra/eigen/restarts.hpp"
#include "spectra/eigen/singular_problem.hpp"
#include "spectra/observed.hpp"

namespace lacuna::detail {

Spectrum singular_triplets(DType dtype, const SystemMatrix& matrix, Index count,
                           const EigenOptions& options) {
  if (active_observer() != nullptr)
    return observed_spectrum("svds", matrix, nullptr,
                             [&](const SystemMatrix& left, const SystemMatrix* /*none*/) {
                               return singular_triplets(dtype, left, count, options);
                             });
  // Up to here, a basis of the whole space takes a few seconds on one core.
  constexpr Index most_whole_columns = 300;
  const Which which = options.which == Which::smallest ? Which::smallest : Which::largest;
  GivenMatrix a("svds", dtype, matrix, which == Which::smallest);
  const Index size = lesser(a.rows, a.cols);
  Monitor monitor("svds", dtype, count, size, options);
  if (options.which == Which::nearest) fail<Error>("svds: it finds the largest or the smallest values");
  if (state_of(options.preconditioner).build) fail<Error>("svds: only eigsh takes a preconditioner");
  if (a.given && !a.given->has_adjoint) fail<Error>("svds: give linear_operator() the adjoint's product too");
  if (count == 0)
    return {uploaded(HostMatrix(0, 1), DType::f64), uploaded(HostMatrix(a.cols, 0), a.dtype),
            uploaded(HostMatrix(a.rows, 0), a.dtype), monitor.report()};
  const std::optional<Selection> order = a.prepare(true);
  if (!a.entries) a.find_row_norms();
  const bool is_wide = a.rows < a.cols;
  SingularProblem problem{a, a.adjoint(), monitor,
                          start_block("svds", options.start, a.dtype, a.cols, order)};
  if (is_wide) {
    std::swap(problem.a, problem.adjoint);
    if (problem.start)
      problem.start = block_of(a.product() * as_matrix(problem.start), a.rows, problem.start->cols);
  }

  const bool is_whole = basis_size_for(count, size) == size;
  const bool can_invert = which == Which::smallest && a.entries;
  const auto bidiagonalise = [&] { return golub_kahan(problem, which), true; };
  const auto invert = [&] { return invert_augmented(problem), true; };
  monitor.try_in_turn({{[&] { return can_invert && !is_whole; }, invert},
                       {[] { return true; }, bidiagonalise},
                       {[&] { return !is_whole && size <= most_whole_columns; },
                        [&] { return problem.takes_whole_space = true, bidiagonalise(); }},
                       {[&] { return can_invert && is_whole; }, invert}});
  Spectrum found = problem.result;
  if (is_wide) std::swap(found.left, found.vectors);
  found = {found.values, in_given_order(found.vectors, order), in_given_order(found.left, order),
           monitor.report()};
  fix_phases(found);
  return found;
}

}  // namespace lacuna::detail
