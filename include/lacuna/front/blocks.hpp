#pragma once

#include <vector>

#include "lacuna/front/matrix.hpp"
#include "lacuna/storage/blocks_state.hpp"

namespace lacuna {

/// What a kernel takes, by value, to read or write blocks in place. It doesn't keep them alive.
template <detail::ViewElement T>
class DeviceBlocks {
 public:
  DeviceBlocks(T* values, detail::BlockIndex index, Layout layout)
      : values_(values), index_(index), layout_(layout) {}

  LACUNA_HD Index count() const { return index_.count; }
  LACUNA_HD Index size(Index k) const { return index_.size(k); }

  /// Where block k starts in the rows of blockdiag().
  LACUNA_HD Index first_row(Index k) const { return index_.first_row(k); }

  /// Element (i, j) of block k, as a reference to KernelScalar<T>. Indices aren't checked.
  template <class Compiler = detail::ThisCompiler>
  LACUNA_HD auto& operator()(Index k, Index i, Index j) const {
    using Value = detail::KernelScalarFor<std::remove_const_t<T>, Compiler>;
    const Index n = size(k);
    return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Value, Value>*>(
        values_)[index_.first_value(k) + (layout_ == Layout::row_major ? i * n + j : j * n + i)];
  }

 private:
  T* values_;
  detail::BlockIndex index_;
  Layout layout_;
};

namespace detail {

template <class T>
class BlocksBase : public Stored<Kind::blocks, T, BlocksState> {
  using Value = std::remove_const_t<T>;

 public:
  Index count() const { return device_index(*this->state().shape).count; }

  /// The sum of the blocks' sizes.
  Index rows() const { return total_rows(*this->state().shape); }
  Layout layout() const { return this->state().layout; }
  T* data() { return static_cast<T*>(lent_data(*this->state().values)); }
  const T* data() const { return static_cast<const T*>(lent_data(*this->state().values)); }

  MatrixView<T> operator[](Index k) { return MatrixView<T>(block_view(this->state(), k)); }
  MatrixView<const T> operator[](Index k) const { return MatrixView<const T>(block_view(this->state(), k)); }

  DeviceBlocks<T> device_view() { return {data(), device_index(*this->state().shape), layout()}; }
  DeviceBlocks<const T> device_view() const { return {data(), device_index(*this->state().shape), layout()}; }

  /// All values as stored: block after block, each in layout().
  std::vector<Value> to_host() const {
    std::vector<Value> host(static_cast<std::size_t>(this->state().values->rows));
    read_dense(*this->state().values, Layout::row_major, host.data());
    return host;
  }

 protected:
  using Stored<Kind::blocks, T, BlocksState>::Stored;
};

}  // namespace detail

/// A batch of square dense matrices.
template <ElementType T>
class Blocks : public detail::Owning<detail::BlocksBase<T>> {
  using Base = detail::Owning<detail::BlocksBase<T>>;
  static constexpr detail::DType dtype = detail::dtype_of<T>;

 public:
  Blocks() = default;
  Blocks(Index count, Index size, Layout layout = Layout::row_major)
      : Base(detail::blocks_zero(dtype, detail::uniform_blocks(count, size), layout)) {}
  Blocks(Index count, Index size, detail::ValueArray<T> values, Layout layout = Layout::row_major)
      : Base(detail::blocks_copied(detail::current_device(), dtype, detail::uniform_blocks(count, size),
                                   layout, values)) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  Blocks(const E& expression, Layout layout = Layout::row_major,
         detail::SourceLine line = detail::SourceLine::current()) {
    this->state().layout = layout;
    this->template store_at<Compiler>(line, expression);
  }

  LACUNA_ASSIGNMENTS(Blocks)

  static Blocks from_sizes(detail::IndexArray sizes, Layout layout = Layout::row_major) {
    return Blocks(detail::blocks_zero(dtype, detail::mixed_blocks(detail::current_device(), sizes), layout));
  }
  static Blocks from_sizes(detail::IndexArray sizes, detail::ValueArray<T> values,
                           Layout layout = Layout::row_major) {
    return Blocks(detail::blocks_copied(detail::current_device(), dtype,
                                        detail::mixed_blocks(detail::current_device(), sizes), layout,
                                        values));
  }

  friend void swap(Blocks& a, Blocks& b) noexcept { a.swap_storage(b); }

 private:
  explicit Blocks(detail::BlocksPtr state) : Base(std::move(state)) {}
};

template <Expression E>
Blocks(const E&, Layout = Layout::row_major) -> Blocks<typename E::value_type>;

/// A whole container, or blocks in memory that the caller owns. Their sizes are fixed, and assigning to them
/// writes through.
template <detail::ViewElement T>
class BlocksView : public detail::Viewing<detail::BlocksBase<T>> {
  using Base = detail::Viewing<detail::BlocksBase<T>>;

 public:
  using Base::Base;

  BlocksView(detail::Viewed<Blocks, T>& whole) : Base(detail::view_of_all(*state_of(whole))) {}

  template <ElementType U>
  requires std::same_as<const U, T> BlocksView(const BlocksView<U>& writable)
      : BlocksView(state_of(writable)) {}

  LACUNA_ASSIGNMENTS(BlocksView)
};

/// A view of `count` blocks of one size that follow each other without gaps.
template <detail::ViewElement T>
BlocksView<T> wrap_blocks(T* data, Index count, Index size, Layout layout = Layout::row_major) {
  return BlocksView<T>(detail::blocks_wrapped(detail::current_device(), detail::dtype_of<T>,
                                              detail::uniform_blocks(count, size), layout, data));
}

template <detail::ViewElement T>
BlocksView<T> wrap_blocks(T* data, detail::IndexArray sizes, Layout layout = Layout::row_major) {
  return BlocksView<T>(detail::blocks_wrapped(detail::current_device(), detail::dtype_of<T>,
                                              detail::mixed_blocks(detail::current_device(), sizes), layout,
                                              data));
}

}  // namespace lacuna
