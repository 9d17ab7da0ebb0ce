#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <lacuna/lacuna.hpp>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "front/any_expression.hpp"

// What the Python package's own modules call. Conventions and conversions are theirs.
namespace lacuna::detail::python {

namespace nb = nanobind;

/// An expression with its shape, and the state behind it if it is a container or an operator.
struct Term {
  AnyExpression expression;
  Index rows = 1;
  Index cols = 1;
  Index nodes = 1;
  bool has_operator = false;
  bool has_product = false;
  DensePtr dense = {};
  SparsePtr sparse = {};
  OperatorPtr linear_operator = {};
};

Term term_of(Kind kind, const DensePtr& array);
Term term_of(const SparsePtr& matrix);
Term term_of(const OperatorPtr& matrix);
Term applied(Op op, const std::vector<Term>& operands, const Payload& payload = {}, DType given = DType::f32);

/// Rounds to the type if it has to.
AnyExpression in_type(const Term& term, DType dtype);

/// Releases the GIL, and lets Ctrl-C through. Whatever may take a queue needs one, since the thread that has
/// the queue may be waiting for the GIL.
class Working {
 public:
  Working();

 private:
  nb::gil_scoped_release release_;
  Watcher watcher_;
};

using Unlocked = nb::call_guard<Working>;

/// A Python object that any thread may copy and drop.
std::shared_ptr<nb::object> shared_object(nb::object object);

void bind_terms(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_solvers(nb::module_& module);
void bind_files(nb::module_& module);

}  // namespace lacuna::detail::python
