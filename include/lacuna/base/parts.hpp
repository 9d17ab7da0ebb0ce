#pragma once

#include <cstddef>
#include <utility>

// A plain tuple. std::tuple's accessors are host functions, and it takes much longer to compile.
namespace lacuna::detail {

template <std::size_t I, class T>
struct Part {
  T value;
};

template <class Sequence, class... Ts>
struct Parts;

template <std::size_t... Is, class... Ts>
struct Parts<std::index_sequence<Is...>, Ts...> : Part<Is, Ts>... {
  static constexpr std::size_t count = sizeof...(Ts);

  /// Calls `use` with all the values.
  template <class Use>
  auto apply(Use use) const {
    return use(static_cast<const Part<Is, Ts>&>(*this).value...);
  }
};

template <class... Ts>
using PartsOf = Parts<std::index_sequence_for<Ts...>, Ts...>;

template <std::size_t I, class T>
const T& part_at(const Part<I, T>& part) {
  return part.value;
}

}  // namespace lacuna::detail
