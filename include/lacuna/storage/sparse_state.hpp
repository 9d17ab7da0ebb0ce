#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "lacuna/storage/dense_state.hpp"

namespace lacuna {

/// How a sparse matrix is laid out for products with vectors.
enum class Format : std::uint8_t { automatic, csr, sliced, block, row_table, value_table, one_triangle };

namespace detail {

struct SparseState;
using SparsePtr = std::shared_ptr<SparseState>;

struct SparseSize {
  Index rows = 0;
  Index cols = 0;
  Index nnz = 0;
  Index members = 0;  // Of SparseBlocks, for which the others are one member's.
};

/// The arguments that the from_ functions share. `major` holds offsets, or for triplets the rows.
struct SparseInput {
  DType dtype;
  Index rows;
  Index cols;
  IndexArray major;
  IndexArray minor;
  RawValues values;
  IndexBase base;
};

/// Indices on the host, and for each value to return its position in CSR order, or -1 for a zero.
struct HostIndices {
  std::vector<Index> major;
  std::vector<Index> minor;
  std::vector<Index> sources;
};

SparsePtr sparse_zero(Device& device, DType dtype, Index rows, Index cols);
SparsePtr sparse_from_triplets(Device& device, const SparseInput& input);
SparsePtr sparse_from_csr(Device& device, const SparseInput& input);
SparsePtr sparse_from_csc(Device& device, const SparseInput& input);
SparsePtr sparse_from_bsr(Device& device, const SparseInput& input, Index block_size, Layout layout);
SparsePtr sparse_wrapped(Device& device, const SparseInput& input);

/// CSR arrays with 32-bit indices on a GPU, and what keeps them alive.
struct DeviceCsr {
  const void* offsets;
  const void* columns;
  const void* values;
  std::shared_ptr<const void> memory;
};

DeviceCsr device_csr(Device& device, const char* operation, const SparsePtr& state);

/// It shares the history, so that each sees the other's writes.
SparsePtr view_of_all(const SparseState& whole);

// Views of SparseBlocks: one member, and a matrix with a row of values for each.
SparsePtr member_view(const SparseState& whole, Index k);
DensePtr member_values(const SparseState& whole);

SparseSize size_of(const SparseState& state);
const DenseState& values_of(const SparseState& state);

/// Where (row, col) is among the values, or -1.
Index find_entry(const SparseState& state, Index row, Index col);

HostIndices csr_indices(const SparseState& state);
HostIndices coo_indices(const SparseState& state);
HostIndices csc_indices(const SparseState& state);
HostIndices bsr_indices(const SparseState& state, Index block_size, Layout layout);

void update_values(Device& device, const SparsePtr& state, const std::function<void(DensePtr)>& write);

struct Assembly;
using AssemblyPtr = std::shared_ptr<const Assembly>;

AssemblyPtr plan_assembly(Device& device, Index rows, Index cols, IndexArray row_indices,
                          IndexArray col_indices, IndexBase base);

// The operations that Handle and Owning call on a state.
void make_empty(SparsePtr& state, DType dtype);
SparsePtr empty_like(const SparseState& state);
void clear_contents(SparseState& state) noexcept;
void move_contents(SparseState& to, SparseState& from) noexcept;
void swap_contents(SparseState& a, SparseState& b) noexcept;

}  // namespace detail
}  // namespace lacuna
