// Eigenvalues and least squares on the stored systems, with set-up, and the tall products that they rest on.
#include <iostream>

#include "cases.hpp"
#include "inputs.hpp"
#include "run/context_state.hpp"
#include "stored_system.hpp"

namespace bench {
namespace {

/// `work` gets a matrix of which nothing is known.
double time_whole(const StoredSystem& system,
                  const std::function<void(const la::SparseMatrix<double>&)>& work) {
  la::SparseMatrix<double> a;
  return wall_time(
      [&] {
        a = la::SparseMatrix<double>();  // Otherwise an equal pattern may stay, with its analysis.
        a = system.matrix();
        la::detail::current_state().caches.drop_all();
      },
      [&] { work(a); });
}

void eigsh_case(Report& report, const std::string& name, const StoredSystem& system, la::Which which) {
  constexpr double tolerance = 1e-8;
  la::Eigenpairs<double, double> found;
  const double time = time_whole(
      system, [&](const auto& a) { found = eigsh(a, 10, {.which = which, .rtol = 0, .atol = tolerance}); });
  const double residual =
      max(col_norms(system.matrix() * found.vectors - found.vectors * diagonal_matrix(found.values)));
  if (!(residual <= 1.001 * tolerance)) fail<la::Error>(name, ": a residual of ", residual, " was left");
  report.add(name, {{"lacuna", time}});
  std::cout << "  " << found.report.iterations << " iterations of " << found.report.method << '\n';
}

void lsmr_case(Report& report, const std::string& name, const StoredSystem& system) {
  constexpr Index iterations = 200;
  la::SolveReport ended;
  const double time = time_whole(system, [&](const auto& a) {
    ended = solver(a, la::lsmr({.rtol = 0, .max_iterations = iterations}))
                .improve(la::Vector<double>(a.cols()), system.b);
  });
  if (ended.iterations != iterations || !(ended.residual < 1))
    fail<la::Error>(name, ": it ended early, or gained nothing");
  report.add(name, {{"lacuna", time}});
}

void tall_case(Report& report, Index width, Index other, la::Layout layout) {
  constexpr Index rows = Index{1} << 20;
  const std::string shape = std::to_string(width) + "x" + std::to_string(other);
  if (!report.wants("tall-inner/" + shape) && !report.wants("tall-outer/" + shape)) return;
  const auto v = random_matrix<double>(rows, width, layout);
  auto w = random_matrix<double>(rows, other, layout);
  la::Matrix<double> small(width, other, layout);
  const double floor = report.floor_for(static_cast<double>(8 * rows * (width + other)));
  report.add("tall-inner/" + shape,
             {{"lacuna", time_repeated([&] { small = adjoint(v) * w; })}, {"floor", floor}});
  report.add("tall-outer/" + shape, {{"lacuna", time_repeated([&] { w = v * small; })}, {"floor", floor}});
}

}  // namespace

void spectra_cases(Report& report, const std::string& folder) {
  tall_case(report, 8, 1, la::Layout::col_major);
  tall_case(report, 30, 1, la::Layout::col_major);
  tall_case(report, 16, 16, la::Layout::row_major);
  tall_case(report, 48, 32, la::Layout::row_major);
  if (folder.empty()) return;
  const auto stored = [&](const std::string& name) { return StoredSystem(folder + "/" + name + ".bin"); };
  for (const std::string name : {"tetrahedra", "neighbours", "jumps"}) {
    if (report.wants("eigsh-largest/" + name))
      eigsh_case(report, "eigsh-largest/" + name, stored(name), la::Which::largest);
  }
  if (report.wants("eigsh-smallest/tetrahedra"))
    eigsh_case(report, "eigsh-smallest/tetrahedra", stored("tetrahedra"), la::Which::smallest);
  if (report.wants("lsmr/tetrahedra")) lsmr_case(report, "lsmr/tetrahedra", stored("tetrahedra"));
}

}  // namespace bench
