#pragma once

#include "lacuna/io/matrix_market.hpp"

// The writers of each format.
namespace lacuna::detail {

void write_matrix_market(const Target& target, const SparseState& matrix, Compression compression);
void write_matrix_market(const Target& target, const DenseState& array, Compression compression);

void write_npz(const Target& target, const SparseState& matrix, Compression compression);
void write_numpy(const Target& target, const DenseState& array, Kind kind, bool is_archive,
                 Compression compression);

void write_petsc(const Target& target, const SparseState& matrix, Compression compression);
void write_petsc(const Target& target, const DenseState& array, Kind kind, Compression compression);

}  // namespace lacuna::detail
