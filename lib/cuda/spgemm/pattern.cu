// The pattern of a sparse product. Its workspace is 16 bytes for each row.
#include "cuda/cuda_backend.hpp"
#include "cuda/spgemm/row_patterns.cuh"
#include "data/derived.hpp"
#include "portable/patterns.hpp"
#include "portable/row_chunks.hpp"

namespace lacuna::detail {
namespace {

/// While counting, the host doesn't know how many rows are listed, so those kernels' grids just fill the GPU.
template <bool Writes>
void find_columns(Device& device, const RowPatterns& job, Index hashed_rows, Index bitmapped_rows) {
  const auto launch = [&](auto kernel, Index blocks, int threads, Index bytes) {
    if (blocks == 0) return;
    ++device.counters.launches;
    check(launch_kernel(kernel, static_cast<unsigned>(blocks), threads, bytes, device.stream(), job),
          "launching a sparse product");
  };
  const Index multiprocessors = device.info().multiprocessors;
  if (!Writes || hashed_rows < job.a.rows)
    launch(merge_rows<Writes>, ceil_div(job.a.rows, merge_threads), merge_threads, 0);
  launch(hash_rows<Writes>, lesser(ceil_div(hashed_rows, hash_warps), 36 * multiprocessors),
         hash_warps * warp_lanes, 0);
  launch(bitmap_rows<Writes>, lesser(bitmapped_rows, 8 * multiprocessors), bitmap_warps * warp_lanes,
         4 * lesser<Index>(ceil_div(job.b.cols, 32), most_bitmap_words));
}

/// Sorts the rows between the two kernels for values.
void cut_into_pieces(Device& device, CsrView a, Derived& product) {
  const CsrView c = product.pattern->csr;
  const auto is_long = [=] LACUNA_HD(Index row) {
    return a.length(row) > short_row_entries || c.length(row) > short_row_products;
  };
  product.has_short_rows = find_first(device, c.rows, [=] LACUNA_HD(Index row) {
                             return c.length(row) > 0 && !is_long(row);
                           }) >= 0;
  product.pieces = cut_long_rows(device, c, SparseProduct::piece_span, is_long);
}

PatternPtr find_pattern(Device& device, const CsrView& a, const CsrView& b, Index element_bytes,
                        ProductTally& tally) {
  const auto starts = device.array<Index>(a.rows + sizeof(ProductTally) / sizeof(Index));
  const auto lists = device.array<int>(2 * a.rows);
  RowPatterns job{a,
                  b,
                  starts.data(),
                  reinterpret_cast<ProductTally*>(starts.data() + a.rows),
                  lists.data(),
                  lists.data() + a.rows};
  device.fill_bytes(job.tally, 0, sizeof(ProductTally));
  find_columns<false>(device, job, a.rows, a.rows);
  device.exclusive_scan(job.starts, a.rows + 1);
  tally = device.read(job.tally);
  const PatternBuilder builder = product_builder(device, a.rows, b.cols, tally.entries, element_bytes);
  builder.copy_offsets(job.starts);
  job.columns = builder.columns();
  find_columns<true>(device, job, tally.hashed_rows, tally.bitmap_rows);
  return builder.finish();
}

}  // namespace

Derived CudaBackend::product_pattern(const CsrView& left, const CsrView& right, DType dtype) {
  ProductTally tally{};
  Derived product{find_pattern(gpu_, left, right, size_of(dtype), tally)};
  if (tally.hashed_rows > 0) cut_into_pieces(gpu_, left, product);
  product.longest_row = tally.longest_row;
  return product;
}

}  // namespace lacuna::detail
