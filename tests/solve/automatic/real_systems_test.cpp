// Real matrices whose behaviour under SciPy's solvers is known.
#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(real_systems, *boost::unit_test::precondition(has_data))

namespace {

template <class T>
struct FileSystem {
  explicit FileSystem(const std::string& name)
      : a(la::read_sparse<T>(data_folder() + "/matrices/" + name + ".mtx")),
        exact(ramp(a.rows())),
        rb(times(reference_of(a), exact)),
        b(Of<T>::vector(rb)) {}

  double residual(const la::Vector<T>& x) const {
    return Reference(rb - times(reference_of(a), host(x))).norm() / rb.norm();
  }

  la::SolveReport iterate(const la::Method& method,
                          const la::Preconditioner& preconditioner = la::jacobi()) const {
    la::Vector<T> x(a.rows());
    la::SolveReport report = solver(a, method, preconditioner).improve(x, b);
    BOOST_TEST(report.converged() == (residual(x) <= 1e-8));
    return report;
  }

  la::SparseMatrix<T> a;
  Reference exact;
  Reference rb;
  la::Vector<T> b;
};

void for_file(const std::string& name, const auto& check) {
  BOOST_TEST_CONTEXT(name) {
    if (name == "mhd1280b" || name == "young1c" || name == "qc324") {
      check(FileSystem<std::complex<double>>(name));
    } else {
      check(FileSystem<double>(name));
    }
  }
}

void check_count(const std::string& name, const la::Method& method, double expected, double share) {
  for_file(name, [&](const auto& system) {
    const la::SolveReport report = system.iterate(method);
    BOOST_TEST(report.converged());
    BOOST_TEST(std::abs(static_cast<double>(report.iterations) - expected) <= share * expected,
               report.iterations << " iterations");
  });
}

}  // namespace

// The counts are for a test of the residual alone, which an rtol asks for.
BOOST_AUTO_TEST_CASE(iteration_counts) {
  for (const auto& [name, count] :
       {std::pair{"mhd1280b", 47}, {"bcsstk16", 194}, {"nos3", 215}, {"1138_bus", 886}})
    check_count(name, la::cg({.rtol = 1e-8}), count, 0.1);
  for (const auto& [name, count] : {std::pair{"add32", 66}, {"sherman5", 379}, {"orsirr_1", 427}})
    check_count(name, la::gmres({.rtol = 1e-8}), count, 0.3);
  check_count("young1c", la::bicgstab({.rtol = 1e-8}), 650, 0.5);
  for (const char* name : {"west0479", "bayer10"})
    for_file(name, [](const auto& system) {
      BOOST_TEST(!system.iterate(la::gmres({.max_iterations = 300}), {}).converged());
    });
}

// A residual of 1e-8 leaves an error of a tenth in it.
BOOST_AUTO_TEST_CASE(a_named_method_refines_a_matrix_of_high_contrast) {
  for_file("mhd1280b", [](const auto& system) {
    BOOST_TEST(close(host(solve(solver(system.a, la::cg(), la::jacobi()), system.b)), system.exact, 1e-6));
  });
}

BOOST_AUTO_TEST_CASE(the_default_solves_what_is_not_singular) {
  for (const std::string name : {"mhd1280b", "bcsstk16", "nos3", "1138_bus", "add32", "sherman5", "orsirr_1",
                                 "young1c", "west0479", "bayer10", "qc324", "bips98_606"}) {
    for_file(name, [&](const auto& system) {
      const auto x = eval(solve(system.a, system.b));
      BOOST_TEST(system.residual(x) <= 1e-8);
      if (name == "bips98_606") BOOST_TEST(close(host(x), system.exact, 1e-4));
      const auto factored = solver(system.a, la::lu());
      BOOST_TEST(system.residual(solve(factored, system.b)) <= 1e-14);
      BOOST_TEST(close(host(adjoint(system.a) * solve(adjoint(factored), adjoint(system.a) * x)),
                       host(adjoint(system.a) * x), 1e-9));
    });
  }
}

BOOST_AUTO_TEST_CASE(the_default_refuses_what_is) {
  for (const char* name : {"zenios", "ca-CondMat", "luxembourg_osm", "p2p-Gnutella31", "bcsstk33", "rajat01",
                           "fidap_ex6", "plsk1919"})
    for_file(name, [](const auto& system) {
      BOOST_TEST(throws<la::SingularError>([&] { eval(solve(system.a, system.b)); }, "singular"));
      BOOST_TEST(throws<la::SingularError>([&] { solver(system.a, la::lu()); }, "singular"));
    });
}

BOOST_AUTO_TEST_CASE(rounding_doesnt_decide_whether_it_is_refused) {
  const FileSystem<double> system("fidap_ex6");
  for (const double factor : {1.1, 1.3, 1.7, 1.9, 2.3, 3.0})
    BOOST_TEST(throws<la::SingularError>([&] { solver(factor * system.a, la::lu()); }, "singular"));
}

BOOST_AUTO_TEST_SUITE_END()
