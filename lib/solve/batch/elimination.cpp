// Finds the factors' pattern for given pivots, and lists the operations that compute and use them.
#include "solve/batch/elimination.hpp"

#include <algorithm>

#include "base/watcher.hpp"

namespace lacuna::detail::batch {
namespace {

/// An entry of a row or a column of a factor.
struct FactorEntry {
  int other;
  int position = 0;
};
using FactorLines = std::vector<std::vector<FactorEntry>>;

/// By steps, and without the diagonal.
struct FactorPattern {
  FactorLines lower;
  FactorLines upper;
  Vertices pivots;  // Their positions.
  double operations = 0;
};

/// A row has its own entries, and those of the rows of U that its entries of L reach. Once row k of U meets a
/// row i that also has column k, what lies beyond i is reached through i (Eisenstat and Liu).
std::optional<FactorPattern> fill_in(const Graph& rows, const Vertices& row_of_step,
                                     const Vertices& step_of_col) {
  constexpr double most_entries = 1 << 27;
  const int size = rows.size();
  FactorPattern pattern{FactorLines(size), FactorLines(size), {}};
  Vertices seen_in(size, -1);
  Vertices last_followed(size, size);
  double entries = 0;
  for (int i = 0; i < size; ++i) {
    std::vector<FactorEntry>& lower = pattern.lower[i];
    const auto reach = [&](int j) {
      if (j != i && std::exchange(seen_in[j], i) != i) (j < i ? lower : pattern.upper[i]).push_back({j});
    };
    for (const int col : rows.neighbours(row_of_step[i])) reach(step_of_col[col]);
    for (std::size_t next = 0; next < lower.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
      const int k = lower[next].other;
      pattern.operations += static_cast<double>(pattern.upper[k].size());
      const int last = last_followed[k];
      for (const FactorEntry& entry : pattern.upper[k]) {
        if (entry.other > last) break;
        if (entry.other == i) last_followed[k] = i;
        reach(entry.other);
      }
    }
    std::ranges::sort(lower, {}, &FactorEntry::other);
    std::ranges::sort(pattern.upper[i], {}, &FactorEntry::other);
    entries += static_cast<double>(lower.size() + pattern.upper[i].size());
    if (pattern.operations > most_operations || entries > most_entries) return std::nullopt;
  }
  return pattern;
}

void assign_positions(FactorPattern& pattern) {
  Vertices next_in_col(pattern.upper.size());
  for (const auto& row : pattern.upper) {
    for (const FactorEntry& entry : row) ++next_in_col[entry.other];
  }
  int position = 0;
  for (std::size_t k = 0; k < pattern.lower.size(); ++k) {
    for (FactorEntry& entry : pattern.lower[k]) entry.position = position++;
    position += std::exchange(next_in_col[k], position);
    pattern.pivots.push_back(position++);
  }
  for (auto& row : pattern.upper) {
    for (FactorEntry& entry : row) entry.position = next_in_col[entry.other]++;
  }
}

FactorLines by_columns(const FactorLines& rows) {
  FactorLines cols(rows.size());
  for (int i = 0; i < std::ssize(rows); ++i) {
    for (const FactorEntry& entry : rows[i]) cols[entry.other].push_back({i, entry.position});
  }
  return cols;
}

Vertices positions_of(const FactorPattern& pattern, const Graph& rows, const Vertices& row_of_step,
                      const Vertices& step_of_col) {
  Vertices positions(rows.adjacency.size());
  Vertices in_row(rows.size());
  for (int i = 0; i < rows.size(); ++i) {
    const auto each_entry = [&](auto use) {
      std::ranges::for_each(pattern.lower[i], use);
      use(FactorEntry{i, pattern.pivots[i]});
      std::ranges::for_each(pattern.upper[i], use);
    };
    each_entry([&](const FactorEntry& entry) { in_row[entry.other] = entry.position; });
    for (Index k = rows.starts[row_of_step[i]]; k < rows.starts[row_of_step[i] + 1]; ++k)
      positions[k] = std::exchange(in_row[step_of_col[rows.adjacency[k]]], -1);
    each_entry([&](const FactorEntry& entry) {
      if (in_row[entry.other] >= 0) positions.push_back(entry.position);
    });
  }
  return positions;
}

/// Doolittle's method, with each entry as soon as its operands are known.
ScheduleBuilder factor_schedule(const FactorPattern& pattern) {
  const auto size = static_cast<int>(pattern.pivots.size());
  ScheduleBuilder builder(20, 2 * Index{pattern.pivots.back()});
  // A level takes as long as its longest update. With shorter runs, the list would outgrow the factors. On an
  // H200, batch-again/power takes 14.0 ms with runs of 16, against 13.7 with 8 and 15.2 with 32.
  const int longest_run = greater(16, static_cast<int>(pattern.operations / (pattern.pivots.back() + 1)));
  Vertices pivot_ready(size);
  std::vector<Vertices> upper_ready(size);
  // For each column of the row at hand: its run that may still grow, and the earlier ones.
  std::vector<TimedRun> growing(size);
  std::vector<std::vector<TimedRun>> runs(size);
  const auto complete = [&](const FactorEntry& entry, int divisor = -1, int divisor_ready = 0) {
    std::vector<TimedRun>& own = runs[entry.other];
    if (growing[entry.other].run.length > 0) own.push_back(std::exchange(growing[entry.other], {}));
    const int ready = builder.add(entry.position, own, divisor, divisor_ready);
    own.clear();
    return ready;
  };
  for (int i = 0; i < size; ++i) {
    for (const FactorEntry& left : pattern.lower[i]) {
      const int k = left.other;
      const int left_ready = complete(left, pattern.pivots[k], pivot_ready[k]);
      for (std::size_t number = 0; number < pattern.upper[k].size(); ++number) {
        const auto [j, right] = pattern.upper[k][number];
        const int ready = greater(left_ready, upper_ready[k][number]);
        if (growing[j].extend(left.position, right, ready, longest_run)) continue;
        if (growing[j].run.length > 0) runs[j].push_back(growing[j]);
        growing[j] = {{left.position, right, 1}, ready};
      }
    }
    pivot_ready[i] = complete({i, pattern.pivots[i]});
    upper_ready[i].reserve(pattern.upper[i].size());
    for (const FactorEntry& entry : pattern.upper[i]) upper_ready[i].push_back(complete(entry));
    if (i % 256 == 0) Watcher::tell(i);
  }
  return builder;
}

/// Forwards, and then backwards. One of the two divides by the pivots.
ScheduleBuilder solve_schedule(const FactorLines& forwards, const FactorLines& backwards,
                               const Vertices& pivots, bool divides_first) {
  constexpr int longest_run = 4;
  const auto size = static_cast<int>(pivots.size());
  ScheduleBuilder builder(12, 2 * Index{size} + pivots.back() / 4);
  std::vector<TimedRun> runs;
  for (const bool is_first : {true, false}) {
    // The second substitution overwrites what the first reads, so it starts after that.
    const int start = builder.levels();
    Vertices known(size);
    for (int step = 0; step < size; ++step) {
      const int i = is_first ? step : size - 1 - step;
      runs.clear();
      for (const auto [j, position] : (is_first ? forwards : backwards)[i]) {
        const int ready = greater(start, known[j]);
        if (runs.empty() || !runs.back().extend(position, j, ready, longest_run))
          runs.push_back({{position, j, 1}, ready});
      }
      known[i] = builder.add(i, runs, is_first == divides_first ? pivots[i] : -1, start);
    }
  }
  return builder;
}

}  // namespace

EliminationPtr plan_elimination(Device& device, const Graph& rows, const Pivots& pivots) {
  const Vertices step_of_col = inverse_of(pivots.cols);
  std::optional<FactorPattern> pattern = fill_in(rows, pivots.rows, step_of_col);
  if (!pattern) return nullptr;
  assign_positions(*pattern);
  std::future positions =
      started(rows, [&] { return positions_of(*pattern, rows, pivots.rows, step_of_col); });
  std::future solve =
      started(rows, [&] { return solve_schedule(pattern->lower, pattern->upper, pattern->pivots, false); });
  std::future solve_transposed = started(rows, [&] {
    return solve_schedule(by_columns(pattern->upper), by_columns(pattern->lower), pattern->pivots, true);
  });
  const Schedule factor = factor_schedule(*pattern).finish(device);
  return std::make_shared<Elimination>(
      Elimination{pattern->pivots.back() + 1, pattern->operations, uploaded(device, positions.get()),
                  uploaded(device, inverse_of(pivots.rows)), uploaded(device, step_of_col), factor,
                  solve.get().finish(device), solve_transposed.get().finish(device)});
}

}  // namespace lacuna::detail::batch
