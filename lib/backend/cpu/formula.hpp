#pragma once

#include "backend/cpu/tiles.hpp"
#include "backend/pass_kernels.hpp"

namespace lacuna::detail {

/// Runs a formula of built-in functions on tiles, one instruction after another.
class TileFormula {
 public:
  explicit TileFormula(const MapFunction& function) : function_(function) {}

  /// `products` are the formula's product input, already scaled. The last function writes to `out` if that
  /// isn't null, and has its type.
  TileValues evaluate(const Tile& tile, const void* products, DType out_type, void* out);

 private:
  TileValues fetch(int source, const Tile& tile, TileRoom& room);

  const MapFunction& function_;
  const void* products_ = nullptr;
  int depth_ = 0;  // Of the accumulator, which is the top of the stack.
  TileValues stack_[Instructions::most_depth + 1];
  TileValues registers_[Instructions::most_registers];
  TileRoom stack_rooms_[Instructions::most_depth + 1];
  TileRoom register_rooms_[Instructions::most_registers];
  TileRoom fetched_[2];
  TileRoom converted_[3];
};

}  // namespace lacuna::detail
