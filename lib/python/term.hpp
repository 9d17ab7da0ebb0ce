#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <map>

#include <atomic>
#include <lacuna/lacuna.hpp>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "dynamic/statements.hpp"

// The interface that the Python package's own modules call. They handle Python's conventions and conversions.
namespace lacuna::detail::python {

namespace nb = nanobind;

struct Value;

/// The memory of a container, which its views share.
struct Storage {
  std::atomic<int> outside_holders = 0;  // Arrays of other libraries, whose writes can't be seen.
  std::weak_ptr<SparseState> matrix;     // If it is one's values, and an array may be a view of them.
  std::map<Index, Value*> readers;       // The pending values that read it, oldest first. It needs the GIL.
};
using StoragePtr = std::shared_ptr<Storage>;

/// An expression, and the state behind it if it is a container or an operator.
struct Term {
  AnyExpression expression;
  bool has_operator = false;
  bool has_product = false;  // Or anything else that is better applied than formed.
  bool calls_operator = false;
  std::vector<StoragePtr> sources = {};  // What it reads and someone may write. A container has just its own.
  DensePtr dense = {};
  SparsePtr sparse = {};
  OperatorPtr linear_operator = {};
  bool has_repeats = false;
  bool has_kron = false;
  bool forms_product =
      false;  // It applies a function to a product or to repeated rows, so any use forms those.
  // A part that it uses twice counts twice, up to a limit.
  int operations = 0;
  int matrix_products = 0;
  std::optional<DType> result_type = {};  // Of a container for its value, if an operand holds 16 bits.

  DType dtype() const { return arithmetic_type_of(expression.dtype()); }
  DType stored_type() const { return result_type.value_or(expression.dtype()); }
  bool is_stored() const { return dense || sparse; }
  bool is_exposed() const;
  bool is_too_long() const;
  /// Whether a second use should compute it, and keep its value.
  bool is_worth_keeping() const;
};

Term term_of(Kind kind, const DensePtr& array);
Term term_of(const SparsePtr& matrix, Kind kind = Kind::sparse);
Term term_of(const OperatorPtr& matrix);
Term applied(Op op, const std::vector<const Term*>& operands, const Payload& payload = {},
             DType given = DType::f32);
void add_sources(Term& term, const Term& other);

Term evaluated(const Term& term);
const DensePtr& dense_of(const Term& term);

/// The same expression on copies of its containers. It is for an expression that must outlive writes to them
/// but can't be evaluated, such as one with an operator.
Term snapshot(const Term& term);

/// A view of the real or the imaginary parts of a complex array.
Term complex_part(const Term& array, bool is_imaginary);

/// The sparse matrix whose values the array is a view of, or null.
SparsePtr owner_of(const Term& array);

using HostList = nb::ndarray<nb::numpy, Index, nb::ndim<1>>;
using GivenList = nb::ndarray<const Index, nb::ndim<1>, nb::c_contig>;

/// It needs the GIL.
HostList numpy_list(std::vector<Index> numbers);

/// Rounds to the type if it has to.
AnyExpression in_type(const Term& term, DType dtype);

/// Releases the GIL, and lets Ctrl-C through. Whatever may take a queue needs one, since the thread that has
/// the queue may be waiting for the GIL.
class GilRelease {
 public:
  GilRelease();

 private:
  nb::gil_scoped_release release_;
  Watcher watcher_;
};

using Unlocked = nb::call_guard<GilRelease>;

/// A Python object that any thread may copy and drop.
std::shared_ptr<nb::object> shared_object(nb::object object);

void bind_terms(nb::module_& module);
void bind_values(nb::module_& module);
void bind_loops(nb::module_& module);
void bind_writes(nb::module_& module);
void bind_views(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_solvers(nb::module_& module);
void bind_blocks(nb::module_& module);
void bind_lists(nb::module_& module);
void bind_files(nb::module_& module);
void bind_derivatives(nb::module_& module);

}  // namespace lacuna::detail::python
