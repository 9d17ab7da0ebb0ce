#include "run/statement_log.hpp"

#include "base/message.hpp"
#include "device/recording.hpp"
#include "run/plan_key.hpp"

namespace lacuna::detail {
namespace {

thread_local StatementLog* active_log = nullptr;

/// Work that is done aside from the recording isn't part of the body.
bool is_logging() { return active_log != nullptr && Recording::active() != nullptr; }

template <class... Numbers>
void append_bytes(std::string& bytes, const Numbers&... numbers) {
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
}

[[noreturn]] void refuse_body(const StatementPlace& place, const char* change, const char* advice) {
  fail<Error>("iterate: ", change, " in the statement", place.text(),
              " from one call of the body to the next, but a loop on the device repeats what it recorded; ",
              advice);
}

}  // namespace

void StatementLog::fill(const std::function<void()>& body) {
  const Nested restores;
  outer_ = restores.paused();
  active_log = this;
  body();
}

StatementLog::Nested::Nested() : paused_(std::exchange(active_log, nullptr)) {}

StatementLog::Nested::~Nested() { active_log = paused_; }

void StatementLog::Entry::add(const DenseState& array) {
  if (!array.buffer) return;
  form.insert(form.end(), {static_cast<char*>(array.data) - static_cast<char*>(array.buffer->data()),
                           array.rows, array.cols});
  // Wrapping the same memory again makes another buffer, which says nothing about that memory's life.
  if (array.buffer->owned_bytes() == 0) return form.push_back(reinterpret_cast<Index>(array.data));
  objects.push_back({array.buffer.get(), array.buffer});
}

void StatementLog::add(const Entry& entry) {
  for (StatementLog* log = active_log; log != nullptr; log = log->outer_) log->entries_.push_back(entry);
}

void StatementLog::note(const Frame& frame, const Goal& goal) {
  if (!is_logging()) return;
  Entry entry;
  const PlanKey key(frame, goal);
  entry.form.assign(key.words().begin(), key.words().end());
  for (const DensePtr* array : frame.dense_operands()) entry.add(**array);
  for (const TreeNode& node : frame.tree().nodes()) {
    std::visit(Overloaded{[&](std::complex<double> number) { append_bytes(entry.numbers, number); },
                          [&](const Generator& given) {
                            append_bytes(entry.numbers, given.seed, given.first, given.last);
                          },
                          [&](const CompiledMapPtr& formula) { entry.numbers += formula->state; },
                          [&](const OperatorPtr& given) {
                            entry.objects.push_back({given.get(), given});
                          },
                          [&](const SolvePayload& solve) {
                            entry.objects.push_back({solve.factors.get(), solve.factors});
                          },
                          [](const auto& /*in_the_key*/) {}},
               node.payload);
  }
  add(entry);
}

void StatementLog::note_fill(const DenseState& array, std::complex<double> value) {
  if (!is_logging()) return;
  Entry entry;
  entry.add(array);
  append_bytes(entry.numbers, value);
  add(entry);
}

void StatementLog::require_same(const StatementLog& later) const {
  constexpr const char* write_a_loop = "choose with where(), or write a plain loop";
  for (std::size_t k = 0; k < greater(entries_.size(), later.entries_.size()); ++k) {
    if (k == lesser(entries_.size(), later.entries_.size()))
      refuse_body((k < entries_.size() ? entries_ : later.entries_)[k].place, "the work changes",
                  write_a_loop);
    const Entry& first = entries_[k];
    const Entry& second = later.entries_[k];
    if (first.numbers != second.numbers && first.place.line == second.place.line)
      refuse_body(first.place, "a plain number changes",
                  "keep that number in a Scalar, or compute it from the iteration's number");
    if (first.form != second.form || first.numbers != second.numbers)
      refuse_body(first.place, "the work, a shape or a position changes", write_a_loop);
    const auto is_same = [](const Object& a, const Object& b) {
      return a.address == b.address || a.life.expired();
    };
    if (!std::ranges::equal(first.objects, second.objects, is_same))
      refuse_body(first.place, "a container changes", "write into the same containers each time");
  }
}

}  // namespace lacuna::detail
