#pragma once

#include "backend/cpu/tiles.hpp"
#include "backend/pass_kernels.hpp"

// Where the CPU runs a GPU's plans, it also runs that GPU's epilogues and programs, so that tests cover them.
namespace lacuna::detail {

// These store a tile's values, and return its share of the reduction. `products` is null without a product.
Partial finish_as_gpu(const Pass& pass, const LinearTerms& terms, const Tile& tile, const void* products);
Partial finish_as_gpu(const Pass& pass, const MapFunction& function, const Tile& tile, const void* products);

void sweep_as_gpu(const Sweep& program, const Tile& tile, char* cells, Partial* partials);

}  // namespace lacuna::detail
