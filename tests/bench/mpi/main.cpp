// Under mpirun: CG with multigrid on stored systems, with what a rank sends in an iteration.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <lacuna/mpi.hpp>

#include "bench/stored_system.hpp"
#include "mpi/partition.hpp"

namespace bench {
namespace {

/// The median of seven, after a warm-up, each on a new matrix.
template <class Make, class Vector>
double solve_microseconds(Make new_matrix, const Vector& b) {
  std::vector<double> times;
  for (int sample = 0; sample < 8; ++sample) {
    const auto a = new_matrix();
    la::synchronize();
    const auto start = std::chrono::steady_clock::now();
    const Vector x = solve(a, b);
    la::synchronize();
    if (sample > 0)
      times.push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    if (!(norm(b - a * x).value() <= 1.001e-8 * norm(b).value()))
      fail<la::Error>("a solve left too large a residual");
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void time_one_rank(const std::string& name, const StoredSystem& system, std::ostream& csv) {
  const double plain = solve_microseconds([&] { return system.matrix(); }, system.b);
  const double distributed = solve_microseconds([&] { return distribute(system.matrix(), MPI_COMM_SELF); },
                                                distribute(system.b, MPI_COMM_SELF));
  std::cout << "mpi/" << name << "  lacuna " << distributed << "  plain " << plain << '\n';
  csv << "mpi/" << name << ",lacuna," << distributed << "\nmpi/" << name << ",plain," << plain << '\n';
}

void count_messages(const std::string& name, const StoredSystem& system) {
  la::SparseMatrix<double> whole = system.matrix();
  const bool is_shuffled = name == "triangles" || name == "tetrahedra" || name == "neighbours";
  const la::Selector order = is_shuffled ? la::Selector(locality_order(whole)) : la::all;
  const auto a = distribute(whole = whole(order, order), MPI_COMM_WORLD);
  const auto b = distribute(eval(system.b(order)), MPI_COMM_WORLD);
  const auto prepared = solver(a, la::cg(), la::amg());
  la::detail::Communicator& ranks = *state_of(b.partition())->communicator;
  ranks.traffic = {};
  const la::DistributedVector<double> x = solve(prepared, b);
  const la::detail::Traffic traffic = ranks.traffic;
  const auto each = [&](Index count) {
    return ranks.combined(la::detail::ReduceOp::max, static_cast<double>(count)) /
           static_cast<double>(prepared.report().iterations);
  };
  const std::string line =
      la::detail::text(name, " on ", ranks.size(), " ranks: ", prepared.report().iterations,
                       " iterations, each with at most ", each(traffic.halo_exchanges), " halo exchanges, ",
                       each(traffic.reductions), " reductions, ", each(traffic.messages), " messages, ",
                       each(traffic.bytes), " bytes and ", each(traffic.gathered_bytes), " gathered bytes\n");
  if (ranks.rank() == 0) std::cout << line << prepared;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  std::ofstream csv;
  if (names.size() > 2 && names[0] == "--csv") {
    csv.open(names[1], std::ios::app);
    names.erase(names.begin(), names.begin() + 2);
  }
  if (names.size() < 2 || !csv) {
    std::cerr << "usage: mpirun lacuna-mpi-bench [--csv FILE] FOLDER NAME...\nThe folder is what "
                 "tests/bench/make_systems.py writes.\n";
    return 2;
  }
  MPI_Init(&argc, &argv);
  for (const std::string& name : std::span(names).subspan(1)) {
    const bench::StoredSystem system(names[0] + "/" + name + ".bin");
    csv.is_open() ? bench::time_one_rank(name, system, csv) : bench::count_messages(name, system);
  }
  MPI_Finalize();
}
