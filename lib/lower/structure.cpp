// Lowers the operations that cut matrices up or put them together.
#include "ir/placement.hpp"
#include "lower/rules.hpp"
#include "storage/assembly.hpp"
#include "storage/dense_structure.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"
#include "storage/sparse_joins.hpp"
#include "storage/sparse_writes.hpp"

namespace lacuna::detail {
namespace {

/// A dense operand has an entry for every element, since structure doesn't depend on values.
SparseRef as_sparse(ProgramBuilder& builder, const TreeNode& node) {
  if (node.kind == Kind::sparse) return untransposed(builder, sparse_value(builder, node));
  const SparseSlotPtr full = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  derive(builder, "full pattern", full, {}, {Derivation::full, {node.rows, node.cols}},
         [rows = node.rows, cols = node.cols](Frame& frame, Patterns /*none*/) {
           return SymbolicResult{full_pattern(frame.device(), rows, cols)};
         });
  full->values = values_at(builder, full, dense_value(builder, node)).slot;
  return {full};
}

}  // namespace

/// `out` is new, so it overlaps no operand.
void structure_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const auto emit = [&](const char* name, const std::vector<AnyRef>& operands, const auto& work) {
    Routine routine{
        name, out, {}, [=](Frame& frame) -> Task {
          frame.allocated(out);
          std::vector<Lookup> sources;
          sources.reserve(operands.size());
          for (const AnyRef& operand : operands)
            sources.push_back(std::visit([&](const auto& ref) { return frame.lookup(ref); }, operand));
          return [&device = frame.device(), to = frame[out], sources, work] { work(device, to, sources); };
        }};
    for (const AnyRef& operand : operands)
      routine.inputs.push_back(std::visit([](const auto& ref) { return AnySlot(ref.slot); }, operand));
    builder.emit(std::move(routine));
  };
  using Lookups = const std::vector<Lookup>&;
  if (node.op == Op::diagonal) {
    emit("diagonal", {any_value(builder, builder.arg(node, 0))},
         [k = node.diagonal_number()](Device& device, const DenseState& to, Lookups from) {
           copy_diagonal(device, to, from[0], k);
         });
  } else if (node.op == Op::band) {
    emit("triangle", {any_value(builder, builder.arg(node, 0))},
         [band = node.held<Band>()](Device& device, const DenseState& to, Lookups from) {
           copy_band(device, to, from[0], band);
         });
  } else if (node.op == Op::kron) {
    emit("kron", {any_value(builder, builder.arg(node, 0)), any_value(builder, builder.arg(node, 1))},
         [rows = builder.arg(node, 1).rows, cols = builder.arg(node, 1).cols](
             Device& device, const DenseState& to, Lookups from) {
           dense_kron(device, to, from[0], from[1], rows, cols);
         });
  } else {
    const Placement placement = placement_of(builder.tree(), node);
    std::vector<AnyRef> parts;
    std::vector<std::pair<Range, Range>> ranges;
    for (std::size_t k = 0; k < placement.parts.size(); ++k) {
      const TreeNode& part = *placement.parts[k];
      parts.push_back(any_value(builder, part));
      ranges.emplace_back(Range{placement.corners[k].row, part.rows, 1},
                          Range{placement.corners[k].col, part.cols, 1});
    }
    emit("join", parts,
         [ranges, has_zeros = std::ssize(parts) < node.arg_count](Device& device, const DenseState& to,
                                                                  Lookups from) {
           if (has_zeros) device.fill_bytes(to.data, 0, to.rows * to.cols * size_of(to.dtype));
           for (std::size_t k = 0; k < ranges.size(); ++k)
             copy_band(device, part_of(to, ranges[k].first, ranges[k].second), from[k], {});
         });
  }
}

SparseRef sparse_placement(ProgramBuilder& builder, const TreeNode& node) {
  const Placement placement = placement_of(builder.tree(), node);
  const std::vector<Position>& corners = placement.corners;
  Recipe recipe{Derivation::placement, {node.rows, node.cols}};
  std::vector<SparseRef> parts;
  std::vector<SparseSlotPtr> slots;
  for (std::size_t k = 0; k < corners.size(); ++k) {
    parts.push_back(as_sparse(builder, *placement.parts[k]));
    slots.push_back(parts.back().slot);
    recipe.numbers.insert(recipe.numbers.end(), {corners[k].row, corners[k].col});
  }
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  derive(
      builder, "join", out, slots, recipe,
      [=](Frame& frame, Patterns patterns) {
        return SymbolicResult{placed_pattern(frame.device(), out->rows, out->cols, patterns, corners)};
      },
      [=](Frame& frame, const SymbolicResult& made) {
        std::vector<Task> tasks;
        tasks.reserve(parts.size());
        for (std::size_t k = 0; k < parts.size(); ++k) {
          tasks.emplace_back([&device = frame.device(), csr = made.pattern->csr, to = frame[out->values],
                              from = frame.lookup(parts[k]),
                              corner = corners[k]] { place_values(device, csr, to, from, corner); });
        }
        return in_sequence(std::move(tasks));
      });
  return {out};
}

SparseRef sparse_kron(ProgramBuilder& builder, const TreeNode& node) {
  const SparseRef left = as_sparse(builder, builder.arg(node, 0));
  const SparseRef right = as_sparse(builder, builder.arg(node, 1));
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  derive(
      builder, "kron", out, {left.slot, right.slot}, {Derivation::kron},
      [](Frame& frame, Patterns patterns) {
        return SymbolicResult{kron_pattern(frame.device(), patterns[0]->csr, patterns[1]->csr)};
      },
      [=](Frame& frame, const SymbolicResult& made) -> Task {
        return [&device = frame.device(), csr = made.pattern->csr, to = frame[out->values],
                a = frame.lookup(left), b = frame.lookup(right)] { kron_values(device, csr, to, a, b); };
      });
  return {out};
}

/// The band of a transpose is the transpose of the opposite band, which is smaller to sort.
SparseRef sparse_band(ProgramBuilder& builder, const TreeNode& node) {
  const SparseRef source = sparse_value(builder, builder.arg(node, 0));
  const auto clipped = [](Index k) { return lesser(greater(k, -Band::unbounded), +Band::unbounded); };
  const Band given = node.held<Band>();
  const Band band = source.flags.transposed ? Band{-clipped(given.highest), -clipped(given.lowest)} : given;
  const SparseSlotPtr out =
      builder.sparse_temporary(source.slot->dtype(), source.slot->rows, source.slot->cols);
  derive_gathered(
      builder, "triangle", out, source.slot, {Derivation::band, {band.lowest, band.highest}},
      [=](Frame& frame, Patterns patterns) { return band_pattern(frame.device(), patterns[0]->csr, band); });
  return {out, source.flags};
}

SparseRef sparse_diagonal_matrix(ProgramBuilder& builder, const TreeNode& node) {
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  const Index count = builder.arg(node, 0).rows;
  const Index k = node.diagonal_number();
  derive(builder, nullptr, out, {}, {Derivation::diagonal, {count, k}}, [=](Frame& frame, Patterns /*none*/) {
    return SymbolicResult{shifted_diagonal_pattern(frame.device(), count, k)};
  });
  out->values->rows = count;
  dense_into(builder, builder.arg(node, 0), {out->values});
  return {out};
}

SparseRef pruned(ProgramBuilder& builder, const TreeNode& node) {
  const auto emit = [&](const auto& source, DType dtype, Flags flags) {
    const SparseSlotPtr out = builder.sparse_temporary(dtype, source.rows(), source.cols());
    builder.emit(
        Routine{"prune", out, {source.slot}, [=, tolerance = node.held<double>()](Frame& frame) -> Task {
                  prune_into(frame.device(), frame[out], frame.lookup(source), tolerance);
                  return {};
                }});
    std::get<Routine>(builder.last()).waits = true;
    return SparseRef{out, flags};
  };
  builder.device().require_not_capturing("wait to learn which elements are 0");
  if (builder.arg(node, 0).kind != Kind::sparse)
    return emit(dense_value(builder, builder.arg(node, 0)), node.dtype, {});
  const SparseRef source = sparse_value(builder, builder.arg(node, 0));
  return emit(SparseRef{source.slot}, source.slot->dtype(), source.flags);
}

SparseRef assembled(ProgramBuilder& builder, const TreeNode& node) {
  const DenseRef given = as_type(builder, dense_value(builder, builder.arg(node, 0)), node.dtype);
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  out->foresee(node.held<AssemblyPtr>()->pattern);
  builder.emit(
      Routine{"assemble", out, {given.slot}, [=, number = builder.number_of(node)](Frame& frame) -> Task {
                const auto& assembly = frame.payload<AssemblyPtr>(number);
                frame[out].adopt(assembly->pattern);
                frame.allocated(out->values);
                return [&device = frame.device(), assembly, to = frame[out->values],
                        from = frame.strided(given)] { assemble_values(device, *assembly, to, from); };
              }});
  return {out};
}

}  // namespace lacuna::detail
