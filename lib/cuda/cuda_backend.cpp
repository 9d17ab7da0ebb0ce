#include "cuda/cuda_backend.hpp"

#include "core/recording.hpp"
#include "cuda/vendor/routines.hpp"
#include "portable/sparse_moves.hpp"

namespace lacuna::detail {

struct CudaBackend::ScratchMemory {
  Index pieces;
  BufferPtr buffer;
  Scratch view;
};

CudaBackend::CudaBackend(const std::shared_ptr<CudaDevice>& device)
    : Backend(device), gpu_(*device), handles_(std::make_unique<VendorHandles>(gpu_)) {}

CudaBackend::~CudaBackend() = default;

std::shared_ptr<const CudaBackend::ScratchMemory> CudaBackend::scratch_for(const Pass& pass) {
  const auto* product = std::get_if<Spmv>(&pass.product);
  const Index needed = product != nullptr ? product->pieces() : 0;
  if (needed == 0 && pass.sink.reduction.op == ReduceOp::none) return nullptr;
  if (scratch_ && scratch_->pieces >= needed) return scratch_;
  const Index pieces = greater<Index>(needed + needed / 2, 4096);
  const Index carry_bytes = 2 * pieces * size_of(DType::c128);
  const Index partial_bytes = (Scratch::most_reducing_blocks + pieces) * Index{sizeof(Partial)};
  const Index arrival_bytes = (1 + pieces) * Index{sizeof(unsigned)};
  BufferPtr buffer = gpu_.allocate(carry_bytes + partial_bytes + arrival_bytes, 1);
  auto* bytes = static_cast<char*>(buffer->data());
  const Scratch view{reinterpret_cast<unsigned*>(bytes + carry_bytes + partial_bytes), bytes,
                     reinterpret_cast<Partial*>(bytes + carry_bytes)};
  gpu_.clear_now(view.arrivals, arrival_bytes);
  return scratch_ = std::make_shared<const ScratchMemory>(ScratchMemory{pieces, std::move(buffer), view});
}

template <class F>
Task CudaBackend::kernel(const char* doing, std::shared_ptr<const ScratchMemory> scratch, F launch) {
  return [&gpu = gpu_, doing, scratch = std::move(scratch), launch = std::move(launch)] {
    ++gpu.counters.launches;
    check(static_cast<cudaError_t>(
              launch(Launch{gpu.stream(), gpu.info().multiprocessors, scratch ? scratch->view : Scratch{},
                            gpu.info().starts_kernels_early})),
          doing);
  };
}

namespace {

/// The one term that runs across the result, in a plain sum.
std::optional<int> only_crossing_term(const Pass& pass, const LinearTerms& terms) {
  constexpr Index least_turned_side = 16;  // That of the narrowest tile.
  if (pass.has_product() || pass.sink.reduction.op != ReduceOp::none || terms.scale.array.data != nullptr ||
      lesser(pass.extent.rows, pass.extent.cols) < least_turned_side)
    return std::nullopt;
  std::optional<int> found;
  for (int k = 0; k < terms.count; ++k) {
    const Strided& array = terms.terms[k].array;
    if (array.data == nullptr || runs_by_columns(array) == pass.extent.by_columns) continue;
    if (found) return std::nullopt;
    found = k;
  }
  return found;
}

}  // namespace

Task CudaBackend::linear(const Pass& pass, const LinearTerms& terms) {
  if (const auto* product = std::get_if<Spmm>(&pass.product)) {
    const BufferPtr chunk_sums = gpu_.allocate(product->chunk_count * pass.extent.cols, size_of(pass.dtype));
    return kernel("launching a sparse times dense product", nullptr, [=](const Launch& launch) {
      const Spmm& spmm = std::get<Spmm>(pass.product);
      if (spmm.sliced.slices != nullptr) return launch_spmm_by_slices(pass, terms, launch);
      if (spmm.method == SpmmMethod::rows)
        return launch_spmm_by_rows(pass, terms, chunk_sums->data(), launch);
      return spmm.method == SpmmMethod::tensor_cores ? launch_spmm_by_tiles(pass, terms, launch)
                                                     : launch_spmm_by_blocks(pass, terms, launch);
    });
  }
  if (const std::optional<int> number = only_crossing_term(pass, terms)) {
    return kernel("launching a change of layout", nullptr,
                  [=](const Launch& launch) { return launch_layout_change(pass, terms, *number, launch); });
  }
  return kernel("launching a linear pass", scratch_for(pass), [=](const Launch& launch) {
    return std::holds_alternative<Spmv>(pass.product) ? launch_linear_spmv(pass, terms, launch)
                                                      : launch_linear_dense(pass, terms, launch);
  });
}

Task CudaBackend::plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                               const Lookup& sparse) {
  return kernel("launching a sparse plus dense sum", nullptr, [=](const Launch& launch) {
    return launch_plus_entries(pass, terms, weight, sparse, launch);
  });
}

Task CudaBackend::map(const Pass& pass, const MapFunction& function) {
  return kernel("launching an element-wise pass", scratch_for(pass), [=](const Launch& launch) -> int {
    if (!function.compiled) return launch_builtin(pass, function, launch);
    const Spmv* product = std::get_if<Spmv>(&pass.product);
    const MapCall call{function.inputs.data(), product != nullptr, function.alpha, pass.sink};
    return function.compiled->on_device(function.compiled->formula.get(), call, pass.extent, product, launch);
  });
}

Task CudaBackend::vendor_product(const VendorProduct& product) {
  return std::holds_alternative<VendorSparse>(product.left) ? cusparse_product(*handles_, product)
                                                            : cublas_product(*handles_, product);
}

Task CudaBackend::sampled_product(const SampledProduct& product) {
  return kernel("launching a sampled product", nullptr,
                [=](const Launch& launch) { return launch_sampled_product(product, launch); });
}

Task CudaBackend::product_values(const SparseProduct& job) {
  return kernel("launching a sparse product", nullptr,
                [=](const Launch& launch) { return launch_sparse_product(job, launch); });
}

void CudaBackend::vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) {
  cusparse_spgemm(*handles_, out, left, right);
}

namespace {

cudaError_t launch_typed_register_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                                     const BlockSides& sides, const BatchFactors& factors,
                                     cudaStream_t stream) {
  return dispatch(batch.dtype,
                  [&]<class T>(T) { return launch_register_lu<T>(batch, matrices, sides, factors, stream); });
}

}  // namespace

Task CudaBackend::solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                               const BlockSides& sides) {
  return kernel("launching a block solve", nullptr, [=](const Launch& launch) {
    return launch_typed_register_lu(batch, matrices, sides, {}, launch.stream);
  });
}

Task CudaBackend::factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                                const BatchFactors& factors) {
  if (method == BlockMethod::vendor_batched || method == BlockMethod::vendor_streams)
    return vendor_lu(*handles_, batch, method, matrices, factors);
  return kernel("launching a block factorisation", nullptr, [=](const Launch& launch) {
    return method == BlockMethod::registers
               ? launch_typed_register_lu(batch, matrices, {}, factors, launch.stream)
               : launch_on_chip_lu(batch, matrices, factors, launch.stream);
  });
}

Task CudaBackend::apply_factors(const BlockBatch& batch, const BatchFactors& factors,
                                const BlockSides& sides) {
  const BufferPtr workspace = gpu_.allocate(substitution_workspace(batch, sides), size_of(batch.dtype));
  return kernel("launching a block substitution", nullptr, [=](const Launch& launch) {
    return launch_substitution(batch, factors, sides, workspace->data(), launch.stream);
  });
}

Task CudaBackend::cg_residual(const CgState& job, Index rows, DType dtype) {
  return kernel("launching CG", scratch_for({dtype, {}, {{}, {ReduceOp::sum}}, {}}),
                [=](const Launch& launch) { return launch_cg_residual(job, rows, dtype, launch); });
}

Task CudaBackend::side_by_side(std::vector<Task> tasks) {
  if (tasks.size() == 1) return std::move(tasks.front());
  return [&gpu = gpu_, tasks = std::move(tasks)] {
    const int streams = static_cast<int>(lesser<std::size_t>(tasks.size(), 4));
    gpu.fork_join(streams, [&](int stream) {
      for (auto i = static_cast<std::size_t>(stream); i < tasks.size();
           i += static_cast<std::size_t>(streams))
        tasks[i]();
    });
  };
}

std::shared_ptr<Backend> make_cuda_backend(int ordinal, CUstream_st* stream, Kernels kernels) {
  return std::make_shared<CudaBackend>(std::make_shared<CudaDevice>(ordinal, stream, kernels));
}

}  // namespace lacuna::detail
