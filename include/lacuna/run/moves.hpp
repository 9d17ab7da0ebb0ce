#pragma once

#include "lacuna/storage/blocks_state.hpp"
#include "lacuna/storage/sparse_state.hpp"

// Moving and swapping containers. Storage changes hands, unless a view or a graph would be left behind. Each
// function is defined for DenseState, SparseState and BlocksState.
namespace lacuna::detail {

/// The state of a container that is made by a move. In a capture, one from before it is copied instead, since
/// each replay must find the last one's result in the same storage.
template <class State>
std::shared_ptr<State> take_state(std::shared_ptr<State>& from) noexcept;

/// Copies into storage of the same shape that a view or a graph uses, and otherwise takes `from`'s.
template <class State>
void move_into(const std::shared_ptr<State>& to, const std::shared_ptr<State>& from);

/// Exchanges the storage, or in a capture the values.
template <class State>
void swap_states(const std::shared_ptr<State>& a, const std::shared_ptr<State>& b) noexcept;

/// As move_into, but a graph that uses `from` keeps it too.
void move_scalar(const DensePtr& to, const DensePtr& from);

}  // namespace lacuna::detail
