#pragma once

#include "mpi/matrix.hpp"

// Distributed matrices from others. All ranks call each function, and only rows at borders pass through the
// host.
namespace lacuna::detail {

DistributedPtr distributed_adjoint(const DistributedRows& matrix);
DistributedPtr distributed_product(const DistributedRows& a, const DistributedRows& b);

/// A function of each block that keeps its shape.
DistributedPtr blockwise(const DistributedRows& matrix, DType dtype,
                         const std::function<AnyExpression(const SparsePtr&)>& function = std::identity());

/// diagonal(left) * matrix * diagonal(right), where an absent side isn't scaled.
DistributedPtr rescaled(const DistributedRows& matrix, const AnyVector& left,
                        const std::optional<AnyVector>& right, DType dtype);

/// A square matrix between a rank's own unknowns and its ghosts. Among the ghosts it has only the diagonal.
/// So what looks at an entry and its mirror image needs no more messages.
struct BorderedSquare {
  SparsePtr square;
  std::shared_ptr<Halo> halo;
};

BorderedSquare bordered_square(const DistributedRows& matrix, bool is_known_hermitian);

/// The matrix as a Krylov method multiplies by it, with all that its verdict needs.
std::shared_ptr<RowShare> system_operator(const DistributedPtr& matrix);

}  // namespace lacuna::detail
