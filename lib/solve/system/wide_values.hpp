#pragma once

#include "device/for_each.hpp"
#include "kernels/magnitudes.hpp"
#include "storage/sparse.hpp"

// For portable loops over a matrix of any type.
namespace lacuna::detail {

/// Values in double precision, whatever their type.
struct WideValues {
  Strided values;
  DType dtype;

  explicit WideValues(const DenseState& state) : values(strided(state)), dtype(state.dtype) {}

  LACUNA_INLINE Complex<double> operator[](Index i) const {
    return load_as<Complex<double>>(values, dtype, {i, 0});
  }

  LACUNA_INLINE double size(Index i) const { return abs1((*this)[i]); }
};

}  // namespace lacuna::detail
