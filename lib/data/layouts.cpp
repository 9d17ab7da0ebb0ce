#include "data/layouts.hpp"

#include "core/recording.hpp"
#include "data/sparse.hpp"
#include "portable/dense_moves.hpp"
#include "portable/patterns.hpp"
#include "portable/row_profile.hpp"
#include "portable/slicing.hpp"

namespace lacuna::detail {

/// One copy of a matrix's values, with all it takes to make it again.
struct PackedValues {
  PatternPtr pattern;                           // In the copy's orientation.
  std::shared_ptr<const Rearranged> transpose;  // Null for the stored orientation.
  std::shared_ptr<const SlicedLayout> layout;   // Null for CSR order.
  DenseState source;
  BufferPtr values;
  Index version = -1;
  Index captured_version = 0;

  Format format() const { return layout ? layout->format : Format::csr; }
  CsrValues source_values() const { return {source.data, transpose ? transpose->sources.data() : nullptr}; }

  void pack(Device& device) const {
    if (layout) {
      pack_values(device, layout->view(values->data()), pattern->csr, source.dtype, source_values());
    } else {
      gather(device, source.dtype, values->data(), source.data, transpose->sources);
    }
  }
};

namespace {

// A layout that found no room is tried again after this many products, in case memory was freed.
constexpr Index products_between_attempts = 1000;

PatternPtr oriented_pattern(const SparseState& matrix, bool transposed) {
  return transposed ? transposed_pattern(matrix.pattern)->pattern : matrix.pattern;
}

Spmv view_of(const Pattern& pattern, CsrValues values, DType dtype) {
  return {pattern.csr, values, pattern.tiling(), {}, nullptr, dtype};
}

MatrixFacts shape_facts(const SparseState& matrix, bool transposed) {
  MatrixFacts facts;
  facts.rows = transposed ? matrix.cols : matrix.rows;
  facts.cols = transposed ? matrix.rows : matrix.cols;
  facts.nnz = matrix.pattern ? matrix.pattern->csr.nnz : -1;
  facts.dtype = matrix.dtype();
  facts.transposed = transposed;
  return facts;
}

}  // namespace

Traversal plain_traversal(const SparseState& matrix, bool transposed) {
  if (!transposed)
    return {view_of(*matrix.pattern, {matrix.values->data}, matrix.dtype()), matrix.pattern, nullptr};
  const auto transpose = transposed_pattern(matrix.pattern);
  return {view_of(*transpose->pattern, {matrix.values->data, transpose->sources.data()}, matrix.dtype()),
          transpose->pattern, transpose};
}

LayoutPolicy Layouts::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

Format Layouts::format() const {
  const std::scoped_lock lock(mutex_);
  if (policy_.format != Format::automatic) return policy_.format;
  return orientations_[0].packed ? orientations_[0].packed->format() : Format::csr;
}

MatrixFacts Layouts::known_facts(Device& device, const SparseState& matrix, bool transposed) const {
  MatrixFacts facts = shape_facts(matrix, transposed);
  facts.is_temporary = false;
  facts.is_wrapped = matrix.is_view;
  facts.capturing = device.recording() != nullptr;
  const std::scoped_lock lock(mutex_);
  const Orientation& orientation = orientations_[transposed ? 1 : 0];
  facts.short_of_memory = orientation.products < orientation.no_memory_until;
  facts.policy = policy_;
  facts.products = orientation.products;
  facts.products_per_values = greater(orientation.products_since_change, orientation.products_before_change);
  facts.analysis = orientation.analysis;
  if (orientation.packed) {
    facts.built = orientation.packed->format();
    facts.built_is_current = orientation.packed->version == version_;
  }
  return facts;
}

MatrixFacts Layouts::facts(Device& device, const SparseState& matrix, bool transposed) {
  const MatrixFacts known = known_facts(device, matrix, transposed);
  if (!wants_analysis(known, device.info())) return known;
  Orientation& orientation = orientations_[transposed ? 1 : 0];
  try {
    const Analysis analysis = slicing_of(oriented_pattern(matrix, transposed))->analysis;
    const std::scoped_lock lock(mutex_);
    orientation.analysis = analysis;
  } catch (const OutOfMemory&) {
    const std::scoped_lock lock(mutex_);
    note_no_memory(orientation);
  }
  return known_facts(device, matrix, transposed);
}

void Layouts::note_no_memory(Orientation& orientation) const {
  // A fixed plan stays fixed.
  orientation.no_memory_until =
      policy_.fixed ? std::numeric_limits<Index>::max() : orientation.products + products_between_attempts;
}

std::shared_ptr<PackedValues> Layouts::build(const SparseState& matrix, bool transposed, Format format) {
  auto packed = std::make_shared<PackedValues>();
  if (transposed) packed->transpose = transposed_pattern(matrix.pattern);
  packed->pattern = transposed ? packed->transpose->pattern : matrix.pattern;
  if (format != Format::csr) packed->layout = layout_of(packed->pattern, format);
  packed->source = *matrix.values;
  Device& home = matrix.values->buffer->device();
  packed->values = home.allocate(packed->layout ? packed->layout->value_count : matrix.values->rows,
                                 size_of(matrix.dtype()));
  home.wait();  // Another queue may be the one to fill it.
  home.add_cache(weak_from_this());
  return packed;
}

void Layouts::refresh(Device& device, const std::shared_ptr<PackedValues>& packed) {
  // The lock is held while packing, since on the CPU other threads may be about to read the copy.
  const std::scoped_lock lock(mutex_);
  if (Recording* capture = device.recording()) {
    capture->before_replay([self = shared_from_this(), &device, packed] { self->refresh(device, packed); });
    if (packed->captured_version != captured_version_)
      device.submit([&device, packed] { packed->pack(device); });
  } else if (packed->version != version_) {
    packed->pack(device);
    packed->version = version_;
  }
  packed->captured_version = captured_version_;
}

Traversal Layouts::traverse(Device& device, const SparseState& matrix, bool transposed,
                            const FormatChoice& choice) {
  Orientation& orientation = orientations_[transposed ? 1 : 0];
  std::shared_ptr<PackedValues> packed;
  {
    const std::scoped_lock lock(mutex_);
    ++orientation.products;
    ++orientation.products_since_change;
    // A better layout replaces a copy in CSR order, and the two are never held together.
    if (choice.copies_values && orientation.packed && orientation.packed->format() != choice.format)
      orientation.packed.reset();
    if (choice.copies_values) packed = orientation.packed;
  }
  if (choice.copies_values && !packed) {
    try {
      packed = build(matrix, transposed, choice.format);
      const std::scoped_lock lock(mutex_);
      orientation.packed = packed;
    } catch (const OutOfMemory&) {
      const std::scoped_lock lock(mutex_);
      note_no_memory(orientation);
    }
  }
  if (!packed) return plain_traversal(matrix, transposed);
  refresh(device, packed);
  Spmv view = view_of(*packed->pattern, {packed->values->data()}, matrix.dtype());
  if (packed->layout) view.sliced = packed->layout->view(packed->values->data());
  return {view, packed->pattern, packed};
}

void Layouts::fix(Device& device, const SparseState& matrix, Format format) {
  device.require_not_capturing("build a layout");
  MatrixFacts known = known_facts(device, matrix, false);
  known.policy = {format, true};
  known.short_of_memory = false;
  std::shared_ptr<PackedValues> packed;
  bool has_memory = true;
  try {
    if (wants_analysis(known, device.info())) known.analysis = slicing_of(matrix.pattern)->analysis;
    const FormatChoice choice = choose_format(known, device.info());
    if (choice.copies_values) {
      if (const std::scoped_lock lock(mutex_); known.built == choice.format) packed = orientations_[0].packed;
      if (!packed) packed = build(matrix, false, choice.format);
      refresh(device, packed);
    }
  } catch (const OutOfMemory&) {
    if (format != Format::automatic) throw;
    has_memory = false;
  }
  const std::scoped_lock lock(mutex_);
  if (format != policy_.format) orientations_[1].packed.reset();
  policy_ = known.policy;
  orientations_[0].analysis = known.analysis;
  orientations_[0].packed = std::move(packed);
  for (Orientation& orientation : orientations_) orientation.no_memory_until = 0;
  if (!has_memory) note_no_memory(orientations_[0]);
}

void Layouts::reset(LayoutPolicy policy) {
  const std::scoped_lock lock(mutex_);
  policy_ = policy;
  orientations_ = {};
}

void Layouts::values_changed(Device& device) {
  const std::scoped_lock lock(mutex_);
  if (Recording* capture = device.recording()) {
    ++captured_version_;
    capture->after_replay([self = shared_from_this(), &device] { self->values_changed(device); });
    return;
  }
  ++version_;
  for (Orientation& orientation : orientations_) {
    if (orientation.products_since_change > 0)
      orientation.products_before_change = std::exchange(orientation.products_since_change, 0);
  }
}

void Layouts::give_way() const {
  const std::scoped_lock lock(mutex_);
  if (policy_.fixed) return;
  for (Orientation& orientation : orientations_) {
    if (!orientation.packed) continue;
    orientation.packed.reset();
    note_no_memory(orientation);
  }
}

MatrixFacts facts_of(Device& device, const SparseState& matrix, bool transposed, Index columns) {
  if (!matrix.layouts || device.info().prefers_vendor) return shape_facts(matrix, transposed);
  if (columns == 1) return matrix.layouts->facts(device, matrix, transposed);
  const RowFacts rows =
      device.info().is_gpu ? row_profile_of(oriented_pattern(matrix, transposed))->facts : RowFacts{};
  // Only such patterns gain from another format.
  MatrixFacts facts = rows.runs_along_diagonals && rows.longest_row == 0
                          ? matrix.layouts->facts(device, matrix, transposed)
                          : matrix.layouts->known_facts(device, matrix, transposed);
  facts.row_facts = rows;
  return facts;
}

Traversal traversal_of(Device& device, const SparseState& matrix, bool transposed,
                       const FormatChoice& choice) {
  return matrix.layouts ? matrix.layouts->traverse(device, matrix, transposed, choice)
                        : plain_traversal(matrix, transposed);
}

}  // namespace lacuna::detail
