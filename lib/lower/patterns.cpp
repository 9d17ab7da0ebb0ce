// Steps that make a pattern, which they skip if it is known, and the step that stores a sparse result.
#include <algorithm>

#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/dense_moves.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

SymbolicKey key_for(const Frame& frame, const Recipe& recipe, std::vector<PatternPtr> operands) {
  SymbolicKey key{recipe.kind, recipe.numbers, {}, std::move(operands)};
  for (const SelectionSlot& list : recipe.lists) key.lists.push_back(frame.selection(list).list);
  return key;
}

void allocate_values(Device& device, SparseState& out) {
  try {
    allocate(device, *out.values);
  } catch (const OutOfMemory& error) {
    refuse_result(out.pattern->csr, size_of(out.dtype()), error);
  }
}

/// The answer is cached as a symbolic result, which holds `a` if they are equal and null if not.
bool have_same_entries(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (a == b || a->csr.nnz != b->csr.nnz) return a == b;
  return symbolic_result(device, {Derivation::equality, {}, {}, {a, b}}, [&] {
           return SymbolicResult{same_entries(device, *a, *b) ? a : nullptr};
         }).pattern != nullptr;
}

bool known_to_be_same(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (!a || !b || a == b) return a && b;
  const std::optional<SymbolicResult> known = find_symbolic(device, {Derivation::equality, {}, {}, {a, b}});
  return known && known->pattern;
}

/// Keeps the destination's storage if the pattern turns out to be the same.
Task commit(Device& device, SparseState& destination, const SparseState& result) {
  if (destination.pattern && destination.members == result.members &&
      have_same_entries(device, destination.pattern, result.pattern)) {
    destination.history->values_changed(device);
    return [&device, to = destination.values->data, from = *result.values] {
      device.copy(to, from.data, from.rows * size_of(from.dtype));
    };
  }
  device.require_not_capturing("give a matrix another pattern");
  if (destination.is_view) {
    fail<ShapeError>("assignment: the wrapped matrix is ", destination.rows, " x ", destination.cols,
                     " with ", destination.values->rows, " entries, and can't take another pattern (",
                     result.rows, " x ", result.cols, " with ", result.values->rows, ")");
  }
  take_over(destination, result);
  return {};
}

bool can_write(const Routine& routine, const SparseSlotPtr& result, const DenseSlot& values) {
  const auto is_safe =
      Overloaded{[](std::monostate /*none*/) { return true; },
                 [&](const DenseSlotPtr& input) { return !overlap(*input, values); },
                 [&](const SparseSlotPtr& input) {
                   const Overlap relation = overlap_of(*input->values, values);
                   return relation == Overlap::none ||
                          (routine.reads_only_own_entry && relation == Overlap::same_start &&
                           input->values->rows == values.rows && input->dtype() == values.dtype);
                 }};
  return routine.output == AnySlot(result) &&
         std::all_of(routine.inputs.begin(), routine.inputs.end(),
                     [&](const AnySlot& input) { return std::visit(is_safe, input); });
}

}  // namespace

void derive(ProgramBuilder& builder, const char* name, const SparseSlotPtr& out,
            const std::vector<SparseSlotPtr>& inputs, const Recipe& recipe, const BuildPattern& build,
            const FillValues& fill) {
  std::vector<PatternPtr> foreseen;
  for (const SparseSlotPtr& input : inputs) {
    if (input->known_pattern) foreseen.push_back(input->known_pattern);
  }
  std::optional<SymbolicResult> known;
  if (foreseen.size() == inputs.size())
    known = find_symbolic(builder.device(), key_for(builder.frame(), recipe, std::move(foreseen)));
  known ? out->foresee(known->pattern) : builder.mark_provisional();
  Routine routine{
      known && !fill ? nullptr : name, out, {inputs.begin(), inputs.end()}, [=](Frame& frame) -> Task {
        std::vector<PatternPtr> patterns;
        patterns.reserve(inputs.size());
        for (const SparseSlotPtr& input : inputs) patterns.push_back(frame[input].pattern);
        const SymbolicKey key = key_for(frame, recipe, std::move(patterns));
        const SymbolicResult made =
            symbolic_result(frame.device(), key, [&] { return build(frame, key.operands); });
        frame[out].adopt(made.pattern);
        if (fill) allocate_values(frame.device(), frame[out]);
        // A graph keeps the pattern through the task.
        return [made, task = fill && made.pattern->csr.nnz > 0 ? fill(frame, made) : Task{}] {
          if (task) task();
        };
      }};
  routine.waits = !known;
  routine.why = known ? "The pattern is kept from an earlier statement, so only values are computed."
                      : "The pattern is built, and kept for new values.";
  builder.emit(std::move(routine));
}

void derive_gathered(ProgramBuilder& builder, const char* name, const SparseSlotPtr& out,
                     const SparseSlotPtr& source, const Recipe& recipe, const BuildPattern& build) {
  derive(builder, name, out, {source}, recipe, build, [=](Frame& frame, const SymbolicResult& made) {
    return gathering(frame.device(), frame[out->values], frame[source->values], made.sources);
  });
}

SparseSlotPtr shaped_like(ProgramBuilder& builder, const SparseSlotPtr& model, DType dtype,
                          std::optional<Index> members) {
  SparseSlotPtr out =
      builder.sparse_temporary(dtype, model->rows, model->cols, members.value_or(model->members));
  if (model->known_pattern) out->foresee(model->known_pattern);
  builder.emit(Routine{nullptr, out, {model}, [=](Frame& frame) -> Task {
                         frame[out].adopt(frame[model].pattern);
                         return {};
                       }});
  return out;
}

void store_sparse(ProgramBuilder& builder, const SparseSlotPtr& result, const SparseSlotPtr& destination) {
  const auto redirect = [&](Output& output) {
    if (output.array != result->values) return false;
    output.array = destination->values;
    return true;
  };
  // The last step writes the destination itself where it can.
  const auto writes_in_place = Overloaded{[&](Sum& sum) { return redirect(sum.output); },
                                          [&](Map& map) { return redirect(map.output); },
                                          [&](Routine& routine) {
                                            if (!can_write(routine, result, *destination->values))
                                              return false;
                                            result->values = destination->values;
                                            return true;
                                          },
                                          [](BlockSolve& /*other*/) { return false; }};
  if (destination->members == result->members &&
      known_to_be_same(builder.device(), destination->known_pattern, result->known_pattern) &&
      std::visit(writes_in_place, builder.last())) {
    return builder.emit(Routine{nullptr, {}, {destination}, [=](Frame& frame) -> Task {
                                  frame[destination].history->values_changed(frame.device());
                                  return {};
                                }});
  }
  builder.mark_provisional();
  builder.emit(Routine{"store", destination, {result}, [=](Frame& frame) {
                         return commit(frame.device(), frame[destination], frame[result]);
                       }});
}

}  // namespace lacuna::detail
