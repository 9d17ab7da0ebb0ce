#include "solve/multigrid/finest.hpp"

#include "base/message.hpp"
#include "solve/multigrid/null_vector.hpp"

namespace lacuna::detail {
namespace {

void refuse_missing_diagonal(const LinearSystem& system, const AnyVector& magnitudes) {
  const AnyExpression lacking = where(magnitudes <= 0.0, row_sums(abs(system.own_rows())), 0.0);
  if (system.inner()->reduced(ReduceOp::max, lacking) > 0)
    throw SingularError("amg: a row has entries but 0 on the diagonal; try saddle_point() or lu()", 0);
}

FinestScales finest_scales(LinearSystem& system, bool is_hermitian, bool seeks_constant) {
  const AnyExpression a = system.product();
  const InnerProduct& inner = *system.inner();
  const Index size = system.rows();
  const DType dtype = system.dtype();
  const AnyVector diagonal = vector_of(detail::diagonal(system.diagonal_block()), size);
  const bool is_positive = !is_complex(dtype) && inner.reduced(ReduceOp::min, diagonal) > 0;
  const AnyVector magnitudes = is_positive ? diagonal : vector_of(abs(diagonal), size);
  if (!is_positive && inner.reduced(ReduceOp::min, magnitudes) == 0)
    refuse_missing_diagonal(system, magnitudes);
  const AnyVector inverses = reciprocals(magnitudes);

  FinestScales finest{{}, {}, is_hermitian};
  if (seeks_constant) {
    const AnyVector ones(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
    const AnyVector signed_inverses =
        is_positive ? inverses : vector_of(where(magnitudes, 1.0 / diagonal, 0), size);
    const auto right =
        NullVectorSearch(system, a, signed_inverses, is_hermitian).better_than(ones, sqrt(inverses));
    const AnyVector& of_columns = right ? right->vector : ones;
    const auto left = is_hermitian ? std::nullopt
                                   : NullVectorSearch(system, transpose(a), signed_inverses, false)
                                         .better_than(of_columns, inverses / of_columns);
    if (right) finest.right.emplace(right->vector);
    if (left || right) finest.left.emplace((left ? left : right)->vector);
    finest.is_relaxed = (right && right->is_relaxed) || (left && left->is_relaxed);
  }
  if (!is_positive) {
    const AnyVector phases = vector_of(hadamard(inverses, conj(diagonal)), size);
    const auto all_are = [&](double sign) {
      constexpr double rounding = 1e-5;
      return inner.reduced(ReduceOp::abs_max, phases - sign * abs(phases)) < rounding;
    };
    if (!all_are(1)) {
      finest.is_hermitian = is_hermitian && all_are(-1);
      finest.left.emplace(finest.left ? vector_of(hadamard(phases, *finest.left), size) : phases);
    }
  }
  return finest;
}

}  // namespace

FinestMatrix finest_matrix(const LinearSystem& given, bool is_hermitian, bool seeks_constant) {
  const SystemPtr a = in_double_precision(given);
  FinestMatrix finest{finest_scales(*a, is_hermitian, seeks_constant), a};
  if (finest.left) finest.a = rescaled(*a, *finest.left, finest.right);
  return finest;
}

Scales relaxed_units(LinearSystem& level, bool is_hermitian) {
  constexpr int sweeps = 12;
  const AnyVector pivots = vector_of(diagonal(level.diagonal_block()), level.rows());
  const AnyVector inverses = vector_of(where(abs(pivots), 1.0 / pivots, 0), level.rows());
  const AnyVector ones = unset_doubles(level.rows()) = 1;
  const auto relaxed = [&](const AnyExpression& matrix) {
    return NullVectorSearch(level, matrix, inverses, is_hermitian).relaxed(ones, sweeps);
  };
  const AnyVector right = relaxed(level.product());
  return {is_hermitian ? right : relaxed(transpose(level.product())), right};
}

OuterScales outer_scales(const FinestScales& finest, const AnyVector& scales, DType dtype,
                         const InnerProduct& inner) {
  // Residuals shrink by up to 1e-16 in an iteration, and single precision ends at 1e-38.
  constexpr double least_single_scale = 1e-18;
  const Index size = scales.state()->rows;
  const AnyExpression left = finest.left ? hadamard(*finest.left, scales) : AnyExpression(scales);
  const double largest = inner.reduced(ReduceOp::abs_max, left);
  const double gain = largest > 0 ? largest : 1;
  const AnyVector in = unset_vector(dtype, size) = left / gain;
  const AnyVector out = unset_vector(dtype, size) =
      gain * (finest.right ? hadamard(*finest.right, scales) : AnyExpression(scales));
  double least =
      inner.reduced(ReduceOp::min, finest.left ? abs(in) : AnyExpression(scales)) / (finest.left ? 1 : gain);
  if (!(least > 0)) least = inner.reduced(ReduceOp::min, where(scales <= 0.0, 1.0, abs(in)));
  return {in, out, least >= least_single_scale, gain};
}

}  // namespace lacuna::detail
