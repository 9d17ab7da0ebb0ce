#include "core/recording.hpp"

#include "core/access.hpp"
#include "core/backend.hpp"
#include "core/message.hpp"

namespace lacuna::detail {
namespace {

thread_local Recording* active_recording = nullptr;

class Activation {
 public:
  explicit Activation(Recording* recording) { active_recording = recording; }
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  ~Activation() { active_recording = nullptr; }
};

}  // namespace

Recording::Recording(Context context, const std::function<void()>& statements)
    : context_(std::move(context)) {
  if (active_recording != nullptr) fail<DeviceError>("capture: this thread is already capturing");
  const ContextScope scope(context_);
  const Access access(device());
  const Activation activation(this);
  graph_ = device().record(statements, tasks_);
}

Recording* Recording::active() { return active_recording; }

Device& Recording::device() const { return backend_of(context_).device(); }

void Recording::replay() const {
  device().require_not_capturing("replay a graph");
  Participants participants(device());
  for (const auto& other : others_) participants.add(*other);
  const Access access(std::move(participants));
  for (const Task& task : before_) task();
  graph_();
  for (const Task& task : after_) task();
}

}  // namespace lacuna::detail
