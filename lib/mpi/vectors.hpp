#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/mpi/vector.hpp"
#include "mpi/partition.hpp"
#include "solve/system/inner_product.hpp"

namespace lacuna::detail {

/// Reduces over all ranks' parts of the vectors of one partition.
class DistributedInnerProduct final : public InnerProduct {
 public:
  explicit DistributedInnerProduct(PartitionPtr partition) : partition_(std::move(partition)) {}

  bool is_local() const override { return false; }
  Index total_size(Index /*own_size*/) const override { return partition_->total(); }
  void combine(std::span<const Part> parts) const override;
  double combined(ReduceOp op, double own) const override {
    return partition_->communicator->combined(op, own);
  }
  double reduced(ReduceOp op, const AnyExpression& vector) const override;

 private:
  PartitionPtr partition_;
  mutable std::shared_ptr<char> staging_;
  mutable std::size_t staged_parts_ = 0;
};

std::string host_bytes(const DenseState& vector);
AnyVector device_vector(DType dtype, std::string_view bytes);

}  // namespace lacuna::detail
