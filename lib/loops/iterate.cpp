#include "base/message.hpp"
#include "base/watcher.hpp"
#include "device/queue_lock.hpp"
#include "device/rehearsal.hpp"
#include "dynamic/statements.hpp"
#include "lacuna/loops/loops.hpp"
#include "lacuna/storage/observing.hpp"
#include "loops/recorded_loop.hpp"
#include "run/statement_log.hpp"

namespace lacuna::detail {
namespace {

class UserLoop {
 public:
  UserLoop(Index limit, const LoopBody& body, SourceLine line) : limit_(limit), body_(body), line_(line) {}

  LoopState run() {
    if (active_observer() != nullptr) {
      run_plainly();
    } else if (limit_ > 0 && (current_device().recording() != nullptr || run_until_recordable())) {
      record_and_run();
    }
    return {count_.state(), converged_.state()};
  }

 private:
  void iteration() {
    DensePtr condition;
    {
      const InCallback lines(line_);
      condition = body_(count_.state());
    }
    has_condition_ = condition != nullptr;
    if (condition) converged_ = AnyExpression(Kind::scalar, condition);
    count_ += 1;
    const AnyExpression has_more = count_ < static_cast<double>(limit_);
    running_ = condition ? where(converged_, 0, has_more) : has_more;
  }

  /// A recorded loop around this one wouldn't wait for it.
  bool has_ended() const {
    const Rehearsal::Pause pause;
    return read_element<double>(*running_.state(), 0, 0) == 0;
  }

  /// A derivative has to see each iteration.
  void run_plainly() {
    for (Index done = 0; done < limit_ && !(has_condition_ && has_ended()); ++done) iteration();
  }

  /// Runs plain iterations until one needs nothing from the host. False if the loop has ended by then.
  bool run_until_recordable() {
    for (Index done = 1;; ++done) {
      Rehearsal rehearsal(limit_ - done);
      iteration();
      if (rehearsal.refusal) std::rethrow_exception(rehearsal.refusal);
      if (done < limit_ && rehearsal.finish()) return true;
      if (done == limit_ || (has_condition_ && has_ended())) {
        if (rehearsal.is_incomplete()) rehearsal.note_host_work();
        return false;
      }
      Watcher::tell(done);
    }
  }

  /// The body is called twice more, to see that it does the same each time.
  void record_and_run() {
    if (current_device().recording() != nullptr) running_ = 1;
    StatementLog first_log;
    StatementLog second_log;
    const Recording* outer = current_device().recording();
    std::optional<Recording> first;
    if (outer == nullptr || outer->kind() != CaptureKind::explanation)
      first.emplace(
          current_device(), nullptr, [&] { first_log.fill([&] { iteration(); }); }, CaptureKind::loop_body);
    RecordedLoop loop(
        CaptureKind::loop_body, [&] { second_log.fill([&] { iteration(); }); }, running_.state());
    if (first) {
      first.reset();
      first_log.require_same(second_log);
    }
    loop.run();
  }

  Index limit_;
  const LoopBody& body_;
  SourceLine line_;
  AnyScalar count_{DType::f64};
  AnyScalar converged_{DType::f64};
  AnyScalar running_{DType::f64};
  bool has_condition_ = false;
};

}  // namespace

LoopState run_loop(Index max_iterations, const LoopBody& body, SourceLine line) {
  if (max_iterations < 0)
    fail<Error>("iterate: max_iterations is ", max_iterations, ", but must be at least 0");
  const AtLine place(line);
  // Only the lock notices a foreign capture. A plain iteration mustn't hold it, as its body may wait for
  // other threads.
  std::optional<QueueLock> lock(current_device());
  if (current_device().recording() == nullptr) lock.reset();
  return UserLoop(max_iterations, body, line).run();
}

std::complex<double> read_scalar(const DenseState& scalar) {
  Recording* capture = Recording::active();
  if (capture != nullptr && capture->kind() == CaptureKind::explanation) {
    // A loop on the host may be waiting for a value that will never come.
    constexpr std::ptrdiff_t most_reads = 16;
    constexpr const char* what = "read a value on the host";
    if (std::ranges::count(capture->tasks(), what, &RecordedTask::waits_to) == most_reads)
      capture->refuse(what);
    const TaskLabel outer = std::exchange(capture->label, {"wait"});
    capture->add_waiting(what, {});
    capture->label = outer;
    return 0;
  }
  if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && !rehearsal->has_host_work()) {
    rehearsal->refusal = std::make_exception_ptr(
        DeviceError(text("iterate: the statement", StatementPlace::current().text(),
                         " reads a Scalar or a Condition on the host, which a loop on the device can't do; "
                         "compute with the Scalar, "
                         "choose with where(), and return the Condition that ends the loop")));
    std::rethrow_exception(rehearsal->refusal);
  }
  return dispatch<stored_types>(
      scalar.dtype, [&]<class T>(T) { return convert<std::complex<double>>(read_element<T>(scalar, 0, 0)); });
}

}  // namespace lacuna::detail
