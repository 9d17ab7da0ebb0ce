// Lowers the operations that cut matrices up or put them together.
#include "data/assembly.hpp"
#include "plan/lookups.hpp"
#include "plan/lowering.hpp"
#include "plan/placement.hpp"
#include "portable/dense_structure.hpp"
#include "portable/patterns.hpp"
#include "portable/sparse_algebra.hpp"
#include "portable/sparse_joins.hpp"

namespace lacuna::detail {

AnyRef Lowering::any_value(const TreeNode& node) {
  return node.kind == Kind::sparse ? AnyRef(sparse_value(node)) : AnyRef(dense_value(node));
}

/// `out` is new, so it overlaps no operand.
void Lowering::structure_into(const TreeNode& node, const DensePtr& out) {
  const auto emit = [&](const char* name, const std::vector<AnyRef>& operands, const auto& work) {
    Routine routine{
        name, out, {}, [=](Backend& backend) -> Task {
          allocate(backend.device(), *out);
          std::vector<Lookup> sources;
          sources.reserve(operands.size());
          for (const AnyRef& operand : operands)
            sources.push_back(std::visit([](const auto& ref) { return lookup_in(ref); }, operand));
          return [&device = backend.device(), to = *out, sources, work] { work(device, to, sources); };
        }};
    for (const AnyRef& operand : operands)
      routine.inputs.push_back(std::visit([](const auto& ref) { return AnyState(ref.state); }, operand));
    program_.emplace_back(std::move(routine));
  };
  using Sources = const std::vector<Lookup>&;
  if (node.op == Op::diagonal) {
    emit("diagonal", {any_value(arg(node, 0))},
         [](Device& device, const DenseState& to, Sources from) { copy_diagonal(device, to, from[0]); });
  } else if (node.op == Op::band) {
    emit("triangle", {any_value(arg(node, 0))},
         [band = *static_cast<const Band*>(node.payload)](
             Device& device, const DenseState& to, Sources from) { copy_band(device, to, from[0], band); });
  } else if (node.op == Op::kron) {
    emit("kron", {any_value(arg(node, 0)), any_value(arg(node, 1))},
         [rows = arg(node, 1).rows, cols = arg(node, 1).cols](Device& device, const DenseState& to,
                                                              Sources from) {
           dense_kron(device, to, from[0], from[1], rows, cols);
         });
  } else {
    const Placement placement = placement_of(tree_, node);
    std::vector<AnyRef> parts;
    std::vector<std::pair<Range, Range>> places;
    for (std::size_t k = 0; k < placement.parts.size(); ++k) {
      const TreeNode& part = *placement.parts[k];
      parts.push_back(any_value(part));
      places.emplace_back(Range{placement.corners[k].row, part.rows, 1},
                          Range{placement.corners[k].col, part.cols, 1});
    }
    emit("join", parts,
         [places, has_zeros = std::ssize(parts) < node.arg_count](Device& device, const DenseState& to,
                                                                  Sources from) {
           if (has_zeros) device.fill_bytes(to.data, 0, to.rows * to.cols * size_of(to.dtype));
           for (std::size_t k = 0; k < places.size(); ++k)
             copy_band(device, part_of(to, places[k].first, places[k].second), from[k], {});
         });
  }
}

/// A dense operand has an entry for every element, since structure doesn't depend on values.
SparseRef Lowering::as_sparse(const TreeNode& node) {
  if (node.kind == Kind::sparse) return untransposed(sparse_value(node));
  const SparsePtr full = sparse_shape(node.dtype, node.rows, node.cols);
  derive("full pattern", full, {}, {Derivation::full, {node.rows, node.cols}},
         [=](Backend& backend, Patterns /*none*/) {
           return Derived{full_pattern(backend.device(), full->rows, full->cols)};
         });
  full->values = values_at(full, dense_value(node)).state;
  return {full};
}

SparseRef Lowering::sparse_placement(const TreeNode& node) {
  const Placement placement = placement_of(tree_, node);
  const std::vector<Position>& corners = placement.corners;
  DerivedKey key{Derivation::placement, {node.rows, node.cols}};
  std::vector<SparseRef> parts;
  std::vector<SparsePtr> states;
  for (std::size_t k = 0; k < corners.size(); ++k) {
    parts.push_back(as_sparse(*placement.parts[k]));
    states.push_back(parts.back().state);
    key.numbers.insert(key.numbers.end(), {corners[k].row, corners[k].col});
  }
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  derive(
      "join", out, states, key,
      [=](Backend& backend, Patterns patterns) {
        return Derived{placed_pattern(backend.device(), out->rows, out->cols, patterns, corners)};
      },
      [=](Backend& backend, const Derived& made) {
        std::vector<Task> tasks;
        tasks.reserve(parts.size());
        for (std::size_t k = 0; k < parts.size(); ++k) {
          tasks.emplace_back([&device = backend.device(), csr = made.pattern->csr, to = *out->values,
                              from = lookup_in(parts[k]),
                              corner = corners[k]] { place_values(device, csr, to, from, corner); });
        }
        return in_sequence(std::move(tasks));
      });
  return {out};
}

SparseRef Lowering::sparse_kron(const TreeNode& node) {
  const SparseRef left = as_sparse(arg(node, 0));
  const SparseRef right = as_sparse(arg(node, 1));
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  derive(
      "kron", out, {left.state, right.state}, {Derivation::kron},
      [](Backend& backend, Patterns patterns) {
        return Derived{kron_pattern(backend.device(), patterns[0]->csr, patterns[1]->csr)};
      },
      [=](Backend& backend, const Derived& made) -> Task {
        return [&device = backend.device(), csr = made.pattern->csr, to = *out->values, a = lookup_in(left),
                b = lookup_in(right)] { kron_values(device, csr, to, a, b); };
      });
  return {out};
}

/// The band of a transpose is the transpose of the opposite band, which is smaller to sort.
SparseRef Lowering::sparse_band(const TreeNode& node) {
  const SparseRef source = sparse_value(arg(node, 0));
  const auto clipped = [](Index k) { return lesser(greater(k, -Band::unbounded), +Band::unbounded); };
  const Band given = *static_cast<const Band*>(node.payload);
  const Band band = source.flags.transposed ? Band{-clipped(given.highest), -clipped(given.lowest)} : given;
  const SparsePtr out = sparse_shape(source.state->dtype(), source.state->rows, source.state->cols);
  derive_gathered("triangle", out, source.state, {Derivation::band, {band.lowest, band.highest}},
                  [=](Backend& backend, Patterns patterns) {
                    return band_pattern(backend.device(), patterns[0]->csr, band);
                  });
  return {out, source.flags};
}

SparseRef Lowering::diagonal_matrix(const TreeNode& node) {
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  derive(nullptr, out, {}, {Derivation::diagonal, {node.rows}},
         [size = node.rows](Backend& backend, Patterns /*none*/) {
           return Derived{diagonal_pattern(backend.device(), size, size, size)};
         });
  out->values->rows = node.rows;
  dense_into(arg(node, 0), {out->values});
  return {out};
}

SparseRef Lowering::pruned(const TreeNode& node) {
  const auto emit = [&](const auto& source, Flags flags) {
    const SparsePtr out = sparse_shape(lookup_type(*source.state), source.rows(), source.cols());
    program_.emplace_back(
        Routine{"prune",
                out,
                {source.state},
                [=, tolerance = *static_cast<const double*>(node.payload)](Backend& backend) -> Task {
                  prune_into(backend.device(), *out, lookup_in(source), tolerance);
                  return {};
                }});
    return SparseRef{out, flags};
  };
  device_.require_not_capturing("wait to learn which elements are 0");
  if (arg(node, 0).kind != Kind::sparse) return emit(dense_value(arg(node, 0)), {});
  const SparseRef source = sparse_value(arg(node, 0));
  return emit(SparseRef{source.state}, source.flags);
}

SparseRef Lowering::assembled(const TreeNode& node) {
  const AssemblyPtr assembly = *static_cast<const AssemblyPtr*>(node.payload);
  const DenseRef given = as_type(dense_value(arg(node, 0)), node.dtype);
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  out->adopt(assembly->pattern);
  program_.emplace_back(Routine{"assemble", out, {given.state}, [=](Backend& backend) -> Task {
                                  allocate(backend.device(), *out->values);
                                  return [&device = backend.device(), assembly, to = *out->values,
                                          from = strided(given)] {
                                    assemble_values(device, *assembly, to, from);
                                  };
                                }});
  return {out};
}

}  // namespace lacuna::detail
