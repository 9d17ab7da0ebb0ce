// To align the fields, each pair of neighbours votes for a permutation. Then groups of nodes merge as in
// Boruvka's spanning tree: each joins the neighbour whose vote is clearest, and their votes add up.
#include "solve/structure/fields.hpp"

#include "ordering/groups.hpp"
#include "solve/structure/sample.hpp"
#include "solve/system/row_loops.hpp"
#include "solve/system/scaling.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

constexpr int most_axes = 3;

/// Takes each of two or three fields to another.
struct FieldMap {
  std::uint8_t to[most_axes] = {0, 1, 2};

  /// The rotations come first, and then the reflections.
  static LACUNA_INLINE FieldMap numbered(int number, int size) {
    FieldMap map;
    for (int a = 0; a < size; ++a)
      map.to[a] = static_cast<std::uint8_t>((number + (number < size ? a : size - a)) % size);
    return map;
  }
  LACUNA_INLINE FieldMap then(FieldMap next) const {
    return {{next.to[to[0]], next.to[to[1]], next.to[to[2]]}};
  }
};

struct FieldMatch {
  FieldMap map;   // From a block's rows to its columns.
  double margin;  // Over the next best.
};

/// With a `field`, the margin is over the maps that take that field elsewhere.
template <class Score>
LACUNA_INLINE FieldMatch best_match(int size, int field, Score score_of) {
  const int count = size * (size - 1);
  double scores[most_axes * (most_axes - 1)] = {};
  int best = 0;
  for (int number = 0; number < count; ++number) {
    scores[number] = score_of(FieldMap::numbered(number, size));
    best = scores[number] > scores[best] ? number : best;
  }
  FieldMatch match{FieldMap::numbered(best, size), HUGE_VAL};
  for (int number = 0; number < count; ++number) {
    if (field >= 0 ? FieldMap::numbered(number, size).to[field] != match.map.to[field] : number != best)
      match.margin = lesser(match.margin, scores[best] - scores[number]);
  }
  return match;
}

/// Between the fields of two groups.
struct FieldBlock {
  int size;
  double at[most_axes][most_axes] = {};

  LACUNA_INLINE FieldMatch most_voted() const {
    return best_match(size, -1, [&](FieldMap map) {
      double votes = 0;
      for (int a = 0; a < size; ++a) votes += at[a][map.to[a]];
      return votes;
    });
  }

  /// In the right order, the stiffness between two nodes is nearly symmetric, with a heavy diagonal.
  LACUNA_INLINE FieldMatch most_like_stiffness(int field, double skew_weight) const {
    const auto squares = [&](FieldMap map, bool of_skew_part) {
      double sum = 0;
      for (int a = 0; a < size; ++a) {
        const double own = at[a][map.to[a]];
        for (int b = 0; b < a && of_skew_part; ++b) {
          const double skew = at[a][map.to[b]] - at[b][map.to[a]];
          sum += skew_weight * skew * skew;
        }
        sum += of_skew_part ? 0 : own * own;
      }
      return sum;
    };
    FieldMatch match =
        best_match(size, field, [&](FieldMap map) { return squares(map, false) - squares(map, true); });
    // A poor match counts for little: on rubber, 0.03% of the clearest are then wrong.
    if (match.margin > 0) match.margin *= match.margin / (match.margin + 30 * squares(match.map, true));
    return match;
  }
};

/// A real matrix in which each group of nodes has `size` consecutive rows.
struct GroupMatrix : WideMatrix {
  int size;

  LACUNA_INLINE FieldBlock block(Index group, Index other) const {
    FieldBlock found{size};
    for (int k = 0; k < size * size; ++k) {
      const Index entry = find(group * size + k / size, other * size + k % size);
      if (entry >= 0) found.at[k / size][k % size] = values[entry];
    }
    return found;
  }
};

/// Each block becomes its likeliest permutation, times the margin.
SparsePtr votes_of_blocks(const SparseState& stiffness, int size, double skew_weight) {
  const GroupMatrix a{WideMatrix(stiffness), size};
  const AnyVector votes = unset_doubles(a.nnz);
  double* out = doubles_of(votes);
  for_each(current_device(), a.rows, [=] LACUNA_HD(Index row) {
    FieldMatch match{};
    Index other = -1;
    for (Index entry = a.offsets[row]; entry < a.offsets[row + 1]; ++entry) {
      if (a.columns[entry] / size != other) {
        other = a.columns[entry] / size;
        match = a.block(row / size, other).most_like_stiffness(static_cast<int>(row % size), skew_weight);
      }
      out[entry] = match.map.to[row % size] == a.columns[entry] % size ? match.margin : 0;
    }
  });
  return formed(prune(make_sparse(stiffness.pattern, votes.state())));
}

/// A group's fields in terms of another group's.
struct GroupLink {
  std::int32_t group;
  FieldMap map;
};

Array<GroupLink> clearest_neighbours(Device& device, GroupMatrix votes, Index groups) {
  return tabulate<GroupLink>(device, groups, [=] LACUNA_HD(Index group) {
    const int size = votes.size;
    GroupLink link{static_cast<std::int32_t>(group), {}};
    double most = 0;
    Index row = group * size;
    for (int a = 1; a < size; ++a)
      row = votes.length(group * size + a) > votes.length(row) ? group * size + a : row;
    Index other = -1;
    for (Index entry = votes.offsets[row]; entry < votes.offsets[row + 1]; ++entry) {
      if (votes.columns[entry] / size == other) continue;
      other = votes.columns[entry] / size;
      if (other == group) continue;
      const FieldMatch match = votes.block(group, other).most_voted();
      // The noise is the same from both ends. Without it, a regular grid would make long chains.
      const auto noise =
          static_cast<std::uint32_t>((group + other) * 0x9e3779b1U ^ group * other) * 0x85ebca6bU;
      const double margin = match.margin * (1 + 1e-11 * noise);
      if (margin > most) most = margin, link = {static_cast<std::int32_t>(other), match.map};
    }
    return link;
  });
}

/// Follows the links to where two groups chose each other. A group that is too far from there stays alone.
Array<GroupLink> links_to_roots(Device& device, const GroupLink* links, Index groups) {
  constexpr int most_steps = 32;
  return tabulate<GroupLink>(device, groups, [=] LACUNA_HD(Index group) {
    const GroupLink alone{static_cast<std::int32_t>(group), {}};
    GroupLink path = alone;
    for (int step = 0; step < most_steps; ++step) {
      const GroupLink next = links[path.group];
      if (next.group >= path.group && links[next.group].group == path.group) return path;
      path = {next.group, path.map.then(next.map)};
    }
    return alone;
  });
}

/// Each group matches all its neighbours at once, which mends a link that was wrong.
Array<FieldMap> mended_maps(Device& device, GroupMatrix votes, const Array<FieldMap>& before) {
  const FieldMap* maps = before.data();
  return tabulate<FieldMap>(device, before.size, [=] LACUNA_HD(Index group) {
    const int size = votes.size;
    FieldBlock block{size};
    for (int a = 0; a < size; ++a) {
      const Index row = group * size + a;
      for (Index entry = votes.offsets[row]; entry < votes.offsets[row + 1]; ++entry) {
        const Index col = votes.columns[entry];
        if (col / size != group) block.at[a][maps[col / size].to[col % size]] += votes.values[entry];
      }
    }
    const FieldMatch match = block.most_voted();
    return match.margin > 0 ? match.map : maps[group];
  });
}

Array<FieldMap> aligning_maps(const SparsePtr& matrix, int size) {
  Device& device = current_device();
  const Index groups = matrix->rows / size;
  const GroupMatrix votes{WideMatrix(*matrix), size};
  const Array<GroupLink> found =
      links_to_roots(device, clearest_neighbours(device, votes, groups).data(), groups);
  const GroupLink* links = found.data();
  // A group without neighbours is dropped, so that the rest shrink geometrically.
  const auto is_joined = filled_with_bytes<std::uint8_t>(device, groups, 0);
  std::uint8_t* marks = is_joined.data();
  for_each(device, groups, [=] LACUNA_HD(Index group) {
    if (links[group].group != group) atomic_write(marks + links[group].group, std::uint8_t{1});
  });
  const Array<Index> numbered =
      prefix_sums(device, groups, [=] LACUNA_HD(Index group) { return marks[group]; });
  const Index* numbers = numbered.data();
  const Index joined = total_of(numbered);
  if (joined == 0)
    return tabulate<FieldMap>(device, groups, [] LACUNA_HD(Index /*group*/) { return FieldMap{}; });
  // The dropped groups share one more.
  const auto places = tabulate<std::int32_t>(device, matrix->rows, [=] LACUNA_HD(Index row) {
    const GroupLink link = links[row / size];
    return marks[link.group] != 0 ? numbers[link.group] * size + link.map.to[row % size] : joined * size;
  });
  const Selection kept{false, {0, joined * size, 1}, {}};
  const Array<FieldMap> coarse = aligning_maps(
      formed(select(sums_between(matrix, places, joined * size + 1), Selections{kept, kept})), size);
  const FieldMap* of_joined = coarse.data();
  const auto maps = tabulate<FieldMap>(device, groups, [=] LACUNA_HD(Index group) {
    const GroupLink link = links[group];
    return marks[link.group] != 0 ? link.map.then(of_joined[numbers[link.group]]) : link.map;
  });
  return mended_maps(device, votes, mended_maps(device, votes, maps));
}

bool may_be_solid(const LinearSystem& system, const Nodes& nodes) {
  // A point has about 7 neighbours in a plane and 15 in space, itself included. A discontinuous cell has 4 or
  // 5.
  const Index least_neighbours = nodes.size == 2 ? 5 : 9;
  return nodes.size <= most_axes &&
         system.total_entries() >= least_neighbours * nodes.size * system.total_rows();
}

}  // namespace

FieldKind kind_of_fields(const LinearSystem& system, const Nodes& nodes, const DensePtr& units) {
  constexpr int is_silent = 4;
  const SparsePtr matrix = system.diagonal_block();
  const CsrView csr = matrix->pattern->csr;
  const WideValues values(*matrix->values);
  const std::int32_t* fields = nodes.field_of_row.data();
  const auto* scales = static_cast<const double*>(units ? units->data : nullptr);
  const Votes votes = votes_of_rows(csr.rows, [=] LACUNA_HD(Index row) {
    if (csr.length(row) <= 1 || csr.length(row) > longest_twin_row) return +is_silent;
    Complex<double> sums[2] = {};  // Of its own field, and of the others.
    double norms[2] = {};
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
      const Index col = csr.columns[entry];
      const int which = fields[col] == fields[row] ? 0 : 1;
      const double scale = scales != nullptr ? scales[col] : 1;
      sums[which] = sums[which] + scale * values[entry];
      norms[which] += scale * values.size(entry);
    }
    // Relaxed units leave about 0.005 of a row's norm.
    const double small = (scales != nullptr ? 0.02 : 1e-3) * (norms[0] + norms[1]);
    const double others = abs1(sums[1]);
    return static_cast<int>(norms[1] == 0                            ? FieldKind::uncoupled
                            : others <= small                        ? FieldKind::components
                            : abs1(sums[0] + sums[1]) < 0.1 * others ? FieldKind::values
                                                                     : FieldKind::unclear);
  });
  std::array<double, is_silent> totals{};
  for (int kind = 0; kind < is_silent; ++kind)
    totals[kind] = system.inner()->combined(ReduceOp::sum, votes[kind]);
  return static_cast<FieldKind>(std::ranges::max_element(totals) - totals.begin());
}

std::optional<Nodes> with_aligned_fields(const LinearSystem& system, const Nodes& nodes,
                                         const DensePtr& units) {
  if (!may_be_solid(system, nodes)) return std::nullopt;
  const SparsePtr matrix = system.diagonal_block();
  Device& device = current_device();
  const CsrView csr = matrix->pattern->csr;
  const auto size = static_cast<int>(nodes.size);
  const std::int32_t* node_of = nodes.of_row.data();
  const PatternPtr of_nodes = members_of_groups(nodes.of_row, nodes.count);
  const CsrView members = of_nodes->csr;
  const auto placed = tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const Index node = node_of[row];
    return node * size + (members.find(node, row) - members.offsets[node]) % size;
  });
  const SparsePtr entries = formed(real(matrix), DType::f64);
  const SparsePtr scaled =
      units ? scaled_copy(*entries, AnyVector(units), AnyVector(units), DType::f64) : entries;
  const SparsePtr sums = csr.rows > 0 ? sums_between(scaled, placed, nodes.count * size) : nullptr;
  // In rubber, symmetry tells more than the diagonal. In topology, whose stiffness varies, it misleads.
  for (const double skew_weight : {100, 1}) {
    const Array<FieldMap> found =
        sums ? aligning_maps(votes_of_blocks(*sums, size, skew_weight), size) : Array<FieldMap>{};
    const FieldMap* maps = found.data();
    const std::int32_t* places = placed.data();
    const auto twins = tabulate<Twin>(device, csr.rows, [=] LACUNA_HD(Index row) {
      const Index node = node_of[row];
      return Twin{members.columns[members.offsets[node]], maps[node].to[places[row] % size],
                  static_cast<std::int16_t>(members.length(node))};
    });
    Nodes aligned = nodes;
    aligned.field_of_row = fields_of_twins(*scaled, {size, twins});
    if (kind_of_fields(system, aligned, units) == FieldKind::components) return aligned;
  }
  return std::nullopt;
}

}  // namespace lacuna::detail
