#pragma once

#include "base/message.hpp"
#include "lacuna/solve/solver.hpp"
#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

class Krylov;
struct KrylovProblem;

/// What a method is set up from.
struct SolverRequest {
  DType dtype;
  const SystemMatrix& matrix;
  SystemPtr system;  // Null if the method works with the matrix's product, or fetches the entries itself.
  const MethodChoice& method;
  const PreconditionerChoice& preconditioner;
};

/// When the solver copies a matrix's entries for a method.
enum class EntryUse : std::uint8_t { never, without_product, if_available, always };

/// What a method is for all members of SparseBlocks at once. Without such a form, it takes them one by one.
enum class BatchedForm : std::uint8_t { none, automatic, factors, cg, bicgstab };

/// What a method needs and offers. Nothing outside its own file asks which method it is.
struct MethodDescriptor {
  const char* name;
  std::function<StrategyPtr(const SolverRequest&)> set_up;
  EntryUse entries;
  bool takes_preconditioner = false;
  bool takes_any_shape = false;
  double damp = 0;
  bool needs_symmetry = false;
  bool spans_processes = false;  // Otherwise a distributed matrix is gathered for it.
  std::unique_ptr<Krylov> (*make_krylov)(const KrylovProblem&, const IterationOptions&) = nullptr;
  BatchedForm batched = BatchedForm::none;
};

inline void require_square(const Extents& extents) {
  if (extents.rows != extents.cols)
    fail<ShapeError>("solve: the matrix is ", extents.rows, " x ", extents.cols,
                     ", but must be square; for other shapes, use least_squares(A, b)");
}

inline Method described(MethodDescriptor descriptor, IterationOptions options = {}) {
  return Method({std::make_shared<const MethodDescriptor>(std::move(descriptor)), std::move(options)});
}

}  // namespace lacuna::detail
