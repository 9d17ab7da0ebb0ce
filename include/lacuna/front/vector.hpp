#pragma once

#include <span>
#include <vector>

#include "lacuna/front/element.hpp"
#include "lacuna/front/operand.hpp"
#include "lacuna/front/selectors.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna {

template <detail::ViewElement T>
class VectorView;

namespace detail {

template <class T>
class VectorBase : public Stored<Kind::vector, T, DenseState> {
  using Value = std::remove_const_t<T>;

 public:
  Index size() const { return this->state().rows; }
  T* data() { return static_cast<T*>(lent_data(this->state())); }
  const T* data() const { return static_cast<const T*>(lent_data(this->state())); }

  /// Waits, and reads one element.
  template <std::integral I>
  ConstElement<Value> operator()(I i, SourceLine line = SourceLine::current()) const {
    const AtLine place(line);
    return read_element<Value>(this->state(), static_cast<Index>(i), 0);
  }
  template <std::integral I>
  requires(!std::is_const_v<T>) Element<Arithmetic<Value>>
  operator()(I i, SourceLine line = SourceLine::current()) {
    return Element<Arithmetic<Value>>(std::as_const(*this)(i, line));
  }

  void set(Index i, Arithmetic<Value> value) requires(!std::is_const_v<T>) {
    fill_dense(dense_part(this->state(), i, 0), value);
  }

  /// Sets every element to a number or a Scalar.
  template <Coefficient N>
  void fill(const N& value) {
    this->template store<HostCompiler>(0 * *this + value);
  }

  // S is deduced, so that a braced list can't be taken for a range.
  template <StridedSelector S>
  requires(!std::integral<S>) VectorView<T>
  operator()(S part) { return VectorView<T>(dense_part(this->state(), part, all)); }
  template <StridedSelector S>
  requires(!std::integral<S>) VectorView<const T>
  operator()(S part) const { return VectorView<const T>(dense_part(this->state(), part, all)); }
  template <class S = Selector, class Compiler = ThisCompiler>
  requires(!StridedSelector<S> && std::convertible_to<const S&, Selector>) auto operator()(
      const S& list) const {
    return select(*this, list, all);
  }
  template <class S = Selector, class Compiler = ThisCompiler>
  requires(!StridedSelector<S> && std::convertible_to<const S&, Selector>) auto operator()(const S& list) {
    return select_to_write<T>(*this, list, all);
  }

  std::vector<Value> to_host(SourceLine line = SourceLine::current()) const {
    const AtLine place(line);
    std::vector<Value> host(static_cast<std::size_t>(size()));
    read_dense(this->state(), Layout::row_major, host.data());
    return host;
  }

 protected:
  using Stored<Kind::vector, T, DenseState>::Stored;
};

}  // namespace detail

template <ElementType T>
class Vector : public detail::Owning<detail::VectorBase<T>> {
  using Base = detail::Owning<detail::VectorBase<T>>;

 public:
  Vector() : Base(detail::dense_shape(detail::dtype_of<T>, 0, 1)) {}
  explicit Vector(Index size, detail::Arithmetic<T> value = {})
      : Base(detail::dense_filled(detail::dtype_of<T>, size, 1, Layout::row_major, value)) {}
  template <std::size_t Extent>
  Vector(std::span<T, Extent> values) : Vector(std::span<const T>(values)) {}
  Vector(std::span<const T> values)
      : Base(detail::dense_copied(detail::current_device(), detail::dtype_of<T>, std::ssize(values), 1,
                                  Layout::row_major, detail::ValueArray<T>(values))) {}
  Vector(const std::vector<T>& values) : Vector(std::span<const T>(values)) {}
  Vector(std::initializer_list<T> values) : Vector(std::span<const T>(values.begin(), values.size())) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  Vector(const E& expression, detail::SourceLine line = detail::SourceLine::current()) : Vector() {
    this->template store_at<Compiler>(line, expression);
  }

  LACUNA_ASSIGNMENTS(Vector)

  template <detail::Coefficient N>
  Vector& operator=(const N& /*number*/) {
    static_assert(!detail::Coefficient<N>, "A number doesn't assign to an array: use x.fill(value).");
    return *this;
  }

  friend void swap(Vector& a, Vector& b) noexcept { a.swap_storage(b); }
};

template <Expression E>
Vector(const E&) -> Vector<typename E::value_type>;

/// Part of a container, or foreign memory. Its size is fixed, and assigning to it writes through.
template <detail::ViewElement T>
class VectorView : public detail::Viewing<detail::VectorBase<T>> {
  using Base = detail::Viewing<detail::VectorBase<T>>;

 public:
  using Base::Base;

  VectorView(detail::Viewed<Vector, T>& whole) : Base(detail::view_of_all(*state_of(whole))) {}

  template <ElementType U>
  requires std::same_as<const U, T> VectorView(const VectorView<U>& writable)
      : VectorView(state_of(writable)) {}

  /// The distance between neighbours, in elements.
  Index stride() const { return this->state().row_stride; }

  LACUNA_ASSIGNMENTS(VectorView)

  template <detail::Coefficient N>
  VectorView& operator=(const N& number) {
    this->fill(number);
    return *this;
  }
};

/// A view of `size` elements that the caller keeps alive, in the current context's memory.
template <detail::ViewElement T>
VectorView<T> wrap(T* data, Index size) {
  return VectorView<T>(detail::dense_wrapped(detail::current_device(), detail::dtype_of<T>, data, size, 1,
                                             Layout::row_major, 1));
}

}  // namespace lacuna
