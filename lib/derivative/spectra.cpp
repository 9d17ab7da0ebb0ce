// The derivatives of eigenpairs, singular triplets and determinants.
#include "derivative/spectra.hpp"

#include "base/message.hpp"
#include "derivative/kept_operator.hpp"
#include "derivative/pullback.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/front/row_reductions.hpp"

namespace lacuna::detail::derivative {
namespace {

AnyExpression column_of(const AnyExpression& block, Index k) {
  return {Kind::vector,
          std::make_shared<DenseState>(part_of(*values_in(block), {0, block.rows(), 1}, {k, 1, 1}))};
}

AnyExpression element_of(const AnyExpression& column, Index k) {
  return {Kind::scalar, dense_element(*values_in(column), k, 0)};
}

double size_of_constant(ReduceOp op, const AnyExpression& value) {
  const Observing unobserved;
  return reduced(op, value);
}

/// In double precision.
AnyExpression with_entries(const AnyExpression& matrix) {
  if (has_node(matrix, [](const AnyExpression& node) { return node.op() == Op::linear_operator; }))
    refuse(
        "the derivative of an eigenvector or a singular vector needs the matrix's entries, which an operator "
        "doesn't have");
  return stored(cast(matrix.kind() == Kind::sparse ? matrix : prune(matrix), widened(matrix.dtype())));
}

/// A Hermitian problem, with the pairs that were found.
struct Pairs {
  AnyExpression matrix;
  AnyExpression mass;
  AnyExpression values;
  AnyExpression vectors;
  double rounding;  // Of the entries.
};

double rounding_in(const AnyExpression& matrix) {
  return greater(100 * epsilon_of(DType::f64), 4 * epsilon_of(matrix.dtype()));
}

/// The z with (matrix - value * mass) * z = gradient, apart from pair k's vector v, and with
/// adjoint(v) * mass * z = 0. Its parts along the known vectors are quotients, so that those of a close pair
/// cancel exactly. For the rest, adding to one diagonal entry makes the matrix regular and keeps it sparse
/// (Nelson, 1976).
AnyExpression response_of(const Pairs& pairs, Index k, const AnyExpression& gradient, bool checks_phase) {
  const AnyExpression& matrix = pairs.matrix;
  const AnyExpression& mass = pairs.mass;
  const AnyExpression v = column_of(pairs.vectors, k);
  const AnyExpression value = element_of(pairs.values, k);
  const AnyExpression all_weighted = stored(mass * pairs.vectors);
  const AnyExpression weighted = column_of(all_weighted, k);
  const AnyExpression squares =
      stored(real(row_sums(transpose(hadamard(conj(pairs.vectors), all_weighted)))));
  const AnyExpression along = stored(adjoint(pairs.vectors) * gradient / squares);
  const auto norm_of_constant = [](const AnyExpression& own) {
    return size_of_constant(ReduceOp::norm, own);
  };
  if (checks_phase && norm_of_constant(imag(elements_of(AnyVector(values_in(along)), k, 1))) >
                          1e-4 * norm_of_constant(v) * norm_of_constant(gradient))
    refuse("the result depends on the phase of a complex eigenvector or singular vector, which is arbitrary");
  const AnyExpression shifted = stored(matrix - value * mass);
  const AnyExpression anchor = filled(DType::f64, v.extents(), 0, Kind::vector);
  double magnitude = 0;  // Of the terms that add up to the value.
  double blur = 0;       // Values that are closer than this can't be told apart.
  {
    const Observing unobserved;
    const Index largest = position_of(ReduceOp::max, values_in(copied(abs(v))));
    // A penalty row is huge only where v is tiny, so the sizes are weighed by v.
    const auto weighed = [&](const AnyExpression& vector) {
      return reduced(ReduceOp::abs_sum, hadamard(v, vector));
    };
    const AnyExpression sizes = stored(row_sums(abs(matrix)) + row_sums(abs(shifted)));
    const double size = reduced(ReduceOp::sum, select(sizes, {{false, {largest, 1, 1}, {}}, {true, {}, {}}}));
    const double sign =
        reduced(ReduceOp::sum, real(hadamard(diagonal(shifted), hadamard(v, conj(v))))) < 0 ? -1 : 1;
    fill_dense(values_in(element_of(anchor, largest)), size > 0 ? sign * size : 1);
    magnitude = weighed(abs(matrix) * abs(v)) / weighed(weighted);
    blur = 10 * weighed(shifted * v) / weighed(weighted) + pairs.rounding * magnitude;
  }
  // In a graded matrix, projecting along the vector of a far larger value would only add its rounding.
  const AnyExpression gaps = column_of(pairs.values, 0) - value;
  const AnyExpression is_own(Op::equal, {numbers_in({0, along.rows(), 1}), static_cast<double>(k)});
  const AnyExpression is_near = stored(is_own || abs(gaps) <= 1000 * magnitude);
  const AnyExpression right = stored(gradient - all_weighted * stored(hadamard(is_near, along)));
  const AnyExpression quotients = stored(where(is_own, 0, along / where(is_own, 1, gaps)));
  try {
    const AnyExpression some =
        stored({Op::solve_system, {right, shifted + diagonal_matrix(anchor)}, automatic_solver()});
    AnyExpression z = stored(
        some + pairs.vectors * stored(hadamard(is_near, quotients - adjoint(all_weighted) * some / squares)));
    const bool is_apart = size_of_constant(ReduceOp::sum, abs(gaps) < blur) <= 1;
    if (is_apart && blur * norm_of_constant(mass * z) <= norm_of_constant(gradient)) return z;
  } catch (const SingularError&) {  // NOLINT(bugprone-empty-catch): it is refused below.
  }
  refuse(
      "the vector of a repeated eigenvalue, or of a singular value that is repeated or 0, has no derivative; "
      "if the value is only close "
      "to another, pass a smaller rtol");
}

/// A pass that is recorded needs even a gradient of 0, whose own derivative may not be.
bool matters(const std::optional<AnyExpression>& gradients, Index k) {
  return gradients &&
         (active_observer() != nullptr || reduced(ReduceOp::abs_max, column_of(*gradients, k)) != 0);
}

struct HeldSpectrum {
  AnyExpression matrix;
  std::optional<AnyExpression> mass;
  std::vector<AnyExpression> parts;  // The values, the vectors, and any left vectors.
  // A second derivative may come in several passes, of which only the sum is free of the phases.
  bool checks_phase = true;
};
using Gradients = std::vector<std::optional<AnyExpression>>;

/// Only Hermitian changes are possible, so the gradient is made Hermitian too.
void pull_both_ways(Pullback& pull, const AnyExpression& matrix, const AnyExpression& u,
                    const AnyExpression& v) {
  if (!pull.depends(matrix)) return;
  const AnyExpression half = stored(0.5 * u);
  pull(matrix, {half, conj(v)});
  pull(matrix, {v, conj(half)});
}

void pull_eigenpairs(Pullback& pull, const HeldSpectrum& held, const Gradients& gradients) {
  const AnyExpression& vectors = held.parts[1];
  if (gradients[0]) {
    AnyExpression by_values = column_of(*gradients[0], 0);
    // With an indefinite mass matrix, a vector's square isn't 1.
    if (held.mass)
      by_values = stored(by_values /
                         real(row_sums(transpose(hadamard(conj(vectors), stored(*held.mass * vectors))))));
    pull(held.matrix, {stored(vectors * diagonal_matrix(by_values)), conj(vectors)});
    if (held.mass)
      pull(*held.mass, {stored(vectors * diagonal_matrix(-hadamard(by_values, column_of(held.parts[0], 0)))),
                        conj(vectors)});
  }
  std::optional<Pairs> pairs;
  for (Index k = 0; k < vectors.cols(); ++k) {
    if (!matters(gradients[1], k)) continue;
    if (!pairs)
      pairs = {with_entries(held.matrix),
               held.mass ? with_entries(*held.mass) : sparse_identity(DType::f64, vectors.rows()),
               held.parts[0], vectors, rounding_in(held.matrix)};
    const AnyExpression v = column_of(vectors, k);
    const AnyExpression g = column_of(*gradients[1], k);
    const AnyExpression value = element_of(held.parts[0], k);
    const AnyExpression z = response_of(*pairs, k, g, held.checks_phase);
    pull_both_ways(pull, held.matrix, -z, v);
    if (!held.mass) continue;
    pull_both_ways(pull, *held.mass, value * z, v);
    // The vector keeps its square in the matrix that it is normalised by.
    const AnyExpression square = real(stored(dot(v, pairs->mass * v)));
    pull_both_ways(pull, *held.mass, stored(-0.5 * real(stored(dot(v, g))) / square) * v, v);
  }
}

/// The two vectors of a triplet make an eigenvector of [0, A; adjoint(A), 0].
void pull_triplets(Pullback& pull, const HeldSpectrum& held, const Gradients& gradients) {
  const AnyExpression& right = held.parts[1];
  const AnyExpression& left = held.parts[2];
  if (gradients[0])
    pull(held.matrix, {stored(left * diagonal_matrix(column_of(*gradients[0], 0))), conj(right)});
  std::optional<Pairs> joined;
  for (Index k = 0; k < right.cols(); ++k) {
    if (!matters(gradients[1], k) && !matters(gradients[2], k)) continue;
    if (!joined) {
      const AnyExpression a = with_entries(held.matrix);
      joined = {stored({Op::block_matrix, {0.0, a, adjoint(a), 0.0}, Grid{2}}),
                sparse_identity(DType::f64, a.rows() + a.cols()), held.parts[0],
                stored(std::sqrt(0.5) * AnyExpression(Op::concat, {left, right})), rounding_in(held.matrix)};
    }
    const AnyExpression u = column_of(left, k);
    const AnyExpression v = column_of(right, k);
    const auto gradient_of = [&](int part) {
      return gradients[part] ? column_of(*gradients[part], k)
                             : filled(DType::f64, {held.parts[part].rows(), 1}, 0, Kind::vector);
    };
    const AnyExpression z =
        response_of(*joined, k, stored({Op::concat, {gradient_of(2), gradient_of(1)}}), held.checks_phase);
    const auto rows_of_z = [&](Index first, Index count) {
      return stored(-select(z, {{false, {first, count, 1}, {}}, {true, {}, {}}}));
    };
    pull(held.matrix, {rows_of_z(0, u.rows()), conj(v)});
    pull(held.matrix, {u, conj(rows_of_z(u.rows(), v.rows()))});
  }
}

}  // namespace

void record_spectrum(Tape& tape, const std::string& name, const Spectrum& found, const Origin& matrix,
                     const Origin* mass) {
  if (!tape.follows(matrix.matrix) && (mass == nullptr || !tape.follows(mass->matrix))) return;
  HeldSpectrum held{tape.held(matrix.matrix, true), std::nullopt, {}};
  if (mass != nullptr) held.mass = tape.held(mass->matrix, true);
  std::vector<AnyExpression> results;
  for (const DensePtr& part : {found.values, found.vectors, found.left}) {
    if (part) results.push_back(tape.written({Kind::matrix, part}, true));
  }
  const auto shared = std::make_shared<HeldSpectrum>(std::move(held));
  tape.append([name, results, shared](Shadows& shadows) {
    Gradients gradients;
    for (const AnyExpression& result : results) gradients.push_back(shadows.take(result));
    if (std::ranges::none_of(gradients, [](const auto& gradient) { return gradient.has_value(); })) return;
    Pullback pull(shadows);
    require_unchanged(shared->matrix);
    const bool is_singular = name.starts_with("svd");
    if (!is_singular && !name.ends_with('h'))
      refuse(text(name, "() has no derivative, though eigsh(), eigh(), svds() and svd() have"));
    // Through the values, the matrix gets zeros if no vector matters, and NaNs if a gradient isn't finite.
    const bool are_finite =
        std::ranges::all_of(gradients, [](const auto& own) { return !own || is_finite(*own); });
    if (!are_finite) gradients.assign(gradients.size(), std::nullopt);
    if (!gradients[0])
      gradients[0] = filled(DType::f64, results[0].extents(), are_finite ? 0 : NAN, Kind::matrix);
    (is_singular ? pull_triplets : pull_eigenpairs)(pull, *shared, gradients);
    shared->checks_phase = shared->checks_phase && active_observer() == nullptr;
  });
  for (const DensePtr& part : {found.values, found.vectors, found.left}) {
    if (part) shared->parts.push_back(tape.placed({Kind::matrix, part}, true));
  }
}

void record_determinant(Tape& tape, const OperatorPtr& inverse, const DensePtr& result) {
  constexpr Index most_rows = 50'000;
  const Index size = inverse->rows;
  tape.append([=, target = tape.written({Kind::scalar, result}, true)](Shadows& shadows) {
    const std::optional<AnyExpression> gradient = shadows.take(target);
    if (!gradient) return;
    if (hides_operand(*inverse))
      refuse("this solver was set up from an operand before the callback; make or update it inside");
    if (!inverse->origin || inverse->origin->of != Origin::Of::inverse)
      refuse("this solver's log_determinant has no derivative; make it from a matrix");
    if (size > most_rows)
      refuse(text("that of log_determinant takes a solve for each row, and is limited to ", most_rows,
                  " rows, not ", size));
    Pullback pull(shadows);
    const AnyExpression identity = sparse_identity(real_of(inverse->dtype), size);
    constexpr Index width = 64;
    for (Index first = 0; first < size; first += width) {
      const AnyExpression columns(Kind::matrix, dense_shape(identity.dtype(), 0, 0));
      assign_container(
          columns, select(identity, {{true, {}, {}}, {false, {first, lesser(width, size - first), 1}, {}}}));
      pull(inverse->origin->matrix, {stored(*gradient * stored(adjoint(inverse) * columns)), columns});
    }
  });
}

}  // namespace lacuna::detail::derivative
