#pragma once

#include "mpi/matrix.hpp"
#include "solve/system/linear_system.hpp"

// Distributed matrices from others. All ranks call each function, and only rows at borders pass through the
// host.
namespace lacuna::detail {

DistributedPtr distributed_adjoint(const DistributedRows& matrix);
DistributedPtr distributed_product(const DistributedRows& a, const DistributedRows& b);

Subdomain distributed_subdomain(const DistributedRows& matrix, bool is_known_hermitian);

}  // namespace lacuna::detail
