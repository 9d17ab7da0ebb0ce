#include "formats/packed_copies.hpp"

#include <array>

#include "device/recording.hpp"
#include "formats/packed_format.hpp"
#include "formats/row_profile.hpp"
#include "formats/slicing.hpp"
#include "lacuna/formats/format.hpp"
#include "storage/dense_moves.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

// A copy that found no room is tried again after this many products, in case memory was freed.
constexpr Index products_between_attempts = 1000;

/// One copy of a matrix's values, with all it takes to make it again.
struct PackedValues {
  Format format = Format::csr;
  PatternPtr pattern;                            // In the copy's orientation.
  std::shared_ptr<const Rearranged> transpose;   // Null for the stored orientation.
  std::shared_ptr<const PackedPattern> indices;  // Null for CSR order.
  DenseState source;
  BufferPtr values;
  Index version = -1;
  Index captured_version = 0;

  void pack(Device& device) const {
    if (indices) {
      indices->refresh(device, pattern->csr, source.dtype, values->data(),
                       {source.data, transpose ? transpose->sources.data() : nullptr});
    } else {
      gather(device, source.dtype, values->data(), source.data, transpose->sources);
    }
  }

  FormatView view() const {
    return indices ? indices->view(pattern->csr, values->data())
                   : CsrMatrix{pattern->csr, {values->data()}, pattern->tiling()};
  }
};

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
    if (history_.policy.format != Format::automatic) return history_.policy.format;
    return orientations_[0].packed ? orientations_[0].packed->format : Format::csr;
  }

  MatrixFacts known_facts(Device& device, const SparseState& matrix, bool transposed) const {
    MatrixFacts facts = shape_facts_of(matrix, transposed);
    facts.is_temporary = false;
    facts.is_wrapped = matrix.is_view;
    facts.capturing = device.recording() != nullptr;
    const std::scoped_lock lock(history_.mutex);
    const Orientation& orientation = up_to_date(transposed);
    facts.short_of_memory = orientation.products < orientation.no_memory_until;
    facts.in_foreign_graph = history_.changes_unseen || (facts.capturing && device.recording()->is_foreign());
    facts.policy = history_.policy;
    facts.products = orientation.products;
    facts.products_per_values =
        greater(orientation.products_since_change, orientation.products_before_change);
    facts.analysis = orientation.analysis;
    facts.longest_row = orientation.longest_row.value_or(-1);
    if (orientation.packed) {
      facts.built = orientation.packed->format;
      facts.built_is_current = orientation.packed->version == history_.version;
    }
    return facts;
  }

  MatrixFacts facts(Device& device, const SparseState& matrix, bool transposed) {
    MatrixFacts known = known_facts(device, matrix, transposed);
    const bool is_small = wants_longest_row(known, device.info());
    if (is_small || wants_analysis(known, device.info())) {
      analyse(matrix, transposed, is_small);
      known = known_facts(device, matrix, transposed);
    }
    return known;
  }

  Traversal traverse(Device& device, const SparseState& matrix, bool transposed, const FormatChoice& choice) {
    std::shared_ptr<PackedValues> packed;
    std::unique_lock lock(history_.mutex);
    Orientation& orientation = up_to_date(transposed);
    ++orientation.products;
    ++orientation.products_since_change;
    // A better format replaces a copy in CSR order, and the two are never held together.
    if (choice.copies_values && orientation.packed && orientation.packed->format != choice.format)
      orientation.packed.reset();
    if (choice.copies_values) packed = orientation.packed;
    lock.unlock();
    if (choice.copies_values && !packed) {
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
    refresh(device, packed);
    return {packed->view(), &packed->pattern, packed};
  }

  /// optimize() and set_format(). If a pinned format doesn't fit, throws and changes nothing.
  void fix(Device& device, const SparseState& matrix, std::optional<Format> pinned) {
    device.require_not_capturing("build a layout");
    MatrixFacts known = known_facts(device, matrix, false);
    const Format format = pinned.value_or(known.policy.format);
    known.policy = {format, true};
    known.short_of_memory = false;
    std::shared_ptr<PackedValues> packed;
    bool has_memory = true;
    try {
      if (wants_analysis(known, device.info())) known.analysis = slicing_of(matrix.pattern)->analysis;
      const FormatChoice choice = choose_format(known, device.info());
      if (choice.copies_values) {
        if (const std::scoped_lock lock(history_.mutex); known.built == choice.format)
          packed = orientations_[0].packed;
        if (!packed) packed = build(matrix, false, choice.format);
        refresh(device, packed);
      }
    } catch (const OutOfMemory&) {
      if (format != Format::automatic) throw;
      has_memory = false;
    }
    const std::scoped_lock lock(history_.mutex);
    if (format != history_.policy.format) orientations_[1].packed.reset();
    history_.policy = known.policy;
    orientations_[0].analysis = known.analysis;
    orientations_[0].packed = std::move(packed);
    for (Orientation& orientation : orientations_) orientation.no_memory_until = 0;
    if (!has_memory) note_no_memory(orientations_[0]);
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
      if (!orientation.packed) continue;
      orientation.packed.reset();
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
    std::shared_ptr<PackedValues> packed;
  };

  /// It keeps the history alive, and so itself.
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

  Orientation& up_to_date(bool transposed) const {
    Orientation& orientation = orientations_[transposed ? 1 : 0];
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

  std::shared_ptr<PackedValues> build(const SparseState& matrix, bool transposed, Format format) {
    auto packed = std::make_shared<PackedValues>();
    packed->format = format;
    if (transposed) packed->transpose = transposed_pattern(matrix.pattern);
    packed->pattern = transposed ? packed->transpose->pattern : matrix.pattern;
    if (format != Format::csr) packed->indices = packed_format(format).build(packed->pattern);
    packed->source = *matrix.values;
    Device& home = matrix.values->buffer->device();
    packed->values = home.allocate(packed->indices ? packed->indices->value_count() : matrix.values->rows,
                                   size_of(matrix.dtype()));
    home.wait();  // Another queue may be the one to fill it.
    home.add_cache(shared());
    return packed;
  }

  void refresh(Device& device, const std::shared_ptr<PackedValues>& packed) {
    // The lock is held while packing, since on the CPU other threads may be about to read the copy.
    const std::scoped_lock lock(history_.mutex);
    if (Recording* capture = device.recording()) {
      capture->before_replay([self = shared(), &device, packed] { self->refresh(device, packed); });
      if (packed->captured_version != history_.captured_version)
        device.submit([&device, packed] { packed->pack(device); });
    } else if (packed->version != history_.version) {
      packed->pack(device);
      packed->version = history_.version;
    }
    packed->captured_version = history_.captured_version;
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
  if (columns == 1) return copies.facts(device, matrix, transposed);
  const RowFacts rows =
      device.info().is_gpu ? row_profile_of(oriented_pattern(matrix, transposed))->facts : RowFacts{};
  // Only such patterns gain from another format.
  MatrixFacts facts = rows.runs_along_diagonals && rows.longest_row == 0
                          ? copies.facts(device, matrix, transposed)
                          : copies.known_facts(device, matrix, transposed);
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
  if (!state->pattern) return;
  const QueueLock lock(queues_of(device, *state));
  PackedCopies::of(*state).fix(device, *state, std::nullopt);
  facts_of(device, *state, false, 1);  // So that no product has to analyse.
}

void set_format(Device& device, const SparsePtr& state, Format format) {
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
