#pragma once

#include "backend/backend.hpp"
#include "solve/krylov/control.hpp"

// Kernels that do several of CG's statements at once. Each gives no task off a GPU.
namespace lacuna::detail {

/// The state of CG between iterations. Without a diagonal preconditioner, z is r.
struct CgState {
  CsrView csr;
  const void* values;
  const void* diagonal;
  void* x;
  void* r;
  void* z;
  void* p;
  void* q;
  CgScalars* scalars;
  bool feeds_core = false;  // Then `diagonal` and z are a MixedPrecisionCore's scales and input.
};

/// Iterates until the status changes or the history is full. No task if that wouldn't pay.
Task whole_cg(Device& device, const CgState& job, DType dtype);

/// The part of an iteration between the product and the new direction.
Task cg_residual(Backend& backend, const CgState& job, Index rows, DType dtype);

}  // namespace lacuna::detail
