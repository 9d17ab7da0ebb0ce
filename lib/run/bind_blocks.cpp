// Binds a block-diagonal solve or factorisation. Dense blocks go one bin of equal sizes at a time.
#include "run/bind.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {
namespace {

void size_flags(Device& device, BlockFlags& flags, Index count) {
  if (flags.failed && flags.count == count && &flags.failed->device() == &device) return;
  flags = {device.allocate(count, 1), count};
}

BinFactors allocate_factors(Device& device, const BlockBin& bin, DType dtype) {
  const Index rows = bin.count * bin.size;
  return {device.allocate(rows * bin.size, size_of(dtype)), device.array<std::int32_t>(2 * rows)};
}

/// Keeps the old memory if the shape is the same, so that captured solves see the new factors.
void size_factors(Device& device, BlockFactors& factors, const BlockShapePtr& shape) {
  if (factors.flags.failed && !factors.sparse && *factors.shape == *shape &&
      &factors.flags.failed->device() == &device)
    return;
  BlockFactors sized{factors.dtype, shape, {}, {}};
  for (const BlockBin& bin : shape->bins) sized.bins.push_back(allocate_factors(device, bin, factors.dtype));
  size_flags(device, sized.flags, shape->index.count);
  factors = std::move(sized);
}

BlockSides sides_of(Frame& frame, const BlockSolve& step) {
  const bool is_new = !frame[step.out].buffer;
  const DenseState& out = frame.allocated(step.out);
  const int parts = is_complex(out.dtype) && !is_complex(step.dtype) ? 2 : 1;
  const auto in_parts = [&](Strided array) {
    return Strided{array.data, array.row_stride * parts, array.col_stride * parts};
  };
  return {in_parts(frame.strided(step.right)), in_parts(strided(out)), out.cols * parts, parts, is_new};
}

Task bind_bin(const BlockSolve& step, Frame& frame, std::size_t number, const BlockBatch& batch,
              const BlockSides& sides) {
  BlockKernels& kernels = frame.backend().blocks();
  const auto& kept = frame.payload<SolvePayload>(step.payload).factors;
  const Flags flags = step.matrix.flags;
  if (!step.matrix.slot) {
    BatchFactors factors = kept->bins[number].view();
    factors.transposed = flags.transposed;
    factors.conjugated = flags.conjugated;
    return kernels.apply_factors(batch, factors, sides);
  }
  const BlockMethod method = step.methods[number];
  const BlocksSlot& blocks = *step.matrix.slot;
  const BlockMatrices matrices{frame[blocks.values].data,
                               flags.transposed ? flipped(blocks.layout) : blocks.layout, flags.conjugated};
  if (!step.out) return kernels.factor_blocks(batch, method, matrices, kept->bins[number].view());
  if (method == BlockMethod::registers || method == BlockMethod::host)
    return kernels.solve_blocks(batch, matrices, sides);
  const BinFactors factors = allocate_factors(frame.device(), step.bins[number], batch.dtype);
  return [factors, factor = kernels.factor_blocks(batch, method, matrices, factors.view()),
          apply = kernels.apply_factors(batch, factors.view(), sides)] {
    factor();
    apply();
  };
}

/// The same for SparseBlocks.
void size_sparse_factors(Device& device, BlockFactors& factors, const BlockShapePtr& shape,
                         const SparseState& members, const MemberMethod& method) {
  const bool fits = factors.sparse && factors.sparse->fits(members);
  if (fits && factors.flags.failed && &factors.flags.failed->device() == &device) return;
  BlockFactors sized{factors.dtype,
                     shape,
                     {},
                     {},
                     fits && !factors.flags.failed ? factors.sparse : method.solver_for(members)};
  size_flags(device, sized.flags, members.members);
  factors = std::move(sized);
}

Task bind_members(const BlockSolve& step, Frame& frame, const BlockSides& parts, const BufferPtr& failed) {
  const auto& payload = frame.payload<SolvePayload>(step.payload);
  if (!step.out) return payload.factors->sparse->update(frame[step.members], failed, !payload.status);
  const MemberSides sides{frame.oriented(step.right), frame[step.out], parts, step.matrix.flags.transposed,
                          step.matrix.flags.conjugated};
  return [&device = frame.device(), sides,
          solve = step.members ? payload.method->solve(frame[step.members], sides, failed, !payload.status)
                               : payload.factors->sparse->solve(sides)] {
    if (sides.parts.clears_failed)
      device.fill_bytes(sides.out.data, 0, sides.out.rows * sides.out.cols * size_of(sides.out.dtype));
    solve();
  };
}

}  // namespace

Task bind_block_solve(const BlockSolve& step, Frame& frame) {
  Device& device = frame.device();
  const auto& payload = frame.payload<SolvePayload>(step.payload);
  const std::shared_ptr<BlockFactors>& factors = payload.factors;
  const std::shared_ptr<BlockFlags>& flags = payload.status || factors ? payload.status : frame.own_flags();
  const BlockShapePtr shared_shape = step.members ? uniform_blocks(step.members->members, step.members->rows)
                                     : step.matrix.slot ? frame.block_shape(step.matrix.slot->shape_node)
                                                        : factors->shape;
  const BlockShape& shape = *shared_shape;
  const Index count = shape.index.count;
  const BlockSides sides = step.out ? sides_of(frame, step) : BlockSides{};
  if (!step.out) {
    step.members ? size_sparse_factors(device, *factors, shared_shape, frame[step.members], *payload.method)
                 : size_factors(device, *factors, shared_shape);
  }
  // The user's status is replaced only once nothing can be refused.
  BlockFlags status = flags ? *flags : BlockFlags{};
  if (flags) size_flags(device, status, count);
  const BufferPtr failed = factors ? factors->flags.failed : status.failed;
  if (Recording* capture = factors ? device.recording() : nullptr)
    capture->require([factors, failed] { return factors->flags.failed == failed; },
                     "a BlockSolver was updated with blocks of other sizes, or another pattern");

  std::vector<Task> own;
  std::vector<Task> tasks;
  if (step.is_sparse) tasks.push_back(bind_members(step, frame, sides, failed));
  for (std::size_t number = 0; number < shape.bins.size() && !step.is_sparse; ++number) {
    const BlockBin& bin = shape.bins[number];
    const BlockBatch batch{shape.index, bin.members, bin.count,
                           bin.size,    step.dtype,  static_cast<std::uint8_t*>(failed->data())};
    if (bin.size == 0) {
      // It comes before the other bins, which then set their own flags.
      if (step.matrix.slot)
        tasks.insert(tasks.begin(),
                     [&device, failed, count] { device.fill_bytes(failed->data(), 0, count); });
      continue;
    }
    const bool is_vendor = step.matrix.slot && (step.methods[number] == BlockMethod::panels ||
                                                step.methods[number] == BlockMethod::vendor_batched ||
                                                step.methods[number] == BlockMethod::vendor_streams);
    (is_vendor ? tasks : own).push_back(bind_bin(step, frame, number, batch, sides));
  }
  if (!own.empty()) tasks.push_back(frame.backend().blocks().side_by_side(std::move(own)));
  if (flags && factors)
    tasks.emplace_back(
        [&device, status, failed] { device.copy(status.failed->data(), failed->data(), status.count); });
  if (flags) *flags = status;
  return in_sequence(std::move(tasks));
}

}  // namespace lacuna::detail
