// A kernel of the user's fills a million 10 x 10 blocks in place, and one statement solves with them.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

/// An implicit step of diffusion on a ring of nodes, at a rate that differs from block to block.
__global__ void fill(la::DeviceBlocks<double> L) {
  const la::Index n = L.size(0);
  const la::Index thread = la::Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const la::Index k = thread / n;
  const la::Index i = thread % n;
  if (k >= L.count()) return;
  const double rate = 0.1 * static_cast<double>(1 + k % 50);
  L(k, i, i) = 2 + 2 * rate;
  L(k, i, (i + 1) % n) = -rate;
  L(k, i, (i + n - 1) % n) = -rate;
}

int main() {
  if (!la::Context::current().is_cuda()) {
    std::cout << "This example needs a GPU.\n";
    return 77;
  }
  la::Blocks<double> Ls(1'000'000, 10);
  fill<<<static_cast<unsigned>((Ls.rows() + 255) / 256), 256, 0, la::Context::current().stream()>>>(
      Ls.device_view());
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
    throw la::DeviceError(cudaGetErrorString(status));

  const la::Vector<double> r(Ls.rows(), 1.0);
  la::BlockStatus status;
  const la::Vector<double> h = solve(blockdiag(Ls), r, status);

  // Each row adds up to 2, so every element of the solution is 1/2.
  std::cout << status.failed_blocks().size() << " blocks failed; h is from " << min(h) << " to " << max(h)
            << '\n';
}
