#pragma once

#include "lacuna/storage/blocks_state.hpp"
#include "lacuna/storage/sparse_state.hpp"

// Moving and swapping containers. The storage is handed over, unless a view or a graph still refers to it.
// Each function is defined for DenseState, SparseState and BlocksState.
namespace lacuna::detail {

/// The state for a move-constructed container. During a capture, a container that is older than the capture
/// is copied instead, since each replay must find the previous replay's result in the same storage.
template <class State>
std::shared_ptr<State> take_state(std::shared_ptr<State>& from) noexcept;

/// Takes `from`'s storage. If a view or a graph uses `to`, and the shapes are equal, it copies the values
/// instead.
template <class State>
void move_into(const std::shared_ptr<State>& to, const std::shared_ptr<State>& from);

/// Exchanges the storage, or in a capture the values.
template <class State>
void swap_states(const std::shared_ptr<State>& a, const std::shared_ptr<State>& b) noexcept;

/// As move_into, but a graph that uses `from` keeps it too.
void move_scalar(const DensePtr& to, const DensePtr& from);

}  // namespace lacuna::detail
