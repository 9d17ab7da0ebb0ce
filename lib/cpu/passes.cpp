// Passes on the CPU. Threads take chunks: they compute a chunk's products, and then run the epilogue on it.
#include <algorithm>
#include <array>
#include <exception>

#include "core/builtin_epilogue.hpp"
#include "cpu/cpu_backend.hpp"
#include "lacuna/kernels/sliced_rows.hpp"
#include "portable/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

// Whole windows, so that a chunk has all rows of its slices. It is fixed, so sums don't depend on the
// threads.
constexpr Index chunk_size = 4 * Index{SlicedView::window};

template <class V, class X>
void multiply(const Spmv& product, const HostChunk& chunk, X* products) {
  const X* x = static_cast<const X*>(product.x);
  const SlicedView& sliced = product.sliced;
  if (sliced.slices == nullptr) {
    for (Index row = chunk.begin; row < chunk.end; ++row) {
      X sum{};
      const Index end = product.csr.offsets[row + 1];
      for (Index entry = product.csr.offsets[row]; entry < end; ++entry)
        sum = multiply_add(product.values.load<V>(entry), x[product.csr.columns[entry]], sum);
      products[row - chunk.begin] = sum;
    }
    return;
  }
  const auto gather = [&](int column) {
    return Gather<X>{x}(column < -1 ? static_cast<int>(sliced.hot_columns[~column - 1]) : column);
  };
  for (Index number = chunk.begin / warp_lanes; number * warp_lanes < chunk.end; ++number) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      const LaneRow mine = row_of_lane(sliced, sliced.slices[number], number, lane);
      if (mine.row >= 0)
        products[mine.row - chunk.begin] =
            sum_sliced_row<1, V>(product, sliced.slices[number], lane, mine, gather);
    }
  }
  Index piece =
      partition_point(0, sliced.chunk_count, [&](Index i) { return sliced.chunks[i].row < chunk.begin; });
  for (; piece < sliced.chunk_count && sliced.chunks[piece].row < chunk.end; ++piece) {
    const RowChunk part = sliced.chunks[piece];
    X& sum = products[part.row - chunk.begin];
    if (part.number == 0) sum = X{};
    for (int lane = 0; lane < warp_lanes; ++lane)
      sum = sum + sum_chunk_lane<1, V>(product, part, product.csr.length(part.row), lane, gather);
  }
}

/// It searches the row's window, so it only serves to run a GPU's plans on the CPU.
template <class V, class X>
X sliced_element(const Spmm& product, Position at) {
  for (Index place = at.row - at.row % SlicedView::window;; ++place) {
    const Slice& slice = product.sliced.slices[place / warp_lanes];
    const int lane = static_cast<int>(place % warp_lanes);
    const LaneRow mine = row_of_lane(product.sliced, slice, place / warp_lanes, lane);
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

void run_pass(const Pass& pass, DType product_type,
              const std::function<Partial(const HostChunk&)>& finish_one) {
  const Reduction& reduction = pass.sink.reduction;
  const Index size = pass.extent.size();
  const Index chunks = ceil_div(size, chunk_size);
  const bool has_product = pass.has_product();
  std::vector<Partial> partials(static_cast<std::size_t>(reduction.op == ReduceOp::none ? 0 : chunks));
  std::exception_ptr thrown;
#pragma omp parallel for schedule(guided) if (chunks > (has_product ? 1 : 16))
  for (Index number = 0; number < chunks; ++number) {
    std::array<Complex<double>, chunk_size> products;
    const HostChunk chunk{pass.extent, number * chunk_size, lesser(size, (number + 1) * chunk_size),
                          has_product ? products.data() : nullptr};
    multiply_chunk(pass, product_type, chunk, products.data());
    try {
      const Partial partial = finish_one(chunk);
      if (!partials.empty()) partials[static_cast<std::size_t>(number)] = partial;
    } catch (...) {  // A user's functor may throw, and nothing may leave a parallel loop.
#pragma omp critical(lacuna_thrown)
      thrown = std::current_exception();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
  if (reduction.op == ReduceOp::none) return;
  Partial total = reduction.identity();
  for (const Partial& partial : partials) total = reduction.combine(total, partial);
  reduction.store(total);
}

template <class Epilogue>
void run_epilogue(const Pass& pass, const Epilogue& epilogue) {
  run_pass(pass, pass.dtype, [&](const HostChunk& chunk) { return finish_chunk(epilogue, chunk); });
}

}  // namespace

Task CpuBackend::linear(const Pass& pass, const LinearTerms& terms) {
  return counted([=] {
    dispatch(pass.dtype, [&]<class T>(T) { run_epilogue(pass, LinearEpilogue<T>{terms, pass.sink}); });
  });
}

Task CpuBackend::plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                              const Lookup& sparse) {
  const Strided& array = pass.sink.array;
  const DenseState out{
      {}, array.data, pass.extent.rows, pass.extent.cols, array.row_stride, array.col_stride, pass.dtype};
  return in_sequence({linear(pass, terms), [=, &cpu = device()] { add_entries(cpu, out, weight, sparse); }});
}

Task CpuBackend::map(const Pass& pass, const MapFunction& function) {
  return counted([=] {
    if (!function.compiled)
      return with_builtin_epilogue(pass, function,
                                   [&](const auto& epilogue) { run_epilogue(pass, epilogue); });
    const CompiledMap& compiled = *function.compiled;
    const MapCall call{function.inputs.data(), pass.has_product(), function.alpha, pass.sink};
    run_pass(pass, compiled.product_type,
             [&](const HostChunk& chunk) { return compiled.on_host(compiled.formula.get(), call, chunk); });
  });
}

}  // namespace lacuna::detail
