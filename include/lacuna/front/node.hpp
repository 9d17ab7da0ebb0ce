#pragma once

#include <array>
#include <complex>

#include "lacuna/base/parts.hpp"
#include "lacuna/base/payloads.hpp"
#include "lacuna/front/operand.hpp"
#include "lacuna/front/scalar.hpp"
#include "lacuna/front/selectors.hpp"
#include "lacuna/ir/type_rules.hpp"

namespace lacuna::detail {

template <Kind K, class T, class Held>
struct Leaf {
  using value_type = T;
  static constexpr Kind kind = K;
  static constexpr Op op = Op::leaf;

  Held held;  // A container's shared state, a ScalarSource, or a host number.
};

/// Checks shapes and returns the result's. Defined in describe.hpp.
template <class N>
Extents extents_of(const N& node);

template <class Compiler, class N>
int describe(Tree& tree, const N& node);

template <class N>
concept StartsWithRow = N::starts_with_row;

/// Whether the operation gives a transposed vector, or a product that starts with one.
template <Op TheOp, class First = void, class... Rest>
constexpr bool gives_row() {
  if constexpr (TheOp == Op::transpose) {
    return First::kind == Kind::vector;
  } else if constexpr (TheOp == Op::multiply) {
    return (StartsWithRow<First> || ... || StartsWithRow<Rest>);
  } else {
    return (TheOp == Op::product || TheOp == Op::conj) && StartsWithRow<First>;
  }
}

/// One operation on its operands. It describes, and never computes.
template <Op TheOp, Kind K, class T, class Held, class... Args>
struct Node : Operand {
  using value_type = T;
  static constexpr Kind kind = K;
  static constexpr Op op = TheOp;
  static constexpr bool starts_with_row = gives_row<TheOp, Args...>();

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the check misses a move in a pack.
  Node(Held held, Args... operands) : payload(std::move(held)), args{{std::move(operands)}...} {}
  Node(const Node&) = default;
  Node(Node&&) noexcept(std::is_nothrow_move_constructible_v<Held>) = default;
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
  auto row(Index i) const requires(K == Kind::matrix || K == Kind::sparse) {
    return col_sums(select(*this, i, all));
  }
  auto col(Index j) const requires(K == Kind::matrix || K == Kind::sparse) {
    return row_sums(select(*this, all, j));
  }

  template <ScalarType N>
  requires(K == Kind::vector && starts_with_row && (ComplexLike<N> || !ComplexLike<T>)) operator N() const {
    static_assert(!ScalarType<N>,
                  "A row times a column is a vector of one element: for a number, write dot(x, A * y).");
    return {};
  }

  /// For what preconditioner() returns. It sets up for new values, and all that holds this operator follows.
  template <Expression M, class Compiler = ThisCompiler>
  void update(const M& matrix) const requires(Held::can_be_updated) {
    payload.template update<T, Compiler>(matrix);
  }

  Held payload;
  PartsOf<Args...> args;
};

/// The base of what mpi.hpp adds to expressions. Each has a `leaf()` for nodes to hold, which can
/// `describe()` its own process's part.
struct DistributedOperand : Operand {};

template <class E>
inline constexpr bool is_distributed = std::derived_from<E, DistributedOperand>;
template <Op TheOp, Kind K, class T, class Held, class... Args>
inline constexpr bool is_distributed<Node<TheOp, K, T, Held, Args...>> = (is_distributed<Args> || ...);

template <class E>
constexpr Kind kind_of() {
  if constexpr (HostNumber<E>) {
    return Kind::number;
  } else {
    return E::kind;
  }
}

/// The type that an operand contributes to promotion.
template <class E>
constexpr DType weak_dtype() {
  if constexpr (HostNumber<E>) {
    return number_type(ComplexLike<E>);
  } else {
    return dtype_of<typename E::value_type>;
  }
}

template <class... Es>
using Common = TypeFor<promote_all(DType::f32, weak_dtype<Es>()...)>;

/// `Precision` is the type whose precision a host number takes.
template <class Precision = double, class E>
auto as_node(const E& operand) {
  if constexpr (HostNumber<E>) {
    using T = TypeFor<promote(weak_dtype<E>(), real_of(dtype_of<Precision>))>;
    using Wide = std::conditional_t<ComplexLike<E>, std::complex<double>, double>;
    return Leaf<Kind::number, T, std::complex<double>>{static_cast<Wide>(operand)};
  } else if constexpr (std::derived_from<E, DistributedOperand>) {
    return operand.leaf();
  } else if constexpr (requires { E::op; }) {
    return operand;
  } else {
    return Leaf<E::kind, typename E::value_type, std::remove_cvref_t<decltype(state_of(operand))>>{
        state_of(operand)};
  }
}

/// A Scalar as a leaf that knows whether it is a temporary, and any other operand as it is.
template <class E>
decltype(auto) as_written(E&& operand) {
  using Plain = std::remove_cvref_t<E>;
  if constexpr (DeviceScalar<Plain>) {
    using Held = Leaf<Kind::scalar, typename Plain::value_type, ScalarSource>;
    if constexpr (std::is_reference_v<E>) {
      return Held{{state_of(operand)}};
    } else {
      return Held{source_of_temporary(state_of(operand), arithmetic_of(operand))};
    }
  } else {
    return std::as_const(operand);
  }
}

/// The result's kind and type, by the rules. Misuse ends here, in a static_assert.
template <Op TheOp, class Given, class... Es>
constexpr Typing typing_of() {
  constexpr std::array<Signature, sizeof...(Es)> operands{Signature{kind_of<Es>(), weak_dtype<Es>()}...};
  constexpr Typing typing = infer(TheOp, operands, dtype_of<Given>);
  refuse_at_compile_time<typing.misuse>();
  if constexpr ((is_distributed<Es> || ...)) {
    constexpr bool is_allowed =
        is_elementwise(TheOp) && ((is_distributed<Es> || !is_array(kind_of<Es>())) && ...);
    refuse_at_compile_time<is_allowed ? Misuse::none : Misuse::distributed>();
  }
  return {{typing.kind, stored_type(TheOp, operands, typing.dtype, dtype_of<Given>)}, typing.misuse};
}

/// `Given` is the type that a cast or a functor asks for, or that of what the node holds.
template <Op TheOp, class Given = float, class Held, class... Es>
auto make_node(Held payload, const Es&... operands) {
  constexpr Typing typing = typing_of<TheOp, Given, Es...>();
  using Precision [[maybe_unused]] = Common<Es...>;
  return Node<TheOp, typing.kind, TypeFor<typing.dtype>, Held, decltype(as_node<Precision>(operands))...>(
      std::move(payload), as_node<Precision>(operands)...);
}

template <class E>
auto select(const E& expression, const Selector& rows, const Selector& cols) {
  return make_node<Op::select>(Selections{selection_of(rows), selection_of(cols)}, expression);
}

/// The number of an expression's columns, which is read each time that a statement is evaluated.
template <class N>
struct ColumnCount {
  N matrix;

  operator std::complex<double>() const { return static_cast<double>(extents_of(matrix).cols); }
};

/// Whether the operation is anywhere in the expression.
template <Op TheOp, class E>
inline constexpr bool uses = false;
template <Op TheOp, Op Own, Kind K, class T, class Held, class... Args>
inline constexpr bool uses<TheOp, Node<Own, K, T, Held, Args...>> = Own == TheOp ||
                                                                    (uses<TheOp, Args> || ...);

template <class E>
inline constexpr bool has_halves = is_half(dtype_of<typename E::value_type>);
template <Op Own, Kind K, class T, class Held, class... Args>
inline constexpr bool has_halves<Node<Own, K, T, Held, Args...>> = is_half(dtype_of<T>) ||
                                                                   (has_halves<Args> || ...);

/// Whether it has a dense sum of a sparse matrix and a repeated vector, which a product needn't form.
template <class E>
inline constexpr bool shifts_sparse = false;
template <Op Own, class T, class Held, class... Args>
inline constexpr bool shifts_sparse<Node<Own, Kind::matrix, T, Held, Args...>> =
    (((Args::kind == Kind::sparse) || ...) && (uses<Op::repeat_rows, Args> || ...)) ||
    (shifts_sparse<Args> || ...);

template <class... Es>
inline constexpr bool has_operator = (uses<Op::linear_operator, Es> || ...);

}  // namespace lacuna::detail
