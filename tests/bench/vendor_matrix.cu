#include "vendor_matrix.hpp"

namespace bench {
namespace {

constexpr cusparseIndexType_t narrow = CUSPARSE_INDEX_32I;
constexpr cusparseIndexBase_t zero = CUSPARSE_INDEX_BASE_ZERO;
constexpr Index slice_rows = 32;

/// Values of any type, moved as 4-byte words.
struct ValueMover {
  const int* from;
  int* to;
  Index words;

  ValueMover(const CsrArrays& matrix, const BufferPtr& out)
      : from(static_cast<const int*>(matrix.values)),
        to(static_cast<int*>(out->data())),
        words(matrix.value_bytes / 4) {}

  LACUNA_HD void operator()(Index place, Index entry) const {
    for (Index word = 0; word < words; ++word) to[place * words + word] = from[entry * words + word];
  }
};

}  // namespace

VendorMatrixPtr vendor_csr(const CsrArrays& matrix) {
  const CsrView csr = matrix.csr;
  auto made = std::make_unique<VendorMatrix>();
  check(cusparseCreateCsr(made->descriptor.put(), csr.rows, csr.cols, csr.nnz, matrix.offsets(),
                          matrix.columns(), matrix.values, narrow, narrow, zero, matrix.value_type),
        "cusparseCreateCsr");
  return made;
}

VendorMatrixPtr vendor_coo(const CsrArrays& matrix) {
  const CsrView csr = matrix.csr;
  const auto rows = tabulate<int>(gpu(), csr.nnz, [=] LACUNA_HD(Index entry) { return csr.row_of(entry); });
  auto made = std::make_unique<VendorMatrix>(rows.buffer);
  check(cusparseCreateCoo(made->descriptor.put(), csr.rows, csr.cols, csr.nnz, rows.data(), matrix.columns(),
                          matrix.values, narrow, zero, matrix.value_type),
        "cusparseCreateCoo");
  return made;
}

VendorMatrixPtr vendor_sliced_ell(const CsrArrays& matrix) {
  const CsrView csr = matrix.csr;
  const Array<Index> starts = prefix_sums(gpu(), ceil_div(csr.rows, slice_rows), [=] LACUNA_HD(Index slice) {
    Index width = 0;
    for (Index row = slice * slice_rows; row < lesser(csr.rows, (slice + 1) * slice_rows); ++row)
      width = greater(width, csr.length(row));
    return width * slice_rows;
  });
  const Index size = total_of(starts);
  if (size > 4 * csr.nnz) return nullptr;
  const Index* start = starts.data();
  const auto offsets = tabulate<int>(gpu(), starts.size, [=] LACUNA_HD(Index slice) { return start[slice]; });
  const auto columns = filled_with_bytes<int>(gpu(), size, 0xff);
  const auto values = filled_with_bytes<char>(gpu(), size * matrix.value_bytes, 0);
  int* column = columns.data();
  const ValueMover move(matrix, values.buffer);
  for_each_entry(gpu(), csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index place = start[row / slice_rows] + (entry - csr.offsets[row]) * slice_rows + row % slice_rows;
    column[place] = csr.columns[entry];
    move(place, entry);
  });
  auto made = std::make_unique<VendorMatrix>(offsets.buffer, columns.buffer, values.buffer);
  check(
      cusparseCreateSlicedEll(made->descriptor.put(), csr.rows, csr.cols, csr.nnz, size, slice_rows,
                              offsets.data(), column, values.data(), narrow, narrow, zero, matrix.value_type),
      "cusparseCreateSlicedEll");
  return made;
}

VendorMatrixPtr vendor_bsr(const CsrArrays& matrix, int size) {
  const CsrView csr = matrix.csr;
  const Index area = Index{size} * size;
  const auto offsets = tabulate<int>(gpu(), csr.rows / size + 1, [=] LACUNA_HD(Index block_row) {
    return csr.offsets[block_row * size] / area;
  });
  const auto columns = gpu().array<int>(csr.nnz / area);
  const BufferPtr values = gpu().allocate(csr.nnz, matrix.value_bytes);
  int* column = columns.data();
  const ValueMover move(matrix, values);
  for_each_entry(gpu(), csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index along = entry - csr.offsets[row];
    const Index block = csr.offsets[row - row % size] / area + along / size;
    column[block] = csr.columns[entry] / size;
    move(block * area + row % size * size + along % size, entry);
  });
  auto made = std::make_unique<VendorMatrix>(offsets.buffer, columns.buffer, values);
  check(cusparseCreateBsr(made->descriptor.put(), csr.rows / size, csr.cols / size, columns.size, size, size,
                          offsets.data(), column, values->data(), narrow, narrow, zero, matrix.value_type,
                          CUSPARSE_ORDER_ROW),
        "cusparseCreateBsr");
  return made;
}

}  // namespace bench
