#pragma once

#include "lacuna/front/condition.hpp"

namespace lacuna {

struct LoopOptions {
  Index max_iterations = 1000;
};

/// How a loop ended. Asking waits.
class Loop {
 public:
  explicit Loop(detail::LoopState state) : state_(std::move(state)) {}

  Index iterations(detail::SourceLine line = detail::SourceLine::current()) const {
    return static_cast<Index>(read(state_.iterations, line));
  }

  /// Whether the body's Condition ended it, rather than the limit alone.
  bool converged(detail::SourceLine line = detail::SourceLine::current()) const {
    return read(state_.converged, line) != 0;
  }

 private:
  static double read(const detail::DensePtr& scalar, detail::SourceLine line) {
    const detail::AtLine place(line);
    return detail::read_scalar(*scalar).real();
  }

  detail::LoopState state_;
};

/// A function of nothing, or of the iteration's number.
template <class F>
concept IterationBody = std::invocable<F&> ||(std::invocable<F&, const Scalar<double>&>);

/// Repeats the body's statements on the device, until the Condition that it returns holds.
template <IterationBody Body>
Loop iterate(LoopOptions options, Body&& body, detail::SourceLine line = detail::SourceLine::current()) {
  const auto untyped = [&](const detail::DensePtr& count) -> detail::DensePtr {
    const Scalar<double> number(count);
    const auto call = [&]() -> decltype(auto) {
      if constexpr (std::invocable<Body&>) {
        return body();
      } else {
        return body(number);
      }
    };
    using Result = std::remove_cvref_t<decltype(call())>;
    static_assert(std::is_void_v<Result> || std::same_as<Result, Condition>,
                  "A loop's body returns nothing, or a Condition such as norm(r) < goal: compare Scalars, "
                  "not their values.");
    if constexpr (std::same_as<Result, Condition>) {
      const Condition& holds = call();
      return state_of(mask_of(holds));
    } else {
      call();
      return nullptr;
    }
  };
  return Loop(detail::run_loop(options.max_iterations, untyped, line));
}

}  // namespace lacuna
