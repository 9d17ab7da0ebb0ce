#pragma once

#include <functional>
#include <ostream>

#include "lacuna/front/operand.hpp"
#include "lacuna/loops/loops.hpp"
#include "lacuna/storage/dense_state.hpp"
#include "lacuna/storage/observing.hpp"

namespace lacuna {
namespace detail {

class Tree;

/// Such as transpose(x) * A * y.
template <class E>
concept RowTimesColumn = VectorExpression<E> && E::starts_with_row;

/// How a Scalar was computed from other Scalars.
struct ScalarArithmetic;
using ArithmeticPtr = std::shared_ptr<const ScalarArithmetic>;
ArithmeticPtr remember_arithmetic(std::function<int(Tree&)> describe);

/// A Scalar as a node holds it. For a temporary, such as the 2 * s in 2 * s * w, the node keeps the
/// arithmetic, so that it sees later changes to s. While the temporary is alive, its value is used instead.
struct ScalarSource {
  DensePtr state;
  std::weak_ptr<DenseState> temporary = {};
  ArithmeticPtr arithmetic = {};

  int describe(Tree& tree, DType dtype) const;
};
ScalarSource source_of_temporary(const DensePtr& state, const ArithmeticPtr& arithmetic);

/// How a Scalar was computed, and with a destination also how it would be assigned.
std::string explain_scalar(const DensePtr& state, const ArithmeticPtr& arithmetic,
                           const DensePtr& destination);

}  // namespace detail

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
  explicit Scalar(detail::DensePtr state, detail::ArithmeticPtr arithmetic = {})
      : Base(std::move(state)), arithmetic_(std::move(arithmetic)) {}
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

  template <detail::RowTimesColumn E>
  Scalar(const E& product) : Scalar(product.operator T()) {}

  /// In the device's memory. Assignments keep this address.
  T* data() { return static_cast<T*>(lent_data(this->state())); }
  const T* data() const { return static_cast<const T*>(lent_data(this->state())); }

  T value(detail::SourceLine line = detail::SourceLine::current()) const {
    const detail::AtLine place(line);
    return operator T();
  }
  operator T() const {
    const std::complex<double> wide = detail::read_scalar(this->state());
    if constexpr (detail::ComplexLike<T>) {
      return T(wide);
    } else {
      return static_cast<T>(wide.real());
    }
  }

  /// As a float does to a double.
  template <std::same_as<std::complex<double>> Wide>
  requires std::same_as<T, std::complex<float>>
  operator Wide() const { return detail::read_scalar(this->state()); }

  friend std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
    const detail::Observing unobserved;
    return out << scalar.operator T();
  }
  friend void swap(Scalar& a, Scalar& b) noexcept { a.swap_storage(b); }
  friend const detail::ArithmeticPtr& arithmetic_of(const Scalar& scalar) { return scalar.arithmetic_; }

 private:
  detail::ArithmeticPtr arithmetic_;
};

// Those of std::complex are templates, which take no conversion.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator.
#define LACUNA_COMPOUND(sign)                                                                      \
  template <class R, class S>                                                                      \
  std::complex<R>& operator sign(std::complex<R>& number, const Scalar<std::complex<S>>& scalar) { \
    return number sign scalar.value();                                                             \
  }
LACUNA_COMPOUND(+=)
LACUNA_COMPOUND(-=)
LACUNA_COMPOUND(*=)
LACUNA_COMPOUND(/=)
#undef LACUNA_COMPOUND
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace lacuna
