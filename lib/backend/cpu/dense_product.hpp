#pragma once

#include "backend/product_kernels.hpp"

namespace lacuna::detail {

/// For a product whose left operand is dense.
Task dense_product(Device& device, const VendorProduct& product);

}  // namespace lacuna::detail
