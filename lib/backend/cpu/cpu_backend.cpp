#include "backend/cpu/cpu_backend.hpp"

namespace lacuna::detail {
namespace {

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

  PassKernels& passes() override { return passes_; }
  ProductKernels& products() override { return products_; }
  BlockKernels& blocks() override { return blocks_; }

 private:
  CpuPasses passes_{device()};
  CpuProducts products_{device()};
  CpuBlocks blocks_{device()};
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(DeviceInfo info) {
  return std::make_unique<CpuBackend>(make_cpu_device(std::move(info)));
}

}  // namespace lacuna::detail
