#include "spectra/given_matrix.hpp"

#include "base/message.hpp"
#include "lacuna/formats/format.hpp"
#include "solve/scaling.hpp"
#include "solve/strategy.hpp"
#include "spectra/small.hpp"

namespace lacuna::detail {

GivenMatrix::GivenMatrix(const char* name, DType type, const SystemMatrix& system, bool wants_entries)
    : dtype(widened(type)), rows(system.extents.rows), cols(system.extents.cols), epsilon(epsilon_of(dtype)) {
  current_device().require_not_capturing("run a method that waits");
  if (system.product && !(wants_entries && system.entries)) {
    given = system.product;
    epsilon = epsilon_of(given->dtype);
    return;
  }
  entries = system.entries();
  if (type != dtype) entries = formed(entries, dtype);
  if (!std::isfinite(reduced(ReduceOp::abs_max, entries)))
    fail<Error>(name, ": the matrix has a NaN or an infinity");
}

void GivenMatrix::renumber(const Selection& order) {
  entries = formed({Op::select, {entries}, Selections{order, order}});
}

std::optional<Selection> GivenMatrix::prepare(bool may_renumber) {
  if (!entries) return std::nullopt;
  const std::optional<Renumbered> better = may_renumber ? in_better_order(entries) : std::nullopt;
  if (better) entries = better->matrix;
  optimize(current_device(), entries);
  return better ? std::optional(better->order) : std::nullopt;
}

GivenMatrix GivenMatrix::adjoint() const {
  GivenMatrix result = *this;
  std::swap(result.rows, result.cols);
  if (entries) {
    result.entries = formed(adjoint_of(entries));
    result.prepare(false);
  } else {
    result.given = adjoint_operator(given);
  }
  return result;
}

bool GivenMatrix::is_hermitian() const {
  if (entries) return detail::is_hermitian(entries);
  const DensePtr probes = dense_allocated(current_device(), dtype, rows, 2, Layout::col_major);
  const DensePtr images = dense_allocated(current_device(), dtype, rows, 2, Layout::col_major);
  assign_to(probes, random_block(dtype, rows, 2, 0));
  assign_to(images, product() * as_matrix(probes));
  const Small projected = downloaded(adjoint_of(as_matrix(probes)) * as_matrix(images), 2, 2);
  // An operator may hide a solve, so only half its digits are trusted.
  return !((projected - projected.adjoint()).cwiseAbs().maxCoeff() >
           30 * std::sqrt(epsilon) * norm_of(as_matrix(images)));
}

void require_square(const char* name, const GivenMatrix& matrix) {
  if (matrix.rows != matrix.cols)
    fail<ShapeError>(name, ": the matrix is ", matrix.rows, " x ", matrix.cols, ", but must be square");
}

DensePtr in_given_order(const DensePtr& block, const std::optional<Selection>& order) {
  if (!order) return block;
  const DensePtr result =
      dense_allocated(current_device(), block->dtype, block->rows, block->cols, block->layout);
  evaluate_selected(TreeOf(as_matrix(block)), result, {*order, {true, {}, {}}}, Combine::replace);
  return result;
}

AnyExpression random_block(DType dtype, Index rows, Index cols, std::uint64_t seed) {
  // Far from the seeds that a user's own data is likely to have.
  constexpr std::uint64_t own_seeds = 0x9e3779b97f4a7c15;
  return {Op::made_matrix, {}, Maker{Maker::Of::normal, {rows, cols}, own_seeds + seed}, dtype};
}

}  // namespace lacuna::detail
