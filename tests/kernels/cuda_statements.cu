#include "device/cuda/status.hpp"
#include "kernels/cuda_statements.hpp"

namespace from_cu {
namespace {

using la::detail::check;

struct SquarePlusOne {
  template <class T>
  __host__ __device__ T operator()(T value) const {
    return value * value + T{1};
  }
};

struct Sum {
  template <class T>
  __host__ __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct ProductPlusOne {
  template <class T>
  __host__ __device__ T operator()(T a, T b) const {
    return a * b + T{1};
  }
};

__global__ void write_numbers(la::DeviceBlocks<std::complex<double>> blocks) {
  const la::Index k = blockIdx.x;
  if (threadIdx.x < blocks.size(k) && threadIdx.y < blocks.size(k))
    blocks(k, threadIdx.x, threadIdx.y) = 100.0 * k + 10 * threadIdx.x + threadIdx.y;
}

__global__ void write_slowly(double* x) {
  for (int i = 0; i < 20; ++i) __nanosleep(1'000'000);
  x[threadIdx.x] = threadIdx.x + 1;
}

__global__ void double_first(double* x) { x[0] *= 2; }

}  // namespace

void project(la::Vector<double>& x, const Projection& step) {
  x = clamp(x - step.tau * (step.c - transpose(step.k) * step.y), -0.5, 0.5);
}

template <class V, class T>
void square_product(la::Vector<T>& y, const la::SparseMatrix<V>& a, const la::Vector<T>& x) {
  y = elementwise(SquarePlusOne{}, 2 * a * x);
}

using C64 = std::complex<float>;
using C128 = std::complex<double>;
template void square_product(la::Vector<float>&, const la::SparseMatrix<float>&, const la::Vector<float>&);
template void square_product(la::Vector<double>&, const la::SparseMatrix<double>&, const la::Vector<double>&);
template void square_product(la::Vector<C64>&, const la::SparseMatrix<C64>&, const la::Vector<C64>&);
template void square_product(la::Vector<C128>&, const la::SparseMatrix<C128>&, const la::Vector<C128>&);
template void square_product(la::Vector<C128>&, const la::SparseMatrix<double>&, const la::Vector<C128>&);

la::Scalar<float> sum_of_magnitudes(const la::SparseMatrix<float>& a, const la::Vector<float>& x) {
  return sum(abs(a * x));
}

void rectify(la::Matrix<float>& d, const la::Matrix<float>& other) {
  d = where(d > 0, sqrt(d), 0 * other + 0 * d + 2);
}

void square_rounded(la::Vector<la::BFloat16>& y, const la::Vector<la::Half>& x) {
  y = elementwise(SquarePlusOne{}, la::cast<la::Half>(exp(x)));
}

la::SparseMatrix<float> incremented(const la::SparseMatrix<float>& a) {
  const float step = 1;
  return elementwise([step] __host__ __device__(float value) { return value + step; }, a);
}

la::Matrix<C128> counting_product(const la::SparseMatrix<double>& a, const la::Matrix<C128>& b) {
  return product(a, b, la::Semiring(Sum{}, ProductPlusOne{}, 0));
}

la::SparseMatrix<double> counting_square(const la::SparseMatrix<double>& a) {
  return product(a, a, la::Semiring(Sum{}, ProductPlusOne{}, 0));
}

void number_elements(la::Blocks<C128>& blocks) {
  write_numbers<<<static_cast<unsigned>(blocks.count()), dim3(8, 8), 0, la::Context::current().stream()>>>(
      blocks.device_view());
  check(cudaGetLastError(), "launching a test kernel");
}

template <class T>
__global__ void add_own_number(la::DeviceSparse<T> a) {
  a.add(threadIdx.x % 2, 1, static_cast<la::Real<T>>(threadIdx.x));
}

template <class T>
void add_numbers(la::SparseMatrix<T>& a, int count) {
  add_own_number<<<1, count, 0, la::Context::current().stream()>>>(a.device_view());
  check(cudaGetLastError(), "launching a test kernel");
}
template void add_numbers(la::SparseMatrix<float>&, int);
template void add_numbers(la::SparseMatrix<double>&, int);
template void add_numbers(la::SparseMatrix<std::complex<float>>&, int);
template void add_numbers(la::SparseMatrix<C128>&, int);

std::vector<double> product_after_slow_kernel(const la::SparseMatrix<double>& a, bool from_outside) {
  la::detail::Owned<cudaStream_t, cudaStreamDestroy> stream;
  check(cudaStreamCreateWithFlags(stream.put(), cudaStreamNonBlocking), "making a stream");
  const la::Context outside = la::Context::current();
  const la::ContextScope scope(la::Context::cuda(0, stream.get()));
  la::Vector<double> x(3);
  la::Vector<double> y = a * x;  // Loading a kernel may wait for all streams.
  write_slowly<<<1, 3, 0, stream.get()>>>(x.data());
  check(cudaGetLastError(), "launching a test kernel");
  {
    const la::ContextScope inner(from_outside ? outside : la::Context::current());
    y = a * x;
  }
  return y.to_host();
}

void huber_of_residual(la::Vector<double>& y, const la::SparseMatrix<double>& a,
                       const la::Vector<double>& x) {
  const auto huber = [](const auto& r) { return where(abs(r) < 1, hadamard(r, r) / 2, abs(r) - 0.5); };
  y = elementwise(SquarePlusOne{}, huber(a * x - 1));
}

la::Index add_and_double_until(la::Vector<double>& x, double bound) {
  double* first = x.data();
  const la::Loop done = la::iterate({.max_iterations = 100}, [&] {
    x += 1;
    double_first<<<1, 1, 0, la::Context::current().stream()>>>(first);
    check(cudaGetLastError(), "launching a test kernel");
    x = elementwise(Sum{}, x, 1);
    return max(x) > bound;
  });
  return done.iterations();
}

}  // namespace from_cu
