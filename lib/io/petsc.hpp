#pragma once

#include "lacuna/base/config.hpp"

// PETSc's binary files are big-endian. Each object starts with its class's number.
namespace lacuna::detail {

inline constexpr Index petsc_matrix = 1211216;
inline constexpr Index petsc_vector = 1211214;
inline constexpr Index petsc_dense_mark = -1;  // In place of a matrix's entry count.

}  // namespace lacuna::detail
