// Stands in for solve/cuda in a build without the CUDA toolkit.
#include "solve/cg_kernels.hpp"
#include "solve/direct/factors.hpp"

namespace lacuna::detail {

Task whole_cg(Device& /*device*/, const CgState& /*job*/, DType /*dtype*/) { return {}; }

Task cg_residual(Backend& /*backend*/, const CgState& /*job*/, Index /*rows*/, DType /*dtype*/) { return {}; }

FactorsPtr cusolver_factors(const FactorJob& /*job*/) { return nullptr; }

}  // namespace lacuna::detail
