// Each file's results against figures from SciPy.
#include <fstream>
#include <sstream>

#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(real_matrices, *boost::unit_test::precondition(has_data))

namespace {

struct Expected {
  std::string path;
  la::Index rows = 0;
  la::Index cols = 0;
  la::Index nnz = 0;
  double product = 0;
  double adjoint_product = 0;
  double gram = 0;
  la::Index gram_nnz = 0;
};

/// The matrices in a folder that T can hold.
template <class T>
std::vector<Expected> files_in(const std::string& name) {
  const std::string folder = data_folder() + "/" + name + "/";
  std::ifstream table(folder + "expected.tsv");
  std::vector<Expected> files;
  std::string line;
  for (std::getline(table, line); std::getline(table, line);) {
    Expected file;
    std::istringstream(line) >> file.path >> file.rows >> file.cols >> file.nnz >> file.product >>
        file.adjoint_product >> file.gram >> file.gram_nnz;
    file.path = folder + file.path;
    std::string banner;
    std::getline(std::ifstream(file.path), banner);
    if (la::detail::ComplexLike<T> || !contains(banner, "complex")) files.push_back(file);
  }
  BOOST_TEST_REQUIRE(files.size() >= 15);
  return files;
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(match_the_table, T, Types) {
  constexpr bool is_single = sizeof(la::Real<T>) == 4;
  const double tolerance = is_single ? 1e-4 : 1e-12;
  for (const char* folder : {"matrices", "mtx-forms"}) {
    for (const Expected& file : files_in<T>(folder)) {
      BOOST_TEST_CONTEXT(file.path) {
        const auto a = la::read_sparse<T>(file.path);
        BOOST_TEST((a.rows() == file.rows && a.cols() == file.cols && a.nnz() == file.nnz));
        BOOST_TEST(close(host(norm(a * Of<T>::vector(ramp(a.cols())))), column({file.product}), tolerance));
        BOOST_TEST(close(host(norm(adjoint(a) * Of<T>::vector(ramp(a.rows())))),
                         column({file.adjoint_product}), tolerance));
        if (a.rows() * a.cols() < 100) BOOST_TEST(close(host(la::read_dense<T>(file.path)), host(a), 0));
        if (a.cols() == 1) BOOST_TEST(close(host(la::read_vector<T>(file.path)), host(a), 0));
        const la::SparseMatrix<T> gram = a * adjoint(a);
        BOOST_TEST(gram.nnz() == file.gram_nnz);
        if (file.gram < std::numeric_limits<la::Real<T>>::max())
          BOOST_TEST(close(host(norm(gram)), column({file.gram}), tolerance));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(agree_in_every_format, T, Types) {
  const OwnKernels own;
  for (const Expected& file : files_in<T>("matrices")) {
    auto a = la::read_sparse<T>(file.path);
    const SparseReference reference = reference_of(a);
    Reference x = Of<T>::random(a.cols());
    x(0) = test::nan;
    x(a.cols() / 3) = infinity;
    const Reference y = Of<T>::random(a.rows());
    for (const la::Format format : formats) {
      BOOST_TEST_CONTEXT(file.path << ", format " << static_cast<int>(format)) {
        a.set_format(format);
        BOOST_TEST(matches(a * Of<T>::vector(x), times(reference, x)));
        BOOST_TEST(matches(adjoint(a) * Of<T>::vector(y), adjoint_times(reference, y)));
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
