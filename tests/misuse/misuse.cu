// What only nvcc refuses, in the form of misuse.cpp.
#include <lacuna/lacuna.hpp>

extern lacuna::Vector<double> x;

void device_lambda() {
  elementwise([] __device__(double value) { return value; }, x);
}  // A functor must run on both back ends
