#pragma once

#include "fusion/pass_code.hpp"

// What the writers of a Sweep and of a ResidentLoop share.
namespace lacuna::detail {

/// Thrown by the writers of programs when one is full.
struct ProgramFull {};

/// Returns the item's number.
template <class T, int Capacity>
int append(FixedList<T, Capacity>& list, const T& item) {
  if (list.count == Capacity) throw ProgramFull{};
  list.items[list.count] = item;
  return list.count++;
}

/// The numbers of the passes' intermediate values, made distinct.
inline std::vector<Assignment> renumbered(const PassCode& code, int& intermediates) {
  std::vector<Assignment> steps = code.steps;
  const auto shift = [&](Place& place) {
    if (auto* value = std::get_if<Intermediate>(&place)) value->number += intermediates;
  };
  for (Assignment& step : steps) {
    shift(step.result);
    for (Place& operand : step.operands) shift(operand);
  }
  intermediates += code.intermediates;
  return steps;
}

/// Gives a cell to each Scalar, constant and intermediate number of a program.
template <int Capacity>
class CellTable {
 public:
  explicit CellTable(FixedList<SweepCell, Capacity>& cells) : cells_(cells) {}

  /// For a step that computes in `type`. With `is_single`, it points to the cell's value in single precision.
  SweepOperand read(Place place, DType type, bool is_single = false) {
    if (auto* number = std::get_if<Complex<double>>(&place)) *number = rounded(*number, type);
    return operand(number_of(place, true), is_single);
  }

  SweepOperand write(const Place& place) {
    const int number = number_of(place, false);
    cells_.items[number].is_written = cells_[number].address != nullptr;
    return operand(number, false);
  }

  std::span<const Place> places() const { return places_; }

 private:
  static SweepOperand operand(int number, bool is_single) {
    const auto offset = number * sizeof(CellValue) + (is_single ? offsetof(CellValue, narrow) : 0);
    return SweepOperand::of(SweepOperand::In::cell, static_cast<Index>(offset / SweepOperand::unit_bytes));
  }

  /// Constants are compared by their bits, since 0 isn't -0.
  int number_of(const Place& place, bool is_read) {
    using Bits = std::array<std::uint64_t, 2>;
    const auto* number = std::get_if<Complex<double>>(&place);
    const auto found = std::ranges::find_if(places_, [&](const Place& known) {
      const auto* other = std::get_if<Complex<double>>(&known);
      return number != nullptr && other != nullptr
                 ? std::bit_cast<Bits>(*number) == std::bit_cast<Bits>(*other)
                 : known == place;
    });
    if (found != places_.end()) return static_cast<int>(found - places_.begin());
    places_.push_back(place);
    const auto* scalar = std::get_if<Elements>(&place);
    return append(cells_, scalar != nullptr ? SweepCell{{}, scalar->first, scalar->dtype, is_read, false}
                                            : SweepCell{number != nullptr ? *number : Complex<double>{},
                                                        nullptr, DType::f64, false, false});
  }

  FixedList<SweepCell, Capacity>& cells_;
  std::vector<Place> places_;
};

/// In a step on vectors.
inline bool is_in_cell(const Place& place) {
  const auto* elements = std::get_if<Elements>(&place);
  return elements != nullptr ? elements->is_scalar : std::holds_alternative<Complex<double>>(place);
}

/// Without its operands.
inline SweepStep step_for(const Assignment& given) {
  return {given.action,
          given.op,
          given.type,
          static_cast<std::uint8_t>(given.operands.size()),
          {},
          {},
          0,
          0,
          0,
          0};
}

template <int Capacity>
SweepStep step_on_cells(const Assignment& given, CellTable<Capacity>& cells) {
  SweepStep step = step_for(given);
  step.is_scalar = 1;
  // Every step loads three operands, whatever its function takes.
  for (std::size_t k = 0; k < std::size(step.operands); ++k)
    step.operands[k] = cells.read(given.operands[k < given.operands.size() ? k : 0], given.type);
  step.result = cells.write(given.result);
  return step;
}

/// Sorts a run of steps on cells into levels, so that a warp can do each level's steps at once.
inline void sort_into_levels(std::span<SweepStep> steps) {
  const auto reads = [](const SweepStep& step, SweepOperand cell) {
    return std::ranges::count(step.operands, cell.bits, &SweepOperand::bits) > 0;
  };
  std::vector<std::pair<int, SweepStep>> sorted;
  for (const SweepStep& step : steps) {
    int level = 0;
    for (const auto& [own, earlier] : sorted) {
      if (reads(step, earlier.result) || reads(earlier, step.result) ||
          earlier.result.bits == step.result.bits)
        level = greater(level, own + 1);
    }
    sorted.emplace_back(level, step);
  }
  std::ranges::stable_sort(sorted, {}, [](const auto& each) { return each.first; });
  for (std::size_t k = 0; k < steps.size(); ++k) {
    steps[k] = sorted[k].second;
    steps[k].starts_level = k == 0 || sorted[k - 1].first != sorted[k].first ? 1 : 0;
  }
}

}  // namespace lacuna::detail
