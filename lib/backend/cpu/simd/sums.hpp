// Weighted sums of arrays, and reductions. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

template <class T>
HWY_FLATTEN void add_up(const WeightedSum& sum, Index count, T* out) {
  T weights[LinearTerms::capacity + 1];
  for (int k = 0; k < sum.count; ++k) weights[k] = convert<T>(sum.terms[k].weight);
  const T scale_weight = convert<T>(sum.scale.weight);
  const auto* scale = static_cast<const T*>(sum.scale.values);
  cover_with_strips<T, false>(0, count, [&]<class Own>(Own values, Index first) {
    using Part = typename Own::Part;
    values.fill(Part::of(-T{}));  // -0 is the identity of addition: a copy keeps the sign of a zero.
    for (int k = 0;; ++k) {
      if (k == sum.scaled_count) {
        if (scale != nullptr) prefetch_after(scale + first, Own::size);
        values.each([&](Part& part, Index offset) {
          if (scale != nullptr) part = part.scaled_by(Part::load(scale + first + offset));
          part = part.scaled_by(scale_weight);
        });
      }
      if (k == sum.count) break;
      const auto* term = static_cast<const T*>(sum.terms[k].values);
      if (term != nullptr) prefetch_after(term + first, Own::size);
      values.each([&](Part& part, Index offset) {
        part = part.plus(term != nullptr ? Part::load(term + first + offset).scaled_by(weights[k])
                                         : Part::of(weights[k]));
      });
    }
    values.store(out + first);
  });
}

void weighted_sum(DType dtype, const WeightedSum& sum, Index count, void* out) {
  dispatch(dtype, [&]<class T>(T) { add_up(sum, count, static_cast<T*>(out)); });
}

/// Folds term(i) into a fixed number of lanes, and then those pairwise, so that every instruction set gives
/// the same bits. With `Step` 2, it returns the even and the odd terms apart. The terms read `a` and `b`.
template <int Step, class R, class Term, class Combine>
HWY_FLATTEN Partial fold_ahead(const R* a, const R* b, Index count, double identity, Term term,
                               Combine combine) {
  constexpr int width = 32;  // Four of the widest registers, which hide an addition's latency.
  double lanes[width];
  std::fill_n(lanes, width, identity);
  Index first = 0;
  for (; first + width <= count; first += width) {
    prefetch_after(a + first, width);
    if (b != a) prefetch_after(b + first, width);
    for (int lane = 0; lane < width; ++lane) lanes[lane] = combine(lanes[lane], term(first + lane));
  }
  for (int lane = 0; first + lane < count; ++lane) lanes[lane] = combine(lanes[lane], term(first + lane));
#pragma GCC unroll 5
  for (int half = width / 2; half >= Step; half /= 2) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
  }
  return {lanes[0], Step == 2 ? lanes[1] : 0, 0};
}

template <class T>
Partial reduce_plainly(const Reduction& reduction, const T* values, Index count) {
  Partial partial = reduction.identity();
  for (Index i = 0; i < count; ++i) reduction.add_pair(partial, values[i], values[i]);
  return partial;
}

template <class T>
Partial reduce_typed(const Reduction& reduction, const T* values, const T* others, Index count) {
  constexpr int parts = ComplexLike<T> ? 2 : 1;
  const auto* a = reinterpret_cast<const RealPart<T>*>(values);
  const auto* b = reinterpret_cast<const RealPart<T>*>(reduction.is_dot() ? others : values);
  const auto add = [](double x, double y) { return x + y; };
  const auto largest = [](double x, double y) { return larger(x, y); };
  const auto modulus = [=](Index i) -> double { return std::fabs(a[i]); };
  const auto fold = [=](Index terms, double identity, auto term, auto combine) {
    return fold_ahead<1>(a, b, terms, identity, term, combine);
  };
  const ReduceOp op = reduction.op;
  if (op == ReduceOp::sum)
    return fold_ahead<parts>(
        a, b, parts * count, 0, [=](Index i) -> double { return a[i]; }, add);
  if (reduction.is_dot() || op == ReduceOp::norm) {
    Partial total = fold(
        parts * count, 0, [=](Index i) { return double{a[i]} * b[i]; }, add);
    if (op == ReduceOp::norm) {
      // Within these bounds no square has overflowed, and those that underflowed don't matter.
      const bool is_safe = (total.first >= 0x1p-900 && total.first <= 0x1p900) ||
                           (total.first == 0 && fold(parts * count, 0, modulus, add).first == 0);
      return is_safe ? total : reduce_plainly(reduction, values, count);
    }
    if constexpr (ComplexLike<T>) {
      const auto cross = [=](Index i) {
        return double{b[2 * i]} * a[2 * i + 1] - double{b[2 * i + 1]} * a[2 * i];
      };
      total.second = (op == ReduceOp::dot ? 1 : -1) * fold(count, 0, cross, add).first + 0.0;
    }
    return total;
  }
  if constexpr (ComplexLike<T>) {
    return reduce_plainly(reduction, values, count);
  } else {
    if (op == ReduceOp::abs_sum) return fold(count, 0, modulus, add);
    if (op == ReduceOp::abs_max) return fold(count, 0, modulus, largest);
    const double sign = op == ReduceOp::min ? -1 : 1;
    return fold(
        count, reduction.identity().first, [=](Index i) { return sign * a[i]; }, largest);
  }
}

Partial reduce(const Reduction& reduction, DType dtype, const void* values, const void* others, Index count) {
  return dispatch(dtype, [&]<class T>(T) {
    return reduce_typed(reduction, static_cast<const T*>(values), static_cast<const T*>(others), count);
  });
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
