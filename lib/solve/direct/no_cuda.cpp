// Stands in for cuda/ in a build without the CUDA toolkit.
#include "solve/direct/factors.hpp"

namespace lacuna::detail {

FactorsPtr cusolver_factors(const FactorJob& /*job*/) { return nullptr; }

}  // namespace lacuna::detail
