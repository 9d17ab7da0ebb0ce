#include "ordering/groups.hpp"

#include "device/for_each.hpp"
#include "dynamic/statements.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {

SparsePtr one_in_each_row(const Array<std::int32_t>& columns, Index cols, DType dtype) {
  Device& device = current_device();
  const Index rows = columns.size;
  const PatternBuilder builder(device, rows, cols, rows);
  const OffsetWriter offsets = builder.offsets();
  const std::int32_t* from = columns.data();
  std::int32_t* to = builder.columns();
  for_each(device, rows + 1, [=] LACUNA_HD(Index row) {
    offsets.set(row, row);
    if (row < rows) to[row] = from[row];
  });
  return make_sparse(builder.finish(), dense_filled(dtype, rows, 1, Layout::row_major, 1));
}

PatternPtr members_of_groups(const Array<std::int32_t>& group_of, Index groups) {
  return transposed_pattern(one_in_each_row(group_of, groups, DType::f32)->pattern)->pattern;
}

SparsePtr sums_between(const SparsePtr& matrix, const Array<std::int32_t>& group_of, Index groups) {
  const SparsePtr members = one_in_each_row(group_of, groups, matrix->dtype());
  // Rows first, since a product is slow for its size where the right factor has short rows.
  return formed(formed(formed(transpose(members)) * matrix) * members);
}

}  // namespace lacuna::detail
