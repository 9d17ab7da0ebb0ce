#pragma once

#include <functional>
#include <string>

#include "lacuna/run/context.hpp"
#include "lacuna/storage/dense_state.hpp"

// Loops and blocks of statements, without their types.
namespace lacuna::detail {

/// Takes the iteration's number. It gives a scalar that isn't 0 once the loop is to end, or null if it has
/// none.
using LoopBody = std::function<DensePtr(const DensePtr& number)>;

/// Scalars in double precision.
struct LoopState {
  DensePtr iterations;
  DensePtr converged;
};

LoopState run_loop(Index max_iterations, const LoopBody& body, SourceLine line = {});

/// Waits. The body of a loop can't, and in an explanation it gives 0.
std::complex<double> read_scalar(const DenseState& scalar);

std::string explain_block(const std::function<void()>& statements, SourceLine line = {});
std::string explain_graph(const Graph& graph);

}  // namespace lacuna::detail
