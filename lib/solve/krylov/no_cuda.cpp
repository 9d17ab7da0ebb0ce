// Stands in for cuda/ in a build without the CUDA toolkit.
#include "solve/krylov/cg_kernels.hpp"

namespace lacuna::detail {

Task whole_cg(Device& /*device*/, const CgState& /*job*/, DType /*dtype*/) { return {}; }

Task cg_residual(Backend& /*backend*/, const CgState& /*job*/, Index /*rows*/, DType /*dtype*/) { return {}; }

}  // namespace lacuna::detail
