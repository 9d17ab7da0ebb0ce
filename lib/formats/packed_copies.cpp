#include "formats/packed_copies.hpp"

#include <array>

#include "base/message.hpp"
#include "device/recording.hpp"
#include "device/rehearsal.hpp"
#include "formats/packed_values.hpp"
#include "formats/row_profile.hpp"
#include "formats/slicing.hpp"
#include "lacuna/formats/format.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

// A copy that found no room is tried again after this many products, in case memory was freed.
constexpr Index products_between_attempts = 1000;

PatternPtr oriented_pattern(const SparseState& matrix, bool transposed) {
  return transposed ? transposed_pattern(matrix.pattern)->pattern : matrix.pattern;
}

MatrixFacts shape_facts_of(const SparseState& matrix, bool transposed) {
  return shape_facts(matrix.rows, matrix.cols, matrix.pattern ? matrix.pattern->csr.nnz : -1, matrix.dtype(),
                     transposed);
}

/// One matrix's copies, and the record of reuse that justifies them. It lives in the matrix's history, whose
/// mutex guards it. A copy is made again before a product if the values have a newer version.
class PackedCopies final : public Cache {
 public:
  explicit PackedCopies(MatrixHistory& history) : history_(history) {}

  static PackedCopies& of(const SparseState& matrix) {
    MatrixHistory& history = *matrix.history;
    if (history.copies == nullptr) {
      const std::scoped_lock lock(history.mutex);
      if (!history.owned_copies) history.owned_copies = std::make_unique<PackedCopies>(history);
      history.copies = history.owned_copies.get();
    }
    return static_cast<PackedCopies&>(*history.copies);
  }

  Format format() const {
    const std::scoped_lock lock(history_.mutex);
    const Orientation& stored = up_to_date(false, false);
    const Format pinned = history_.policy.format;
    if (stored.compact) return stored.compact->format;
    if (is_compact(pinned) && (stored.has_sought_compact || stored.given_up != 0)) return Format::sliced;
    return pinned != Format::automatic ? pinned : stored.packed ? stored.packed->format : Format::csr;
  }

  /// Only products with vectors use a compact copy.
  MatrixFacts known_facts(Device& device, const SparseState& matrix, bool transposed,
                          bool for_vectors) const {
    MatrixFacts facts = shape_facts_of(matrix, transposed);
    facts.is_temporary = false;
    facts.is_wrapped = matrix.is_view;
    facts.capturing = device.recording() != nullptr;
    const std::scoped_lock lock(history_.mutex);
    const Orientation& orientation = up_to_date(transposed, facts.capturing);
    facts.short_of_memory = orientation.products < orientation.no_memory_until;
    facts.in_foreign_graph = history_.changes_unseen || (facts.capturing && device.recording()->is_foreign());
    facts.policy = history_.policy;
    facts.products = orientation.products;
    facts.products_per_values =
        greater(orientation.products_since_change, orientation.products_before_change);
    facts.analysis = orientation.analysis;
    facts.longest_row = orientation.longest_row.value_or(-1);
    facts.has_sought_compact = orientation.has_sought_compact || !for_vectors;
    note_built(facts, for_vectors && orientation.compact ? orientation.compact : orientation.packed);
    return facts;
  }

  MatrixFacts facts(Device& device, const SparseState& matrix, bool transposed, bool for_vectors) {
    MatrixFacts known = known_facts(device, matrix, transposed, for_vectors);
    if (wants_compact(known, device.info())) {
      seek_compact(matrix, known, device.info());
      known = known_facts(device, matrix, transposed, for_vectors);
    }
    const bool is_small = wants_longest_row(known, device.info());
    if (is_small || wants_analysis(known, device.info())) {
      analyse(matrix, transposed, is_small);
      known = known_facts(device, matrix, transposed, for_vectors);
    }
    return known;
  }

  Traversal traverse(Device& device, const SparseState& matrix, bool transposed, const FormatChoice& choice) {
    const bool takes_packed = choice.copies_values && !is_compact(choice.format);
    std::unique_lock lock(history_.mutex);
    Orientation& orientation = up_to_date(transposed, true);
    ++orientation.products;
    ++orientation.products_since_change;
    if (device.info().is_gpu && orientation.products <= products_before_layout) foresee_reuse(transposed);
    // A better format replaces a copy in CSR order, and the two are never held together.
    if (takes_packed && orientation.packed && orientation.packed->format != choice.format)
      orientation.packed.reset();
    PackedValuesPtr packed = takes_packed           ? orientation.packed
                             : choice.copies_values ? orientation.compact
                                                    : nullptr;
    lock.unlock();
    if (takes_packed && !packed) {
      try {
        packed = build(matrix, transposed, choice.format);
        const std::scoped_lock again(history_.mutex);
        orientation.packed = packed;
      } catch (const OutOfMemory&) {
        const std::scoped_lock again(history_.mutex);
        note_no_memory(orientation);
      }
    }
    if (!packed) return plain_traversal(matrix, transposed);
    refresh_copy(device, history_, packed);
    return {packed->view(), &packed->pattern, packed};
  }

  /// optimize() and set_format(). If a pinned format doesn't fit in memory, throws and changes nothing.
  void fix(Device& device, const SparseState& matrix, std::optional<Format> pinned) {
    device.require_not_capturing("build a layout");
    MatrixFacts known = known_facts(device, matrix, false, false);
    std::unique_lock lock(history_.mutex);
    const Orientation before = orientations_[0];
    const Format format = pinned.value_or(history_.policy.format);
    lock.unlock();
    known.policy = {format, true};
    known.short_of_memory = known.has_sought_compact = known.misfits_pin = false;
    PackedValuesPtr packed;
    PackedValuesPtr compact;
    bool has_memory = true;
    try {
      if (before.compact && (format == Format::automatic || format == before.compact->format) &&
          still_fits(device, before.compact))
        compact = before.compact;
      if (!compact && wants_compact(known, device.info()))
        compact = build_compact(matrix, known, device.info(), 0);
      known.has_sought_compact = true;
      note_built(known, compact ? compact : before.packed);
      if (wants_analysis(known, device.info())) known.analysis = slicing_of(matrix.pattern)->analysis;
      if (compact) {
        if (compact == before.compact) packed = before.packed;  // Products with matrices may be using it.
      } else if (const FormatChoice choice = choose_format(known, device.info()); choice.copies_values) {
        packed = known.built == choice.format ? before.packed : build(matrix, false, choice.format);
        refresh_copy(device, history_, packed);
      }
    } catch (const OutOfMemory&) {
      if (format != Format::automatic) throw;
      has_memory = false;
    }
    lock.lock();
    if (format != history_.policy.format) orientations_[1].forget_copies();
    history_.policy = {format, true};
    Orientation& stored = orientations_[0];
    if (before.compact && before.compact != compact) before.compact->is_given_up = true;
    stored.forget_copies();
    stored.analysis = known.analysis;
    stored.packed = std::move(packed);
    stored.compact = std::move(compact);
    stored.has_sought_compact = true;
    for (Orientation& orientation : orientations_) orientation.no_memory_until = 0;
    if (!has_memory) note_no_memory(stored);
  }

  void reset(FormatPolicy policy) {
    const std::scoped_lock lock(history_.mutex);
    history_.policy = policy;
    orientations_ = {};
  }

  void evict() const override {
    const std::scoped_lock lock(history_.mutex);
    if (history_.policy.fixed) return;
    for (Orientation& orientation : orientations_) {
      if (!orientation.packed && !orientation.compact) continue;
      orientation.forget_copies();
      note_no_memory(orientation);
    }
  }

 private:
  struct Orientation {
    Index products;
    Index counted_version;  // Of the values that products_since_change counts for.
    Index products_since_change;
    Index products_before_change;
    Index no_memory_until;  // In products.
    std::optional<Analysis> analysis;
    std::optional<Index> longest_row;
    PackedValuesPtr packed;
    PackedValuesPtr compact;
    bool has_sought_compact;
    unsigned given_up;  // A bit for each compact format that new values broke.

    void forget_copies() {
      packed = compact = nullptr;
      has_sought_compact = false;
      given_up = 0;
    }
  };

  /// A recorded loop builds no layout. So if it may run long, its matrices count as reused from its first
  /// iteration on.
  void foresee_reuse(bool transposed) {
    Rehearsal* rehearsal = Rehearsal::active();
    if (rehearsal == nullptr || rehearsal->iterations_left() < 2 * products_before_layout ||
        history_.policy.fixed)
      return;
    rehearsal->at_end([weak = std::weak_ptr(shared()), transposed](const Rehearsal& done) {
      const std::shared_ptr<PackedCopies> self = weak.lock();
      if (!self || done.has_written(&self->history_)) return false;
      const std::scoped_lock lock(self->history_.mutex);
      Orientation& orientation = self->orientations_[transposed ? 1 : 0];
      orientation.products += products_before_layout;
      orientation.products_since_change += products_before_layout;
      return true;
    });
  }

  void note_built(MatrixFacts& facts, const PackedValuesPtr& copy) const {
    if (copy) {
      facts.built = copy->format;
      facts.built_is_current = copy->version == history_.version;
      if (copy->compact) facts.compact = copy->compact->facts();
    }
    if (!is_compact(facts.policy.format) || facts.compact || !facts.has_sought_compact) return;
    facts.policy.format = Format::sliced;
    facts.misfits_pin = true;
  }

  bool still_fits(Device& device, const PackedValuesPtr& compact) {
    refresh_copy(device, history_, compact);
    device.wait();
    return !compact->misfit.has_arrived();
  }

  PackedValuesPtr build_compact(const SparseState& matrix, const MatrixFacts& facts, const DeviceInfo& device,
                                unsigned given_up) {
    PackedValuesPtr compact = find_compact_copy(matrix, facts, device, given_up);
    if (!compact) return nullptr;
    compact->home().add_cache(shared());
    const std::scoped_lock lock(history_.mutex);
    compact->version = history_.version;
    compact->captured_version = history_.captured_version;
    return compact;
  }

  /// Without memory for a compact copy, the other formats are tried.
  void seek_compact(const SparseState& matrix, const MatrixFacts& facts, const DeviceInfo& device) {
    Orientation& orientation = orientations_[facts.transposed ? 1 : 0];
    std::unique_lock lock(history_.mutex);
    const unsigned given_up = orientation.given_up;
    lock.unlock();
    PackedValuesPtr compact;
    try {
      compact = build_compact(matrix, facts, device, given_up);
    } catch (const OutOfMemory&) {
      compact = nullptr;
    }
    lock.lock();
    orientation.has_sought_compact = true;
    if (compact) orientation.packed.reset();
    orientation.compact = std::move(compact);
  }

  /// A pointer to this object that shares ownership of the history, which owns it.
  std::shared_ptr<PackedCopies> shared() { return {history_.shared_from_this(), this}; }

  void analyse(const SparseState& matrix, bool transposed, bool is_small) {
    Orientation& orientation = orientations_[transposed ? 1 : 0];
    try {
      const PatternPtr pattern = oriented_pattern(matrix, transposed);
      const auto longest_row = is_small ? std::optional(longest_row_of(pattern)) : std::nullopt;
      const auto analysis = is_small ? std::nullopt : std::optional(slicing_of(pattern)->analysis);
      const std::scoped_lock lock(history_.mutex);
      orientation.longest_row = longest_row;
      orientation.analysis = analysis;
    } catch (const OutOfMemory&) {
      const std::scoped_lock lock(history_.mutex);
      note_no_memory(orientation);
    }
  }

  /// Gives up a compact copy once the device has said that the values don't fit it.
  Orientation& up_to_date(bool transposed, bool keeps_copies) const {
    Orientation& orientation = orientations_[transposed ? 1 : 0];
    if (!keeps_copies && orientation.compact && orientation.compact->misfit.has_arrived()) {
      orientation.given_up |= bit_of(orientation.compact->format);
      std::exchange(orientation.compact, nullptr)->is_given_up = true;
      orientation.has_sought_compact = false;
    }
    if (std::exchange(orientation.counted_version, history_.version) != history_.version &&
        orientation.products_since_change > 0)
      orientation.products_before_change = std::exchange(orientation.products_since_change, 0);
    return orientation;
  }

  void note_no_memory(Orientation& orientation) const {
    // A fixed plan stays fixed.
    orientation.no_memory_until = history_.policy.fixed ? std::numeric_limits<Index>::max()
                                                        : orientation.products + products_between_attempts;
  }

  PackedValuesPtr build(const SparseState& matrix, bool transposed, Format format) {
    PackedValuesPtr packed = allocate_copy(matrix, transposed, format);
    packed->home().add_cache(shared());
    return packed;
  }

  MatrixHistory& history_;
  mutable std::array<Orientation, 2> orientations_{};
};

}  // namespace

Traversal plain_traversal(const SparseState& matrix, bool transposed) {
  if (!transposed)
    return {CsrMatrix{matrix.pattern->csr, {matrix.values->data}, matrix.pattern->tiling()}, &matrix.pattern,
            nullptr};
  const auto transpose = transposed_pattern(matrix.pattern);
  const Pattern& pattern = *transpose->pattern;
  return {CsrMatrix{pattern.csr, {matrix.values->data, transpose->sources.data()}, pattern.tiling()},
          &transpose->pattern, transpose};
}

MatrixFacts shape_facts(Index rows, Index cols, Index nnz, DType dtype, bool transposed) {
  return {transposed ? cols : rows, transposed ? rows : cols, nnz, dtype, transposed};
}

MatrixFacts facts_of(Device& device, const SparseState& matrix, bool transposed, Index columns) {
  if (!matrix.history || device.info().prefers_vendor) return shape_facts_of(matrix, transposed);
  PackedCopies& copies = PackedCopies::of(matrix);
  if (columns == 1) return copies.facts(device, matrix, transposed, true);
  const RowFacts rows =
      device.info().is_gpu ? row_profile_of(oriented_pattern(matrix, transposed))->facts : RowFacts{};
  // Only such patterns gain from another format.
  MatrixFacts facts = rows.runs_along_diagonals && rows.longest_row == 0
                          ? copies.facts(device, matrix, transposed, false)
                          : copies.known_facts(device, matrix, transposed, false);
  facts.row_facts = rows;
  return facts;
}

Traversal traversal_of(Device& device, const SparseState& matrix, bool transposed,
                       const FormatChoice& choice) {
  Traversal traversal = matrix.history ? PackedCopies::of(matrix).traverse(device, matrix, transposed, choice)
                                       : plain_traversal(matrix, transposed);
  if (choice.lanes > 0) {
    const CsrMatrix view = std::get<CsrMatrix>(traversal.view);
    traversal.view = ShortRows{view.csr, view.values, choice.lanes};
  }
  return traversal;
}

void optimize(Device& device, const SparsePtr& state) {
  // Products read values of 16 bits through a widened copy in CSR order.
  if (!state->pattern || is_half(state->dtype())) return;
  const QueueLock lock(queues_of(device, *state));
  PackedCopies::of(*state).fix(device, *state, std::nullopt);
  facts_of(device, *state, false, 1);  // So that no product has to analyse.
}

void confirm_format(Device& device, const SparsePtr& state) {
  if (is_compact(format_of(*state))) optimize(device, state);
}

void set_format(Device& device, const SparsePtr& state, Format format) {
  if (is_half(state->dtype()) && format != Format::automatic && format != Format::csr)
    fail<Error>("set_format: a matrix of ", name_of(state->dtype()), " has only the CSR format");
  if (!state->history) state->history = std::make_shared<MatrixHistory>();
  const QueueLock lock(queues_of(device, *state));
  if (format == Format::automatic || !state->pattern) {
    PackedCopies::of(*state).reset({format, format != Format::automatic});
  } else {
    PackedCopies::of(*state).fix(device, *state, format);
  }
}

Format format_of(const SparseState& state) {
  return state.history ? PackedCopies::of(state).format() : Format::csr;
}

}  // namespace lacuna::detail
