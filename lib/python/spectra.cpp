// Eigenvalues and singular values.
#include "python/solvers.hpp"

namespace lacuna::detail::python {
namespace {

Term rounded(Kind kind, const DensePtr& wide, DType type) {
  const DensePtr result = dense_shape(type, 0, 1);
  convert_into(result, wide);
  return term_of(kind, result);
}

std::vector<Term> parts_of(const Spectrum& found, DType dtype, bool is_general) {
  const DType of_vectors = is_general ? promote(dtype, DType::c64) : dtype;
  std::vector parts{rounded(Kind::vector, found.values, is_general ? of_vectors : real_of(dtype)),
                    rounded(Kind::matrix, found.vectors, of_vectors)};
  if (found.left) parts.push_back(rounded(Kind::matrix, found.left, dtype));
  return parts;
}

std::vector<Term> decomposed(const std::string& name, const Term& matrix) {
  const DensePtr& given = dense_of(matrix);
  if (name != "qr")
    return parts_of((name == "eig"    ? dense_eig
                     : name == "eigh" ? dense_eigh
                                      : dense_svd)(given),
                    arithmetic_type_of(given->dtype), name == "eig");
  const auto [q, r] = dense_qr(given);
  return {rounded(Kind::matrix, q, arithmetic_type_of(given->dtype)),
          rounded(Kind::matrix, r, arithmetic_type_of(given->dtype))};
}

std::pair<std::vector<Term>, SolveReport> spectrum(const std::string& problem, const Term& matrix,
                                                   const std::optional<Term>& mass, Index count,
                                                   const EigenOptions& options) {
  const DType dtype = promote(matrix.dtype(), mass ? mass->dtype() : DType::f32);
  // Large means cancel in a centred matrix's products.
  const bool is_centred = problem == "svds" && matrix.has_repeats && !matrix.has_operator;
  const SystemMatrix system = system_of(matrix, is_centred ? widened(dtype) : dtype);
  const std::optional<SystemMatrix> right = mass ? std::optional(system_of(*mass, dtype)) : std::nullopt;
  const bool is_general = problem == "eigs";
  const Spectrum found =
      is_general          ? general_eigenpairs(dtype, system, right ? &*right : nullptr, count, options)
      : problem == "svds" ? singular_triplets(dtype, system, count, options)
                          : hermitian_eigenpairs(dtype, system, right ? &*right : nullptr, count, options);
  return {parts_of(found, dtype, is_general), found.report};
}

}  // namespace

void bind_spectra(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Which>(module, "Which")
      .value("largest", Which::largest)
      .value("smallest", Which::smallest)
      .value("largest_magnitude", Which::largest_magnitude)
      .value("nearest", Which::nearest);
  nb::class_<EigenOptions>(module, "EigenOptions")
      .def(
          "__init__",
          [](EigenOptions* options, std::optional<Which> which, std::complex<double> shift,
             std::optional<double> rtol, double atol, std::optional<Index> max_iterations,
             const Preconditioner& kind, const nb::object& callback, const std::optional<Term>& start) {
            new (options) EigenOptions{which,
                                       shift,
                                       rtol,
                                       atol,
                                       max_iterations,
                                       kind,
                                       callback_from(callback),
                                       StartVectors(start ? start->dense : nullptr)};
          },
          "which"_a.none(), "shift"_a, "rtol"_a.none(), "atol"_a, "max_iterations"_a.none(),
          "preconditioner"_a, "callback"_a.none(), "start"_a.none());
  module.def("spectrum", spectrum, Unlocked());
  module.def("decomposed", decomposed, Unlocked());
}

}  // namespace lacuna::detail::python
