#pragma once

#include "lacuna/kernels/csr_spmv.cuh"
#include "lacuna/kernels/row_table_spmv.cuh"
#include "lacuna/kernels/short_row_spmv.cuh"
#include "lacuna/kernels/sliced_spmv.cuh"
#include "lacuna/kernels/spmv.hpp"

namespace lacuna::detail {

/// One kernel for a product with matrix values of type V.
template <bool Reduces, class V, class Epilogue>
cudaError_t launch_spmv(const Spmv& product, const Epilogue& epilogue, const Launch& launch) {
  return product.visit([&](const auto& own) { return launch_traversal<Reduces, V>(own, epilogue, launch); });
}

}  // namespace lacuna::detail
