#include <sys/resource.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/patterns.hpp"

namespace fs = std::filesystem;

struct Folder {
  Folder() {
    std::string name = fs::temp_directory_path() / "lacuna-XXXXXX";
    BOOST_TEST_REQUIRE(mkdtemp(name.data()) != nullptr);
    path = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  fs::path path;
};

namespace {

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(writing, Folder)

BOOST_AUTO_TEST_CASE_TEMPLATE(values_survive_exactly, T, Types) {
  using Limits = std::numeric_limits<la::Real<T>>;
  const std::vector<T> values{number<T>(0.1, 1.0 / 3), Limits::max(),       Limits::denorm_min(),
                              number<T>(-0.0, -0.0),   -Limits::infinity(), Limits::quiet_NaN()};
  const la::Matrix<T> dense(2, 3, values);
  const auto sparse = la::SparseMatrix<T>::from_csr(3, 9, {0, 2, 2, 6}, {0, 8, 1, 2, 3, 4}, values);
  for (const char* name : {"a.mtx", "a.mtx.gz", "a.mtx.bz2", "a.mtx.xz", "a.mtx.zst", "a.mtx.zip"}) {
    write(path / name, dense);
    BOOST_TEST(same_bits(la::read_dense<T>(path / name, la::Layout::col_major).to_host(), values));
    write(path / name, la::Vector<T>(values));
    BOOST_TEST(same_bits(la::read_vector<T>(path / name).to_host(), values));
    write(path / name, sparse);
    const la::Triplets<T> read = la::read_sparse<T>(path / name).to_coo();
    BOOST_TEST((same_bits(read.values, values) && read.rows == sparse.to_coo().rows &&
                read.cols == sparse.to_coo().cols));
  }
  for (const auto& [ending, first] :
       {std::pair("gz", 0x1f), {"bz2", 'B'}, {"xz", 0xfd}, {"zst", 0x28}, {"zip", 'P'}})
    BOOST_TEST(std::ifstream(path / (std::string("a.mtx.") + ending)).get() == first);
}

BOOST_AUTO_TEST_CASE(the_text_ignores_the_locale) {
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  std::stringstream text;
  write(text, 0.5 * la::SparseMatrix<double>::from_triplets(2000, 1, {1500}, {0}, {3}));
  const double value = la::read_vector<double>(text)(1500);
  std::locale::global(before);
  BOOST_TEST(text.str() == "%%MatrixMarket matrix coordinate real general\n2000 1 1\n1501 1 1.5\n");
  BOOST_TEST(value == 1.5);
}

BOOST_AUTO_TEST_CASE(large_compressed_streams) {
  const Pair<double> a(banded(20'000, 500));
  std::stringstream packed;
  write(packed, a.matrix, la::Compression::gzip);
  BOOST_TEST(same_sparse(la::read_sparse<double>(packed), a.reference));
  std::string bytes = packed.str();
  BOOST_TEST(throws<la::ParseError>(
      [&] { la::read_sparse<double>(std::istringstream(bytes.substr(0, bytes.size() - 3))); },
      "ends too early"));
  bytes[bytes.size() - 6] ^= 1;
  BOOST_TEST(throws<la::ParseError>([&] { la::read_sparse<double>(std::istringstream(bytes)); },
                                    "gzip data is damaged"));
}

BOOST_AUTO_TEST_CASE(a_failed_write_leaves_the_old_file) {
  const fs::path file = path / "old.mtx";
  write(file, la::Vector<double>{1, 2});
  const la::Vector<double> large(100'000, 0.1);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto refused = throws<la::WriteError>([&] { write(file, large); }, "old.mtx: can't write it");
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  BOOST_TEST(refused);
  BOOST_TEST(matches(la::read_vector<double>(file), column({1, 2})));
  BOOST_TEST(std::distance(fs::directory_iterator(path), {}) == 1);
  BOOST_TEST(throws<la::WriteError>([&] { write(path / "none" / "a.mtx", large); }, "can't write it"));
  BOOST_TEST(throws<la::WriteError>([&] { write(std::ofstream(), large); }, "stream failed"));
}

BOOST_AUTO_TEST_CASE(links_and_permissions_stay) {
  write(path / "real.mtx", la::Vector<double>{1});
  fs::permissions(path / "real.mtx", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real.mtx", path / "link.mtx");
  write(path / "link.mtx", la::Vector<double>{2});
  BOOST_TEST(matches(la::read_vector<double>(path / "real.mtx"), column({2})));
  BOOST_TEST(
      (fs::status(path / "real.mtx").permissions() == (fs::perms::owner_read | fs::perms::owner_write)));
}

BOOST_AUTO_TEST_CASE(a_link_may_lead_to_a_new_file) {
  fs::create_directory(path / "runs");
  fs::create_symlink("runs/last.mtx", path / "latest.mtx");
  fs::create_symlink("first.mtx", path / "runs/last.mtx");
  write(path / "latest.mtx", la::Vector<double>{2});
  BOOST_TEST((fs::is_symlink(path / "latest.mtx") && fs::is_symlink(path / "runs/last.mtx")));
  BOOST_TEST(matches(la::read_vector<double>(path / "runs/first.mtx"), column({2})));
  fs::create_symlink("loop.mtx", path / "loop.mtx");
  BOOST_TEST(
      throws<la::WriteError>([&] { write(path / "loop.mtx", la::Vector<double>{2}); }, "can't write it"));
  BOOST_TEST(fs::is_symlink(path / "loop.mtx"));
}

BOOST_AUTO_TEST_CASE(petsc_files_with_two_readings) {
  write(path / "u.petsc", Of<double>::sparse(known({{2, -1}, {0, 3}})));
  BOOST_TEST(matches(la::read_sparse<double>(path / "u.petsc"), known({{2, -1}, {0, 3}})));
  std::ofstream(path / "u.petsc.info") << "-matload_block_size 1\n";
  BOOST_TEST(throws<la::ParseError>([&] { la::read_sparse<double>(path / "u.petsc"); }, "petsc_triangle"));
  BOOST_TEST(
      matches(la::read_sparse<double>(path / "u.petsc", {.petsc_triangle = la::UpperTriangle::symmetric}),
              known({{2, -1}, {-1, 3}})));
  write(path / "v.petsc", la::Vector<double>{1, 2, 3, 4});
  fs::resize_file(path / "v.petsc", 8 + 16);
  BOOST_TEST(throws<la::ParseError>([&] { la::read_vector<double>(path / "v.petsc"); }, "cut short"));
  BOOST_TEST(matches(la::read_vector<double>(path / "v.petsc", {.petsc_values = la::StoredType::float32}),
                     column({1.875, 0, 2, 0})));
}

BOOST_AUTO_TEST_SUITE_END()
