#include "formats/format_choice.hpp"

#include "base/message.hpp"
#include "formats/packed_format.hpp"

// Unless they name a CPU, measurements are from an H100 80GB HBM3, in double precision.
namespace lacuna::detail {
namespace {

// Packing new values moves twice the bytes of a product, of which it then saves about a third.
constexpr Index products_before_packing = 6;

// A transpose reads the original's values through a map until it has been used this often.
constexpr Index products_before_transposed_copy = 2;

// With a row to a thread, fewer rows than this leave a multiprocessor idle.
constexpr Index least_rows_per_multiprocessor = 512;

// With fewer entries, a product takes less time than its launch, which is 3.9 microseconds in CSR and 4.9 in
// a packed format.
constexpr Index least_entries_per_multiprocessor = 2048;

// A share of the memory bandwidth: CSR reaches 2500 GB/s on a mesh.
constexpr double csr_efficiency = 0.75;

// 32 million reads at random columns take 288 microseconds, so each costs as much as streaming this many
// bytes.
constexpr double scattered_entry_bytes = 26;

// On two Zen 5 cores, a conversion takes as long as 10 to 20 products in CSR, and packing new values 4. A
// product then saves from a tenth to three quarters of its time.
constexpr Index products_before_host_layout = 48;
constexpr Index products_before_host_packing = 16;

// With fewer entries, a product on those cores takes under 25 microseconds.
constexpr Index least_host_entries = 100'000;

Index reuse_needed(const DeviceInfo& device) {
  return device.is_gpu ? products_before_layout : products_before_host_layout;
}

/// On those cores, slices are up to 1.7 times as fast as CSR on short rows, and 1.8 to 6 times along
/// diagonals. With 70 entries to a row, the two are level. Complex lanes aren't vectorised.
bool slices_pay_on_host(const MatrixFacts& facts) {
  const Analysis& analysis = *facts.analysis;
  const bool is_tight = 4 * analysis.sliced.values <= 5 * facts.nnz && 2 * analysis.long_entries <= facts.nnz;
  return is_tight && !is_complex(facts.dtype) &&
         (facts.nnz <= 16 * facts.rows || 2 * analysis.diagonal_entries >= facts.nnz);
}

// Peak memory stays within 2.2 times the CSR matrix.
constexpr double most_extra_memory = 1.2;

double predicted_seconds(const MatrixFacts& facts, Format format, const DeviceInfo& device) {
  const Analysis& analysis = *facts.analysis;
  const FormatCost cost =
      format == Format::csr
          ? FormatCost{{}, analysis.scattered_entries + analysis.long_entries, csr_efficiency}
          : packed_format(format).cost(facts);
  const auto bytes =
      static_cast<double>(matrix_bytes(facts, format) + (facts.rows + facts.cols) * size_of(facts.dtype));
  const double gathers =
      scattered_entry_bytes * static_cast<double>(cost.scattered_gathers) / analysis.block_size;
  return greater(bytes, gathers) / (device.bytes_per_second * cost.efficiency);
}

bool fits_memory_bound(const MatrixFacts& facts, Format format) {
  const Footprint footprint = packed_format(format).cost(facts).footprint;
  // The analysis keeps 9 bytes for every 4 rows.
  const Index extra = footprint.values * size_of(facts.dtype) + footprint.index_bytes + facts.rows * 9 / 4;
  return fits_slices(footprint) &&
         static_cast<double>(extra) <=
             most_extra_memory * static_cast<double>(matrix_bytes(facts, Format::csr));
}

/// A transposed copy in CSR order says nothing about which format is best.
bool has_other_format(const MatrixFacts& facts) { return facts.built.value_or(Format::csr) != Format::csr; }

/// Why the matrix stays in CSR whatever its pattern, if it does.
std::optional<FormatReason> reason_against_layout(const MatrixFacts& facts, const DeviceInfo& device) {
  if (facts.is_temporary) return FormatReason::temporary;
  if (facts.in_foreign_graph) return FormatReason::foreign_graph;
  if (facts.short_of_memory) return FormatReason::no_memory;
  if (facts.capturing && !has_other_format(facts)) return FormatReason::capturing;
  if (facts.policy.format != Format::automatic) return std::nullopt;
  if (device.is_gpu ? facts.rows < least_rows_per_multiprocessor * device.multiprocessors ||
                          facts.nnz < least_entries_per_multiprocessor * device.multiprocessors
                    : facts.nnz < least_host_entries)
    return FormatReason::small;
  if (facts.policy.fixed || (has_other_format(facts) && facts.built_is_current) || facts.capturing)
    return std::nullopt;
  if (facts.is_wrapped) return FormatReason::wrapped;
  if (facts.products < reuse_needed(device)) return FormatReason::little_reuse;
  if (facts.products_per_values < (device.is_gpu ? products_before_packing : products_before_host_packing))
    return FormatReason::changing_values;
  return std::nullopt;
}

FormatChoice stay_in_csr(const MatrixFacts& facts, FormatReason reason) {
  const bool allowed = facts.transposed && !facts.is_temporary && !facts.short_of_memory &&
                       !facts.in_foreign_graph && (facts.policy.fixed || !facts.is_wrapped);
  const bool pays = facts.capturing
                        ? facts.built == Format::csr
                        : facts.policy.fixed || facts.products_per_values >= products_before_transposed_copy;
  // A copy in CSR order isn't made if it would replace a better format that only needs its values refreshed.
  return {Format::csr, allowed && pays && !has_other_format(facts), reason};
}

/// 0 unless the short-row kernel would be faster. On an H100 it takes 1.9 microseconds with one batch of
/// loads and 2.6 with two, where the balanced kernel takes 2.9 to 3.6.
int lanes_for_short_rows(const MatrixFacts& facts, const DeviceInfo& device) {
  if (facts.longest_row < 0) return 0;
  const Index most_threads = least_rows_per_multiprocessor * device.multiprocessors;
  int lanes = 1;
  while (Index{lanes} * ShortRows::batch < facts.longest_row && lanes < warp_lanes &&
         2 * facts.rows * lanes <= most_threads)
    lanes *= 2;
  return facts.longest_row <= Index{2} * lanes * ShortRows::batch ? lanes : 0;
}

}  // namespace

Index matrix_bytes(const MatrixFacts& facts, Format format) {
  const Index entry_bytes = size_of(facts.dtype) + 4;
  if (is_compact(format) && facts.compact) return facts.compact->bytes;
  if (format == Format::csr || !facts.analysis) return facts.nnz * entry_bytes + 4 * (facts.rows + 1);
  const Footprint footprint = packed_format(format).cost(facts).footprint;
  return footprint.values * size_of(facts.dtype) + footprint.index_bytes;
}

bool wants_analysis(const MatrixFacts& facts, const DeviceInfo& device) {
  return !facts.analysis && !facts.compact && facts.policy.format != Format::csr && !facts.capturing &&
         !reason_against_layout(facts, device);
}

bool wants_compact(const MatrixFacts& facts, const DeviceInfo& device) {
  return !facts.has_sought_compact &&
         (facts.policy.format == Format::automatic || is_compact(facts.policy.format)) && !facts.capturing &&
         !reason_against_layout(facts, device);
}

bool wants_longest_row(const MatrixFacts& facts, const DeviceInfo& device) {
  return device.is_gpu && facts.longest_row < 0 &&
         (facts.policy.fixed || facts.products >= products_before_layout) && !facts.capturing &&
         reason_against_layout(facts, device) == FormatReason::small;
}

FormatChoice choose_format(const MatrixFacts& facts, const DeviceInfo& device) {
  if (facts.policy.format == Format::csr) return stay_in_csr(facts, FormatReason::pinned);
  if (const auto reason = reason_against_layout(facts, device)) {
    FormatChoice choice = stay_in_csr(facts, *reason);
    if (facts.policy.format == Format::automatic) choice.lanes = lanes_for_short_rows(facts, device);
    choice.reuse_needed = reuse_needed(device);
    return choice;
  }
  if (facts.policy.format != Format::automatic) return {facts.policy.format, true, FormatReason::pinned};
  if (has_other_format(facts)) return {*facts.built, true, FormatReason::fewest_bytes};
  return best_for_pattern(facts, device);
}

FormatChoice best_for_pattern(const MatrixFacts& facts, const DeviceInfo& device) {
  if (!device.is_gpu) {
    if (!slices_pay_on_host(facts)) return stay_in_csr(facts, FormatReason::host);
    return fits_memory_bound(facts, Format::sliced)
               ? FormatChoice{Format::sliced, true, FormatReason::fewest_bytes}
               : stay_in_csr(facts, FormatReason::too_large);
  }
  Format best = Format::csr;
  FormatReason reason = FormatReason::irregular;
  for (const PackedFormat* candidate : packed_formats()) {
    if (!candidate->is_candidate(facts)) continue;
    const Format format = candidate->id();
    const double gain = predicted_seconds(facts, best, device) - predicted_seconds(facts, format, device);
    if (gain <= 0) continue;
    if (fits_memory_bound(facts, format)) {
      best = format;
    } else {
      reason = FormatReason::too_large;
    }
  }
  return best == Format::csr ? stay_in_csr(facts, reason)
                             : FormatChoice{best, true, FormatReason::fewest_bytes};
}

FormatChoice choose_csr_values(const MatrixFacts& facts) { return stay_in_csr(facts, FormatReason::pinned); }

FormatKey format_key_of(const MatrixFacts& facts, const DeviceInfo& device) {
  FormatKey key{{}, false, choose_csr_values(facts).copies_values, facts.analysis.has_value()};
  if (wants_analysis(facts, device)) return key;
  const FormatChoice choice = choose_format(facts, device);
  key.format = choice.format;
  key.copies_values = choice.copies_values;
  key.lanes = choice.lanes;
  return key;
}

std::string reason_for(const FormatChoice& choice, const MatrixFacts& facts) {
  switch (choice.reason) {
    case FormatReason::pinned:
      return facts.misfits_pin
                 ? "The format that set_format() pinned doesn't suit these values or this product."
                 : "set_format() pinned this format.";
    case FormatReason::temporary:
      return "The matrix is a temporary, so no conversion would be reused.";
    case FormatReason::host:
      return "On the CPU, slices would be no faster for these rows.";
    case FormatReason::small:
      return text(
          "With ", facts.rows, " rows and ", facts.nnz,
          " entries, it is too small for another format to pay.",
          choice.lanes > 0 ? text(" They are short, so groups of ", choice.lanes, " take one each.") : "");
    case FormatReason::wrapped:
      return "A wrapped matrix keeps no copy of its values until optimize() is called.";
    case FormatReason::little_reuse:
      return text("After ", facts.products, " products a conversion hasn't paid yet; it is made after ",
                  choice.reuse_needed, ", or on optimize().");
    case FormatReason::changing_values:
      return "The values change too often to pay for packing them.";
    case FormatReason::capturing:
      return "A capture builds no layout; call optimize() before it.";
    case FormatReason::foreign_graph:
      return "Your own kernel, or a graph that you captured through CUDA, has the values, so they aren't "
             "copied.";
    case FormatReason::no_memory:
      return "There was no memory for another layout.";
    case FormatReason::too_large:
      return "Padding would take the matrix beyond 2.2 times its CSR size.";
    case FormatReason::irregular:
      return "The rows are too uneven to gain from slices.";
    case FormatReason::fewest_bytes:
      break;
  }
  const std::string share = percent(matrix_bytes(facts, choice.format), matrix_bytes(facts, Format::csr));
  const std::string reads = text("It reads ", share, " of CSR's bytes");
  if (!is_compact(choice.format)) return packed_format(choice.format).advantage(facts, reads);
  if (choice.format == Format::one_triangle)
    return text(reads, ", since the lower triangle mirrors the upper.");
  return text(reads, ", from a table of ", facts.compact->distinct, " distinct ",
              choice.format == Format::row_table ? "rows." : "values.");
}

const char* kernel_name_of(Format format) {
  switch (format) {
    case Format::csr:
      return "CSR SpMV";
    case Format::row_table:
      return "row-table SpMV";
    case Format::value_table:
      return "value-table SpMV";
    case Format::one_triangle:
      return "one-triangle SpMV";
    default:
      return packed_format(format).kernel_name();
  }
}

}  // namespace lacuna::detail
