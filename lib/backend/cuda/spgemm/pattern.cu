// The pattern of a sparse product. It needs 16 bytes of workspace for each row, and uses up to twice the
// smaller operand's size if it can.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spgemm/bitmap_rows.cuh"
#include "backend/cuda/spgemm/hashed_rows.cuh"
#include "backend/cuda/spgemm/merged_rows.cuh"
#include "storage/patterns.hpp"
#include "storage/row_chunks.hpp"
#include "storage/symbolic.hpp"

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

/// Running counts of the products of long rows. A row with the same columns as the next counts none.
Array<Index> count_positions(Device& device, CsrView a, CsrView b, CsrView c, ShortRowLimits limits) {
  constexpr int lanes = 16;
  Array<Index> sums = device.array<Index>(a.rows + 1);
  Index* counts = sums.data();
  for_each<lanes>(device, a.rows + 1, [=] LACUNA_HD(Index row) {
    double products = 0;
    if (row < a.rows && limits.exceeded_by(a, c, row)) {
      const Index length = a.length(row);
      const bool may_repeat = row + 1 < a.rows && a.length(row + 1) == length;
      // The real part counts products, and the imaginary part columns that differ.
      const auto sum = sum_over_lanes<lanes, Complex<double>>(
          a.offsets[row], a.offsets[row + 1], [&](Index entry, Complex<double> partial) {
            return partial +
                   Complex<double>{static_cast<double>(b.length(a.columns[entry])),
                                   may_repeat && a.columns[entry] == a.columns[entry + length] ? 0.0 : 1.0};
          });
      products = sum.im > 0 ? sum.re : 0;
    }
    if (is_first_lane<lanes>()) counts[row] = static_cast<Index>(products);
  });
  device.exclusive_scan(counts, sums.size);
  return sums;
}

/// Running counts of the runs of pieces that are only part of their row.
Array<Index> count_run_starts(Device& device, CsrView a, CsrView c, const Array<RowChunk>& all) {
  const RowChunk* pieces = all.data();
  return prefix_sums(device, all.size, [=] LACUNA_HD(Index i) {
    return c.length(pieces[i].row) > SparseProduct::piece_span ? a.length(pieces[i].row) : 0;
  });
}

/// Records each product's position in its row, so that computing values needs no search. The positions are
/// kept only if they take no more memory than about the result's, and both fit.
void record_positions(Device& device, const CsrView& a, const CsrView& b, Index element_bytes,
                      SymbolicResult& product) {
  const CsrView& c = product.pattern->csr;
  if (b.nnz > largest_dimension) return;  // The products of a row are counted in 32 bits.
  try {
    const Array<Index> firsts = count_positions(device, a, b, c, {b, product.short_positions.size > 0});
    const Index count = total_of(firsts);
    if (2 * count > (c.nnz + a.nnz / 2) * (element_bytes + 4)) return;
    const BufferPtr room_for_values = device.allocate(c.nnz, element_bytes);
    product.positions = device.array<std::uint16_t>(count);
    product.first_positions = firsts;
    if (product.longest_row > SparseProduct::piece_span) {
      product.first_run_starts = count_run_starts(device, a, c, product.pieces);
      if (const Index runs = total_of(product.first_run_starts); runs <= c.nnz)
        product.run_starts = device.array<std::int32_t>(runs);
    }
  } catch (const OutOfMemory&) {
    if (!product.first_positions.buffer) return;
  }
  ++device.counters.launches;
  check(launch_record_positions({.a = a,
                                 .b = b,
                                 .c = c,
                                 .pieces = product.pieces.data(),
                                 .piece_count = product.pieces.size,
                                 .longest_row = product.longest_row,
                                 .positions = product.positions.data(),
                                 .first_positions = product.first_positions.data(),
                                 .run_starts = product.run_starts.data(),
                                 .first_run_starts = product.first_run_starts.data()},
                                device.stream()),
        "launching a sparse product");
}

/// Sorts the rows between the two kernels for values.
void cut_into_pieces(Device& device, CsrView a, const CsrView& b, SymbolicResult& product) {
  const ShortRowLimits limits(b, product.short_positions.size > 0);
  const CsrView c = product.pattern->csr;
  product.has_short_rows = find_first(device, c.rows, [=] LACUNA_HD(Index row) {
                             return c.length(row) > 0 && !limits.exceeded_by(a, c, row);
                           }) >= 0;
  product.pieces = cut_long_rows(device, c, SparseProduct::piece_span,
                                 [=] LACUNA_HD(Index row) { return limits.exceeded_by(a, c, row); });
}

/// Empty unless most rows are short, no run is longer than a word, and the record is no larger than the
/// result.
Array<std::uint64_t> room_for_short_positions(Device& device, const CsrView& a, const ProductTally& tally,
                                              Index element_bytes) {
  if (tally.has_long_run != 0 || 2 * Index{tally.hashed_rows} > a.rows ||
      8 * a.nnz > tally.entries * (element_bytes + 4))
    return {};
  try {
    const BufferPtr room_for_values = device.allocate(tally.entries, element_bytes);
    return device.array<std::uint64_t>(a.nnz);
  } catch (const OutOfMemory&) {
    return {};
  }
}

SymbolicResult find_pattern(Device& device, const CsrView& a, const CsrView& b, Index longest_left_row,
                            Index element_bytes, ProductTally& tally) {
  const auto starts = device.array<Index>(a.rows + sizeof(ProductTally) / sizeof(Index));
  const auto lists = device.array<int>(2 * a.rows);
  RowPatterns job{a,
                  b,
                  longest_left_row,
                  starts.data(),
                  reinterpret_cast<ProductTally*>(starts.data() + a.rows),
                  lists.data(),
                  lists.data() + a.rows};
  Array<Index> spare;
  try {
    const Index room = greater<Index>(2 * lesser(a.nnz, b.nnz) * (element_bytes + 4) / 8 - a.rows, 0);
    spare = device.array<Index>(room > 0 ? room + a.rows : 0);
    job.saved = reinterpret_cast<uint2*>(spare.data());
    job.room = room;
    job.saved_at = spare.data() + room;
  } catch (const OutOfMemory&) {
    job.room = 0;
  }
  device.fill_bytes(job.tally, 0, sizeof(ProductTally));
  find_columns<false>(device, job, a.rows, a.rows);
  // If an allocation fails, frees the optional workspace and tries again.
  const auto needing_memory = [&](auto work) {
    try {
      return work();
    } catch (const OutOfMemory&) {
      spare = {};
      job.room = 0;
      return work();
    }
  };
  needing_memory([&] { device.exclusive_scan(job.starts, a.rows + 1); });
  tally = device.read(job.tally);
  if (tally.gave_up != 0) return {};
  if (tally.hashed_rows == 0) spare = {};
  const PatternBuilder builder =
      needing_memory([&] { return product_builder(device, a.rows, b.cols, tally.entries, element_bytes); });
  builder.copy_offsets(job.starts);
  job.columns = builder.columns();
  const Array<std::uint64_t> short_positions = room_for_short_positions(device, a, tally, element_bytes);
  job.short_positions = short_positions.data();
  find_columns<true>(device, job, tally.hashed_rows, tally.bitmap_rows);
  spare = {};
  return {.pattern = builder.finish(), .short_positions = short_positions};
}

}  // namespace

SymbolicResult CudaProducts::product_pattern_within(const CsrView& left, const CsrView& right, DType dtype,
                                                    Index longest_left_row) {
  ProductTally tally{};
  SymbolicResult product = find_pattern(gpu_, left, right, longest_left_row, size_of(dtype), tally);
  if (!product.pattern) return product;
  if (tally.hashed_rows > 0) cut_into_pieces(gpu_, left, right, product);
  product.longest_row = tally.longest_row;
  if (product.pieces.size > 0) record_positions(gpu_, left, right, size_of(dtype), product);
  return product;
}

}  // namespace lacuna::detail
