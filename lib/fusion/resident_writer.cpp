// Writes a loop, with the loops inside it, as the program of one kernel.
#include "formats/row_profile.hpp"
#include "fusion/bound_loop.hpp"
#include "fusion/cell_table.hpp"

namespace lacuna::detail {
namespace {

/// The start or the end of a loop.
struct Jump {
  SweepAction action;
  Elements running;
};

/// Whether the first writes what the second reads or writes.
bool writes_into(const PassCode& writer, const PassCode& other) {
  return std::ranges::any_of(writer.writes, [&](const Elements& written) {
    const auto overlaps = [&](const Elements& used) { return used.overlaps(written); };
    return std::ranges::any_of(other.reads, overlaps) || std::ranges::any_of(other.writes, overlaps);
  });
}

/// A loop's passes in order, with jumps around those of each loop.
struct FlatLoop {
  /// False if a task isn't known to fusion.
  bool add(const BoundLoop& loop) {
    const Elements running{static_cast<char*>(loop.running->data), 1, 0, DType::f64, true};
    std::ranges::copy(loop.body->private_buffers(), std::back_inserter(unseen));
    items.emplace_back(Jump{SweepAction::skip_unless, running});
    for (const RecordedTask& task : loop.body->tasks()) {
      if (const auto* inner = task.task.target<BoundLoop>()) {
        if (!add(*inner)) return false;
      } else if (const auto* sweep = task.task.target<BoundSweep>()) {
        items.insert(items.end(), sweep->passes->begin(), sweep->passes->end());
      } else if (std::optional<PassCode> code = code_of(task)) {
        items.emplace_back(std::move(*code));
      } else {
        return false;
      }
    }
    items.emplace_back(Jump{SweepAction::repeat_if, running});
    return true;
  }

  /// Moves each pass on Scalars up to the previous one, if the passes between them allow that. Each run of
  /// them costs two barriers, and its independent steps run side by side.
  void gather_scalars() {
    const auto scalar_in = [](const auto& item) {
      const auto* code = std::get_if<PassCode>(&item);
      return code != nullptr && code->is_scalar ? code : nullptr;
    };
    for (auto item = items.begin(); item != items.end(); ++item) {
      const PassCode* own = scalar_in(*item);
      if (own == nullptr) continue;
      const auto obstacle = std::find_if(std::reverse_iterator(item), items.rend(), [&](const auto& earlier) {
        const auto* code = std::get_if<PassCode>(&earlier);
        return code == nullptr || code->is_scalar || writes_into(*code, *own) || writes_into(*own, *code);
      });
      if (scalar_in(*obstacle) != nullptr) std::rotate(obstacle.base(), item, item + 1);
    }
  }

  std::vector<const PassCode*> passes() const {
    std::vector<const PassCode*> all;
    for (const auto& item : items) {
      if (const auto* code = std::get_if<PassCode>(&item)) all.push_back(code);
    }
    return all;
  }

  std::vector<std::variant<PassCode, Jump>> items;
  std::vector<const Buffer*> unseen;
};

/// The copies in shared memory would hide from one view what is written through another. Nor is a matrix kept
/// there.
bool has_separate_operands(std::span<const PassCode* const> passes, std::span<const Elements> written) {
  return std::ranges::all_of(passes, [&](const PassCode* code) {
    const auto is_separate = [&](const Elements& used) {
      const bool is_matrix = code->has_product && used.first == code->pass()->rows->values.data;
      return std::ranges::all_of(written, [&](const Elements& other) {
        return (used == other && !is_matrix) || !used.overlaps(other);
      });
    };
    return std::ranges::all_of(code->reads, is_separate) && std::ranges::all_of(code->writes, is_separate);
  });
}

class ResidentWriter {
 public:
  ResidentWriter(ResidentLoop& program, const Device& device, const FlatLoop& loop,
                 std::span<const Elements> written)
      : program_(program), device_(device), cells_(program.cells), written_(written), unseen_(loop.unseen) {
    for (const auto& item : loop.items) std::visit([&](const auto& own) { add(own); }, item);
    // A loop may not run at all, so even a Scalar that it only writes must start with its value.
    for (int k = 0; k < program.cells.count; ++k) {
      const auto* scalar = std::get_if<Elements>(&cells_.places()[k]);
      SweepCell& cell = program.cells.items[k];
      cell.is_read = scalar != nullptr && !lies_in(*scalar, unseen_);
      cell.is_written = cell.is_written && cell.is_read;
    }
    finish_steps({program.steps.items, static_cast<std::size_t>(program.steps.count)});
  }

 private:
  struct Slot {
    std::optional<Place> holds;
    Index size;
    SweepOperand operand;
  };

  void finish_steps(std::span<SweepStep> steps) {
    for (auto step = steps.begin(); step != steps.end();) {
      const auto end =
          std::find_if(step, steps.end(), [](const SweepStep& each) { return each.is_scalar == 0; });
      if (end != step) {
        sort_into_levels({step, end});
        step->size = end - steps.begin();
        step = end;
        continue;
      }
      if (step->action == SweepAction::product) {
        const auto decides = std::find_if(step + 1, steps.end(), [&](const SweepStep& later) {
          return later.action >= SweepAction::combine || later.result.bits == step->operands[0].bits;
        });
        program_.matrices.items[step->operands[1].number()].is_soon_overwritten =
            decides->action != SweepAction::combine;
      }
      ++step;
    }
  }

  void add(const Jump& jump) {
    combine();
    SweepStep step{jump.action, Op::leaf, DType::f64, 1, {}, {cells_.read(jump.running, DType::f64)},
                   0,           0,        0,          0};
    if (jump.action == SweepAction::skip_unless) return starts_.push_back(emit(step));
    step.size = starts_.back() + 1;
    program_.steps.items[starts_.back()].size = emit(step) + 1;
    starts_.pop_back();
  }

  void add(const PassCode& code) {
    if (code.history.numbers != nullptr) program_.history = code.history;
    const std::vector<Assignment> steps = renumbered(code, intermediates_);
    for (auto given = steps.begin(); given != steps.end(); ++given) {
      const auto is_pending = [&](const Place& place) { return std::ranges::count(pending_, place) > 0; };
      if (is_pending(given->result) || std::ranges::any_of(given->operands, is_pending)) combine();
      code.is_scalar ? static_cast<void>(emit(step_on_cells(*given, cells_)))
                     : add_on_vectors(code, *given, {given + 1, steps.end()});
    }
  }

  void add_on_vectors(const PassCode& code, const Assignment& given, std::span<const Assignment> later) {
    SweepStep step = step_for(given);
    step.size = code.size;
    const int lanes = given.action == SweepAction::product
                          ? add_matrix(*code.pass(), std::get<Elements>(given.operands[0]), step)
                          : 0;
    for (std::size_t k = 0; k < given.operands.size() && lanes == 0; ++k) {
      const Place& operand = given.operands[k];
      step.operands[k] = is_in_cell(operand)
                             ? cells_.read(operand, given.type, has_single_precision(program_.type))
                             : slot_for(operand, code.size);
    }
    for (Slot& slot : slots_) {
      const auto reads_it = [&](const Assignment& other) {
        return std::ranges::count(other.operands, slot.holds) > 0;
      };
      if (slot.holds && std::holds_alternative<Intermediate>(*slot.holds) &&
          std::ranges::none_of(later, reads_it))
        slot.holds.reset();
    }
    if (given.action == SweepAction::reduce) {
      if (std::ssize(pending_) == ResidentLoop::most_combined) combine();
      const Reduction& reduction = given.reduction;
      const SweepTotal total{reduction.op, reduction.result_type, reduction.includes_zero,
                             cells_.write(given.result)};
      step.result = SweepOperand::of(SweepOperand::In::accumulator, append(program_.totals, total));
      pending_.push_back(given.result);
    } else {
      step.result = slot_for(given.result, code.size);
    }
    // With several lanes to a row, a thread writes another's element.
    needs_barrier_ = needs_barrier_ || lanes > 1;
    emit(step);
    needs_barrier_ = lanes > 1;
  }

  /// Returns its lanes.
  int add_matrix(const BoundPass& bound, const Elements& x, SweepStep& step) {
    const auto& [pattern, values] = bound.rows.value();
    const bool is_written = std::ranges::count(written_, x) > 0;
    if (is_written) {
      step.operands[0] = slot_for(x, x.count);
      program_.published_size = greater(program_.published_size, x.count);
    }
    const int lanes = resident_lanes(device_, pattern).value();
    const ResidentMatrix matrix{pattern->csr,
                                values,
                                is_written ? nullptr : x.first,
                                step.operands[0],
                                !is_complex(std::get<Spmv>(bound.pass.product).matrix_type),
                                true,
                                lanes,
                                static_cast<int>(ceil_div(known_longest_row(pattern).value(), lanes)),
                                nullptr};
    step.operands[1] = SweepOperand::of(SweepOperand::In::accumulator, append(program_.matrices, matrix));
    return matrix.lanes;
  }

  /// A vector keeps its slot for the whole loop.
  SweepOperand slot_for(const Place& place, Index size) {
    const auto* vector = std::get_if<Elements>(&place);
    auto slot = std::ranges::find(slots_, std::optional(place), &Slot::holds);
    if (slot == slots_.end() && vector == nullptr)
      slot =
          std::ranges::find_if(slots_, [&](const Slot& known) { return !known.holds && known.size == size; });
    if (slot != slots_.end()) {
      slot->holds = place;
      return slot->operand;
    }
    const Index units =
        ceil_div(Share(static_cast<int>(size), 0, program_.blocks).most * size_of(program_.type),
                 SweepOperand::unit_bytes);
    const SweepOperand operand =
        SweepOperand::of(SweepOperand::In::array, program_.shared_bytes / SweepOperand::unit_bytes);
    // The kernel has its steps, its warps' totals and its mail there too.
    constexpr Index own_bytes = 24 << 10;
    const Index bytes = program_.shared_bytes + units * SweepOperand::unit_bytes;
    if (bytes > lesser(device_.info().shared_bytes_per_block - own_bytes,
                       Index{SweepOperand::unit_bytes} << SweepOperand::number_bits))
      throw ProgramFull{};
    program_.shared_bytes = static_cast<int>(bytes);
    if (vector != nullptr && !lies_in(*vector, unseen_)) {
      append(program_.arrays, SweepArray{vector->first, vector->stride, vector->dtype, true,
                                         std::ranges::count(written_, *vector) > 0, operand,
                                         static_cast<std::uint32_t>(size)});
    }
    slots_.push_back({place, size, operand});
    return operand;
  }

  /// Totals wait until one is needed, so that the thread blocks exchange several at once.
  void combine() {
    if (pending_.empty()) return;
    SweepStep step{SweepAction::combine, Op::leaf, DType::f64, 0, {}, {}, 0, 0, 0, 0};
    step.result =
        SweepOperand::of(SweepOperand::In::accumulator, program_.totals.count - std::ssize(pending_));
    step.size = std::exchange(pending_, {}).size();
    needs_barrier_ = true;
    emit(step);
    needs_barrier_ = true;
  }

  /// One warp runs the steps on cells, and all run the others.
  int emit(SweepStep step) {
    const bool changes_threads = std::exchange(was_scalar_, step.is_scalar != 0) != (step.is_scalar != 0);
    step.follows_barrier = std::exchange(needs_barrier_, false) || changes_threads ? 1 : 0;
    return append(program_.steps, step);
  }

  ResidentLoop& program_;
  const Device& device_;
  CellTable<decltype(ResidentLoop::cells)::capacity> cells_;
  std::span<const Elements> written_;
  std::span<const Buffer* const> unseen_;
  std::vector<Slot> slots_;
  std::vector<Place> pending_;
  std::vector<int> starts_;  // Of the loops that are open.
  int intermediates_ = 0;
  bool needs_barrier_ = false;
  bool was_scalar_ = false;
};

/// Sets the program's type and grid. False if the passes don't suit one kernel.
bool choose_grid(ResidentLoop& program, const Device& device, std::span<const PassCode* const> passes) {
  std::optional<DType> type;
  for (const PassCode* code : passes) {
    if (!code->is_scalar && std::exchange(type, code->type).value_or(code->type) != code->type) return false;
    if (code->size > device.info().multiprocessors * device.info().shared_bytes_per_block) return false;
  }
  Index lanes_in_all = 1;
  for (const PassCode* code : passes) {
    const std::optional<int> lanes =
        code->has_product ? resident_lanes(device, code->pass()->rows->pattern) : 1;
    if (!lanes) return false;
    lanes_in_all = greater(lanes_in_all, code->size * *lanes);
  }
  program.type = type.value_or(DType::f64);
  // The times are an H100's, for cg/2d5-128. It takes a twelfth longer with 128 or 512 lanes to a block.
  constexpr Index lanes_per_block = 256;
  // Four elements to a thread cost a step no more than one does, and one block needs no exchange.
  constexpr Index most_in_one_block = 1024;
  // A cluster takes 7.4 us, against 9.7 through global memory. For twice as many lanes, as in pdhg/128, it is
  // slower.
  constexpr Index most_lanes_in_cluster = 16384;
  program.blocks = lanes_in_all <= most_in_one_block
                       ? 1
                       : static_cast<int>(lesser<Index>(ceil_div(lanes_in_all, lanes_per_block),
                                                        device.info().multiprocessors));
  if (lanes_in_all <= most_lanes_in_cluster)
    program.blocks = lesser(program.blocks, ResidentLoop::most_in_cluster);
  // With 128, 256 and 512 threads, it takes 11.5, 7.1 and 7.4 us. With the last two, cg/2d5-512 takes 17.8
  // and 14.4.
  program.threads = lanes_in_all > most_in_one_block * program.blocks ? 512 : 256;
  program.shared_bytes = decltype(program.cells)::capacity * sizeof(CellValue);
  return true;
}

}  // namespace

std::optional<int> resident_lanes(const Device& device, const PatternPtr& pattern) {
  // The matrices must stay in the cache. With 1.6 million, cg/2d5-512 takes 14 us on an H100, against 26 as
  // three kernels.
  constexpr Index most_entries = 2'000'000;
  constexpr Index entries_per_lane = 8;
  const CsrView& csr = pattern->csr;
  if (!device.info().is_gpu || !device.info().launches_cooperatively || csr.nnz + csr.rows > most_entries)
    return std::nullopt;
  int lanes = 1;
  while (lanes < warp_lanes && csr.nnz > entries_per_lane * lanes * csr.rows) lanes *= 2;
  std::optional<Index> longest = known_longest_row(pattern);
  if (!longest) Recording::aside([&] { longest = longest_row_of(pattern); });
  // The kernel packs every row into the room that the longest needs.
  return longest <= 8 * entries_per_lane * lanes && *longest * csr.rows <= 4 * most_entries
             ? std::optional(lanes)
             : std::nullopt;
}

bool make_resident(BoundLoop& loop) {
  Device& device = loop.body->device();
  FlatLoop flat;
  if (!device.info().is_gpu || !device.info().launches_cooperatively || !flat.add(loop)) return false;
  flat.gather_scalars();
  const std::vector<const PassCode*> passes = flat.passes();
  std::vector<Elements> written;
  for (const PassCode* code : passes) written.insert(written.end(), code->writes.begin(), code->writes.end());
  const auto program = std::make_shared<ResidentLoop>();
  if (std::ssize(passes) > decltype(program->steps)::capacity || !has_separate_operands(passes, written) ||
      !choose_grid(*program, device, passes))
    return false;
  try {
    const ResidentWriter writer(*program, device, flat, written);
  } catch (const ProgramFull&) {
    return false;
  }
  program->published =
      loop.memory.emplace_back(device.allocate(2 * program->published_size, size_of(program->type)))->data();
  program->mail = loop.memory.emplace_back(device.allocate(program->mail_bytes(), 1))->data();
  for (ResidentMatrix& matrix : std::span(program->matrices.items, program->matrices.count)) {
    const Index entries = device.is_cuda() ? program->blocks * matrix.packed_per_block(program->blocks) : 0;
    matrix.packed =
        loop.memory.emplace_back(device.allocate(entries, size_of(program->type) + Index{sizeof(int)}))
            ->data();
  }
  loop.resident = program;
  return true;
}

}  // namespace lacuna::detail
