// saddle_point(), cpr(), and the updates of a preconditioner.
#include "support/coupled.hpp"
#include "support/loops.hpp"

BOOST_AUTO_TEST_SUITE(block_preconditioners)

namespace {

template <class T>
la::SparseMatrix<T> turned(const Mesh& mesh) {
  return number<T>(1, 0.5) * in_type<T>(mesh);
}

la::Index flexible_iterations(const Mesh& a, const la::Preconditioner& kind = la::saddle_point()) {
  return iterations_to_steps(a, solver(a, la::fgmres({.rtol = 1e-10, .restart = 100}), kind));
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(each_saddle_point_gets_its_form_and_follows_updates, T, Types) {
  const Channel channel(24);
  for (const auto& [mesh, form] : {std::pair{channel.stokes(), "A diagonal and a multigrid cycle"},
                                   {channel.darcy(), "like its diagonal"},
                                   {circuit(24), "as penalties"}}) {
    const la::SparseMatrix<T> a = turned<T>(mesh);
    auto prepared = solver(a, la::fgmres({.restart = 60}), la::saddle_point());
    BOOST_TEST(contains(printed(prepared), form));
    const la::Index first = iterations_to_steps(a, prepared);
    BOOST_TEST(first < 120);
    const la::SparseMatrix<T> next = 64 * a;
    prepared.update(next);
    BOOST_TEST(iterations_to_steps(next, prepared) <= first + 2);
    const la::Vector<T> x = steps<T>(a.rows());
    BOOST_TEST(each_close(host(solve(transpose(prepared), transpose(next) * x)), host(x), 2e-2));
  }
}

BOOST_AUTO_TEST_CASE(iterations_hardly_grow_with_the_size) {
  const Channel small(20), large(80);
  BOOST_TEST(flexible_iterations(large.stokes()) < 1.6 * flexible_iterations(small.stokes()));
  BOOST_TEST(flexible_iterations(large.darcy()) < 1.6 * flexible_iterations(small.darcy()));
}

BOOST_AUTO_TEST_CASE(constraints_are_found_in_any_order_and_with_any_small_diagonal) {
  const Channel channel(20);
  const std::vector<la::Index> order = shuffled(1200);
  for (const double stabilisation : {0.0, 1e-2, -1e-9}) {
    for (const double sign : {1.0, -1.0}) {
      const Mesh a = joined(channel.viscosity, channel.divergence, stabilisation, sign)(order, order);
      BOOST_TEST(contains(printed(solver(a, la::fgmres(), la::saddle_point())), "400 constraints"));
      BOOST_TEST(flexible_iterations(a) < 70);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_user_may_name_the_constraints_and_their_schur_complement) {
  const Channel channel(20);
  const Mesh a = channel.stokes();
  for (const double sign : {1.0, -1.0}) {
    const auto kind =
        la::saddle_point({.constraints = la::range(800, 1200), .schur = sign * Mesh::identity(400)});
    BOOST_TEST(contains(printed(solver(a, la::fgmres(), kind)), "Your matrix"));
    BOOST_TEST(flexible_iterations(a, kind) < 70);
  }
  BOOST_TEST(flexible_iterations(laplacian(30)) < 30);
}

BOOST_AUTO_TEST_CASE(mistakes_with_blocks_are_named) {
  const Mesh a = Channel(8).stokes();
  const auto set_up = [&](const la::Preconditioner& kind) {
    return [&, kind] { solver(a, la::fgmres(), kind); };
  };
  BOOST_TEST(
      throws<la::Error>([&] { solver(a, la::minres(), la::saddle_point()); }, "symmetric preconditioner"));
  BOOST_TEST(throws<la::IndexError>(set_up(la::saddle_point({.constraints = la::range(128, 193)})), "192"));
  BOOST_TEST(throws<la::SingularError>(set_up(la::saddle_point({.constraints = la::range(128, 191)})),
                                       "0 on the diagonal"));
  BOOST_TEST(
      throws<la::ShapeError>(set_up(la::saddle_point({.schur = Mesh::identity(3)})), "64 constraints"));
  BOOST_TEST(throws<la::ShapeError>(set_up(la::cpr({.block_size = 5})), "doesn't divide"));
  BOOST_TEST(throws<la::SingularError>(set_up(la::cpr({.block_size = 2})), "of a cell"));
  BOOST_TEST(throws<la::Error>([] { solver(laplacian(9), la::fgmres(), la::cpr()); }, "block_size"));
  BOOST_TEST(throws<la::Error>([] { la::cpr({.block_size = 9}); }, "between 0 and 8"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(cpr_finds_the_pressure_and_follows_updates, T, Types) {
  const double error = epsilon<T> > 1e-10 ? 2e-2 : 1e-5;
  for (const bool starts_with_pressure : {true, false}) {
    const la::SparseMatrix<T> a = turned<T>(waterflood(30, starts_with_pressure));
    const la::Vector<T> x = la::cast<T>(flood_answer(1800, starts_with_pressure));
    auto prepared = solver(a, la::fgmres(), la::cpr({.block_size = starts_with_pressure ? 2 : 0}));
    for (const double scale : {1.0, 64.0}) {
      prepared.update(scale * a);
      BOOST_TEST(each_close(host(solve(prepared, scale * (a * x))), host(x), error));
      BOOST_TEST(prepared.report().iterations < 50);
    }
    const la::Vector<T> y = steps<T>(1800);
    BOOST_TEST(each_close(host(solve(adjoint(prepared), 64 * (adjoint(a) * y))), host(y), 100 * error));
  }
}

BOOST_FIXTURE_TEST_CASE(block_preconditioners_can_be_captured, OwnKernels) {
  const la::ContextScope inside(contexts_for_loops().back());
  const Channel channel(16);
  for (const auto& [a, kind] : {std::pair{channel.stokes(), la::saddle_point()},
                                {channel.darcy(), la::saddle_point()},
                                {circuit(16), la::saddle_point()},
                                {waterflood(16), la::cpr()}}) {
    const auto m = preconditioner(a, kind);
    const la::Vector<double> r = steps<double>(a.rows());
    la::Vector<double> z = m * r;
    const Reference first = host(z);
    const la::Graph graph = la::capture([&] { z = m * r; });
    m.update(4 * a);
    graph.replay();
    BOOST_TEST(close(host(4 * z), first, 1e-4));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(what_holds_a_preconditioner_follows_its_updates, T, Types) {
  const la::SparseMatrix<T> a = in_type<T>(laplacian(12));
  const la::SparseMatrix<T> wider = in_type<T>(Mesh(laplacian(12) * laplacian(12) + 8 * laplacian(12)));
  const la::Vector<T> r = steps<T>(288);
  for (const la::Preconditioner& kind :
       {la::Preconditioner(), la::amg(), la::jacobi(), la::block_jacobi(4), la::ilu0(), la::chebyshev(3)}) {
    const auto m = preconditioner(a, kind);
    const auto both = blockdiag(m, m);
    auto prepared = solver(a, la::fgmres(), m);
    iterations_to_steps(a, prepared);
    for (const la::SparseMatrix<T>& next : {la::SparseMatrix<T>(4 * a), wider}) {
      m.update(next);
      const auto fresh = preconditioner(next, kind);
      BOOST_TEST(close(host(both * r), host(blockdiag(fresh, fresh) * r), 1e-4));
      iterations_to_steps(a, prepared);
    }
    const Reference before = host(both * r);
    BOOST_TEST(throws<la::ShapeError>([&] { m.update(in_type<T>(laplacian(3))); }, "make a new one"));
    BOOST_TEST(close(host(both * r), before, 1e-5));
  }
}

BOOST_AUTO_TEST_SUITE_END()
