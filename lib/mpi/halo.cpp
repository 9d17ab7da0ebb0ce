#include "mpi/halo.hpp"

#include "device/pinned.hpp"
#include "dynamic/vectors.hpp"

namespace lacuna::detail {

void Halo::Side::allocate() {
  Device& device = current_device();
  const QueueLock lock(device);
  const Index largest_element = size_of(DType::c128);
  buffer = device.allocate(count, largest_element);
  // An MPI that claims to take a GPU's memory may not, and CUDA can't share a pool's between processes.
  pinned = pinned_memory(device, count * largest_element);
}

AnyVector Halo::Side::vector(DType dtype) const {
  return AnyVector(std::make_shared<DenseState>(
      DenseState{buffer, buffer->data(), count, 1, 1, 1, dtype, Layout::row_major, true}));
}

char* Halo::Side::for_mpi() const { return pinned ? pinned.get() : static_cast<char*>(buffer->data()); }

Halo::Halo(PartitionPtr partition, std::vector<Index> ghosts)
    : partition_(std::move(partition)), ghosts_(std::move(ghosts)) {
  Communicator::Mail wishes;
  for (const Index ghost : ghosts_) {
    const int owner = partition_->owner(ghost);
    if (!wishes.contains(owner)) inward_.neighbours.push_back({owner, inward_.count, 0});
    pack(wishes[owner], ghost - partition_->starts[owner]);
    ++inward_.neighbours.back().count;
    ++inward_.count;
  }
  for (const auto& [rank, wish] : partition_->communicator->exchange(std::move(wishes))) {
    outward_.neighbours.push_back({rank, std::ssize(shared_), std::ssize(wish) / Index{sizeof(Index)}});
    for (std::string_view rest = wish; !rest.empty();) shared_.push_back(unpack<Index>(rest));
  }
  outward_.count = std::ssize(shared_);
  shared_selection_ = selection_of(Selector(shared_));
  inward_.allocate();
  outward_.allocate();
}

void Halo::transfer(const Side& from, const Side& to, DType dtype, const std::function<void()>& meanwhile) {
  Communicator& communicator = *partition_->communicator;
  communicator.agree();
  ++communicator.traffic.halo_exchanges;
  if (from.count + to.count == 0) return meanwhile();
  Device& device = from.buffer->device();
  const Index bytes = size_of(dtype);
  {
    const QueueLock lock(device);
    device.require_not_capturing("send messages");
    if (from.pinned) device.copy(from.pinned.get(), from.buffer->data(), from.count * bytes);
    device.wait();  // Also for whatever still reads the last exchange's values.
  }
  Communicator::Messages messages(communicator);
  for (const auto& [rank, first, count] : to.neighbours)
    messages.receive(rank, to.for_mpi() + first * bytes, count * bytes);
  for (const auto& [rank, first, count] : from.neighbours)
    messages.send(rank, from.for_mpi() + first * bytes, count * bytes);
  meanwhile();
  messages.wait();
  const QueueLock lock(device);
  if (to.pinned) device.copy(to.buffer->data(), to.pinned.get(), to.count * bytes);
}

AnyVector Halo::fetch(const AnyVector& own, const std::function<void()>& meanwhile) {
  if (outward_.count > 0) outward_.vector(own.dtype()) = select(own, rows_only(shared_selection_));
  transfer(outward_, inward_, own.dtype(), meanwhile);
  return inward_.vector(own.dtype());
}

void Halo::add_to_owners(const AnyExpression& values, const AnyVector& sums,
                         const std::function<void()>& meanwhile) {
  if (inward_.count > 0) inward_.vector(sums.dtype()) = values;
  transfer(inward_, outward_, sums.dtype(), meanwhile);
  if (outward_.count > 0)
    evaluate_selected(TreeOf(outward_.vector(sums.dtype())), sums.state(), rows_only(shared_selection_),
                      Combine::add);
}

AnyVector Halo::extended(const AnyVector& own) {
  return vector_of({Op::concat, {own, fetch(own)}}, own.state()->rows + inward_.count);
}

}  // namespace lacuna::detail
