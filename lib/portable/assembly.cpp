// Checks users' index arrays, and builds sparse matrices from them.
#include "core/backend.hpp"
#include "core/message.hpp"
#include "data/index_arrays.hpp"
#include "data/sparse.hpp"
#include "portable/for_each.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

void check_value_count(const char* operation, Index expected, Index given) {
  if (given != expected)
    fail<ShapeError>(operation, ": the indices describe ", expected, " values, but there are ", given);
}

void check_range(const char* operation, const StagedIndices& indices, Index count, Index extent,
                 const char* dimension) {
  const IndexView view = indices.view;
  const Index bad = find_first(indices.buffer->device(), count,
                               [=] LACUNA_HD(Index i) { return view.is_outside(i, extent); });
  if (bad >= 0) {
    fail<IndexError>(operation, ": ", dimension, " index ", indices.written(bad), " at position ", bad,
                     " is outside the ", extent, " ", dimension, "s, counted from ", view.base);
  }
}

/// The offsets and indices of CSR, CSC or BSR arrays, checked for all but order within a line.
struct Compressed {
  StagedIndices offsets;
  StagedIndices indices;
};

struct Lines {
  Index count;
  Index length;
  const char* line_name;
  const char* index_name;
};

Compressed stage_compressed(const char* operation, Device& device, const SparseInput& input, Lines lines) {
  if (input.major.size != lines.count + 1) {
    fail<ShapeError>(operation, ": ", lines.count, " ", lines.line_name, "s take ", lines.count + 1,
                     " offsets, but there are ", input.major.size);
  }
  Compressed arrays{{device, input.major, input.base}, {device, input.minor, input.base}};
  const IndexView offsets = arrays.offsets.view;
  const Index last = lines.count;
  const Index entries = input.minor.size;
  const Index bad = find_first(device, last + 1, [=] LACUNA_HD(Index i) {
    return (i == 0 ? offsets[0] != 0 : offsets[i] < offsets[i - 1]) || (i == last && offsets[i] != entries);
  });
  if (bad >= 0) {
    fail<IndexError>(operation, ": offset ", bad, " is ", arrays.offsets.written(bad),
                     ", but offsets must rise from ", offsets.base, " to ", entries + offsets.base);
  }
  check_range(operation, arrays.indices, entries, lines.length, lines.index_name);
  return arrays;
}

LACUNA_INLINE Index line_of(const IndexView& offsets, Index lines, Index entry) {
  return partition_point(0, lines, [&](Index line) { return offsets[line + 1] <= entry; });
}

/// The first entry that isn't beyond the one before it in its row, or -1.
Index first_unsorted(Device& device, const Compressed& arrays, Index rows, Index entries) {
  const IndexView offsets = arrays.offsets.view;
  const IndexView columns = arrays.indices.view;
  return find_first(device, entries, [=] LACUNA_HD(Index i) {
    return i > 0 && columns[i] <= columns[i - 1] && offsets[line_of(offsets, rows, i)] != i;
  });
}

/// Each distinct key's first position sums its run, in the order the entries were given.
template <class T>
void add_up_runs(Device& device, Index count, const std::uint64_t* keys, const Index* rank,
                 const std::uint32_t* sources, const T* given, std::uint64_t* distinct, T* values) {
  for_each(device, count, [=] LACUNA_HD(Index i) {
    if (rank[i + 1] == rank[i]) return;
    T sum = given[sources[i]];
    for (Index j = i + 1; j < count && keys[j] == keys[i]; ++j) sum = sum + given[sources[j]];
    distinct[rank[i]] = keys[i];
    values[rank[i]] = sum;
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

SparsePtr assemble_keys(Device& device, const SparseInput& input, Array<std::uint64_t> keys) {
  const Array<std::uint32_t> sources = device.sort(keys, bits_for(input.rows) + bits_for(input.cols));
  const std::uint64_t* key = keys.data();
  const Array<Index> rank = prefix_sums(
      device, keys.size, [=] LACUNA_HD(Index i) { return i == 0 || key[i] != key[i - 1] ? 1 : 0; });
  const auto distinct = device.array<std::uint64_t>(total_of(rank));
  const DensePtr values = dense_shape(input.dtype, distinct.size, 1);
  allocate(device, *values);
  const BufferPtr given = stage_values(device, input);
  dispatch(input.dtype, [&]<class T>(T) {
    add_up_runs(device, keys.size, key, rank.data(), sources.data(), static_cast<const T*>(given->data()),
                distinct.data(), static_cast<T*>(values->data));
  });
  SparsePtr matrix = make_sparse(pattern_from_keys(device, input.rows, input.cols, distinct), values);
  device.wait();  // The caller may reuse its arrays.
  return matrix;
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
SparsePtr assemble(const char* operation, Device& device, const SparseInput& input, F position_of) {
  require_sortable(operation, input.values.size);
  return assemble_keys(
      device, input,
      tabulate<std::uint64_t>(device, input.values.size, KeyOf<F>{position_of, bits_for(input.cols)}));
}

}  // namespace

SparsePtr sparse_from_triplets(const SparseInput& input) {
  const char* operation = "from_triplets";
  check_dimensions(operation, input.rows, input.cols);
  if (input.major.size != input.minor.size)
    fail<ShapeError>(operation, ": there are ", input.major.size, " row indices, but ", input.minor.size,
                     " column indices");
  check_value_count(operation, input.major.size, input.values.size);
  Device& device = current_device();
  const Access access(device);
  const StagedIndices rows(device, input.major, input.base);
  const StagedIndices cols(device, input.minor, input.base);
  check_range(operation, rows, input.major.size, input.rows, "row");
  check_range(operation, cols, input.minor.size, input.cols, "column");
  const IndexView row = rows.view;
  const IndexView col = cols.view;
  return assemble(operation, device, input, [=] LACUNA_HD(Index i) { return Position{row[i], col[i]}; });
}

SparsePtr sparse_from_csr(const SparseInput& input) {
  const char* operation = "from_csr";
  const Index rows = input.rows;
  const Index nnz = input.minor.size;
  check_dimensions(operation, rows, input.cols);
  check_value_count(operation, nnz, input.values.size);
  Device& device = current_device();
  const Access access(device);
  const Compressed arrays = stage_compressed(operation, device, input, {rows, input.cols, "row", "column"});
  const IndexView given = arrays.offsets.view;
  const IndexView col = arrays.indices.view;
  if (first_unsorted(device, arrays, rows, nnz) >= 0) {
    return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
      return Position{line_of(given, rows, i), col[i]};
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

SparsePtr sparse_from_csc(const SparseInput& input) {
  const char* operation = "from_csc";
  const Index cols = input.cols;
  check_dimensions(operation, input.rows, cols);
  check_value_count(operation, input.minor.size, input.values.size);
  Device& device = current_device();
  const Access access(device);
  const Compressed arrays = stage_compressed(operation, device, input, {cols, input.rows, "column", "row"});
  const IndexView offsets = arrays.offsets.view;
  const IndexView row = arrays.indices.view;
  return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
    return Position{row[i], line_of(offsets, cols, i)};
  });
}

SparsePtr sparse_from_bsr(const SparseInput& input, Index block_size, Layout layout) {
  const char* operation = "from_bsr";
  check_dimensions(operation, input.rows, input.cols);
  check_block_size(operation, input.rows, input.cols, block_size);
  const Index area = block_size * block_size;
  if (input.values.size % area != 0 || input.values.size / area != input.minor.size) {
    fail<ShapeError>(operation, ": ", input.values.size, " values don't make ", input.minor.size,
                     " blocks of ", block_size, " x ", block_size);
  }
  Device& device = current_device();
  const Access access(device);
  const Index block_rows = input.rows / block_size;
  const Compressed arrays = stage_compressed(
      operation, device, input, {block_rows, input.cols / block_size, "block row", "block column"});
  const IndexView offsets = arrays.offsets.view;
  const IndexView block_col = arrays.indices.view;
  const Extent block{block_size, block_size, layout == Layout::col_major};
  return assemble(operation, device, input, [=] LACUNA_HD(Index i) {
    const Position within = block.at(i % area);
    return Position{line_of(offsets, block_rows, i / area) * block_size + within.row,
                    block_col[i / area] * block_size + within.col};
  });
}

SparsePtr sparse_wrapped(const SparseInput& input) {
  const char* operation = "wrap_csr";
  const Index nnz = input.minor.size;
  check_dimensions(operation, input.rows, input.cols);
  if (nnz < 0) fail<ShapeError>(operation, ": the entry count ", nnz, " is negative");
  Device& device = current_device();
  const Access access(device);
  BufferPtr offsets = borrow_checked(operation, input.major.data, input.major.size, input.major.wide ? 8 : 4);
  BufferPtr columns = borrow_checked(operation, input.minor.data, nnz, input.minor.wide ? 8 : 4);
  const DensePtr values = dense_shape(input.dtype, nnz, 1);
  values->buffer = borrow_checked(operation, input.values.data, nnz, size_of(input.dtype));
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
  SparsePtr matrix = make_sparse(make_pattern(csr, std::move(offsets), std::move(columns)), values);
  matrix->is_view = true;
  return matrix;
}

}  // namespace lacuna::detail
