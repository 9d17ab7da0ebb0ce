#pragma once

#include "backend/product_kernels.hpp"

namespace lacuna::detail {

/// For a product whose left operand is dense.
Task dense_product(Device& device, const VendorProduct& product);

/// The same at once, and without a workspace, so that no sum is shared among threads.
void multiply_dense(const VendorProduct& product);

}  // namespace lacuna::detail
