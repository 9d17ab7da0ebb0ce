#include "formats/packed_format.hpp"
#include "plan/choices.hpp"

// Measurements are from an H100 80GB HBM3.
namespace lacuna::detail {
namespace {

bool has_whole_packets(const DenseRef& right) {
  return right.cols() * size_of(right.slot->dtype) % packet_bytes == 0;
}

bool has_aligned_rows(const DenseRef& right) {
  return right.slot->is_aligned && has_aligned_packets(strides_of(right), right.cols(), right.slot->dtype);
}

/// Whether the block kernels would spend longer on the longest row than the kernel by rows on the whole
/// matrix. They give a row to one warp, which takes about a microsecond for 16 entries. By rows, block16
/// takes 225 microseconds with 1024 bytes in a row of B, and 38 with 16.
bool waits_for_longest_row(const Product& product) {
  constexpr double bytes_per_microsecond = 2e7;
  constexpr Index least_bytes = 180;
  const Index row_bytes = greater(product.right.cols() * size_of(product.right.slot->dtype), least_bytes);
  return static_cast<double>(product.facts.row_facts.longest_row) / 16 >
         static_cast<double>(product.facts.nnz) * static_cast<double>(row_bytes) / bytes_per_microsecond;
}

SpmmMethod choose_method(const Product& product, const DeviceInfo& device) {
  // A warp's lanes all take columns, so with fewer bytes than this most of them idle.
  constexpr Index least_row_bytes = 256;
  const DenseRef& right = product.right;
  const int block_size = product.facts.row_facts.block_size;
  if (product.facts.dtype != right.slot->dtype || waits_for_longest_row(product)) return SpmmMethod::rows;
  if (block_size % tile_side == 0 && device.has_fast_tensor_cores &&
      (has_aligned_rows(right) || has_aligned_rows(right ^ transposing)))
    return SpmmMethod::tensor_cores;
  if (!has_aligned_rows(right) || right.cols() * size_of(right.slot->dtype) < least_row_bytes)
    return SpmmMethod::rows;
  return block_size % 16 == 0  ? SpmmMethod::sixteen_rows
         : block_size % 4 == 0 ? SpmmMethod::four_rows
         : block_size % 3 == 0 ? SpmmMethod::three_rows
                               : SpmmMethod::rows;
}

/// Along diagonals, a slice's rows read neighbouring rows of the dense operand, in either layout.
bool suits_slices(const Product& product) {
  const MatrixFacts& facts = product.facts;
  return facts.row_facts.runs_along_diagonals && facts.analysis && facts.analysis->long_entries == 0 &&
         facts.analysis->hot_entries == 0 &&
         (strides_of(product.right).row_stride == 1 || has_aligned_rows(product.right));
}

}  // namespace

void choose_spmm_kernel(Product& product, const DeviceInfo& device) {
  product.method = choose_method(product, device);
  product.choice = product.method == SpmmMethod::rows && suits_slices(product)
                       ? choose_format(product.facts, device)
                       : choose_csr_values(product.facts);
  if (product.choice.format != Format::csr && !packed_format(product.choice.format).multiplies_matrices())
    product.choice = choose_csr_values(product.facts);
}

bool repacking_pays(const Product& product) {
  if (is_conjugated(product.right)) return true;
  if (has_aligned_rows(product.right) || product.method == SpmmMethod::tensor_cores ||
      product.choice.format != Format::csr)
    return false;
  // The copy moves the dense operand twice, so it pays once the product reads each row this often.
  constexpr Index uses_that_pay = 12;
  const bool is_reused = product.facts.nnz < 0 || product.facts.nnz >= uses_that_pay * product.facts.cols;
  const Strided array = strides_of(product.right);
  if (array.col_stride == 1) return is_reused && has_whole_packets(product.right);
  // Read by columns, each element costs a whole sector, unless neighbouring rows want its neighbours.
  const bool is_barely_read = 2 * product.facts.nnz < product.facts.cols;
  return is_reused ||
         !(is_barely_read || (array.row_stride == 1 && product.facts.row_facts.runs_along_diagonals));
}

/// Uneven rows finish out of turn, so a column-major result would be written one element at a time. R-MAT
/// with 32 floats then takes 1515 microseconds, and 838 by rows.
bool staging_pays(const Product& product, const DenseSlot& out) {
  constexpr Index least_columns = 8;
  constexpr Index most_mean_length = 64;  // Longer rows hide their stores.
  const bool by_columns = runs_by_columns(strided(out.shape())) != product.transposed;
  const MatrixFacts& facts = product.facts;
  return product.is_spmm() && by_columns && facts.row_facts.longest_row > 0 &&
         product.right.cols() >= least_columns && facts.nnz < most_mean_length * facts.rows;
}

}  // namespace lacuna::detail
