#pragma once

#include "dynamic/vectors.hpp"
#include "loops/recorded_loop.hpp"

namespace lacuna::detail {

/// The scalars that decide, on the device, whether an iteration goes on.
class LoopControl {
 public:
  LoopControl();

  /// Breaks down unless the mask holds.
  void require(const AnyExpression& holds) { is_sound = is_sound && holds; }

  /// A coefficient for vectors of this type. It breaks down unless the value is finite, and from then on
  /// every coefficient is 0, so that the solution stays as it was. It also requires `holds`, in fewer steps
  /// than require() would take.
  AnyScalar coefficient(const AnyExpression& value, DType vectors,
                        const std::optional<AnyExpression>& holds = {});

 private:
  friend class Stepper;

  AnyVector memory_;  // The scalars in this order, and then the residuals of one advance().

 public:
  AnyScalar running;
  AnyScalar limit;
  AnyScalar tolerance;
  AnyScalar count;
  AnyScalar is_sound;
};

/// The same scalar, in the precision of such vectors.
AnyExpression in_precision_of(const AnyExpression& scalar, DType vectors);

/// Repeats a method's step as iterate() does a user's, but in stretches, between which the host can look.
class Stepper {
 public:
  /// Scalars on the device. The loop ends once `measure`, or without one the residual, is within the
  /// tolerance.
  struct Result {
    AnyExpression residual;
    std::optional<AnyExpression> measure = {};
  };

  using Step = std::function<Result(Index number)>;

  static constexpr Index most_at_once = 4096;

  /// With `is_uniform`, every step makes the same statements. Otherwise each is recorded by itself, and must
  /// do no harm once the control has stopped running.
  Stepper(LoopControl& control, Step step, bool is_uniform)
      : control_(control), step_(std::move(step)), is_uniform_(is_uniform) {}

  struct Stretch {
    std::vector<double> residuals;
    bool broke_down;
  };

  /// Takes up to `count` steps, of which the first has the number `first`. It waits.
  Stretch advance(Index first, Index count, double tolerance);

  /// Takes the first step as plain statements, which build what they need. It doesn't wait.
  void warm_up();
  void assume_warm() { is_warm_ = true; }
  bool is_warm() const { return is_warm_; }

  /// For a user's capture or loop: records up to `limit` steps from the start, whose numbers are below
  /// `most`. The residual is that before the first step, and the result is that after the last.
  AnyScalar enqueue(const AnyExpression& limit, Index most, const AnyExpression& tolerance,
                    const AnyExpression& residual);

 private:
  void take_step(Index number, const std::function<void(const AnyScalar&)>& keep_residual);
  void record_step(Index number);

  LoopControl& control_;
  Step step_;
  bool is_uniform_;
  bool is_warm_ = false;
  std::optional<RecordedLoop> loop_;
  std::vector<std::unique_ptr<Recording>> steps_;  // If they aren't uniform.
};

}  // namespace lacuna::detail
