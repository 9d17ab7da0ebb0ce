// Builds and evaluates expressions.
#include <map>

#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

Op operation_named(const std::string& name) {
  static const std::map<std::string, Op> operations = [] {
    std::map<std::string, Op> all{{"product", Op::product},
                                  {"transpose", Op::transpose},
                                  {"row_sums", Op::row_sums},
                                  {"join_diagonal", Op::join_diagonal},
                                  {"block_diagonal", Op::block_diagonal},
                                  {"diagonal", Op::diagonal},
                                  {"diagonal_matrix", Op::diagonal_matrix},
                                  {"kron", Op::kron},
                                  {"concat", Op::concat},
                                  {"flatten", Op::flatten},
                                  {"repeat_rows", Op::repeat_rows},
                                  {"sort", Op::sort},
                                  {"cumsum", Op::cumsum},
                                  {"row_softmax", Op::row_softmax},
                                  {"with_values", Op::with_values}};
    for (const FunctionTraits& function : function_traits) {
      if (function.op != Op::functor) all[function.name] = function.op;
    }
    return all;
  }();
  return operations.at(name);
}

ReduceOp reduction_named(const std::string& name) {
  static const std::map<std::string, ReduceOp> all{
      {"sum", ReduceOp::sum}, {"norm", ReduceOp::norm}, {"max", ReduceOp::max}, {"min", ReduceOp::min}};
  return all.at(name);
}

std::complex<double> reduced_by(const std::string& name, const Term& term) {
  const AnyScalar total = reduction(reduction_named(name), term.expression);
  return is_complex(total.dtype()) ? read_element<std::complex<double>>(*total.state(), 0, 0)
                                   : read_element<double>(*total.state(), 0, 0);
}

/// It stays on the device.
Term total_of(const std::string& name, const Term& term) {
  const DType dtype = term.stored_type();
  const DensePtr result = dense_shape(name == "sum" || !is_complex(dtype) ? dtype : real_of(dtype), 1, 1);
  assign_to(result, reduction(reduction_named(name), term.expression));
  return term_of(Kind::scalar, result);
}

Term reduced_rows(const std::string& name, const Term& matrix) {
  using Of = RowReduction::Of;
  static const std::map<std::string, Of> all{
      {"max", Of::max}, {"min", Of::min}, {"argmax", Of::argmax}, {"argmin", Of::argmin}, {"norm", Of::norm}};
  const RowReduction reduction{all.at(name)};
  const DType dtype = matrix.stored_type();
  if (reduction.seeks_extreme() && is_complex(dtype)) refuse_at_run_time(Misuse::complex_order);
  return applied(Op::row_reduction, {&matrix}, reduction,
                 name.starts_with("arg") ? DType::f64
                 : is_complex(dtype)     ? real_of(dtype)
                                         : dtype);
}

Term semiring_product(const Term& left, const Term& right, const std::string& name) {
  static const std::map<std::string, BuiltinSemiring> all{{"min_plus", min_plus},
                                                          {"max_plus", max_plus},
                                                          {"max_times", max_times},
                                                          {"max_min", max_min},
                                                          {"or_and", or_and}};
  if (is_complex(promote(left.expression.dtype(), right.expression.dtype())))
    refuse_at_run_time(Misuse::complex_order);
  return applied(Op::semiring_product, {&left, &right}, builtin_semiring(all.at(name).which));
}

Term generated(const std::string& name, DType dtype, const std::vector<Index>& shape, std::uint64_t seed,
               std::complex<double> first, std::complex<double> last) {
  using Of = Generator::Of;
  static const std::map<std::string, Of> all{
      {"uniform", Of::uniform}, {"normal", Of::normal}, {"linspace", Of::linspace}};
  const bool is_vector = shape.size() == 1;
  const Term numbers =
      applied(is_vector ? Op::generated_vector : Op::generated_matrix, {},
              Generator{all.at(name), {shape.at(0), is_vector ? 1 : shape.at(1)}, seed, first, last}, dtype);
  return is_half(dtype) ? applied(Op::cast, {&numbers}, {}, dtype) : numbers;
}

std::string explained(const Term& term) {
  const TreeOf tree(term.expression);
  const DType dtype = term.stored_type();
  return has_pattern(term.expression.kind()) ? explain(tree, sparse_shape(dtype, 0, 0))
                                             : explain(tree, dense_shape(dtype, 0, 1));
}

}  // namespace

bool Term::is_exposed() const {
  return std::ranges::any_of(sources, [](const StoragePtr& source) { return source->outside_holders > 0; });
}

/// A loop such as `s = s + f(i)` would otherwise keep every array alive, and in the end overflow the stack.
bool Term::is_too_long() const {
  constexpr int most_depth = 1000;
  constexpr std::size_t most_arrays = 32;
  return !has_operator && (expression.depth() > most_depth || sources.size() > most_arrays);
}

/// Kronecker products, centred matrices and short chains of factors are better applied, and may be huge.
bool Term::is_worth_keeping() const {
  constexpr int most_operations = 16;
  constexpr int most_products = 3;
  constexpr Index most_elements = Index{1} << 28;
  if (expression.kind() == Kind::vector) return has_product || operations > most_operations;
  if (expression.kind() == Kind::matrix && expression.rows() * expression.cols() > most_elements)
    return false;
  return forms_product ||
         (!has_kron && !has_repeats && (matrix_products > most_products || operations > most_operations));
}

/// A scalar is never written, so nothing has to know its readers.
Term term_of(Kind kind, const DensePtr& array) {
  if (kind == Kind::scalar) return {.expression = {kind, array}, .dense = array};
  return {.expression = {kind, array}, .sources = {std::make_shared<Storage>()}, .dense = array};
}

Term term_of(const SparsePtr& matrix, Kind kind) {
  return {.expression = {kind, matrix}, .sources = {std::make_shared<Storage>()}, .sparse = matrix};
}

Term term_of(const OperatorPtr& matrix) {
  return {.expression = matrix, .has_operator = true, .calls_operator = true, .linear_operator = matrix};
}

void add_sources(Term& term, const Term& other) {
  for (const StoragePtr& source : other.sources) {
    if (std::ranges::find(term.sources, source) == term.sources.end()) term.sources.push_back(source);
  }
}

Term applied(Op op, const std::vector<const Term*>& operands, const Payload& payload, DType given) {
  std::vector<AnyExpression> expressions;
  expressions.reserve(operands.size());
  for (const Term* operand : operands) expressions.push_back(operand->expression);
  Term result{{op, std::move(expressions), payload, given}};
  const auto holds_halves = [](const Term* operand) { return is_half(operand->stored_type()); };
  if (std::ranges::any_of(operands, holds_halves)) {
    std::vector<Signature> stored;
    stored.reserve(operands.size());
    for (const Term* operand : operands)
      stored.push_back({operand->expression.kind(), operand->stored_type()});
    result.result_type = stored_type(op, stored, result.expression.dtype(), given);
  }
  // A dense result can be formed, whatever it came from.
  const bool is_sparse = result.expression.kind() == Kind::sparse;
  result.has_operator = is_sparse && std::ranges::any_of(operands, &Term::has_operator);
  result.has_repeats = op == Op::repeat_rows || std::ranges::any_of(operands, &Term::has_repeats);
  const bool shifts_sparse =
      result.has_repeats && result.expression.kind() == Kind::matrix &&
      std::ranges::any_of(operands, [](const Term* own) { return own->expression.kind() == Kind::sparse; });
  result.has_product =
      op == Op::product || shifts_sparse || std::ranges::any_of(operands, &Term::has_product);
  result.calls_operator = std::ranges::any_of(operands, &Term::calls_operator);
  result.has_kron = op == Op::kron || std::ranges::any_of(operands, &Term::has_kron);
  const bool is_matrix = is_sparse || result.expression.kind() == Kind::matrix;
  result.operations = 1;
  result.matrix_products = op == Op::product && is_matrix ? 1 : 0;
  constexpr std::array linear{Op::product,   Op::add,  Op::subtract, Op::negate, Op::multiply,   Op::divide,
                              Op::transpose, Op::conj, Op::cast,     Op::kron,   Op::repeat_rows};
  const bool forms_operands = is_matrix && std::ranges::count(linear, op) == 0;
  for (const Term* operand : operands) {
    constexpr int most_counted = 1000;
    add_sources(result, *operand);
    result.operations = lesser(result.operations + operand->operations, most_counted);
    result.matrix_products = lesser(result.matrix_products + operand->matrix_products, most_counted);
    result.forms_product = result.forms_product || operand->forms_product ||
                           (forms_operands && (operand->matrix_products > 0 || operand->has_repeats));
  }
  return result;
}

Term evaluated(const Term& term) {
  const Kind kind = term.expression.kind();
  if (has_pattern(kind)) {
    const SparsePtr result = sparse_zero(current_device(), term.stored_type(), 0, 0);
    assign_to(result, term.expression);
    return term_of(result, kind);
  }
  const DensePtr result = dense_shape(term.stored_type(), 0, 1);
  assign_to(result, term.expression);
  return term_of(kind, result);
}

const DensePtr& dense_of(const Term& term) {
  if (!term.dense) fail<Error>("this takes an array; evaluate the expression first");
  return term.dense;
}

AnyExpression in_type(const Term& term, DType dtype) {
  const AnyExpression& value = term.expression;
  const DType widest = arithmetic_type_of(dtype);  // Storing rounds a float by itself.
  return promote(value.dtype(), widest) == widest ? value : AnyExpression(Op::cast, {value}, {}, dtype);
}

void bind_terms(nb::module_& module) {
  nb::enum_<DType> types(module, "DType");
  for (const DType dtype : all_dtypes) types.value(name_of(dtype), dtype);
  module.def("promote", promote)
      .def("is_complex", is_complex)
      .def("is_half", is_half)
      .def("widened", widened);
  nb::enum_<Kind>(module, "Kind")
      .value("number", Kind::number)
      .value("scalar", Kind::scalar)
      .value("vector", Kind::vector)
      .value("matrix", Kind::matrix)
      .value("sparse", Kind::sparse)
      .value("sparse_blocks", Kind::sparse_blocks);

  nb::class_<Selection>(module, "Selection")
      .def_static("range",
                  [](Index first, Index count, Index step) {
                    return Selection{false, {first, count, step}, {}};
                  })
      .def_static(
          "listed",
          [](const GivenList& list) { return selection_of(Selector(std::span(list.data(), list.size()))); },
          Unlocked())
      .def_static(
          "where", [](const Term& mask) { return selection_of(Selector(find_nonzeros(*dense_of(mask)))); },
          Unlocked())
      .def_prop_ro("count", [](const Selection& selection) { return selection.range.count; });

  nb::class_<Term>(module, "Term")
      .def_prop_ro("kind", [](const Term& term) { return term.expression.kind(); })
      .def_prop_ro("dtype", &Term::dtype)
      .def_prop_ro("stored_type", &Term::stored_type)
      .def_prop_ro("rows", [](const Term& term) { return term.expression.rows(); })
      .def_prop_ro("cols", [](const Term& term) { return term.expression.cols(); })
      .def_prop_ro("members", [](const Term& term) { return term.expression.members(); })
      .def_prop_ro("is_too_long", &Term::is_too_long)
      .def_ro("has_operator", &Term::has_operator)
      .def_prop_ro("is_worth_keeping", &Term::is_worth_keeping)
      .def_ro("has_product", &Term::has_product)
      .def_ro("calls_operator", &Term::calls_operator)
      .def_prop_ro("is_exposed", &Term::is_exposed)
      .def_prop_ro("has_sources", [](const Term& term) { return !term.sources.empty(); })
      .def_prop_ro(
          "strides",
          [](const Term& term) { return std::pair(dense_of(term)->row_stride, dense_of(term)->col_stride); })
      .def_prop_ro("is_stored", &Term::is_stored)
      .def_prop_ro("is_packed",
                   [](const Term& term) { return term.dense && is_packed(*term.dense, Layout::row_major); })
      .def_prop_ro("pattern_number",
                   [](const Term& term) { return term.sparse ? term.sparse->pattern->serial_number : 0; })
      .def_prop_ro("entries", [](const Term& term) { return term.sparse ? size_of(*term.sparse).nnz : 0; });

  const auto with_payload = [](Op op, const Term& operand, const Payload& payload) {
    return applied(op, {&operand}, payload);
  };
  module.def("number", [](std::complex<double> value) { return Term{value}; });
  module.def(
      "identity", [](Index size, DType dtype) { return term_of(sparse_identity(dtype, size)); }, Unlocked());
  module.def(
      "apply",
      [](const std::string& name, const std::vector<const Term*>& operands) {
        return applied(operation_named(name), operands);
      },
      Unlocked());
  module.def(
      "apply_with",
      [=](const std::string& name, const Term& operand, Index number) {
        return with_payload(operation_named(name), operand, number);
      },
      Unlocked());
  module.def(
      "cast", [](const Term& term, DType dtype) { return applied(Op::cast, {&term}, {}, dtype); },
      Unlocked());
  module.def(
      "prune", [=](const Term& term, double tolerance) { return with_payload(Op::prune, term, tolerance); },
      Unlocked());
  module.def(
      "reshape",
      [=](const Term& term, Index rows, Index cols) {
        return with_payload(Op::reshape, term, Extents{rows, cols});
      },
      Unlocked());
  module.def(
      "band",
      [=](const Term& term, std::optional<Index> lowest, std::optional<Index> highest) {
        return with_payload(Op::band, term,
                            Band{lowest.value_or(-Band::unbounded), highest.value_or(Band::unbounded)});
      },
      Unlocked());
  module.def("row_reduction", reduced_rows, Unlocked());
  module.def("semiring_product", semiring_product, Unlocked());
  module.def(
      "attention",
      [](const std::vector<const Term*>& operands, Index heads) {
        return applied(Op::attention, operands, heads);
      },
      Unlocked());
  module.def("generated", generated, Unlocked());
  module.def(
      "block_matrix",
      [](const std::vector<const Term*>& blocks, int cols) {
        return applied(Op::block_matrix, blocks, Grid{cols});
      },
      Unlocked());
  module.def(
      "select",
      [=](const Term& term, const Selection& rows, const Selection& cols) {
        return with_payload(Op::select, term, Selections{rows, cols});
      },
      Unlocked());
  module.def("evaluate", evaluated, Unlocked());
  module.def(
      "densify",
      [](const Term& term) {
        const DensePtr result = dense_shape(term.stored_type(), 0, 0);
        assign_to(result, term.expression);
        return term_of(Kind::matrix, result);
      },
      Unlocked());
  module.def("reduce", reduced_by, Unlocked());
  module.def("total", total_of, Unlocked());
  module.def("explain", explained, Unlocked());
  module.def(
      "optimize", [](const Term& matrix) { optimize(current_device(), matrix.sparse); }, Unlocked());
  module.def(
      "set_format",
      [](const Term& matrix, int format) {
        set_format(current_device(), matrix.sparse, static_cast<Format>(format));
      },
      Unlocked());
}

}  // namespace lacuna::detail::python
