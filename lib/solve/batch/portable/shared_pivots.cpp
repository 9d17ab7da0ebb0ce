// A team factors several members in step, with their factors interleaved. Those stay on the chip if they fit.
#include <bit>

#include "device/for_teams.hpp"
#include "solve/batch/kernels.hpp"
#include "solve/batch/verdict.hpp"

namespace lacuna::detail::batch {
namespace {

struct EliminationView {
  int entries;
  const int* positions;
  const int* step_of_row;
  const int* step_of_col;
  ScheduleView factor;
  ScheduleView solves[2];
};

template <class T>
struct SharedFactors {
  Interleaved<T> values;
  const int* step_of_row;
  const int* step_of_col;
  const ScheduleView* solves;

  LACUNA_INLINE void solve(const Team& team, Interleaved<T> v, bool transposed) const {
    solves[transposed ? 1 : 0].run(team, values, v);
  }
};

template <class T>
struct Eliminating {
  Batch batch;
  EliminationView plan;
  T* kept;
  Sides sides;

  LACUNA_INLINE void operator()(Team& team, Index group) const {
    const Index k = lesser(group * team.lanes + team.lane, batch.count - 1);
    const Stage stage = group * team.lanes + team.lane == k ? batch.stages[k] : Stage::finished;
    const bool is_own = stage == Stage::factoring || stage == Stage::substitution;
    if (!Team::any(is_own)) return;
    const Member<T> a = batch.member<T>(k, sides.transposed);
    const Workspace<T> w({reinterpret_cast<T*>(team.memory) + team.lane, team.lanes}, batch.size);
    const Interleaved<T> stored{
        kept != nullptr ? kept + group * plan.entries * team.lanes + team.lane : nullptr, team.lanes};
    const SharedFactors<T> factors{team.is_on_chip || kept == nullptr ? w.v.after(batch.size) : stored,
                                   plan.step_of_row, plan.step_of_col, plan.solves};
    const bool is_copied = team.is_on_chip && kept != nullptr;
    Verdict verdict = Verdict::sound;
    if (Team::any(stage == Stage::factoring)) {
      fill(
          team, [&](int entry) { return entry < batch.entries ? a.value(entry) : T{}; },
          [&](int entry) -> T& { return factors.values[plan.positions[entry]]; });
      plan.factor.run(team, factors.values, factors.values);
      if (is_copied) team.each(plan.entries, [&](int entry) { stored[entry] = factors.values[entry]; });
      const bool is_judged = stage == Stage::factoring && batch.margins[k] == 0;
      if (Team::any(is_judged)) {
        const Verdict found = judge(team, a, factors, w, is_judged);
        if (is_judged) verdict = found;
      }
    } else if (is_copied) {
      fill(
          team, [&](int entry) { return stored[entry]; },
          [&](int entry) -> T& { return factors.values[entry]; });
    }
    const bool is_solved =
        solve_columns(team, a, factors, w, sides, k, is_own && verdict == Verdict::sound, false);
    if (team.worker != 0 || !is_own) return;
    batch.stages[k] = !is_solved                 ? Stage::own_pivots
                      : sides.arrays.columns > 0 ? Stage::finished
                                                 : Stage::substitution;
    if (verdict == Verdict::singular) batch.fail(k);
  }

  /// Each worker has several loads under way before it stores any.
  template <class Source, class Target>
  LACUNA_INLINE void fill(const Team& team, Source source, Target target) const {
    constexpr int at_once = 8;
    for (int first = team.worker; first < plan.entries; first += at_once * team.workers) {
      T loaded[at_once];
      LACUNA_UNROLL
      for (int k = 0; k < at_once; ++k)
        loaded[k] = source(lesser(first + k * team.workers, plan.entries - 1));
      LACUNA_UNROLL
      for (int k = 0; k < at_once; ++k) {
        if (first + k * team.workers < plan.entries) target(first + k * team.workers) = loaded[k];
      }
    }
  }
};

int power_of_two_below(Index number) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<Index>(number, 1, most_team_threads)));
}

}  // namespace

TeamShape elimination_shape(const Device& device, const Batch& batch, const Elimination& elimination) {
  const Index elements = elimination.entries + Index{Workspace<double>::vectors} * batch.size;
  const Index bytes = elements * size_of(widened(batch.dtype));
  if (!device.is_cuda()) return {.bytes = bytes};
  // Each multiprocessor gets a team, and positions must fit in 32 bits. On an H200, batch-again/power
  // takes 14.0 ms with 8 lanes, against 16.3 with 4 and 17.7 with 16.
  const Index multiprocessors = device.info().multiprocessors;
  const Index share = ceil_div(batch.count, multiprocessors);
  const int lanes = power_of_two_below(std::min({Index{warp_lanes}, 2 * share - 1, 0x7fffffff / elements}));
  // Few teams fit on the chip. batch-again/chemistry takes 3.2 ms there at best, and 2.2 in device memory.
  constexpr Index room_for_totals = 4096;
  constexpr Index usual_chip_bytes = 48 << 10;
  const bool is_on_chip =
      lanes * bytes <=
      (share <= lanes ? device.info().shared_bytes_per_block - room_for_totals : usual_chip_bytes);
  // Many members fill the device with few workers each. That case takes 3.0 ms with 2, and 2.2 with 4 or 8.
  const Index level_width = elimination.factor.updates.size / greater(elimination.factor.levels(), 1);
  const int workers =
      std::clamp(power_of_two_below(lesser(level_width, greater<Index>(most_team_threads / share, 4))),
                 warp_lanes / lanes, most_team_threads / lanes);
  return {lanes, workers, lanes * bytes, is_on_chip};
}

Task eliminate_members(Device& device, const Batch& batch, const Elimination& elimination, TeamShape shape,
                       void* kept, const Sides& sides) {
  if (kept != nullptr && !shape.is_on_chip)
    shape.bytes -= Index{shape.lanes} * elimination.entries * size_of(widened(batch.dtype));
  const EliminationView plan{elimination.entries,
                             elimination.positions.data(),
                             elimination.step_of_row.data(),
                             elimination.step_of_col.data(),
                             elimination.factor.view(),
                             {elimination.solve.view(), elimination.solve_transposed.view()}};
  return in_double_precision(batch.dtype, [&]<class T>(T) {
    return for_teams(device, shape, ceil_div(batch.count, shape.lanes),
                     Eliminating<T>{batch, plan, static_cast<T*>(kept), sides});
  });
}

}  // namespace lacuna::detail::batch
