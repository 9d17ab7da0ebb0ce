// The backward error of every method, against that of Eigen's LU in the same precision.
#include <Eigen/LU>
#include <Eigen/QR>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(block_stability)

namespace {

enum class Difficulty { random, ill_conditioned, badly_scaled, zero_diagonal, triangular };

template <class T>
Reference difficult_block(la::Index n, Difficulty difficulty) {
  Reference a = Of<T>::random(n, n);
  const double spread = sizeof(la::Real<T>) == 4 ? 1e4 : 1e11;
  const auto graded = [&](la::Index i) {
    return std::pow(spread, -static_cast<double>(i) / static_cast<double>(std::max<la::Index>(n - 1, 1)));
  };
  if (difficulty == Difficulty::ill_conditioned) {
    // From an orthogonal matrix, so that it stays clear of singular.
    a = Reference(a.householderQr().householderQ());
    for (la::Index j = 0; j < n; ++j) a.col(j) *= graded(j);
    a = a * (Of<T>::random(n, n) / std::sqrt(n) + 2 * Reference::Identity(n, n));
  } else if (difficulty == Difficulty::badly_scaled) {
    for (la::Index i = 0; i < n; ++i) {
      a.row(i) *= std::pow(graded(random_below(n)), 2) * spread;
      a.col(i) *= graded(random_below(n));
    }
  } else if (difficulty == Difficulty::zero_diagonal && n > 1) {
    a.diagonal().setZero();
  } else if (difficulty == Difficulty::triangular) {
    // Its U is ill-conditioned, which is where Gauss-Jordan elimination leaves a large residual.
    a = Reference(Reference::Identity(n, n) +
                  Reference(a.triangularView<Eigen::StrictlyUpper>()) * (n <= 40 ? 2 : 0.5));
  }
  return host(Of<T>::matrix(a));
}

template <class T>
Reference eigen_solution(const Reference& a, const Reference& b) {
  using Square = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  const std::vector<T> matrix = Of<T>::values(a, la::Layout::col_major);
  const std::vector<T> side = Of<T>::values(b);
  const Eigen::Matrix<T, Eigen::Dynamic, 1> x =
      Square::Map(matrix.data(), a.rows(), a.rows())
          .partialPivLu()
          .solve(Eigen::Matrix<T, Eigen::Dynamic, 1>::Map(side.data(), a.rows()));
  return x.template cast<Number>();
}

double backward_error(const Reference& a, const Reference& x, const Reference& b) {
  return Reference(b - a * x).norm() / (a.norm() * x.norm() + b.norm());
}

template <class T>
void check_size(la::Index n, la::Index count) {
  std::vector<Reference> blocks;
  Reference b(n * count, 1);
  for (la::Index k = 0; k < count; ++k) {
    blocks.push_back(difficult_block<T>(n, static_cast<Difficulty>((k + n) % 5)));
    b.middleRows(k * n, n) = blocks.back() * Of<T>::random(n);
  }
  const auto r = Of<T>::vector(b);
  b = host(r);
  std::vector<Reference> solutions;
  for (const la::Layout layout : layouts) {
    const auto ls = Of<T>::blocks(blocks, layout);
    solutions.push_back(host(solve(blockdiag(ls), r)));
    solutions.push_back(host(solve(solver(blockdiag(ls)), r)));
  }
  for (la::Index k = 0; k < count; ++k) {
    const Reference side = b.middleRows(k * n, n);
    // Uneven rows are scaled first, which favours the small ones over those that this error sees.
    const Eigen::VectorXd scales = blocks[k].cwiseAbs().rowwise().maxCoeff().unaryExpr(
        [](double size) { return std::ldexp(1.0, -std::ilogb(size)); });
    const Reference of_scaled =
        eigen_solution<T>(scales.asDiagonal() * blocks[k], scales.asDiagonal() * side);
    // Their columns are scaled too. Of 400 such blocks the worst had 6.8 epsilons, and 5.6 with cuBLAS.
    const bool is_rescaled = static_cast<Difficulty>((k + n) % 5) == Difficulty::badly_scaled;
    const double allowed =
        4 * std::max({backward_error(blocks[k], eigen_solution<T>(blocks[k], side), side),
                      backward_error(blocks[k], of_scaled, side), (is_rescaled ? 3 : 1) * epsilon<T>});
    for (const Reference& x : solutions)
      BOOST_TEST(backward_error(blocks[k], x.middleRows(k * n, n), side) <= allowed,
                 "block " << k << " of size " << n << " has a backward error of "
                          << backward_error(blocks[k], x.middleRows(k * n, n), side) << ", not " << allowed);
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(every_small_size, T, Types) {
  for (la::Index n = 1; n <= 33; ++n) check_size<T>(n, n <= 4 ? 70 : 15);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_side_of_every_switch, T, Types) {
  for (const la::Index n : {48, 49, 63, 64, 65, 96, 97, 128, 129}) check_size<T>(n, 5);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(by_panels, T, Types) {
  const OwnKernels own;
  const la::Vector<T> r(160);
  BOOST_TEST(contains(explain(r, solve(blockdiag(la::Blocks<T>(1, 160)), r)), "by panels"));
  check_size<T>(160, 5);
  check_size<T>(530, 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(both_vendor_routes, T, Types) {
  const la::ContextScope scope(device().is_cuda() ? la::Context::cuda(0, nullptr, {la::Kernels::vendor})
                                                  : planned_as_h100(la::Kernels::vendor));
  for (const auto& [count, route] : {std::pair{1, "cuSOLVER on several streams"}, {40, "cuBLAS batched"}}) {
    const la::Index n = count == 1 ? 400 : 130;
    const la::Blocks<T> ls(count, n);
    const la::Vector<T> r(count * n);
    BOOST_TEST(contains(explain(r, solve(blockdiag(ls), r)), route));
    check_size<T>(n, count);
  }
}

BOOST_AUTO_TEST_SUITE_END()
