// Builds sparse matrices from users' arrays.
#include "storage/assembly.hpp"
#include "base/message.hpp"
#include "device/for_each.hpp"
#include "storage/index_arrays.hpp"
#include "storage/index_checks.hpp"
#include "storage/masks.hpp"
#include "storage/patterns.hpp"
#include "storage/repeats.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

LACUNA_INLINE Index major_index_of(const IndexView& offsets, Index count, Index entry) {
  return partition_point(0, count, [&](Index major) { return offsets[major + 1] <= entry; });
}

template <class T>
void add_up_runs(Device& device, Index entries, const std::uint32_t* starts, const std::uint32_t* sources,
                 Strided given, T* values) {
  for_each(device, entries, [=] LACUNA_HD(Index entry) {
    const Index first = starts != nullptr ? starts[entry] : entry;
    const Index end = starts != nullptr ? starts[entry + 1] : entry + 1;
    auto sum = in_double(given.load<T>({sources[first], 0}));
    for (Index i = first + 1; i < end; ++i) sum = sum + in_double(given.load<T>({sources[i], 0}));
    values[entry] = convert<T>(sum);
  });
}

BufferPtr stage_values(Device& device, const SparseInput& input) {
  const Index bytes = input.values.size * size_of(input.dtype);
  // std::complex is less aligned than the kernels' type.
  if (reinterpret_cast<std::intptr_t>(input.values.data) % size_of(input.dtype) == 0)
    return device.stage(input.values.data, bytes);
  BufferPtr copy = device.allocate(bytes, 1);
  device.transfer(copy->data(), input.values.data, bytes);
  return copy;
}

Assembly sort_positions(Device& device, Index rows, Index cols, Array<std::uint64_t> keys) {
  const Array<std::uint32_t> sources = device.sort(keys, bits_for(rows) + bits_for(cols));
  const std::uint64_t* key = keys.data();
  const Index count = keys.size;
  const Mask mask = mark(device, count, [=] LACUNA_HD(Index i) { return i == 0 || key[i] != key[i - 1]; });
  const Index entries = total_of(mask.before);
  if (entries == count) return {pattern_from_keys(device, rows, cols, keys), sources, {}};
  const auto distinct = device.array<std::uint64_t>(entries);
  const auto starts = device.array<std::uint32_t>(entries + 1);
  std::uint64_t* kept = distinct.data();
  std::uint32_t* start = starts.data();
  const MaskView firsts = mask.view();
  for_each(device, count + 1, [=] LACUNA_HD(Index i) {
    if (i == count || firsts.has(i)) start[firsts.rank(i)] = static_cast<std::uint32_t>(i);
    if (firsts.has(i)) kept[firsts.rank(i)] = key[i];
  });
  return {pattern_from_keys(device, rows, cols, distinct), sources, starts};
}

SparsePtr with_values(Device& device, const Assembly& assembly, const SparseInput& input) {
  const DensePtr values = dense_shape(input.dtype, assembly.pattern->csr.nnz, 1);
  allocate(device, *values);
  const BufferPtr given = stage_values(device, input);
  assemble_values(device, assembly, *values, {given->data(), 1});
  device.wait();  // The caller may reuse its arrays.
  return make_sparse(assembly.pattern, values);
}

template <class F>
struct KeyOf {
  F position_of;
  int shift;
  LACUNA_HD std::uint64_t operator()(Index i) const {
    const Position at = position_of(i);
    return static_cast<std::uint64_t>(at.row << shift | at.col);
  }
};

template <class F>
Assembly plan_positions(const char* operation, Device& device, const SparseInput& input, Index count,
                        F position_of) {
  require_sortable(operation, count);
  return sort_positions(device, input.rows, input.cols,
                        tabulate<std::uint64_t>(device, count, KeyOf<F>{position_of, bits_for(input.cols)}));
}

template <class F>
SparsePtr assemble(const char* operation, Device& device, const SparseInput& input, F position_of) {
  return with_values(device, plan_positions(operation, device, input, input.values.size, position_of), input);
}

Assembly plan_triplets(const char* operation, Device& device, const SparseInput& input) {
  check_dimensions(operation, input.rows, input.cols);
  if (input.major.size != input.minor.size)
    fail<ShapeError>(operation, ": there are ", input.major.size, " row indices, but ", input.minor.size,
                     " column indices");
  check_value_count(operation, input.major.size, input.values.size);
  const StagedIndices rows(device, input.major, input.base);
  const StagedIndices cols(device, input.minor, input.base);
  check_range(operation, rows, input.major.size, input.rows, "row");
  check_range(operation, cols, input.minor.size, input.cols, "column");
  const IndexView row = rows.view;
  const IndexView col = cols.view;
  return plan_positions(operation, device, input, input.major.size, [=] LACUNA_HD(Index i) {
    return Position{row[i], col[i]};
  });
}

}  // namespace

void assemble_values(Device& device, const Assembly& assembly, const DenseState& out, const Strided& given) {
  dispatch<stored_types>(out.dtype, [&]<class T>(T) {
    add_up_runs(device, out.rows, assembly.starts.data(), assembly.sources.data(), given,
                static_cast<T*>(out.data));
  });
}

std::shared_ptr<const IndicesState> entries_of_positions(Device& device, const Assembly& assembly) {
  const QueueLock lock(device);
  const Index count = assembly.pattern->csr.nnz;
  auto list = std::make_shared<IndicesState>();
  list->values = device.array<std::int32_t>(assembly.sources.size);
  list->largest = count - 1;
  list->ascending = false;
  const std::uint32_t* starts = assembly.starts.data();
  const std::uint32_t* sources = assembly.sources.data();
  std::int32_t* entries = list->values.data();
  for_each(device, count, [=] LACUNA_HD(Index entry) {
    const Index end = starts != nullptr ? starts[entry + 1] : entry + 1;
    for (Index i = starts != nullptr ? starts[entry] : entry; i < end; ++i)
      entries[sources[i]] = static_cast<std::int32_t>(entry);
  });
  return list;
}

AssemblyPtr plan_assembly(Device& device, Index rows, Index cols, IndexArray row_indices,
                          IndexArray col_indices, IndexBase base) {
  const QueueLock lock(device);
  ++device.counters.analyses;
  return std::make_shared<const Assembly>(
      plan_triplets("Assembler", device,
                    {DType::f64, rows, cols, row_indices, col_indices, {nullptr, row_indices.size}, base}));
}

SparsePtr sparse_from_triplets(Device& device, const SparseInput& input) {
  const QueueLock lock(device);
  return with_values(device, plan_triplets("from_triplets", device, input), input);
}

SparsePtr sparse_from_csr(Device& device, const SparseInput& input) {
  const char* operation = "from_csr";
  const Index rows = input.rows;
  const Index nnz = input.minor.size;
  check_dimensions(operation, rows, input.cols);
  check_value_count(operation, nnz, input.values.size);
  const QueueLock lock(device);
  const Compressed arrays = stage_compressed(operation, device, input, {rows, input.cols, "row", "column"});
  const IndexView given = arrays.offsets.view;
  const IndexView col = arrays.indices.view;
  if (first_unsorted(device, arrays, rows, nnz) >= 0) {
    return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
      return Position{major_index_of(given, rows, i), col[i]};
    });
  }
  const PatternBuilder builder(device, rows, input.cols, nnz);
  const OffsetWriter offsets = builder.offsets();
  for_each(device, rows + 1, [=] LACUNA_HD(Index row) { offsets.set(row, given[row]); });
  std::int32_t* columns = builder.columns();
  for_each(device, nnz, [=] LACUNA_HD(Index i) { columns[i] = static_cast<std::int32_t>(col[i]); });
  const DensePtr values = dense_shape(input.dtype, nnz, 1);
  allocate(device, *values);
  SparsePtr matrix = make_sparse(builder.finish(), values);
  device.copy(values->data, input.values.data, nnz * size_of(input.dtype));
  device.wait();
  return matrix;
}

SparsePtr sparse_from_csc(Device& device, const SparseInput& input) {
  const char* operation = "from_csc";
  const Index cols = input.cols;
  check_dimensions(operation, input.rows, cols);
  check_value_count(operation, input.minor.size, input.values.size);
  const QueueLock lock(device);
  const Compressed arrays = stage_compressed(operation, device, input, {cols, input.rows, "column", "row"});
  const IndexView offsets = arrays.offsets.view;
  const IndexView row = arrays.indices.view;
  return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
    return Position{row[i], major_index_of(offsets, cols, i)};
  });
}

SparsePtr sparse_from_bsr(Device& device, const SparseInput& input, Index block_size, Layout layout) {
  const char* operation = "from_bsr";
  check_dimensions(operation, input.rows, input.cols);
  check_block_size(operation, input.rows, input.cols, block_size);
  const Index area = block_size * block_size;
  if (input.values.size % area != 0 || input.values.size / area != input.minor.size) {
    fail<ShapeError>(operation, ": ", input.values.size, " values don't make ", input.minor.size,
                     " blocks of ", block_size, " x ", block_size);
  }
  const QueueLock lock(device);
  const Index block_rows = input.rows / block_size;
  const Compressed arrays = stage_compressed(
      operation, device, input, {block_rows, input.cols / block_size, "block row", "block column"});
  const IndexView offsets = arrays.offsets.view;
  const IndexView block_col = arrays.indices.view;
  const Extent block{block_size, block_size, layout == Layout::col_major};
  return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
    const Position within = block.at(i % area);
    return Position{major_index_of(offsets, block_rows, i / area) * block_size + within.row,
                    block_col[i / area] * block_size + within.col};
  });
}

SparsePtr sparse_wrapped(Device& device, const SparseInput& input) {
  const char* operation = "wrap_csr";
  const Index nnz = input.minor.size;
  check_dimensions(operation, input.rows, input.cols);
  if (nnz < 0) fail<ShapeError>(operation, ": the entry count ", nnz, " is negative");
  const QueueLock lock(device);
  BufferPtr offsets =
      borrow_checked(device, operation, input.major.data, input.major.size, input.major.wide ? 8 : 4);
  BufferPtr columns = borrow_checked(device, operation, input.minor.data, nnz, input.minor.wide ? 8 : 4);
  const DensePtr values = dense_shape(input.dtype, nnz, 1);
  values->buffer = borrow_checked(device, operation, input.values.data, nnz, size_of(input.dtype));
  values->data = values->buffer->data();
  const Compressed arrays =
      stage_compressed(operation, device, input, {input.rows, input.cols, "row", "column"});
  if (const Index bad = first_unsorted(device, arrays, input.rows, nnz); bad >= 0) {
    fail<IndexError>(operation, ": column index ", arrays.indices.written(bad), " at position ", bad,
                     " repeats or is out of order; from_csr sorts and adds up");
  }
  if (input.minor.wide) columns = with_other_width(device, arrays.indices.view.raw, nnz);
  const CsrView csr{input.rows, input.cols, nnz, arrays.offsets.view.raw,
                    static_cast<const std::int32_t*>(columns->data())};
  SparsePtr matrix = make_sparse(make_pattern(csr, std::move(offsets), std::move(columns), true), values);
  matrix->is_view = true;
  return matrix;
}

}  // namespace lacuna::detail
