#include "backend/cuda/cuda_backend.hpp"

#include "backend/block_review.hpp"

#include "backend/cuda/vendor/routines.hpp"

namespace lacuna::detail {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const std::shared_ptr<CudaDevice>& gpu)
      : Backend(gpu), handles_(*gpu), passes_(*gpu), products_(*gpu, handles_), blocks_(*gpu, handles_) {}
  ~CudaBackend() override { handles_.gpu().leave_users_stream(); }

  PassKernels& passes() override { return passes_; }
  ProductKernels& products() override { return products_; }
  BlockKernels& blocks() override { return blocks_; }
  VendorHandles& handles() { return handles_; }

 private:
  VendorHandles handles_;
  CudaPasses passes_;
  CudaProducts products_;
  CudaBlocks blocks_;
};

}  // namespace

VendorHandles& vendor_handles_of(Backend& backend) { return static_cast<CudaBackend&>(backend).handles(); }

std::unique_ptr<Backend> make_cuda_backend(DeviceInfo info, int ordinal, CUstream_st* stream) {
  return std::make_unique<CudaBackend>(std::make_shared<CudaDevice>(std::move(info), ordinal, stream));
}

Task CudaProducts::vendor_product(const VendorProduct& product) {
  return std::holds_alternative<VendorSparse>(product.left) ? cusparse_product(handles_, product)
                                                            : cublas_product(handles_, product);
}

Task CudaProducts::sampled_product(const SampledProduct& product) {
  return kernel_task(gpu_, "launching a sampled product",
                     [=](const Launch& launch) { return launch_sampled_product(product, launch); });
}

Task CudaProducts::product_values(const SparseProduct& job) {
  return kernel_task(gpu_, "launching a sparse product",
                     [=](const Launch& launch) { return launch_sparse_product(job, launch); });
}

void CudaProducts::vendor_sparse_product(SparseState& out, const SparseState& left,
                                         const SparseState& right) {
  cusparse_spgemm(handles_, out, left, right);
}

namespace {

cudaError_t launch_typed_register_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                                     const BlockSides& sides, const BatchFactors& factors,
                                     cudaStream_t stream) {
  return dispatch(batch.dtype,
                  [&]<class T>(T) { return launch_register_lu<T>(batch, matrices, sides, factors, stream); });
}

}  // namespace

Task CudaBlocks::solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                              const BlockSides& sides) {
  return kernel_task(gpu_, "launching a block solve", [=](const Launch& launch) {
    return launch_typed_register_lu(batch, matrices, sides, {}, launch.stream);
  });
}

Task CudaBlocks::factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                               const BatchFactors& factors) {
  const char* doing = "launching a block factorisation";
  if (method == BlockMethod::registers)
    return kernel_task(gpu_, doing, [=](const Launch& launch) {
      return launch_typed_register_lu(batch, matrices, {}, factors, launch.stream);
    });
  const BufferPtr scratch = gpu_.allocate(batch.count * batch.size, review_bytes_per_row);
  const Task factor = method == BlockMethod::thread_block
                          ? kernel_task(gpu_, doing,
                                        [=](const Launch& launch) {
                                          return launch_on_chip_lu(batch, matrices, factors, launch.stream);
                                        })
                          : vendor_lu(handles_, batch, method, matrices, factors);
  return in_sequence({factor, kernel_task(gpu_, doing, [=](const Launch& launch) {
                        return launch_block_review(batch, matrices, factors, scratch->data(), launch.stream);
                      })});
}

Task CudaBlocks::apply_factors(const BlockBatch& batch, const BatchFactors& factors,
                               const BlockSides& sides) {
  const BufferPtr workspace = gpu_.allocate(substitution_workspace(batch, sides), size_of(batch.dtype));
  return kernel_task(gpu_, "launching a block substitution", [=](const Launch& launch) {
    return launch_substitution(batch, factors, sides, workspace->data(), launch.stream);
  });
}

Task CudaBlocks::side_by_side(std::vector<Task> tasks) {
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

}  // namespace lacuna::detail
