#include "fusion/listing.hpp"

#include <filesystem>

#include "base/message.hpp"
#include "fusion/bound_loop.hpp"

namespace lacuna::detail {
namespace {

/// Such as "cg.cpp:12, 14".
std::string lines_text(const std::vector<StatementPlace>& places) {
  std::map<std::string, std::set<unsigned>> files;
  for (const auto& [file, line, is_exact] : places) {
    if (is_exact) files[std::filesystem::path(file).filename().string()].insert(line);
  }
  std::string all;
  for (const auto& [file, lines] : files) {
    all += text(all.empty() ? "" : "; ", file);
    for (const unsigned line : lines) all += text(line == *lines.begin() ? ":" : ", ", line);
  }
  if (all.empty() && !places.empty() && places.front().line != 0)
    return "after " + lines_text({{places.front().file, places.front().line, true}});
  return all;
}

class Listing {
 public:
  std::string of(const Recording& recording) {
    std::string lines;
    int count = 0;
    for (const RecordedTask& task : recording.tasks()) {
      const std::string where = lines_text(task.places);
      const auto* loop = task.task.target<BoundLoop>();
      const std::vector<std::string> statements = statements_of(task);
      lines +=
          text("\n", ++count, ". ",
               loop != nullptr              ? loop_name(*loop)
               : task.label.name != nullptr ? task.label.name
                                            : "element-wise pass",
               statements.size() == 1 ? ": " + statements.front() : "",
               where.empty() ? "" : text("  [", where, "]"), task.waits_to != nullptr ? "  [waits]" : "");
      std::string details;
      for (const std::string& statement : statements)
        details += statements.size() > 1 ? "\n" + statement : "";
      if (task.waits_to != nullptr) details += text("\nIt has to ", task.waits_to, ".");
      // The kernels of an operator that could be recorded speak for themselves.
      const std::string& note = task.label.note;
      if (!note.empty() && task.waits_to != nullptr)
        details += "\n" + note.substr(0, note.find_last_not_of('\n') + 1);
      lines += indented(loop != nullptr ? of(*loop->body) : details, 3);
    }
    return lines;
  }

 private:
  static std::string loop_name(const BoundLoop& loop) {
    if (loop.runs == BoundLoop::Runs::as_one_kernel) return "loop as one kernel, of these parts";
    if (loop.runs == BoundLoop::Runs::from_host) return "loop on the host, since its body waits";
    return loop.body->device().info().is_gpu ? "loop in a graph" : "loop";
  }

  std::vector<std::string> statements_of(const RecordedTask& task) {
    std::vector<std::string> all;
    if (const auto* sweep = task.task.target<BoundSweep>()) {
      for (const PassCode& code : *sweep->passes) add_statements(code, all);
    } else if (const std::optional<PassCode> code = code_of(task)) {
      add_statements(*code, all);
    }
    return all;
  }

  void add_statements(const PassCode& code, std::vector<std::string>& all) {
    std::vector<std::string> values(code.intermediates);
    const auto name = [&](const Place& place) {
      return std::visit(
          Overloaded{
              [&](const Elements& stored) { return label(stored.first, stored.is_scalar ? "s" : "v"); },
              [&](Intermediate value) { return values[value.number]; },
              [](Complex<double> number) {
                return number.im == 0 ? text(number.re) : text("(", number.re, ",", number.im, ")");
              }},
          place);
    };
    for (const Assignment& step : code.steps) {
      if (step.action == SweepAction::note) continue;
      std::vector<std::string> operands(step.operands.size());
      std::ranges::transform(step.operands, operands.begin(), name);
      const auto [value, is_sum] = value_text(code, step, operands);
      Index uses = 0;
      for (const Assignment& other : code.steps) uses += std::ranges::count(other.operands, step.result);
      const auto* intermediate = std::get_if<Intermediate>(&step.result);
      if (intermediate != nullptr)
        values[intermediate->number] = uses > 1 ? text("k", ++counts_["k"])
                                       : is_sum ? text("(", value, ")")
                                                : value;
      if (intermediate == nullptr || uses > 1) all.push_back(text(name(step.result), " = ", value));
    }
  }

  /// With whether it needs brackets as an operand.
  std::pair<std::string, bool> value_text(const PassCode& code, const Assignment& step,
                                          std::vector<std::string> operands) {
    if (step.action == SweepAction::product)
      return {text(label(code.pass()->rows->pattern.get(), "A"), "*", operands[0]), false};
    if (step.action == SweepAction::add_scaled || step.action == SweepAction::subtract_scaled)
      return {text(operands[0], step.action == SweepAction::add_scaled ? " + " : " - ", operands[1], "*",
                   operands[2]),
              true};
    if (step.op == Op::add || step.op == Op::subtract || step.op == Op::divide)
      return {text(operands[0],
                   step.op == Op::add        ? " + "
                   : step.op == Op::subtract ? " - "
                                             : " / ",
                   operands[1]),
              true};
    if (step.op == Op::multiply) return {text(operands[0], "*", operands[1]), false};
    if (step.op == Op::negate) return {"-" + operands[0], true};
    if (step.op == Op::cast && step.type == code.type) return {operands[0], false};
    if (step.reduction.op == ReduceOp::dot) std::swap(operands[0], operands[1]);
    std::string list;
    for (const std::string& operand : operands) list += text(list.empty() ? "" : ", ", operand);
    return {text(step.action == SweepAction::reduce ? name_of(step.reduction.op) : name_of(step.op), "(",
                 list, ")"),
            false};
  }

  /// Operands are numbered in order of appearance.
  std::string label(const void* address, const char* prefix) {
    const auto [entry, is_new] = names_.try_emplace(address);
    if (is_new) entry->second = text(prefix, ++counts_[prefix]);
    return entry->second;
  }

  std::map<const void*, std::string> names_;
  std::map<std::string, int> counts_;
};

}  // namespace

std::string list_tasks(const Recording& recording) {
  const std::size_t count = recording.tasks().size();
  return text("plan for ", recording.device().info().name, ", ", count, count == 1 ? " step" : " steps",
              indented(Listing().of(recording), 2), "\n");
}

}  // namespace lacuna::detail
