// Turns a preconditioner into an operator for the user, and the user's operator into a preconditioner.
#include "solve/system/method.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {

OperatorPtr preconditioner_operator(const SystemMatrix& matrix, DType dtype,
                                    const PreconditionerChoice& kind) {
  require_square(matrix.extents);
  current_device().require_not_capturing("set up a preconditioner");
  if (!kind.build) return matrix_operator(sparse_identity(dtype, matrix.extents.rows), "no preconditioner");
  if (!matrix.entries)
    fail<Error>("preconditioner: this needs the matrix's entries, which an operator doesn't have");
  return kind.build(local_system(matrix.entries()));
}

PreconditionerChoice given_preconditioner(const SystemMatrix& inverse) {
  require_square(inverse.extents);
  const OperatorPtr given =
      inverse.product ? inverse.product : matrix_operator(inverse.entries(), "your matrix");
  return {[=](const SystemPtr& /*system*/) { return OperatorPtr(given); }, false};
}

}  // namespace lacuna::detail
