// Steps that make a pattern, which they skip if it is known, and the step that stores a sparse result.
#include <algorithm>

#include "core/message.hpp"
#include "plan/lowering.hpp"
#include "portable/dense_moves.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

DerivedKey with_operands(DerivedKey key, const std::vector<SparsePtr>& inputs) {
  for (const SparsePtr& input : inputs) key.operands.push_back(input->pattern);
  return key;
}

void allocate_values(Device& device, SparseState& out) {
  try {
    allocate(device, *out.values);
  } catch (const OutOfMemory& error) {
    refuse_result(out.pattern->csr, size_of(out.dtype()), error);
  }
}

/// Kept as the first pattern if they are equal, and as none if not.
bool have_same_entries(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (a == b || a->csr.nnz != b->csr.nnz) return a == b;
  return derived(device, {Derivation::equality, {}, {}, {a, b}}, [&] {
           return Derived{same_entries(device, *a, *b) ? a : nullptr};
         }).pattern != nullptr;
}

bool known_to_be_same(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (!a || !b || a == b) return a && b;
  const std::optional<Derived> known = find_derived(device, {Derivation::equality, {}, {}, {a, b}});
  return known && known->pattern;
}

/// Keeps the destination's storage if the pattern turns out to be the same.
Routine commit(const SparsePtr& destination, const SparsePtr& result) {
  return {"store", destination, {result}, [=](Backend& backend) -> Task {
            Device& device = backend.device();
            if (destination->pattern && have_same_entries(device, destination->pattern, result->pattern)) {
              destination->layouts->values_changed(device);
              return [&device, to = destination->values->data, from = *result->values] {
                device.copy(to, from.data, from.rows * size_of(from.dtype));
              };
            }
            device.require_not_capturing("give a matrix another pattern");
            if (destination->is_view) {
              fail<ShapeError>("assignment: the wrapped matrix is ", destination->rows, " x ",
                               destination->cols, " with ", destination->values->rows,
                               " entries, and can't take another pattern (", result->rows, " x ",
                               result->cols, " with ", result->values->rows, ")");
            }
            take_over(*destination, *result);
            return {};
          }};
}

bool can_write(const Routine& routine, const SparseState& result, const DenseState& values) {
  const auto is_safe =
      Overloaded{[](std::monostate /*none*/) { return true; },
                 [&](const DensePtr& input) { return !overlap(*input, values); },
                 [&](const SparsePtr& input) {
                   return !overlap(*input->values, values) ||
                          (routine.reads_only_own_entry && input->values->data == values.data &&
                           input->values->rows == values.rows && input->dtype() == values.dtype);
                 }};
  const auto* output = std::get_if<SparsePtr>(&routine.output);
  return output != nullptr && output->get() == &result &&
         std::all_of(routine.inputs.begin(), routine.inputs.end(),
                     [&](const AnyState& input) { return std::visit(is_safe, input); });
}

}  // namespace

void Lowering::derive(const char* name, const SparsePtr& out, const std::vector<SparsePtr>& inputs,
                      const DerivedKey& key, const BuildPattern& build, const FillValues& fill) {
  std::optional<Derived> known;
  if (std::all_of(inputs.begin(), inputs.end(),
                  [](const SparsePtr& input) { return input->pattern != nullptr; }))
    known = find_derived(device_, with_operands(key, inputs));
  if (known) out->adopt(known->pattern);
  Routine routine{
      known && !fill ? nullptr : name, out, {inputs.begin(), inputs.end()}, [=](Backend& backend) -> Task {
        const DerivedKey whole = with_operands(key, inputs);
        const Derived made =
            known ? *known : derived(backend.device(), whole, [&] { return build(backend, whole.operands); });
        out->adopt(made.pattern);
        if (fill) allocate_values(backend.device(), *out);
        // A graph keeps the pattern through the task.
        return [made, task = fill && made.pattern->csr.nnz > 0 ? fill(backend, made) : Task{}] {
          if (task) task();
        };
      }};
  routine.why = known ? "The pattern is kept from an earlier statement, so only values are computed."
                      : "The pattern is built, and kept for new values.";
  program_.emplace_back(std::move(routine));
}

void Lowering::derive_gathered(const char* name, const SparsePtr& out, const SparsePtr& source,
                               const DerivedKey& key, const BuildPattern& build) {
  derive(name, out, {source}, key, build, [=](Backend& backend, const Derived& made) {
    return gathering(backend.device(), *out->values, *source->values, made.sources);
  });
}

DensePtr Lowering::store_sparse(const SparsePtr& result, const SparsePtr& destination) {
  const auto redirect = [&](Output& output) {
    if (output.array != result->values) return false;
    output.array = destination->values;
    return true;
  };
  // The last step writes the destination itself where it can.
  const auto writes_in_place = Overloaded{[&](Sum& sum) { return redirect(sum.output); },
                                          [&](Map& map) { return redirect(map.output); },
                                          [&](Routine& routine) {
                                            if (!can_write(routine, *result, *destination->values))
                                              return false;
                                            result->values = destination->values;
                                            return true;
                                          },
                                          [](BlockSolve& /*other*/) { return false; }};
  if (known_to_be_same(device_, destination->pattern, result->pattern) &&
      std::visit(writes_in_place, program_.back()))
    return destination->values;
  program_.emplace_back(commit(destination, result));
  return nullptr;
}

}  // namespace lacuna::detail
