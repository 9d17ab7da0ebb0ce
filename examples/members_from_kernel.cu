// A kernel of your own assembles a batch of sparse systems: a chain of springs with another stiffness in each
// member.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

__global__ void add_springs(la::DeviceSparseBlocks<double> members, int springs) {
  const la::DeviceSparse<double> K = members[blockIdx.x];
  const double stiffness = blockIdx.x + 1;
  for (int i = threadIdx.x; i < springs; i += blockDim.x) {
    K.add(i, i, stiffness);
    if (i == 0) continue;  // The first one is tied to a wall.
    K.add(i - 1, i - 1, stiffness);
    K.add(i - 1, i, -stiffness);
    K.add(i, i - 1, -stiffness);
  }
}

int main() {
  if (!la::Context::current().is_cuda()) {
    std::cout << "This example needs a GPU.\n";
    return 77;
  }
  const int count = 1000;
  const int n = 100;
  const auto pattern = la::SparseMatrix<double>::from_diagonals(n, n, {-1, 0, 1}, {1, 1, 1});
  la::SparseBlocks<double> Ks(pattern, la::Matrix<double>(count, pattern.nnz()));
  add_springs<<<count, 128, 0, la::Context::current().stream()>>>(Ks.device_view(), n);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
    throw la::DeviceError(cudaGetErrorString(status));

  const la::Vector<double> u = solve(blockdiag(Ks), la::Vector<double>(Ks.rows(), 1.0));
  std::cout << "The softest chain stretches by " << u(n - 1) << ", and the stiffest by " << u(count * n - 1)
            << ".\n";
}
