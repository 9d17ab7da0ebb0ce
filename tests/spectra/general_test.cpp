// eigs, svds, and the dense decompositions.
#include "spectra/references.hpp"

BOOST_AUTO_TEST_SUITE(decompositions)

BOOST_AUTO_TEST_CASE_TEMPLATE(eigs_of_random_matrices, T, Types) {
  const Reference ra = dominant<T>(120, false, true);
  const Reference all = eigenvalues(ra);
  const auto check = [&](const la::EigenOptions& options, double (*score)(Number)) {
    const auto [values, vectors, report] = eigs(Of<T>::sparse(ra), 4, options);
    Eigen::VectorXd expected = all.unaryExpr(score);
    std::sort(expected.begin(), expected.end(), std::greater());
    BOOST_TEST(close(host(values).unaryExpr(score).template cast<Number>(), expected.head(4).cast<Number>(),
                     30 * accuracy<T>));
    BOOST_TEST(close(ra * host(vectors), host(vectors) * host(values).asDiagonal(), 10 * accuracy<T>));
    BOOST_TEST(
        close(host(vectors).colwise().norm().template cast<Number>(), Reference::Ones(1, 4), accuracy<T>));
  };
  check({}, [](Number value) { return std::abs(value); });
  check({.which = la::Which::smallest}, [](Number value) { return -value.real(); });
  check({.which = la::Which::nearest, .shift = {3.3, 0.5}},
        [](Number value) { return -std::abs(value - Number(3.3, 0.5)); });
}

BOOST_AUTO_TEST_CASE(eigs_of_a_rotation_and_of_copies) {
  const Reference turned = host(
      eigs(la::Matrix<double>{{0, 2}, {-2, 0}}, 2, {.which = la::Which::nearest, .shift = {0, 1}}).values);
  BOOST_TEST(close(turned, column({{0, 2}, {0, -2}}), 1e-12));
  const auto [values, vectors, report] =
      eigs(kron(la::SparseMatrix<double>::identity(3), line_laplacian(30, 0.1)), 3);
  BOOST_TEST(close(host(values),
                   Reference::Constant(3, 1, 2.1 + 2 * std::sqrt(1.1) * std::cos(std::numbers::pi / 31)),
                   1e-6));
  BOOST_TEST(std::abs(eigs(la::SparseMatrix<double>(100, 100), 2).values(1)) == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(eigs_of_a_pair_and_the_least_singular_values, T, Types) {
  const Reference ra = dominant<T>(70, false, true);
  const Reference rm = dominant<T>(70, true);
  const auto found = eigs(Of<T>::sparse(ra), Of<T>::sparse(rm), 3);
  BOOST_TEST(close(host(abs(found.values)),
                   eigenvalues(inverse_of(rm) * ra).topRows(3).cwiseAbs().template cast<Number>(),
                   10 * accuracy<T>));
  BOOST_TEST(close(host(svds(Of<T>::sparse(ra), 3, {.which = la::Which::smallest}).values),
                   hermitian_eigenvalues(ra.adjoint() * ra).topRows(3).reverse().array().sqrt(),
                   accuracy<T>));
}

BOOST_AUTO_TEST_CASE(eigs_undoes_a_drift) {
  const la::Index size = 700;
  const auto found = eigs(line_laplacian(size, 0.5), 1, {.which = la::Which::nearest});
  BOOST_TEST(close(host(found.values),
                   column({2.5 - 2 * std::sqrt(1.5) * std::cos(std::numbers::pi / (size + 1))}), 1e-8));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(svds_of_either_shape, T, Types) {
  const Reference tall = Of<T>::random(150, 90, 0.1);
  const Reference expected = hermitian_eigenvalues(tall.adjoint() * tall).reverse().topRows(5).array().sqrt();
  for (const Reference& ra : {tall, Reference(tall.adjoint())}) {
    const auto [u, s, v, report] = svds(Of<T>::sparse(ra), 5);
    BOOST_TEST(close(host(s), expected, accuracy<T>));
    BOOST_TEST(close(ra.adjoint() * host(u), host(v) * host(s).asDiagonal(), 10 * accuracy<T>));
    BOOST_TEST(is_orthonormal(u));
    BOOST_TEST(is_orthonormal(v));
  }
}

BOOST_AUTO_TEST_CASE(svds_beyond_the_rank_and_far_down) {
  const auto [u, s, v, report] = svds(Of<double>::sparse(column({1, 2, 2, 0}) * known({{3, 4, 0}})), 2);
  BOOST_TEST(close(host(s), column({15, 0}), 1e-14));
  BOOST_TEST(is_orthonormal(u));
  BOOST_TEST(is_orthonormal(v));
  // The normal equations would lose this one.
  BOOST_TEST(std::abs(svds(la::Matrix<double>{{1, 1}, {1e-10, 0}, {0, 1e-10}}, 2).values(1) / 1e-10 - 1) <
             1e-4);
  BOOST_TEST(close(host(svds(laplacian(10), 3).values), grid_eigenvalues(10).reverse().topRows(3), 1e-8));
  BOOST_TEST(svds(la::SparseMatrix<double>(300, 200), 2).values(0) == 0);
  BOOST_TEST(throws<la::ShapeError>([] { svds(la::SparseMatrix<double>(3, 2), 3); }, "has 2"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_factors_multiply_back, T, Types) {
  const double scale = sizeof(la::Real<T>) == 4 ? 0x1p100 : 0x1p600;
  for (const auto& [rows, cols] : {std::pair{9, 5}, {5, 9}, {1, 1}, {0, 3}}) {
    const Reference rd = Of<T>::random(rows, cols);
    const la::Matrix<T> d = scale * Of<T>::matrix(rd);
    const auto [q, r] = qr(d);
    BOOST_TEST(close(host(q) * host(r) * (1 / scale), rd, accuracy<T>));
    BOOST_TEST((host(r).isUpperTriangular(0) && q.cols() == std::min(rows, cols)));
    BOOST_TEST(is_orthonormal(q));
    const auto [u, s, v] = svd(d);
    BOOST_TEST(close(host(u) * (host(s) * (1 / scale)).asDiagonal() * host(v).adjoint(), rd, accuracy<T>));
    BOOST_TEST(std::ranges::is_sorted(s.to_host(), std::greater()));
    BOOST_TEST(is_orthonormal(u));
    BOOST_TEST(is_orthonormal(v));
  }
  const Reference rh = dominant<T>(12, true, true);
  const auto [w, z] = eigh(Of<T>::matrix(rh));
  BOOST_TEST(close(host(z) * host(w).asDiagonal() * host(z).adjoint(), rh, accuracy<T>));
  BOOST_TEST(std::ranges::is_sorted(w.to_host()));
  BOOST_TEST(is_orthonormal(z));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_values_beside_penalties, T, Types) {
  for (const la::Index size : {3, 8, 40}) {
    const Reference plain = dominant<T>(size, true, true);
    for (const la::Index held : {la::Index{0}, size / 2, size - 1}) {
      Reference penalised = plain;
      penalised(held, held) = 0x1p100;
      std::vector<la::Index> others;
      for (la::Index i = 0; i < size; ++i)
        if (i != held) others.push_back(i);
      const Reference rest = plain(others, others);
      const auto [values, vectors] = eigh(Of<T>::matrix(penalised));
      BOOST_TEST(close(host(values).topRows(size - 1), hermitian_eigenvalues(rest), accuracy<T>));
      BOOST_TEST(is_orthonormal(vectors));
      const auto [u, s, v] = svd(Of<T>::matrix(penalised));
      BOOST_TEST(close(host(s).bottomRows(size - 1),
                       hermitian_eigenvalues(rest * rest).reverse().array().sqrt(), accuracy<T>));
      BOOST_TEST(
          close((host(u) * host(s).asDiagonal() * host(v).adjoint())(others, others), rest, accuracy<T>));
      BOOST_TEST(is_orthonormal(u));
      BOOST_TEST(is_orthonormal(v));
    }
  }
}

// The product of the values is the determinant, which shows an error in any of them.
BOOST_AUTO_TEST_CASE_TEMPLATE(dense_values_in_mixed_units, T, Types) {
  const la::Index size = 31;
  const Reference plain = dominant<T>(size, true);
  Reference units(size, 1);
  for (la::Index i = 0; i < size; ++i) units(i) = std::exp2(2 * (7 * i % size - 15));
  const double expected = hermitian_eigenvalues(plain).real().array().log().sum();
  const auto is_right = [&](const auto& values) {
    return std::abs(host(values).real().array().log().sum() - expected) < 10 * accuracy<T>;
  };
  const Reference both = units.asDiagonal() * plain * units.asDiagonal();
  BOOST_TEST(is_right(eigh(Of<T>::matrix(both)).values));
  for (const Reference& scaled :
       {both, Reference(units.asDiagonal() * plain), Reference(plain * units.asDiagonal())})
    BOOST_TEST(is_right(svd(Of<T>::matrix(scaled)).values));
}

BOOST_AUTO_TEST_CASE(dense_refusals) {
  BOOST_TEST(throws<la::Error>(
      [] {
        eigh(la::Matrix<double>{{1e30, 0, 0}, {0, 1, 5}, {0, 0, 1}});
      },
      "isn't Hermitian"));
  BOOST_TEST(throws<la::Error>([] { eigh(la::Matrix<double>{{1, 2}, {3, 4}}); }, "isn't Hermitian"));
  BOOST_TEST(throws<la::ShapeError>([] { eigh(la::Matrix<double>(2, 3)); }, "must be square"));
  BOOST_TEST(throws<la::Error>([] { svd(la::Matrix<double>{{1, infinity}}); }, "infinity"));
  BOOST_TEST(svd(la::Matrix<double>(3, 2)).values(0) == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tall_products, T, Types) {
  for (const auto& [width, other] : {std::pair{1, 1}, {7, 1}, {37, 1}, {12, 5}}) {
    const Reference rv = Of<T>::random(20'011, width);
    const Reference rw = Of<T>::random(20'011, other);
    const Reference expected = rv.adjoint() * rw;
    for (const la::Layout layout : layouts)
      BOOST_TEST(
          close(host(adjoint(Of<T>::matrix(rv, layout)) * Of<T>::matrix(rw, layout)), expected, accuracy<T>));
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(real_spectra, *boost::unit_test::precondition(has_data))

BOOST_AUTO_TEST_CASE(agree_with_dense_solvers) {
  const auto read = [](const std::string& name) {
    return la::read_sparse<Number>(data_folder() + "/matrices/" + name + ".mtx");
  };
  for (const char* name : {"nos3", "1138_bus"}) {
    const la::SparseMatrix<double> a = real(read(name));
    const Reference all = hermitian_eigenvalues(host(a));
    BOOST_TEST(close(host(eigsh(a, 5).values), all.bottomRows(5), 1e-8));
    BOOST_TEST(close(host(eigsh(a, 5, {.which = la::Which::smallest}).values), all.topRows(5), 1e-7));
  }
  const auto molecule = read("qc324");
  BOOST_TEST(close(host(eigs(molecule, 4).values), eigenvalues(host(molecule)).topRows(4), 1e-6));
  const auto program = read("lp_e226");
  const Reference squares = hermitian_eigenvalues(host(program) * host(program).adjoint()).reverse();
  BOOST_TEST(close(host(svds(program, 6).values), squares.topRows(6).array().sqrt(), 1e-8));
}

BOOST_AUTO_TEST_SUITE_END()
