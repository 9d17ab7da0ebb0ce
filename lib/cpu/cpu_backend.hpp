#pragma once

#include "core/backend.hpp"

namespace lacuna::detail {

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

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
  Task side_by_side(std::vector<Task> tasks) override { return in_sequence(std::move(tasks)); }

 private:
  /// Counts the work as one launch, so that tests of launch counts mean the same on both back ends.
  template <class Work>
  Task counted(Work work) {
    return [&counters = device().counters, work = std::move(work)] {
      ++counters.launches;
      work();
    };
  }
};

}  // namespace lacuna::detail
