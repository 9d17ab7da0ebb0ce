#pragma once

#include "lacuna/front/assign.hpp"
#include "lacuna/front/selectors.hpp"
#include "lacuna/solve/methods.hpp"

namespace lacuna {
namespace detail {

/// A copy of a sparse matrix of any type, or none.
struct SparseCopy {
  SparseCopy() = default;

  template <SparseExpression E, class Compiler = ThisCompiler>
  SparseCopy(const E& expression) {
    ContainerFor<E> copy;
    assign<Compiler>(copy, expression);
    matrix = state_of(copy);
  }

  SparsePtr matrix;
};

}  // namespace detail

/// Under MPI, each rank numbers its own rows from 0, and gives its diagonal block of `schur`.
struct SaddlePointOptions {
  std::optional<Selector> constraints = {};  // Their rows. By default they are found from the diagonal.
  /// A sparse matrix that is like their Schur complement or its negative, such as the pressures' mass matrix
  /// over the viscosity. It has a row for each constraint, in ascending order.
  detail::SparseCopy schur = {};
};

struct CprOptions {
  Index block_size =
      0;  // The unknowns of each cell, which must be consecutive. 0 finds cells in any numbering.
};

/// For flows, mixed elements, circuits and other systems with constraints. It isn't symmetric.
Preconditioner saddle_point(const SaddlePointOptions& options = {});

/// For a reservoir's Jacobian, whose cells each have a pressure and transported fields. It isn't symmetric.
Preconditioner cpr(const CprOptions& options = {});

}  // namespace lacuna
