#include "lacuna/run/fill.hpp"

#include "run/bind.hpp"
#include "run/context_state.hpp"
#include "run/statement_log.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {

void fill_dense(const DensePtr& state, std::complex<double> value) {
  if (Observer* observer = active_observer()) observer->fill(state);
  const DenseState& out = *state;
  Backend& backend = current_backend();
  QueueSet queues(backend.device());
  queues.add(out.buffer);
  const QueueLock lock(std::move(queues));
  if (out.rows * out.cols == 0) return;
  // A foreign capture is noticed only by the lock.
  if (Recording* capture = backend.device().recording()) capture->keep(out.buffer);
  StatementLog::note_fill(out, value);
  BoundPass bound(backend.passes());
  if (is_half(out.dtype)) {
    const double exact = dispatch<half_types>(out.dtype, [&]<class T>(T) { return double{T(value.real())}; });
    bound.epilogue = MapFunction{.inputs = {{{}, {exact}}},
                                 .program = Instructions::of(Op::cast, DType::f32, 1),
                                 .compute_type = DType::f32,
                                 .has_halves = true};
  } else {
    auto& terms = std::get<LinearTerms>(bound.epilogue);
    terms.terms[terms.count++] = {{value}, {}};
  }
  bound.pass = {out.dtype, {out.rows, out.cols, out.layout == Layout::col_major}, {strided(out), {}}, {}};
  backend.device().submit(bound);
}

void fill_diagonal(const DenseState& square, std::complex<double> value) {
  const DensePtr diagonal = view_of_all(square);
  diagonal->cols = 1;
  diagonal->row_stride += square.col_stride;
  fill_dense(diagonal, value);
}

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

}  // namespace lacuna::detail
