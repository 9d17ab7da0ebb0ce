#include "storage/row_products.hpp"

#include "kernels/builtin_rings.hpp"
#include "storage/masks.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail {
namespace {

// A longer row is searched, not walked.
constexpr Index longest_batched_row = 64;

/// Whether the rows share a column. Each thread has another row of the right factor, which it reads in
/// batches: entry by entry, the row would leave a GPU's first-level cache between two reads. On an H100,
/// masked/neighbours' kernel takes 1.70 ms; 1.93 if only shared columns' values are read, and 2.36 without
/// batches.
template <class T>
LACUNA_INLINE bool add_short_rows(const MaskedProduct& job, Index row, Index col, T& sum) {
  constexpr int batch = 8;
  constexpr std::int32_t no_column = 0x7fffffff;
  const Index a_first = job.left.csr.offsets[row];
  const Index b_first = job.turned.csr.offsets[col];
  const auto a_length = static_cast<int>(job.left.csr.length(row));
  const auto b_length = static_cast<int>(job.turned.csr.length(col));
  const std::int32_t* a_columns = job.left.csr.columns + a_first;
  bool is_reached = false;
  int i = 0;
  std::int32_t own = a_length > 0 ? a_columns[0] : no_column;
  for (int done = 0; done < b_length && i < a_length; done += batch) {
    std::int32_t columns[batch];
    T values[batch];
    LACUNA_UNROLL
    for (int n = 0; n < batch; ++n) {
      columns[n] = done + n < b_length ? job.turned.csr.columns[b_first + done + n] : -1;
      values[n] = done + n < b_length ? job.turned.values.load<T>({b_first + done + n, 0}) : T{};
    }
    int partners[batch];
    LACUNA_UNROLL
    for (int n = 0; n < batch; ++n) {
      while (own < columns[n]) own = ++i < a_length ? a_columns[i] : no_column;
      partners[n] = own == columns[n] ? i : -1;
    }
    LACUNA_UNROLL
    for (int n = 0; n < batch; ++n) {
      if (partners[n] < 0) continue;
      sum = multiply_add(job.left.values.load<T>({a_first + partners[n], 0}), values[n], sum);
      is_reached = true;
    }
  }
  return is_reached;
}

template <class T>
void multiply_rows_at(Device& device, MaskedProduct job, T* out) {
  for_each_entry(device, job.entries, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = job.entries.columns[entry];
    using W = WideOf<T>;  // A long sum in single precision would lose digits.
    W sum{};
    bool is_reached = false;
    const auto add = [&](Position left, Position right) {
      sum = multiply_add(convert<W>(job.left.values.load<T>(left)),
                         convert<W>(job.turned.values.load<T>(right)), sum);
      is_reached = true;
    };
    const CsrView& a = job.left.csr;
    const CsrView& b = job.turned.csr;
    if (b.offsets.data == nullptr) {
      for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) add({k, 0}, {col, a.columns[k]});
    } else if (a.offsets.data == nullptr) {
      for (Index k = b.offsets[col], end = b.offsets[col + 1]; k < end; ++k) add({row, b.columns[k]}, {k, 0});
    } else if (a.length(row) <= longest_batched_row && b.length(col) <= longest_batched_row) {
      T short_sum{};
      is_reached = add_short_rows(job, row, col, short_sum);
      sum = convert<W>(short_sum);
    } else {
      each_shared_column(a, row, b, col, [&](Index left, Index right) { add({left, 0}, {right, 0}); });
    }
    out[entry] = is_reached ? job.factors.load<T>(entry) * convert<T>(sum) : T{};
  });
}

template <class R>
void compute_in_ring(Device& device, SemiringJob job) {
  for_each(device, job.extent.size(),
           [=] LACUNA_HD(Index number) { job.compute<typename R::Value>(R{}, number); });
}

}  // namespace

SymbolicResult masked_pattern(Device& device, const PatternPtr& mask, const CsrView& left,
                              const CsrView& turned) {
  const CsrView csr = mask->csr;
  require_sortable("hadamard", csr.nnz);
  return marked_pattern(device, mask, mark_entries(device, csr, [=] LACUNA_HD(Index row, Index entry) {
                          bool is_reached = false;
                          each_shared_column(left, row, turned, csr.columns[entry],
                                             [&](Index /*own*/, Index /*other*/) { is_reached = true; });
                          return is_reached;
                        }));
}

void masked_values(Device& device, const MaskedProduct& job, const DenseState& out) {
  dispatch(out.dtype, [&]<class T>(T) { multiply_rows_at(device, job, static_cast<T*>(out.data)); });
}

void semiring_elements(Device& device, const CompiledSemiring& ring, DType dtype, const SemiringJob& job) {
  if (ring.builtin != BuiltinRing::users)
    return dispatch_ring(ring.builtin, dtype, [&]<class R>(R) { compute_in_ring<R>(device, job); });
  const Index size = job.extent.size();
  if (size == 0) return;
  ++device.counters.launches;
#ifdef __CUDACC__
  if (device.is_cuda())
    return check(static_cast<cudaError_t>(ring.on_device(ring.ring.get(), job, device.stream())),
                 "launching a semiring product");
#endif
  ring.on_host(ring.ring.get(), job, 0, size);
}

}  // namespace lacuna::detail
