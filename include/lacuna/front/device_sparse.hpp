#pragma once

#include <atomic>

#include "lacuna/kernels/sparse_views.hpp"
#include "lacuna/storage/sparse_state.hpp"

namespace lacuna {
namespace detail {

struct LentArrays {
  CsrView csr;
  void* values = nullptr;
  // Writing the number to the mailbox makes the next wait say that an entry was missing.
  Index* mailbox = nullptr;
  Index number = 0;
};

LentArrays lent_arrays(const SparsePtr& matrix, bool is_written);

template <class R>
LACUNA_INLINE void add_atomically(R* address, R amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(address, amount);
#else
  std::atomic_ref(*address).fetch_add(amount, std::memory_order_relaxed);
#endif
}

}  // namespace detail

/// The entries of one row, by ascending column. V is a KernelScalar, which may be const.
template <class V>
class DeviceRow {
 public:
  struct Entry {
    Index col;
    V& value;
  };

  struct Iterator {
    const std::int32_t* col;
    V* value;

    LACUNA_HD Entry operator*() const { return {*col, *value}; }
    LACUNA_HD Iterator& operator++() { return ++col, ++value, *this; }
    LACUNA_HD bool operator==(const Iterator& other) const { return col == other.col; }
  };

  LACUNA_HD DeviceRow(Iterator first, Index size) : first_(first), size_(size) {}

  LACUNA_HD Index size() const { return size_; }
  LACUNA_HD Index col(Index k) const { return first_.col[k]; }
  LACUNA_HD V& value(Index k) const { return first_.value[k]; }
  LACUNA_HD Iterator begin() const { return first_; }
  LACUNA_HD Iterator end() const { return {first_.col + size_, first_.value + size_}; }

 private:
  Iterator first_;
  Index size_;
};

/// What a kernel takes, by value, to read a sparse matrix or to write its values. It doesn't keep the matrix
/// alive.
template <detail::ViewElement T>
class DeviceSparse {
  template <class Compiler>
  using Number = detail::KernelScalarFor<std::remove_const_t<T>, Compiler>;
  template <class Compiler>
  using Value = std::conditional_t<std::is_const_v<T>, const Number<Compiler>, Number<Compiler>>;

 public:
  LACUNA_HD explicit DeviceSparse(const detail::LentArrays& arrays) : arrays_(arrays) {}

  template <class U>
  requires(std::same_as<U, const T> && !std::is_const_v<T>) LACUNA_HD operator DeviceSparse<U>() const {
    return DeviceSparse<U>(arrays_);
  }

  LACUNA_HD Index rows() const { return arrays_.csr.rows; }
  LACUNA_HD Index cols() const { return arrays_.csr.cols; }
  LACUNA_HD Index nnz() const { return arrays_.csr.nnz; }

  /// The index isn't checked.
  template <class Compiler = detail::ThisCompiler>
  LACUNA_HD DeviceRow<Value<Compiler>> row(Index i) const {
    const Index first = arrays_.csr.offsets[i];
    return {{arrays_.csr.columns + first, static_cast<Value<Compiler>*>(arrays_.values) + first},
            arrays_.csr.length(i)};
  }

  /// The address of the entry's value, or null if the matrix has no such entry.
  template <class Compiler = detail::ThisCompiler>
  LACUNA_HD Value<Compiler>* find(Index i, Index j) const {
    const Index entry = i >= 0 && i < rows() ? arrays_.csr.find(i, j) : -1;
    return entry < 0 ? nullptr : static_cast<Value<Compiler>*>(arrays_.values) + entry;
  }

  /// Threads may add to the same entry at once. If the matrix lacks it, the next wait throws IndexError.
  template <class Compiler = detail::ThisCompiler>
  requires ScalarType<T> LACUNA_HD void add(Index i, Index j,
                                            std::type_identity_t<Number<Compiler>> value) const {
    if (auto* parts = reinterpret_cast<Real<std::remove_const_t<T>>*>(find<Compiler>(i, j))) {
      detail::add_atomically(parts, detail::real_part(value));
      if constexpr (detail::ComplexLike<T>) detail::add_atomically(parts + 1, detail::imag_part(value));
    } else if (value != Number<Compiler>{}) {
      *static_cast<volatile Index*>(arrays_.mailbox) = arrays_.number;
    }
  }

 private:
  detail::LentArrays arrays_;
};

}  // namespace lacuna
