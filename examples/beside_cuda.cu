// Lacuna's statements in a CUDA graph that the program captures itself, on a stream of its own.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void run_on(cudaStream_t stream) {
  const la::Context context = la::Context::cuda(0, stream);
  const la::ContextScope scope(context);
  la::Vector<double> x{1, 2, 3};
  la::Scalar<double> squares;
  cudaGraph_t graph = nullptr;

  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  x *= 2;
  squares = dot(x, x);
  check(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  for (int round = 0; round < 2; ++round) check(cudaGraphLaunch(executable, stream));
  std::cout << "The squares add up to " << squares << '\n';
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  context.release_memory();
}

int main() {
  constexpr int skipped = 77;
  if (!la::Context::cuda_available()) return skipped;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  run_on(stream);
  check(cudaStreamDestroy(stream));
}
