#include "solve/automatic/estimates.hpp"

namespace lacuna::detail {

SolveTimes solve_times(const LinearSystem& system) {
  // An iteration reads the matrix and about nine vectors, on a GPU in three launches.
  constexpr double cpu_bytes_per_second = 3e10;  // Two Zen 5 cores reach 4.9e10 on a cube.
  constexpr double launch_seconds = 8e-6;
  // On an H100, multigrid takes as long as this many iterations, and its small levels this long besides.
  constexpr double multigrid_in_iterations = 130;
  constexpr double small_levels_seconds = 4e-3;
  constexpr double methods_without_multigrid = 4;
  const SparseState& matrix = *system.diagonal_block();
  const auto slowest = [&](double own) { return system.inner()->combined(ReduceOp::max, own); };
  const DeviceInfo& device = current_device().info();
  const Index element = size_of(widened(matrix.dtype()));
  const auto bytes = static_cast<double>(matrix.values->rows * (element + 4) + 9 * element * matrix.rows);
  const double iteration = slowest(device.is_gpu ? launch_seconds + bytes / (0.8 * device.bytes_per_second)
                                                 : bytes / cpu_bytes_per_second);
  return {
      iteration, multigrid_in_iterations * iteration + slowest(device.is_gpu ? small_levels_seconds : 0),
      methods_without_multigrid * static_cast<double>(iteration_limit_for(system.total_rows())) * iteration};
}

}  // namespace lacuna::detail
