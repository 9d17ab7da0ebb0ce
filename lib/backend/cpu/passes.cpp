// Passes on the CPU. Threads take chunks: they compute a chunk's products, and then run the epilogue on it.
#include <algorithm>
#include <array>
#include <exception>

#include "backend/cpu/chunks.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/interpreter.hpp"
#include "base/message.hpp"
#include "lacuna/kernels/sliced_rows.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

template <class V, class X>
void multiply(const Spmv& product, const HostChunk& chunk, X* products) {
  product.visit([&](const auto& own) { multiply_rows<V>(own, chunk.begin, chunk.end, products); });
}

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

template <class V, class X, class Product>
void multiply(const Product& product, const HostChunk& chunk, X* products) {
  if constexpr (std::is_same_v<Product, Spmm>) {
    if (product.sliced.slices != nullptr) {
      for (Index i = chunk.begin; i < chunk.end; ++i)
        products[i - chunk.begin] = sliced_element<V, X>(product, chunk.extent.at(i));
      return;
    }
  }
  for (Index i = chunk.begin; i < chunk.end; ++i)
    products[i - chunk.begin] = product.template element<V, X>(chunk.extent.at(i));
}

void multiply_chunk(const Pass& pass, DType product_type, const HostChunk& chunk, void* products) {
  std::visit(
      [&]<class Product>(const Product& product) {
        if constexpr (!std::is_same_v<Product, std::monostate>) {
          dispatch_product(product.matrix_type, product_type, [&]<class V, class X>(V, X) {
            multiply<V, X>(product, chunk, static_cast<X*>(products));
          });
        }
      },
      pass.product);
}

HostChunk chunk_of(const Extent& extent, Index number, const void* products) {
  return {extent, number * chunk_size, lesser(extent.size(), (number + 1) * chunk_size), products};
}

void run_pass(const Pass& pass, DType product_type,
              const std::function<Partial(const HostChunk&)>& finish_one) {
  const Index chunks = ceil_div(pass.extent.size(), chunk_size);
  const bool has_product = pass.has_product();
  ChunkPartials partials(pass.sink.reduction, chunks);
  const auto work = [&](Index number) {
    std::array<Complex<double>, chunk_size> products;
    const HostChunk chunk = chunk_of(pass.extent, number, has_product ? products.data() : nullptr);
    multiply_chunk(pass, product_type, chunk, products.data());
    partials.set(number, finish_one(chunk));
  };
  each_chunk(chunks, chunks > (has_product ? 1 : most_serial_chunks), std::cref(work));
  if (pass.sink.reduction.op != ReduceOp::none) pass.sink.reduction.store(partials.total());
}

template <class Epilogue>
void run_epilogue(const Pass& pass, const Epilogue& epilogue) {
  run_pass(pass, dtype_of<typename Epilogue::Product>,
           [&](const HostChunk& chunk) { return finish_chunk(epilogue, chunk); });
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
  dispatch(pass.dtype, [&]<class T>(T) { run_epilogue(pass, LinearEpilogue<T>{terms, pass.sink}); });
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
  if (function.computed)
    return dispatch(function.compute_type,
                    [&]<class T>(T) { run_epilogue(pass, ComputingInterpreter<T>(pass, function)); });
  if (!function.compiled)
    return dispatch(function.compute_type,
                    [&]<class T>(T) { run_epilogue(pass, Interpreter<T>(pass, function)); });
  const CompiledMap& compiled = *function.compiled;
  const MapCall call{function.inputs.data(), function.alpha, pass.sink};
  run_pass(pass, compiled.product_type,
           [&](const HostChunk& chunk) { return compiled.on_host(compiled.formula.get(), call, chunk); });
}

}  // namespace lacuna::detail
