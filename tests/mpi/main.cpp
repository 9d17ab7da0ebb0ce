// Every rank runs every test. With LACUNA_TEST_MODE=gpu, the run is skipped unless they have a GPU.
#define BOOST_TEST_MODULE lacuna_mpi
#include "mpi/ranks.hpp"

namespace {

struct MpiSession {
  MpiSession() {
    constexpr int skipped = 77;
    MPI_Init(nullptr, nullptr);
    if (std::getenv("LACUNA_TEST_MODE") == nullptr || device().is_cuda()) return;
    MPI_Finalize();
    std::exit(skipped);
  }

  void setup() {
    matrix = distribute(line_laplacian(50), MPI_COMM_WORLD);
    prepared = solver(matrix, la::cg(), la::amg());
    vector = solve(prepared, la::DistributedVector<double>(matrix.row_partition(), 1));
  }

  /// The members outlive MPI.
  void teardown() {
    MPI_Finalize();
    BOOST_TEST(vector.size() == 50);
    BOOST_TEST(
        throws<la::Error>([] { la::Partition(MPI_COMM_WORLD, 1); }, "between MPI_Init and MPI_Finalize"));
  }

  la::DistributedMatrix<double> matrix;
  la::DistributedSolver<double> prepared;
  la::DistributedVector<double> vector;
};

}  // namespace

BOOST_TEST_GLOBAL_FIXTURE(MpiSession);
