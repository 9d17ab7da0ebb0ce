#pragma once

#include <memory>

#include <string>

#include "lacuna/kernels/epilogue.hpp"
#include "lacuna/kernels/spmv.hpp"

namespace lacuna::detail {

/// The run-time arguments of an element-wise pass.
struct MapCall {
  const MapInput* inputs = nullptr;
  Multiplier alpha;  // It scales the product, if a traversal supplies one.
  Sink sink;
};

/// An element-wise formula that was compiled in the user's file, as the library sees it.
struct CompiledMap {
  std::shared_ptr<const void> formula;
  std::string state;  // The bytes of its functors, by which a loop sees that they change.

  /// The input that a sparse traversal can supply in registers, or -1, and the types it was compiled for.
  int product_input = -1;
  DType matrix_type = DType::f64;
  DType product_type = DType::f64;

  Partial (*on_host)(const void* formula, const MapCall& call, const HostChunk& chunk) = nullptr;

  /// Returns a cudaError_t. Null if the file wasn't compiled as CUDA.
  int (*on_device)(const void* formula, const MapCall& call, const Extent& extent, const Spmv* product,
                   const Launch& launch) = nullptr;
};

}  // namespace lacuna::detail
