// The last resort for a member: a warp factors it with partial pivoting, column by column, and finds the
// factors' pattern as it goes (Gilbert and Peierls). Sets of bits stand in for their depth-first search.
#include "device/for_teams.hpp"
#include "solve/batch/kernels.hpp"
#include "solve/batch/verdict.hpp"

namespace lacuna::detail::batch {
namespace {

struct ColumnOrderView {
  const int* col_of_step;
  const int* step_of_col;
  Index capacity;  // Of the factors.
  Index dense_length;
};

class BitSet {
 public:
  static constexpr int word_bits = 32;

  LACUNA_INLINE static int words(int size) { return size / word_bits + 1; }
  LACUNA_INLINE explicit BitSet(std::uint32_t* words = nullptr) : words_(words) {}

  LACUNA_INLINE void clear(const Team& team, int size) const {
    team.each(words(size), [&](int word) { words_[word] = 0; });
  }

  LACUNA_INLINE void insert(int i) const {
#ifdef __CUDA_ARCH__
    atomicOr(words_ + i / word_bits, 1U << i % word_bits);
#else
    words_[i / word_bits] |= 1U << i % word_bits;
#endif
  }

  LACUNA_INLINE void erase(int i) const { atomic_keep(words_ + i / word_bits, ~(1U << i % word_bits)); }

  /// The first member from `first` on, or `end`, which no member reaches.
  LACUNA_INLINE int next(const Team& team, int first, int end) const {
    const auto word = [&](int number) {
      return words_[number] & (number == first / word_bits ? ~0U << first % word_bits : ~0U);
    };
    for (int start = first / word_bits; start < words(end); start += team.workers) {
      const int found = Team::first_where(start + team.worker < words(end) && word(start + team.worker) != 0);
      if (found < 0) continue;
#ifdef __CUDA_ARCH__
      return (start + found) * word_bits + __ffs(static_cast<int>(word(start + found))) - 1;
#else
      return (start + found) * word_bits + __builtin_ctz(word(start + found));
#endif
    }
    return end;
  }

 private:
  std::uint32_t* words_;
};

/// It fails if a column has nothing to be its pivot, or there is no room.
enum class Pivoted : std::uint8_t { exactly, with_zeros_replaced, failed };

/// Column k has its entries of U from starts[k], then its pivot, and then its entries of L.
template <class T>
class PivotedFactors {
 public:
  static Index bytes(int size, Index capacity) {
    return (Workspace<T>::vectors * Index{size} + capacity) * Index{sizeof(T)} +
           (3 * Index{size} + 1) * Index{sizeof(double)} +
           (capacity + 2 * Index{size} + 2 * Index{BitSet::words(size)}) * Index{sizeof(int)};
  }

  LACUNA_INLINE PivotedFactors(char* memory, int size, const ColumnOrderView& order)
      : workspace({reinterpret_cast<T*>(memory), 1}, size),
        step_of_col(order.step_of_col),
        n_(size),
        order_(order),
        values_(workspace.v.after(size).data) {
    scales = reinterpret_cast<double*>(values_ + order.capacity);
    starts_ = reinterpret_cast<Index*>(scales + size);
    pivots_ = starts_ + size + 1;
    indices_ = reinterpret_cast<int*>(pivots_ + size);
    step_of_row = indices_ + order.capacity;
    row_of_step_ = step_of_row + size;
    reached_steps_ = BitSet(reinterpret_cast<std::uint32_t*>(row_of_step_ + size));
    reached_rows_ = BitSet(reinterpret_cast<std::uint32_t*>(row_of_step_ + size + BitSet::words(size)));
  }

  /// A dense row fills in the rows that it meets. So it and they count as `dense_share` of their size.
  LACUNA_INLINE Pivoted factor(Team& team, const Member<T>& a, double dense_share) const {
    team.each(n_, [&](int i) {
      workspace.v[i] = T{};
      step_of_row[i] = a.rows.length(i) > order_.dense_length ? dense_row : sparse_row;
    });
    reached_steps_.clear(team, n_);
    reached_rows_.clear(team, n_);
    if (team.worker == 0) starts_[0] = 0;
    Team::sync();
    Pivoted outcome = Pivoted::exactly;
    for (int k = 0; k < n_; ++k) {
      const Index end = find_column(team, a, k);
      outcome = greater(outcome, end < 0 ? Pivoted::failed : choose_pivot(team, k, end, dense_share));
      if (outcome == Pivoted::failed) return outcome;
    }
    for (int k = 0; k < n_; ++k)
      each_in(team, pivots_[k] + 1, starts_[k + 1],
              [&](Index at) { indices_[at] = step_of_row[indices_[at]]; });
    Team::sync();
    return outcome;
  }

  LACUNA_INLINE void solve(Team& team, Interleaved<T> v, bool transposed) const {
    Team::sync();
    for (const bool is_first : {true, false}) {
      const bool is_upper = is_first == transposed;
      for (int step = 0; step < n_; ++step) {
        const int k = is_first ? step : n_ - 1 - step;
        const Index first = is_upper ? starts_[k] : pivots_[k] + 1;
        const Index end = is_upper ? pivots_[k] : starts_[k + 1];
        T known = v[k];
        if (transposed) {
          T sum{};
          each_in(team, first, end, [&](Index at) { sum = multiply_add(values_[at], v[indices_[at]], sum); });
          double parts[2]{real_part(sum), imag_part(sum)};
          team.add_up(parts);
          known = known - convert<T>(Complex<double>{parts[0], parts[1]});
        }
        if (is_upper) known = known / values_[pivots_[k]];
        Team::sync();
        if (team.worker == 0) v[k] = known;
        if (!transposed)
          each_in(team, first, end,
                  [&](Index at) { v[indices_[at]] = multiply_add(-values_[at], known, v[indices_[at]]); });
        Team::sync();
      }
    }
  }

  Workspace<T> workspace;
  double* scales;  // Of the rows, for choosing pivots.
  int* step_of_row;
  const int* step_of_col;

 private:
  // The steps of rows that haven't been pivots yet.
  static constexpr int sparse_row = -1;
  static constexpr int dense_row = -2;

  template <class F>
  LACUNA_INLINE static void each_in(const Team& team, Index first, Index end, F body) {
    for (Index at = first + team.worker; at < end; at += team.workers) body(at);
  }

  /// The column is built in v, by its original rows. Until the end, L's indices are those too. Returns where
  /// it ends, or -1.
  LACUNA_INLINE Index find_column(Team& team, const Member<T>& a, int k) const {
    const Interleaved<T> v = workspace.v;
    const auto add = [&](int i, T amount) {
      v[i] = v[i] + amount;
      step_of_row[i] >= 0 ? reached_steps_.insert(step_of_row[i]) : reached_rows_.insert(i);
    };
    const int col = order_.col_of_step[k];
    each_in(team, a.cols.starts[col], a.cols.starts[col + 1],
            [&](Index at) { add(a.cols.others[at], a.value(a.cols.entry(static_cast<int>(at)))); });
    Team::sync();
    Index end = starts_[k];
    for (int step = reached_steps_.next(team, 0, k); step < k;
         step = reached_steps_.next(team, step + 1, k)) {
      if (end == order_.capacity) return -1;
      const T known = v[row_of_step_[step]];
      Team::sync();
      if (team.worker == 0) indices_[end] = step;
      ++end;
      each_in(team, pivots_[step] + 1, starts_[step + 1],
              [&](Index at) { add(indices_[at], -(values_[at] * known)); });
      Team::sync();
    }
    const Index pivot = end;
    if (team.worker == 0) pivots_[k] = pivot;
    for (int i = reached_rows_.next(team, 0, n_); i < n_; i = reached_rows_.next(team, i + 1, n_)) {
      if (end == order_.capacity) return -1;
      if (team.worker == 0) indices_[end] = i;
      ++end;
    }
    Team::sync();
    each_in(team, starts_[k], end, [&](Index at) {
      const int i = at < pivot ? row_of_step_[indices_[at]] : indices_[at];
      values_[at] = v[i];
      v[i] = T{};
      (at < pivot ? reached_steps_ : reached_rows_).erase(indices_[at]);
    });
    Team::sync();
    return end > pivot ? end : -1;
  }

  LACUNA_INLINE Pivoted choose_pivot(Team& team, int k, Index end, double dense_share) const {
    const Index pivot = pivots_[k];
    const auto merit = [&](Index at) {
      const int i = at < pivot ? row_of_step_[indices_[at]] : indices_[at];
      return abs1(values_[at]) / scales[i] * (step_of_row[i] == dense_row ? dense_share : 1);
    };
    double best[2]{};  // Of L's part of the column, and of U's.
    each_in(team, starts_[k], end, [&](Index at) {
      const double own = merit(at);
      best[0] = Team::larger_or_nan(best[0], at < pivot ? 0 : own);
      best[1] = Team::larger_or_nan(best[1], at < pivot ? own : 0);
    });
    team.maximise(best);
    if (!(best[0] + best[1] > 0 && std::isfinite(best[0] + best[1]))) return Pivoted::failed;
    double from_end[1]{};
    each_in(team, pivot, end, [&](Index at) {
      if (merit(at) == best[0]) from_end[0] = greater(from_end[0], static_cast<double>(end - at));
    });
    team.maximise(from_end);
    const Index chosen = end - static_cast<Index>(from_end[0]);
    const int row = indices_[chosen];
    const bool spreads = step_of_row[row] == dense_row;
    Team::sync();
    if (team.worker == 0) {
      // Rounding may have made the 0, in rows whose scales mislead. The verdict then shows better ones.
      const T value = best[0] > 0 ? values_[chosen] : convert<T>(epsilon / 4 * best[1] * scales[row]);
      indices_[chosen] = indices_[pivot];
      values_[chosen] = values_[pivot];
      values_[pivot] = value;
      row_of_step_[k] = row;
      step_of_row[row] = k;
      starts_[k + 1] = end;
    }
    Team::sync();
    each_in(team, pivot + 1, end, [&](Index at) {
      values_[at] = values_[at] / values_[pivot];
      if (spreads) step_of_row[indices_[at]] = dense_row;
    });
    Team::sync();
    return best[0] > 0 ? Pivoted::exactly : Pivoted::with_zeros_replaced;
  }

  int n_;
  ColumnOrderView order_;
  T* values_;
  Index* starts_;
  Index* pivots_;
  int* indices_;
  int* row_of_step_;
  BitSet reached_steps_;
  BitSet reached_rows_;
};

template <class T>
struct Pivoting {
  Batch batch;
  ColumnOrderView order;
  Index jobs;
  Sides sides;
  Rescued* rescued;

  /// Few members come here, so the workers look at many at once. Those that do are often neighbours.
  LACUNA_INLINE void operator()(Team& team, Index job) const {
    for (Index first = job; first < batch.count; first += jobs * team.workers) {
      const Index own = first + jobs * team.worker;
      bool is_waiting = own < batch.count && batch.stages[own] == Stage::own_pivots;
      for (int worker = Team::first_where(is_waiting); worker >= 0; worker = Team::first_where(is_waiting)) {
        is_waiting = is_waiting && team.worker != worker;
        solve(team, first + jobs * worker);
        Team::sync();
      }
    }
  }

  /// Partial pivoting is most accurate with rows that are scaled by |A| * |x| (Skeel, 1979). So each attempt
  /// takes its scales from the solution that the last one failed at. Growth depends on one exact order of
  /// pivots, which noise upsets.
  LACUNA_INLINE void solve(Team& team, Index k) const {
    constexpr int last_attempt = 3;
    // A transpose is factored as a matrix in its own right.
    Member<T> given = batch.member<T>(k, sides.transposed);
    given.is_transposed = false;
    const PivotedFactors<T> factors(team.memory, batch.size, order);
    const Workspace<T>& w = factors.workspace;
    team.each(batch.size, [&](int i) {
      factors.scales[i] = 0;
      given.along(given.rows, i, [&](int /*j*/, T value) {
        factors.scales[i] = greater<double>(factors.scales[i], abs1(value));
      });
    });
    bool is_sound = false;
    for (int attempt = 0; attempt <= last_attempt; ++attempt) {
      const Pivoted outcome = factors.factor(team, given, attempt < 2 ? 0x1p-36 : 0x1p-10);
      if (outcome == Pivoted::failed) break;
      const bool is_judged = !is_sound;
      if (is_judged) {
        const Verdict verdict = judge(team, given, factors, w, true);
        if (verdict == Verdict::singular) break;
        is_sound = verdict == Verdict::sound && outcome == Pivoted::exactly;
      }
      if (is_sound) {
        if (solve_columns(team, given, factors, w, sides, k, true, attempt == last_attempt))
          return note_rescue(team, k);
        note_row_sizes(team, given, w, 1);
      }
      team.each(batch.size, [&](int i) {
        const double size = abs1(w.b[i]);
        // A row whose terms are all 0 should be a pivot as soon as it can.
        factors.scales[i] = (size > 0 ? size : 0x1p-100 * factors.scales[i]) * noise_for(i, attempt) *
                            noise_for(i, attempt + 4);
      });
    }
    if (batch.failed != nullptr) {
      if (team.worker == 0) batch.fail(k);
      return;
    }
    // It passed at the update, so no status can name it now.
    for (Index column = 0; column < sides.arrays.columns; ++column)
      team.each(batch.size, [&](int j) { sides.store(k * batch.size + j, column, convert<T>(NAN)); });
  }

  LACUNA_INLINE void note_rescue(const Team& team, Index k) const {
    if (team.worker != 0 || rescued == nullptr) return;
    atomic_add(&rescued->less_one, 1U);
    atomic_lower(&rescued->first, static_cast<unsigned>(k));
  }
};

}  // namespace

Task pivot_members(Device& device, const Batch& batch, const Structure& structure, Index most_bytes,
                   const Sides& sides, Rescued* rescued) {
  constexpr Index teams_per_multiprocessor = 16;
  const ColumnOrder& columns = sides.transposed ? structure.of_rows : structure.of_columns;
  const ColumnOrderView order{columns.col_of_step.data(), columns.step_of_col.data(), columns.most_entries,
                              ordering::hub_degree(batch.size)};
  return in_double_precision(batch.dtype, [&]<class T>(T) {
    TeamShape shape{1, warp_lanes, PivotedFactors<T>::bytes(batch.size, order.capacity)};
    shape.is_on_chip = device.is_cuda() && 4 * shape.bytes <= device.info().shared_bytes_per_block;
    const Index most_teams =
        shape.is_on_chip ? device.info().shared_bytes_per_block / shape.bytes * device.info().multiprocessors
                         : most_bytes / shape.bytes;
    shape.most_teams = greater<Index>(most_teams, 1);
    const Index jobs = std::min({batch.count, device.is_cuda() ? shape.most_teams : batch.count,
                                 teams_per_multiprocessor * device.info().multiprocessors});
    return for_teams(device, shape, jobs, Pivoting<T>{batch, order, jobs, sides, rescued});
  });
}

}  // namespace lacuna::detail::batch
