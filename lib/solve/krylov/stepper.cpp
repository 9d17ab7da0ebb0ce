#include "solve/krylov/stepper.hpp"

#include "device/queue_lock.hpp"
#include "fusion/fusion.hpp"

namespace lacuna::detail {
namespace {

enum ControlSlot : std::uint8_t {
  running_slot,
  limit_slot,
  tolerance_slot,
  count_slot,
  sound_slot,
  first_residual
};

AnyScalar scalar_in(const AnyVector& memory, Index position) {
  return AnyScalar(elements_of(memory, position, 1).state());
}

}  // namespace

LoopControl::LoopControl()
    : memory_(DType::f64, first_residual + Stepper::most_at_once + 1),
      running(scalar_in(memory_, running_slot)),
      limit(scalar_in(memory_, limit_slot)),
      tolerance(scalar_in(memory_, tolerance_slot)),
      count(scalar_in(memory_, count_slot)),
      is_sound(scalar_in(memory_, sound_slot)) {}

AnyExpression in_precision_of(const AnyExpression& scalar, DType vectors) {
  const DType wanted = is_complex(scalar.dtype()) ? complex_of(vectors) : real_of(vectors);
  return wanted == scalar.dtype() ? scalar : cast(scalar, wanted);
}

AnyScalar LoopControl::coefficient(const AnyExpression& value, DType vectors,
                                   const std::optional<AnyExpression>& holds) {
  const AnyExpression given = value.op() == Op::leaf ? value : AnyScalar(value);
  require(isfinite(given));
  if (holds) require(*holds);
  return in_precision_of(where(is_sound, given, 0), vectors);
}

void Stepper::take_step(Index number, const std::function<void(const AnyScalar&)>& keep_residual) {
  const auto [value, measure] = step_(number);
  const AnyScalar residual =
      value.op() == Op::leaf ? AnyScalar(std::get<DensePtr>(value.payload())) : AnyScalar(value);
  keep_residual(residual);
  LoopControl& loop = control_;
  // Soundness is known last, and on an H100 each operation that follows another adds 0.08 us to a step.
  const AnyScalar has_more = loop.tolerance < measure.value_or(residual) && loop.count + 1 < loop.limit;
  loop.count += is_uniform_ ? loop.is_sound : loop.is_sound && loop.running;
  loop.running = has_more && loop.is_sound;
}

void Stepper::record_step(Index number) {
  take_step(number, [&](const AnyScalar& residual) {
    const auto address = [](const AnyScalar& scalar) { return static_cast<double*>(scalar.state()->data); };
    current_device().submit(HistoryNote{
        address(residual), address(control_.count), {doubles_of(control_.memory_) + first_residual}});
  });
}

void Stepper::warm_up() {
  take_step(0, [](const AnyScalar& /*residual*/) {});
  is_warm_ = true;
}

Stepper::Stretch Stepper::advance(Index first, Index count, double tolerance) {
  Device& device = current_device();
  const QueueLock lock(device);
  std::vector<double> numbers{1, static_cast<double>(count), tolerance, 0, 1};
  device.copy(doubles_of(control_.memory_), numbers.data(), first_residual * sizeof(double));
  Index taken = 0;
  // The very first step runs as plain statements, so that they can build what they need.
  if (!is_warm_) {
    take_step(first + taken++,
              [&](const AnyScalar& residual) { scalar_in(control_.memory_, first_residual) = residual; });
    is_warm_ = true;
  }
  if (is_uniform_ && taken < count) {
    if (!loop_ || loop_->is_stale())
      loop_.emplace(
          CaptureKind::solver_step, [&] { record_step(0); }, control_.running.state());
    loop_->run();
  }
  for (Index number = first + taken; !is_uniform_ && number < first + count; ++number) {
    steps_.resize(greater<Index>(std::ssize(steps_), number + 1));
    std::unique_ptr<Recording>& step = steps_[number];
    if (!step || step->is_stale())
      step = std::make_unique<Recording>(
          device, nullptr, [&] { record_step(number); }, CaptureKind::solver_step, fuse_tasks);
    step->replay_by([&] { run_tasks(*step); });
  }
  numbers.resize(first_residual + count);
  device.transfer(numbers.data(), doubles_of(control_.memory_), std::ssize(numbers) * Index{sizeof(double)});
  const auto begin = numbers.begin() + first_residual;
  const auto end = begin + static_cast<Index>(numbers[count_slot]);
  const auto finite_end = std::find_if(begin, end, [](double residual) { return !std::isfinite(residual); });
  return {{begin, finite_end}, numbers[sound_slot] == 0 || finite_end != end};
}

AnyScalar Stepper::enqueue(const AnyExpression& limit, Index most, const AnyExpression& tolerance,
                           const AnyExpression& residual) {
  LoopControl& loop = control_;
  AnyScalar latest = cast(residual, DType::f64) + 0;
  loop.tolerance = tolerance;
  loop.count = 0;
  loop.is_sound = 1;
  // A step that differs from the others is a loop of at most one turn.
  for (Index number = 0; number < (is_uniform_ ? 1 : most); ++number) {
    loop.limit = is_uniform_ ? limit : minimum(limit, static_cast<double>(number + 1));
    loop.running = loop.is_sound && loop.tolerance < latest && loop.count < loop.limit;
    const auto step = [&] { take_step(number, [&](const AnyScalar& next) { latest = next; }); };
    RecordedLoop(CaptureKind::loop_body, step, loop.running.state()).run();
  }
  return latest;
}

}  // namespace lacuna::detail
