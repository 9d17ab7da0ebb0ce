#pragma once

#include "fusion/schedule.hpp"

namespace lacuna::detail {

/// A Sweep that is ready to launch.
struct BoundSweep {
  void operator()() const { kernels->sweep(*program, workspace); }

  PassKernels* kernels;
  std::shared_ptr<const Sweep> program;
  Workspace workspace;
  std::shared_ptr<const std::vector<PassCode>> passes;
};

/// A result for which `is_dead` holds is used by nothing after this kernel, and isn't stored.
BoundSweep write_sweep(PassKernels& kernels, std::vector<PassCode> passes,
                       const std::function<bool(const Elements&)>& is_dead);

}  // namespace lacuna::detail
