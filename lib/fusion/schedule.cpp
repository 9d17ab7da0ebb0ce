#include "fusion/schedule.hpp"

#include <ranges>

namespace lacuna::detail {
namespace {

/// A kernel has three phases: steps on Scalars, then on vectors, and then on Scalars again.
constexpr int phases = 3;
constexpr int vector_phase = 1;

/// The most intermediate values that the pass holds at once.
Index most_held(const PassCode& code) {
  std::vector<bool> is_needed(code.intermediates);
  Index most = 0;
  for (const Assignment& step : std::views::reverse(code.steps)) {
    if (const auto* value = std::get_if<Intermediate>(&step.result)) is_needed[value->number] = false;
    for (const Place& operand : step.operands) {
      if (const auto* value = std::get_if<Intermediate>(&operand)) is_needed[value->number] = true;
    }
    most = greater<Index>(most, std::ranges::count(is_needed, true));
  }
  return most;
}

/// At most how much of a Sweep some passes take.
class SweepRoom {
 public:
  void add(const PassCode& code) {
    steps_ += std::ssize(code.steps);
    cells_ += code.is_scalar ? code.intermediates : 0;
    for (const Assignment& step : code.steps) {
      totals_ += step.action == SweepAction::reduce ? 1 : 0;
      for (const Place& operand : step.operands)
        cells_ += std::holds_alternative<Complex<double>>(operand) ? 1 : 0;
    }
    for (const auto* list : {&code.reads, &code.writes}) {
      for (const Elements& used : *list) {
        if (std::ranges::find(seen_, used) != seen_.end()) continue;
        seen_.push_back(used);
        ++(used.is_scalar ? cells_ : arrays_);
      }
    }
  }

  bool fits() const {
    return steps_ <= decltype(Sweep::steps)::capacity && cells_ <= decltype(Sweep::cells)::capacity &&
           arrays_ <= decltype(Sweep::arrays)::capacity && totals_ <= decltype(Sweep::totals)::capacity;
  }

 private:
  Index steps_ = 0;
  Index cells_ = 0;
  Index arrays_ = 0;
  Index totals_ = 0;
  std::vector<Elements> seen_;
};

class Schedule {
 public:
  /// To the first position that can take it.
  void add(PassCode code) {
    SweepRoom alone;
    alone.add(code);
    Dealt dealt{std::move(code), 0, false};
    dealt.is_alone = dealt.code.has_product || !alone.fits() ||
                     (!dealt.code.is_scalar && most_held(dealt.code) > Sweep::most_temporaries_of_pass);
    if (dealt.is_alone) dealt.position = phases * kernels_;
    for (const Dealt& earlier : passes_)
      dealt.position = greater(dealt.position, first_after(earlier, earlier.position, dealt.code));
    while (!has_room(dealt.position, dealt)) ++dealt.position;
    kernels_ = greater(kernels_, dealt.kernel() + 1);
    passes_.push_back(std::move(dealt));
  }

  std::vector<KernelCode> finish() {
    for (std::size_t number = passes_.size(); number-- > 0;) delay_if_it_pays(number);
    std::ranges::stable_sort(passes_, {}, &Dealt::position);
    std::vector<KernelCode> all;
    for (int last = -1; Dealt & dealt : passes_) {
      if (std::exchange(last, dealt.kernel()) != dealt.kernel()) all.push_back({{}, !dealt.is_alone});
      all.back().passes.push_back(std::move(dealt.code));
    }
    return all;
  }

 private:
  struct Dealt {
    PassCode code;
    int position;  // Its kernel and its phase.
    bool is_alone;

    int kernel() const { return position / phases; }
  };

  /// The first position for `later`, if the other pass is at `position`. One thread does all that happens to
  /// an element, and a total is known only after the phase on vectors.
  static int first_after(const Dealt& earlier, int position, const PassCode& later) {
    const int next_kernel = (position / phases + 1) * phases;
    int first = 0;
    const auto compare = [&](const std::vector<Elements>& before, const std::vector<Elements>& after,
                             bool needs_value) {
      for (const Elements& a : before) {
        for (const Elements& b : after) {
          if (!a.overlaps(b)) continue;
          const bool needs_total = needs_value && a.is_scalar && !earlier.code.is_scalar && !later.is_scalar;
          first = greater(first, earlier.is_alone || a != b || needs_total ? next_kernel : position);
        }
      }
    };
    compare(earlier.code.writes, later.reads, true);
    compare(earlier.code.writes, later.writes, false);
    compare(earlier.code.reads, later.writes, false);
    return first;
  }

  bool has_room(int position, const Dealt& dealt) const {
    const PassCode& code = dealt.code;
    if ((position % phases == vector_phase) == code.is_scalar) return false;
    SweepRoom room;
    room.add(code);
    for (const Dealt& other : passes_) {
      if (other.kernel() != position / phases || &other == &dealt) continue;
      const bool differs = !code.is_scalar && !other.code.is_scalar &&
                           (other.code.type != code.type || other.code.size != code.size);
      if (other.is_alone || differs) return false;
      room.add(other.code);
    }
    return dealt.is_alone || room.fits();
  }

  /// How many of the vectors that the pass reads are used by the kernel's other passes. For one on Scalars,
  /// it is 1 if the kernel has vectors at all.
  std::ptrdiff_t gain_in(int kernel, const Dealt& dealt) const {
    const auto any_other = [&](const auto& holds) {
      return std::ranges::any_of(passes_, [&](const Dealt& other) {
        return &other != &dealt && other.kernel() == kernel && holds(other.code);
      });
    };
    if (dealt.code.is_scalar)
      return any_other([](const PassCode& other) { return !other.is_scalar; }) ? 1 : 0;
    return std::ranges::count_if(dealt.code.reads, [&](const Elements& read) {
      return !read.is_scalar && any_other([&](const PassCode& other) {
        return std::ranges::count(other.reads, read) + std::ranges::count(other.writes, read) > 0;
      });
    });
  }

  /// In CG, this moves x += alpha * p into the pass that makes the next p, so that p is read once.
  void delay_if_it_pays(std::size_t number) {
    Dealt& dealt = passes_[number];
    for (int kernel = dealt.kernel() + 1; kernel < kernels_ && !dealt.is_alone; ++kernel) {
      const int position = kernel * phases + (dealt.code.is_scalar ? 0 : vector_phase);
      const auto must_follow = [&](const Dealt& later) {
        return later.position < first_after(dealt, position, later.code);
      };
      if (std::ranges::any_of(std::span(passes_).subspan(number + 1), must_follow)) return;
      if (gain_in(kernel, dealt) > gain_in(dealt.kernel(), dealt) && has_room(position, dealt))
        dealt.position = position;
    }
  }

  std::vector<Dealt> passes_;
  int kernels_ = 0;
};

}  // namespace

std::vector<KernelCode> schedule_passes(std::vector<PassCode> passes) {
  // Each pass is compared with all before it, so a long run is scheduled in parts.
  constexpr std::size_t most_passes = 96;
  std::vector<KernelCode> all;
  for (std::size_t first = 0; first < passes.size(); first += most_passes) {
    Schedule schedule;
    for (std::size_t k = first; k < lesser(first + most_passes, passes.size()); ++k)
      schedule.add(std::move(passes[k]));
    std::ranges::move(schedule.finish(), std::back_inserter(all));
  }
  return all;
}

}  // namespace lacuna::detail
