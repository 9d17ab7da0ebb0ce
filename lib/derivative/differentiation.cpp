// What stands behind value_and_gradient.
#include "derivative/pullback.hpp"
#include "derivative/recorder.hpp"

#include "base/message.hpp"
#include "device/rehearsal.hpp"
#include "lacuna/derivative/gradient.hpp"

namespace lacuna::detail {

struct Differentiation::State {
  // Inside another, it uses that one's tape, which then records the backward pass too.
  derivative::Recorder* outer = dynamic_cast<derivative::Recorder*>(active_observer());
  derivative::Recorder own{true};
  derivative::Recorder& recorder = outer != nullptr ? *outer : own;
  Index first_step = recorder.tape.size();
  std::size_t outer_operands = recorder.tape.named_operands.size();
  std::optional<Observing> observing{&recorder};
  std::vector<AnyExpression> operands;
  derivative::Shadows shadows;
  std::size_t described = 0;
};

Differentiation::Differentiation() {
  current_device().require_not_capturing("follow statements for a derivative");
  if (Rehearsal* rehearsal = Rehearsal::active()) rehearsal->note_host_work();
  state_ = std::make_unique<State>();
}

Differentiation::~Differentiation() { state_->recorder.tape.named_operands.resize(state_->outer_operands); }

void Differentiation::follow(const Tree& operand) {
  derivative::Tape& tape = state_->recorder.tape;
  const AnyExpression container = derivative::expression_of(operand);
  state_->operands.push_back(tape.follow(container));
  tape.named_operands.push_back({*derivative::values_in(container), next_serial_number()});
}

void Differentiation::pull(const DensePtr& result) {
  derivative::Tape& tape = state_->recorder.tape;
  const AnyExpression value = tape.placed({Kind::scalar, result}, false);
  state_->observing.reset();
  for (Index number = 1; const AnyExpression& operand : state_->operands) {
    const derivative::RegionPtr& region = derivative::place_of(operand).region;
    if (region && !region->is_read && !state_->recorder.has_constant)
      derivative::refuse(
          text("the function never read operand ", number,
               "; capture it by reference, and compute all that depends on it inside the function"));
    ++number;
  }
  state_->shadows.seed(value, derivative::filled(result->dtype, {1, 1}, 1, Kind::scalar));
  tape.pull(state_->first_step, tape.size(), state_->shadows);
}

void Differentiation::describe_gradient(Tree& tree) {
  const AnyExpression& operand = state_->operands.at(state_->described++);
  const DenseState& values = derivative::place_of(operand);
  const std::optional<AnyExpression> found = state_->shadows.find(operand);
  (found
       ? *found
       : derivative::around(dense_filled(values.dtype, values.rows, values.cols, values.layout, 0), operand))
      .describe(tree);
}

void note_constant() {
  if (auto* recorder = dynamic_cast<derivative::Recorder*>(active_observer())) recorder->has_constant = true;
}

}  // namespace lacuna::detail
