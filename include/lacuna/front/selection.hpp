#pragma once

#include "lacuna/front/algebra.hpp"
#include "lacuna/front/assign.hpp"
#include "lacuna/front/structure.hpp"

namespace lacuna {
namespace detail {

/// Writes the selection, and adds to the pattern any entries that it lacks.
void evaluate_selected(const Tree& tree, const SparsePtr& destination, const Selections& chosen,
                       Combine combine);

/// A selection by lists, or of a sparse matrix, from a container or view that may be written.
template <class N>
struct WritableSelection : N {
  explicit WritableSelection(const N& node) : N(node) {}
  WritableSelection(const WritableSelection&) = default;
  WritableSelection(WritableSelection&&) noexcept = default;
  ~WritableSelection() = default;

  /// If an index repeats, the last of its values is stored.
  template <Argument E, class Compiler = ThisCompiler>
  WritableSelection& operator=(const E& value) {
    store<Compiler>(value, Combine::replace);
    return *this;
  }
  WritableSelection& operator=(const WritableSelection& other) {
    if (this != &other) store<HostCompiler>(other, Combine::replace);
    return *this;
  }

  /// If an index repeats, all its values are added.
  template <Argument E, class Compiler = ThisCompiler>
  WritableSelection& operator+=(const E& value) {
    return store<Compiler>(value, Combine::add);
  }
  template <Argument E, class Compiler = ThisCompiler>
  WritableSelection& operator-=(const E& value) {
    return store<Compiler>(-value, Combine::add);
  }

  /// A repeated element is scaled once.
  template <Coefficient E, class Compiler = ThisCompiler>
  WritableSelection& operator*=(const E& value) {
    // Scaling by the host number 0 clears the elements without reading them, as it does for a whole
    // container.
    if constexpr (HostNumber<E> && N::kind == Kind::sparse) {
      if (value == E{}) return store<Compiler>(spones(*this) * value, Combine::replace);
    } else if constexpr (HostNumber<E>) {
      if (value == E{}) return store<Compiler>(value, Combine::replace);
    }
    return store<Compiler>(*this * value, Combine::replace);
  }
  template <Coefficient E, class Compiler = ThisCompiler>
  WritableSelection& operator/=(const E& value) {
    return store<Compiler>(*this / value, Combine::replace);
  }

  /// Each element becomes the least of itself and all values for it, or NaN if any is.
  template <Argument E, class Compiler = ThisCompiler>
  WritableSelection& min_with(const E& value) requires(is_dense(N::kind)) {
    refuse_at_compile_time<ComplexLike<typename N::value_type> ? Misuse::complex_order : Misuse::none>();
    return store<Compiler>(value, Combine::min);
  }
  template <Argument E, class Compiler = ThisCompiler>
  WritableSelection& max_with(const E& value) requires(is_dense(N::kind)) {
    refuse_at_compile_time<ComplexLike<typename N::value_type> ? Misuse::complex_order : Misuse::none>();
    return store<Compiler>(value, Combine::max);
  }

 private:
  template <class Compiler, class E>
  WritableSelection& store(const E& value, Combine combine) {
    [[maybe_unused]] const auto write = [&](const Tree& tree) {
      evaluate_selected(tree, part_at<0>(this->args).held, this->payload, combine);
    };
    if constexpr (VectorExpression<E> && N::kind != Kind::vector) {
      const auto [rows, cols] = extents_of(static_cast<const N&>(*this));
      require_row_or_column(rows, cols);
      store<Compiler>(reshape(value, rows, cols), combine);
    } else if constexpr (Expression<E>) {
      with_tree<Compiler, std::conditional_t<N::kind == Kind::sparse, Matrix<typename N::value_type>, N>>(
          value, write);
    } else {
      refuse_at_compile_time<std::same_as<Common<N, E>, ArithmeticOf<N>> ? Misuse::none
                                                                         : Misuse::narrowing>();
      Tree tree(current_device());
      describe<Compiler>(tree, as_node<typename N::value_type>(value));
      write(tree);
    }
    return *this;
  }
};

template <class T, class E>
auto select_to_write(const E& container, const Selector& rows, const Selector& cols) {
  if constexpr (std::is_const_v<T>) {
    return select(container, rows, cols);
  } else {
    return WritableSelection<decltype(select(container, rows, cols))>(select(container, rows, cols));
  }
}

Indices find_nonzeros(const DenseState& mask);
Indices locality_order_of(const SparsePtr& matrix);

/// The same list, which fits only an axis as long as the mask.
Indices marked_by(const DensePtr& mask);

template <class E>
constexpr bool is_mask() {
  if constexpr (requires { E::op; }) {
    return gives_mask(E::op);
  } else {
    return false;
  }
}

template <class Compiler, class E>
Indices positions_in_mask(const E& mask) {
  static_assert(
      is_mask<E>(),
      "A vector selects only as a comparison: write x(mask != 0) for a stored mask, or x(to_indices(v)).");
  return with_value<Compiler>(mask, marked_by);
}

}  // namespace detail

/// The positions of the elements that aren't 0, in ascending order. Waits.
template <Expression E, class Compiler = detail::ThisCompiler>
Indices find(const E& mask) {
  static_assert(VectorExpression<E>, "find() takes a vector: use sparse(mask).to_coo() for a matrix.");
  return detail::find_nonzeros(*state_of(eval<E, Compiler>(mask)));
}

/// The indices below `size` that the list doesn't have, in ascending order. Waits.
Indices complement(const Selector& list, Index size);

/// A permutation p for which the linked rows of A(p, p) are near each other, which makes its products faster
/// if A was numbered at random. Dense blocks stay whole. Waits.
template <SparseExpression E, class Compiler = detail::ThisCompiler>
Indices locality_order(const E& matrix) {
  return detail::with_value<Compiler>(matrix, detail::locality_order_of);
}

}  // namespace lacuna
