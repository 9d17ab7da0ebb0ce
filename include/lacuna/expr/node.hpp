#pragma once

#include <complex>
#include <tuple>

#include "lacuna/data/operand.hpp"
#include "lacuna/data/scalar.hpp"
#include "lacuna/data/selectors.hpp"

namespace lacuna::detail {

template <Kind K, class T, class Held>
struct Leaf {
  using value_type = T;
  static constexpr Kind kind = K;
  static constexpr Op op = Op::leaf;

  Held held;  // A container's shared state, or a host number.
};

struct NoPayload {};

struct Extents {
  Index rows;
  Index cols;
};

/// Checks shapes and returns the result's. Defined in eval/.
template <class N>
Extents extents_of(const N& node);

/// One operation on its operands. It describes, and never computes.
template <Op TheOp, Kind K, class T, class Payload, class... Args>
struct Node : Operand {
  using value_type = T;
  static constexpr Kind kind = K;
  static constexpr Op op = TheOp;

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the check misses a move in a pack.
  Node(Payload held, Args... operands) : payload(std::move(held)), args(std::move(operands)...) {}
  Node(const Node&) = default;
  Node(Node&&) noexcept(std::is_nothrow_move_constructible_v<Payload>) = default;
  // A node isn't a destination: `x({0, 1}) = y({0, 1})` must not compile and do nothing.
  Node& operator=(const Node&) = delete;
  Node& operator=(Node&&) = delete;
  ~Node() = default;

  Index size() const requires(K == Kind::vector) { return extents_of(*this).rows; }
  Index rows() const requires(K == Kind::matrix || K == Kind::sparse) { return extents_of(*this).rows; }
  Index cols() const requires(K == Kind::matrix || K == Kind::sparse) { return extents_of(*this).cols; }

  auto operator()(const Selector& part) const requires(K == Kind::vector) { return select(*this, part, all); }
  auto operator()(const Selector& rows, const Selector& cols) const
      requires(K == Kind::matrix || K == Kind::sparse) {
    return select(*this, rows, cols);
  }

  Payload payload;
  std::tuple<Args...> args;
};

template <class E>
constexpr Kind kind_of() {
  if constexpr (HostNumber<E>) {
    return Kind::number;
  } else {
    return E::kind;
  }
}

/// Host numbers count as single precision, so that they take their partner's.
template <class E>
constexpr DType weak_dtype() {
  if constexpr (HostNumber<E>) {
    return ComplexLike<E> ? DType::c64 : DType::f32;
  } else {
    return dtype_of<typename E::value_type>;
  }
}

template <class... Es>
constexpr DType common_dtype() {
  DType type = DType::f32;
  ((type = promote(type, weak_dtype<Es>())), ...);
  return type;
}

template <class... Es>
using Common = TypeFor<common_dtype<Es...>()>;

/// `Precision` is the type whose precision a host number takes.
template <class Precision = double, class E>
auto as_node(const E& operand) {
  if constexpr (HostNumber<E>) {
    using T = TypeFor<promote(weak_dtype<E>(), real_of(dtype_of<Precision>))>;
    using Wide = std::conditional_t<ComplexLike<E>, std::complex<double>, double>;
    return Leaf<Kind::number, T, std::complex<double>>{static_cast<Wide>(operand)};
  } else if constexpr (requires { E::op; }) {
    return operand;
  } else {
    return Leaf<E::kind, typename E::value_type, std::remove_cvref_t<decltype(state_of(operand))>>{
        state_of(operand)};
  }
}

template <Op TheOp, Kind K, class T, class Payload, class... Es>
auto make_node(Payload payload, const Es&... operands) {
  using Precision = Common<Es...>;
  return Node<TheOp, K, T, Payload, decltype(as_node<Precision>(operands))...>(
      std::move(payload), as_node<Precision>(operands)...);
}

struct Selections {
  Selection rows;
  Selection cols;
};

template <class E>
auto select(const E& expression, const Selector& rows, const Selector& cols) {
  return make_node<Op::select, E::kind, typename E::value_type>(
      Selections{selection_of(rows), selection_of(cols)}, expression);
}

}  // namespace lacuna::detail
