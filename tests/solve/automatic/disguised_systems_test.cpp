// An easy system is disguised by scaling, penalties or renumbering. No solver may then give a wrong answer.
#include <random>

#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(disguised_systems)

namespace {

enum class Disguise : std::uint8_t {
  rows,
  columns,
  both_alike,
  both,
  few_rows,
  few_columns,
  penalties,
  shuffled_rows,
  renumbered
};
constexpr int disguises = static_cast<int>(Disguise::renumbered) + 1;

template <class T>
struct Disguised {
  /// The easy matrix is Hermitian and definite for even seeds.
  Disguised(la::Index size, Disguise disguise, unsigned seed)
      : a(dominant<T>(size, seed % 2 == 0)), x(host(steps<T>(size))) {
    std::mt19937 random(seed);
    const double most =
        sizeof(la::Real<T>) == 4 ? 15 : 30;  // Floats can't hold a product of two larger ones.
    const auto scales = [&](double share) -> Eigen::VectorXd {
      std::uniform_real_distribution<double> any(-1, 1);
      return Eigen::VectorXd::NullaryExpr(
          size, [&] { return std::abs(any(random)) < share ? std::pow(10.0, most * any(random)) : 1.0; });
    };
    Eigen::VectorXd rows = Eigen::VectorXd::Ones(size);
    Eigen::VectorXd cols = rows;
    Eigen::PermutationMatrix<Eigen::Dynamic> order(size);
    order.setIdentity();
    std::shuffle(order.indices().begin(), order.indices().end(), random);
    if (disguise == Disguise::rows || disguise == Disguise::both) rows = scales(1);
    if (disguise == Disguise::columns || disguise == Disguise::both) cols = scales(1);
    if (disguise == Disguise::both_alike) rows = cols = scales(1);
    if (disguise == Disguise::few_rows) rows = scales(0.1);
    if (disguise == Disguise::few_columns) cols = scales(0.1);
    for (la::Index i = 0; i < size && disguise == Disguise::penalties; i += 5) a(i, i) += 1e30;
    if (disguise == Disguise::shuffled_rows) a = order * a;
    if (disguise == Disguise::renumbered) a = order * a * order.transpose();
    a = rows.asDiagonal() * a * cols.asDiagonal();
    x = cols.cwiseInverse().asDiagonal() * x;
    b = Of<T>::vector(a * x);
  }

  boost::test_tools::assertion_result is_solved_by(const la::Vector<T>& found) const {
    return each_close(host(found), x, sizeof(la::Real<T>) == 4 ? 5e-3 : 5e-6);
  }

  Reference a;
  Reference x;
  la::Vector<T> b;
};

template <class T, class Check>
void for_each_disguise(la::Index size, unsigned seeds, Check check) {
  for (int disguise = 0; disguise < disguises; ++disguise) {
    for (unsigned seed = 0; seed < seeds; ++seed) {
      BOOST_TEST_CONTEXT("size " << size << ", disguise " << disguise << ", seed " << seed) {
        check(Disguised<T>(size, static_cast<Disguise>(disguise), seed));
      }
    }
  }
}

/// Returns false if it throws.
template <class T>
bool check_unless_refused(const Disguised<T>& system, const la::Method& method,
                          const la::Preconditioner& m = {}) {
  try {
    const la::Vector<T> found = solve(solver(Of<T>::sparse(system.a), method, m), system.b);
    BOOST_TEST(system.is_solved_by(found));
    return true;
  } catch (const la::Error&) {
    return false;
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(iterations_are_right_or_refuse, T, Types) {
  const la::IterationOptions brief{.max_iterations = 200};
  const std::array methods{la::cg(brief), la::minres(brief), la::bicgstab(brief), la::gmres(brief),
                           la::fgmres(brief)};
  const std::array preconditioners{la::Preconditioner(),
                                   la::jacobi(),
                                   la::block_jacobi(4),
                                   la::ilu0(),
                                   la::ic0(),
                                   la::chebyshev(3),
                                   la::amg({.coarsest_size = 4})};
  int solved = 0;
  for_each_disguise<T>(30, 2, [&](const Disguised<T>& system) {
    for (std::size_t k = 0; k < methods.size() * preconditioners.size(); ++k) {
      BOOST_TEST_CONTEXT("method " << k % methods.size() << ", preconditioner " << k / methods.size()) {
        solved +=
            check_unless_refused(system, methods[k % methods.size()], preconditioners[k / methods.size()]);
      }
    }
  });
  BOOST_TEST(solved > 100);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(direct_solves_see_through_it, T, Types) {
  for_each_disguise<T>(40, 4, [](const Disguised<T>& system) {
    BOOST_TEST(system.is_solved_by(solve(Of<T>::sparse(system.a), system.b)));
    BOOST_TEST(check_unless_refused(system, la::lu()));
    check_unless_refused(system, la::cholesky());
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_see_through_it, T, Types) {
  for (const la::Index size : {2, 3, 8, 10, 16, 32, 40, 135}) {
    for_each_disguise<T>(size, size < 100 ? 4 : 1, [](const Disguised<T>& system) {
      const auto blocks = Of<T>::blocks({system.a});
      BOOST_TEST(system.is_solved_by(solve(blockdiag(blocks), system.b)));
      BOOST_TEST(system.is_solved_by(solve(solver(blockdiag(blocks)), system.b)));
      const auto turned = Of<T>::blocks({system.a.transpose()});
      BOOST_TEST(system.is_solved_by(solve(transpose(blockdiag(turned)), system.b)));
      BOOST_TEST(system.is_solved_by(solve(transpose(solver(blockdiag(turned))), system.b)));
    });
  }
}

// Scaling rows by their sizes fails on a few of these.
BOOST_AUTO_TEST_CASE(blocks_with_a_few_scaled_columns) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const Disguised<float> system(16, Disguise::few_columns, seed);
    BOOST_TEST(system.is_solved_by(solve(blockdiag(Of<float>::blocks({system.a})), system.b)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

// Too large to factor, so solve(A, b) iterates.
BOOST_AUTO_TEST_CASE(large_disguised_systems) {
  using Sparse = la::SparseMatrix<double>;
  constexpr la::Index side = 250;
  constexpr la::Index size = side * side;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::vector<double> scales(size);
  std::vector<double> penalties(size);
  for (double& scale : scales)
    scale = std::pow(10.0, std::uniform_real_distribution<double>(-30, 30)(random));
  std::fill_n(penalties.begin(), side, 1e30);
  const la::Vector<double> d(scales);
  const Sparse a = laplacian(side) + Sparse::identity(size);
  const la::Vector<double> x = steps<double>(size);
  const auto finds = [](const Sparse& matrix, const la::Vector<double>& wanted) {
    return each_close(host(solve(matrix, matrix * wanted)), host(wanted), 1e-4);
  };
  BOOST_TEST(finds(diagonal_matrix(d) * a, x));
  BOOST_TEST(finds(a * diagonal_matrix(d), divide(x, d)));
  BOOST_TEST(finds(diagonal_matrix(d) * a * diagonal_matrix(d), divide(x, d)));
  BOOST_TEST(finds(a + diagonal_matrix(la::Vector<double>(penalties)), x));
}
