// Systems on which a small residual, or a pivot that isn't 0, says nothing about the answer.
#include <unistd.h>

#include <fstream>

#include "solve/direct/host/memory.hpp"
#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(right_answers)

namespace {

using Links = la::SparseMatrix<double>;

Reference wilkinson(la::Index size) {
  return Reference::NullaryExpr(size, size, [&](la::Index i, la::Index j) {
    return i == j || j == size - 1 ? 1.0 : i > j ? -1.0 : 0.0;
  });
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_weak_seam_is_crossed) {
  for (const double weight : {0x1p-20, 0x1p-33}) {
    const auto [a, b] = grid_with_seam(160, 150, weight);
    BOOST_TEST(norm(solve(a, b) - 1, la::Norm::inf).value() < 1e-3);
    BOOST_TEST(norm(solve(solver(a, la::cg(), la::amg()), b) - 1, la::Norm::inf).value() < 1e-3);
  }
  const auto parts = grid_with_seam(160, 150, 0);
  BOOST_TEST(throws<la::SingularError>([&] { eval(solve(parts.first, parts.second)); }, "singular"));
}

BOOST_AUTO_TEST_CASE(an_update_that_opens_a_weak_seam) {
  const auto [joined, b] = grid_with_seam(160, 150, 1);
  for (la::Solver<double> prepared : {solver(joined), solver(joined, la::cg(), la::amg())}) {
    // With 2 as the weight, the difference has the same pattern, and is 0 off the seam.
    const Links seam = grid_with_seam(160, 150, 2).first - joined;
    Links a = joined;
    a.update_values([&](auto values) { values = values + (0x1p-36 - 1) * seam.values(); });
    prepared.update(a);
    BOOST_TEST(norm(solve(prepared, b) - 1, la::Norm::inf).value() < 1e-3);
  }
}

// A step of the heat equation, with penalties that tie u(i) - lever * u(j) to a given value.
BOOST_AUTO_TEST_CASE(a_named_method_sees_through_penalty_ties) {
  constexpr la::Index size = la::Index{40} * 40;
  const Links one = Links::identity(size);
  const la::Vector<double> answer = steps<double>(size);
  for (const double lever : {1.0, -2.0}) {
    const Links ties = one(la::range(3, 700, 37), la::all) - lever * one(la::range(811, 1508, 37), la::all);
    // All entries are small integers times powers of two, so b is exact.
    const Links a = laplacian(40) + 0.125 * one + 0x1p27 * Links(transpose(ties) * ties);
    const la::Vector<double> b = a * answer;
    const auto product = la::linear_operator<double>(size, [&](const auto& v) { return a * v; });
    for (const la::Solver<double>& named :
         {solver(a, la::cg(), la::ic0()), solver(a, la::cg(), la::jacobi()), solver(a, la::cg(), la::amg()),
          solver(a, la::minres(), la::jacobi()), solver(a, la::bicgstab(), la::ilu0()),
          solver(a, la::gmres(), la::ilu0()), solver(product, la::cg(), preconditioner(a, la::ic0()))})
      BOOST_TEST(close(host(solve(named, b)), host(answer), 1e-5), named.report());
  }
}

BOOST_AUTO_TEST_CASE(single_precision_ends_at_rounding) {
  const la::SparseMatrix<float> a = cast<float>(line_laplacian(100));
  const la::Vector<float> b(100, 1);
  const Reference parabola = Reference::NullaryExpr(
      100, 1, [](la::Index i) { return static_cast<double>((i + 1) * (100 - i)) / 2; });
  BOOST_TEST(each_close(host(solve(solver(a, la::cg()), b)), parabola, 1e-4));
  BOOST_TEST(throws<la::ConvergenceError>([&] { eval(solve(solver(a, la::cg({.rtol = 1e-9})), b / 3)); },
                                          "stopped gaining"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(incomplete_factors_of_a_singular_line, T, Types) {
  const Links steps = differences(4, false);
  for (const double scale : {1.0, 0.1}) {
    const la::SparseMatrix<T> a = number<T>(scale) * cast<T>(transpose(steps) * steps);
    for (const la::Preconditioner& m : {la::ilu0(), la::ic0()}) {
      const Reference x = host(solve(solver(a, la::cg(), m), number<T>(scale) * la::Vector<T>{-1, 0, 0, 1}));
      BOOST_TEST(close(x.array() - x(0), column({0, 1, 2, 3}), 1e-4));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_gpu_leaves_a_long_chain_to_the_host, T, Types) {
  const la::ContextScope scope(device().is_cuda() ? la::Context::current() : planned_as_h100());
  const la::SparseMatrix<T> a = number<T>(1) * cast<T>(line_laplacian(20'000) + Links::identity(20'000));
  const la::Vector<T> x = steps<T>(20'000);
  for (const la::Preconditioner& m : {la::ilu0(), la::ic0()}) {
    const auto prepared = solver(a, la::cg(), m);
    BOOST_TEST(each_close(host(solve(prepared, a * x)), host(x), 1e-4));
    BOOST_TEST(contains(explain(x, solve(prepared, x)), "on the host"));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_block_that_is_singular_but_for_rounding_fails_alone, T, Types) {
  for (const la::Index size : {3, 4, 9, 16, 32, 40, 100, 150}) {
    const Reference good = dominant<T>(size, false);
    Reference bad = Of<T>::random(size, size) / 3;
    bad.row(size / 2) = 0.1 * (bad.colwise().sum() - bad.row(size / 2)).eval();
    // Its small column makes a pivot look as doubtful.
    Reference uneven = good;
    uneven.col(1) *= 0x1p-40;
    Reference x = host(steps<T>(4 * size));
    const la::Vector<T> b = blockdiag(Of<T>::blocks({good, bad, good, good})) * steps<T>(4 * size);
    x.middleRows(size, size).setZero();
    const auto blocks = Of<T>::blocks({good, bad, uneven, good});
    la::BlockStatus status;
    for (const bool keeps_factors : {false, true}) {
      Reference found = keeps_factors ? host(solve(solver(blockdiag(blocks), status), b))
                                      : host(solve(blockdiag(blocks), b, status));
      found(2 * size + 1) *= 0x1p-40;
      BOOST_TEST(status.failed_blocks() == std::vector<la::Index>{1}, "size " << size);
      BOOST_TEST(close(found, x, 1e-4));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(growth_in_a_block_is_avoided, T, Types) {
  for (const la::Index size : {12, 24, 32, 60, 120, 140}) {
    const auto blocks = Of<T>::blocks({wilkinson(size)});
    const Reference x = Of<T>::random(size);
    const la::Vector<T> b = Of<T>::vector(wilkinson(size) * x);
    BOOST_TEST(close(host(solve(blockdiag(blocks), b)), x, 2000 * epsilon<T>), "size " << size);
    BOOST_TEST(close(host(solve(solver(blockdiag(blocks)), b)), x, 2000 * epsilon<T>), "size " << size);
  }
}

BOOST_AUTO_TEST_CASE(a_control_group_limits_the_memory) {
  namespace fs = std::filesystem;
  const fs::path mount = fs::temp_directory_path() / ("lacuna-groups-" + std::to_string(getpid()));
  const auto put = [&](const fs::path& name, const char* words) {
    fs::create_directories((mount / name).parent_path());
    std::ofstream(mount / name) << words;
  };
  const auto limit_for = [&](const char* membership) {
    put("membership", membership);
    return la::detail::control_group_limit(mount / "membership", mount);
  };
  put("job/memory.max", "5000\n");
  put("job/step/memory.max", "max\n");
  put("memory/memory.limit_in_bytes", "7000\n");
  BOOST_TEST(limit_for("0::/job/step\n") == 5000);
  BOOST_TEST(limit_for("5:cpu,cpuacct:/job\n4:memory:/docker/unseen\n") == 7000);
  BOOST_TEST(limit_for("0::/\n") == std::numeric_limits<la::Index>::max());
  fs::remove_all(mount);
}

BOOST_AUTO_TEST_SUITE_END()
