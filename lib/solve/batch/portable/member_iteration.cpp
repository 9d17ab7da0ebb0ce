// A team iterates on one member, which stays on the chip if it fits, and stops as soon as that has converged.
#include <bit>

#include "device/for_teams.hpp"
#include "device/scramble.hpp"
#include "solve/batch/kernels.hpp"

namespace lacuna::detail::batch {
namespace {

template <class T>
struct Screening {
  Batch batch;
  BatchIteration iteration;

  LACUNA_INLINE void operator()(Team& team, Index group) const {
    const Index k = group * team.lanes + team.lane;
    const Member<T> a = batch.member<T>(lesser(k, batch.count - 1));
    const double enough = greater(iteration.least_margin, 1e-3);
    double margin = dominance_margin(team, a, a.rows);
    if (Team::any(margin < enough)) {
      const double of_columns = dominance_margin(team, a, a.cols);
      if (margin < enough) margin = Team::larger_or_nan(margin, of_columns);
    }
    if (team.worker != 0 || k >= batch.count) return;
    batch.margins[k] = margin >= batch.safe_margin() ? static_cast<float>(margin) : 0;
    batch.stages[k] = iteration.most_iterations > 0 && margin >= iteration.least_margin ? Stage::iteration
                                                                                        : Stage::factoring;
    batch.failed[k] = 0;
    if (std::isnan(margin)) batch.fail(k);
  }
};

/// A member with each row divided by its diagonal entry, in the team's own memory.
template <class T>
class ScaledMember {
 public:
  static constexpr Index bytes(Index size, Index entries) {
    return (entries + 7 * size) * Index{sizeof(T)} + (entries + size + 1) * Index{sizeof(int)};
  }

  LACUNA_INLINE ScaledMember(Team& team, const Member<T>& a, int entries)
      : diagonal(reinterpret_cast<T*>(team.memory)),
        b(diagonal + a.size),
        x(b + a.size),
        team_(team),
        n_(a.size),
        r_(x + n_),
        p_(r_ + n_),
        v_(p_ + n_),
        t_(v_ + n_),
        values_(t_ + n_),
        cols_(reinterpret_cast<int*>(values_ + entries)),
        starts_(cols_ + entries) {
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (int k = team.worker; k < entries; k += team.workers) {
      values_[k] = a.value(a.rows.entry(k));
      cols_[k] = a.rows.others[k];
    }
    team.each(n_ + 1, [&](int i) { starts_[i] = a.rows.starts[i]; });
    Team::sync();
    team.each(n_, [&](int i) {
      T own{};
      for (int k = starts_[i]; k < starts_[i + 1]; ++k) own = cols_[k] == i ? values_[k] : own;
      diagonal[i] = own;
      const T inverse = convert<T>(1) / own;
      for (int k = starts_[i]; k < starts_[i + 1]; ++k) values_[k] = inverse * values_[k];
    });
  }

  LACUNA_INLINE double row_size(int i) const {
    double size = 0;
    for (int k = starts_[i]; k < starts_[i + 1]; ++k) size += abs1(values_[k]);
    return size;
  }

  /// Whether it found an x whose residual, row by row, is at most of_x * |x| + of_b * |b|.
  LACUNA_INLINE bool solve(const BatchIteration& iteration, double of_x, double of_b) {
    const auto is_small = [&](T residual, int i) {
      return abs1(residual) <= of_x * abs1(x[i]) + of_b * abs1(b[i]);
    };
    team_.each(n_, [&](int i) {
      x[i] = T{};
      r_[i] = p_[i] = b[i];
    });
    iteration.is_cg ? cg(iteration.most_iterations, is_small) : bicgstab(iteration.most_iterations, is_small);
    Team::sync();
    bool is_open = false;
    team_.each(n_, [&](int i) {
      is_open = is_open || !is_small(0.5 * (b[i] - product(i, x)), i) || !std::isfinite(abs1(x[i]));
    });
    return !Team::any(is_open);
  }

  T* diagonal;
  T* b;
  T* x;

 private:
  LACUNA_INLINE T product(int i, const T* vector) const {
    T sum{};
    const int end = starts_[i + 1];
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int k = starts_[i]; k < end; ++k) sum = multiply_add(values_[k], vector[cols_[k]], sum);
    return sum;
  }

  /// Calls body(i, sum, others...) for each row, and adds those up over the team.
  template <class F, class... Reals>
  LACUNA_INLINE T total(F body, Reals&... others) {
    T sum{};
    team_.each(n_, [&](int i) { body(i, sum); });
    double parts[(ComplexLike<T> ? 2 : 1) + sizeof...(others)]{real_part(sum), others...};
    if constexpr (ComplexLike<T>) parts[1 + sizeof...(others)] = sum.im;
    team_.add_up(parts);
    ((others = parts[1]), ...);
    return convert<T>(Complex<double>{parts[0], parts[ComplexLike<T> ? 1 + sizeof...(others) : 0]});
  }

  template <class Test>
  LACUNA_INLINE void bicgstab(int most_iterations, Test is_small) {
    T rho = total([&](int i, T& sum) { sum = multiply_add(conjugate(b[i]), b[i], sum); });
    for (int step = 0; step < most_iterations && abs1(rho) > 0; ++step) {
      const T alpha = rho / total([&](int i, T& sum) {
                        sum = multiply_add(conjugate(b[i]), v_[i] = product(i, p_), sum);
                      });
      team_.each(n_, [&](int i) { r_[i] = multiply_add(-alpha, v_[i], r_[i]); });
      Team::sync();
      double squares = 0;
      const T t_dot_r = total(
          [&](int i, T& sum) {
            const T t = t_[i] = product(i, r_);
            sum = multiply_add(conjugate(t), r_[i], sum);
            squares += real_part(conjugate(t) * t);
          },
          squares);
      const T omega = (squares > 0 ? 1 / squares : 0) * t_dot_r;
      double open_rows = 0;
      const T next_rho = total(
          [&](int i, T& sum) {
            const T s = r_[i];
            x[i] = multiply_add(omega, s, multiply_add(alpha, p_[i], x[i]));
            const T r = r_[i] = multiply_add(-omega, t_[i], s);
            sum = multiply_add(conjugate(b[i]), r, sum);
            open_rows += is_small(r, i) ? 0 : 1;
          },
          open_rows);
      if (open_rows == 0) return;
      const T beta = next_rho * alpha / (rho * omega);
      rho = next_rho;
      team_.each(n_, [&](int i) { p_[i] = multiply_add(beta, multiply_add(-omega, v_[i], p_[i]), r_[i]); });
      Team::sync();
    }
  }

  /// The scaled matrix is Hermitian in the inner product that the diagonal weighs.
  template <class Test>
  LACUNA_INLINE void cg(int most_iterations, Test is_small) {
    const auto add_weighted = [&](int i, T u, T w, T& sum) {
      sum = multiply_add(conjugate(u), real_part(diagonal[i]) * w, sum);
    };
    T rho = total([&](int i, T& sum) { add_weighted(i, b[i], b[i], sum); });
    for (int step = 0; step < most_iterations && abs1(rho) > 0; ++step) {
      const T alpha =
          rho / total([&](int i, T& sum) { add_weighted(i, p_[i], v_[i] = product(i, p_), sum); });
      double open_rows = 0;
      const T next_rho = total(
          [&](int i, T& sum) {
            x[i] = multiply_add(alpha, p_[i], x[i]);
            const T r = r_[i] = multiply_add(-alpha, v_[i], r_[i]);
            add_weighted(i, r, r, sum);
            open_rows += is_small(r, i) ? 0 : 1;
          },
          open_rows);
      if (open_rows == 0) return;
      const T beta = next_rho / rho;
      rho = next_rho;
      team_.each(n_, [&](int i) { p_[i] = multiply_add(beta, p_[i], r_[i]); });
      Team::sync();
    }
  }

  Team& team_;
  int n_;
  T* r_;
  T* p_;
  T* v_;
  T* t_;
  T* values_;
  int* cols_;
  int* starts_;
};

template <class T>
struct Iterating {
  Batch batch;
  BatchIteration iteration;
  Sides sides;

  LACUNA_INLINE void operator()(Team& team, Index k) const {
    double margin = batch.margins[k];
    if (!Team::any(batch.stages[k] == Stage::iteration) || (margin > 0 && sides.arrays.columns == 0)) return;
    ScaledMember<T> a(team, batch.member<T>(k, sides.transposed), batch.entries);
    bool is_solved = true;
    // Without a margin, it first solves for random sides. A singular matrix has no solution for those, and
    // otherwise the solution's size shows the condition number.
    for (Index column = margin > 0 ? 0 : -1; column < sides.arrays.columns && is_solved; ++column) {
      team.each(batch.size, [&](int i) {
        a.b[i] = column < 0
                     ? convert<T>(a.row_size(i) * (1 + static_cast<std::uint32_t>(scramble(i)) / 0x1p32))
                     : sides.right<T>(k * batch.size + i, column) / a.diagonal[i];
      });
      // The error is at most the backward error over the margin. A residual can't be computed much more
      // finely than 1e-14.
      const double goal = column < 0 ? 1e-8 : greater(0.5 * iteration.tolerance * margin, 1e-14);
      is_solved = a.solve(iteration, column < 0 ? 0 : goal, goal);
      if (column >= 0) {
        team.each(is_solved ? batch.size : 0,
                  [&](int j) { sides.store(k * batch.size + j, column, a.x[j]); });
        continue;
      }
      double growth[1]{1};
      team.each(batch.size, [&](int j) { growth[0] = Team::larger_or_nan(growth[0], abs1(a.x[j])); });
      team.maximise(growth);
      margin = 1 / growth[0];
      is_solved = is_solved && margin >= batch.safe_margin();
      if (is_solved && team.worker == 0) batch.margins[k] = static_cast<float>(margin);
    }
    if (team.worker == 0 && (!is_solved || sides.arrays.columns > 0))
      batch.stages[k] = is_solved ? Stage::finished : Stage::factoring;
  }
};

TeamShape iteration_shape(const DeviceInfo& device, const Batch& batch) {
  // On an H200, batch-again/plasma takes 3.95 ms with these, 4.65 with 256 and 4.35 with 1024.
  constexpr int most_workers = 512;
  TeamShape shape{
      1, std::clamp(static_cast<int>(std::bit_ceil<unsigned>(batch.size)) / 2, int{warp_lanes}, most_workers),
      in_double_precision(batch.dtype,
                          [&]<class T>(T) { return ScaledMember<T>::bytes(batch.size, batch.entries); })};
  shape.is_on_chip = shape.bytes + shape.total_bytes() + 128 <= device.shared_bytes_per_block;
  return shape;
}

}  // namespace

Task screen_members(Device& device, const Batch& batch, const BatchIteration& iteration) {
  constexpr int least_threads = 128;
  const int workers = std::clamp(static_cast<int>(std::bit_ceil<unsigned>(batch.size)),
                                 least_threads / warp_lanes, 2 * least_threads);
  const int lanes = device.is_cuda() ? greater(least_threads / workers, 1) : 1;
  return in_double_precision(batch.dtype, [&]<class T>(T) {
    return for_teams(device, {lanes, workers, 0, true}, ceil_div(batch.count, lanes),
                     Screening<T>{batch, iteration});
  });
}

bool iteration_fits_on_chip(const DeviceInfo& device, const Batch& batch) {
  return iteration_shape(device, batch).is_on_chip;
}

Task iterate_members(Device& device, const Batch& batch, const BatchIteration& iteration,
                     const Sides& sides) {
  return in_double_precision(batch.dtype, [&]<class T>(T) {
    return for_teams(device, iteration_shape(device.info(), batch), batch.count,
                     Iterating<T>{batch, iteration, sides});
  });
}

}  // namespace lacuna::detail::batch
