// Prints a plan: for each step, what runs, what it computes, how many bytes it moves, and why.
#include <iomanip>
#include <map>

#include "base/message.hpp"
#include "plan/plan.hpp"

namespace lacuna::detail {
namespace {

std::string number_text(std::complex<double> number) {
  return number.imag() == 0 ? text(number.real()) : text(number);
}

std::string bytes_text(Index bytes) {
  const auto amount = static_cast<double>(bytes);
  if (bytes < 10'000) return text(bytes, " B");
  return bytes < 1'000'000 ? text(bytes / 1000, " kB")
                           : text(std::fixed, std::setprecision(1), amount / 1e6, " MB");
}

const char* method_text(BlockMethod method) {
  switch (method) {
    case BlockMethod::registers:
      return "in registers, several blocks to a warp";
    case BlockMethod::thread_block:
      return "one thread block each, as they fit on chip";
    case BlockMethod::panels:
      return "by panels, with cuBLAS for the products between them";
    case BlockMethod::vendor_batched:
      return "cuBLAS batched, predicted to beat cuSOLVER";
    case BlockMethod::vendor_streams:
      return "cuSOLVER on several streams, predicted to beat cuBLAS";
    default:
      return "LU, one block to a thread";
  }
}

std::string call_text(Op op, const std::vector<std::string>& operands) {
  std::string list;
  for (const std::string& operand : operands) list += text(list.empty() ? "" : ", ", operand);
  return text(name_of(op), "(", list, ")");
}

std::string formula_text(const Instructions& program, const std::vector<std::string>& inputs) {
  std::vector<std::string> stack;
  std::string kept;
  const auto register_name = [](int number) { return text("k", number - Instruction::first_register + 1); };
  const auto take = [&](std::uint8_t source) {
    if (source != Instruction::from_stack)
      return source < Instruction::first_register ? inputs[source] : register_name(source);
    std::string top = std::move(stack.back());
    stack.pop_back();
    return top;
  };
  for (const Instruction& next : std::span(program.list, program.count)) {
    if (next.op == Op::leaf) {
      stack.push_back(take(next.others[0]));
      continue;
    }
    std::vector<std::string> operands(next.arity);
    operands[next.position] = take(Instruction::from_stack);
    for (int other = next.arity - 2; other >= 0; --other)
      operands[other < next.position ? other : other + 1] = take(next.others[other]);
    stack.push_back(call_text(next.op, operands));
    if (next.keeps != 0)
      kept += text(kept.empty() ? ", with " : ", ", register_name(next.keeps), " = ",
                   std::exchange(stack.back(), register_name(next.keeps)));
  }
  return stack.back() + kept;
}

class Printer {
 public:
  explicit Printer(const Frame* frame) : frame_(frame) {}

  void print(const PlannedStep& planned) {
    routine_ = planned.name;
    std::visit(*this, planned.step);
  }

  std::string finish() const { return text(count_, count_ == 1 ? " step\n" : " steps\n", lines_); }

  void operator()(const LinearStep& step) {
    std::string scaled = step.product ? term("", step.product->weight, product(*step.product)) : "";
    auto addend = step.addends.begin();
    const auto add = [&](const Addend& next) {
      scaled = term(scaled, next.weight, next.source.slot ? name(next.source) : "");
    };
    for (; addend != step.addends.begin() + step.scaled_count; ++addend) add(*addend);
    if (step.scale) {
      const std::string inner = scaled.empty() ? "0" : scaled;
      scaled = term("", step.scale->weight,
                    step.scale->source.slot ? text("hadamard(", name(step.scale->source), ", ", inner, ")")
                                            : text("(", inner, ")"));
    }
    for (; addend != step.addends.end(); ++addend) add(*addend);
    if (step.entries) scaled = term(scaled, step.entries->weight, name(step.entries->source));
    give_reason(step.product);
    line(assignment(step.output, scaled.empty() ? "0" : scaled));
  }

  void operator()(const Map& step) {
    std::vector<std::string> inputs;
    inputs.reserve(step.operands.size());
    for (const MapOperand& operand : step.operands) {
      inputs.push_back(operand.is_product    ? term("", step.product->weight, product(*step.product))
                       : operand.computation ? computed(*operand.computation)
                       : operand.array.slot  ? name(operand.array)
                       : frame_ != nullptr
                           ? number_text(frame_->payload<std::complex<double>>(operand.number_node))
                           : "c");
    }
    give_reason(step.product);
    line(assignment(step.output, step.program.count > 0 ? formula_text(step.program, inputs)
                                                        : call_text(step.op, inputs)));
  }

  void operator()(const VendorStep& step) {
    std::string value = term("", step.product.weight, product(step.product));
    if (!step.beta.is_zero()) value = term(value, step.beta, name(DenseRef{step.out}));
    const bool sparse = std::holds_alternative<SparseRef>(step.product.left);
    if (sparse) why_ = "This context prefers vendor routines.";
    line(assignment({step.out}, value));
  }

  void operator()(const AddEntriesStep& step) {
    const std::string value = term("", step.addend.weight, name(step.addend.source));
    bytes_ += step.addend.source.slot->values->rows * (3 * size_of(step.out->dtype) + 4);
    line(text(label(step.out.get(), "t"), " += ", value));
  }

  void operator()(const BlockSolve& step) {
    const std::string matrix = step.members       ? text("blockdiag(", name(SparseRef{step.members}), ")")
                               : step.matrix.slot ? name(step.matrix)
                                                  : flagged("factors", step.matrix.flags, step.dtype);
    const std::vector<BlockBin>& bins = step.bins;
    for (std::size_t first = 0, end = 0; first < step.methods.size(); first = end) {
      Index count = 0;
      for (; end < bins.size() && step.methods[end] == step.methods[first]; ++end) count += bins[end].count;
      const std::string sizes =
          end - first == 1 ? text(bins[first].size) : text(bins[end - 1].size, " to ", bins[first].size);
      why_ += text(why_.empty() ? "" : " ", count, " of size ", sizes, ": ", method_text(step.methods[first]),
                   ".");
    }
    if (step.members)
      why_ = "Each member takes the first way that suits it: an iteration, shared pivots, or its own.";
    waits_ = step.has_matrix() && frame_ != nullptr && !frame_->payload<SolvePayload>(step.payload).status;
    line(assignment({step.out}, text("solve(", matrix, ", ", name(step.right), ")")));
  }

  void operator()(const Routine& step) {
    if (step.name == nullptr) return;
    const auto state_name = Overloaded{[](std::monostate /*none*/) { return std::string(); },
                                       [&](const DenseSlotPtr& slot) { return name(DenseRef{slot}); },
                                       [&](const SparseSlotPtr& slot) { return name(SparseRef{slot}); }};
    std::string inputs;
    for (const AnySlot& input : step.inputs)
      inputs += text(inputs.empty() ? " from " : ", ", std::visit(state_name, input));
    const std::string output = std::visit(state_name, step.output);
    why_ = step.why;
    waits_ = step.waits;
    bytes_ = 0;  // They depend on patterns that aren't known yet.
    line(output + inputs);
  }

 private:
  void line(const std::string& statement) {
    lines_ += text("  ", ++count_, ". ", routine_, statement.empty() ? "" : ": ", statement,
                   bytes_ > 0 ? text("  [", bytes_text(bytes_), "]") : "",
                   std::exchange(waits_, false) ? "  [waits]" : "", "\n");
    if (!why_.empty()) lines_ += text("     ", indented(why_, 5), "\n");
    bytes_ = 0;
    why_.clear();
  }

  /// Operands are numbered in order of appearance: t for temporaries, and a letter for each kind of the
  /// user's.
  const std::string& label(const DenseSlot* slot, const char* prefix) {
    const auto [entry, is_new] = names_.try_emplace(slot);
    if (is_new) entry->second = slot->is_destination ? "result" : text(prefix, ++counts_[prefix]);
    return entry->second;
  }

  static std::string flagged(const std::string& name, Flags flags, DType dtype) {
    const bool conjugated = flags.conjugated && is_complex(dtype);
    return flags.transposed ? text(conjugated ? "adjoint(" : "transpose(", name, ")")
           : conjugated     ? text("conj(", name, ")")
                            : name;
  }

  std::string name(const DenseRef& ref) {
    const DenseSlot& slot = *ref.slot;
    bytes_ += slot.rows * slot.cols * size_of(slot.dtype);
    return flagged(label(&slot, !slot.has_memory ? "t" : slot.cols == 1 ? "v" : "D"), ref.flags, slot.dtype);
  }

  std::string name(const SparseRef& ref) {
    return flagged(label(ref.slot->values.get(), ref.slot->values->has_memory ? "A" : "t"), ref.flags,
                   ref.slot->dtype());
  }

  std::string name(const BlocksRef& ref) {
    const DenseSlot& values = *ref.slot->values;
    bytes_ += values.rows * size_of(values.dtype);
    return flagged(text("blockdiag(", label(&values, values.has_memory ? "L" : "t"), ")"), ref.flags,
                   values.dtype);
  }

  std::string computed(const Computation& computation) {
    std::string list;
    for (const AnyRef& read : computation.operands)
      list += text(list.empty() ? "" : ", ", std::visit([&](const auto& ref) { return name(ref); }, read));
    return text(computation.name, "(", list, ")");
  }

  std::string product(const Product& product) {
    const std::string left = std::visit([&](const auto& matrix) { return name(matrix); }, product.left);
    if (product.facts.nnz >= 0) bytes_ += matrix_bytes(product.facts, product.choice.format);
    if (product.ring) return text("product(", left, ", ", name(product.right), ")");
    const std::string value = text(left, "*", name(product.right));
    return product.transposed ? text("transpose(", value, ")") : value;
  }

  /// Appends weight * operand to a sum.
  std::string term(const std::string& sum, const Weight& weight, const std::string& operand) {
    const std::complex<double> host = frame_ != nullptr ? frame_->host_part(weight) : weight.sign;
    const bool negative = host.imag() == 0 && host.real() < 0;
    const std::complex<double> size = negative ? -host : host;
    std::string value = size == 1.0 && !operand.empty() ? operand
                        : operand.empty()               ? number_text(size)
                                                        : text(number_text(size), "*", operand);
    if (frame_ == nullptr && weight.number) value = "c*" + value;
    if (weight.scalar) value += text("*", label(weight.scalar.get(), weight.scalar->has_memory ? "s" : "t"));
    return sum.empty() ? text(negative ? "-" : "", value) : text(sum, negative ? " - " : " + ", value);
  }

  std::string assignment(const Output& output, const std::string& value) {
    if (output.stores()) return text(name(DenseRef{output.array}), " = ", value);
    const std::string partner = output.partner.slot ? name(output.partner) : value;
    const std::string operands = output.reduce == ReduceOp::dot            ? text(partner, ", ", value)
                                 : output.reduce == ReduceOp::dot_reversed ? text(value, ", ", partner)
                                                                           : value;
    return text(label(output.scalar.get(), "s"), " = ", name_of(output.reduce), "(", operands, ")");
  }

  void give_reason(const std::optional<Product>& product) {
    if (!product) return;
    if (product->method == SpmmMethod::tensor_cores) {
      why_ = "The pattern has dense blocks, which tensor cores multiply in double precision.";
    } else if (product->method != SpmmMethod::rows) {
      why_ = "The pattern has dense blocks, whose rows share each load of the dense operand.";
    } else if (product->is_spmv() || product->choice.format != Format::csr) {
      why_ = reason_for(product->choice, product->facts);
    }
  }

  const Frame* frame_;
  std::map<const DenseSlot*, std::string> names_;
  std::map<std::string, int> counts_;
  const char* routine_ = "";
  std::string lines_;
  std::string why_;
  Index bytes_ = 0;
  int count_ = 0;
  bool waits_ = false;
};

}  // namespace

std::string describe_plan(const Plan& plan, const Frame* frame) {
  Printer printer(frame);
  for (const PlannedStep& step : plan.steps) printer.print(step);
  return printer.finish();
}

}  // namespace lacuna::detail
