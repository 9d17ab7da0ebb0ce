#pragma once

#include "device/recording.hpp"
#include "device/rehearsal.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna::detail {

/// Call it before a container with these values gets storage of another shape. No recorded loop could repeat
/// that.
template <class State>
void note_new_storage(const std::shared_ptr<State>& container, const DenseState& values) {
  if (Recording* capture = Recording::active()) capture->save(container);
  if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && values.rows * values.cols > 0)
    rehearsal->note_host_work();
}

}  // namespace lacuna::detail
