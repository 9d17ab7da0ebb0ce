// Runs a block-diagonal solve or factorisation, one bin of equal sizes at a time.
#include "plan/program.hpp"

namespace lacuna::detail {
namespace {

void size_flags(Device& device, BlockFlags& flags, Index count) {
  if (flags.failed && flags.count == count && &flags.failed->device() == &device) return;
  flags = {device.allocate(count, 1), count};
}

BinFactors allocate_factors(Device& device, const BlockBin& bin, DType dtype) {
  const Index rows = bin.count * bin.size;
  return {device.allocate(rows * bin.size, size_of(dtype)), device.allocate(rows, sizeof(std::int32_t))};
}

/// Keeps the old memory if the shape is the same, so that captured solves see the new factors.
void size_factors(Device& device, BlockFactors& factors, const BlockShapePtr& shape) {
  if (factors.flags.failed && *factors.shape == *shape && &factors.flags.failed->device() == &device) return;
  BlockFactors sized{factors.dtype, shape, {}, {}};
  for (const BlockBin& bin : shape->bins) sized.bins.push_back(allocate_factors(device, bin, factors.dtype));
  size_flags(device, sized.flags, shape->index.count);
  factors = std::move(sized);
}

BlockSides sides_of(Device& device, const BlockSolve& step) {
  const bool is_new = !step.out->buffer;
  allocate(device, *step.out);
  const int parts = is_complex(step.out->dtype) && !is_complex(step.dtype()) ? 2 : 1;
  const auto in_parts = [&](Strided array) {
    return Strided{array.data, array.row_stride * parts, array.col_stride * parts};
  };
  return {in_parts(strided(step.right)), in_parts(strided(*step.out)), step.out->cols * parts, parts, is_new};
}

BlockMatrices matrices_of(const BlocksRef& matrix) {
  return {matrix.state->values->data,
          matrix.flags.transposed ? flipped(matrix.state->layout) : matrix.state->layout,
          matrix.flags.conjugated};
}

Task prepare_bin(const BlockSolve& step, Backend& backend, std::size_t number, const BlockBatch& batch,
                 const BlockSides& sides) {
  Device& device = backend.device();
  if (!step.matrix.state) {
    BatchFactors factors = step.factors->bins[number].view();
    factors.transposed = step.matrix.flags.transposed;
    factors.conjugated = step.matrix.flags.conjugated;
    return backend.apply_factors(batch, factors, sides);
  }
  const BlockMethod method = step.methods[number];
  const BlockMatrices matrices = matrices_of(step.matrix);
  if (!step.out) return backend.factor_blocks(batch, method, matrices, step.factors->bins[number].view());
  if (method == BlockMethod::registers || method == BlockMethod::host)
    return backend.solve_blocks(batch, matrices, sides);
  const BinFactors factors = allocate_factors(device, step.shape().bins[number], batch.dtype);
  return [factors, factor = backend.factor_blocks(batch, method, matrices, factors.view()),
          apply = backend.apply_factors(batch, factors.view(), sides)] {
    factor();
    apply();
  };
}

}  // namespace

Task prepare_block_solve(const BlockSolve& step, Backend& backend) {
  Device& device = backend.device();
  const BlockShape& shape = step.shape();
  const Index count = shape.index.count;
  const BlockSides sides = step.out ? sides_of(device, step) : BlockSides{};
  if (!step.out) size_factors(device, *step.factors, step.matrix.state->shape);
  // The user's status is replaced only once nothing can be refused.
  BlockFlags status = step.flags ? *step.flags : BlockFlags{};
  if (step.flags) size_flags(device, status, count);
  const BufferPtr failed = step.factors ? step.factors->flags.failed : status.failed;

  std::vector<Task> own;
  std::vector<Task> tasks;
  for (std::size_t number = 0; number < shape.bins.size(); ++number) {
    const BlockBin& bin = shape.bins[number];
    const BlockBatch batch{shape.index, bin.members,  bin.count,
                           bin.size,    step.dtype(), static_cast<std::uint8_t*>(failed->data())};
    if (bin.size == 0) {
      // It comes before the other bins, which then set their own flags.
      if (step.matrix.state)
        tasks.insert(tasks.begin(),
                     [&device, failed, count] { device.fill_bytes(failed->data(), 0, count); });
      continue;
    }
    const bool is_vendor = step.matrix.state && (step.methods[number] == BlockMethod::vendor_batched ||
                                                 step.methods[number] == BlockMethod::vendor_streams);
    (is_vendor ? tasks : own).push_back(prepare_bin(step, backend, number, batch, sides));
  }
  if (!own.empty()) tasks.push_back(backend.side_by_side(std::move(own)));
  if (step.flags && step.factors)
    tasks.emplace_back(
        [&device, status, failed] { device.copy(status.failed->data(), failed->data(), status.count); });
  if (step.flags) *step.flags = status;
  return in_sequence(std::move(tasks));
}

}  // namespace lacuna::detail
