#pragma once

#include "lacuna/front/elementwise.hpp"
#include "lacuna/front/vector.hpp"

namespace lacuna {

/// Repeats from_triplets with the same positions and new values. The positions are checked and sorted once,
/// and copies of an Assembler share the result.
template <ElementType T>
class Assembler {
 public:
  Assembler(Index rows, Index cols, detail::IndexArray row_indices, detail::IndexArray col_indices,
            IndexBase base = IndexBase::zero)
      : assembly_(
            detail::plan_assembly(detail::current_device(), rows, cols, row_indices, col_indices, base)) {}
  Assembler(const Assembler&) = default;
  Assembler& operator=(const Assembler&) = default;
  ~Assembler() = default;

  /// A sparse expression. Values at the same position add up, in the order given.
  template <VectorExpression E>
  auto operator()(const E& values) const {
    static_assert(std::same_as<detail::Arithmetic<detail::Common<E, Vector<T>>>, detail::Arithmetic<T>>,
                  "These values would lose precision or an imaginary part: use cast<U>(), real() or abs().");
    return detail::computed_as<detail::Op::assemble, T>(assembly_, values);
  }

  /// Copies a host or device array.
  auto operator()(detail::ValueArray<T> values) const {
    return (*this)(
        Vector<T>(std::span(static_cast<const T*>(values.data), static_cast<std::size_t>(values.size))));
  }

 private:
  detail::AssemblyPtr assembly_;
};

}  // namespace lacuna
