// Fused statements on the CPU. They use the loops of single passes, and so round as those do.
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/gpu_model.hpp"
#include "backend/sweep_steps.hpp"

namespace lacuna::detail {
namespace {

using In = SweepOperand::In;
constexpr int most_totals = decltype(Sweep::totals)::capacity;

void run_steps_on_cells(const Sweep& program, int first, int end, char* cells, bool as_gpu) {
  for (; first < end; ++first) {
    const SweepStep& step = program.steps[first];
    if (as_gpu || step.action == SweepAction::note) {
      run_on_cells(step, cells, program.history);
      continue;
    }
    dispatch(step.type, [&]<class T>(T) {
      T values[3];
      for (int k = 0; k < 3; ++k)
        values[k] = convert<T>(at_operand<Complex<double>>(cells, step.operands[k]));
      const void* const operands[3] = {values, values + 1, values + 2};
      simd().apply(step.op, step.type, operands, 1, values);
      set_cell(at_operand<CellValue>(cells, step.result), convert<Complex<double>>(values[0]));
    });
  }
}

/// Runs a sweep's steps on vectors, on the tiles of one task.
class TileSweep {
 public:
  TileSweep(const Sweep& program, char* cells) : program_(program), cells_(cells) {
    for (int k = 0; k < program.totals.count; ++k) partials[k] = program.totals[k].reduction().identity();
  }

  void run(const Tile& tile) {
    for (int number = program_.first_on_vectors; number < program_.first_after; ++number) {
      const SweepStep& step = program_.steps[number];
      TileValues values[3];
      for (int k = 0; k < step.arity; ++k) values[k] = fetch(step.operands[k], tile, fetched_[k]);
      step.action == SweepAction::reduce ? reduce(step, values, tile.size()) : compute(step, values, tile);
    }
  }

  Partial partials[most_totals];

 private:
  TileValues fetch(SweepOperand operand, const Tile& tile, TileRoom& room) const {
    if (operand.in() == In::accumulator) operand = reduced_;
    if (operand.in() == In::accumulator) return accumulator_;
    if (operand.in() == In::temporary) return temporaries_[operand.number()];
    if (operand.in() == In::cell) return {&at_operand<char>(cells_, operand), program_.type, true};
    const SweepArray& array = program_.arrays[operand.number()];
    return read({array.data, array.stride}, array.dtype, tile, room);
  }

  void reduce(const SweepStep& step, const TileValues (&values)[3], Index count) {
    const DType dtype = promote(values[0].dtype, values[step.arity - 1].dtype);
    const void* first = as_type(dtype, values[0], count, converted_[0]);
    const void* second = step.arity > 1 ? as_type(dtype, values[1], count, converted_[1]) : first;
    const Reduction reduction = program_.totals[step.result.number()].reduction();
    Partial& partial = partials[step.result.number()];
    partial = reduction.combine(partial, simd().reduce(reduction, dtype, first, second, count));
    if (step.operands[0].in() != In::accumulator) reduced_ = step.operands[0];
  }

  void compute(const SweepStep& step, const TileValues (&values)[3], const Tile& tile) {
    const Index count = tile.size();
    const DType dtype = step.action == SweepAction::function ? step.type : program_.type;
    const SweepArray* array =
        step.result.in() == In::array ? &program_.arrays[step.result.number()] : nullptr;
    const bool is_temporary = step.result.in() == In::temporary;
    void* out = array != nullptr && array->dtype == dtype
                    ? in_place({array->data, array->stride}, dtype, tile)
                    : nullptr;
    if (out == nullptr) out = is_temporary ? &temporary_rooms_[step.result.number()] : &accumulator_room_;
    const auto operand = [&](int k) { return as_type(dtype, values[k], count, converted_[k]); };
    if (step.action == SweepAction::function) {
      const void* first = operand(0);
      const void* const operands[3] = {first, step.arity > 1 ? operand(1) : first,
                                       step.arity > 2 ? operand(2) : first};
      simd().apply(step.op, dtype, operands, count, out);
    } else {
      const double sign = step.action == SweepAction::add_scaled ? 1 : -1;
      const TileValues& factor = values[1];
      // The scaled term goes first, which changes no bit of a sum of two.
      const WeightedSum sum{
          2,
          factor.is_uniform ? -1 : 1,
          {{1, 0}, factor.is_uniform ? nullptr : operand(1)},
          {{sign * (factor.is_uniform ? factor.number() : Complex<double>{1, 0}), operand(2)},
           {{1, 0}, operand(0)}}};
      simd().weighted_sum(dtype, sum, count, out);
    }
    accumulator_ = {out, dtype};
    reduced_ = SweepOperand::of(In::accumulator, 0);
    if (is_temporary) temporaries_[step.result.number()] = accumulator_;
    if (array != nullptr)
      write({array->data, array->stride}, array->dtype, tile,
            as_type(array->dtype, accumulator_, count, converted_[0]));
  }

  const Sweep& program_;
  char* cells_;
  SweepOperand reduced_{};  // A reduction leaves its first operand in the accumulator.
  TileValues accumulator_;
  TileValues temporaries_[Sweep::most_temporaries];
  TileRoom fetched_[3];
  TileRoom converted_[3];
  TileRoom accumulator_room_;
  TileRoom temporary_rooms_[Sweep::most_temporaries];
};

}  // namespace

void CpuPasses::sweep(const Sweep& program, const Workspace& /*workspace*/) {
  ++device().counters.launches;
  std::array<CellValue, decltype(program.cells)::capacity> values;
  auto* cells = reinterpret_cast<char*>(values.data());
  for (int k = 0; k < program.cells.count; ++k) load_cell(program.cells[k], values.at(k));
  const bool as_gpu = device().info().is_gpu;
  run_steps_on_cells(program, 0, program.first_on_vectors, cells, as_gpu);

  const Tiling tiling({program.size, 1});
  TaskPartials totals[most_totals];
  share_tasks(tiling.tasks(), [&](Index task, int /*thread*/) {
    TileSweep steps(program, cells);
    tiling.each_tile(task, [&](const Tile& tile) {
      as_gpu ? sweep_as_gpu(program, tile, cells, steps.partials) : steps.run(tile);
    });
    for (int k = 0; k < program.totals.count; ++k) totals[k].set(task, steps.partials[k]);
  });
  for (int k = 0; k < program.totals.count; ++k)
    finish_total(program.totals[k], totals[k].total(program.totals[k].reduction(), tiling.tasks()), cells);

  run_steps_on_cells(program, program.first_after, program.steps.count, cells, as_gpu);
  for (int k = 0; k < program.cells.count; ++k) store_cell(program.cells[k], values.at(k));
}

}  // namespace lacuna::detail
