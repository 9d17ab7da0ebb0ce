#pragma once

#include <thrust/device_ptr.h>
#include <thrust/device_vector.h>
#include <thrust/system/cuda/execution_policy.h>

#include "lacuna/lacuna.hpp"

// Shares memory with Thrust, in a .cu file and on a CUDA context. Nothing is copied.
namespace lacuna {
namespace detail {

/// Thrust's and libcu++'s complex types are laid out as the standard one.
template <class V>
concept ThrustElement = std::same_as<V, float> || std::same_as<V, double> ||
    (ComplexLike<V>&& ScalarType<std::complex<typename V::value_type>>);

template <class Container>
auto* shared_data(Container& vector) {
  using T = TypeFor<dtype_of<typename Container::value_type>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<Container>, const T, T>*>(
      thrust::raw_pointer_cast(vector.data()));
}

template <class C>
concept DeviceVector = ThrustElement<typename C::value_type> && requires(C& vector) {
  thrust::raw_pointer_cast(vector.data());
  vector.size();
} && !std::is_pointer_v<decltype(std::declval<C&>().data())>;

}  // namespace detail

/// Views of a thrust::device_vector, which must stay alive and keep its size.
template <detail::DeviceVector C>
auto wrap(C& vector) {
  return wrap(detail::shared_data(vector), static_cast<Index>(vector.size()));
}

template <detail::DeviceVector C>
auto wrap(C& vector, Index rows, Index cols, Layout layout = Layout::row_major) {
  const auto view = wrap(detail::shared_data(vector), rows, cols, layout);
  if (rows * cols != static_cast<Index>(vector.size())) {
    throw ShapeError("wrap: " + std::to_string(vector.size()) + " elements don't make " +
                     std::to_string(rows) + " x " + std::to_string(cols));
  }
  return view;
}

template <detail::IndexElement Offset, detail::IndexElement Column, detail::DeviceVector C>
auto wrap_csr(Index rows, Index cols, const thrust::device_vector<Offset>& row_offsets,
              const thrust::device_vector<Column>& col_indices, C& values) {
  if (static_cast<Index>(row_offsets.size()) != rows + 1 || col_indices.size() != values.size()) {
    throw ShapeError("wrap_csr: " + std::to_string(rows) + " rows don't fit " +
                     std::to_string(row_offsets.size()) + " offsets, " + std::to_string(col_indices.size()) +
                     " column indices and " + std::to_string(values.size()) + " values");
  }
  return wrap_csr(rows, cols, static_cast<Index>(values.size()), thrust::raw_pointer_cast(row_offsets.data()),
                  thrust::raw_pointer_cast(col_indices.data()), detail::shared_data(values));
}

/// The elements of a vector, matrix or view without gaps, as they are stored, as KernelScalar<T>.
template <Expression E>
requires(detail::is_dense(E::kind) && requires(E & array) { array.data(); }) auto thrust_begin(E& array) {
  const detail::DenseState& state = *state_of(array);
  detail::require_on_gpu("thrust_begin", state.buffer);
  if (!detail::is_packed(state, state.layout))
    throw ShapeError("thrust_begin: this view has gaps; copy it into a Vector or Matrix first");
  using T = KernelScalar<typename E::value_type>;
  using Element =
      std::conditional_t<std::is_const_v<std::remove_pointer_t<decltype(array.data())>>, const T, T>;
  return thrust::device_ptr<Element>(reinterpret_cast<Element*>(array.data()));
}

template <Expression E>
auto thrust_end(E& array) -> decltype(thrust_begin(array)) {
  return thrust_begin(array) + state_of(array)->rows * state_of(array)->cols;
}

/// Runs a Thrust algorithm in order with the current context's statements, without waiting.
inline auto thrust_policy() { return thrust::cuda::par_nosync.on(Context::current().stream()); }

}  // namespace lacuna
