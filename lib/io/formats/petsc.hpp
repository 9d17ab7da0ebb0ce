#pragma once

#include "io/formats/contents.hpp"

// PETSc's binary files are big-endian. Each object starts with its class's number.
namespace lacuna::detail {

inline constexpr Index petsc_matrix = 1211216;
inline constexpr Index petsc_vector = 1211214;
inline constexpr Index petsc_dense_mark = -1;  // In place of a matrix's entry count.

/// Throws ParseError if values that were taken for doubles or complex doubles look like the other type of the
/// same size. If Lacuna may have written the file, only bits that no real data would have count as evidence.
void check_petsc_values(const BinaryArray& values, DType wanted, bool may_be_ours);

/// Whether 4-byte values are clearly floats, and not the first half of a file of doubles.
bool are_clearly_floats(const BinaryArray& values);

}  // namespace lacuna::detail
