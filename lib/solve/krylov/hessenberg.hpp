#pragma once

#include "solve/krylov/stepper.hpp"

namespace lacuna::detail {

/// GMRES's small least-squares problem, on the device. Givens rotations keep it triangular. Their number
/// grows with each column, so one thread does them in a loop.
class Hessenberg {
 public:
  Hessenberg(DType dtype, Index most_columns);

  /// Of the next column. After solve(), it is of the solution, which is 0 beyond the columns that were added.
  AnyScalar entry(Index row) const { return AnyScalar(elements_of(entries_, row, 1).state()); }

  void clear() { columns_ = 0; }

  /// Takes the column in entry(), and `below` under it. It does nothing once the control has stopped running.
  void add_column(const LoopControl& control);

  void solve();

  AnyScalar below{DType::f64};
  AnyScalar residual{DType::f64};

 private:
  AnyVector entries_;
  AnyScalar columns_{DType::f64};
  Array<Complex<double>> memory_;
};

}  // namespace lacuna::detail
