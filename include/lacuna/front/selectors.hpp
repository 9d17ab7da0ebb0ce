#pragma once

#include <memory>
#include <vector>

#include "lacuna/front/operand.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna {

namespace detail {

struct All {};

/// A selector that a stride can express, so that a dense selection is a view.
template <class S>
concept StridedSelector = std::same_as<S, All> || std::same_as<S, Range> || std::integral<S>;

}  // namespace detail

inline constexpr detail::All all{};

/// first, first + step, ... up to but without `end`. The step may be negative.
detail::Range range(Index first, Index end, Index step = 1);

class Selector;

/// An immutable list of indices on the device, checked once.
class Indices {
 public:
  Indices() : Indices(detail::IndexArray{}, IndexBase::zero) {}
  Indices(std::initializer_list<Index> list) : Indices(detail::IndexArray(list), IndexBase::zero) {}
  template <detail::IndexContainer Array>
  Indices(const Array& list) : Indices(detail::IndexArray(list), IndexBase::zero) {}
  Indices(detail::IndexArray list, IndexBase base);
  Indices(detail::Range range);
  template <std::same_as<std::shared_ptr<const detail::IndicesState>> State>
  explicit Indices(State state) : state_(std::move(state)) {}

  Index size() const;
  /// In the device's memory.
  const std::int32_t* data() const;
  std::vector<Index> to_host() const;

  /// The indices at these positions. Waits.
  Indices operator()(const Selector& positions) const;

  friend const std::shared_ptr<const detail::IndicesState>& state_of(const Indices& indices) {
    return indices.state_;
  }

 private:
  std::shared_ptr<const detail::IndicesState> state_;
};

namespace detail {

/// Defined in selection.hpp.
template <class Compiler, class E>
Indices positions_in_mask(const E& mask);

}  // namespace detail

/// Any way of naming rows or columns: `all`, an integer, a range, Indices, a host list, a braced list or a
/// mask.
class Selector {
 public:
  Selector() = default;
  // Moving copies, so that a moved-from one still works.
  Selector(const Selector&) = default;
  Selector& operator=(const Selector&) = default;
  ~Selector() = default;
  Selector(detail::All /*all*/) : selection_{true, {}, {}} {}
  Selector(detail::Range range) : selection_{false, range, {}} {}
  template <std::integral I>
  Selector(I index) : Selector(detail::Range{static_cast<Index>(index), 1, 1}) {}
  Selector(const Indices& list) : selection_{false, {0, list.size(), 1}, state_of(list)} {}
  Selector(std::initializer_list<Index> list) : Selector(Indices(list)) {}
  template <detail::IndexContainer Array>
  Selector(const Array& list) : Selector(Indices(list)) {}
  template <VectorExpression E, class Compiler = detail::ThisCompiler>
  Selector(const E& mask) : Selector(detail::positions_in_mask<Compiler>(mask)) {}

  friend const detail::Selection& selection_of(const Selector& selector) { return selector.selection_; }

 private:
  detail::Selection selection_;
};

namespace detail {

/// The view that two strided selectors name.
inline DensePtr dense_part(const DenseState& whole, const Selector& rows, const Selector& cols) {
  return checked_part(whole, selection_of(rows), selection_of(cols));
}

}  // namespace detail
}  // namespace lacuna
