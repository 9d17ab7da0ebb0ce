#include "backend/backend.hpp"

#include "base/message.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {

SymbolicResult ProductKernels::product_pattern(const CsrView& left, const CsrView& right, DType dtype) {
  return product_pattern_within(left, right, dtype, left.nnz);
}

Backend::~Backend() { forget_symbolic(*device_); }

std::string driver_problem(int driver_version, int runtime_version) {
  const auto version = [](int number) { return text(number / 1000, ".", number % 1000 / 10); };
  // Within a major version, an older driver will do.
  if (driver_version == 0 || driver_version / 1000 >= runtime_version / 1000) return "";
  return text("the NVIDIA driver supports CUDA ", version(driver_version),
              ", but this library was built for CUDA ", version(runtime_version), "; update the driver");
}

}  // namespace lacuna::detail
