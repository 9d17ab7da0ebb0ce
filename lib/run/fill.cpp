#include "lacuna/run/fill.hpp"

#include "base/message.hpp"
#include "run/bind.hpp"
#include "run/context_state.hpp"

namespace lacuna::detail {
namespace {

/// out = weight * source, or the weight alone without a source.
void store_term(const DenseState& out, std::complex<double> weight, const DenseState* source) {
  Backend& backend = current_backend();
  QueueSet queues(backend.device());
  queues.add(out.buffer);
  if (source != nullptr) queues.add(source->buffer);
  const QueueLock lock(std::move(queues));
  if (out.rows * out.cols == 0) return;
  if (Recording* capture = backend.device().recording()) {  // A foreign one is noticed only by the lock.
    capture->keep(out.buffer);
    if (source != nullptr) capture->keep(source->buffer);
  }
  BoundPass bound(backend.passes());
  auto& terms = std::get<LinearTerms>(bound.epilogue);
  terms.terms[terms.count++] = {{weight}, source != nullptr ? strided(*source) : Strided{}};
  bound.pass = {out.dtype, {out.rows, out.cols, out.layout == Layout::col_major}, {strided(out), {}}, {}};
  backend.device().submit(bound);
}

}  // namespace

void fill_dense(const DensePtr& state, std::complex<double> value) { store_term(*state, value, nullptr); }

DensePtr dense_filled(DType dtype, Index rows, Index cols, Layout layout, std::complex<double> value) {
  DensePtr state = dense_allocated(current_device(), dtype, rows, cols, layout);
  fill_dense(state, value);
  return state;
}

BlocksPtr blocks_zero(DType dtype, BlockShapePtr shape, Layout layout) {
  BlocksPtr state = blocks_allocated(current_device(), dtype, std::move(shape), layout);
  fill_dense(state->values, 0);
  return state;
}

SparsePtr sparse_identity(DType dtype, Index size) {
  SparsePtr state = sparse_diagonal(current_device(), dtype, size, size, size);
  fill_dense(state->values, 1);
  return state;
}

void move_scalar(const DensePtr& to, const DensePtr& from) {
  if (to == from) return;
  // A graph that uses the buffer holds a reference to it.
  if (!to->buffer || (to->buffer.use_count() == 1 && from->buffer.use_count() == 1 &&
                      current_device().recording() == nullptr)) {
    std::swap(*to, *from);
    return;
  }
  if (!from->buffer) fail<ShapeError>("Scalar: the source was moved from, and has no value");
  // A kernel, since compute-sanitizer checks a graph's copies before its kernels have written their sources.
  store_term(*to, 1, from.get());
}

}  // namespace lacuna::detail
