#include "backend/cuda/formula_spmv/launch.cuh"

namespace lacuna::detail {

template cudaError_t launch_formula_spmv<Complex<float>, Complex<float>>(const Pass&, const MapFunction&,
                                                                         const Launch&);

}  // namespace lacuna::detail
