// The base of Python's arrays and expressions. It knows which of them read each container, and it makes the
// commonest small statements without the package's own code, which would take longer than their kernels.
#include <nanobind/stl/string_view.h>

#include "base/serial_number.hpp"
#include "device/recording.hpp"
#include "python/term.hpp"

namespace lacuna::detail::python {

/// All of it needs the GIL.
struct Value {
  explicit Value(PyObject* object) : self(object) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  ~Value() { delist(); }

  const Term& term() const { return *nb::inst_ptr<Term>(held); }

  /// The old term is dropped last, since that may run Python's code.
  void hold(nb::object next) {
    delist();
    std::swap(held, next);
    if (term().is_stored()) return;
    for (const StoragePtr& source : term().sources) source->readers.emplace(number, this);
  }

  void delist() const {
    if (!held.is_valid()) return;
    for (const StoragePtr& source : term().sources) source->readers.erase(number);
  }

  PyObject* self;
  nb::object held;
  Index number = next_serial_number();
  unsigned long thread = PyThread_get_thread_ident();
  bool is_mask = false;
  bool is_used = false;
};

namespace {

/// Leaves out those that are being destroyed.
std::vector<nb::object> readers_of(const Storage& storage) {
  std::vector<nb::object> all;
  for (const auto& [number, reader] : storage.readers) {
    PyObject* self = reader->self;
    if (Py_REFCNT(self) > 0) all.push_back(nb::borrow(self));
  }
  return all;
}

/// The pending values that contain this one read its result from now on, so that it isn't computed again.
void settle(Value& value, nb::object stored) {
  const Term old = value.term();
  value.hold(std::move(stored));
  if (old.sources.empty() || !value.is_used) return;
  const Term result = value.term();
  Rewriter reading_result([&](const AnyExpression& node) -> std::optional<AnyExpression> {
    if (node.identity() == old.expression.identity()) return result.expression;
    return node.depth() <= old.expression.depth() ? std::optional(node) : std::nullopt;
  });
  for (const nb::object& object : readers_of(*old.sources.front())) {
    Value& reader = *nb::inst_ptr<Value>(object);
    Term next = reader.term();
    next.expression = reading_result(next.expression);
    if (next.expression.identity() == reader.term().expression.identity()) continue;
    add_sources(next, result);
    reader.hold(nb::cast(std::move(next)));
  }
}

Value* value_in(nb::handle object) {
  Value* value = nullptr;
  return nb::try_cast(object, value, false) && value != nullptr && value->held.is_valid() ? value : nullptr;
}

/// Whether its term can be used as it is, with no rule of NumPy's and no reason to compute it first.
bool is_plain(const Value* value, Kind kind) {
  if (value == nullptr || value->is_mask) return false;
  const Term& term = value->term();
  if (term.expression.kind() != kind || term.expression.rows() <= 1 || term.calls_operator ||
      term.is_exposed() || is_half(term.stored_type()))
    return false;
  return term.is_stored() || (!(value->is_used && term.is_worth_keeping()) &&
                              value->thread == PyThread_get_thread_ident() && !term.is_too_long());
}

/// Python's own numbers take the precision that they meet. NumPy's float64 is one of them, but doesn't.
std::optional<Term> number_beside(nb::handle object, const Value& array) {
  const DType dtype = array.term().expression.dtype();
  const bool fits = PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr()) ||
                    (PyFloat_Check(object.ptr()) && dtype == widened(dtype));
  double number = 0;
  return fits && nb::try_cast(object, number) ? std::optional(Term{number}) : std::nullopt;
}

/// Nothing unless it is arithmetic on vectors and numbers, or a sparse matrix times a vector.
std::optional<Term> plain_result(std::string_view name, nb::handle left, nb::handle right) {
  const Op op = name == "add"        ? Op::add
                : name == "subtract" ? Op::subtract
                : name == "multiply" ? Op::multiply
                : name == "divide"   ? Op::divide
                : name == "product"  ? Op::product
                                     : Op::leaf;
  Value* a = value_in(left);
  Value* b = value_in(right);
  if (op == Op::leaf || Recording::active() != nullptr || (a != nullptr && a == b)) return std::nullopt;
  const bool has_left = is_plain(a, op == Op::product ? Kind::sparse : Kind::vector);
  const bool has_right = is_plain(b, Kind::vector);
  std::optional<Term> number;
  if (has_left && has_right) {
    if ((op == Op::product ? a->term().expression.cols() : a->term().expression.rows()) !=
        b->term().expression.rows())
      return std::nullopt;
  } else {
    if (op != Op::product && has_left != has_right)
      number = has_left ? number_beside(right, *a) : number_beside(left, *b);
    if (!number) return std::nullopt;
  }
  if (has_left) a->is_used = true;
  if (has_right) b->is_used = true;
  return applied(op, {has_left ? &a->term() : &*number, has_right ? &b->term() : &*number});
}

nb::object quick_expression(nb::handle type, std::string_view name, nb::handle left, nb::handle right) {
  std::optional<Term> term = plain_result(name, left, right);
  if (!term) return nb::none();
  nb::object made = nb::inst_alloc(type);
  auto* value = new (nb::inst_ptr<Value>(made)) Value(made.ptr());
  nb::inst_mark_ready(made);
  value->hold(nb::cast(std::move(*term)));
  return made;
}

/// Whether it is a vector whose memory no pending value reads.
bool is_free_to_write(const Value* value) {
  return is_plain(value, Kind::vector) && value->term().is_stored() && value->term().dense->row_stride != 0 &&
         value->term().sources.front()->readers.empty() && !owner_of(value->term());
}

bool write(const Term& destination, const Term& value) {
  if (value.expression.dtype() != destination.expression.dtype() ||
      value.expression.rows() != destination.expression.rows())
    return false;
  // Another thread may drop the terms meanwhile.
  const DensePtr array = destination.dense;
  const AnyExpression expression = value.expression;
  const nb::gil_scoped_release unlocked;
  assign_to(array, expression);
  return true;
}

/// destination[:] = source, or with a name destination op= source. False, and nothing is written, unless both
/// are plain.
bool quick_assignment(nb::handle destination, std::string_view name, nb::handle source) {
  const Value* to = value_in(destination);
  Value* from = value_in(source);
  if (!is_free_to_write(to) || !is_plain(from, Kind::vector) || Recording::active() != nullptr ||
      std::ranges::count(from->term().sources, to->term().sources.front()) > 0)
    return false;
  const bool was_used = from->is_used;
  const std::optional<Term> value = name.empty() ? from->term()
                                    : name == "add" || name == "subtract"
                                        ? plain_result(name, destination, source)
                                        : std::nullopt;
  from->is_used = true;
  if (value && write(to->term(), *value)) return true;
  from->is_used = was_used;
  return false;
}

}  // namespace

void bind_values(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def("__init__", [](nb::pointer_and_handle<Value> self) { new (self.p) Value(self.h.ptr()); })
      .def_prop_rw(
          "_term",
          [](const Value& value) {
            if (!value.held.is_valid()) fail<Error>("this object was never given a value");
            return value.held;
          },
          [](Value& value, nb::pointer_and_handle<Term> term) { value.hold(nb::borrow(term.h)); })
      .def_rw("_is_mask", &Value::is_mask)
      .def_rw("_is_used", &Value::is_used)
      .def_rw("_thread", &Value::thread);
  module.def("readers_of", [](const Term& container) {
    return container.sources.empty() ? std::vector<nb::object>() : readers_of(*container.sources.front());
  });
  module.def("settle",
             [](Value& value, nb::pointer_and_handle<Term> stored) { settle(value, nb::borrow(stored.h)); });
  module.def("quick_expression", quick_expression);
  module.def("quick_assignment", quick_assignment);
}

}  // namespace lacuna::detail::python
