// A program that holds its data in Thrust vectors and cuSPARSE descriptors moves one statement to Lacuna.
#include <thrust/reduce.h>

#include <iostream>
#include <lacuna/interop/cusparse.hpp>
#include <lacuna/interop/thrust.hpp>

namespace la = lacuna;

int main() {
  if (!la::Context::current().is_cuda()) {
    std::cout << "This example needs a GPU.\n";
    return 77;
  }
  thrust::device_vector<int> offsets{0, 2, 3, 5};
  thrust::device_vector<int> columns{0, 2, 1, 0, 2};
  thrust::device_vector<double> values{1, 2, 3, 4, 5};
  thrust::device_vector<double> x{1, 2, 3};
  cusparseSpMatDescr_t descriptor = nullptr;
  if (cusparseCreateCsr(&descriptor, 3, 3, 5, offsets.data().get(), columns.data().get(), values.data().get(),
                        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                        CUDA_R_64F) != CUSPARSE_STATUS_SUCCESS)
    return 1;

  const auto A = la::wrap_cusparse<double>(descriptor);
  const la::Vector<double> y = A * la::wrap(x);
  const double total = thrust::reduce(la::thrust_policy(), thrust_begin(y), thrust_end(y));

  std::cout << "y = " << y << ", which adds up to " << total << '\n';
  return cusparseDestroySpMat(descriptor) == CUSPARSE_STATUS_SUCCESS ? 0 : 1;
}
