#pragma once

#include "solve/system/abilities.hpp"
#include "solve/system/linear_system.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {

/// A preconditioner that is several statements on vectors of its own.
class CompositePreconditioner : public Operator {
 public:
  explicit CompositePreconditioner(const LinearSystem& a, bool works_in_place = false)
      : Operator(a.dtype(), a.rows(), a.rows()) {
    can_be_captured = a.is_local();
    home = current_device().borrow(nullptr);
    abilities = std::make_shared<Abilities>(Abilities{.is_costly = true,
                                                      .spans_processes = true,
                                                      .works_in_place = works_in_place,
                                                      .coverage = [this] { return coverage(); },
                                                      .workspace = mutex_});
  }

  void apply(const DensePtr& in, const DensePtr& out) final {
    by_columns(&CompositePreconditioner::solve, in, out);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) final {
    by_columns(&CompositePreconditioner::solve_adjoint, in, out);
  }

 protected:
  virtual Coverage coverage() const { return Coverage::rough_errors; }

  /// z = M * r, for contiguous vectors.
  virtual void solve(const AnyVector& r, AnyVector& z) = 0;
  virtual void solve_adjoint(const AnyVector& /*r*/, AnyVector& /*z*/) {}

 private:
  void by_columns(void (CompositePreconditioner::*method)(const AnyVector&, AnyVector&), const DensePtr& in,
                  const DensePtr& out) {
    const Turn turn = take_turn(mutex_);
    const auto apply_to = [&](const DensePtr& from, const DensePtr& to) {
      AnyVector z(to);
      (this->*method)(AnyVector(from), z);
    };
    // A rank without rows still takes part in the exchanges.
    rows > 0 ? apply_by_columns(dtype, *in, *out, apply_to) : apply_to(in, out);
  }

  WorkspaceMutex mutex_ = std::make_shared<std::recursive_mutex>();
};

}  // namespace lacuna::detail
