#include "backend/cuda/formula_spmv/launch.cuh"

namespace lacuna::detail {

template cudaError_t launch_formula_spmv<double, double>(const Pass&, const MapFunction&, const Launch&);

}  // namespace lacuna::detail
