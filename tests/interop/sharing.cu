#include <thrust/complex.h>
#include <thrust/copy.h>
#include <thrust/iterator/reverse_iterator.h>

#include <lacuna/interop/thrust.hpp>

#include "interop/sharing.hpp"

namespace test {

namespace la = lacuna;

la::Vector<std::complex<double>> through_thrust() {
  const thrust::device_vector<int> offsets{0, 2, 3, 5};
  const thrust::device_vector<int> columns{0, 2, 1, 0, 2};
  const thrust::device_vector<double> values{1, 2, 3, 4, 5};
  const thrust::device_vector<double> x{1, 2, 3};
  thrust::device_vector<thrust::complex<double>> y(3);
  la::wrap(y, 3, 1).col(0) = la::wrap_csr(3, 3, offsets, columns, values) * la::wrap(x);
  const la::Vector<std::complex<double>> turned = std::complex<double>(0, 1) * la::wrap(y);
  la::Vector<std::complex<double>> reversed(3);
  thrust::copy(la::thrust_policy(), thrust_begin(turned), thrust_end(turned),
               thrust::make_reverse_iterator(thrust_end(reversed)));
  la::synchronize();
  return reversed;
}

void wrap_too_few_elements() {
  thrust::device_vector<float> three(3);
  la::wrap(three, 2, 2);
}

void iterate_over_gaps() {
  la::Matrix<float> matrix(2, 2);
  auto column = matrix.col(0);
  thrust_begin(column);
}

}  // namespace test
