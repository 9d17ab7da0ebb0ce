#pragma once

#include <array>

#include "backend/cpu/simd/kernels.hpp"
#include "device/threads.hpp"

// The CPU takes a pass tile by tile. Each operation runs over a whole tile, which stays in the first-level
// cache.
namespace lacuna::detail {

/// Some neighbouring pieces of rows, or of columns. Its elements are numbered along those.
struct Tile {
  static constexpr Index capacity = 2 * Index{SlicedView::window};

  Position first;
  Extent extent;

  Index size() const { return extent.size(); }
  Position at(Index number) const {
    const Position within = extent.at(number);
    return {first.row + within.row, first.col + within.col};
  }
};

/// Memory for a tile's elements, of any type.
struct alignas(64) TileRoom {
  char bytes[Tile::capacity * sizeof(Complex<double>)];
};

/// A tile's elements in order, or one number that stands for them all.
struct TileValues {
  const void* data = nullptr;
  DType dtype = DType::f64;
  bool is_uniform = false;

  Complex<double> number() const {
    return load_as<Complex<double>>({const_cast<void*>(data)}, dtype, {0, 0});
  }
};

/// The tile's part of the array if it lies there in order, and otherwise null.
void* in_place(const Strided& array, DType dtype, const Tile& tile);

/// These two use `room` only if they have to copy.
TileValues read(const Strided& array, DType dtype, const Tile& tile, TileRoom& room);
const void* as_type(DType dtype, const TileValues& values, Index count, TileRoom& room);

/// Does nothing if the values are already there.
void write(const Strided& array, DType dtype, const Tile& tile, const void* values);

/// How a dense result is cut into tiles, and those into the threads' tasks.
class Tiling {
 public:
  explicit Tiling(const Extent& extent);

  /// For a product, whose rows are shared by their entries. A task starts at a multiple of `granule`.
  Tiling(const Extent& extent, Index tile_cols, const CsrView& matrix, Index granule);

  /// For elements that each cost as much as `weight` plain ones.
  Tiling weighted(Index weight) const;

  Index tasks() const { return tasks_; }

  template <class Visit>
  void each_tile(Index task, Visit visit) const {
    const auto at = [&](Position first, Index end_row) {
      visit(Tile{first,
                 {lesser(tile_.rows, end_row - first.row), lesser(tile_.cols, extent_.cols - first.col),
                  extent_.by_columns}});
    };
    if (matrix_ == nullptr) {
      const Index end = even_cut(grid_.size(), task + 1, tasks_);
      for (Index number = even_cut(grid_.size(), task, tasks_); number < end; ++number) {
        const Position place = grid_.at(number);
        at({place.row * tile_.rows, place.col * tile_.cols}, extent_.rows);
      }
      return;
    }
    const Index end = row_cut(*matrix_, task + 1, tasks_, granule_);
    for (Index row = row_cut(*matrix_, task, tasks_, granule_); row < end; row += tile_.rows) {
      for (Index col = 0; col < extent_.cols; col += tile_.cols) at({row, col}, end);
    }
  }

 private:
  Extent extent_;
  Extent tile_;
  Extent grid_;
  const CsrView* matrix_ = nullptr;
  Index granule_ = 1;
  Index tasks_;
};

/// Each task's share of a reduction. They are added in order, so the bits don't depend on the threads.
class TaskPartials {
 public:
  void set(Index task, const Partial& partial) { partials_[task] = partial; }

  Partial total(const Reduction& reduction, Index tasks) const {
    Partial sum = reduction.identity();
    for (Index task = 0; task < tasks; ++task) sum = reduction.combine(sum, partials_[task]);
    return sum;
  }

 private:
  std::array<Partial, most_tasks> partials_;
};

}  // namespace lacuna::detail
