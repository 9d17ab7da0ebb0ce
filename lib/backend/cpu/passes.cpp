// Passes on the CPU. For each tile, a thread computes the products, then the epilogue, and then the
// reduction.
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/csr_product.hpp"
#include "backend/cpu/formula.hpp"
#include "backend/cpu/gpu_model.hpp"
#include "base/message.hpp"
#include "base/overloaded.hpp"
#include "lacuna/kernels/sliced_rows.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

/// Slow, since it searches the row's window. It only serves to test a GPU's plans on the CPU.
template <class V, class X>
X sliced_element(const Spmm& product, Position at) {
  for (Index position = at.row - at.row % SlicedView::window;; ++position) {
    const Slice& slice = product.sliced.slices[position / warp_lanes];
    const int lane = static_cast<int>(position % warp_lanes);
    const LaneRow mine = row_of_lane(product.sliced, slice, position / warp_lanes, lane);
    if (mine.row != at.row) continue;
    return sum_sliced_row<1, V>(product, slice, lane, mine, [&](int column) {
      return column >= 0 ? product.right.load<X>({column, at.col}) : X{};
    });
  }
}

void multiply(const Pass& pass, DType dtype, const Tile& tile, void* out) {
  const RowRun rows{tile.first.row, tile.first.row + tile.extent.rows, dtype, out};
  const auto plainly = [&](DType matrix_type, auto work) {
    dispatch_product(matrix_type, dtype, [&]<class V, class X>(V, X) { work(V{}, static_cast<X*>(out)); });
  };
  if (const auto* spmv = std::get_if<Spmv>(&pass.product)) {
    if (csr_product(*spmv, rows) || simd().spmv(*spmv, rows)) return;
    plainly(spmv->matrix_type, [&]<class V>(V, auto* products) {
      spmv->visit([&](const auto& own) { multiply_rows<V>(own, rows.begin, rows.end, products); });
    });
  } else if (const auto* spmm = std::get_if<Spmm>(&pass.product)) {
    if (spmm->sliced.slices == nullptr) return simd().spmm(*spmm, rows, tile.first.col, tile.extent.cols);
    plainly(spmm->matrix_type, [&]<class V, class X>(V, X* products) {
      for (Index i = 0; i < tile.size(); ++i) products[i] = sliced_element<V, X>(*spmm, tile.at(i));
    });
  } else if (const auto* blocks = std::get_if<BlockProduct>(&pass.product)) {
    plainly(blocks->matrix_type, [&]<class V, class X>(V, X* products) {
      for (Index i = 0; i < tile.size(); ++i) products[i] = blocks->element<V, X>(tile.at(i));
    });
  }
}

Tiling tiling_of(const Pass& pass) {
  return std::visit(
      Overloaded{
          [&](std::monostate) { return Tiling(pass.extent); },
          [&](const BlockProduct& product) {
            return Tiling(pass.extent).weighted(pass.extent.rows / greater<Index>(product.index.count, 1));
          },
          [&](const Spmv& product) {
            return std::visit(
                [&]<class View>(const View& view) {
                  // Slices need whole windows. CSR gets the same tasks, and so the same sums, unless its rows
                  // are long.
                  const bool takes_windows = std::derived_from<View, SlicedMatrix> ||
                                             view.csr.nnz < SlicedView::window * view.csr.rows;
                  return Tiling(pass.extent, 1, view.csr, takes_windows ? SlicedView::window : 1);
                },
                product.matrix);
          },
          [&](const Spmm& product) {
            // An array that lies by columns is taken in long pieces of a few.
            const Index cols = product.right.col_stride != 1                         ? 4
                               : pass.extent.by_columns || pass.extent.mixed_layouts ? 32
                                                                                     : Tile::capacity;
            return Tiling(pass.extent, cols, product.csr, 1);
          }},
      pass.product);
}

/// run_task(task) returns the task's share of the reduction.
template <class RunTask>
void run_pass(const Pass& pass, const Tiling& tiling, RunTask run_task) {
  const Reduction& reduction = pass.sink.reduction;
  TaskPartials partials;
  share_tasks(tiling.tasks(), [&](Index task, int /*thread*/) { partials.set(task, run_task(task)); });
  if (reduction.op != ReduceOp::none) reduction.store(partials.total(reduction, tiling.tasks()));
}

/// Stores a task's tiles and reduces them.
class TileSink {
 public:
  explicit TileSink(const Pass& pass) : pass_(pass), partial_(pass.sink.reduction.identity()) {}

  /// Where values are best computed.
  void* place(const Tile& tile) {
    void* there = in_place(pass_.sink.array, pass_.dtype, tile);
    return there != nullptr ? there : &own_;
  }

  void put(const Tile& tile, const TileValues& given) {
    const DType dtype = pass_.dtype;
    const Reduction& reduction = pass_.sink.reduction;
    const void* values = as_type(dtype, given, tile.size(), own_);
    if (pass_.sink.array.data != nullptr) write(pass_.sink.array, dtype, tile, values);
    if (reduction.op == ReduceOp::none) return;
    const void* others =
        reduction.partner.data == nullptr
            ? values
            : as_type(dtype, read(reduction.partner, dtype, tile, partner_), tile.size(), partner_);
    partial_ = reduction.combine(partial_, simd().reduce(reduction, dtype, values, others, tile.size()));
  }

  void add_dot(const Tile& tile, const void* values, const void* others) {
    const Reduction dot{ReduceOp::dot};
    partial_ = dot.combine(partial_, simd().reduce(dot, pass_.dtype, values, others, tile.size()));
  }

  const Partial& partial() const { return partial_; }

 private:
  const Pass& pass_;
  Partial partial_;
  TileRoom own_;
  TileRoom partner_;
};

Complex<double> value_of(const Multiplier& weight, DType dtype) {
  return dispatch(dtype, [&]<class T>(T) { return convert<Complex<double>>(weight.as<T>()); });
}

/// The weights, with the product as the first term. Each tile has its own values.
WeightedSum weights_of(const LinearTerms& terms, DType dtype) {
  WeightedSum sum;
  if (terms.has_product) sum.terms[sum.count++].weight = value_of(terms.alpha, dtype);
  if (terms.has_scale) sum.scaled_count = sum.count + terms.scaled_count;
  sum.scale = {value_of(terms.scale.weight, dtype), nullptr};
  for (int k = 0; k < terms.count; ++k)
    sum.terms[sum.count++].weight = value_of(terms.terms[k].weight, dtype);
  return sum;
}

Partial run_linear(const Pass& pass, const LinearTerms& terms, WeightedSum sum, const Tiling& tiling,
                   Index task) {
  const Complex<double> one{1, 0};
  const bool has_one_term = sum.count == 1 && sum.terms[0].weight == one;
  const bool is_copy = has_one_term && !terms.has_scale;
  // In double precision, a sum of products has the bits of a dot product, which reads both arrays at once.
  const bool is_dot = has_one_term && sum.scaled_count == 1 && sum.scale.weight == one &&
                      pass.dtype == DType::f64 && pass.sink.reduction.op == ReduceOp::sum &&
                      pass.sink.array.data == nullptr;
  TileSink sink(pass);
  TileRoom rooms[LinearTerms::capacity + 2];
  tiling.each_tile(task, [&](const Tile& tile) {
    const auto values_of = [&](const Strided& array, TileRoom& room) {
      return array.data != nullptr
                 ? as_type(pass.dtype, read(array, pass.dtype, tile, room), tile.size(), room)
                 : nullptr;
    };
    void* out = sink.place(tile);
    int next = 0;
    if (terms.has_product) {
      void* products = is_copy ? out : rooms;
      multiply(pass, pass.dtype, tile, products);
      sum.terms[next++].values = products;
    }
    for (int k = 0; k < terms.count; ++k, ++next)
      sum.terms[next].values = values_of(terms.terms[k].array, rooms[next]);
    if (is_copy && sum.terms[0].values != nullptr) return sink.put(tile, {sum.terms[0].values, pass.dtype});
    if (terms.has_scale) sum.scale.values = values_of(terms.scale.array, rooms[next]);
    if (is_dot && sum.terms[0].values != nullptr && sum.scale.values != nullptr)
      return sink.add_dot(tile, sum.terms[0].values, sum.scale.values);
    simd().weighted_sum(pass.dtype, sum, tile.size(), out);
    sink.put(tile, {out, pass.dtype});
  });
  return sink.partial();
}

Partial run_formula(const Pass& pass, const MapFunction& function, const Tiling& tiling, Index task) {
  const DType dtype = function.compute_type;
  TileSink sink(pass);
  TileFormula formula(function);
  TileRoom products;
  const WeightedSum scaling{1, -1, {}, {{value_of(function.alpha, dtype), &products}}};
  tiling.each_tile(task, [&](const Tile& tile) {
    if (pass.has_product()) {
      multiply(pass, dtype, tile, &products);
      simd().weighted_sum(dtype, scaling, tile.size(), &products);
    }
    sink.put(tile, formula.evaluate(tile, &products, pass.dtype, sink.place(tile)));
  });
  return sink.partial();
}

/// For an epilogue with a sink of its own. finish(tile, products) returns the tile's share of the reduction.
template <class Finish>
void run_epilogue(const Pass& pass, const Tiling& tiling, DType product_type, Finish finish) {
  run_pass(pass, tiling, [&](Index task) {
    Partial partial = pass.sink.reduction.identity();
    TileRoom products;
    tiling.each_tile(task, [&](const Tile& tile) {
      multiply(pass, product_type, tile, &products);
      partial = pass.sink.reduction.combine(partial, finish(tile, pass.has_product() ? &products : nullptr));
    });
    return partial;
  });
}

/// The user's file takes runs of the pass's own order, which tiles are unless they suit mixed layouts.
void run_compiled(const Pass& pass, const MapFunction& function) {
  const CompiledMap& compiled = *function.compiled;
  const MapCall call{function.inputs.data(), function.alpha, pass.sink};
  const Extent& extent = pass.extent;
  const Tiling tiling =
      pass.has_product() ? tiling_of(pass) : Tiling({extent.rows, extent.cols, extent.by_columns});
  run_epilogue(pass, tiling, compiled.product_type, [&](const Tile& tile, const void* products) {
    const auto [row, col] = tile.first;
    const Index begin = extent.by_columns ? col * extent.rows + row : row * extent.cols + col;
    return compiled.on_host(compiled.formula.get(), call, {extent, begin, begin + tile.size(), products});
  });
}

template <class Epilogue>
void run_as_gpu(const Pass& pass, const Epilogue& epilogue, DType product_type) {
  run_epilogue(pass, tiling_of(pass), product_type, [&](const Tile& tile, const void* products) {
    return finish_as_gpu(pass, epilogue, tile, products);
  });
}

}  // namespace

/// Where the CPU runs a GPU's plan, it refuses what that GPU would have no shared memory for.
Workspace CpuPasses::workspace_for(const Pass& pass) {
  const auto* product = std::get_if<Spmv>(&pass.product);
  if (product == nullptr) return {};
  product->visit([&](const auto& own) {
    if constexpr (requires { own.sliced.hot_count; }) {
      const Index bytes = own.sliced.hot_count * size_of(pass.dtype);
      if (bytes > device().info().shared_bytes_per_block)
        fail<DeviceError>("the plan needs ", bytes, " bytes of shared memory, which ", device().info().name,
                          " lacks");
    }
  });
  return {};
}

void CpuPasses::linear(const Pass& pass, const LinearTerms& terms, const Workspace& /*workspace*/) {
  ++device().counters.launches;
  if (device().info().is_gpu) return run_as_gpu(pass, terms, pass.dtype);
  const Tiling tiling = tiling_of(pass);
  const WeightedSum sum = weights_of(terms, pass.dtype);
  run_pass(pass, tiling, [&](Index task) { return run_linear(pass, terms, sum, tiling, task); });
}

void CpuPasses::plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                             const Lookup& sparse) {
  const Strided& array = pass.sink.array;
  linear(pass, terms, {});
  add_entries(
      device(),
      {{}, array.data, pass.extent.rows, pass.extent.cols, array.row_stride, array.col_stride, pass.dtype},
      weight, sparse);
}

void CpuPasses::map(const Pass& pass, const MapFunction& function, const Workspace& /*workspace*/) {
  ++device().counters.launches;
  if (function.compiled && !function.computed) return run_compiled(pass, function);
  if (device().info().is_gpu) return run_as_gpu(pass, function, function.compute_type);
  const Tiling tiling = tiling_of(pass);
  run_pass(pass, tiling, [&](Index task) { return run_formula(pass, function, tiling, task); });
}

}  // namespace lacuna::detail
