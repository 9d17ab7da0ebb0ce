#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(sparse_containers)

using List = std::vector<la::Index>;

BOOST_AUTO_TEST_CASE_TEMPLATE(every_source_format, T, Types) {
  using Sparse = la::SparseMatrix<T>;
  const Reference expected = known({{0, 7}, {5, 0}});
  const Sparse duplicates = Sparse::from_triplets(2, 2, {1, 0, 1}, {0, 1, 0}, {2, 7, 3});
  BOOST_TEST(matches(duplicates, expected));
  BOOST_TEST(duplicates.nnz() == 2);
  BOOST_TEST(duplicates(1, 0) == T{5});
  BOOST_TEST(duplicates(1, 1) == T{0});
  BOOST_TEST(matches(hadamard(duplicates, duplicates), known({{0, 49}, {25, 0}})));
  BOOST_TEST(matches(
      Sparse::from_csr(2, 2, std::vector<int>{1, 2, 3}, List{2, 1}, {7, 5}, la::IndexBase::one), expected));
  BOOST_TEST(matches(Sparse::from_csc(2, 2, {0, 2, 3}, std::vector<unsigned>{1, 1, 0}, {1, 4, 7}), expected));
  BOOST_TEST(matches(Sparse::from_csr(1, 3, {0, 2}, {2, 0}, {2, 1}) + Of<T>::sparse(known({{10, 20, 30}})),
                     known({{11, 20, 32}})));
  BOOST_TEST(matches(Sparse::identity(2), known({{1, 0}, {0, 1}})));
  BOOST_TEST(matches(Sparse(2, 3), Reference(Reference::Zero(2, 3))));
  BOOST_TEST(Sparse().to_csr().offsets == List{0});
  BOOST_TEST(matches(Sparse::from_triplets(1, 1, {0, 0}, {0, 0}, la::Vector<T>{1, 2}), known({{3}})));

  const std::vector<T> block{1, 2, 3, 4};
  BOOST_TEST(matches(Sparse::from_bsr(2, 4, 2, {0, 1}, {1}, block), known({{0, 0, 1, 2}, {0, 0, 3, 4}})));
  BOOST_TEST(matches(Sparse::from_bsr(2, 4, 2, {0, 1}, {0}, block, la::Layout::col_major),
                     known({{1, 3, 0, 0}, {2, 4, 0, 0}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_target_format, T, Types) {
  using Values = std::vector<T>;
  const auto a = Of<T>::sparse(known({{1, 2, 0, 0}, {0, 3, 0, 0}, {0, 0, 0, 4}, {5, 0, 0, 0}}));
  const auto csr = a.to_csr();
  BOOST_TEST((csr.offsets == List{0, 2, 3, 4, 5} && csr.indices == List{0, 1, 1, 3, 0} &&
              csr.values == Values{1, 2, 3, 4, 5}));
  const auto csc = a.to_csc();
  BOOST_TEST((csc.offsets == List{0, 2, 4, 4, 5} && csc.indices == List{0, 3, 0, 1, 2} &&
              csc.values == Values{1, 5, 2, 3, 4}));
  const auto bsr = a.to_bsr(2);
  BOOST_TEST((bsr.offsets == List{0, 1, 3} && bsr.indices == List{0, 0, 1} &&
              bsr.values == Values{1, 2, 0, 3, 0, 0, 5, 0, 0, 4, 0, 0}));
  BOOST_TEST((a.to_bsr(2, la::Layout::col_major).values == Values{1, 0, 2, 3, 0, 5, 0, 0, 0, 0, 4, 0}));
  BOOST_TEST(throws<la::ShapeError>([&] { a.to_bsr(3); }, "block size 3"));
}

BOOST_AUTO_TEST_CASE(bad_arrays_are_named) {
  using Sparse = la::SparseMatrix<double>;
  BOOST_TEST(throws<la::IndexError>([] { Sparse::from_triplets(2, 2, {0}, {2}, {1}); },
                                    "column index 2 at position 0"));
  BOOST_TEST(throws<la::IndexError>(
      [] {
        Sparse::from_triplets(2, 2, {1, 0}, {1, 1}, {1, 1}, la::IndexBase::one);
      },
      "row index 0 at position 1"));
  BOOST_TEST(throws<la::ShapeError>(
      [] {
        Sparse::from_triplets(2, 2, {0, 1}, {0}, {1});
      },
      "2 row indices, but 1"));
  BOOST_TEST(throws<la::ShapeError>([] { Sparse::from_triplets(2, 2, {0}, {0}, {1, 2}); }, "there are 2"));
  BOOST_TEST(throws<la::ShapeError>([] { Sparse::from_csr(2, 2, {0, 1}, {0}, {1}); }, "3 offsets"));
  BOOST_TEST(throws<la::IndexError>([] { Sparse::from_csr(2, 2, {0, 2, 1}, {0}, {1}); }, "offset 2 is 1"));
  BOOST_TEST(throws<la::IndexError>([] { Sparse::from_csr(1, 2, {1, 2}, {1}, {1}); }, "offset 0 is 1"));
  BOOST_TEST(throws<la::IndexError>([] { Sparse::from_csc(2, 1, {0, 1}, {5}, {1}); }, "row index 5"));
  BOOST_TEST(throws<la::ShapeError>([] { Sparse::from_bsr(2, 2, 2, {0, 1}, {0}, {1, 2, 3}); }, "3 values"));
  BOOST_TEST(throws<la::ShapeError>([] { Sparse(1, la::Index{1} << 31).rows(); }, "2147483648"));
  BOOST_TEST(throws<la::IndexError>([] { Sparse(2, 2)(0, 2); }, "column index 2"));
}

template <class I>
la::detail::Array<I> on_device(const std::vector<I>& values) {
  const auto array = device().array<I>(std::ssize(values));
  device().transfer(array.data(), values.data(), array.size * la::Index{sizeof(I)});
  return array;
}

BOOST_AUTO_TEST_CASE_TEMPLATE(wrapped_csr, T, Types) {
  const auto offsets = on_device<int>({0, 2, 3});
  const auto columns = on_device<la::Index>({0, 1, 1});
  la::Vector<T> values{1, 2, 3};
  const la::Vector<T> x{1, 1};
  auto a = la::wrap_csr(2, 2, 3, offsets.data(), columns.data(), values.data());
  for (int round = 1; round < 20; ++round) {
    values = round * la::Vector<T>{1, 2, 3};
    BOOST_TEST(matches(a * x + transpose(a) * x, column({4.0 * round, 8.0 * round})));
  }

  a.set_format(la::Format::sliced);
  values(la::all) = la::Vector<T>{1, 1, 1};
  a.values_changed();
  BOOST_TEST(matches(a * x, column({2, 1})));
  a = Of<T>::sparse(known({{4, 5}, {0, 6}}));
  BOOST_TEST(matches(values, column({4, 5, 6})));
  BOOST_TEST(matches(a * x, column({9, 6})));
  BOOST_TEST(throws<la::ShapeError>([&] { a = la::SparseMatrix<T>::identity(2); }, "another pattern"));

  const auto unsorted = on_device<int>({1, 0, 1});
  BOOST_TEST(throws<la::IndexError>(
      [&] { la::wrap_csr(2, 2, 3, offsets.data(), unsorted.data(), values.data()); }, "position 1"));
  BOOST_TEST(matches(la::SparseMatrix<T>::from_csr(2, 2, std::span(offsets.data(), 3),
                                                   std::span(unsorted.data(), 3), values),
                     known({{5, 4}, {0, 6}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(same_pattern_keeps_storage, T, Types) {
  auto a = Of<T>::sparse(known({{1, 2}, {0, 3}}));
  const auto storage = [&] {
    const T* address = nullptr;
    a.update_values([&](la::VectorView<T> values) { address = values.data(); });
    return address;
  };
  const T* before = storage();
  const la::SparseMatrix<T> copy = a;
  a *= 2;
  a = a + Of<T>::sparse(known({{0, 1}, {0, 0}}));
  a = a * la::SparseMatrix<T>::identity(2);
  BOOST_TEST(storage() == before);
  BOOST_TEST(matches(a, known({{2, 5}, {0, 6}})));
  BOOST_TEST(matches(copy, known({{1, 2}, {0, 3}})));
}

BOOST_AUTO_TEST_SUITE_END()
