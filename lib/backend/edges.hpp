#pragma once

#include "kernels/element_products.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail {

/// The pattern to walk, and what its entries weigh.
struct Edges {
  PatternPtr pattern;
  CsrValues weights;  // Without data they are 1. The sources are those of a transposed pattern.
  int heads = 1;
};

}  // namespace lacuna::detail
