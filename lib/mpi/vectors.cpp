#include "mpi/vectors.hpp"

#include "base/message.hpp"
#include "device/pinned.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

using WideNumber = std::complex<double>;

WideNumber reduced_over_ranks(const PartitionState& partition, const Tree& tree, ReduceOp op, DType dtype) {
  RankPart part{op, op == ReduceOp::max ? -HUGE_VAL : op == ReduceOp::min ? HUGE_VAL : 0};
  // Without any elements, every rank gives the usual answer or error.
  if (tree.root().rows > 0 || partition.total() == 0) {
    const DensePtr own = reduce(tree, op, promote(dtype, DType::f64));
    part.value = is_complex(dtype) ? read_element<WideNumber>(*own, 0, 0) : read_element<double>(*own, 0, 0);
  } else {
    evaluate(tree, dense_shape(tree.root().dtype, 0, 1));  // Its products still take part in exchanges.
  }
  partition.communicator->combine({&part, 1});
  return part.value;
}

}  // namespace

void DistributedInnerProduct::combine(std::span<const Part> parts) const {
  Device& device = current_device();
  const QueueLock lock(device);
  if (device.is_cuda() && staged_parts_ < parts.size()) {
    device.wait();
    staging_ = pinned_memory(device, 2 * std::ssize(parts) * Index{sizeof(WideNumber)});
    staged_parts_ = 2 * parts.size();
  }
  const auto on_host = [&](std::size_t k) {
    return staging_ ? staging_.get() + k * sizeof(WideNumber) : parts[k].value->data;
  };
  for (std::size_t k = 0; staging_ && k < parts.size(); ++k)
    device.copy(on_host(k), parts[k].value->data, size_of(parts[k].value->dtype));
  device.wait();
  std::vector<RankPart> numbers(parts.size());
  for (std::size_t k = 0; k < parts.size(); ++k)
    numbers[k] = {parts[k].op,
                  convert<WideNumber>(load_as<Complex<double>>({on_host(k)}, parts[k].value->dtype, {0, 0}))};
  partition_->communicator->combine(numbers);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    store_as({on_host(k)}, parts[k].value->dtype, {0, 0}, convert<Complex<double>>(numbers[k].value));
    if (staging_) device.copy(parts[k].value->data, on_host(k), size_of(parts[k].value->dtype));
  }
}

double DistributedInnerProduct::reduced(ReduceOp op, const AnyExpression& vector) const {
  return reduced_over_ranks(*partition_, TreeOf(vector), op, DType::f64).real();
}

DensePtr reduce_shares(const Partition& partition, const Tree& tree, ReduceOp op, DType result_type) {
  if (partition.ranks() == 1) return reduce(tree, op, result_type);
  return dense_filled(result_type, 1, 1, Layout::row_major,
                      reduced_over_ranks(*state_of(partition), tree, op, result_type));
}

std::string host_bytes(const DenseState& vector) {
  std::string bytes(vector.rows * size_of(vector.dtype), '\0');
  read_dense(vector, Layout::row_major, bytes.data());
  return bytes;
}

AnyVector device_vector(DType dtype, std::string_view bytes) {
  const Index size = std::ssize(bytes) / size_of(dtype);
  return AnyVector(dense_copied(current_device(), dtype, size, 1, Layout::row_major,
                                {std::as_bytes(std::span(bytes)).data(), size}));
}

void require_local_size(const Partition& partition, Index size) {
  partition.together([&] {
    if (size != partition.local_size())
      fail<ShapeError>("DistributedVector: the rank has ", partition.local_size(), " rows, but gives ", size,
                       " values");
  });
}

DensePtr share_of_root(const Partition& partition, const DenseState& whole) {
  const PartitionState& rows = *state_of(partition);
  DensePtr own;
  partition.together([&] {
    Communicator::Mail parts;
    if (partition.rank() == 0) {
      if (whole.rows != rows.total())
        fail<ShapeError>("distribute: the vector has ", whole.rows, " elements, but the partition ",
                         rows.total());
      const std::string bytes = host_bytes(whole);
      for (int rank = 0; rank < partition.ranks(); ++rank)
        parts[rank] = bytes.substr(rows.starts[rank] * size_of(whole.dtype),
                                   (rows.starts[rank + 1] - rows.starts[rank]) * size_of(whole.dtype));
    }
    own = device_vector(whole.dtype, rows.communicator->exchange(std::move(parts))[0]).state();
  });
  return own;
}

DensePtr whole_at_root(const DistributedVectorState& share) {
  const Partition partition(share.partition);
  check_dimensions("gather", partition.size(), 1);
  DensePtr whole;
  partition.together([&] {
    std::string bytes;
    for (const auto& [rank, part] : share.partition->communicator->exchange({{0, host_bytes(*share.local)}}))
      bytes += part;
    whole = device_vector(share.local->dtype, bytes).state();
  });
  return whole;
}

}  // namespace lacuna::detail
