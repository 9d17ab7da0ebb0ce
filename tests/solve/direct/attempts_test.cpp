// The order of attempts, also for the factorisers that this machine can't run.
#include "solve/direct/attempts.hpp"

#include "support/support.hpp"

namespace {

/// For example, "GPU diagonal LDLT, host partial LU".
std::string attempts_in_words(const std::vector<const la::detail::Factoriser*>& factorisers,
                              la::detail::Symmetry symmetry, bool has_order) {
  constexpr std::array pivotings{" diagonal", " matched", " threshold", " partial"};
  constexpr std::array symmetries{" LU", " complex LDLT", " LDLT", " Cholesky"};
  std::string listed;
  for (const auto& attempt : list_attempts(factorisers, symmetry, has_order)) {
    listed += listed.empty() ? "" : ", ";
    listed += attempt.factoriser->is_on_host ? "host" : "GPU";
    listed += pivotings.at(static_cast<std::size_t>(attempt.variant.pivoting));
    listed += symmetries.at(static_cast<std::size_t>(attempt.variant.symmetry));
  }
  return listed;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(pivoting_attempts)

BOOST_AUTO_TEST_CASE(pivoting_gets_stronger_and_ends_on_the_host) {
  using la::detail::Symmetry;
  const std::vector alone{&la::detail::multifrontal_factoriser};
  const std::vector small{&la::detail::simplicial_factoriser, &la::detail::multifrontal_factoriser};
  const std::vector both{&la::detail::cudss_factoriser, &la::detail::multifrontal_factoriser};
  const std::vector dense_alone{&la::detail::host_dense_factoriser};
  const std::string host_lu = "host threshold LU, host partial LU";
  const std::string host_ldlt = "host threshold LDLT, host partial LDLT";
  BOOST_TEST(attempts_in_words(alone, Symmetry::none, true) == host_lu);
  BOOST_TEST(attempts_in_words(alone, Symmetry::complex_symmetric, true) ==
             "host threshold complex LDLT, host partial LU");
  BOOST_TEST(attempts_in_words(alone, Symmetry::hermitian, true) == host_ldlt);
  BOOST_TEST(attempts_in_words(alone, Symmetry::hermitian, false) == "host partial LDLT");
  BOOST_TEST(attempts_in_words(small, Symmetry::none, false) == "host matched LU, host partial LU");
  BOOST_TEST(attempts_in_words(small, Symmetry::hermitian, true) ==
             "host diagonal LDLT, host threshold LU, host partial LDLT");
  BOOST_TEST(attempts_in_words(both, Symmetry::none, true) == "GPU diagonal LU, GPU matched LU, " + host_lu);
  BOOST_TEST(attempts_in_words(both, Symmetry::none, false) == "GPU matched LU, host partial LU");
  BOOST_TEST(attempts_in_words(both, Symmetry::hermitian, true) ==
             "GPU diagonal LDLT, GPU matched LU, " + host_ldlt);
  BOOST_TEST(attempts_in_words(both, Symmetry::definite, true) ==
             "GPU diagonal Cholesky, host diagonal Cholesky");
  for (const auto& on_host : {alone, small, dense_alone})
    BOOST_TEST(attempts_in_words(on_host, Symmetry::definite, true) == "host diagonal Cholesky");
  for (const Symmetry symmetry : {Symmetry::none, Symmetry::complex_symmetric, Symmetry::hermitian})
    BOOST_TEST(attempts_in_words(dense_alone, symmetry, true) == "host partial LU");
}

BOOST_AUTO_TEST_CASE(factorisers_suit_the_matrix_and_the_device) {
  for (const bool is_dense : {false, true}) {
    const auto chosen = la::detail::factorisers_for(is_dense, true);
    BOOST_TEST_REQUIRE(chosen.size() == 1);
    BOOST_TEST((chosen.front()->is_on_host && chosen.front()->is_dense == is_dense));
  }
  const auto for_dense = la::detail::factorisers_for(true, false);
  BOOST_TEST_REQUIRE(for_dense.size() == 1);
  BOOST_TEST(for_dense.front()->is_on_host == !device().is_cuda());
  BOOST_TEST(la::detail::factorisers_for(false, false).back()->is_on_host);
}

BOOST_AUTO_TEST_SUITE_END()
