#pragma once

#include <algorithm>
#include <ostream>

#include "lacuna/front/operand.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna {

/// A number on the device. Using it as a coefficient doesn't wait; reading it does.
template <ScalarType T>
class Scalar : public detail::Stored<detail::Kind::scalar, T, detail::DenseState> {
  using Base = detail::Stored<detail::Kind::scalar, T, detail::DenseState>;

 public:
  Scalar(T value = T{}) : Base(detail::dense_filled(detail::dtype_of<T>, 1, 1, Layout::row_major, value)) {}
  template <detail::HostNumber N>
  requires(!detail::ComplexLike<N>) Scalar(N value)
      : Base(detail::dense_filled(detail::dtype_of<T>, 1, 1, Layout::row_major, static_cast<double>(value))) {
  }
  explicit Scalar(detail::DensePtr state) : Base(std::move(state)) {}
  Scalar(const Scalar& other) : Base(detail::empty_like(other.state())) { *this = other; }
  Scalar(Scalar&&) noexcept = default;
  template <ScalarType U>
  Scalar(const Scalar<U>& other) : Base(detail::dense_shape(detail::dtype_of<T>, 0, 0)) {
    this->template store<detail::HostCompiler>(other);
  }
  ~Scalar() = default;

  Scalar& operator=(const Scalar& other) {
    if (this != &other) this->template store<detail::HostCompiler>(other);
    return *this;
  }
  // It may have to copy, which can fail.
  Scalar& operator=(Scalar&& other) noexcept(false) {
    detail::move_scalar(this->shared_state(), other.shared_state());
    return *this;
  }

  T value() const { return detail::read_element<T>(this->state(), 0, 0); }
  operator T() const { return value(); }

  // std::complex's own operators are templates, which don't convert.
  template <detail::HostNumber N>
  friend bool operator==(const Scalar& a, const N& b) {
    return std::complex<double>(a.value()) == std::complex<double>(b);
  }
  friend bool operator==(const Scalar& a, const Scalar& b) { return a.value() == b.value(); }
  friend std::ostream& operator<<(std::ostream& out, const Scalar& scalar) { return out << scalar.value(); }
  friend void swap(Scalar& a, Scalar& b) noexcept { a.swap_storage(b); }
};

}  // namespace lacuna

// std::max(s, 1.0) would otherwise fail on its two types, with no hint. These wait, as any read of a Scalar
// does.
// NOLINTBEGIN(bugprone-std-namespace-modification): each overload takes a type of ours.
namespace std {

template <floating_point T, class N>
requires is_arithmetic_v<N> common_type_t<T, N> max(const lacuna::Scalar<T>& a, const N& b) {
  return max(common_type_t<T, N>(a.value()), common_type_t<T, N>(b));
}

template <floating_point T, class N>
requires is_arithmetic_v<N> common_type_t<T, N> max(const N& a, const lacuna::Scalar<T>& b) {
  return max(common_type_t<T, N>(a), common_type_t<T, N>(b.value()));
}

template <floating_point T, class N>
requires is_arithmetic_v<N> common_type_t<T, N> min(const lacuna::Scalar<T>& a, const N& b) {
  return min(common_type_t<T, N>(a.value()), common_type_t<T, N>(b));
}

template <floating_point T, class N>
requires is_arithmetic_v<N> common_type_t<T, N> min(const N& a, const lacuna::Scalar<T>& b) {
  return min(common_type_t<T, N>(a), common_type_t<T, N>(b.value()));
}

}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification)
