#pragma once

#include "spectra/given_matrix.hpp"

// Changes of the unknowns' units, which keep the eigenvalues of a general matrix and make them less
// sensitive. All of these wait.
namespace lacuna::detail {

struct Similarity {
  SparsePtr matrix;
  AnyVector logarithms;  // Of the diagonal that turns its eigenvectors into the given matrix's.
};

/// Osborne's balancing, which makes each row about as large as its column. Nothing if it gains little.
std::optional<Similarity> balanced_similarity(const SparsePtr& matrix);

/// Makes each entry about as large as its mirror image, which undoes a drift, as in convection. Nothing if
/// it changes little, or makes the entries larger.
std::optional<Similarity> symmetrising_similarity(const SparsePtr& matrix);

}  // namespace lacuna::detail
