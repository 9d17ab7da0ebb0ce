#include "fusion/sweep_writer.hpp"

#include "fusion/cell_table.hpp"

namespace lacuna::detail {
namespace {

bool mentions(const Assignment& step, const Place& place) {
  return std::ranges::count(step.operands, place) > 0;
}

/// Turns the vectors that are born and die in these steps into intermediate values.
void drop_dead_vectors(std::vector<Assignment>& steps, int intermediates,
                       const std::function<bool(const Elements&)>& is_dead) {
  int room = Sweep::most_temporaries - Sweep::most_temporaries_of_pass;
  for (auto step = steps.begin(); step != steps.end() && room > 0; ++step) {
    const Place vector = step->result;
    const auto* elements = std::get_if<Elements>(&vector);
    const auto reads_it = [&](const Assignment& other) { return mentions(other, vector); };
    if (elements == nullptr || elements->is_scalar || !is_dead(*elements) ||
        std::any_of(steps.begin(), step + 1, reads_it))
      continue;
    const Intermediate value{intermediates++};
    for (Assignment& other : steps) {
      if (other.result == vector) other.result = value;
      std::ranges::replace(other.operands, vector, value);
    }
    --room;
  }
}

class SweepWriter {
 public:
  explicit SweepWriter(Sweep& program) : program_(program), cells_(program.cells) {}

  void on_scalars(std::span<const Assignment> steps) {
    const int first = program_.steps.count;
    for (const Assignment& step : steps) append(program_.steps, step_on_cells(step, cells_));
    sort_into_levels({program_.steps.items + first, steps.size()});
  }

  void on_vectors(std::vector<Assignment> steps) {
    // First, which operands the accumulator still holds. The others must have been stored.
    std::vector<Place> held;
    for (Assignment& step : steps) {
      const std::vector<Place> given = step.operands;
      for (Place& operand : step.operands) {
        if (std::ranges::count(held, operand) > 0) operand = accumulator;
      }
      const bool keeps_operand =
          step.action == SweepAction::reduce || (step.op == Op::cast && step.type == program_.type);
      if (!keeps_operand || step.operands[0] != accumulator) held.clear();
      if (keeps_operand && !is_in_cell(given[0])) held.push_back(given[0]);
      if (step.action != SweepAction::reduce) held.push_back(step.result);
    }
    for (std::size_t k = 0; k < steps.size(); ++k) add_on_vectors(steps[k], std::span(steps).subspan(k + 1));
  }

  void drop_dead_cells(const std::function<bool(const Elements&)>& is_dead) {
    for (int k = 0; k < program_.cells.count; ++k) {
      SweepCell& cell = program_.cells.items[k];
      cell.is_written = cell.is_written && !is_dead(std::get<Elements>(cells_.places()[k]));
    }
  }

 private:
  static constexpr Place accumulator = Intermediate{-1};

  void add_on_vectors(const Assignment& given, std::span<const Assignment> later) {
    const auto is_used_later = [&](const Place& place) {
      return std::ranges::any_of(later, [&](const Assignment& other) { return mentions(other, place); });
    };
    SweepStep step = step_for(given);
    for (std::size_t k = 0; k < given.operands.size(); ++k) {
      const Place& operand = given.operands[k];
      if (operand == accumulator) continue;
      step.operands[k] = is_in_cell(operand)
                             ? cells_.read(operand, given.type, has_single_precision(program_.type))
                             : vector(operand, true);
    }
    for (std::optional<Place>& temporary : temporaries_) {
      if (temporary && !is_used_later(*temporary)) temporary.reset();
    }
    if (given.action == SweepAction::reduce) {
      const Reduction& reduction = given.reduction;
      const SweepTotal total{reduction.op, reduction.result_type, reduction.includes_zero,
                             cells_.write(given.result)};
      step.result = SweepOperand::of(SweepOperand::In::accumulator, append(program_.totals, total));
    } else if (std::holds_alternative<Elements>(given.result) || is_used_later(given.result)) {
      step.result = vector(given.result, false);
    }
    append(program_.steps, step);
  }

  SweepOperand vector(const Place& place, bool is_read) {
    if (const auto* elements = std::get_if<Elements>(&place)) {
      const auto number = std::ranges::find(arrays_, *elements) - arrays_.begin();
      if (number == std::ssize(arrays_)) {
        arrays_.push_back(*elements);
        append(program_.arrays,
               SweepArray{elements->first, elements->stride, elements->dtype, is_read, false, {}, 0});
      }
      return SweepOperand::of(SweepOperand::In::array, number);
    }
    auto* found = std::ranges::find(temporaries_, std::optional(place));
    if (found == temporaries_.end()) found = std::ranges::find(temporaries_, std::optional<Place>());
    if (found == temporaries_.end()) throw ProgramFull{};
    *found = place;
    return SweepOperand::of(SweepOperand::In::temporary, found - temporaries_.begin());
  }

  Sweep& program_;
  CellTable<decltype(Sweep::cells)::capacity> cells_;
  std::vector<Elements> arrays_;
  std::array<std::optional<Place>, Sweep::most_temporaries> temporaries_;
};

}  // namespace

BoundSweep write_sweep(PassKernels& kernels, std::vector<PassCode> passes,
                       const std::function<bool(const Elements&)>& is_dead) {
  const auto program = std::make_shared<Sweep>();
  program->type = DType::f64;
  std::vector<Assignment> before;
  std::vector<Assignment> on_vectors;
  std::vector<Assignment> after;
  int intermediates = 0;
  for (const PassCode& code : passes) {
    std::vector<Assignment>& phase = !code.is_scalar ? on_vectors : on_vectors.empty() ? before : after;
    std::ranges::move(renumbered(code, intermediates), std::back_inserter(phase));
    if (code.history.numbers != nullptr) program->history = code.history;
    if (code.is_scalar) continue;
    program->type = code.type;
    program->size = code.size;
  }
  drop_dead_vectors(on_vectors, intermediates, is_dead);
  SweepWriter writer(*program);
  writer.on_scalars(before);
  program->first_on_vectors = program->steps.count;
  writer.on_vectors(std::move(on_vectors));
  program->first_after = program->steps.count;
  writer.on_scalars(after);
  writer.drop_dead_cells(is_dead);
  return {&kernels, program, kernels.workspace_for({program->type, {}, {{}, {ReduceOp::sum}}, {}}),
          std::make_shared<const std::vector<PassCode>>(std::move(passes))};
}

}  // namespace lacuna::detail
