// Assignments, and the copies that keep other expressions from seeing them.
#include <map>
#include <numeric>

#include "derivative/leaves.hpp"
#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

/// The elements (i, 0) and (0, j) first meet at the least common multiple of the strides.
bool repeats_elements(const DenseState& array) {
  if (array.rows * array.cols == 0) return false;
  const Index down = std::abs(array.row_stride);
  const Index across = std::abs(array.col_stride);
  if ((array.rows > 1 && down == 0) || (array.cols > 1 && across == 0)) return true;
  if (array.rows == 1 || array.cols == 1) return false;
  const Index common = std::gcd(down, across);
  return across / common < array.rows && down / common < array.cols;
}

const DensePtr& writable(const Term& destination) {
  if (repeats_elements(*dense_of(destination)))
    fail<Error>(
        "several elements of this array share an address, as after expand() or broadcast_to(), so it can't "
        "be "
        "written; write to its copy()");
  return destination.dense;
}

bool reads_array(const TreeNode& node, const DenseState& array) {
  const auto* matrix = std::get_if<SparsePtr>(&node.payload);
  const DensePtr* held = matrix != nullptr ? &(*matrix)->values : std::get_if<DensePtr>(&node.payload);
  return held != nullptr && overlap(**held, array);
}

bool reads_destination(const Term& value, const Term& destination) {
  if (destination.sources.empty() || std::ranges::count(value.sources, destination.sources.front()) == 0)
    return false;
  if (destination.sparse) return true;
  const TreeOf tree(value.expression);
  return std::ranges::any_of(tree.nodes(),
                             [&](const TreeNode& node) { return reads_array(node, *destination.dense); });
}

/// Whether a statement might give another result in place than NumPy does. The library doesn't read a
/// destination whose coefficient is 0, and doesn't expect to meet its memory as another type.
bool differs_in_place(const Term& value, const Term& destination) {
  if (!reads_destination(value, destination) && !value.is_exposed()) return false;
  const TreeOf tree(value.expression);
  const auto is_zero = [](const TreeNode& node) { return node.kind == Kind::number && node.number() == 0.0; };
  bool has_zero_factor = false;
  for (const TreeNode& node : tree.nodes()) {
    if (destination.dense && node.dtype != destination.dtype() && reads_array(node, *destination.dense))
      return true;
    if (node.op == Op::multiply)
      has_zero_factor = has_zero_factor || is_zero(tree.arg(node, 0)) || is_zero(tree.arg(node, 1));
  }
  return has_zero_factor && reads_destination(value, destination);
}

Term safe_in_place(const Term& value, const Term& destination) {
  return differs_in_place(value, destination) ? evaluated(value) : value;
}

/// A sparse matrix must learn of a write to its values.
void write_array(const Term& destination, const std::function<void(const DensePtr&)>& write) {
  const DensePtr& array = writable(destination);
  const SparsePtr matrix = owner_of(destination);
  matrix ? update_values(current_device(), matrix, [&](const DensePtr& /*all*/) { write(array); })
         : write(array);
}

void assign_selected(const Term& destination, const Selection& rows, const Selection& cols, const Term& value,
                     Combine combine) {
  const TreeOf tree(in_type(safe_in_place(value, destination), destination.expression.dtype()));
  if (destination.sparse) return evaluate_selected(tree, destination.sparse, {rows, cols}, combine);
  write_array(destination, [&](const DensePtr& array) {
    evaluate_selected(tree, array, {rows, cols}, combine);
  });
}

void assign_whole(const Term& destination, const Term& value) {
  const AnyExpression typed = in_type(safe_in_place(value, destination), destination.expression.dtype());
  if (destination.sparse) return assign_to(destination.sparse, typed);
  if (value.expression.kind() == Kind::number && destination.expression.kind() == Kind::scalar)
    return fill_dense(destination.dense, std::get<std::complex<double>>(value.expression.payload()));
  const bool fills = !is_array(typed.kind()) && is_array(destination.expression.kind());
  write_array(destination, [&](const DensePtr& array) {
    assign_to(array, fills ? 0 * destination.expression + typed : typed);
  });
}

}  // namespace

/// Blocks and scalars are never written, so they stay.
Term snapshot(const Term& term) {
  Rewriter copying([](const AnyExpression& node) -> std::optional<AnyExpression> {
    const bool is_container = node.op() == Op::leaf && is_array(node.kind());
    // A gradient needs an array of its own to come through.
    if (node.kind() == Kind::blocks && is_container)
      return active_observer() != nullptr ? std::optional(derivative::copied(node)) : std::nullopt;
    return is_container ? std::optional(evaluated(Term{node}).expression) : std::nullopt;
  });
  return {.expression = copying(term.expression),
          .has_operator = term.has_operator,
          .has_product = term.has_product,
          .calls_operator = term.calls_operator,
          .result_type = term.result_type};
}

void bind_writes(nb::module_& module) {
  nb::enum_<Combine>(module, "Combine")
      .value("replace", Combine::replace)
      .value("add", Combine::add)
      .value("min", Combine::min)
      .value("max", Combine::max);
  module.def("assign", assign_whole, Unlocked());
  module.def("assign_selected", assign_selected, Unlocked());
  module.def("reads", reads_destination, Unlocked());
  module.def("snapshot", snapshot, Unlocked());
}

}  // namespace lacuna::detail::python
