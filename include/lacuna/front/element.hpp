#pragma once

#include "lacuna/base/scalar_types.hpp"

namespace lacuna::detail {

/// A real number as a base class. It holds a double, as printf expects.
template <class R>
class RealValue {
 public:
  explicit RealValue(R value) : value_(value) {}
  operator R() const { return static_cast<R>(value_); }

 private:
  double value_;
};

// Those of std::complex are templates, which take no conversion.
#define LACUNA_MIXED(sign)                                                         \
  template <class R>                                                               \
  std::complex<R> operator sign(const std::complex<R>& a, const RealValue<R>& b) { \
    return a sign R{b};                                                            \
  }                                                                                \
  template <class R>                                                               \
  std::complex<R> operator sign(const RealValue<R>& a, const std::complex<R>& b) { \
    return R{a} sign b;                                                            \
  }
LACUNA_MIXED(+)
LACUNA_MIXED(-)
LACUNA_MIXED(*)
LACUNA_MIXED(/)
#undef LACUNA_MIXED

/// The copy that x(i) gives of an array that could be written. It is the number in all but that assigning to
/// it on the spot gets a sentence.
template <class T>
class Element : public std::conditional_t<ComplexLike<T>, T, RealValue<T>> {
  using Base = std::conditional_t<ComplexLike<T>, T, RealValue<T>>;

 public:
  explicit Element(T value = T{}) : Base(value) {}
  Element(const Element&) = default;
  Element& operator=(const Element&) & = default;
  ~Element() = default;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator.
#define LACUNA_ASSIGNMENT(sign)                                                                     \
  template <class N>                                                                                \
  Element& operator sign(const N& other)& {                                                         \
    T value = *this;                                                                                \
    value sign other;                                                                               \
    return *this = Element(value);                                                                  \
  }                                                                                                 \
  template <class N>                                                                                \
  Element& operator sign(const N& /*other*/)&& {                                                    \
    static_assert(!std::same_as<N, N>,                                                              \
                  "x(i) only reads: write an element with x.set(i, value) or A.set(i, j, value)."); \
    return *this;                                                                                   \
  }
  LACUNA_ASSIGNMENT(=)
  LACUNA_ASSIGNMENT(+=)
  LACUNA_ASSIGNMENT(-=)
  LACUNA_ASSIGNMENT(*=)
  LACUNA_ASSIGNMENT(/=)
#undef LACUNA_ASSIGNMENT
  // NOLINTEND(bugprone-macro-parentheses)
};

/// What a const array gives. A complex one is const, so that `x(i) = v` can't compile and do nothing.
template <class T>
using ConstElement = std::conditional_t<ComplexLike<T>, const T, Arithmetic<T>>;

}  // namespace lacuna::detail
