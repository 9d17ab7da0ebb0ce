// The built-in element-wise functions, for statements in .cpp files.
#include "backend/builtin_epilogue.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/dense_pass.cuh"

namespace lacuna::detail {

cudaError_t launch_builtin(const Pass& pass, const MapFunction& function, const Launch& launch) {
  return with_builtin_epilogue(pass, function, [&](const auto& epilogue) {
    return launch_dense<true>(pass.extent, NoProduct<float>{}, epilogue, launch);
  });
}

}  // namespace lacuna::detail
