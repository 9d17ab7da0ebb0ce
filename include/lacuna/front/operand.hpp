#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include "lacuna/base/scalar_types.hpp"
#include "lacuna/kernels/operation.hpp"
#include "lacuna/run/context.hpp"
#include "lacuna/run/fill.hpp"
#include "lacuna/run/moves.hpp"

namespace lacuna {

/// The base of every container, view and lazy node. It lets argument-dependent lookup find the operators.
struct Operand {};

/// A container, a view or a lazy node: anything with rows and columns.
template <class E>
concept Expression = std::derived_from<E, Operand> && detail::is_array(E::kind);

template <class E>
concept VectorExpression = Expression<E> && E::kind == detail::Kind::vector;

template <class E>
concept MatrixExpression = Expression<E> && E::kind == detail::Kind::matrix;

template <class E>
concept SparseExpression = Expression<E> && E::kind == detail::Kind::sparse;

template <class E>
concept BlocksExpression = Expression<E> && E::kind == detail::Kind::blocks;

template <class E>
concept SparseBlocksExpression = Expression<E> && E::kind == detail::Kind::sparse_blocks;

class Selector;

namespace detail {

template <class E>
concept AnyBlocks = BlocksExpression<E> || SparseBlocksExpression<E>;

template <class E>
concept DeviceScalar = std::derived_from<E, Operand> && E::kind == Kind::scalar;

template <class E>
concept Coefficient = HostNumber<E> || DeviceScalar<E>;

template <class E>
concept Argument = Expression<E> || Coefficient<E>;

// Defined in later headers of this folder, which the umbrella header includes.
template <class Compiler, class Destination, class E>
void assign(Destination& destination, const E& expression);

template <class E>
auto select(const E& expression, const Selector& rows, const Selector& cols);
template <class T, class E>
auto select_to_write(const E& container, const Selector& rows, const Selector& cols);

/// A container's state, which nodes share. Moving into a live container moves the contents, so that a node
/// made from the destination reads the new values.
template <class State>
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Handle(const Handle&) = default;
  Handle(Handle&& other) noexcept : state_(take_state(other.state_)) {}
  Handle& operator=(const Handle&) = delete;
  // It may have to copy, which can fail.
  Handle& operator=(Handle&& other) noexcept(false) {
    if (!state_) {
      state_ = take_state(other.state_);
    } else if (other.state_) {
      move_into(state_, other.state_);
    } else {
      clear_contents(*state_);
    }
    return *this;
  }
  ~Handle() = default;

  /// A moved-from container gets an empty state when it is next used.
  const std::shared_ptr<State>& get(DType dtype) const {
    if (!state_) make_empty(state_, dtype);
    return state_;
  }

  bool was_moved_from() const { return !state_; }

  void swap(Handle& other) noexcept {
    if (state_ && other.state_) {
      swap_states(state_, other.state_);
    } else {
      state_.swap(other.state_);
    }
  }

 private:
  mutable std::shared_ptr<State> state_;
};

/// What all containers and views have: a state, and the compound assignments.
template <Kind K, class T, class State>
class Stored : public Operand {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr Kind kind = K;

  /// What follows `=` or a compound assignment, with its line. An operator can't take a default argument, but
  /// the conversion to this can. It lasts only as long as its statement.
  template <Op Compound = Op::leaf>
  class RightSide {
   public:
    template <Argument E, class Compiler = ThisCompiler>
    requires(Compound == Op::leaf ? Expression<E> : Compound != Op::divide || Coefficient<E>)
        RightSide(const E& value, SourceLine line = SourceLine::current())
        : value_(&value), assign_(assign_typed<Compiler, E>), line_(line) {}

    Stored& assign_to(Stored& destination) const {
      const AtLine place(line_);
      assign_(destination, value_);
      return destination;
    }

   private:
    template <class Compiler, class E>
    static void assign_typed(Stored& to, const void* erased) {
      const E& value = *static_cast<const E*>(erased);
      if constexpr (Compound == Op::add) {
        to.store<Compiler>(to + value);
      } else if constexpr (Compound == Op::subtract) {
        to.store<Compiler>(to - value);
      } else if constexpr (Compound == Op::multiply) {
        to.store<Compiler>(to * value);
      } else if constexpr (Compound == Op::divide) {
        to.store<Compiler>(to / value);
      } else {
        to.store<Compiler>(value);
      }
    }

    const void* value_;
    void (*assign_)(Stored&, const void*);
    SourceLine line_;
  };

  Stored& operator+=(const RightSide<Op::add>& other) { return other.assign_to(*this); }
  Stored& operator-=(const RightSide<Op::subtract>& other) { return other.assign_to(*this); }
  Stored& operator*=(const RightSide<Op::multiply>& other) { return other.assign_to(*this); }
  Stored& operator/=(const RightSide<Op::divide>& other) { return other.assign_to(*this); }

  friend const std::shared_ptr<State>& state_of(const Stored& stored) { return stored.shared_state(); }

 protected:
  Stored() = default;
  explicit Stored(std::shared_ptr<State> state) : handle_(std::move(state)) {}

  const std::shared_ptr<State>& shared_state() const { return handle_.get(dtype_of<T>); }
  State& state() const { return *shared_state(); }
  /// If this was moved from, takes the other's state and returns true. Otherwise it does nothing.
  template <class Other>
  bool rebind(Other&& other) {
    if (!handle_.was_moved_from()) return false;
    handle_ = Handle<State>(std::forward<Other>(other).handle_);
    return true;
  }
  template <class Compiler, class E>
  void store_at(SourceLine line, const E& expression) {
    const AtLine place(line);
    store<Compiler>(expression);
  }

  void swap_storage(Stored& other) noexcept { handle_.swap(other.handle_); }

  template <class Compiler, class E>
  Stored& store(const E& expression) {
    static_assert(!std::is_const_v<T>,
                  "This view is read-only: take it from a non-const container or pointer.");
    assign<Compiler>(*this, expression);
    return *this;
  }

 private:
  Handle<State> handle_;
};

/// Gives an owning container its value semantics: copies are deep, and moves are as in run/moves.hpp.
template <class Base>
class Owning : public Base {
 public:
  Owning(const Owning& other) : Base(empty_like(other.state())) { this->template store<HostCompiler>(other); }
  Owning(Owning&&) noexcept = default;
  Owning& operator=(const Owning& other) {
    if (this != &other) this->template store<HostCompiler>(other);
    return *this;
  }
  Owning& operator=(Owning&&) noexcept(false) = default;
  ~Owning() = default;

 protected:
  Owning() { this->shared_state(); }
  template <class State>
  explicit Owning(std::shared_ptr<State> state) : Base(std::move(state)) {}
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
/// A container's or a view's assignments. An operand may convert to that type as readily as to a RightSide,
/// and a function that isn't a template wins such a tie. So the copy and the move are templates, and the
/// deleted one stands in for them.
#define LACUNA_ASSIGNMENTS(Container)                                      \
  Container(const Container&) = default;                                   \
  Container(Container&&) noexcept = default;                               \
  ~Container() = default;                                                  \
  Container& operator=(const volatile Container&) = delete;                \
  template <class = void>                                                  \
  Container& operator=(const Container& other) {                           \
    Base::operator=(other);                                                \
    return *this;                                                          \
  }                                                                        \
  template <class = void>                                                  \
  Container& operator=(Container&& other) {                                \
    Base::operator=(std::move(other));                                     \
    return *this;                                                          \
  }                                                                        \
  Container& operator=(const typename Base::template RightSide<>& value) { \
    value.assign_to(*this);                                                \
    return *this;                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// The container that converts to a view of T.
template <template <ElementType> class Container, class T>
using Viewed = std::conditional_t<std::is_const_v<T>, const Container<std::remove_const_t<T>>,
                                  Container<std::remove_const_t<T>>>;

/// Gives a view its reference semantics: copies share the memory, and assignment writes through. Assigning to
/// a moved-from view rebinds it instead, so that std::swap exchanges two views and overwrites no value.
template <class Base>
class Viewing : public Base {
 public:
  template <class State>
  explicit Viewing(std::shared_ptr<State> state) : Base(std::move(state)) {}
  Viewing(const Viewing&) = default;
  Viewing(Viewing&&) noexcept = default;
  Viewing& operator=(const Viewing& other) {
    if (this != &other && !this->rebind(other)) this->template store<HostCompiler>(other);
    return *this;
  }
  // It may have to write, which can fail.
  Viewing& operator=(Viewing&& other) noexcept(false) {
    if (this != &other && !this->rebind(std::move(other)))
      this->template store<HostCompiler>(other);  // NOLINT(bugprone-use-after-move): it wasn't taken.
    return *this;
  }
  ~Viewing() = default;
};

}  // namespace detail
}  // namespace lacuna
