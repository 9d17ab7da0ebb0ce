#include "backend/stretched_product.hpp"

#include <cmath>

#include "device/for_each.hpp"
#include "formats/row_profile.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

constexpr Index least_span = 1024;
constexpr Index least_stretches = 4;

Index count_cuts(Device& device, CsrView csr, Index span) {
  return total_of(prefix_sums(
      device, csr.rows, [=] LACUNA_HD(Index row) { return greater<Index>(csr.length(row) - 1, 0) / span; }));
}

/// The longest row that the rest of the product would hardly wait for.
Index longest_uncut_row(const CsrView& a, const CsrView& b) {
  // An H100 takes 0.5 us for each entry of one row, and about as long for this many products of all rows.
  constexpr Index products_per_step = 20'000;
  return greater(least_stretches * least_span, a.nnz / products_per_step * (1 + b.nnz / (b.rows + 1)));
}

/// The entries of a stretch, or 0 if any cut would take too much memory.
Index span_for(Device& device, const PatternPtr& left, const PatternPtr& right) {
  const CsrView& a = left->csr;
  const CsrView& b = right->csr;
  const Index longest = longest_row_of(left);
  // The root balances the two products. Longer stretches keep the first one's result near the operands' size.
  for (auto span = greater(least_span, static_cast<Index>(std::sqrt(longest)));
       least_stretches * span <= longest; span *= 4) {
    const Index cuts = count_cuts(device, a, span);
    if (a.rows + cuts <= largest_dimension &&
        cuts * lesser(b.cols, span * longest_row_of(right)) <= 2 * (a.nnz + b.nnz))
      return span;
  }
  return 0;
}

/// Row i has the numbers of the stretches that row i of the matrix is cut into.
PatternPtr summing_pattern(Device& device, CsrView csr, Index span) {
  const Array<Index> firsts =
      prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) { return ceil_div(csr.length(row), span); });
  const Index count = total_of(firsts);
  const PatternBuilder builder(device, csr.rows, count, count);
  builder.copy_offsets(firsts.data());
  std::int32_t* columns = builder.columns();
  for_each(device, count, [=] LACUNA_HD(Index k) { columns[k] = static_cast<std::int32_t>(k); });
  return builder.finish();
}

/// They are as wide as the matrix's own.
BufferPtr offsets_of_stretches(Device& device, CsrView csr, CsrView summing, Index span) {
  BufferPtr offsets = device.allocate(summing.nnz + 1, csr.offsets.wide ? 8 : 4);
  const OffsetWriter writer{offsets->data(), csr.offsets.wide};
  for_each_entry(device, summing, [=] LACUNA_HD(Index row, Index k) {
    writer.set(k, csr.offsets[row] + (k - summing.offsets[row]) * span);
    if (k == 0) writer.set(summing.nnz, csr.nnz);
  });
  return offsets;
}

/// The matrix with a row for each stretch.
CsrView stretched(CsrView csr, const Stretches& stretches) {
  csr.rows = stretches.summing->csr.nnz;
  csr.offsets.data = stretches.offsets->data();
  return csr;
}

template <class T>
void fill_with_ones(Device& device, T* values, Index count) {
  for_each(device, count, [=] LACUNA_HD(Index k) { values[k] = convert<T>(1); });
}

Task values_of(Backend& backend, const SparseProduct& job, const SymbolicResult& plan) {
  return backend.products().product_values(
      {job.a, job.b, plan.pattern->csr, job.a_values, job.b_values, job.out, job.dtype, job.weight,
       plan.pieces.data(), plan.pieces.size, plan.longest_row, plan.has_short_rows, plan.positions.data(),
       plan.first_positions.data(), reinterpret_cast<const std::uint8_t*>(plan.short_positions.data()),
       plan.run_starts.data(), plan.first_run_starts.data()});
}

}  // namespace

SymbolicResult plan_product(Backend& backend, const PatternPtr& left, const PatternPtr& right, DType dtype) {
  Device& device = backend.device();
  const Index bearable = device.info().is_gpu ? longest_uncut_row(left->csr, right->csr) : left->csr.nnz;
  if (SymbolicResult plain =
          backend.products().product_pattern_within(left->csr, right->csr, dtype, bearable);
      plain.pattern)
    return plain;
  const Index span = span_for(device, left, right);
  if (span == 0) return backend.products().product_pattern(left->csr, right->csr, dtype);
  const auto stretches = std::make_shared<Stretches>();
  stretches->summing = summing_pattern(device, left->csr, span);
  stretches->offsets = offsets_of_stretches(device, left->csr, stretches->summing->csr, span);
  stretches->product =
      backend.products().product_pattern(stretched(left->csr, *stretches), right->csr, dtype);
  SymbolicResult plan =
      backend.products().product_pattern(stretches->summing->csr, stretches->product.pattern->csr, dtype);
  plan.stretches = stretches;
  return plan;
}

Task planned_product(Backend& backend, const SparseProduct& job, const SymbolicResult& plan) {
  if (!plan.stretches) return values_of(backend, job, plan);
  Device& device = backend.device();
  const CsrView& summing = plan.stretches->summing->csr;
  const CsrView& parts = plan.stretches->product.pattern->csr;
  const BufferPtr values = device.allocate(parts.nnz, size_of(job.dtype));
  const BufferPtr factors = device.allocate(summing.nnz, size_of(job.dtype));
  SparseProduct first = job;
  first.a = stretched(job.a, *plan.stretches);
  first.out = values->data();
  first.weight = Multiplier{std::complex<double>(1)};
  const SparseProduct second{summing,        parts,   job.c,     factors->data(),
                             values->data(), job.out, job.dtype, job.weight};
  return [&device, multiply = values_of(backend, first, plan.stretches->product),
          add = values_of(backend, second, plan), values, factors, count = summing.nnz, dtype = job.dtype] {
    dispatch(dtype, [&]<class T>(T) { fill_with_ones(device, static_cast<T*>(factors->data()), count); });
    multiply();
    add();
  };
}

}  // namespace lacuna::detail
