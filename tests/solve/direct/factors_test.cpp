// What lu(), ldlt() and cholesky() offer, whichever factoriser the machine has.
#include <Eigen/LU>
#include <numbers>

#include "solve/direct/analysis.hpp"
#include "solve/system/method.hpp"
#include "support/meshes.hpp"

namespace {

/// Stokes flow on a staggered grid, with the last pressure fixed.
Mesh saddle_point(la::Index side, bool fixes_pressure = true) {
  const Mesh one = Mesh::identity(side);
  const Mesh gradient =
      la::block_matrix<2, 1>(kron(differences(side, false), one), kron(one, differences(side, false)));
  const Mesh faces = Mesh::identity(side - 1);
  const Mesh viscous =
      blockdiag(Mesh(kron(line_laplacian(side - 1), one) + kron(faces, line_laplacian(side))),
                Mesh(kron(line_laplacian(side), faces) + kron(one, line_laplacian(side - 1))));
  const Mesh kept = gradient(la::all, la::range(0, side * side - (fixes_pressure ? 1 : 0)));
  return la::block_matrix<2, 2>(viscous, kept, transpose(kept), 0);
}

double log_determinant_of(const Reference& a) {
  return Eigen::PartialPivLU<Reference>(a).matrixLU().diagonal().cwiseAbs().array().log().sum();
}

template <class T>
void check_all_solves(const Reference& ra, const la::Method& method, const la::Preconditioner& kind = {},
                      bool has_factors = true) {
  const System<T> system(ra, 3);
  const auto prepared = solver(system.a, method, kind);
  for (const la::Layout layout : layouts) {
    BOOST_TEST(system.is_solved_by(host(solve(prepared, Of<T>::matrix(system.rb, layout)))));
    BOOST_TEST(
        system.is_solved_by(host(solve(adjoint(prepared), Of<T>::matrix(ra.adjoint() * system.rx, layout)))));
  }
  BOOST_TEST(system.is_solved_by(
      host(solve(transpose(prepared), Of<T>::vector(ra.transpose() * system.rx.col(0))))));
  BOOST_TEST(system.is_solved_by(host(solve(prepared, system.b))));
  if (has_factors) BOOST_TEST(std::abs(prepared.log_determinant() - log_determinant_of(ra)) < 1e-7);
}

/// Each kind of matrix, with each method that takes it.
template <class T>
void check_all_kinds(const std::function<Reference(bool, bool)>& make,
                     const std::function<la::Method(la::Method)>& wrap) {
  const Reference general = make(false, false);
  for (const la::Method& method : {la::Method(), la::lu()}) {
    check_all_solves<T>(general, wrap(method));
    check_all_solves<T>(general.rowwise().reverse(), wrap(method));
  }
  check_all_solves<T>(make(true, false), wrap(la::cholesky()));
  check_all_solves<T>(make(true, true), wrap(la::ldlt()));
  check_all_solves<T>(general + general.transpose() + Reference(general.diagonal().asDiagonal()),
                      wrap(la::ldlt()));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(factors)

BOOST_AUTO_TEST_CASE_TEMPLATE(transposes_blocks_and_determinants, T, Types) {
  const auto make = [](bool is_hermitian, bool alternates) {
    return dominant<T>(120, is_hermitian, alternates);
  };
  check_all_kinds<T>(make, std::identity());
  check_all_kinds<T>(make, la::repeatable);
  check_all_solves<T>(make(false, false).template triangularView<Eigen::Lower>(), {});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_matrices, T, Types) {
  constexpr la::Index size = 64;
  check_all_kinds<T>(
      [](bool is_hermitian, bool alternates) {
        Reference a = Of<T>::random(size, size);
        if (is_hermitian) a = Reference(a + a.adjoint());
        for (la::Index i = 0; i < size; ++i) a(i, i) = alternates && i % 2 == 0 ? -512 : 512;
        return a;
      },
      std::identity());
  const System<T> system(Of<T>::random(size, size) + 64.0 * Reference::Identity(size, size), 100);
  const la::Matrix<T> d = system.a;
  BOOST_TEST(matches(solve(d, Of<T>::matrix(system.rb)), system.rx));
  BOOST_TEST(contains(printed(solver(d)), device().is_cuda() ? "cuSOLVER" : "as a dense matrix"));
  Reference repeated = system.ra;
  repeated.row(5) = repeated.row(9);
  BOOST_TEST(throws<la::SingularError>([&] { eval(solve(Of<T>::matrix(repeated), system.b)); }, "singular"));
  BOOST_TEST(throws<la::SingularError>(
      [&] { solver(d + adjoint(d) - 200 * la::SparseMatrix<T>::identity(size), la::cholesky()); },
      "isn't positive definite"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(iterations_solve_with_the_transpose, T, Types) {
  const Reference general = dominant<T>(120, false);
  for (const la::Preconditioner& kind :
       {la::Preconditioner(), la::jacobi(), la::block_jacobi(4), la::ilu0(), la::amg()})
    check_all_solves<T>(general, la::gmres(), kind, false);
  check_all_solves<T>(dominant<T>(120, true), la::cg(), la::ic0(), false);

  const System<T> system(general);
  const auto c = Of<T>::vector(general.adjoint() * system.rx);
  const auto one = la::SparseMatrix<T>::identity(120);
  BOOST_TEST(system.is_solved_by(host(solve(adjoint(solver(system.a * one, la::bicgstab())), c))));
  const auto one_way = la::linear_operator<T>(120, [&](const auto& x) { return system.a * x; });
  BOOST_TEST(throws<la::Error>([&] { eval(solve(adjoint(solver(one_way)), c)); }, "the adjoint's product"));
  BOOST_TEST(throws<la::Error>([&] { solver(system.a, la::gmres()).log_determinant(); }, "has no factors"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_transpose_follows_updates, T, Types) {
  const System<T> system(dominant<T>(100, false));
  const auto c = Of<T>::vector(system.ra.adjoint() * system.rx);
  for (const la::Method& method : {la::Method(), la::lu(), la::gmres()}) {
    auto prepared = solver(4 * system.a, method);
    const auto mirror = adjoint(prepared);
    BOOST_TEST(system.is_solved_by(host(4 * solve(mirror, c))));
    prepared.update(system.a);
    BOOST_TEST(system.is_solved_by(host(solve(mirror, c))));
    if (state_of(method).descriptor->takes_preconditioner) continue;
    BOOST_TEST(throws<la::SingularError>([&] { prepared.update(0 * system.a); }, "singular"));
    BOOST_TEST(system.is_solved_by(host(solve(prepared, system.b))));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pivots_that_mislead, T, Types) {
  const Reference chain = known({{0, 2, 0, 0}, {2, 0, 1, 0}, {0, 1, 0, 3}, {0, 0, 3, 0}});
  const la::Vector<T> b{4, 5, 14, 9};
  for (const la::Method& method : {la::lu(), la::ldlt()}) {
    for (const double tiny : {0.0, 1e-20}) {
      const auto prepared = solver(Of<T>::sparse(chain + tiny * Reference::Identity(4, 4)), method);
      BOOST_TEST(matches(solve(prepared, b), column({1, 2, 3, 4})));
      BOOST_TEST(std::abs(prepared.log_determinant() - std::log(36.0)) < 1e-9);
    }
    BOOST_TEST(throws<la::SingularError>(
        [&] {
          solver(Of<T>::sparse(known({{1, 2, 3}, {2, 3, 4}, {3, 4, 5}})), method);
        },
        "singular"));
    BOOST_TEST(
        throws<la::SingularError>([&] { solver(in_type<T>(saddle_point(12, false)), method); }, "singular"));
    BOOST_TEST(solver(la::SparseMatrix<T>(), method).log_determinant() == 0);
  }
  const auto counting = Of<T>::sparse(known({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}));
  BOOST_TEST(throws<la::SingularError>([&] { solver(counting, la::lu()); }, "singular"));
  BOOST_TEST(throws<la::Error>([&] { solver(counting, la::ldlt()); }, "ldlt: the matrix isn't symmetric"));
  BOOST_TEST(throws<la::SingularError>(
      [&] {
        solver(Of<T>::sparse(known({{1, 2}, {2, 1}})), la::cholesky());
      },
      "isn't positive definite"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(units_change_only_the_determinant, T, Types) {
  const Reference plain = host(saddle_point(6));
  const la::Index size = plain.rows();
  Reference units(size, 1);
  for (la::Index i = 0; i < size; ++i) units(i) = std::ldexp(1.0, static_cast<int>(i * i % 61) - 30);
  const Reference scaled = units.asDiagonal() * plain * units.asDiagonal();
  const Reference x = host(steps<T>(size));
  for (const la::Method& method : {la::lu(), la::ldlt()}) {
    const auto prepared = solver(Of<T>::sparse(scaled), method);
    BOOST_TEST(each_close(host(solve(prepared, Of<T>::vector(units.cwiseProduct(plain * x)))),
                          x.cwiseQuotient(units), 1000 * epsilon<T>));
    BOOST_TEST(std::abs(prepared.log_determinant() - log_determinant_of(plain) -
                        2 * units.real().array().log().sum()) < 1e-8);
  }
}

BOOST_AUTO_TEST_CASE(one_bad_column_is_named) {
  const System<double> system(dominant<double>(100, false), 4);
  const auto prepared = solver(system.a, la::lu());
  Reference b = system.rb;
  Reference x = system.rx;
  b.col(3).setZero();
  x.col(3).setZero();
  BOOST_TEST(matches(solve(prepared, Of<double>::matrix(b)), x));
  b(7, 2) = test::nan;
  BOOST_TEST(throws<la::Error>([&] { eval(solve(prepared, Of<double>::matrix(b))); }, "NaN"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(large_factors)

BOOST_AUTO_TEST_CASE_TEMPLATE(meshes_are_dissected, T, Types) {
  const auto solves = [](const Mesh& mesh, const la::Method& method) {
    const auto a = in_type<T>(mesh);
    const auto prepared = solver(a, method);
    iterations_to_steps(a, prepared, 1e-8);
    BOOST_TEST(!contains(printed(prepared), "partial pivoting"));
  };
  solves(laplacian(90), la::cholesky());
  solves(laplacian(90, 1), la::lu());
  solves(Beam(160, 40, 2).stiffness + Mesh::identity(12'800), la::cholesky());
  solves(saddle_point(50), la::ldlt());
  solves(saddle_point(50), la::lu());
}

BOOST_AUTO_TEST_CASE(a_grid_has_its_known_determinant) {
  constexpr la::Index side = 200;
  const double angle = std::numbers::pi / (side + 1);
  for (const double shift : {-1.0, 0.0, 0.3}) {
    double expected = 0;
    for (la::Index i = 1; i <= side; ++i) {
      for (la::Index j = 1; j <= side; ++j)
        expected += std::log(std::abs(4 - shift - 2 * std::cos(angle * static_cast<double>(i)) -
                                      2 * std::cos(angle * static_cast<double>(j))));
    }
    const Mesh a = laplacian(side) - shift * Mesh::identity(side * side);
    BOOST_TEST(std::abs(solver(a).log_determinant() - expected) < 1e-5);
    BOOST_TEST(std::abs(solver(a, la::ldlt()).log_determinant() - expected) < 1e-5);
  }
}

BOOST_AUTO_TEST_CASE(a_border_costs_linear_time) {
  constexpr la::Index size = 99'999;
  const Mesh ones = sparse(la::Matrix<double>(size, 1, std::vector<double>(size, 1)));
  const Mesh band = line_laplacian(size) + 2 * Mesh::identity(size);
  for (const double corner : {0, 1}) {
    const Mesh a = la::block_matrix<2, 2>(band, ones, transpose(ones), corner * Mesh::identity(1));
    iterations_to_steps(a, solver(a, la::lu()), 1e-9);
    iterations_to_steps(a, solver(a, la::ldlt()), 1e-9);
  }
}

BOOST_AUTO_TEST_CASE(a_wave_equation_is_factored_at_once) {
  const Mesh a = laplacian(200) - 0.1 * Mesh::identity(40'000);
  const auto chosen = solver(a);
  iterations_to_steps(a, chosen, 1e-7);
  BOOST_TEST((chosen.report().method == "LU" || chosen.report().method == "LDLT"), chosen.report().method);
}

BOOST_AUTO_TEST_CASE(a_pattern_is_analysed_once) {
  const la::ContextScope fresh(own_kernels());
  const Mesh first = saddle_point(70);
  const la::Vector<double> x = steps<double>(first.rows());
  const auto analysis = [](const Mesh& a) { return la::detail::analysis_of(state_of(a)).get(); };
  auto prepared = solver(first, la::ldlt());
  Mesh next = first;
  const auto step = [&] {
    next = 2 * next;
    prepared.update(next);
    BOOST_TEST(each_close(host(solve(prepared, next * x)), host(x), 1e-8));
  };
  step();
  BOOST_TEST(cost_of(step).analyses == 0);
  BOOST_TEST(analysis(saddle_point(70)) == analysis(first));
  BOOST_TEST(analysis(saddle_point(69)) != analysis(first));
}

BOOST_AUTO_TEST_CASE(an_analysis_with_matching_outlives_its_matrix) {
  const la::ContextScope fresh(own_kernels());
  const Reference reversed = dominant<double>(300, false).rowwise().reverse();
  for (const double scale : {1, 3, -7}) {
    const System<double> system(scale * reversed);
    BOOST_TEST(matches(solve(solver(system.a, la::lu()), system.b), system.rx));
  }
}

BOOST_AUTO_TEST_CASE(repeatable_factors_repeat_their_bits) {
  const auto answer = [] {
    const la::ContextScope fresh(own_kernels());
    const Mesh a = saddle_point(80);
    return host(solve(solver(a, repeatable(la::ldlt())), steps<double>(a.rows())));
  };
  BOOST_TEST(close(answer(), answer(), 0));
}

BOOST_AUTO_TEST_SUITE_END()
