// The suite runs on whichever context is current. LACUNA_TEST_MODE changes that context:
//   h100, h100-vendor   the CPU runs the plans that an H100 would get
//   t4, a10             likewise for those cards, which have less shared memory
//   wide                every pattern gets 64-bit offsets
//   gpu-vendor          it must be a GPU that prefers vendor routines, or the run is skipped
#define BOOST_TEST_MODULE lacuna
#include <cstdlib>
#include <iostream>

#include "support/support.hpp"

namespace {

la::Context context_for(const std::string& mode) {
  if (mode == "h100") return planned_as_h100();
  if (mode == "h100-vendor") return planned_as_h100(la::Kernels::vendor);
  if (mode == "t4") return planned_as_t4();
  if (mode == "a10") return planned_as_a10();
  if (mode == "gpu-vendor") {
    constexpr int skipped = 77;
    if (!device().is_cuda()) std::exit(skipped);
    if (device().info().prefers_vendor) return la::Context::current();
    throw std::invalid_argument("the gpu-vendor mode needs LACUNA_KERNELS=vendor");
  }
  if (!mode.empty() && mode != "wide") throw std::invalid_argument("unknown LACUNA_TEST_MODE: " + mode);
  device().hooks.wide_offsets = mode == "wide";
  return la::Context::current();
}

struct ChosenContext {
  ChosenContext() : scope(context_for(mode != nullptr ? mode : "")) {
    std::cout << "Testing on " << la::Context::current().name() << '\n';
  }

  const char* mode = std::getenv("LACUNA_TEST_MODE");
  la::ContextScope scope;
};

}  // namespace

BOOST_TEST_GLOBAL_FIXTURE(ChosenContext);
