// Heat in a cube, whose rows are spread over the ranks. Start it with mpirun, and one rank for each GPU.
#include <iostream>
#include <lacuna/mpi.hpp>

namespace la = lacuna;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  constexpr la::Index n = 31;
  const auto rows = la::Partition::even(MPI_COMM_WORLD, n * n * n);
  la::Triplets<double> t;
  const auto add = [&](la::Index i, la::Index j, double value) {
    t.rows.push_back(i);
    t.cols.push_back(j);
    t.values.push_back(value);
  };
  for (la::Index i = rows.first(); i < rows.first() + rows.local_size(); ++i) {
    add(i, i, 6);
    for (const la::Index step : {la::Index{1}, n, n * n}) {
      if (i / step % n == 0) continue;
      add(i, i - step, -1);
      add(i - step, i, -1);  // This row may belong to another rank.
    }
  }

  const auto A = la::DistributedMatrix<double>::from_triplets(rows, rows, t.rows, t.cols, t.values);
  const la::DistributedVector<double> b(rows, 1.0);
  const la::DistributedVector<double> x = solve(A, b);
  const double hottest = max(x);
  const double residual = norm(b - A * x) / norm(b);
  if (rows.rank() == 0)
    std::cout << "The centre is at " << hottest << ", with a residual of " << residual << '\n';

  // Twice the conductivity has the same pattern, so the solver keeps most of its set-up.
  for (double& value : t.values) value *= 2;
  const auto doubled = la::DistributedMatrix<double>::from_triplets(rows, rows, t.rows, t.cols, t.values);
  la::DistributedSolver<double> S = solver(A, la::cg(), la::amg());
  S.update(doubled);
  const la::DistributedVector<double> y = solve(transpose(S), b);
  const double cooler = max(y);
  if (rows.rank() == 0) std::cout << "With twice the conductivity, it is at " << cooler << '\n';
  MPI_Finalize();
}
