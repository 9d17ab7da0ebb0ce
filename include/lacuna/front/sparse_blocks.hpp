#pragma once

#include "lacuna/front/node.hpp"
#include "lacuna/front/sparse_matrix.hpp"

namespace lacuna {

/// What a kernel takes, by value, to read or write the members' values in place. It doesn't keep them alive.
template <detail::ViewElement T>
class DeviceSparseBlocks {
 public:
  DeviceSparseBlocks(const detail::LentArrays& arrays, Index count) : arrays_(arrays), count_(count) {}

  LACUNA_HD Index count() const { return count_; }

  /// Member k, with row(i), find(i, j) and add(i, j, v). The index isn't checked.
  LACUNA_HD DeviceSparse<T> operator[](Index k) const {
    detail::LentArrays member = arrays_;
    member.values = static_cast<std::remove_const_t<T>*>(member.values) + k * member.csr.nnz;
    return DeviceSparse<T>(member);
  }

 private:
  detail::LentArrays arrays_;
  Index count_;
};

/// A batch of sparse matrices with one pattern, which is stored once.
template <ElementType T>
class SparseBlocks
    : public detail::Owning<detail::Stored<detail::Kind::sparse_blocks, T, detail::SparseState>> {
  using Base = detail::Owning<detail::Stored<detail::Kind::sparse_blocks, T, detail::SparseState>>;

 public:
  SparseBlocks() = default;

  /// Row k of `values` has member k's values, in CSR order. The pattern's own values don't matter.
  template <Expression P, MatrixExpression V, class Compiler = detail::ThisCompiler>
  requires(detail::has_pattern(P::kind))
      SparseBlocks(const P& pattern, const V& values,
                   detail::SourceLine line = detail::SourceLine::current()) {
    this->template store_at<Compiler>(
        line, detail::make_node<detail::Op::with_values>(detail::NoPayload{}, pattern, values));
  }

  /// This many copies of the matrix.
  SparseBlocks(const SparseMatrix<T>& member, Index count)
      : SparseBlocks(member, detail::make_node<detail::Op::repeat_rows>(count, member.values())) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  SparseBlocks(const E& expression, detail::SourceLine line = detail::SourceLine::current()) {
    this->template store_at<Compiler>(line, expression);
  }

  LACUNA_ASSIGNMENTS(SparseBlocks)

  Index count() const { return size_of(this->state()).members; }

  /// Of all members together, as blockdiag() has them.
  Index rows() const { return count() * size_of(this->state()).rows; }
  Index cols() const { return count() * size_of(this->state()).cols; }

  /// A row for each member. Once the pattern or the count changes, a view keeps the old values.
  MatrixView<T> values() { return MatrixView<T>(member_values(this->state())); }
  MatrixView<const T> values() const { return MatrixView<const T>(member_values(this->state())); }

  SparseView<T> operator[](Index k) { return SparseView<T>(member_view(this->state(), k)); }
  SparseView<const T> operator[](Index k) const { return SparseView<const T>(member_view(this->state(), k)); }

  DeviceSparseBlocks<T> device_view() { return {lent_arrays(this->shared_state(), true), count()}; }
  DeviceSparseBlocks<const T> device_view() const {
    return {lent_arrays(this->shared_state(), false), count()};
  }

  friend void swap(SparseBlocks& a, SparseBlocks& b) noexcept { a.swap_storage(b); }
};

template <Expression E>
SparseBlocks(const E&) -> SparseBlocks<typename E::value_type>;

template <Expression P, MatrixExpression V>
SparseBlocks(const P&, const V&) -> SparseBlocks<typename V::value_type>;

}  // namespace lacuna
