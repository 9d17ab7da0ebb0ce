#pragma once

#include "device/scramble.hpp"
#include "solve/batch/batch.hpp"

// What a team does with a member's factors, whichever pivots they have: it judges them, and solves with them.
// Factors offer solve(team, v, transposed), in place and between barriers, and the step at which each row and
// column is eliminated. Lanes that aren't active only keep in step.
namespace lacuna::detail::batch {

template <class T>
struct Workspace {
  static constexpr int vectors = 3;

  LACUNA_INLINE Workspace(Interleaved<T> memory, int size) : b(memory), x(b.after(size)), v(x.after(size)) {}

  Interleaved<T> b;
  Interleaved<T> x;
  Interleaved<T> v;  // By steps.
};

struct Accuracy {
  double backward_error;  // Componentwise.
  bool is_settled;        // Whether that is as small as rounding allows.
  double growth;          // The largest element of (|A| * |x| + |b|) / |b|.
};

/// Leaves b - A * x in v. An unknown counts as at least `least`.
template <class T>
LACUNA_INLINE Accuracy measure(Team& team, const Member<T>& a, const Workspace<T>& w, const int* step_of_row,
                               double least) {
  double worst[3]{};
  team.each(a.size, [&](int i) {
    T residual = w.b[i];
    const double right = abs1(residual);
    double size = right;
    a.along(a.rows, i, [&](int j, T value) {
      const T element = w.x[j];
      residual = multiply_add(-value, element, residual);
      size += abs1(value) * (abs1(element) + least);
    });
    w.v[step_of_row[i]] = residual;
    const double error = residual == T{} ? 0 : abs1(residual) / size;
    worst[0] = Team::larger_or_nan(worst[0], error);
    // The sum of a long row has an error of its own.
    if (!(error <= epsilon * (16 + 0.25 * a.rows.length(i)))) worst[1] = 1;
    if (!(size <= worst[2] * right)) worst[2] = Team::larger_or_nan(worst[2], size / right);
  });
  team.maximise(worst);
  return {worst[0], worst[1] == 0, worst[2]};
}

template <class T>
LACUNA_INLINE double largest_of(Team& team, Interleaved<T> vector, int size) {
  double largest[1]{};
  team.each(size, [&](int i) { largest[0] = Team::larger_or_nan(largest[0], abs1(vector[i])); });
  team.maximise(largest);
  return largest[0];
}

inline constexpr int most_refinements = 4;

/// Solves A * x = b by iterative refinement. A lane that has settled isn't changed while the others go on.
template <class T, class Factors>
LACUNA_INLINE Accuracy refine(Team& team, const Member<T>& a, const Factors& factors, const Workspace<T>& w,
                              int refinements, bool is_active) {
  const int* step_of_row = a.is_transposed ? factors.step_of_col : factors.step_of_row;
  const int* step_of_col = a.is_transposed ? factors.step_of_row : factors.step_of_col;
  team.each(a.size, [&](int i) { w.v[step_of_row[i]] = w.b[i]; });
  Accuracy accuracy{};
  for (int step = 0;; ++step) {
    factors.solve(team, w.v, a.is_transposed);
    team.each(a.size, [&](int j) {
      if (!accuracy.is_settled) w.x[j] = step == 0 ? w.v[step_of_col[j]] : w.x[j] + w.v[step_of_col[j]];
    });
    Team::sync();
    // Unknowns that underflow, or that are 0 only by cancellation, never get digits of their own.
    constexpr double near_underflow = 1e-292;
    const double least =
        near_underflow + (step == most_refinements ? epsilon * largest_of(team, w.x, a.size) : 0);
    const Accuracy now = measure(team, a, w, step_of_row, least);
    if (!accuracy.is_settled) accuracy = now;
    if (step == refinements || !Team::any(is_active && !accuracy.is_settled)) return accuracy;
  }
}

/// Writes member k's solutions, and returns whether they were accurate. With `is_last_resort`, any will do.
template <class T, class Factors>
LACUNA_INLINE bool solve_columns(Team& team, const Member<T>& a, const Factors& factors,
                                 const Workspace<T>& w, const Sides& sides, Index k, bool is_active,
                                 bool is_last_resort) {
  for (Index column = 0; column < sides.arrays.columns; ++column) {
    team.each(a.size, [&](int i) { w.b[i] = sides.right<T>(k * a.size + i, column); });
    const bool can_settle = std::isfinite(largest_of(team, w.b, a.size));
    const bool is_settled = refine(team, a, factors, w, most_refinements, is_active && can_settle).is_settled;
    is_active = is_active && (is_settled || !can_settle || is_last_resort);
    team.each(is_active ? a.size : 0, [&](int j) { sides.store(k * a.size + j, column, w.x[j]); });
  }
  return is_active;
}

/// Gives b, which has the rows' sizes, the signs of a solution with the transpose. If the matrix is nearly
/// singular, that is a left null vector. Returns the square root of the number of rows that share its weight.
template <class T, class Factors>
LACUNA_INLINE double align_with_null_vector(Team& team, const Member<T>& a, const Factors& factors,
                                            const Workspace<T>& w, int round) {
  const int* step_of_row = a.is_transposed ? factors.step_of_col : factors.step_of_row;
  const int* step_of_col = a.is_transposed ? factors.step_of_row : factors.step_of_col;
  team.each(a.size, [&](int i) { w.x[i] = convert<T>(1 / real_part(w.b[i])); });
  Team::sync();
  team.each(a.size, [&](int j) {
    double size = 0;
    a.along(a.cols, j, [&](int i, T value) { size += abs1(value) * real_part(w.x[i]); });
    const double noise = static_cast<std::int32_t>(scramble(j + round * a.size)) / 0x1p31;
    w.v[step_of_col[j]] = convert<T>(size * (noise + (noise < 0 ? -1 : 1)));
  });
  factors.solve(team, w.v, !a.is_transposed);
  double weights[2]{};
  team.each(a.size, [&](int i) {
    const T y = w.v[step_of_row[i]];
    const double size = real_part(w.b[i]);
    const double modulus = magnitude(y);
    if (!(modulus > 0 && std::isfinite(modulus))) return;
    w.b[i] = size * (conjugate(y) / convert<T>(modulus));
    weights[0] += modulus * size;
    weights[1] += modulus * size * (modulus * size);
  });
  team.add_up(weights);
  return greater(1.0, weights[0] / std::sqrt(weights[1]));
}

enum class Verdict : std::uint8_t { sound, singular, doubtful };

/// Power steps estimate the spectral radius of |inverse(A)| * |A|, which is the condition number in the best
/// scaling of rows and columns (Bauer, 1963). For a singular matrix, its product with the backward error is
/// at least 1. Unless the verdict is `sound`, b ends with row sizes that suit the unknowns' units.
template <class T, class Factors>
LACUNA_INLINE Verdict judge(Team& team, const Member<T>& a, const Factors& factors, const Workspace<T>& w,
                            bool is_active) {
  constexpr int last_round = 2;
  constexpr double single_epsilon = 0x1p-23;
  team.each(a.size, [&](int i) {
    double size = 0;
    a.along(a.rows, i, [&](int /*j*/, T value) { size += abs1(value); });
    w.b[i] = convert<T>(size);
  });
  Verdict verdict = Verdict::doubtful;
  for (int round = 0; round <= last_round; ++round) {
    const double spread = align_with_null_vector(team, a, factors, w, round);
    const bool is_open = is_active && verdict == Verdict::doubtful;
    const Accuracy accuracy = refine(team, a, factors, w, round == 0 ? 0 : most_refinements, is_open);
    // Rounding errors of single precision have random signs, so those of many rows partly cancel.
    const double rounding = 4 * (a.is_single ? single_epsilon / spread : epsilon);
    // An early estimate may be too low, so it has to pass by a wide margin.
    if (is_open &&
        accuracy.growth * (2 * accuracy.backward_error + rounding) < (round < last_round ? 1.0 / 256 : 1))
      verdict = Verdict::sound;
    if (is_open && round == last_round && accuracy.is_settled && accuracy.growth * rounding >= 1)
      verdict = Verdict::singular;
    if (!Team::any(is_active && verdict == Verdict::doubtful)) break;
    team.each(a.size, [&](int i) {
      double size = abs1(w.b[i]);
      a.along(a.rows, i, [&](int j, T value) { size += abs1(value) * abs1(w.x[j]); });
      w.b[i] = convert<T>(size / std::sqrt(accuracy.growth));
    });
    Team::sync();
  }
  return verdict;
}

}  // namespace lacuna::detail::batch
