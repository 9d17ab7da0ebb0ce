#pragma once

#include <library_types.h>

#include "lacuna/base/complex.hpp"

// This needs the CUDA toolkit, so the umbrella header doesn't include it.
namespace lacuna::detail {

/// The type as cuSPARSE, cuBLAS, cuSOLVER and cuDSS name it. Without a default, a missing type is a warning.
constexpr cudaDataType vendor_type(DType type) {
  switch (type) {
    case DType::f32:
      return CUDA_R_32F;
    case DType::f64:
      return CUDA_R_64F;
    case DType::c64:
      return CUDA_C_32F;
    case DType::c128:
      return CUDA_C_64F;
    case DType::f16:
      return CUDA_R_16F;
    case DType::bf16:
      return CUDA_R_16BF;
  }
  refuse_type(type);
}

}  // namespace lacuna::detail
