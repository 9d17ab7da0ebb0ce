#pragma once

#include "derivative/leaves.hpp"
#include "derivative/regions.hpp"

namespace lacuna::detail::derivative {

/// The container must be one that a tape has placed.
inline const Placed& place_of(const AnyExpression& container) {
  return static_cast<const Placed&>(*values_in(container));
}

/// The gradients of one backward pass. Each region's is laid out as the region is, and is made when something
/// first reaches it. The containers here are placed ones, and the results are of the same kinds.
class Shadows {
 public:
  /// Nothing if no gradient has reached it.
  std::optional<AnyExpression> find(const AnyExpression& container) const;

  /// It may be written, and starts at 0.
  AnyExpression writable(const AnyExpression& container);

  /// For a sparse container, the gradient is that of values_in() it.
  void add(const AnyExpression& container, const AnyExpression& gradient);

  /// Packed memory for its first gradient, which the caller must fill before anything adds to it. It is null
  /// if there is a gradient already, or the container isn't all of its region in that order.
  DensePtr to_be_filled(const AnyExpression& container);

  /// As add(), for a stored gradient, whose memory it may read in place of a copy.
  void seed(const AnyExpression& container, const AnyExpression& gradient);

  /// The gradient of what was written to the container, which then has that of what it held before.
  std::optional<AnyExpression> take(const AnyExpression& container);

  /// A gradient of the container's type, with memory that nothing else uses, once the pass has ended.
  std::optional<AnyExpression> result(const AnyExpression& container) const;

 private:
  struct Shadow {
    BufferPtr buffer;
    char* data;
    const char* first;  // The address that `data` stands for.
    bool is_borrowed = false;
    bool is_wide = false;  // From their second term on, gradients of 16 bits add up in float.
  };

  static Shadow allocated(const Region& region, bool is_wide = false);
  static DensePtr view_in(const Shadow& shadow, const Placed& place);

  std::unordered_map<const Region*, Shadow> by_region_;
};

}  // namespace lacuna::detail::derivative
