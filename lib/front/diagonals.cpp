#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/front/lists.hpp"
#include "lacuna/storage/observing.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {

SparsePtr sparse_from_vector(Index rows, Index cols, IndexArray row_indices, IndexArray col_indices,
                             const DensePtr& values, IndexBase base) {
  Device& device = current_device();
  // Only a statement has a derivative.
  if (active_observer() != nullptr)
    return formed({Op::assemble,
                   {AnyVector(values)},
                   plan_assembly(device, rows, cols, row_indices, col_indices, base)});
  return sparse_from_triplets(
      device, {values->dtype, rows, cols, row_indices, col_indices, {values->data, values->rows}, base});
}

SparsePtr sparse_from_diagonals(Index rows, Index cols, IndexArray offsets, const DensePtr& diagonals) {
  check_dimensions("from_diagonals", rows, cols);
  const Index height = diagonals->rows;
  const bool is_indexed_by_row = height == rows && rows < cols;
  if (diagonals->cols != offsets.size || (height != cols && height != 1 && !is_indexed_by_row))
    fail<ShapeError>("from_diagonals: the diagonals are ", height, " x ", diagonals->cols,
                     ", but need a column of ", cols, " elements for each of the ", offsets.size, " offsets");
  std::vector<std::pair<Range, Range>> positions;
  Index count = 0;
  for (const Index given : copy_to_host(current_device(), offsets)) {
    const Index k = std::clamp(given, -rows, cols);
    const Index length = lesser(rows + lesser<Index>(k, 0), cols - greater<Index>(k, 0));
    positions.emplace_back(Range{greater<Index>(-k, 0), length, 1}, Range{greater<Index>(k, 0), length, 1});
    count += length;
  }
  const AnyVector row_of = unset_doubles(count);
  const AnyVector col_of = unset_doubles(count);
  const AnyVector values = unset_vector(diagonals->dtype, count);
  for (Index first = 0, number = 0; const auto& [down, across] : positions) {
    const Range source = height == 1 ? Range{0, down.count, 0} : is_indexed_by_row ? down : across;
    if (down.count > 0) {
      elements_of(row_of, first, down.count) = numbers_in(down);
      elements_of(col_of, first, down.count) = numbers_in(across);
      elements_of(values, first, down.count) =
          AnyVector(std::make_shared<DenseState>(part_of(*diagonals, source, {number, 1, 1})));
    }
    first += down.count;
    ++number;
  }
  return sparse_from_vector(rows, cols, vector_as_list("from_diagonals", row_of.state()),
                            vector_as_list("from_diagonals", col_of.state()), values.state(),
                            IndexBase::zero);
}

}  // namespace lacuna::detail
