// Blocks of statements that are recorded once: to replay them, or to explain them.
#include "base/message.hpp"
#include "device/rehearsal.hpp"
#include "fusion/fusion.hpp"
#include "fusion/listing.hpp"
#include "lacuna/loops/loops.hpp"
#include "run/context_state.hpp"
#include "storage/observer.hpp"

namespace lacuna {
namespace detail {
namespace {

const Recording& held_by(const Graph& graph, const char* operation) {
  if (!recording_of(graph))
    fail<Error>(operation, ": this graph is empty or was moved from; assign it what capture() returns");
  return *recording_of(graph);
}

}  // namespace

std::string explain_block(const std::function<void()>& statements, SourceLine line) {
  const InCallback lines(line);
  const Observing unobserved;
  std::string rest;
  const auto as_far_as_possible = [&] {
    Recording& so_far = *Recording::active();
    try {
      statements();
    } catch (const std::exception& error) {
      // A statement that waits isn't run, and the next may need its result's shape.
      const bool has_waited = std::ranges::any_of(
          so_far.tasks(), [](const RecordedTask& task) { return task.waits_to != nullptr; });
      if (const auto refusal = so_far.take_refusal()) {
        rest = text("  [waits] The statement", refusal->place.text(), " has to ", refusal->what,
                    ", and the rest isn't shown.\n");
      } else if (has_waited && dynamic_cast<const Error*>(&error) != nullptr) {
        rest = text("  The rest needs a result that waits, and isn't shown: ", error.what(), "\n");
      } else {
        throw;
      }
    }
  };
  const Recording explanation(current_device(), nullptr, as_far_as_possible, CaptureKind::explanation,
                              fuse_tasks);
  return list_tasks(explanation) + rest;
}

std::string explain_graph(const Graph& graph) { return list_tasks(held_by(graph, "explain")); }

}  // namespace detail

Graph Context::capture(const std::function<void()>& statements, detail::SourceLine line) const {
  detail::require_unobserved("capturing a graph");
  const ContextScope scope(*this);
  const detail::InCallback lines(line);
  if (detail::Rehearsal* rehearsal = detail::Rehearsal::active()) rehearsal->note_host_work();
  return Graph(std::make_shared<detail::Recording>(state_->device(), state_, statements,
                                                   detail::CaptureKind::requested, detail::fuse_tasks));
}

void Graph::replay() const {
  detail::require_unobserved("replaying a graph");
  detail::held_by(*this, "replay").replay();
}

}  // namespace lacuna
