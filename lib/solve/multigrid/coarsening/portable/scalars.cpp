// Smoothed aggregation for scalar problems. The smoothing step uses only strong links, and each row keeps
// only its largest weights, so that the coarse matrices stay sparse.
#include "solve/multigrid/coarsening/aggregates.hpp"
#include "solve/multigrid/coarsening/coarsening.hpp"
#include "solve/system/row_loops.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

// A limit keeps the coarse matrices sparse, and lets a row's sources stay in registers.
constexpr int most_sources = 4;

/// The aggregates that a node is interpolated from, in ascending order and then -1.
struct alignas(16) SourceNodes {
  std::int32_t ids[most_sources];

  LACUNA_INLINE int count() const {
    int found = 0;
    for (const std::int32_t id : ids) found += id >= 0 ? 1 : 0;
    return found;
  }
};

Array<SourceNodes> choose_sources(Device& device, CsrView csr, const Link* links,
                                  const std::int32_t* of_node) {
  return tabulate<SourceNodes>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const std::int32_t own = of_node[row];
    Tally tally;
    const Index end = own < 0 ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) {
      const int weight = links[entry].weight();
      const std::int32_t other = weight > 0 ? of_node[csr.columns[entry]] : -1;
      if (other >= 0 && other != own) tally.add(other, weight);
    }
    SourceNodes sources{{own}};
    LACUNA_UNROLL
    for (int k = 1; k < most_sources; ++k) {
      sources.ids[k] = tally.take_heaviest();
      LACUNA_UNROLL
      for (int place = k; place > 0; --place) {
        const auto a = static_cast<std::uint32_t>(sources.ids[place - 1]);
        const auto b = static_cast<std::uint32_t>(sources.ids[place]);
        sources.ids[place - 1] = static_cast<std::int32_t>(lesser(a, b));
        sources.ids[place] = static_cast<std::int32_t>(greater(a, b));
      }
    }
    return sources;
  });
}

/// On a mesh, A * P has 0.6 to 1.4 times A's entries, as neighbours share their sources. In a random graph
/// they don't, and the coarse matrix would have many times more. A sample of rows tells which.
bool would_fill_in(Device& device, CsrView csr, const SourceNodes* sources) {
  constexpr Index most_growth = 2;
  constexpr Index most_entries = 32;
  constexpr Index small_rows = 2048;  // Whose coarse matrix may as well be dense.
  if (csr.rows < small_rows) return false;
  constexpr Index samples = 256;
  const auto sum = filled_with_bytes<Index>(device, 1, 0);
  Index* excess = sum.data();
  for_each(device, samples, [=] LACUNA_HD(Index sample) {
    const Index row = (sample * csr.rows + sample * sample) / samples % csr.rows;
    const Index length = lesser(csr.length(row), most_entries);
    std::uint32_t seen[16] = {};
    Index distinct = 0;
    for (Index k = 0; k < length; ++k) {
      const SourceNodes neighbour = sources[csr.columns[csr.offsets[row] + k]];
      for (const std::int32_t id : neighbour.ids) {
        const std::uint32_t hash = static_cast<std::uint32_t>(id) * 0x9e3779b1U >> 23;
        if (id < 0 || (seen[hash / 32] >> hash % 32 & 1) != 0) continue;
        seen[hash / 32] |= 1U << hash % 32;
        ++distinct;
      }
    }
    atomic_add(excess, distinct - most_growth * length);
  });
  return device.read(excess) > 0;
}

PatternPtr interpolation_pattern(Device& device, CsrView csr, const Aggregates& aggregates) {
  const std::int32_t* of_node = aggregates.of_node.data();
  const Array<SourceNodes> chosen = choose_sources(device, csr, aggregates.links.data(), of_node);
  SourceNodes* sources = chosen.data();
  if (would_fill_in(device, csr, sources))
    for_each(device, csr.rows, [=] LACUNA_HD(Index row) { sources[row] = {{of_node[row], -1, -1, -1}}; });
  const Array<Index> sums =
      prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) { return sources[row].count(); });
  const PatternBuilder builder(device, csr.rows, aggregates.count, total_of(sums));
  const Index* starts = sums.data();
  builder.copy_offsets(starts);
  std::int32_t* columns = builder.columns();
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) {
    const SourceNodes own = sources[row];
    LACUNA_UNROLL
    for (int k = 0; k < most_sources; ++k) {
      if (own.ids[k] >= 0) columns[starts[row] + k] = own.ids[k];
    }
  });
  return builder.finish();
}

/// One Jacobi step on the aggregates' indicator vectors. What a row drops is shared among what it keeps.
/// The left side steps with the adjoint. With the same weights on both, a flow's upwind differences would
/// become central ones, which are unstable.
void set_weights(Device& device, WideMatrix a, const double* skew, double skew_sign, const Link* links,
                 const std::int32_t* of_node, CsrView p, double* weights) {
  // Near the textbook's 4/3 over the largest eigenvalue, which is at most 2 for a diagonally dominant row.
  constexpr double full_damping = 0.75;
  for_each(device, a.rows, [=] LACUNA_HD(Index row) {
    const Index first = p.offsets[row];
    const Index count = p.offsets[row + 1] - first;
    if (count == 0) return;
    std::int32_t ids[most_sources];
    double pulls[most_sources] = {};
    LACUNA_UNROLL
    for (int k = 0; k < most_sources; ++k) ids[k] = k < count ? p.columns[first + k] : -1;
    double row_sum = 0;
    double all_pulls = 0;
    double coarse_pulls = 0;
    const Index end = a.offsets[row + 1];
    for (Index entry = a.offsets[row]; entry < end; ++entry) {
      const double drift = skew != nullptr ? skew[a.has_pairs ? 2 * entry : entry] : 0;
      const double value = a.real(entry) + skew_sign * drift;

      row_sum += value;
      if (links[entry].weight() == 0 || value >= 0) continue;
      all_pulls -= value;
      const std::int32_t other = of_node[a.columns[entry]];
      if (other < 0) continue;
      coarse_pulls -= value;
      LACUNA_UNROLL
      for (int k = 0; k < most_sources; ++k) pulls[k] -= kept_if(ids[k] == other, value);
    }
    const double damping = all_pulls > 0 ? full_damping : 0;
    const double step = damping > 0 ? damping / (all_pulls + greater(row_sum, 0.0)) : 0;
    double kept_pulls = 0;
    for (const double pull : pulls) kept_pulls += pull;
    const double stretch = (1 - damping + step * coarse_pulls) / (1 - damping + step * kept_pulls);
    LACUNA_UNROLL
    for (int k = 0; k < most_sources; ++k) {
      if (k < count)
        weights[(first + k) * (a.has_pairs ? 2 : 1)] =
            stretch * (step * pulls[k] + (ids[k] == of_node[row] ? 1 - damping : 0));
    }
  });
}

Coarsening coarsen_scalars(const Level& level, const SplitMatrix& split, const NearNullSpace& /*constant*/,
                           double strength) {
  Device& device = current_device();
  const Index rows = level.a->rows();
  Aggregates aggregates =
      rows > 0 ? aggregate(*split.hermitian, level.is_settled.data(), Coupling::negative_entries, strength)
               : Aggregates{{}, device.array<std::int32_t>(split.hermitian->rows), 0, false};
  const Index coarse_rows = aggregates.count;
  const Subdomain::Assemble assemble =
      level.subdomain.number_aggregates(aggregates.of_node.data(), aggregates.count);
  const PatternPtr pattern = rows > 0 && aggregates.count > 0
                                 ? interpolation_pattern(device, split.hermitian->pattern->csr, aggregates)
                                 : nullptr;
  return {coarse_rows,
          [=](const Level& /*level*/, const SplitMatrix& now, Side side) {
            const DType dtype = now.hermitian->dtype();
            if (!pattern) return assemble(sparse_zero(current_device(), dtype, rows, aggregates.count));
            const AnyVector weights =
                is_complex(dtype) ? AnyVector(dtype, pattern->csr.nnz) : unset_doubles(pattern->csr.nnz);
            set_weights(current_device(), WideMatrix(*now.hermitian),
                        now.skew ? WideMatrix(*now.skew).values : nullptr, side == Side::right ? 1 : -1,
                        aggregates.links.data(), aggregates.of_node.data(), pattern->csr,
                        doubles_of(weights));
            return assemble(make_sparse(pattern, weights.state()));
          },
          [=](const Level& updated, const SplitMatrix& now) {
            return rows > 0 && are_outdated(aggregates, *now.hermitian, updated.is_settled.data(),
                                            Coupling::negative_entries);
          }};
}

}  // namespace

CoarseningMethod scalar_aggregation() {
  return {.coarsen = coarsen_scalars, .has_mixed_units = false, .reads_ghosts = true};
}

}  // namespace lacuna::detail
