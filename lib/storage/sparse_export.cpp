// A sparse matrix's indices, in each form that users can ask for.
#include <algorithm>
#include <numeric>

#include "base/message.hpp"
#include "storage/index_arrays.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

DeviceCsr device_csr(Device& device, const char* operation, const SparsePtr& state) {
  const SparseState matrix = state->pattern ? *state : *sparse_zero(device, state->dtype(), 0, 0);
  const CsrView& csr = matrix.pattern->csr;
  require_on_gpu(operation, matrix.pattern->offsets);
  if (csr.offsets.wide)
    fail<ShapeError>(operation,
                     ": this matrix has 64-bit offsets and 32-bit columns, which cuSPARSE can't mix");
  return {csr.offsets.data, csr.columns, lent_data(*matrix.values),
          std::make_shared<std::pair<PatternPtr, BufferPtr>>(matrix.pattern, matrix.values->buffer)};
}

HostIndices csr_indices(const SparseState& state) {
  if (!state.pattern) return {{0}, {}, {}};
  Device& device = state.pattern->device();
  const CsrView csr = state.pattern->csr;
  IndexArray offsets;
  offsets.data = csr.offsets.data;
  offsets.size = csr.rows + 1;
  offsets.wide = csr.offsets.wide;
  return {copy_to_host(device, offsets), copy_to_host(device, csr.columns, csr.nnz), {}};
}

HostIndices coo_indices(const SparseState& state) {
  HostIndices indices = csr_indices(state);
  std::vector<Index> rows(indices.minor.size());
  const Index* offsets = indices.major.data();
  for (Index row = 0; row < state.rows; ++row)
    std::fill(rows.begin() + offsets[row], rows.begin() + offsets[row + 1], row);
  indices.major = std::move(rows);
  return indices;
}

HostIndices csc_indices(const SparseState& state) {
  const HostIndices coo = coo_indices(state);
  const std::size_t nnz = coo.minor.size();
  HostIndices csc{std::vector<Index>(state.cols + 1), std::vector<Index>(nnz), std::vector<Index>(nnz)};
  for (const Index col : coo.minor) ++csc.major[col + 1];
  std::partial_sum(csc.major.begin(), csc.major.end(), csc.major.begin());
  std::vector<Index> next = csc.major;
  for (std::size_t entry = 0; entry < nnz; ++entry) {
    const Index position = next[coo.minor[entry]]++;
    csc.minor[position] = coo.major[entry];
    csc.sources[position] = static_cast<Index>(entry);
  }
  return csc;
}

HostIndices bsr_indices(const SparseState& state, Index block_size, Layout layout) {
  check_block_size("to_bsr", state.rows, state.cols, block_size);
  const HostIndices csr = csr_indices(state);
  HostIndices bsr{{0}, {}, {}};
  std::vector<Index> block_cols;
  for (Index first_row = 0; first_row < state.rows; first_row += block_size) {
    block_cols.assign(csr.minor.begin() + csr.major[first_row],
                      csr.minor.begin() + csr.major[first_row + block_size]);
    for (Index& col : block_cols) col /= block_size;
    std::sort(block_cols.begin(), block_cols.end());
    block_cols.erase(std::unique(block_cols.begin(), block_cols.end()), block_cols.end());
    bsr.minor.insert(bsr.minor.end(), block_cols.begin(), block_cols.end());
    bsr.sources.resize(bsr.minor.size() * block_size * block_size, -1);
    for (Index i = 0; i < block_size; ++i) {
      for (Index entry = csr.major[first_row + i]; entry < csr.major[first_row + i + 1]; ++entry) {
        const Index j = csr.minor[entry] % block_size;
        const Index block = bsr.major.back() + (std::lower_bound(block_cols.begin(), block_cols.end(),
                                                                 csr.minor[entry] / block_size) -
                                                block_cols.begin());
        bsr.sources[block * block_size * block_size +
                    (layout == Layout::row_major ? i * block_size + j : j * block_size + i)] = entry;
      }
    }
    bsr.major.push_back(std::ssize(bsr.minor));
  }
  return bsr;
}

}  // namespace lacuna::detail
