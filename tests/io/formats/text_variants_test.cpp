// Edge lists, AmgX's files, and text as people and spreadsheets save it.
#include <sstream>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(text_variants)

namespace {

template <class T = double>
la::SparseMatrix<T> edges_in(const std::string& file, const la::EdgeOptions& options = {}) {
  return la::read_edges<T>(std::istringstream(file), options);
}

template <class T = double>
la::SparseMatrix<T> matrix_in(const std::string& file) {
  return la::read_sparse<T>(std::istringstream(file));
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(edge_lists_from_snap, T, Types) {
  const std::string snap =
      "# Undirected graph\n# Nodes: 3 Edges: 4\n# FromNodeId\tToNodeId\n0\t3\n3\t0\n1\t3\n1\t1\n0\t3\n";
  BOOST_TEST(matches(edges_in<T>(snap), known({{0, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 0, 0}, {1, 0, 0, 0}})));
  BOOST_TEST(matches(edges_in<T>(snap, {.symmetric = true}),
                     known({{0, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 0, 0}, {1, 1, 0, 0}})));
  BOOST_TEST(matches(
      edges_in<T>("1 2 0.5\n2 1 0.5\n3 1 2\n3 3 7\n", {.symmetric = true, .base = la::IndexBase::one}),
      known({{0, 0.5, 2}, {0.5, 0, 0}, {2, 0, 7}})));
  BOOST_TEST(matches(edges_in<T>("0 1 1217567877\n", {.weighted = false}), known({{0, 1}, {0, 0}})));
  BOOST_TEST(edges_in<T>("source,target\n", {.nodes = 5}).rows() == 5);
  BOOST_TEST(matches(edges_in<T>("# ToNodeId\tFromNodeId\n1\t0\n"), known({{0, 1}, {0, 0}})));
  BOOST_TEST(throws<la::ParseError>([] { edges_in<T>(""); }, "the file is empty"));
}

BOOST_AUTO_TEST_CASE(edge_lists_from_spreadsheets) {
  for (const char* file :
       {"0 1 2.5\n1 0 4", "0,1,2.5\r\n1,0,4\r\n", "0;1;2.5\r1;0;4\r", "0|1|2.5\n1|0|4\n",
        "0\t\t1  2.5 # a note\n1\t\t0  4\n",
        "\xef\xbb\xbf\"Source\",\"Target\",\"Weight\"\n\"0\",\"1\",\"2.5\"\n\"1\",\"0\",\"4\"\n",
        "Roads, 2024 survey,\n,,\nFROM,TO,KM\n0, 1, 2.5\n,,\n\n1.0,0.0,4e0\n",
        "sep=;\nweight;target;source\n2.5;1;0\n4;0;1\n", ",source,target,weight\n0,0,1,2.5\n1,1,0,4\n",
        "from to cost\n1 0 1 2.5\n2 1 0 4\n", ",0,1,2.5,,\n,1,0,4,,\n",
        "Source,Target,Type,Id,Label,Weight\n0,1,Directed,7,,2.5\n1,0,Directed,8,\"a, b\",4\n"})
    BOOST_TEST(matches(edges_in(file), known({{0, 2.5}, {4, 0}})), file);
}

BOOST_AUTO_TEST_CASE(doubtful_edge_lists_are_refused) {
  for (const auto& [file, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"0;1;2,5\n", ":1: the weight is '2,5', which isn't a number; the decimal mark is a point"},
           {"1,234 5,678\n1 2\n", ":1: '1,234 5,678' may be a title or a damaged row"},
           {"0 1\n1 2 3\n", ":2: the line has 3 fields"},
           {"0,1,2\n1,,2\n", ":2: the line has 2 fields"},
           {"0 1 2 3\n", "name the columns"},
           {"ann,3\n1,2\n", "nodes must be numbers"},
           {"ann,bob\nbob,cy\n", "no line starts with two node numbers"},
           {"0 1\nTotal 1\n", ":2: the node is 'Total'"},
           {"0 -1\n", "the node -1 is outside"},
           {"0 1.5\n", "isn't a 64-bit integer"},
           {"0 2000000000\n", "unlisted_elements"},
           {"source,target\n0,1\n#N/A,2\n2,0\n", ":3: the node is '#N/A'"},
           {"id,p,q\n0,5,6\n", ":1: 'id,p,q' doesn't say which columns are the nodes"},
           {"2 2 3\n1 1 4\n2 1 1\n2 2 5\n", ":1: '2 2 3' may be an edge, or give the sizes"},
           {"%%MatrixMarket matrix coordinate real general\n", "read_sparse"}})
    BOOST_TEST(throws<la::ParseError>([&, &text = file] { edges_in(text); }, words));
  BOOST_TEST(
      throws<la::ParseError>([] { edges_in("0 1 2\n1 0 3\n", {.symmetric = true}); }, "different weights"));
  BOOST_TEST(throws<la::ParseError>([] { matrix_in("0 1\n1 2\n"); }, "read_edges"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(headings_and_size_lines, T, Types) {
  BOOST_TEST(matches(edges_in<T>("id,v,u\n0,1,0\n1,1,1\n"), known({{0, 1}, {0, 1}})));
  const std::string sized = "3 3 2\n1 1 4\n2 1 5\n";
  BOOST_TEST(matches(edges_in<T>(sized, {.base = la::IndexBase::one, .heading = true}),
                     known({{4, 0, 0}, {5, 0, 0}, {0, 0, 0}})));
  BOOST_TEST(matches(edges_in<T>(sized, {.base = la::IndexBase::one, .heading = false}),
                     known({{4, 0, 0}, {5, 0, 0}, {0, 0, 2}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(plain_tables, T, Types) {
  BOOST_TEST(matches(la::read_vector<T>(std::istringstream("1.5\n2.5\n3\n")), column({1.5, 2.5, 3})));
  BOOST_TEST(matches(matrix_in<T>("x;y\r\n2;-1\r\n0;0.5\r\n"), known({{2, -1}, {0, 0.5}})));
  const std::string years = "2019,2020\n1,2\n";
  BOOST_TEST(matches(la::read_dense<T>(std::istringstream(years), la::Layout::col_major, {.heading = true}),
                     known({{1, 2}})));
  BOOST_TEST(throws<la::ParseError>([] { matrix_in<T>("1 -2\n3\n"); }, ":2: the line has 1 value"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(harwell_boeing_files, T, Types) {
  const std::string file =
      "A title\n 5 1 1 2 1\nRSA 2 2 3 0\n(3I1) (3I1) (1P,2D8.1) (2F4.1)\nF 1 0\n"
      "134\n122\n 4.0D+00-1.0D 00\n    25.0\n 1.5-2.5\n";
  BOOST_TEST(matches(matrix_in<T>(file), known({{4, -1}, {-1, 2.5}})));
  BOOST_TEST(matches(la::read_vector<T>(std::istringstream(file)), column({1.5, -2.5})));
}

BOOST_AUTO_TEST_CASE(matrix_market_through_a_spreadsheet) {
  for (const char* file :
       {"%%MatrixMarket matrix coordinate real general,,\n% a, b,,\n,,\n2,2,2\n1,2,2.5\n,,\n2,1,4\n",
        "My matrix\n\n%%MATRIXMARKET;MATRIX;COORDINATE;REAL;GENERAL\r\n2;2;2;;\r\n1;2;2.5;;\r\n2;1;4E0;;\r\n",
        "\"%%MatrixMarket matrix array real general\"\n\"2\"|\"2\"\n0|\n4|\n\"2.5\"|\n0|\n"})
    BOOST_TEST(matches(matrix_in(file), known({{0, 2.5}, {4, 0}})), file);
  BOOST_TEST(throws<la::ParseError>(
      [] { matrix_in("%%MatrixMarket matrix coordinate real general\n1;1;1\n1;1;2,5\n"); }, "decimal mark"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(amgx_files, T, Types) {
  const std::string banner = "%%MatrixMarket matrix coordinate real general\n";
  const std::string whole =
      banner +
      "%%AMGX 2 2 base0 diagonal rhs solution sorted\n4 4 1\n0 3 9\n1 2 3 4\n5 6\n7 8\n4\n1\n2\n3\n4\n0\n";
  BOOST_TEST(matches(matrix_in<T>(whole), known({{1, 2, 0, 9}, {3, 4, 0, 0}, {0, 0, 5, 6}, {0, 0, 7, 8}})));
  BOOST_TEST(matches(la::read_vector<T>(std::istringstream(whole)), column({1, 2, 3, 4})));
  BOOST_TEST(matches(matrix_in<T>("%%NVAMG base0\n" + banner + "1 2 1\n0 1 5\n"), known({{0, 5}})));
  BOOST_TEST(throws<la::ParseError>([&] { matrix_in<T>(whole.substr(0, whole.size() - 4)); },
                                    "3 of the 4 values of the right-hand side"));
  BOOST_TEST(throws<la::ParseError>([&] { matrix_in<T>(whole + "1\n"); }, "goes on after"));
}

// The vector starts inside one of several parts that threads parse.
BOOST_AUTO_TEST_CASE(a_large_amgx_file) {
  constexpr int size = 150'000;
  std::string file = "%%MatrixMarket matrix coordinate real general\n%%AMGX rhs\n150000 150000 150000\n";
  for (int row = 1; row <= size; ++row) file += std::to_string(row) + " " + std::to_string(row) + " 2\n";
  file += "150000\n";
  for (int row = 1; row <= size; ++row) file += row % 3 == 0 ? "1\n" : "1 ";
  BOOST_TEST(matches(sum(matrix_in(file) * la::read_vector<double>(std::istringstream(file))), 2 * size));
}

BOOST_AUTO_TEST_SUITE_END()
