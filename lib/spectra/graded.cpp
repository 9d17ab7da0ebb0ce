// A plain decomposition gives each value to 1e-16 of the largest. So only the largest are taken from it, the
// other vectors are decoupled from theirs, and what those span is decomposed again.
#include "spectra/graded.hpp"

#include "spectra/columns.hpp"
#include "spectra/dense_routines.hpp"

namespace lacuna::detail {
namespace {

// The values that are taken together keep twelve digits.
constexpr double tier_ratio = 1e-4;

/// A copy to be overwritten, and the power of two that it was divided by, so that no square overflows.
std::pair<DensePtr, double> working_copy(const DensePtr& matrix) {
  const double largest = reduced(ReduceOp::abs_max, as_matrix(matrix));
  const double unit = largest > 0 ? std::exp2(std::ilogb(largest)) : 1;
  return {block_of(as_matrix(matrix) / unit, matrix->rows, matrix->cols), unit};
}

Spectrum plain_decomposition(const DensePtr& matrix, Spectrum (*on_gpu)(const DensePtr&),
                             HostSpectrum (*on_host)(const HostMatrix&)) {
  const auto [copy, unit] = working_copy(matrix);
  Spectrum found;
  if (current_device().is_cuda()) {
    found = on_gpu(copy);
  } else {
    const HostSpectrum host = on_host(downloaded(copy));
    found = {uploaded(host.values, DType::f64), uploaded(host.vectors, copy->dtype),
             uploaded(host.left, copy->dtype)};
  }
  assign_to(found.values, unit * as_matrix(found.values));
  return found;
}

bool has_uneven_rows(const AnyExpression& matrix, Index rows) {
  const AnyVector sums = vector_of(row_sums(abs(matrix)), rows);
  return reduced(ReduceOp::min, where(sums, sums, HUGE_VAL)) < tier_ratio * reduced(ReduceOp::max, sums);
}

/// The values descend in magnitude. A tier is those from `first` on that lie within tier_ratio of it.
Index end_of_tier(const Eigen::VectorXd& values, Index first) {
  return first +
         (values.tail(values.size() - first).array().abs() >= tier_ratio * std::abs(values(first))).count();
}

/// Rotates the right vectors by small angles, until the images of those from `done` on are orthogonal to the
/// first `done` left vectors.
void decouple(const AnyExpression& matrix, const DensePtr& left, const DensePtr& right,
              const Eigen::VectorXd& values, Index done) {
  const Index rest = right->cols - done;
  const DensePtr large = columns_of(right, 0, done);
  const DensePtr small = columns_of(right, done, rest);
  const AnyExpression divisors = in_each_column(AnyVector(uploaded(values.head(done), DType::f64)), rest);
  project_until_settled([&] {
    const DensePtr image = block_of(matrix * as_matrix(small), left->rows, rest);
    const AnyExpression angles = as_matrix(
        block_of(adjoint(as_matrix(columns_of(left, 0, done))) * as_matrix(image) / divisors, done, rest));
    // A wide angle comes from dividing by a value that is itself only rounding.
    const AnyExpression narrow = as_matrix(block_of(where(abs(angles) < 1e-9, angles, 0.0), done, rest));
    assign_to(small, as_matrix(small) - as_matrix(large) * narrow);
    assign_to(large, as_matrix(large) + as_matrix(small) * adjoint(narrow));
    return reduced(ReduceOp::abs_max, narrow);
  });
}

Spectrum in_order(const Eigen::VectorXd& values, const Spectrum& found, const Positions& order) {
  return {uploaded(values(order), DType::f64), columns_at(found.vectors, order),
          found.left ? columns_at(found.left, order) : nullptr};
}

}  // namespace

Spectrum graded_eigh(const DensePtr& matrix) {
  const Index size = matrix->rows;
  const AnyExpression a = as_matrix(matrix);
  Spectrum tail = plain_decomposition(matrix, cusolver_eigh, host_eigh);
  if (!has_uneven_rows(a, size)) return tail;
  Eigen::VectorXd values(size);
  const DensePtr vectors = block_of(as_matrix(tail.vectors), size, size);
  for (Index done = 0;;) {
    const Eigen::VectorXd found = downloaded(tail.values).real();
    const Positions order = by_falling(found.cwiseAbs());
    const DensePtr rest = columns_of(vectors, done, size - done);
    const AnyExpression rotation = as_matrix(columns_at(tail.vectors, order));
    assign_to(rest, done == 0 ? rotation : as_matrix(rest) * rotation);
    values.tail(size - done) = found(order);
    done = end_of_tier(values, done);
    if (done == size) return in_order(values, {{}, vectors}, by_falling(-values));
    decouple(a, vectors, vectors, values, done);
    const AnyExpression small = as_matrix(columns_of(vectors, done, size - done));
    const DensePtr image = block_of(a * small, size, size - done);
    tail = plain_decomposition(block_of(adjoint(small) * as_matrix(image), size - done, size - done),
                               cusolver_eigh, host_eigh);
  }
}

Spectrum graded_svd(const DensePtr& matrix) {
  const Index rows = matrix->rows;
  const Index size = matrix->cols;
  const AnyExpression a = as_matrix(matrix);
  Spectrum found = plain_decomposition(matrix, cusolver_svd, host_svd);
  if (!has_uneven_rows(a, rows) && !has_uneven_rows(adjoint(a), size)) return found;
  Eigen::VectorXd values = downloaded(found.values).real();
  DensePtr image = matrix;
  DensePtr rotation = block_of(as_matrix(found.vectors), size, size);
  for (Index done = 0; values(done) > 0;) {
    const Index count = end_of_tier(values, done) - done;
    // A product keeps the small elements of these left vectors, which the decomposition rounds away.
    assign_to(columns_of(found.left, done, count),
              as_matrix(image) * as_matrix(columns_of(rotation, 0, count)) /
                  in_each_row(values.segment(done, count), DType::f64, rows));
    done += count;
    if (done == size) break;
    decouple(a, found.left, found.vectors, values, done);
    const DensePtr rest = columns_of(found.vectors, done, size - done);
    const AnyExpression large = as_matrix(columns_of(found.left, 0, done));
    image = block_of(a * as_matrix(rest), rows, size - done);
    project_until_settled([&] {
      const AnyExpression along = as_matrix(block_of(adjoint(large) * as_matrix(image), done, size - done));
      assign_to(image, as_matrix(image) - large * along);
      return reduced(ReduceOp::abs_max, along);
    });
    const Spectrum tail = plain_decomposition(image, cusolver_svd, host_svd);
    rotation = tail.vectors;
    assign_to(rest, as_matrix(rest) * as_matrix(rotation));
    values.tail(size - done) = downloaded(tail.values).real();
  }
  // This completes the left vectors of the values that are 0.
  const auto [q, r] = householder_qr(found.left);
  const AnyVector signs = vector_of(sign(diagonal(as_matrix(r))), size);
  assign_to(found.left,
            hadamard(as_matrix(q), {Op::repeat_rows, {vector_of(where(signs, signs, 1.0), size)}, rows}));
  return in_order(values, found, by_falling(values));
}

std::pair<DensePtr, DensePtr> householder_qr(const DensePtr& matrix) {
  const auto [copy, unit] = working_copy(matrix);
  std::pair<DensePtr, DensePtr> factors;
  if (current_device().is_cuda()) {
    factors = cusolver_qr(copy);
  } else {
    const auto [q, r] = host_qr(downloaded(copy));
    factors = {uploaded(q, copy->dtype), uploaded(r, copy->dtype)};
  }
  assign_to(factors.second, unit * as_matrix(factors.second));
  return factors;
}

}  // namespace lacuna::detail
