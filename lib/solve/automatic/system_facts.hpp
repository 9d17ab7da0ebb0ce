#pragma once

#include "solve/automatic/estimates.hpp"
#include "solve/structure/nodes.hpp"
#include "solve/structure/subset.hpp"
#include "solve/system/scaling.hpp"

// What a few passes over a square matrix tell about how to solve it.
namespace lacuna::detail {

struct SystemFacts {
  SystemPtr system;
  std::optional<Scales> scales;  // If the columns are uneven, or for a saddle point.
  SystemPtr balanced;            // With those scales.
  AnyVector weights;             // They scale its rows to a norm of 1.
  // The magnitude of each row's sum, and of its diagonal entry, over the row's 1-norm. They are stored only
  // if multigrid is likely to ask for them.
  AnyExpression sum_shares = 0.0;
  AnyExpression diagonal_shares = 0.0;
  bool is_hermitian = false;
  bool has_diagonal = false;
  bool is_indefinite = false;      // Plainly so, as a saddle point or a wave equation is.
  bool is_dominant = false;        // By so much that it is well conditioned once its rows are scaled.
  double jacobi_iterations = 0;    // A low estimate.
  bool has_even_columns = true;    // As given.
  bool is_directed_graph = false;  // It has hubs, and isn't Hermitian.
  bool is_dominant_graph = false;  // And its columns' diagonal entries dominate.
  double column_margin = 0;        // By which they do, if that makes it well conditioned.
  std::optional<Subset> constraints = {};
  Nodes cells = {};  // If it isn't Hermitian.
  SolveTimes times = {};
};

/// Throws SingularError if the matrix is plainly singular in the precision that it was given in.
SystemFacts facts_of_system(const SystemPtr& system, DType given);

}  // namespace lacuna::detail
