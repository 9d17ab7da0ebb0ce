#include "run/pass_effects.hpp"

namespace lacuna::detail {
namespace {

Elements scalar_at(const void* address, DType dtype) {
  return {static_cast<const char*>(address), 1, 0, dtype, true};
}

Elements scalar_in(const Pass& pass, const Multiplier& weight) {
  return scalar_at(weight.scalar, weight.scalar_is_real ? real_of(pass.dtype) : pass.dtype);
}

/// A copy, a constant, or a number times a Scalar.
std::optional<ScalarStep> step_of(const Pass& pass, const LinearTerms& terms) {
  const auto& [weight, array] = terms.terms[0];
  if (terms.count != 1 || terms.has_scale || array.conjugated ||
      (weight.scalar != nullptr && array.data != nullptr))
    return std::nullopt;
  const Elements source = array.data != nullptr ? scalar_at(array.data, pass.dtype) : scalar_in(pass, weight);
  return ScalarStep{source.first != nullptr ? Op::multiply : Op::cast,
                    pass.dtype,
                    {{{}, source}},
                    scalar_at(pass.sink.array.data, pass.dtype),
                    weight.host.wide};
}

std::optional<ScalarStep> step_of(const Pass& pass, const MapFunction& function) {
  const Instruction& only = function.program.list[1];
  if (function.computed || function.program.count != 2 || !fuses_into(only.op, FusesInto::scalars))
    return std::nullopt;
  ScalarStep step{only.op, only.type, {}, scalar_at(pass.sink.array.data, pass.dtype), {}};
  int numbers = 0;
  for (std::size_t k = 0; k < function.inputs.size(); ++k) {
    const MapInput& input = function.inputs[k];
    if (input.array.conjugated) return std::nullopt;
    step.operands.at(k) = scalar_at(input.array.data, input.dtype);
    if (input.array.data == nullptr && ++numbers == 1) step.number = input.number.wide;
  }
  return numbers <= 1 ? std::optional(step) : std::nullopt;
}

}  // namespace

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

std::optional<PassEffects> effects_of(const BoundPass& bound) {
  const Pass& pass = bound.pass;
  const Reduction& reduction = pass.sink.reduction;
  if (pass.has_product() || bound.entries || pass.extent.cols != 1 || pass.extent.rows == 0)
    return std::nullopt;
  if (pass.extent.rows == 1 && reduction.op == ReduceOp::none) {
    const auto step =
        std::visit([&](const auto& epilogue) { return step_of(pass, epilogue); }, bound.epilogue);
    if (step)
      return PassEffects{&bound, step, {step->operands.begin(), step->operands.end()}, {step->result}};
  }
  const auto* terms = std::get_if<LinearTerms>(&bound.epilogue);
  if (terms == nullptr) return std::nullopt;
  PassEffects effects{&bound,
                      {},
                      {vector_in(pass, reduction.partner)},
                      {vector_in(pass, pass.sink.array), scalar_at(reduction.result, reduction.result_type)}};
  for (int k = 0; k <= terms->count; ++k) {
    const LinearTerms::WeightedArray& term = k < terms->count ? terms->terms[k] : terms->scale;
    effects.reads.insert(effects.reads.end(), {vector_in(pass, term.array), scalar_in(pass, term.weight)});
  }
  return effects;
}

/// A kernel runs its scalar steps first and stores its reductions last. In between, one thread does all that
/// happens to an element.
Ordering ordering_of(const PassEffects& earlier, const PassEffects& later) {
  Ordering needed = Ordering::none;
  const auto compare = [&](const std::vector<Elements>& before, const std::vector<Elements>& after) {
    for (const Elements& a : before) {
      for (const Elements& b : after) {
        if (!a.overlaps(b)) continue;
        const bool may_share = a == b && (earlier.step || !a.is_scalar);
        needed = std::max(needed, may_share ? Ordering::same_kernel_or_later : Ordering::later_kernel);
      }
    }
  };
  compare(earlier.writes, later.reads);
  compare(earlier.writes, later.writes);
  compare(earlier.reads, later.writes);
  return needed;
}

}  // namespace lacuna::detail
