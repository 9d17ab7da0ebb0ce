#include "fusion/pass_code.hpp"

namespace lacuna::detail {
namespace {

Elements scalar_at(const void* address, DType dtype) {
  return {static_cast<char*>(const_cast<void*>(address)), 1, 0, dtype, true};
}

/// Writes a pass's arithmetic in the order in which its own kernel does it, so that it rounds alike.
class Translator {
 public:
  Translator(const RecordedTask& task, const BoundPass& bound)
      : code{task, bound.pass.extent.rows}, bound_(bound), pass_(bound.pass) {
    code.is_scalar = code.size == 1 && !pass_.has_product() && pass_.sink.reduction.op == ReduceOp::none;
    std::visit([&](const auto& epilogue) { finish(value_of(epilogue)); }, bound.epilogue);
  }

  PassCode code;

 private:
  Place add(SweepAction action, Op op, DType type, std::vector<Place> operands) {
    return code.steps
        .emplace_back(Assignment{action, op, type, Intermediate{code.intermediates++}, std::move(operands)})
        .result;
  }

  Place call(Op op, std::vector<Place> operands) {
    return add(SweepAction::function, op, code.type, std::move(operands));
  }

  Elements elements_of(const Strided& array, DType dtype) const {
    return code.is_scalar ? scalar_at(array.data, dtype) : vector_in(pass_, array, dtype);
  }

  Place read(const Elements& elements, bool conjugated = false) {
    code.reads.push_back(elements);
    return conjugated && is_complex(elements.dtype) ? call(Op::conj, {elements}) : elements;
  }

  Place read(const Strided& array, DType dtype) { return read(elements_of(array, dtype), array.conjugated); }

  /// A weight's sign, and its size unless that is 1.
  struct Coefficient {
    bool is_negative;
    std::optional<Place> size;
  };

  Coefficient coefficient_of(const Multiplier& weight) {
    const Complex<double> host = weight.host.wide;
    const bool is_sign = host.im == 0 && std::fabs(host.re) == 1;
    if (weight.scalar == nullptr) return is_sign ? Coefficient{host.re < 0, {}} : Coefficient{false, host};
    const Place scalar =
        read(scalar_at(weight.scalar, weight.scalar_is_real ? real_of(code.type) : code.type));
    return is_sign ? Coefficient{host.re < 0, scalar}
                   : Coefficient{false, call(Op::multiply, {host, scalar})};
  }

  Place weighted(const Multiplier& weight, Place value) {
    const auto [is_negative, size] = coefficient_of(weight);
    if (size) value = call(Op::multiply, {*size, value});
    return is_negative ? call(Op::negate, {value}) : value;
  }

  Place product(const Multiplier& alpha) {
    const Spmv& given = std::get<Spmv>(pass_.product);
    const auto& [pattern, values] = bound_.rows.value();
    const auto vector = [](const void* data, Index count, DType dtype) {
      return Elements{static_cast<char*>(const_cast<void*>(data)), count, 1, dtype};
    };
    const Place x = read(vector(given.x, pattern->csr.cols, code.type));
    const Elements entries = vector(values.data, pattern->csr.nnz, given.matrix_type);
    code.has_product = !pattern->is_diagonal;
    if (!code.has_product) return weighted(alpha, call(Op::multiply, {read(entries, values.conjugated), x}));
    code.reads.push_back(entries);
    return weighted(alpha, add(SweepAction::product, Op::product, code.type, {x}));
  }

  void add_term(std::optional<Place>& sum, const LinearTerms::WeightedArray& term) {
    const bool has_array = term.array.data != nullptr;
    if (!sum && has_array) {
      sum = weighted(term.weight, read(term.array, code.type));
      return;
    }
    const auto [is_negative, size] = coefficient_of(term.weight);
    Place value = has_array ? read(term.array, code.type) : size.value_or(Complex<double>{1, 0});
    if (!sum) {
      sum = is_negative ? call(Op::negate, {value}) : value;
    } else if (has_array && size && !code.is_scalar) {
      sum = add(is_negative ? SweepAction::subtract_scaled : SweepAction::add_scaled, Op::add, code.type,
                {*sum, *size, value});
    } else {
      if (has_array && size) value = call(Op::multiply, {*size, value});
      sum = call(is_negative ? Op::subtract : Op::add, {*sum, value});
    }
  }

  Place value_of(const LinearTerms& terms) {
    code.type = pass_.dtype;
    const Complex<double> nothing{-0.0, -0.0};
    std::optional<Place> sum;
    if (terms.has_product) sum = product(terms.alpha);
    int next = 0;
    if (terms.has_scale) {
      for (; next < terms.scaled_count; ++next) add_term(sum, terms.terms[next]);
      if (terms.scale.array.data != nullptr)
        sum = call(Op::multiply, {read(terms.scale.array, code.type), sum.value_or(nothing)});
      sum = weighted(terms.scale.weight, sum.value_or(nothing));
    }
    for (; next < terms.count; ++next) add_term(sum, terms.terms[next]);
    return sum.value_or(nothing);
  }

  Place value_of(const MapFunction& function) {
    code.type = function.compute_type;
    std::vector<Place> inputs(function.inputs.size());
    if (function.product_input >= 0) inputs[function.product_input] = product(function.alpha);
    for (int k = 0; k < std::ssize(inputs); ++k) {
      const MapInput& input = function.inputs[k];
      if (k != function.product_input)
        inputs[k] = input.array.data != nullptr ? read(input.array, input.dtype) : input.number.wide;
    }
    std::vector<Place> stack;
    std::array<Place, Instructions::most_registers> registers;
    const auto take = [&](std::uint8_t source) {
      if (source < Instruction::first_register) return inputs[source];
      if (source != Instruction::from_stack) return registers.at(source - Instruction::first_register);
      const Place top = stack.back();
      stack.pop_back();
      return top;
    };
    for (const Instruction& next : std::span(function.program.list, function.program.count)) {
      if (next.op == Op::leaf) {
        stack.push_back(take(next.others[0]));
        continue;
      }
      std::vector<Place> operands(next.arity);
      operands[next.position] = take(Instruction::from_stack);
      for (int other = next.arity - 2; other >= 0; --other)
        operands[other < next.position ? other : other + 1] = take(next.others[other]);
      const bool changes_nothing = next.op == Op::cast && next.type == code.type;
      stack.push_back(changes_nothing ? operands[0]
                                      : add(SweepAction::function, next.op, next.type, std::move(operands)));
      if (next.keeps != 0) registers.at(next.keeps - Instruction::first_register) = stack.back();
    }
    return stack.back();
  }

  void finish(Place value) {
    const auto& [array, reduction] = pass_.sink;
    // Only a plain number is wider than the pass's own type.
    if (const auto* number = std::get_if<Complex<double>>(&value)) value = rounded(*number, pass_.dtype);
    if (array.data != nullptr) {
      if (code.steps.empty() || code.steps.back().result != value ||
          !std::holds_alternative<Intermediate>(value))
        call(Op::cast, {value});
      value = code.steps.back().result = code.writes.emplace_back(elements_of(array, pass_.dtype));
    }
    if (reduction.op == ReduceOp::none) return;
    std::vector<Place> operands{value};
    if (reduction.is_dot())
      operands.push_back(reduction.partner.data != nullptr ? read(reduction.partner, pass_.dtype) : value);
    const Elements total = code.writes.emplace_back(scalar_at(reduction.result, reduction.result_type));
    code.steps.push_back(
        {SweepAction::reduce, Op::reduction, code.type, total, std::move(operands), reduction});
  }

  const BoundPass& bound_;
  const Pass& pass_;
};

}  // namespace

Complex<double> rounded(Complex<double> number, DType type) {
  return dispatch(type, [&]<class T>(T) { return convert<Complex<double>>(convert<T>(number)); });
}

Elements vector_in(const Pass& pass, const Strided& array, DType dtype) {
  if (array.row_stride == 0) return scalar_at(array.data, dtype);
  return {static_cast<char*>(array.data), pass.extent.rows, pass.extent.rows > 1 ? array.row_stride : 1,
          dtype};
}

bool Elements::overlaps(const Elements& other) const {
  const auto bytes = [](const Elements& array) {
    const auto start = reinterpret_cast<std::intptr_t>(array.first);
    const Index reach = (array.count - 1) * array.stride * size_of(array.dtype);
    return std::pair{start + lesser<Index>(reach, 0),
                     start + greater<Index>(reach, 0) + size_of(array.dtype)};
  };
  const auto [begin, end] = bytes(*this);
  const auto [other_begin, other_end] = bytes(other);
  return first != nullptr && other.first != nullptr && begin < other_end && other_begin < end;
}

bool lies_in(const Elements& elements, std::span<const Buffer* const> buffers) {
  return std::ranges::any_of(buffers, [&](const Buffer* buffer) {
    return reinterpret_cast<std::uintptr_t>(elements.first) -
               reinterpret_cast<std::uintptr_t>(buffer->data()) <
           static_cast<std::uintptr_t>(buffer->owned_bytes());
  });
}

void HistoryNote::operator()() const { throw std::logic_error("a note in a history wasn't fused"); }

std::optional<PassCode> code_of(const RecordedTask& task) {
  if (const auto* note = task.task.target<HistoryNote>()) {
    const Elements value = scalar_at(note->value, DType::f64);
    const Elements count = scalar_at(note->count, DType::f64);
    return PassCode{.source = task,
                    .is_scalar = true,
                    .steps = {{SweepAction::note, Op::cast, DType::f64, Intermediate{0}, {value, count}}},
                    .intermediates = 1,
                    .reads = {value, count},
                    .history = note->history};
  }
  const auto* bound = task.task.target<BoundPass>();
  if (bound == nullptr || bound->entries) return std::nullopt;
  const Pass& pass = bound->pass;
  const auto* function = std::get_if<MapFunction>(&bound->epilogue);
  const bool writes_one_address = pass.sink.array.data != nullptr && pass.sink.array.row_stride == 0;
  if (pass.extent.cols != 1 || pass.extent.rows == 0 || writes_one_address ||
      (pass.has_product() && !bound->rows) ||
      (function != nullptr &&
       (function->compiled || function->computed || function->ring || function->has_halves)))
    return std::nullopt;
  return Translator(task, *bound).code;
}

}  // namespace lacuna::detail
