#include <sstream>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(matrix_market)

namespace {

template <class T = double>
la::SparseMatrix<T> parse(const std::string& kind, const std::string& body) {
  std::istringstream in("%%MatrixMarket matrix coordinate " + kind + body);
  return la::read_sparse<T>(in);
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(symmetries_and_spellings, T, Types) {
  BOOST_TEST(matches(parse<T>("real skew-symmetric", "\n2 2 1\n2 1 5\n"), known({{0, -5}, {5, 0}})));
  BOOST_TEST(matches(parse<T>("integer symmetric", "\n2 2 2\n1 1 4\n2 1 7"), known({{4, 7}, {7, 0}})));
  BOOST_TEST(matches(parse<T>("PATTERN General", "\r\n% note\r\n\r\n 1\t2 2\r1 2\r1 2 % again\r\n"),
                     known({{0, 2}})));
  BOOST_TEST(matches(
      parse<T>("real general", "\n1 6 6\n1 1 .25\n1 2 -.5\n1 3 +3.\n1 4 1E+2\n1 5 1.5D+2\n1 6 1e-400\n"),
      known({{0.25, -0.5, 3, 100, 150, 0}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(hermitian, T, ComplexTypes) {
  BOOST_TEST(matches(parse<T>("complex hermitian", "\n2 2 1\n2 1 1 2\n"),
                     known({{0, Number(1, -2)}, {Number(1, 2), 0}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_symmetric_file_lists_each_pair_once, T, Types) {
  BOOST_TEST(matches(parse<T>("float symmetric", "\n3 3 2\n2 1 1\n1 3 2\n"),
                     known({{0, 1, 2}, {1, 0, 0}, {2, 0, 0}})));
  for (const char* kind : {"real symmetric", "real skew-symmetric"})
    BOOST_TEST(
        throws<la::ParseError>([&] { parse<T>(kind, "\n2 2 2\n2 1 1\n1 2 1\n"); }, "both (1, 2) and (2, 1)"));
}

BOOST_AUTO_TEST_CASE(repeated_entries_do_not_justify_a_huge_matrix) {
  std::string body = "\n320000000 1 4000000\n";
  for (int line = 0; line < 4'000'000; ++line) body += "1 1\n";
  BOOST_TEST(throws<la::ParseError>([&] { parse("pattern general", body); }, "for only 1 entries"));
}

BOOST_AUTO_TEST_CASE(padding_after_gzip_data) {
  std::stringstream packed;
  write(packed, Of<double>::sparse(known({{2, 0}, {0, 4}})), la::Compression::gzip);
  BOOST_TEST(matches(la::read_sparse<double>(std::istringstream(packed.str() + std::string(512, '\0'))),
                     known({{2, 0}, {0, 4}})));
}

BOOST_AUTO_TEST_CASE(every_gzip_member_is_checked) {
  std::stringstream packed;
  write(packed, Of<double>::sparse(known({{2, 0}, {0, 4}})), la::Compression::gzip);
  const std::string empty_member = std::string("\x1f\x8b\x08\0\0\0\0\0\0\x03\x03", 11) + std::string(9, '\0');
  std::string bytes = packed.str() + empty_member;
  BOOST_TEST(matches(la::read_sparse<double>(std::istringstream(bytes)), known({{2, 0}, {0, 4}})));
  bytes[packed.str().size() - 8] ^= 1;
  BOOST_TEST(throws<la::ParseError>([&] { la::read_sparse<double>(std::istringstream(bytes)); },
                                    "gzip data is damaged"));
}

BOOST_AUTO_TEST_CASE(arrays_vectors_and_marks) {
  const auto file = [](const std::string& rest) {
    return std::istringstream("\xef\xbb\xbf%%MatrixMarket " + rest);
  };
  BOOST_TEST(matches(la::read_dense<double>(file("matrix array real general\n2 2\n1\n2\n3\n4")),
                     known({{1, 3}, {2, 4}})));
  BOOST_TEST(la::read_sparse<double>(file("matrix array real symmetric\n2 2\n0\n2\n3")).nnz() == 3);
  BOOST_TEST(matches(la::read_sparse<double>(file("matrix array real skew-symmetric\n2 2\n5")),
                     known({{0, -5}, {5, 0}})));
  BOOST_TEST(
      matches(la::read_vector<double>(file("vector coordinate real general\n2 2\n2.0e0 1.5+100\n2 1d100")),
              column({0, 2.5e100})));
  BOOST_TEST(
      throws<la::ParseError>([&] { la::read_vector<double>(file("matrix array real general\n2 2\n")); },
                             ":2: a vector has one row"));
  BOOST_TEST(throws<la::ParseError>(
      [&] { la::read_dense<double>(file("matrix array real general\n2000000000 2000000000\n1")); },
      "ends after 1"));
  const std::string empty = "matrix coordinate real general\n100000 100000 0";
  BOOST_TEST(la::read_sparse<double>(file(empty)).rows() == 100'000);
  BOOST_TEST(throws<la::ParseError>([&] { la::read_dense<double>(file(empty)); }, "unlisted_elements"));
  BOOST_TEST(throws<la::ParseError>([&] { la::read_sparse<double>(file(empty), {.unlisted_elements = 9}); },
                                    "100000 rows"));
}

// Several blocks, each parsed by several threads.
BOOST_AUTO_TEST_CASE(large_files_name_the_right_line) {
  constexpr int count = 400'000;
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    std::string body;
    for (int k = 0; k < count; ++k)
      body += std::to_string(k % 3 + 1) + " " + std::to_string(count - k) + " 2" + end;
    const auto sized = [&](int entries) {
      return std::string(end).append("3 400000 ").append(std::to_string(entries)).append(end).append(body);
    };
    BOOST_TEST(matches(row_sums(parse("real general", sized(count))), column({266'668, 266'666, 266'666})));
    BOOST_TEST(
        throws<la::ParseError>([&] { parse("real general", sized(300'000)); }, ":300003: there are more"));
    BOOST_TEST(throws<la::ParseError>([&] { parse("real general", sized(count + 1) + "1 x 1"); },
                                      ":400003: the column index is 'x'"));
  }
}

// Enough entries for several bands of rows, with duplicates in each.
BOOST_AUTO_TEST_CASE(large_shuffled_files_add_up_duplicates) {
  constexpr int size = 300;
  constexpr int count = 120'000;
  for (const bool is_pattern : {false, true}) {
    Reference expected = Reference::Zero(size, size);
    std::string body = "\n300 300 120000\n";
    for (int k = 0; k < count; ++k) {
      const la::Index row = random_below(size);
      const la::Index col = random_below(row + 1);
      expected(col, row) = expected(row, col) += is_pattern ? 1 : k % 7;
      body += std::to_string(row + 1) + " " + std::to_string(col + 1);
      body += is_pattern ? "\n" : " " + std::to_string(k % 7) + "\n";
    }
    BOOST_TEST(matches(parse(is_pattern ? "pattern symmetric" : "real symmetric", body), expected));
  }
}

BOOST_AUTO_TEST_CASE(indices_of_every_length) {
  std::string body = "\n1 2147483647 13\n+1 0000000000000000000002\n001 00000003\n1\t2147483647\n";
  std::vector<la::Index> expected{0, 1, 2};
  for (const la::Index col : {1, 98, 909, 7654, 10000, 987654, 9999999, 12345678, 987654321, 1000000000}) {
    body += "1 " + std::to_string(col) + "\n";
    if (col > 1) expected.push_back(col - 1);
  }
  expected.push_back(2147483646);
  BOOST_TEST(parse("pattern general", body).to_csr().indices == expected);
  for (const std::string word : {"12:45678", "1234567/", "12\xb3", "18446744073709551617"}) {
    BOOST_TEST(throws<la::ParseError>([&] { parse("pattern general", "\n9 9 1\n1 " + word + "\n% padding"); },
                                      "isn't a 64-bit integer"));
  }
}

BOOST_AUTO_TEST_CASE(errors_name_the_line_and_cause) {
  const auto refused = [](const char* kind, const char* body, const char* words) {
    return throws<la::ParseError>([&] { parse<float>(kind, body); }, words);
  };
  BOOST_TEST(refused("real general", "\n2 2 2\n1 1 1\n", ":3: the file ends after 1 of its 2 entries"));
  BOOST_TEST(refused("real general", "\n2 2 999999999999\n1 1 1\n", "ends after 1"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 1 1\n2 2 1\n", ":4: there are more"));
  BOOST_TEST(refused("real general", "\n2 2 1\n0 1 1\n", "counts from 1"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 3 1\n", "column index 3"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 1 1,5\n", "'1,5'"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 1 1 2\n", "goes on with '2'"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 1\n", "value is missing"));
  BOOST_TEST(refused("real general", "\n2 2 1\n1 1 1e60\n", "range of float"));
  BOOST_TEST(refused("real general", "\n-2 2 0\n", "negative"));
  BOOST_TEST(refused("real symmetric", "\n2 3 0\n", "symmetry"));
  BOOST_TEST(refused("complex general", "\n1 1 0\n", "std::complex"));
  BOOST_TEST(refused("quaternion general", "\n1 1 0\n", "'quaternion'"));
  BOOST_TEST(throws<la::ParseError>([] { la::read_sparse<double>(std::string_view("no-such-file.mtx")); },
                                    "no-such-file.mtx: can't open"));
}

BOOST_AUTO_TEST_SUITE_END()
