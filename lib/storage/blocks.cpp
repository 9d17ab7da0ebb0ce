#include "storage/blocks.hpp"

#include <map>

#include "base/message.hpp"
#include "storage/block_factors.hpp"
#include "storage/dense.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {
namespace {

const BlockShapePtr& no_blocks() {
  static const auto* const shape =
      new BlockShapePtr(std::make_shared<BlockShape>());  // Outlives static containers.
  return *shape;
}

/// Copies the running sums and each bin's members to the device, in one buffer.
void upload_tables(Device& device, BlockShape& shape,
                   const std::map<int, std::vector<std::uint32_t>, std::greater<>>& members_by_size) {
  const QueueLock lock(device);
  const Index count = shape.index.count;
  const Index sum_bytes = (count + 1) * Index{sizeof(Index)};
  shape.tables = device.allocate(2 * sum_bytes + count * Index{sizeof(std::uint32_t)}, 1);
  auto* sums = static_cast<Index*>(shape.tables->data());
  device.transfer(sums, shape.host_first_rows.data(), sum_bytes);
  device.transfer(sums + count + 1, shape.host_first_values.data(), sum_bytes);
  shape.index.first_rows = sums;
  shape.index.first_values = sums + count + 1;
  auto* members = reinterpret_cast<std::uint32_t*>(sums + 2 * (count + 1));
  std::vector<std::uint32_t> all_members;
  for (const auto& [size, blocks] : members_by_size) {
    shape.bins.push_back({size, std::ssize(blocks), members + all_members.size()});
    all_members.insert(all_members.end(), blocks.begin(), blocks.end());
  }
  device.transfer(members, all_members.data(), count * Index{sizeof(std::uint32_t)});
}

}  // namespace

BlockShapePtr uniform_blocks(Index count, Index size) {
  if (count < 0 || size < 0 || count > largest_dimension || size > largest_dimension ||
      count * size > largest_dimension) {
    fail<ShapeError>("Blocks: ", count, " blocks of size ", size, " must have from 0 to ", largest_dimension,
                     " rows in all");
  }
  auto shape = std::make_shared<BlockShape>();
  shape->index = {count, size};
  shape->rows = count * size;
  shape->values = count * size * size;
  if (count > 0) shape->bins.push_back({static_cast<int>(size), count});
  return shape;
}

BlockShapePtr mixed_blocks(Device& device, IndexArray sizes) {
  check_dimensions("Blocks", sizes.size, 1);
  auto shape = std::make_shared<BlockShape>();
  shape->host_first_rows.push_back(0);
  shape->host_first_values.push_back(0);
  std::map<int, std::vector<std::uint32_t>, std::greater<>> members_by_size;
  for (const Index size : copy_to_host(device, sizes)) {
    if (size < 0 || size > largest_dimension - shape->rows) {
      fail<ShapeError>("Blocks: block ", shape->index.count, " has the size ", size,
                       ", but sizes must be at least 0 and add up to at most ", largest_dimension);
    }
    members_by_size[static_cast<int>(size)].push_back(static_cast<std::uint32_t>(shape->index.count++));
    shape->host_first_rows.push_back(shape->rows += size);
    shape->host_first_values.push_back(shape->values += size * size);
  }
  if (members_by_size.size() <= 1)
    return uniform_blocks(sizes.size, sizes.size > 0 ? members_by_size.begin()->first : 0);
  upload_tables(device, *shape, members_by_size);
  return shape;
}

BlocksPtr blocks_shape(DType dtype, BlockShapePtr shape, Layout layout) {
  DensePtr values = dense_shape(dtype, shape->values, 1);
  return std::make_shared<BlocksState>(BlocksState{std::move(shape), std::move(values), layout});
}

BlocksPtr blocks_allocated(Device& device, DType dtype, BlockShapePtr shape, Layout layout) {
  BlocksPtr state = blocks_shape(dtype, std::move(shape), layout);
  const QueueLock lock(device);
  allocate(device, *state->values);
  return state;
}

BlocksPtr blocks_copied(Device& device, DType dtype, BlockShapePtr shape, Layout layout, RawValues values) {
  if (values.size != shape->values)
    fail<ShapeError>("Blocks: these ", shape->index.count, " blocks take ", shape->values,
                     " values, but there are ", values.size);
  BlocksPtr state = blocks_allocated(device, dtype, std::move(shape), layout);
  const QueueLock lock(device);
  device.transfer(state->values->data, values.data, values.size * size_of(dtype));
  return state;
}

BlocksPtr blocks_wrapped(Device& device, DType dtype, BlockShapePtr shape, Layout layout, const void* data) {
  BlocksPtr state = blocks_shape(dtype, std::move(shape), layout);
  DenseState& values = *state->values;
  values.buffer = borrow_checked(device, "wrap_blocks", data, values.rows, size_of(dtype));
  values.data = values.buffer->data();
  values.is_view = true;
  return state;
}

BlockIndex device_index(const BlockShape& shape) { return shape.index; }

Index total_rows(const BlockShape& shape) { return shape.rows; }

DensePtr block_view(const BlocksState& state, Index k) {
  const BlockIndex index = state.shape->host_index();
  if (k < 0 || k >= index.count)
    fail<IndexError>("block index ", k, " is outside the ", index.count, " blocks");
  DensePtr view = dense_shape(state.values->dtype, index.size(k), index.size(k), state.layout);
  view->buffer = state.values->buffer;
  view->data = static_cast<char*>(state.values->data) + index.first_value(k) * size_of(view->dtype);
  view->is_view = true;
  return view;
}

void add_buffers(QueueSet& queues, const BlocksState& state) {
  queues.add(state.values->buffer);
  queues.add(state.shape->tables);
}

void add_buffers(QueueSet& queues, const BlockFactors& factors) {
  queues.add(factors.flags.failed);
  queues.add(factors.shape->tables);
  if (factors.sparse) factors.sparse->add_buffers(queues);
  for (const BinFactors& bin : factors.bins) {
    queues.add(bin.lu);
    queues.add(bin.rows.buffer);
  }
}

std::shared_ptr<BlockFactors> no_factors(DType dtype) {
  return std::make_shared<BlockFactors>(BlockFactors{dtype, uniform_blocks(0, 0), {}, {}});
}

void make_empty(BlocksPtr& state, DType dtype) {
  state = blocks_shape(dtype, no_blocks(), Layout::row_major);
}

BlocksPtr empty_like(const BlocksState& state) {
  return blocks_shape(state.values->dtype, no_blocks(), state.layout);
}

void clear_contents(BlocksState& state) noexcept {
  state.shape = no_blocks();
  clear_contents(*state.values);
  state.values->cols = state.values->row_stride = 1;
}

void move_contents(BlocksState& to, BlocksState& from) noexcept {
  if (&to == &from) return;
  std::swap(to, from);
  clear_contents(from);
}

void swap_contents(BlocksState& a, BlocksState& b) noexcept { std::swap(a, b); }

}  // namespace lacuna::detail
