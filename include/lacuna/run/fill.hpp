#pragma once

#include "lacuna/storage/blocks_state.hpp"
#include "lacuna/storage/sparse_state.hpp"

// Fills arrays with a constant, on the current context. It needs a kernel, so it can't be in storage/.
namespace lacuna::detail {

void fill_dense(const DensePtr& state, std::complex<double> value);
void fill_diagonal(const DenseState& square, std::complex<double> value);

DensePtr dense_filled(DType dtype, Index rows, Index cols, Layout layout, std::complex<double> value);
BlocksPtr blocks_zero(DType dtype, BlockShapePtr shape, Layout layout);
SparsePtr sparse_identity(DType dtype, Index size);

}  // namespace lacuna::detail
