#include "solve/multigrid/coarsening/near_null_space.hpp"

#include "base/message.hpp"
#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

/// A column for each field, which is 1 for that field's unknowns.
DensePtr translations(DType dtype, const Nodes& nodes) {
  const Index count = nodes.field_of_row.size * nodes.size;
  const AnyVector ones = unset_doubles(count);
  const std::int32_t* fields = nodes.field_of_row.data();
  const Index size = nodes.size;
  double* out = doubles_of(ones);
  for_each(current_device(), count,
           [=] LACUNA_HD(Index i) { out[i] = fields[i / size] == i % size ? 1 : 0; });
  return reshaped(*(unset_vector(dtype, count) = ones).state(), nodes.size);
}

}  // namespace

NearNullSpace finest_near_null_space(const LinearSystem& system, Index block_size, const DensePtr& vectors) {
  const InnerProduct& inner = *system.inner();
  const Index rows = system.rows();
  const DType dtype = widened(system.dtype());
  const Nodes nodes = find_nodes(system, block_size, "amg");
  if (!inner.holds_anywhere(vectors != nullptr)) {
    if (nodes.size == 1 || (block_size == 0 && !are_components(system, nodes))) return {};
    return {nodes, translations(dtype, nodes)};
  }

  const Index given_rows = vectors ? vectors->rows : 0;
  if (given_rows != rows)
    fail<ShapeError>("amg: the ", system.is_local() ? "matrix" : "rank", " has ", rows,
                     " rows, but the modes have ", given_rows);
  const auto count =
      static_cast<Index>(inner.combined(ReduceOp::max, rows > 0 ? static_cast<double>(vectors->cols) : 0));
  if (rows > 0 && vectors->cols != count)
    fail<ShapeError>("amg: the rank has ", vectors->cols, " modes, but another has ", count);
  if (rows > 0 && is_complex(vectors->dtype) && !is_complex(dtype))
    fail<Error>("amg: the modes are complex, but the matrix is real");
  const double largest =
      inner.combined(ReduceOp::max, rows > 0 ? reduced(ReduceOp::abs_max, {Kind::matrix, vectors}) : 0);
  const DensePtr scaled = dense_allocated(current_device(), dtype, rows, count, Layout::row_major);
  if (rows > 0) assign_to(scaled, AnyExpression(Kind::matrix, vectors) / (largest > 0 ? largest : 1));
  return {nodes.size > 1 ? nodes : consecutive_nodes(rows, 1), scaled};
}

}  // namespace lacuna::detail
