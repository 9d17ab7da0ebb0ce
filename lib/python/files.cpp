// Files and pictures. A path comes as bytes, since it needn't be UTF-8.
#include <sstream>

#include "io/formats/read.hpp"
#include "python/term.hpp"

namespace lacuna::detail::python {
namespace {

std::string path_from(const nb::bytes& path) { return {path.c_str(), path.size()}; }

/// Without a type, the values are doubles, and complex if the file's are.
Term read_file(const nb::bytes& path, Kind kind, std::optional<DType> dtype, Index unlisted_elements,
               std::optional<bool> heading, std::optional<int> petsc_values,
               std::optional<int> petsc_triangle) {
  const Source source(path_from(path));
  const GilRelease released;
  ReadOptions options{unlisted_elements, heading};
  if (petsc_values) options.petsc_values = static_cast<StoredType>(*petsc_values);
  if (petsc_triangle) options.petsc_triangle = static_cast<UpperTriangle>(*petsc_triangle);
  const Request request{kind, dtype.value_or(DType::f64), options, !dtype};
  return kind == Kind::sparse ? term_of(read_sparse_matrix(source, request))
                              : term_of(kind, read_dense_array(source, request, Layout::row_major));
}

Term read_edge_list(const nb::bytes& path, DType dtype, bool symmetric, bool weighted, bool counts_from_one,
                    Index nodes, Index unlisted_elements, std::optional<bool> heading) {
  const Source source(path_from(path));
  const GilRelease released;
  return term_of(read_edges_file(source, dtype,
                                 {symmetric,
                                  weighted,
                                  counts_from_one ? IndexBase::one : IndexBase::zero,
                                  nodes,
                                  {unlisted_elements},
                                  heading}));
}

void write_term(const nb::bytes& path, const Term& term, bool compresses) {
  const Target target(path_from(path));
  const GilRelease released;
  const Compression compression = compresses ? Compression::gzip : Compression::none;
  term.sparse ? write_file(target, *term.sparse, compression)
              : write_file(target, *term.dense, term.expression.kind(), compression);
}

std::string printed(const Term& term) {
  std::ostringstream out;
  term.sparse ? print(out, Kind::sparse, term.sparse) : print(out, term.expression.kind(), term.dense);
  return out.str();
}

}  // namespace

void bind_files(nb::module_& module) {
  module.attr("unlisted_elements") = ReadOptions{}.unlisted_elements;
  module.def("read", read_file).def("read_edges", read_edge_list).def("write", write_term);
  module.def("printed", printed, Unlocked());
  module.def(
      "spy", [](const Term& matrix, int width) { return spy_text(*matrix.sparse, width); }, Unlocked());
  module.def(
      "spy_svg", [](const Term& matrix, int size) { return spy_svg(*matrix.sparse, size); }, Unlocked());
}

}  // namespace lacuna::detail::python
