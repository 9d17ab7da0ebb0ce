#pragma once

#include <array>
#include <tuple>

#include "lacuna/front/formula.hpp"
#include "lacuna/front/node.hpp"
#include "lacuna/run/evaluate.hpp"
#include "lacuna/storage/observing.hpp"

// Turns typed nodes into a Tree. Parts that the library can't have precompiled are compiled here, as
// formulas: a user's functor, and in a .cu file every element-wise part that isn't linear. Only the
// interpreter reads 16 bits without a copy, so it keeps such parts.
namespace lacuna::detail {

template <class N>
using ArgsOf = decltype(N::args);

template <class N, std::size_t I>
using ArgOf = std::remove_cvref_t<decltype(part_at<I>(std::declval<ArgsOf<N>>()))>;

template <class Tuple>
inline constexpr bool has_sparse = false;
template <class Sequence, class... Args>
inline constexpr bool has_sparse<Parts<Sequence, Args...>> = (has_pattern(Args::kind) || ...);

/// Whether a formula can compute this node from its operands' values at one position.
template <class N>
constexpr bool is_pointwise() {
  if constexpr (is_elementwise(N::op)) {
    const bool rounds = N::op == Op::cast && is_half(dtype_of<typename N::value_type>);
    return is_array(N::kind) && !has_sparse<ArgsOf<N>> && !rounds;
  } else {
    return false;
  }
}

template <class N>
constexpr bool has_nonlinear_top() {
  if constexpr (!is_pointwise<N>()) {
    return false;
  } else if constexpr (!is_linear(N::op)) {
    return true;
  } else {
    return []<class Sequence, class... Args>(Parts<Sequence, Args...>* /*args*/) {
      return (has_nonlinear_top<Args>() || ...) ||
             (N::op == Op::divide && is_array(ArgOf<N, sizeof...(Args) - 1>::kind));
    }(static_cast<ArgsOf<N>*>(nullptr));
  }
}

/// The matrix's type if N is a sparse matrix times a vector, and otherwise void.
template <class N>
constexpr auto traversed_type() {
  if constexpr (N::op == Op::product && N::kind == Kind::vector) {
    if constexpr (ArgOf<N, 0>::kind == Kind::sparse) {
      constexpr DType result = dtype_of<ArithmeticOf<N>>;
      return NativeFor < is_complex(dtype_of<typename ArgOf<N, 0>::value_type>) ? result
                                                                                : real_of(result) > {};
    }
  }
}

/// Whether N is computed inside a formula, rather than read by it. `Top` marks the formula's own node.
template <class Compiler, class N, bool Top>
inline constexpr bool joins_formula = Top || (std::is_same_v<Compiler, CudaCompiler> && is_pointwise<N>());

/// The inputs of the formula under N, as a tuple of pointers to their nodes.
template <class Compiler, bool Top, class N>
auto inputs_of(const N& node) {
  if constexpr (joins_formula<Compiler, N, Top>) {
    return node.args.apply(
        [](const auto&... args) { return std::tuple_cat(inputs_of<Compiler, false>(args)...); });
  } else {
    return std::tuple<const N*>{&node};
  }
}

template <class Compiler, class N>
inline constexpr int input_count =
    std::tuple_size_v<decltype(inputs_of<Compiler, false>(std::declval<const N&>()))>;

/// The formula under N, whose inputs are numbered from First.
template <class Compiler, bool Top, int First, class N>
auto formula_of([[maybe_unused]] const N& node) {
  using T = Native<ArithmeticOf<N>>;
  if constexpr (joins_formula<Compiler, N, Top>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...> /*numbers*/) {
      constexpr auto first_input = [](std::size_t arg) {
        return First + ((Is < arg ? input_count<Compiler, ArgOf<N, Is>> : 0) + ...);
      };
      const auto assemble = [&]<class... Children>(const Children&... children) {
        return CallFormula<Compiler, N::op, T, decltype(N::payload), Children...>{node.payload,
                                                                                  {{children}...}};
      };
      return assemble(formula_of<Compiler, false, first_input(Is)>(part_at<Is>(node.args))...);
    }
    (std::make_index_sequence<ArgsOf<N>::count>{});
  } else {
    return InputFormula<First, T, N::kind, !std::is_void_v<decltype(traversed_type<N>())>>{};
  }
}

template <class... Inputs>
constexpr int first_product() {
  int number = 0;
  const bool found = ((!std::is_void_v<decltype(traversed_type<Inputs>())> || (++number, false)) || ...);
  return found ? number : -1;
}

template <class Compiler, class N, class... Inputs>
int describe_formula(Tree& tree, const N& node, const Inputs*... inputs) {
  constexpr int product_input = first_product<Inputs...>();
  using ProductNode = std::tuple_element_t<greater(product_input, 0), std::tuple<Inputs...>>;
  using V = decltype(traversed_type<ProductNode>());
  using X = Native<ArithmeticOf<std::conditional_t<(product_input < 0), N, ProductNode>>>;
  using Formula = decltype(formula_of<Compiler, true, 0>(node));
  using Epilogue = FormulaEpilogue<Formula, sizeof...(Inputs), X>;

  const auto compile = [&] {
    auto compiled = std::make_shared<CompiledMap>();
    const auto formula = std::make_shared<const Formula>(formula_of<Compiler, true, 0>(node));
    compiled->formula = formula;
    formula->append_state(compiled->state);
    compiled->product_input = product_input;
    if constexpr (product_input >= 0) compiled->matrix_type = dtype_of<V>;
    compiled->product_type = dtype_of<X>;
    compiled->on_host = run_formula_on_host<Epilogue>;
#ifdef __CUDACC__
    if constexpr (std::is_same_v<Compiler, CudaCompiler>)
      compiled->on_device = run_formula_on_device<Epilogue, V>;
#endif
    return CompiledMapPtr(std::move(compiled));
  };
  const std::array<int, sizeof...(Inputs)> args{describe<Compiler>(tree, *inputs)...};
  constexpr DType dtype = dtype_of<typename N::value_type>;
  if constexpr (Formula::is_stateless) {
    static const auto* const shared = new CompiledMapPtr(compile());  // Outlives static containers.
    return tree.node(Op::functor, N::kind, dtype, args, *shared);
  } else {
    return tree.node(Op::functor, N::kind, dtype, args, compile());
  }
}

template <class Compiler, class N>
int describe(Tree& tree, const N& node) {
  constexpr DType dtype = dtype_of<typename N::value_type>;
  if constexpr (std::derived_from<N, DistributedOperand>) {
    return node.leaf().template describe<Compiler>(tree);
  } else if constexpr (!requires { N::op; }) {
    return tree.leaf(N::kind, dtype, state_of(node));
  } else if constexpr (std::same_as<N, Leaf<Kind::scalar, typename N::value_type, ScalarSource>>) {
    return node.held.describe(tree, dtype);
  } else if constexpr (N::op == Op::leaf) {
    return tree.leaf(N::kind, dtype, node.held);
  } else if constexpr (N::op == Op::functor ||
                       (std::is_same_v<Compiler, CudaCompiler> && has_nonlinear_top<N>() && !has_halves<N>)) {
    // A derivative needs the functions that a formula would hide.
    if constexpr (!uses<Op::functor, N>) {
      if (active_observer() != nullptr) return describe<HostCompiler>(tree, node);
    }
    return std::apply(
        [&](const auto*... inputs) { return describe_formula<Compiler>(tree, node, inputs...); },
        inputs_of<Compiler, true>(node));
  } else {
    const auto args = node.args.apply([&](const auto&... arg) {
      return std::array<int, sizeof...(arg)>{describe<Compiler>(tree, arg)...};
    });
    return tree.node(N::op, N::kind, dtype, args, node.payload);
  }
}

/// Refuses a distributed operand, of which a statement outside mpi.hpp would see only this process's part.
template <class E>
constexpr void require_whole() {
  refuse_at_compile_time<is_distributed<E> ? Misuse::distributed : Misuse::none>();
}

template <class N>
Extents extents_of(const N& node) {
  require_whole<N>();
  Tree tree(current_device());
  describe<HostCompiler>(tree, node);
  return {tree.root().rows, tree.root().cols};
}

/// With the absent ones, and those of all members.
template <class N>
double element_count(const N& node) {
  require_whole<N>();
  Tree tree(current_device());
  describe<HostCompiler>(tree, node);
  const TreeNode& root = tree.root();
  return static_cast<double>(root.rows * root.cols) * static_cast<double>(root.members.value_or(1));
}

}  // namespace lacuna::detail
