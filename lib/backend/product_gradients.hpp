#pragma once

#include "storage/dense.hpp"
#include "storage/pattern.hpp"

// Both gradients of a sparse times a dense matrix in one pass, which reads the incoming gradient once for
// each entry where two products would read it twice.
namespace lacuna::detail {

/// All have one real type, and rows without gaps. The matrices have at most `widest_head` columns.
struct ProductGradients {
  PatternPtr pattern;
  const void* values;
  DenseState right;
  DenseState gradient;  // Of the result.
  void* by_values;
  DenseState by_right;
};

Task multiply_backwards(Device& device, const ProductGradients& job);

}  // namespace lacuna::detail
