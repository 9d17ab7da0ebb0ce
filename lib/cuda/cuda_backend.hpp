#pragma once

#include "core/backend.hpp"
#include "cuda/cuda_device.hpp"

namespace lacuna::detail {

class VendorHandles;

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const std::shared_ptr<CudaDevice>& device);
  ~CudaBackend() override;

  Task linear(const Pass& pass, const LinearTerms& terms) override;
  Task plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                    const Lookup& sparse) override;
  Task map(const Pass& pass, const MapFunction& function) override;
  Task vendor_product(const VendorProduct& product) override;
  Task sampled_product(const SampledProduct& product) override;
  Derived product_pattern(const CsrView& left, const CsrView& right, DType dtype) override;
  Task product_values(const SparseProduct& job) override;
  void vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) override;
  Task solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides) override;
  Task factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                     const BatchFactors& factors) override;
  Task apply_factors(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides) override;
  Task whole_cg(const CgState& job, DType dtype) override;
  Task cg_residual(const CgState& job, Index rows, DType dtype) override;
  Task side_by_side(std::vector<Task> tasks) override;

 private:
  struct ScratchMemory;

  /// Null if the pass needs none. Passes on one stream don't overlap, so they all share it.
  std::shared_ptr<const ScratchMemory> scratch_for(const Pass& pass);

  /// A task that calls launch(Launch), which returns its status.
  template <class F>
  Task kernel(const char* doing, std::shared_ptr<const ScratchMemory> scratch, F launch);

  CudaDevice& gpu_;
  std::shared_ptr<const ScratchMemory> scratch_;
  std::unique_ptr<VendorHandles> handles_;
};

// The kernels, each family in its own file.
cudaError_t launch_linear_spmv(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_linear_dense(const Pass& pass, const LinearTerms& terms, const Launch& launch);
/// For a pass without product or reduction, in which only the term with this number has the other layout.
cudaError_t launch_layout_change(const Pass& pass, const LinearTerms& terms, int number,
                                 const Launch& launch);
cudaError_t launch_spmm_by_rows(const Pass& pass, const LinearTerms& terms, void* chunk_sums,
                                const Launch& launch);
cudaError_t launch_spmm_by_blocks(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_spmm_by_tiles(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_spmm_by_slices(const Pass& pass, const LinearTerms& terms, const Launch& launch);
/// Whether launch_spmm_by_tiles has code for sm_90.
bool is_built_for_tensor_cores();
cudaError_t launch_sampled_product(const SampledProduct& job, const Launch& launch);
cudaError_t launch_sparse_product(const SparseProduct& job, const Launch& launch);
cudaError_t launch_record_places(const SparseProduct& job, cudaStream_t stream);
cudaError_t launch_plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                                const Lookup& sparse, const Launch& launch);
cudaError_t launch_cg_residual(const CgState& job, Index rows, DType dtype, const Launch& launch);
cudaError_t launch_builtin(const Pass& pass, const MapFunction& function, const Launch& launch);

/// Solves if `factors` has no memory, and otherwise stores the factors.
template <class T>
cudaError_t launch_register_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                               const BlockSides& sides, const BatchFactors& factors, cudaStream_t stream);
cudaError_t launch_on_chip_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                              const BatchFactors& factors, cudaStream_t stream);

/// The elements of workspace that launch_substitution needs.
Index substitution_workspace(const BlockBatch& batch, const BlockSides& sides);
cudaError_t launch_substitution(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides,
                                void* workspace, cudaStream_t stream);

}  // namespace lacuna::detail
