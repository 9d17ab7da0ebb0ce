#pragma once

#include "backend/backend.hpp"

namespace lacuna::detail {

/// What the CPU's families of kernels share.
class OnCpu {
 public:
  explicit OnCpu(Device& device) : device_(device) {}

 protected:
  Device& device() const { return device_; }

  /// Counts the work as one launch, so that tests of launch counts mean the same on both back ends.
  template <class Work>
  Task counted(Work work) {
    return [&counters = device_.counters, work = std::move(work)] {
      ++counters.launches;
      work();
    };
  }

 private:
  Device& device_;
};

class CpuPasses final : public PassKernels, OnCpu {
 public:
  using OnCpu::OnCpu;

  Workspace workspace_for(const Pass& pass) override;
  void linear(const Pass& pass, const LinearTerms& terms, const Workspace& workspace) override;
  void map(const Pass& pass, const MapFunction& function, const Workspace& workspace) override;
  void plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                    const Lookup& sparse) override;
  void sweep(const Sweep& program, const Workspace& workspace) override;
  void resident(const ResidentLoop& program) override;
};

class CpuProducts final : public ProductKernels, OnCpu {
 public:
  using OnCpu::OnCpu;

  Task vendor_product(const VendorProduct& product) override;
  Task sampled_product(const SampledProduct& product) override;
  SymbolicResult product_pattern_within(const CsrView& left, const CsrView& right, DType dtype,
                                        Index longest_left_row) override;
  Task product_values(const SparseProduct& job) override;
  void vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) override;
};

class CpuBlocks final : public BlockKernels, OnCpu {
 public:
  using OnCpu::OnCpu;

  Task solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides) override;
  Task factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                     const BatchFactors& factors) override;
  Task apply_factors(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides) override;
  Task side_by_side(std::vector<Task> tasks) override { return in_sequence(std::move(tasks)); }
};

}  // namespace lacuna::detail
