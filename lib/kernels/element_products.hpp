#pragma once

#include "lacuna/kernels/block_index.hpp"
#include "lacuna/kernels/sliced_views.hpp"

// Products with a dense operand, as the back ends are given them. `element` computes one element plainly.
namespace lacuna::detail {

/// What a GPU moves with one instruction.
inline constexpr int packet_bytes = 16;

/// Whether each row is made of whole, aligned packets, and rows are less than 4 GiB apart.
inline bool has_aligned_packets(const Strided& array, Index cols, DType dtype) {
  const Index pitch = array.row_stride * size_of(dtype);
  return array.col_stride == 1 && pitch >= 0 && pitch <= 0xffffffff &&
         (pitch | cols * size_of(dtype) | reinterpret_cast<std::intptr_t>(array.data)) % packet_bytes == 0;
}

/// Of the blocks that tensor cores multiply.
inline constexpr int tile_side = 16;

/// How a GPU takes a sparse matrix in CSR order times a dense one.
enum class SpmmMethod : std::uint8_t {
  rows,
  three_rows,  // These share each load of the dense operand, since they have the same columns.
  four_rows,
  sixteen_rows,
  tensor_cores
};

/// A sparse matrix times a dense one.
struct Spmm {
  static constexpr int chunk_span = 256;  // A GPU cuts longer rows into chunks of this many entries.

  CsrView csr;
  CsrValues values;
  Strided right;
  DType matrix_type = DType::f64;
  SpmmMethod method = SpmmMethod::rows;
  SlicedView sliced = {};  // Takes the place of `values`. It has no long rows and no hot columns.
  const RowChunk* chunks = nullptr;
  Index chunk_count = 0;
  const std::uint32_t* tile_columns = nullptr;  // For tensor cores: the first column of each block.
  const std::int32_t* visited_rows = nullptr;  // The rows in a better order to take them in, if there is one.

  /// From `values`, whether or not there are slices.
  template <class V, class X>
  LACUNA_INLINE X element(Position at) const {
    X sum{};
    const Index end = csr.offsets[at.row + 1];
    for (Index entry = csr.offsets[at.row]; entry < end; ++entry) {
      sum = multiply_add(values.load<V>(entry), right.load<X>({csr.columns[entry], at.col}), sum);
    }
    return sum;
  }
};

/// For each entry (i, j): its value times row i of `left` times row j of `right`.
struct SampledProduct {
  // One running sum over a great depth would lose digits, so each span of it has its own.
  static constexpr int depth_span = 8192;

  CsrView csr;
  CsrValues values;
  Strided left;
  Strided right;
  Index depth = 0;
  void* out = nullptr;
  DType dtype = DType::f64;
  DType factor_type = DType::f64;              // `dtype`, or on a GPU a type of 16 bits.
  const std::int32_t* visited_rows = nullptr;  // As for Spmm.
  const Index* visited_offsets = nullptr;

  template <class T>
  LACUNA_INLINE void finish(Index entry, T product) const {
    static_cast<T*>(out)[entry] = values.load<T>(entry) * product;
  }
};

LACUNA_INLINE Index block_of_row(const BlockIndex& index, Index row) {
  if (index.first_rows == nullptr)
    return static_cast<std::uint32_t>(row) / static_cast<std::uint32_t>(index.uniform_size);
  return partition_point(0, index.count, [&](Index k) { return index.first_rows[k + 1] <= row; });
}

/// A block-diagonal matrix times a dense one.
struct BlockProduct {
  BlockIndex index;
  const void* values = nullptr;
  Layout layout = Layout::row_major;
  bool conjugated = false;
  Strided right;
  DType matrix_type = DType::f64;

  template <class V, class X>
  LACUNA_INLINE X element(Position at) const {
    const Index k = block_of_row(index, at.row);
    const Index first = index.first_row(k);
    const Index size = index.size(k);
    const Index step = layout == Layout::row_major ? 1 : size;
    const V* row = static_cast<const V*>(values) + index.first_value(k) +
                   (at.row - first) * (layout == Layout::row_major ? size : 1);
    X sum{};
    for (Index j = 0; j < size; ++j)
      sum = multiply_add(conjugate(row[j * step], conjugated), right.load<X>({first + j, at.col}), sum);
    return sum;
  }
};

/// Calls f(V{}, X{}), where the matrix's type V is the result's type X or its real type.
template <class F>
decltype(auto) dispatch_product(DType matrix_type, DType result_type, F&& f) {
  return dispatch(result_type,
                  [&](auto x) { return is_complex(matrix_type) ? f(x, x) : f(real_part(x), x); });
}

}  // namespace lacuna::detail
