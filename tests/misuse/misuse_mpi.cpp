// Each MISUSE would see only its own rank's part. They share a message, so each is compiled by itself.
#include <lacuna/mpi.hpp>

using Distributed = lacuna::DistributedVector<double>;

void misuse(lacuna::DistributedMatrix<double>& A, Distributed& x, lacuna::Vector<double>& whole) {
  MISUSE;  // combines only with others
}
