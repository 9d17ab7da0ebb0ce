#pragma once

#include <complex>
#include <lacuna/lacuna.hpp>

namespace test {

/// With A = [1 0 2; 0 3 0; 4 0 5] and x = (1, 2, 3) in Thrust's vectors: Lacuna writes y = A * x there,
/// Thrust copies i * y backwards from one Lacuna vector to another, and that is returned.
lacuna::Vector<std::complex<double>> through_thrust();

void wrap_too_few_elements();
void iterate_over_gaps();

}  // namespace test
