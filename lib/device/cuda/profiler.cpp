#include "device/profiler.hpp"

#include <nvtx3/nvToolsExt.h>

namespace lacuna::detail {
namespace {

nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("Lacuna");
  return handle;
}

}  // namespace

void begin_profiler_range(const char* name) {
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = sizeof(range);
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &range);
}

void end_profiler_range() { nvtxDomainRangePop(domain()); }

}  // namespace lacuna::detail
