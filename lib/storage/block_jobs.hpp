#pragma once

#include "lacuna/kernels/block_index.hpp"
#include "lacuna/kernels/operands.hpp"

// What the back ends are told about a block-diagonal solve.
namespace lacuna::detail {

enum class BlockMethod : std::uint8_t {
  registers,
  thread_block,
  panels,
  vendor_batched,
  vendor_streams,
  host
};

inline constexpr int largest_register_block = 32;

/// The matrix stays in one thread block's registers.
constexpr int largest_on_chip_block(DType dtype) { return dtype == DType::c128 ? 96 : 128; }

/// Each row of a panel stays in one thread's registers.
inline constexpr int largest_panel_block = 1024;

/// The blocks of one size.
struct BlockBatch {
  BlockIndex index;
  const std::uint32_t* members = nullptr;  // Null if it is all blocks.
  Index count = 0;
  int size = 0;
  DType dtype = DType::f64;
  std::uint8_t* failed = nullptr;  // By block number.

  LACUNA_INLINE Index block(Index member) const { return members != nullptr ? members[member] : member; }
};

struct BlockMatrices {
  const void* values = nullptr;
  Layout layout = Layout::row_major;
  bool conjugated = false;
};

/// For each member of a batch: L and U in one column-major square, the original number of each row, and each
/// original row's shift (see backend/block_balance.hpp). The factors are those of the shifted rows.
struct BatchFactors {
  void* lu = nullptr;
  std::int32_t* rows = nullptr;
  std::int32_t* shifts = nullptr;
  bool transposed = false;  // Whether to solve with the transpose.
  bool conjugated = false;
};

/// Right-hand sides and solutions, in elements of the blocks' type. Real blocks solve the two parts of a
/// complex column as two columns.
struct BlockSides {
  Strided right;
  Strided out;
  Index columns = 1;
  int parts = 1;
  bool clears_failed = false;  // A new array gets zeros where a block failed.

  template <class T>
  LACUNA_INLINE T& element(const Strided& array, Index row, Index column) const {
    return *(&array.element<T>({row, column >> (parts - 1)}) + (column & (parts - 1)));
  }
};

}  // namespace lacuna::detail
