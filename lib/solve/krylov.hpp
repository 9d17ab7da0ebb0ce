#pragma once

#include "solve/algebra.hpp"
#include "solve/control.hpp"

namespace lacuna::detail {

struct KrylovProblem {
  DType dtype;
  OperatorPtr matrix;
  OperatorPtr preconditioner;  // May be null.

  Column column() const { return {dtype, matrix->size}; }

  /// Memory for a preconditioned vector, which without a preconditioner is the vector itself.
  Column preconditioned(const Column& plain) const { return preconditioner ? column() : plain; }
};

/// Solves A * x = r from x = 0, for an r of norm 1. No call waits.
class Krylov {
 public:
  /// The vectors are Krylov's own, so that graphs stay valid from one solve to the next.
  explicit Krylov(const KrylovProblem& problem) : x(problem.column()), r(problem.column()) {}
  Krylov(const Krylov&) = delete;
  Krylov& operator=(const Krylov&) = delete;
  virtual ~Krylov() = default;

  virtual const Control* control() const = 0;
  virtual void start(const Control& control) = 0;

  /// Iterations with the same number modulo period() make the same statements.
  virtual void iterate(Index number) = 0;
  virtual Index period() const { return 1; }

  /// The most iterations before the next start().
  virtual Index longest_run() const { return std::numeric_limits<Index>::max(); }

  /// Runs until the status changes or the history is full.
  virtual void iterate_in_one_kernel() {}
  virtual bool has_one_kernel() const { return false; }

  /// Completes x after this many iterations.
  virtual void finish(Index /*iterations*/) {}

  Column x;
  Column r;
};

std::unique_ptr<Krylov> make_cg(const KrylovProblem& problem);
std::unique_ptr<Krylov> make_minres(const KrylovProblem& problem);
std::unique_ptr<Krylov> make_bicgstab(const KrylovProblem& problem);
std::unique_ptr<Krylov> make_gmres(const KrylovProblem& problem, Index restart);

}  // namespace lacuna::detail
