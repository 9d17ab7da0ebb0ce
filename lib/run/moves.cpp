#include "lacuna/run/moves.hpp"

#include <optional>

#include "base/message.hpp"
#include "device/queue_lock.hpp"
#include "lacuna/run/evaluate.hpp"
#include "run/context_state.hpp"
#include "run/new_storage.hpp"
#include "storage/blocks.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

const DenseState& stored_values(const DenseState& state) { return state; }
const DenseState& stored_values(const SparseState& state) { return *state.values; }
const DenseState& stored_values(const BlocksState& state) { return *state.values; }

bool belongs_to_view(const SparseState& state) { return state.is_view; }
bool belongs_to_view(const auto& state) { return stored_values(state).is_view; }

Kind kind_of_leaf(const DenseState& state) { return state.cols == 1 ? Kind::vector : Kind::matrix; }
Kind kind_of_leaf(const SparseState& state) {
  return state.members == 1 ? Kind::sparse : Kind::sparse_blocks;
}
Kind kind_of_leaf(const BlocksState& /*state*/) { return Kind::blocks; }

bool have_same_shape(const DenseState& a, const DenseState& b) {
  return a.rows == b.rows && a.cols == b.cols;
}
bool have_same_shape(const BlocksState& a, const BlocksState& b) { return *a.shape == *b.shape; }
/// Whether the patterns are equal is left to the assignment.
bool have_same_shape(const SparseState& a, const SparseState& b) {
  return a.rows == b.rows && a.cols == b.cols && a.members == b.members && a.values->rows == b.values->rows;
}

DensePtr unset_like(const DenseState& model) {
  return dense_allocated(current_device(), model.dtype, model.rows, model.cols, model.layout);
}
SparsePtr unset_like(const SparseState& model) {
  SparsePtr matrix = make_sparse(model.pattern, unset_like(*model.values));
  matrix->members = model.members;
  matrix->history = model.history->successor();
  return matrix;
}
BlocksPtr unset_like(const BlocksState& model) {
  return blocks_allocated(current_device(), model.values->dtype, model.shape, model.layout);
}

template <class State>
void copy_values(const std::shared_ptr<State>& to, const std::shared_ptr<State>& from) {
  Tree tree(current_device());
  tree.leaf(kind_of_leaf(*from), stored_values(*from).dtype, from);
  evaluate(tree, to);
}

template <class State>
std::shared_ptr<State> copy_of_state(const std::shared_ptr<State>& from) {
  std::shared_ptr<State> copy = unset_like(*from);
  copy_values(copy, from);
  return copy;
}

/// An explanation puts the container back afterwards.
template <class State>
void save_for_explanation(const std::shared_ptr<State>& state) {
  Recording* capture = Recording::active();
  if (capture == nullptr) return;
  capture->save(state);
  if constexpr (!std::same_as<State, DenseState>) capture->save(state->values);
}

template <class State>
bool fit_each_other(const State& a, const State& b) {
  const BufferPtr& first = stored_values(a).buffer;
  const BufferPtr& second = stored_values(b).buffer;
  return first && second && first->device().ordinal() == second->device().ordinal() && have_same_shape(a, b);
}

/// Whether this thread is capturing, and the container's storage is older than the capture.
template <class State>
bool outlasts_replays(const State& state) {
  const BufferPtr& buffer = stored_values(state).buffer;
  if (!buffer || belongs_to_view(state)) return false;
  // A foreign capture is noticed only by the lock.
  std::optional<QueueLock> lock;
  if (Recording::active() == nullptr && buffer->device().is_cuda()) lock.emplace(buffer->device());
  const Recording* capture = Recording::active();
  return capture != nullptr && &capture->device() == &current_device() &&
         capture->device().ordinal() == buffer->device().ordinal() && !capture->has_allocated(*buffer);
}

/// Views and graphs each hold a reference to the buffer.
template <class State>
bool must_stay(const State& state) {
  return stored_values(state).buffer.use_count() > 1 || outlasts_replays(state);
}

bool have_same_pattern(const SparseState& a, const SparseState& b) { return a.pattern == b.pattern; }
bool have_same_pattern(const auto& /*a*/, const auto& /*b*/) { return true; }

/// A recorded loop copies in place of a move or a swap. If that would show, the loop must stay plain.
void require_plain_loop_if(bool copying_differs) {
  if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && copying_differs)
    rehearsal->note_host_work();
}

/// Views follow the storage where it goes.
bool has_views(const auto& state) {
  return !belongs_to_view(state) && stored_values(state).buffer.use_count() > 1;
}

/// For a move that can't throw.
void fail_capture() noexcept {
  if (Recording* capture = Recording::active()) capture->note_failed_move();
}

}  // namespace

template <class State>
std::shared_ptr<State> take_state(std::shared_ptr<State>& from) noexcept {
  // std::swap begins so, and the sparse matrix that comes in its place may have another pattern.
  require_plain_loop_if(from && (has_views(*from) || std::same_as<State, SparseState>));
  try {
    if (from && outlasts_replays(*from)) return copy_of_state(from);
  } catch (const std::exception&) {
    fail_capture();
  }
  return std::move(from);
}

template <class State>
void move_into(const std::shared_ptr<State>& to, const std::shared_ptr<State>& from) {
  if (to == from) return;
  require_plain_loop_if(stored_values(*to).rows > 0 && (!have_same_pattern(*to, *from) || has_views(*from)));
  if (fit_each_other(*to, *from) && must_stay(*to)) return copy_values(to, from);
  if (!fit_each_other(*to, *from)) note_new_storage(to, stored_values(*to));
  save_for_explanation(to);
  if (!outlasts_replays(*from)) save_for_explanation(from);
  move_contents(*to, outlasts_replays(*from) ? *copy_of_state(from) : *from);
}

template <class State>
void swap_states(const std::shared_ptr<State>& a, const std::shared_ptr<State>& b) noexcept {
  require_plain_loop_if(!have_same_pattern(*a, *b) || has_views(*a) || has_views(*b));
  try {
    if (a != b && fit_each_other(*a, *b) && (outlasts_replays(*a) || outlasts_replays(*b))) {
      const std::shared_ptr<State> first = copy_of_state(a);
      copy_values(a, b);
      return copy_values(b, first);
    }
    if (!fit_each_other(*a, *b)) {
      note_new_storage(a, stored_values(*a));
      note_new_storage(b, stored_values(*b));
    }
    save_for_explanation(a);
    save_for_explanation(b);
  } catch (const std::exception&) {
    fail_capture();
  }
  swap_contents(*a, *b);
}

void move_scalar(const DensePtr& to, const DensePtr& from) {
  if (to == from) return;
  if (!to->buffer || !(must_stay(*to) || must_stay(*from) || to->buffer->is_lent()))
    return swap_contents(*to, *from);
  if (!from->buffer) fail<ShapeError>("Scalar: the source was moved from, and has no value");
  copy_values(to, from);
}

template DensePtr take_state(DensePtr&) noexcept;
template SparsePtr take_state(SparsePtr&) noexcept;
template BlocksPtr take_state(BlocksPtr&) noexcept;
template void move_into(const DensePtr&, const DensePtr&);
template void move_into(const SparsePtr&, const SparsePtr&);
template void move_into(const BlocksPtr&, const BlocksPtr&);
template void swap_states(const DensePtr&, const DensePtr&) noexcept;
template void swap_states(const SparsePtr&, const SparsePtr&) noexcept;
template void swap_states(const BlocksPtr&, const BlocksPtr&) noexcept;

}  // namespace lacuna::detail
