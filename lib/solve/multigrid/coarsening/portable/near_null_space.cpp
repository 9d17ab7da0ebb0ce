#include "solve/multigrid/coarsening/near_null_space.hpp"

#include "base/message.hpp"
#include "device/for_each.hpp"
#include "solve/multigrid/null_vector.hpp"
#include "solve/structure/fields.hpp"

namespace lacuna::detail {
namespace {

/// A column for each field, which holds the units of that field's unknowns. Null stands for ones.
DensePtr translations(DType dtype, const Nodes& nodes, const DensePtr& units) {
  const auto* scales = static_cast<const double*>(units ? units->data : nullptr);
  const Index count = nodes.field_of_row.size * nodes.size;
  const AnyVector ones = unset_doubles(count);
  const std::int32_t* fields = nodes.field_of_row.data();
  const Index size = nodes.size;
  double* out = doubles_of(ones);
  for_each(current_device(), count, [=] LACUNA_HD(Index i) {
    out[i] = fields[i / size] == i % size ? scales != nullptr ? scales[i / size] : 1 : 0;
  });
  return reshaped(*(unset_vector(dtype, count) = ones).state(), nodes.size);
}

/// The translations, in any units and in any order within the nodes. Unless the user named the nodes, it is
/// empty if their unknowns aren't the components of a vector.
NearNullSpace found_translations(const LinearSystem& system, Nodes nodes, bool are_given) {
  DensePtr units;
  FieldKind kind = kind_of_fields(system, nodes, units);
  if (kind == FieldKind::unclear) units = natural_units(system);
  if (units) kind = kind_of_fields(system, nodes, units);
  if (const auto aligned =
          kind == FieldKind::values ? with_aligned_fields(system, nodes, units) : std::nullopt)
    nodes = *aligned, kind = FieldKind::components;
  if (!are_given && (kind == FieldKind::values || kind == FieldKind::uncoupled)) return {};
  return {nodes, translations(widened(system.dtype()), nodes, units)};
}

}  // namespace

NearNullSpace finest_near_null_space(const LinearSystem& system, Index block_size, const DensePtr& vectors) {
  const InnerProduct& inner = *system.inner();
  const Index rows = system.rows();
  const DType dtype = widened(system.dtype());
  const Nodes nodes = find_nodes(system, block_size, "amg");
  if (!inner.holds_anywhere(vectors != nullptr))
    return nodes.size == 1 ? NearNullSpace{} : found_translations(system, nodes, block_size > 0);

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
