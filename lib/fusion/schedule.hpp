#pragma once

#include "fusion/pass_code.hpp"

namespace lacuna::detail {

/// The passes that one kernel does. Those on vectors lie between the two runs on Scalars.
struct KernelCode {
  std::vector<PassCode> passes;
  bool is_sweep = true;  // If not, it is one pass in its own kernel.
};

/// Deals passes that follow each other to as few kernels as their dependences allow.
std::vector<KernelCode> schedule_passes(std::vector<PassCode> passes);

}  // namespace lacuna::detail
