#include "formats/packed_values.hpp"

#include "device/recording.hpp"
#include "formats/format_choice.hpp"
#include "formats/slicing.hpp"
#include "storage/dense_moves.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// Null unless there is a layout, and every value fits it.
PackedValuesPtr confirmed(const SparseState& matrix, bool transposed, CompactLayoutPtr layout) {
  if (!layout) return nullptr;
  auto copy = std::make_shared<PackedValues>(matrix, transposed);
  Device& home = copy->home();
  copy->format = layout->facts().format;
  copy->values = home.allocate(layout->value_count(), size_of(matrix.dtype()));
  copy->compact = std::move(layout);
  copy->misfit_flag = home.array<int>(1);
  const Index number = next_serial_number();
  copy->misfit = {copy->misfit_flag.data(), home.mailboxes() + number % Device::mailbox_count, number};
  copy->pack(home);
  return home.read(copy->misfit.flag) == 0 ? copy : nullptr;
}

}  // namespace

PackedValues::PackedValues(const SparseState& matrix, bool transposed)
    : transpose(transposed ? transposed_pattern(matrix.pattern) : nullptr),
      pattern(transposed ? transpose->pattern : matrix.pattern),
      source(*matrix.values) {}

MatrixValues PackedValues::in_csr_order() const {
  return {pattern, source.dtype, {source.data, transpose ? transpose->sources.data() : nullptr}};
}

void PackedValues::pack(Device& device) const {
  if (compact) {
    device.fill_bytes(misfit.flag, 0, sizeof(int));
    compact->refresh(device, in_csr_order(), values->data(), misfit);
  } else if (indices) {
    indices->refresh(device, pattern->csr, source.dtype, values->data(), in_csr_order().values);
  } else {
    gather(device, source.dtype, values->data(), source.data, transpose->sources);
  }
}

FormatView PackedValues::view() const {
  if (compact) return compact->view(in_csr_order(), values->data(), misfit.flag);
  return indices ? indices->view(pattern->csr, values->data())
                 : CsrMatrix{pattern->csr, {values->data()}, pattern->tiling()};
}

void refresh_copy(Device& device, MatrixHistory& history, const PackedValuesPtr& packed) {
  // The lock is held while packing, since on the CPU other threads may be about to read the copy.
  const std::scoped_lock lock(history.mutex);
  if (Recording* capture = device.recording()) {
    const auto kept = history.shared_from_this();
    const auto submit_packing = [&device, packed] {
      device.submit([&device, packed] { packed->pack(device); });
    };
    capture->before_replay([kept, &device, packed] { refresh_copy(device, *kept, packed); });
    // A solver can capture again. A user's graph goes on, with the kernel reading CSR.
    if (packed->compact && capture->is_internal())
      capture->require([packed] { return !packed->is_given_up; }, "a format was given up");
    if (packed->captured_version != history.captured_version) submit_packing();
    capture->on_entry([=] {
      if (kept->captured_version != 0) submit_packing();
    });
    capture->between_iterations([=, then = history.captured_version] {
      if (kept->captured_version != then) submit_packing();
    });
  } else if (packed->version != history.version || history.changes_unseen) {
    packed->pack(device);
    packed->version = history.version;
  }
  packed->captured_version = history.captured_version;
}

PackedValuesPtr allocate_copy(const SparseState& matrix, bool transposed, Format format) {
  auto copy = std::make_shared<PackedValues>(matrix, transposed);
  copy->format = format;
  if (format != Format::csr) copy->indices = packed_format(format).build(copy->pattern);
  copy->values = copy->home().allocate(copy->indices ? copy->indices->value_count() : matrix.values->rows,
                                       size_of(matrix.dtype()));
  copy->home().wait();  // Another queue may be the one to fill it.
  return copy;
}

PackedValuesPtr find_compact_copy(const SparseState& matrix, MatrixFacts facts, const DeviceInfo& device,
                                  unsigned given_up) {
  if (facts.nnz == 0) return nullptr;
  const PackedValues plain(matrix, facts.transposed);
  const MatrixValues given = plain.in_csr_order();
  Device& home = plain.home();
  const ValueSample sample = sample_values(home, given);
  const bool is_pinned = is_compact(facts.policy.format);
  const auto tries = [&](Format format, bool is_likely) {
    const bool is_fast = device.is_gpu || format == Format::row_table;  // The CPU vectorises no other.
    return (given_up & bit_of(format)) == 0 &&
           (is_pinned ? facts.policy.format == format : is_likely && is_fast);
  };
  // The other two compact formats build on slices, so they are tried only if the pattern suits those.
  const auto slices = [&] {
    if (is_pinned) return Format::sliced;
    facts.analysis = slicing_of(given.pattern)->analysis;
    return best_for_pattern(facts, device).format;
  };
  PackedValuesPtr copy;
  const auto confirm = [&](CompactLayoutPtr layout) {
    copy = confirmed(matrix, facts.transposed, std::move(layout));
  };
  if (tries(Format::row_table, sample.rows_repeat)) confirm(row_table_layout(home, given, is_pinned));
  if (!copy && tries(Format::value_table, sample.values_repeat) && slices() != Format::csr)
    confirm(value_table_layout(home, given, slices()));
  for (const bool is_hermitian : {true, false}) {
    const bool is_likely = is_hermitian ? sample.is_hermitian : sample.is_symmetric;
    if (!copy && is_likely && tries(Format::one_triangle, true) && slices() == Format::sliced)
      confirm(triangle_layout(home, given, is_hermitian, is_pinned));
  }
  return copy;
}

}  // namespace lacuna::detail
