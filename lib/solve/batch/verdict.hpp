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
/// With `is_lenient`, the last test ignores what is tiny beside the largest unknown, and so depends on the
/// units.
template <class T, class Factors>
LACUNA_INLINE Accuracy refine(Team& team, const Member<T>& a, const Factors& factors, const Workspace<T>& w,
                              int refinements, bool is_active, bool is_lenient = false) {
  const int* step_of_row = a.is_transposed ? factors.step_of_col : factors.step_of_row;
  const int* step_of_col = a.is_transposed ? factors.step_of_row : factors.step_of_col;
  team.each(a.size, [&](int i) { w.v[step_of_row[i]] = w.b[i]; });
  Accuracy accuracy{};
  for (int step = 0;; ++step) {
    factors.solve(team, w.v, a.is_transposed);
    team.each(accuracy.is_settled ? 0 : a.size, [&](int j) {
      const T old = step == 0 ? T{} : w.x[j];
      const T next = old + w.v[step_of_col[j]];
      // An unknown that is exactly 0 would only shrink with each step, and never have a digit right.
      w.x[j] = abs1(next) < 1e-9 * abs1(old) ? T{} : next;
    });
    Team::sync();
    constexpr double near_underflow = 1e-292;
    const double least =
        near_underflow + (is_lenient && step == refinements ? epsilon * largest_of(team, w.x, a.size) : 0);
    const Accuracy now = measure(team, a, w, step_of_row, least);
    if (!accuracy.is_settled) accuracy = now;
    if (step == refinements || !Team::any(is_active && !accuracy.is_settled)) return accuracy;
  }
}

/// Writes member k's solutions, and returns whether they were accurate. If not, x and b are those of the
/// column that wasn't.
template <class T, class Factors>
LACUNA_INLINE bool solve_columns(Team& team, const Member<T>& a, const Factors& factors,
                                 const Workspace<T>& w, const Sides& sides, Index k, bool is_active,
                                 bool is_lenient) {
  for (Index column = 0; column < sides.arrays.columns; ++column) {
    team.each(a.size, [&](int i) { w.b[i] = sides.right<T>(k * a.size + i, column); });
    const bool can_settle = std::isfinite(largest_of(team, w.b, a.size));
    const bool is_settled =
        refine(team, a, factors, w, most_refinements, is_active && can_settle, is_lenient).is_settled;
    is_active = is_active && (is_settled || !can_settle);
    team.each(is_active ? a.size : 0, [&](int j) { sides.store(k * a.size + j, column, w.x[j]); });
    if (!Team::any(is_active)) break;
  }
  return is_active;
}

/// From 1 to 2, and another for each row and round.
LACUNA_INLINE double noise_for(int i, int round) {
  return 1 + static_cast<std::uint32_t>(scramble(std::uint64_t{8} * i + round)) / 0x1p32;
}

/// Makes b the size of each row's terms at x, times `factor`.
template <class T>
LACUNA_INLINE void note_row_sizes(const Team& team, const Member<T>& a, const Workspace<T>& w,
                                  double factor) {
  team.each(a.size, [&](int i) {
    double size = abs1(w.b[i]);
    a.along(a.rows, i, [&](int j, T value) { size += abs1(value) * abs1(w.x[j]); });
    w.b[i] = convert<T>(factor * size);
  });
  Team::sync();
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
    w.v[step_of_col[j]] = convert<T>(size * noise_for(j, round) * (noise_for(j, round + 4) < 1.5 ? -1 : 1));
  });
  factors.solve(team, w.v, !a.is_transposed);
  double weights[2]{};
  team.each(a.size, [&](int i) {
    const T y = w.v[step_of_row[i]];
    // Equal sizes may cancel, or let a singular system have a solution.
    const double size = real_part(w.b[i]) * noise_for(i, round + 1);
    const double modulus = magnitude(y);
    w.b[i] = convert<T>(size);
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
    const double doubt = accuracy.growth * (2 * accuracy.backward_error + rounding);
    // An early estimate may be too low, so it has to pass by a wide margin. Poor factors give none.
    const bool is_accurate = accuracy.is_settled || (round == 0 && accuracy.backward_error < 1e-9);
    if (is_open && is_accurate && doubt < (round < last_round ? 1.0 / 256 : 1)) verdict = Verdict::sound;
    if (is_open && round == last_round && accuracy.is_settled && accuracy.growth * rounding >= 1)
      verdict = Verdict::singular;
    if (!Team::any(is_active && verdict == Verdict::doubtful)) break;
    note_row_sizes(team, a, w, 1 / std::sqrt(accuracy.growth));
  }
  return verdict;
}

}  // namespace lacuna::detail::batch
