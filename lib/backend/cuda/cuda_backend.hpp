#pragma once

#include "backend/backend.hpp"
#include "device/cuda/cuda_device.hpp"

namespace lacuna::detail {

class VendorHandles;

/// The back end must be a GPU's.
VendorHandles& vendor_handles_of(Backend& backend);

/// Counts a launch, and calls launch(Launch), which returns its status.
template <class F>
void launch_on(CudaDevice& gpu, const char* doing, Scratch scratch, const F& launch) {
  ++gpu.counters.launches;
  scratch.guard = gpu.guard();
  check(static_cast<cudaError_t>(launch(
            Launch{gpu.stream(), gpu.info().multiprocessors, scratch, gpu.info().starts_kernels_early})),
        doing);
}

/// The same as a task, for a kernel without scratch.
template <class F>
Task kernel_task(CudaDevice& gpu, const char* doing, F launch) {
  return [&gpu, doing, launch = std::move(launch)] { launch_on(gpu, doing, {}, launch); };
}

class CudaPasses final : public PassKernels {
 public:
  explicit CudaPasses(CudaDevice& gpu) : gpu_(gpu) {}

  Workspace workspace_for(const Pass& pass) override;
  void linear(const Pass& pass, const LinearTerms& terms, const Workspace& workspace) override;
  void map(const Pass& pass, const MapFunction& function, const Workspace& workspace) override;
  void plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                    const Lookup& sparse) override;
  void sweep(const Sweep& program, const Workspace& workspace) override;
  void resident(const ResidentLoop& program) override;

 private:
  CudaDevice& gpu_;
  // Passes on one stream don't overlap, so they all share this workspace.
  Workspace shared_;
  Index shared_pieces_ = 0;
};

class CudaProducts final : public ProductKernels {
 public:
  CudaProducts(CudaDevice& gpu, VendorHandles& handles) : gpu_(gpu), handles_(handles) {}

  Task vendor_product(const VendorProduct& product) override;
  Task sampled_product(const SampledProduct& product) override;
  SymbolicResult product_pattern_within(const CsrView& left, const CsrView& right, DType dtype,
                                        Index longest_left_row) override;
  Task product_values(const SparseProduct& job) override;
  void vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) override;

 private:
  CudaDevice& gpu_;
  VendorHandles& handles_;
};

class CudaBlocks final : public BlockKernels {
 public:
  CudaBlocks(CudaDevice& gpu, VendorHandles& handles) : gpu_(gpu), handles_(handles) {}

  Task solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides) override;
  Task factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                     const BatchFactors& factors) override;
  Task apply_factors(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides) override;
  Task side_by_side(std::vector<Task> tasks) override;

 private:
  CudaDevice& gpu_;
  VendorHandles& handles_;
};

// The kernels, each family in its own file.
cudaError_t launch_linear_spmv(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_semiring_spmv(const Pass& pass, const MapFunction& function, const Launch& launch);
cudaError_t launch_linear_dense(const Pass& pass, const LinearTerms& terms, const Launch& launch);
/// For a pass without product or reduction, in which only the term with this number has the other layout.
cudaError_t launch_layout_change(const Pass& pass, const LinearTerms& terms, int number,
                                 const Launch& launch);
cudaError_t launch_spmm_by_rows(const Pass& pass, const LinearTerms& terms, void* chunk_sums,
                                const Launch& launch);
/// Whether the matrix is too small to fill the GPU unless each row is shared among many lanes.
bool suits_shared_rows(const Pass& pass, const Launch& launch);
cudaError_t launch_spmm_by_shared_rows(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_spmm_by_blocks(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_spmm_by_tiles(const Pass& pass, const LinearTerms& terms, const Launch& launch);
cudaError_t launch_spmm_by_slices(const Pass& pass, const LinearTerms& terms, const Launch& launch);
/// Whether launch_spmm_by_tiles has code for sm_90.
bool is_built_for_tensor_cores();
cudaError_t launch_sampled_product(const SampledProduct& job, const Launch& launch);
cudaError_t launch_sparse_product(const SparseProduct& job, const Launch& launch);
cudaError_t launch_record_positions(const SparseProduct& job, cudaStream_t stream);
cudaError_t launch_plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                                const Lookup& sparse, const Launch& launch);
cudaError_t launch_sweep(const Sweep& program, const Launch& launch);
cudaError_t launch_resident(const ResidentLoop& program, const Launch& launch);
cudaError_t launch_formula_dense(const Pass& pass, const MapFunction& function, const Launch& launch);
template <class V, class X>
cudaError_t launch_formula_spmv(const Pass& pass, const MapFunction& function, const Launch& launch);

/// Solves if `factors` has no memory, and otherwise stores the factors.
template <class T>
cudaError_t launch_register_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                               const BlockSides& sides, const BatchFactors& factors, cudaStream_t stream);
cudaError_t launch_on_chip_lu(const BlockBatch& batch, const BlockMatrices& matrices,
                              const BatchFactors& factors, cudaStream_t stream);

/// Reviews stored factors whose pivots are in doubt. `scratch` has review_bytes_per_row for each row.
cudaError_t launch_block_review(const BlockBatch& batch, const BlockMatrices& matrices,
                                const BatchFactors& factors, void* scratch, cudaStream_t stream);

/// The elements of workspace that launch_substitution needs.
Index substitution_workspace(const BlockBatch& batch, const BlockSides& sides);
cudaError_t launch_substitution(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides,
                                void* workspace, cudaStream_t stream);

}  // namespace lacuna::detail
