#include "mpi/partition.hpp"
#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(containers)

BOOST_AUTO_TEST_CASE(partitions_know_their_ranges) {
  const la::Partition rows(MPI_COMM_WORLD, own_rank() + 1);
  BOOST_TEST(rows.size() == rank_count() * (rank_count() + 1) / 2);
  BOOST_TEST(rows.first() == own_rank() * (own_rank() + 1) / 2);
  BOOST_TEST(rows.owner(rows.first()) == own_rank());
  BOOST_TEST(rows.owner(rows.size() - 1) == rank_count() - 1);
  BOOST_TEST((rows == la::Partition(MPI_COMM_WORLD, own_rank() + 1)));
  BOOST_TEST(la::Partition::even(MPI_COMM_WORLD, 3 * rank_count() + 1).local_size() ==
             (own_rank() == 0 ? 4 : 3));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_known_system_with_empty_ranks, T, Types) {
  const la::Partition rows = uneven(3);
  const auto a = distribute(Of<T>::sparse(known({{4, 0, 1}, {0, 3, 0}, {2, 1, 5}})), rows, rows);
  const la::DistributedVector<T> x = spread<T>(column({1, 2, 3}), rows);
  BOOST_TEST(has_part_of(a * x, column({7, 6, 19})));
  BOOST_TEST(matches(dot(x, x), 14));
  // Regularised factors come from MUMPS, whose stand-in for MPI mustn't meet the real one.
  for (const la::Method& method :
       {la::Method(), la::lu(), la::lu({.regularize = true}), la::gmres(), la::bicgstab()})
    BOOST_TEST(has_part_of(solve(solver(a, method), a * x), column({1, 2, 3}), 1e-4));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(element_wise_statements_and_reductions, T, Types) {
  const la::Partition rows = uneven(101);
  const Reference rx = Of<T>::random(101);
  const Reference ry = Of<T>::random(101);
  la::DistributedVector<T> x = spread<T>(rx, rows);
  const la::DistributedVector<T> y = spread<T>(ry, rows);
  const Reference sizes = rx.cwiseAbs().template cast<Number>();
  BOOST_TEST(has_part_of(2 * x - hadamard(exp(x), y) + 1,
                         ((2 * rx - Reference(rx.array().exp() * ry.array())).array() + 1).matrix()));
  BOOST_TEST(has_part_of(x / norm(x), rx / rx.norm()));
  BOOST_TEST(close(host(dot(x, y + x)), rx.adjoint() * (ry + rx), 100 * epsilon<T>));
  BOOST_TEST(matches(sum(x + 2), rx.sum() + 202.0));
  BOOST_TEST(matches(norm(x, la::Norm::one), sizes.sum()));
  BOOST_TEST(matches(norm(x, la::Norm::inf), sizes.real().maxCoeff()));
  BOOST_TEST(matches(max(real(x) - 9), rx.real().maxCoeff() - 9));
  BOOST_TEST(matches(min(abs(x) + 9), sizes.real().minCoeff() + 9));
  BOOST_TEST(count(real(x) > 0) == (rx.real().array() > 0).count());
  BOOST_TEST((all_of(abs(x) < 99) && !all_of(real(x) > 0) && !any_of(isnan(x))));

  const T* storage = x.local().data();
  const auto lazy = x + y;
  x -= y;
  x *= 3;
  BOOST_TEST(x.local().data() == storage);
  BOOST_TEST(has_part_of(lazy, 3 * rx - 2 * ry));
  la::DistributedVector<T> copy = x;
  copy.fill(5);
  BOOST_TEST(has_part_of(x, 3 * (rx - ry)));
  BOOST_TEST(
      matches(gather(copy + x), own_rank() == 0 ? Reference((3 * (rx - ry)).array() + 5) : Reference(0, 1)));
}

BOOST_AUTO_TEST_CASE(norms_keep_their_range_and_nan_spreads) {
  const la::Partition rows = la::Partition::even(MPI_COMM_WORLD, 16);
  for (const double size : {1e-200, 1e200})
    BOOST_TEST(matches(norm(la::DistributedVector<double>(rows, size)), 4 * size));
  const la::DistributedVector<double> x(rows, is_last_rank() ? test::nan : 1);
  BOOST_TEST((std::isnan(max(x).value()) && std::isnan(min(x).value()) && std::isnan(norm(x).value())));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_of_any_shape, T, Types) {
  for (const auto& [height, width] : {std::pair{60, 45}, {7, 90}, {1, 1}, {0, 5}, {5, 0}}) {
    const la::Partition rows = uneven(height);
    const la::Partition cols = uneven(width, 1);
    const Reference ra = Of<T>::random(height, width, 0.15);
    const Reference rx = Of<T>::random(width);
    const Reference ry = Of<T>::random(height);
    const auto a = distribute(Of<T>::sparse(ra), rows, cols);
    const auto x = distribute(Of<T>::vector(rx), cols);
    const auto y = distribute(Of<T>::vector(ry), rows);
    BOOST_TEST((a.rows() == height && transpose(a).rows() == width && a.nnz() == (ra.array() != 0).count()));
    BOOST_TEST(has_part_of(y - 2 * a * (x + x), ry - 4 * ra * rx));
    BOOST_TEST(has_part_of(transpose(a) * y, ra.transpose() * ry));
    BOOST_TEST(has_part_of(adjoint(a) * (-a * x), -ra.adjoint() * ra * rx));
    BOOST_TEST(has_part_of(adjoint(transpose(a)) * (Number(0, 1) * x), Number(0, 1) * ra.conjugate() * rx));
    BOOST_TEST(matches(gather(a), own_rank() == 0 ? ra : Reference(0, 0)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(assembly_from_any_rank, T, Types) {
  const la::Partition rows = uneven(30);
  const Reference ra = Of<T>::random(30, 30, 0.2);
  const Reference rx = Of<T>::random(30);
  // Each entry is named twice, by ranks that have nothing to do with its row.
  const la::Triplets<T> whole = Of<T>::sparse(ra).to_coo();
  la::Triplets<T> own;
  for (std::size_t k = own_rank(); k < 2 * whole.values.size(); k += rank_count()) {
    own.rows.push_back(whole.rows[k / 2] + 1);
    own.cols.push_back(whole.cols[k / 2] + 1);
    own.values.push_back(whole.values[k / 2]);
  }
  la::DistributedVector<T> x = spread<T>(rx, rows);
  BOOST_TEST(has_part_of(la::DistributedMatrix<T>::from_triplets(rows, rows, own.rows, own.cols, own.values,
                                                                 la::IndexBase::one) *
                             x,
                         2 * ra * rx));
  const la::CompressedArrays<T> csr = Of<T>::sparse(own_rows(ra, rows)).to_csr();
  x = la::DistributedMatrix<T>::from_csr(rows, rows, csr.offsets, csr.indices, csr.values) * x;
  BOOST_TEST(has_part_of(x, ra * rx));
}

BOOST_AUTO_TEST_CASE(global_indices_have_64_bits) {
  const la::Partition rows(MPI_COMM_WORLD, 1);
  const la::Partition cols(MPI_COMM_WORLD, 2'000'000'000);
  const la::Index last = cols.size() - 1;
  const auto a =
      la::DistributedMatrix<float>::from_triplets(rows, cols, {0, 0}, {last, last - own_rank()}, {1, 1});
  BOOST_TEST((a.cols() == la::Index{2'000'000'000} * rank_count() && cols.owner(last) == rank_count() - 1));
  BOOST_TEST(a.nnz() == rank_count());
}

BOOST_AUTO_TEST_CASE(a_product_sends_only_its_halo) {
  const auto a = distribute(laplacian(24), MPI_COMM_WORLD);
  la::DistributedVector<double> x(a.col_partition(), 1);
  la::detail::Traffic& traffic = state_of(a.row_partition())->communicator->traffic = {};
  x = a * x;
  const int neighbours = (own_rank() > 0 ? 1 : 0) + (is_last_rank() ? 0 : 1);
  BOOST_TEST(traffic.messages == neighbours);
  BOOST_TEST(traffic.bytes == neighbours * 24 * 8);
}

BOOST_AUTO_TEST_CASE(the_communicator_is_a_copy) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, 0, &half);
  int stray = 0;
  int was_caught = 0;
  MPI_Request listening = MPI_REQUEST_NULL;
  MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &listening);
  const auto a = distribute(line_laplacian(20), half);
  const la::DistributedVector<double> ones(a.col_partition(), 1);
  BOOST_TEST(matches(sum(a * ones), 2));
  MPI_Test(&listening, &was_caught, MPI_STATUS_IGNORE);
  BOOST_TEST(was_caught == 0);
  MPI_Cancel(&listening);
  MPI_Wait(&listening, MPI_STATUS_IGNORE);
  MPI_Comm_free(&half);
  BOOST_TEST(matches(sum(a * ones), 2));
}

BOOST_AUTO_TEST_CASE(views_and_expressions_follow_their_operands) {
  const auto a = distribute(la::SparseMatrix<double>::identity(9), MPI_COMM_WORLD);
  la::DistributedVector<double> x(a.row_partition(), 1);
  la::Scalar<double> s = 1;
  const auto own = x.local();
  const auto kept = 2 * s * a * x;
  x = la::DistributedVector<double>(3 * x);
  s = 5;
  BOOST_TEST(matches(own, Reference(Reference::Constant(own.size(), 1, 3))));
  BOOST_TEST(has_part_of(kept, Reference::Constant(9, 1, 30)));
}

BOOST_AUTO_TEST_SUITE_END()
