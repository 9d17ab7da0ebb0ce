#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "data/pattern.hpp"
#include "plan/format_choice.hpp"

namespace lacuna::detail {

struct PackedValues;

/// A matrix as a kernel walks it, and what keeps that memory alive.
struct Traversal {
  Spmv view;
  PatternPtr pattern;                  // In the traversal's orientation.
  std::shared_ptr<const void> caches;  // Null if it uses none.
};

/// The copies of one matrix's values in faster layouts, and the record of reuse that justifies them.
/// A copy notes the version of the values it was made from, and is made again before a product if that is
/// old.
class Layouts : public Cache, public std::enable_shared_from_this<Layouts> {
 public:
  explicit Layouts(LayoutPolicy policy = {}) : policy_(policy) {}

  LayoutPolicy policy() const;
  Format format() const;

  MatrixFacts known_facts(Device& device, const SparseState& matrix, bool transposed) const;

  /// Runs the analysis first if the planner wants it.
  MatrixFacts facts(Device& device, const SparseState& matrix, bool transposed);

  /// Builds or refreshes the chosen copy, and counts a product. Without memory for the copy, gives CSR.
  Traversal traverse(Device& device, const SparseState& matrix, bool transposed, const FormatChoice& choice);

  /// optimize() and set_format(). If a pinned format doesn't fit, throws and changes nothing.
  void fix(Device& device, const SparseState& matrix, Format format);
  void reset(LayoutPolicy policy);

  void values_changed(Device& device);
  void give_way() const override;

 private:
  struct Orientation {
    Index products = 0;
    Index products_since_change = 0;
    Index products_before_change = 0;
    Index no_memory_until = 0;  // In products.
    std::optional<Analysis> analysis;
    std::shared_ptr<PackedValues> packed;
  };

  std::shared_ptr<PackedValues> build(const SparseState& matrix, bool transposed, Format format);
  void refresh(Device& device, const std::shared_ptr<PackedValues>& packed);
  void note_no_memory(Orientation& orientation) const;

  mutable std::mutex mutex_;
  LayoutPolicy policy_;
  Index version_ = 0;
  Index captured_version_ = 0;  // Counts writes that were captured, not run.
  mutable std::array<Orientation, 2> orientations_;
};

/// In CSR order, with no copy of the values.
Traversal plain_traversal(const SparseState& matrix, bool transposed);

/// For any matrix, temporaries included, and a product with this many columns.
MatrixFacts facts_of(Device& device, const SparseState& matrix, bool transposed, Index columns);
Traversal traversal_of(Device& device, const SparseState& matrix, bool transposed,
                       const FormatChoice& choice);

}  // namespace lacuna::detail
