#include "plan/program.hpp"

// Measurements are from an H100 80GB HBM3.
namespace lacuna::detail {
namespace {

constexpr Index packet_bytes = 16;

bool has_whole_packets(const DenseRef& right) {
  return right.cols() * size_of(right.state->dtype) % packet_bytes == 0;
}

bool has_aligned_rows(const DenseRef& right) {
  const Strided array = strided(right);
  return array.col_stride == 1 && has_whole_packets(right) && array.row_stride >= 0 &&
         array.row_stride * size_of(right.state->dtype) <= 0xffffffff &&
         array.row_stride * size_of(right.state->dtype) % packet_bytes == 0 &&
         reinterpret_cast<std::intptr_t>(array.data) % packet_bytes == 0;
}

}  // namespace

bool repacking_pays(const Product& product) {
  if (is_conjugated(product.right)) return true;
  if (has_aligned_rows(product.right)) return false;
  // The copy moves the dense operand twice, so it pays once the product reads each row this often.
  constexpr Index uses_that_pay = 12;
  const bool is_reused = product.facts.nnz < 0 || product.facts.nnz >= uses_that_pay * product.facts.cols;
  const Strided array = strided(product.right);
  if (array.col_stride == 1) return is_reused && has_whole_packets(product.right);
  // Read by columns, each element costs a whole sector, unless neighbouring rows want its neighbours.
  const bool is_barely_read = 2 * product.facts.nnz < product.facts.cols;
  return is_reused ||
         !(is_barely_read || (array.row_stride == 1 && product.facts.row_facts.runs_along_diagonals));
}

/// Uneven rows finish out of turn, so a column-major result would be written one element at a time. R-MAT
/// with 32 floats takes 1515 microseconds so, and 838 by rows.
bool staging_pays(const Product& product, const DenseState& out) {
  constexpr Index least_columns = 8;
  constexpr Index most_mean_length = 64;  // Longer rows hide their stores.
  const bool by_columns = (std::abs(out.row_stride) < std::abs(out.col_stride)) != product.transposed;
  const MatrixFacts& facts = product.facts;
  return product.is_spmm() && by_columns && facts.row_facts.has_long_rows &&
         product.right.cols() >= least_columns && facts.nnz < most_mean_length * facts.rows;
}

int choose_shared_rows(const Product& product) {
  // A warp's lanes all take columns, so with fewer bytes than this most of them idle.
  constexpr Index least_row_bytes = 256;
  const DenseRef& right = product.right;
  if (product.facts.dtype != right.state->dtype || !has_aligned_rows(right) ||
      right.cols() * size_of(right.state->dtype) < least_row_bytes)
    return 1;
  for (const int rows : {16, 4, 3}) {
    if (product.facts.row_facts.block_size % rows == 0) return rows;
  }
  return 1;
}

}  // namespace lacuna::detail
