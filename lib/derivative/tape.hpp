#pragma once

#include "derivative/shadows.hpp"
#include "storage/sources.hpp"

namespace lacuna::detail::derivative {

/// The statements that depend on the operands, each as the step that pulls a gradient back through it. The
/// values that those need stay where they are until something overwrites them. A backward pass is made of
/// statements too, so recording it on the same tape gives second derivatives.
class Tape {
 public:
  using Step = std::function<void(Shadows&)>;

  /// Code that Lacuna can't see may write or free memory whose address it has. Unless the caller guards
  /// against that, such values are copied at once.
  explicit Tape(bool copies_lent_memory) : copies_lent_memory_(copies_lent_memory) {}

  /// Makes the container an operand, and gives it placed.
  AnyExpression follow(const AnyExpression& container);
  bool follows(const DenseState& array);
  bool follows(const AnyExpression& value);

  /// Whether a set-up read one of `named_operands` before the tape followed it.
  bool has_missed(const std::shared_ptr<const Sources>& sources) const;

  /// Where the container is now, with its values if it `saves` them.
  AnyExpression placed(const AnyExpression& container, bool saves);

  /// Places the containers, and saves those that the derivative reads, or all if the value `is_read` itself.
  AnyExpression held(const AnyExpression& value, bool is_read = false);

  /// Call these before and after a write. The second places the container.
  void protect(const DenseState& array);
  AnyExpression written(const AnyExpression& container, bool is_followed);
  AnyExpression written_in_part(const AnyExpression& container, bool is_followed);

  /// Whether a saved value is still in this memory.
  bool saves(const DenseState& array) const;

  void append(Step step) { steps_.push_back(std::make_shared<Step>(std::move(step))); }
  Index size() const { return std::ssize(steps_); }
  void pull(Index first, Index end, Shadows& shadows) const;

  /// Those of value_and_gradient. PyTorch's users say for themselves what is detached.
  struct Operand {
    DenseState values;
    Index followed_at;
  };
  std::vector<Operand> named_operands;

 private:
  struct Saved {
    DenseState source;
    const void* pattern;  // Or the blocks' shape.
    AnyExpression container;
    RegionPtr region;
    Index epoch;
  };

  AnyExpression saved(const AnyExpression& container, const RegionPtr& region);
  void move_away(const Saved& value);

  bool copies_lent_memory_;
  Regions regions_;
  std::vector<std::shared_ptr<const Step>> steps_;
  std::unordered_map<const Buffer*, std::vector<Saved>> saved_;  // Wrapped memory is under null.
  Index epoch_ = 0;  // A pass that starts after a value was saved wouldn't reach that value's step.
};

}  // namespace lacuna::detail::derivative
