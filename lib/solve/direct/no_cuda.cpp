// Stands in for cuda/ in a build without the CUDA toolkit.
#include "solve/direct/factoriser.hpp"

namespace lacuna::detail {

constinit const Factoriser cusolver_factoriser{.factor = nullptr,
                                               .is_on_host = false,
                                               .is_dense = true,
                                               .variants = {},
                                               .costs = {},
                                               .is_available = [] { return false; }};

}  // namespace lacuna::detail
