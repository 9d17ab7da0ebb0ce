// One kernel of the user's assembles a sparse matrix in place, and another reads it.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

__global__ void assemble_springs(la::DeviceSparse<double> K, double stiffness) {
  const la::Index i = la::Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i + 1 >= K.rows()) return;
  K.add(i, i, stiffness);
  K.add(i + 1, i + 1, stiffness);
  K.add(i, i + 1, -stiffness);
  K.add(i + 1, i, -stiffness);
}

/// Gershgorin's bound on the eigenvalues, for each row.
__global__ void find_bounds(la::DeviceSparse<const double> K, double* bounds) {
  const la::Index i = la::Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= K.rows()) return;
  bounds[i] = 0;
  for (const auto [col, value] : K.row(i)) bounds[i] += col == i ? value : fabs(value);
}

int main() {
  if (!la::Context::current().is_cuda()) {
    std::cout << "This example needs a GPU.\n";
    return 77;
  }
  constexpr int nodes = 1 << 16;
  const cudaStream_t stream = la::Context::current().stream();
  auto K = la::SparseMatrix<double>::from_diagonals(nodes, nodes, {-1, 0, 1}, {0, 0, 0});
  la::Vector<double> bounds(nodes);
  for (const double stiffness : {1.0, 3.0}) {
    K *= 0;
    assemble_springs<<<nodes / 256, 256, 0, stream>>>(K.device_view(), stiffness);
    find_bounds<<<nodes / 256, 256, 0, stream>>>(K.device_view(), bounds.data());
    if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
      throw la::DeviceError(cudaGetErrorString(status));
    const la::Vector stretch = la::linspace<double>(0, nodes - 1, nodes);
    std::cout << "The end pulls with " << eval(K * stretch)(nodes - 1) << ", and no eigenvalue exceeds "
              << max(bounds) << ".\n";
  }
}
