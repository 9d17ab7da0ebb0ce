#pragma once

#include "lacuna/kernels/reduction.hpp"

// An epilogue finishes a statement in registers. It has the types Product and Value, a Sink, and
// evaluate(at, products, values), which works on a batch of elements so that their loads overlap.
namespace lacuna::detail {

/// scale * (alpha * product + the first scaled_count terms) + the other terms, from left to right.
struct LinearTerms {
  static constexpr int capacity = 4;

  struct WeightedArray {
    Multiplier weight;
    Strided array;  // Without data, the term is the weight itself.
  };

  bool has_product = false;
  bool has_scale = false;
  int scaled_count = 0;
  int count = 0;
  Multiplier alpha;
  WeightedArray scale;
  WeightedArray terms[capacity];
};

/// A kernel may describe its batch in a way that loads faster, and overload this.
template <class T, int N>
LACUNA_INLINE void load_batch(const Strided& array, const Position (&at)[N], T (&loaded)[N]) {
  LACUNA_UNROLL
  for (int n = 0; n < N; ++n) loaded[n] = array.load<T>(at[n]);
}

template <class T>
struct LinearEpilogue {
  using Product = T;
  using Value = T;

  LinearTerms linear;
  Sink sink;

  template <class Batch, int N>
  LACUNA_INLINE void evaluate(const Batch& at, const T (&products)[N], T (&values)[N]) const {
    evaluate(at, products, values, [](const Multiplier& weight, int /*term*/) { return weight.as<T>(); });
  }

  /// For a kernel that has already loaded the weights. weight_of gets the number `capacity` for the scale.
  template <class Batch, int N, class WeightOf>
  LACUNA_INLINE void evaluate(const Batch& at, const T (&products)[N], T (&values)[N],
                              WeightOf weight_of) const {
    const T alpha = linear.alpha.as<T>();
    // -0 is the identity of addition: a copy keeps the sign of a zero.
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) values[n] = linear.has_product ? scaled(alpha, products[n]) : -T{};
    if (linear.has_scale) {
      add_terms(0, linear.scaled_count, at, values, weight_of);
      if (linear.scale.array.data != nullptr) {
        T loaded[N];
        load_batch(linear.scale.array, at, loaded);
        LACUNA_UNROLL
        for (int n = 0; n < N; ++n) values[n] = loaded[n] * values[n];
      }
      const T weight = weight_of(linear.scale.weight, LinearTerms::capacity);
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) values[n] = scaled(weight, values[n]);
    }
    add_terms(linear.scaled_count, linear.count, at, values, weight_of);
  }

 private:
  template <class Batch, int N, class WeightOf>
  LACUNA_INLINE void add_terms(int first, int end, const Batch& at, T (&values)[N],
                               WeightOf weight_of) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int k = first; k < end; ++k) {
      const LinearTerms::WeightedArray& term = linear.terms[k];
      const T weight = weight_of(term.weight, k);
      T loaded[N];
      if (term.array.data != nullptr) {
        load_batch(term.array, at, loaded);
      } else {
        LACUNA_UNROLL
        for (int n = 0; n < N; ++n) loaded[n] = convert<T>(1);
      }
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) values[n] = values[n] + scaled(weight, loaded[n]);
    }
  }
};

/// Tells the epilogue which row of a vector comes next, so that it can prefetch, if it is able to.
template <class Epilogue>
LACUNA_INLINE void announce([[maybe_unused]] const Epilogue& epilogue, [[maybe_unused]] Index row) {
  if constexpr (requires { epilogue.announce(row); }) epilogue.announce(row);
}

template <bool Reduces, class Epilogue>
LACUNA_INLINE void finish(const Epilogue& epilogue, Position at, typename Epilogue::Product product,
                          Partial& partial) {
  const Position positions[1] = {at};
  const typename Epilogue::Product products[1] = {product};
  typename Epilogue::Value values[1];
  epilogue.evaluate(positions, products, values);
  epilogue.sink.template put<Reduces>(at, values[0], partial);
}

/// The elements [begin, end) of a pass on the CPU, with their products if the pass has any.
struct HostChunk {
  Extent extent;
  Index begin;
  Index end;
  const void* products;
};

template <class Epilogue>
Partial finish_chunk(const Epilogue& epilogue, const HostChunk& chunk) {
  using Product = typename Epilogue::Product;
  constexpr int batch = 8;
  const auto* given = static_cast<const Product*>(chunk.products);
  const auto product = [&](Index i) { return given != nullptr ? given[i - chunk.begin] : Product{}; };
  Partial partial = epilogue.sink.reduction.identity();
  Index i = chunk.begin;
  for (; i + batch <= chunk.end; i += batch) {
    Position at[batch];
    Product products[batch];
    typename Epilogue::Value values[batch];
    for (int n = 0; n < batch; ++n) {
      at[n] = chunk.extent.at(i + n);
      products[n] = product(i + n);
    }
    epilogue.evaluate(at, products, values);
    for (int n = 0; n < batch; ++n) epilogue.sink.template put<true>(at[n], values[n], partial);
  }
  for (; i < chunk.end; ++i) finish<true>(epilogue, chunk.extent.at(i), product(i), partial);
  return partial;
}

}  // namespace lacuna::detail
