#include "solve/multigrid/coarsening/near_null_space.hpp"

#include "base/message.hpp"
#include "device/for_each.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

const char* holder_of_rows(const LinearSystem& system) { return system.is_local() ? "matrix" : "rank"; }

Index block_size_for(const LinearSystem& system, Index given) {
  const Index rows = system.rows();
  if (given > 0 && rows % given != 0)
    fail<ShapeError>("amg: the ", holder_of_rows(system), " has ", rows, " rows, which block_size ", given,
                     " doesn't divide");
  if (given > 0) return given;
  // A rank with few rows can't tell, and follows the others.
  constexpr Index least_rows = 256;
  const Index own =
      system.is_local() || rows >= least_rows ? unknowns_per_node(system.diagonal_block()->pattern->csr) : 0;
  const InnerProduct& inner = *system.inner();
  const auto size =
      static_cast<Index>(inner.combined(ReduceOp::max, static_cast<double>(greater<Index>(own, 1))));
  return inner.holds_anywhere((own > 0 && own != size) || rows % size != 0) ? 1 : size;
}

/// A column for each unknown of a node, which is 1 for that unknown of all nodes.
DensePtr translations(DType dtype, Index rows, Index block_size) {
  const AnyVector ones = unset_doubles(rows * block_size);
  double* out = doubles_of(ones);
  for_each(current_device(), rows * block_size,
           [=] LACUNA_HD(Index i) { out[i] = i / block_size % block_size == i % block_size ? 1 : 0; });
  return reshaped(*(unset_vector(dtype, rows * block_size) = ones).state(), block_size);
}

}  // namespace

NearNullSpace finest_near_null_space(const LinearSystem& system, Index block_size, const DensePtr& vectors) {
  const InnerProduct& inner = *system.inner();
  const Index rows = system.rows();
  const DType dtype = widened(system.dtype());
  const Index size = block_size_for(system, block_size);
  if (!inner.holds_anywhere(vectors != nullptr))
    return {size, size > 1 ? translations(dtype, rows, size) : nullptr};

  const Index given_rows = vectors ? vectors->rows : 0;
  if (given_rows != rows)
    fail<ShapeError>("amg: the ", holder_of_rows(system), " has ", rows, " rows, but the modes have ",
                     given_rows);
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
  return {size, scaled};
}

}  // namespace lacuna::detail
