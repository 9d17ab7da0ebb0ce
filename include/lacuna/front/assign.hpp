#pragma once

#include <string>

#include "lacuna/front/blocks.hpp"
#include "lacuna/front/describe.hpp"
#include "lacuna/front/sparse_blocks.hpp"

namespace lacuna {

namespace detail {

/// Calls `use` with the expression's tree.
template <class Compiler, class Destination, class E, class Use>
auto with_tree(const E& expression, Use use) {
  refuse_at_compile_time<check_assignment({Destination::kind, dtype_of<typename Destination::value_type>},
                                          {E::kind, dtype_of<typename E::value_type>})>();
  require_whole<E>();
  Tree tree(current_device());
  describe<Compiler>(tree, expression);
  return use(tree);
}

template <class Compiler, class Destination, class E>
void assign(Destination& destination, const E& expression) {
  with_tree<Compiler, Destination>(expression,
                                   [&](const Tree& tree) { evaluate(tree, state_of(destination)); });
}

template <class E, class T = typename E::value_type>
using ContainerFor = std::conditional_t<
    E::kind == Kind::vector, Vector<T>,
    std::conditional_t<
        E::kind == Kind::matrix, Matrix<T>,
        std::conditional_t<E::kind == Kind::sparse, SparseMatrix<T>,
                           std::conditional_t<E::kind == Kind::blocks, Blocks<T>, SparseBlocks<T>>>>>;

/// Calls `use` with a container's own state, or with that of the expression's value.
template <class Compiler, class E, class Use>
auto with_value(const E& expression, Use use) {
  if constexpr (requires { state_of(expression); }) {
    return use(state_of(expression));
  } else {
    ContainerFor<E> value;
    assign<Compiler>(value, expression);
    return use(state_of(value));
  }
}

}  // namespace detail

/// Computes the expression now, into a new container of its kind and type.
template <Expression E, class Compiler = detail::ThisCompiler>
detail::ContainerFor<E> eval(const E& expression) {
  detail::ContainerFor<E> result;
  detail::assign<Compiler>(result, expression);
  return result;
}

}  // namespace lacuna
