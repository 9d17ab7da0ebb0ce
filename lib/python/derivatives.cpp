// A tape for one call that carries PyTorch's gradients, and for the backward passes through it.
#include "derivative/kept_operator.hpp"
#include "derivative/recorder.hpp"
#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

using derivative::Recorder;
using derivative::values_in;

/// Where an input or an output was.
struct Place {
  AnyExpression container;
};

/// Calls `use` for each container, those that operators were set up from included.
void for_each_container(const AnyExpression& value, const std::function<void(const AnyExpression&)>& use) {
  derivative::has_node(value, [&](const AnyExpression& node) {
    if (derivative::is_container(node)) use(node);
    const auto* given = std::get_if<OperatorPtr>(&node.payload());
    if (const auto origin = given != nullptr ? derivative::origin_of(*given) : nullptr)
      for_each_container(origin->matrix, use);
    return false;
  });
}

/// A scalar becomes a vector.
Term array_term(const DensePtr& array, Kind kind) {
  return term_of(kind == Kind::matrix ? kind : Kind::vector, std::make_shared<DenseState>(*array));
}

std::vector<Term> followed_arrays(Recorder& recorder, const Term& term) {
  std::vector<Term> arrays;
  for_each_container(term.expression, [&](const AnyExpression& container) {
    const DensePtr& values = values_in(container);
    const bool is_known =
        std::ranges::any_of(arrays, [&](const Term& other) { return other.dense->data == values->data; });
    if (!is_known && recorder.tape.follows(*values)) arrays.push_back(array_term(values, container.kind()));
  });
  return arrays;
}

std::vector<std::optional<Term>> pulled(Recorder& recorder, std::pair<Index, Index> steps,
                                        const std::vector<std::pair<Place, Term>>& seeds,
                                        const std::vector<Place>& inputs) {
  derivative::Shadows shadows;
  for (const auto& [output, gradient] : seeds) shadows.seed(output.container, gradient.expression);
  recorder.tape.pull(steps.first, steps.second, shadows);
  std::vector<std::optional<Term>> gradients;
  for (const Place& input : inputs) {
    const std::optional<AnyExpression> found = shadows.result(input.container);
    gradients.push_back(found ? std::optional(array_term(values_in(*found), found->kind())) : std::nullopt);
  }
  return gradients;
}

/// Whether one of its operators was set up with gradients, from other arrays than these.
bool lacks_gradients(const Term& term, const std::vector<Term>& arrays) {
  return derivative::has_node(term.expression, [&](const AnyExpression& node) {
    const auto* given = std::get_if<OperatorPtr>(&node.payload());
    const auto origin = given != nullptr ? derivative::origin_of(*given) : nullptr;
    if (!origin || !origin->was_followed) return false;
    bool is_among = false;
    for_each_container(origin->matrix, [&](const AnyExpression& container) {
      is_among = is_among || std::ranges::any_of(arrays, [&](const Term& array) {
                   return array.dense->data == values_in(container)->data;
                 });
    });
    return !is_among;
  });
}

/// It shares the packed values, of which SparseBlocks have a row for each member.
Term with_shared_values(const Term& model, const Term& values) {
  const DenseState& given = *dense_of(values);
  const SparsePtr matrix = make_sparse(
      model.sparse->pattern, std::make_shared<DenseState>(DenseState{
                                 given.buffer, given.data, given.rows * given.cols, 1, 1, 1, given.dtype}));
  const bool is_batch = values.expression.kind() == Kind::matrix;
  matrix->members = is_batch ? given.rows : 1;
  return term_of(matrix, is_batch ? Kind::sparse_blocks : Kind::sparse);
}

}  // namespace

void bind_derivatives(nb::module_& module) {
  const nb::class_<Place> place(module, "Place");
  nb::class_<Recorder>(module, "Tape", nb::is_weak_referenceable())
      // PyTorch counts the writes to its tensors.
      .def("__init__", [](Recorder* made) { new (made) Recorder(false); })
      .def_prop_ro("size", [](const Recorder& own) { return own.tape.size(); })
      .def("record",
           [](Recorder& own, const nb::callable& work) {
             const Observing observing(&own);
             return work();
           })
      .def(
          "follow", [](Recorder& own, const Term& array) { return Place{own.tape.follow(array.expression)}; },
          Unlocked())
      .def(
          "place",
          [](Recorder& own, const Term& array) { return Place{own.tape.placed(array.expression, false)}; },
          Unlocked())
      .def("followed_arrays", followed_arrays, Unlocked())
      .def("saves", [](const Recorder& own, const Term& array) { return own.tape.saves(*dense_of(array)); })
      .def(
          "protect",
          [](Recorder& own, const Term& term) {
            for_each_container(term.expression, [&](const AnyExpression& container) {
              own.tape.protect(*values_in(container));
            });
          },
          Unlocked())
      .def("pull", pulled, Unlocked());
  module.def("is_differentiating", [] { return active_observer() != nullptr; });
  module.def("frozen_pattern", [](const Term& matrix) {
    return term_of(view_of_all(*matrix.sparse), matrix.expression.kind());
  });
  module.def(
      "detached",
      [](const Term& term) {
        const Observing unobserved;
        return evaluated(term);
      },
      Unlocked());
  module.def("unexposed",
             [](const Term& array) { return array_term(dense_of(array), array.expression.kind()); });
  module.def("lacks_gradients", lacks_gradients, Unlocked());
  module.def("with_shared_values", with_shared_values, Unlocked());
  module.def("first_element",
             [](const Term& array) { return term_of(Kind::scalar, dense_element(*dense_of(array), 0, 0)); });
  module.def("scalar_as_vector",
             [](const Term& scalar) { return array_term(dense_of(scalar), Kind::vector); });
  module.def(
      "log_determinant_on_device",
      [](const Term& solver) {
        return term_of(Kind::scalar, log_determinant_on_device(*solver.linear_operator));
      },
      Unlocked());
}

}  // namespace lacuna::detail::python
