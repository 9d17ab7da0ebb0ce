#include "spectra/given_matrix.hpp"

#include "base/message.hpp"
#include "lacuna/formats/format.hpp"
#include "solve/automatic/reordered.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/host_matrix.hpp"
#include "spectra/operator_entries.hpp"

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
  entries = formed(select(entries, Selections{order, order}));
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
    result.entries = formed(detail::adjoint(entries));
    result.prepare(false);
  } else {
    result.given = adjoint_operator(given);
  }
  return result;
}

void GivenMatrix::form_entries(const char* name) {
  if (entries) return;
  entries = entries_from_products(name, *this);
  if (!entries) fail<OutOfMemory>(name, ": the operator has too many entries to be formed");
  epsilon = epsilon_of(dtype);
}

AnyVector GivenMatrix::find_row_norms() {
  if (entries) return unset_doubles(rows) = row_sums(abs(entries));
  constexpr Index count = 4;
  const DensePtr probes = dense_allocated(current_device(), dtype, cols, count, Layout::col_major);
  const DensePtr images = dense_allocated(current_device(), dtype, rows, count, Layout::col_major);
  assign_to(probes, random_block(dtype, cols, count, 0));
  assign_to(images, product() * as_matrix(probes));
  const AnyVector norms = unset_doubles(rows) = row_sums(abs(as_matrix(images)));
  const double whole = norm_of(norms);
  if (!std::isfinite(whole)) fail<Error>("a product with the matrix gave a NaN or an infinity");
  // An operator that hides an iteration is linear only to that iteration's tolerance.
  const AnyVector sum = vector_of(row_sums(as_matrix(probes)), cols);
  const double unexplained = norm_of(product() * sum - vector_of(row_sums(as_matrix(images)), rows));
  if (whole > 0) epsilon = std::clamp(unexplained / whole, epsilon, 1e-5);
  return norms;
}

bool GivenMatrix::is_hermitian() const {
  if (entries) return detail::is_hermitian(entries);
  const DensePtr probes = dense_allocated(current_device(), dtype, rows, 2, Layout::col_major);
  const DensePtr images = dense_allocated(current_device(), dtype, rows, 2, Layout::col_major);
  assign_to(probes, random_block(dtype, rows, 2, 0));
  assign_to(images, product() * as_matrix(probes));
  const HostMatrix projected = downloaded(detail::adjoint(as_matrix(probes)) * as_matrix(images), 2, 2);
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

DensePtr start_block(const char* name, const StartVectors& start, DType dtype, Index rows,
                     const std::optional<Selection>& order) {
  const DensePtr& given = state_of(start);
  if (!given || given->cols == 0) return nullptr;
  if (given->rows != rows)
    fail<ShapeError>(name, ": the start vectors have ", given->rows, " rows, but need ", rows);
  if (is_complex(given->dtype) && !is_complex(dtype))
    fail<Error>(name, ": the start vectors are complex, but the matrix is real");
  DensePtr block = dense_allocated(current_device(), dtype, rows, given->cols, Layout::col_major);
  assign_to(block, order ? select(as_matrix(given), Selections{*order, {true, {}, {}}}) : as_matrix(given));
  if (!std::isfinite(reduced(ReduceOp::abs_max, as_matrix(block))))
    fail<Error>(name, ": the start vectors have a NaN or an infinity");
  return block;
}

AnyExpression random_block(DType dtype, Index rows, Index cols, std::uint64_t seed) {
  // Far from the seeds that a user's own data is likely to have.
  constexpr std::uint64_t own_seeds = 0x9e3779b97f4a7c15;
  return {Op::generated_matrix, {}, Generator{Generator::Of::normal, {rows, cols}, own_seeds + seed}, dtype};
}

}  // namespace lacuna::detail
