#include "backend/cpu/gpu_model.hpp"

#include "backend/cpu/cpu_backend.hpp"
#include "backend/sweep_steps.hpp"

namespace lacuna::detail {
namespace {

template <class Epilogue>
Partial finish_tile(const Epilogue& epilogue, const Tile& tile, const void* products) {
  using Product = typename Epilogue::Product;
  Partial partial = epilogue.sink.reduction.identity();
  for (Index i = 0; i < tile.size(); ++i)
    finish<true>(epilogue, tile.at(i),
                 products != nullptr ? static_cast<const Product*>(products)[i] : Product{}, partial);
  return partial;
}

/// Runs a resident loop as a GPU would, with the thread blocks taking turns at each step.
template <class T>
class ResidentModel {
 public:
  explicit ResidentModel(const ResidentLoop& program)
      : program_(program),
        memories_(program.blocks, std::vector<CellValue>(program.shared_bytes / sizeof(CellValue) + 1)) {}

  void run() {
    move_all(false);
    for (int number = 0; number < program_.steps.count;) {
      const SweepStep& step = program_.steps[number++];
      if (step.action == SweepAction::product) {
        multiply(step);
      } else if (step.action == SweepAction::combine) {
        combine(step);
      } else if (step.action >= SweepAction::skip_unless) {
        const bool holds = at_operand<double>(memory(0), step.operands[0]) != 0;
        if (holds == (step.action == SweepAction::repeat_if)) number = step.size;
      } else {
        compute(step);
      }
    }
    move_all(true);
  }

 private:
  char* memory(int block) { return reinterpret_cast<char*>(memories_[block].data()); }
  Share share(Index size, int block) const { return {static_cast<int>(size), block, program_.blocks}; }

  void move_all(bool stores) {
    for (int block = 0; block < program_.blocks; ++block) {
      for (int k = 0; k < program_.cells.count; ++k)
        stores ? store_cell(program_.cells[k], memories_[block][k])
               : load_cell(program_.cells[k], memories_[block][k]);
      for (int k = 0; k < program_.arrays.count; ++k)
        move_share<T>(program_.arrays[k], stores, memory(block), share(program_.arrays[k].size, block), 0, 1);
    }
  }

  void compute(const SweepStep& step) {
    for (int block = 0; block < program_.blocks; ++block) {
      const int count = share(step.size, block).count;
      if (step.is_scalar != 0) {
        run_on_cells(step, memory(block), program_.history);
      } else if (step.action != SweepAction::reduce) {
        run_on_share<T>(step, memory(block), count, 0, 1);
      } else {
        const Reduction reduction = program_.totals[step.result.number()].reduction();
        Partial& total = totals_.at(step.result.number());
        total = reduction.combine(block == 0 ? reduction.identity() : total,
                                  reduce_share<T>(step, reduction, memory(block), count, 0, 1));
      }
    }
  }

  void combine(const SweepStep& step) {
    for (int k = step.result.number(); k < step.result.number() + step.size; ++k) {
      for (int block = 0; block < program_.blocks; ++block)
        finish_total(program_.totals[k], totals_.at(k), memory(block));
    }
  }

  void multiply(const SweepStep& step) {
    const ResidentMatrix& matrix = program_.matrices[step.operands[1].number()];
    for (int block = 0; block < program_.blocks && matrix.x == nullptr; ++block) {
      const Share own = share(matrix.csr.cols, block);
      std::copy_n(&at_operand<T>(memory(block), step.operands[0]), own.count,
                  static_cast<T*>(program_.published) + own.first);
    }
    const ShortRowSpmv product{{matrix.csr, matrix.values},
                               matrix.x != nullptr ? matrix.x : program_.published};
    for (int block = 0; block < program_.blocks; ++block) {
      const Share own = share(step.size, block);
      T* result = &at_operand<T>(memory(block), step.result);
      matrix.is_real ? multiply_rows<RealPart<T>>(product, own.first, own.first + own.count, result)
                     : multiply_rows<T>(product, own.first, own.first + own.count, result);
    }
  }

  const ResidentLoop& program_;
  std::vector<std::vector<CellValue>> memories_;
  std::array<Partial, decltype(ResidentLoop::totals)::capacity> totals_{};
};

}  // namespace

Partial finish_as_gpu(const Pass& pass, const LinearTerms& terms, const Tile& tile, const void* products) {
  return dispatch(pass.dtype, [&]<class T>(T) {
    return finish_tile(LinearEpilogue<T>{terms, pass.sink}, tile, products);
  });
}

Partial finish_as_gpu(const Pass& pass, const MapFunction& function, const Tile& tile, const void* products) {
  if (function.has_halves)
    return finish_tile(Interpreter<float, FunctionSet::halves>(pass, function), tile, products);
  return dispatch(function.compute_type, [&]<class T>(T) {
    return function.computed ? finish_tile(ComputingInterpreter<T>(pass, function), tile, products)
                             : finish_tile(Interpreter<T>(pass, function), tile, products);
  });
}

void sweep_as_gpu(const Sweep& program, const Tile& tile, char* cells, Partial* partials) {
  constexpr int together = 4;
  dispatch(program.type, [&]<class T>(T) {
    for (Index done = 0; done < tile.size(); done += together) {
      const VectorRun<1> run{tile.first.row + done,
                             static_cast<int>(lesser<Index>(together, tile.size() - done))};
      sweep_elements<T, together, true>(program, run, cells, *partials, partials);
    }
  });
}

void CpuPasses::resident(const ResidentLoop& program) {
  ++device().counters.launches;
  dispatch(program.type, [&]<class T>(T) { ResidentModel<T>(program).run(); });
}

}  // namespace lacuna::detail
