// Element-wise functions and conversions of contiguous arrays. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

template <Op TheOp>
inline constexpr bool is_in_highway = has_vectors &&
                                      (TheOp == Op::exp || TheOp == Op::expm1 || TheOp == Op::log ||
                                       TheOp == Op::log1p || TheOp == Op::tanh || TheOp == Op::sin ||
                                       TheOp == Op::cos || TheOp == Op::asin || TheOp == Op::acos ||
                                       TheOp == Op::atan || TheOp == Op::pow);

/// The function, and in `is_valid` the lanes where it is accurate. Only a square is a power that it takes.
template <Op TheOp, class Tag, class Vector, class Mask>
Vector highway_function(Tag tag, Vector a, [[maybe_unused]] Vector b, Mask& is_valid) {
  using T = hn::TFromD<Tag>;
  constexpr double least = std::numeric_limits<T>::min();
  constexpr double most = std::numeric_limits<T>::max();
  constexpr double most_exponent = sizeof(T) == 4 ? 87 : 706;  // Results are normal numbers within it.
  const auto within = [&](Vector x, double low, double high) {
    is_valid =
        hn::And(hn::Ge(x, hn::Set(tag, static_cast<T>(low))), hn::Le(x, hn::Set(tag, static_cast<T>(high))));
    return hn::IfThenElse(is_valid, a, hn::Set(tag, T{1}));
  };
  // An odd function keeps the sign of a zero.
  const auto odd = [&](Vector result) { return hn::IfThenElse(hn::Eq(a, hn::Zero(tag)), a, result); };
  // Arguments that are common in data get their limits here, so that they don't send a packet the slow way.
  const auto or_else = [&](Vector result, Mask is_limit, double limit) {
    is_valid = hn::Or(is_valid, is_limit);
    return hn::IfThenElse(is_limit, hn::Set(tag, static_cast<T>(limit)), result);
  };
  if constexpr (TheOp == Op::exp)
    return or_else(hn::Exp(tag, within(a, -most_exponent, most_exponent)),
                   hn::Lt(a, hn::Set(tag, sizeof(T) == 4 ? -104 : -746)), 0);
  if constexpr (TheOp == Op::expm1) return odd(hn::Expm1(tag, within(a, -most_exponent, most_exponent)));
  if constexpr (TheOp == Op::log)
    return or_else(hn::Log(tag, within(a, least, most)), hn::Eq(a, hn::Zero(tag)), -HUGE_VAL);
  if constexpr (TheOp == Op::log1p) return odd(hn::Log1p(tag, within(a, -0.999, most / 2)));
  if constexpr (TheOp == Op::tanh) return odd(hn::Tanh(tag, within(a, -most, most)));
  if constexpr (TheOp == Op::sin) return odd(hn::Sin(tag, within(a, -39000, 39000)));
  if constexpr (TheOp == Op::cos) return hn::Cos(tag, within(a, -39000, 39000));
  if constexpr (TheOp == Op::asin) return odd(hn::Asin(tag, within(a, -1, 1)));
  if constexpr (TheOp == Op::acos) return hn::Acos(tag, within(a, -1, 1));
  if constexpr (TheOp == Op::atan) return odd(hn::Atan(tag, within(a, -1e30, 1e30)));
  if constexpr (TheOp == Op::pow) return hn::Mul(within(b, 2, 2), a);
}

/// An element's result doesn't depend on its neighbours or its position.
template <Op TheOp, class T>
HWY_FLATTEN void apply_with_highway(const T* a, const T* b, Index count, T* out) {
  constexpr Index width = widest<T>;
  const hn::FixedTag<T, width> tag;
  for (Index first = 0; first < count; first += width) {
    const auto present = static_cast<std::size_t>(lesser(width, count - first));
    const auto load = [&](const T* from) {
      if (present == width) return hn::LoadU(tag, from + first);
      T padded[width];
      for (std::size_t k = 0; k < width; ++k) padded[k] = from[first + lesser(k, present - 1)];
      return hn::LoadU(tag, padded);
    };
    auto is_valid = hn::FirstN(tag, 0);
    const auto given = load(a);
    auto result = highway_function<TheOp>(tag, given, load(b), is_valid);
    if constexpr (TheOp != Op::pow) {
      const auto is_nan = hn::Not(hn::Eq(given, given));
      result = hn::IfThenElse(is_nan, given, result);
      is_valid = hn::Or(is_valid, is_nan);
    }
    if (present == width && hn::AllTrue(tag, is_valid)) {
      hn::StoreU(result, tag, out + first);
      continue;
    }
    T results[width];
    T validity[width];
    hn::StoreU(result, tag, results);
    hn::StoreU(hn::IfThenElseZero(is_valid, hn::Set(tag, T{1})), tag, validity);
    for (std::size_t k = 0; k < present; ++k)
      out[first + k] = validity[k] != 0 ? results[k] : evaluate_function<TheOp>(a[first + k], b[first + k]);
  }
}

/// The modulus, from its square where that neither overflows nor underflows.
template <class T>
HWY_FLATTEN void apply_modulus(const T* a, Index count, T* out) {
  const auto square_of = [](T value) { return double{value.re} * value.re + double{value.im} * value.im; };
  const auto is_safe = [&](T value) {
    const double square = square_of(value);
    return ((square >= 0x1p-960) & (square <= 0x1p960)) | ((value.re == 0) & (value.im == 0));
  };
  Index unsafe = 0;
  for (Index i = 0; i < count; ++i) unsafe += Index{!is_safe(a[i])};
  if (unsafe == 0) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) out[i] = convert<T>(std::sqrt(square_of(a[i])));
    return;
  }
  for (Index i = 0; i < count; ++i)
    out[i] = convert<T>(is_safe(a[i]) ? std::sqrt(square_of(a[i])) : magnitude(a[i]));
}

/// Whether the compiler makes vector code of the function table's formula.
template <Op TheOp, class T>
inline constexpr bool is_plain_arithmetic =
    ComplexLike<T> ? TheOp == Op::add || TheOp == Op::subtract || TheOp == Op::negate || TheOp == Op::conj
                   : !is_long_function<TheOp, T> || TheOp == Op::divide || TheOp == Op::sqrt;

/// Returns false if it has no vector code for the function.
template <Op TheOp, class T>
HWY_FLATTEN bool apply_known(const T* a, const T* b, const T* c, Index count, T* out) {
  if constexpr (has_vectors && is_plain_arithmetic<TheOp, T>) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) out[i] = evaluate_function<TheOp>(a[i], b[i], c[i]);
  } else if constexpr (has_vectors && ComplexLike<T> && TheOp == Op::multiply) {
    using Part = Packet<T, widest<T>>;
    Index first = 0;
    for (; first + widest<T> <= count; first += widest<T>)
      Part::load(b + first).scaled_by(Part::load(a + first)).store(out + first);
    // g++ 12 would vectorise a loop over the rest, with fused multiply-adds although it was told not to.
    const void* const rest[3] = {a + first, b + first, a + first};
    if (first < count) apply_plainly(TheOp, dtype_of<T>, rest, count - first, out + first);
  } else if constexpr (ComplexLike<T> && TheOp == Op::abs) {
    apply_modulus(a, count, out);
  } else if constexpr (!ComplexLike<T> && is_in_highway<TheOp>) {
    apply_with_highway<TheOp>(a, b, count, out);
  } else {
    return false;
  }
  return true;
}

void apply(Op function, DType dtype, const void* const operands[3], Index count, void* out) {
  bool is_done = false;
  dispatch(dtype, [&]<class T>(T) {
    with_function(function, [&](auto known) {
      is_done = apply_known<decltype(known)::value>(
          static_cast<const T*>(operands[0]), static_cast<const T*>(operands[1]),
          static_cast<const T*>(operands[2]), count, static_cast<T*>(out));
    });
  });
  if (!is_done) apply_plainly(function, dtype, operands, count, out);
}

template <class From, class To>
HWY_FLATTEN void convert_typed(const From* __restrict values, Index count, To* __restrict out) {
  for (Index i = 0; i < count; ++i) out[i] = convert<To>(values[i]);
}

void convert_run(DType from, const void* values, Index count, DType to, void* out) {
  dispatch<stored_types>(from, [&]<class From>(From) {
    dispatch<stored_types>(to, [&]<class To>(To) {
      convert_typed(static_cast<const From*>(values), count, static_cast<To*>(out));
    });
  });
}

void fill(Complex<double> value, Index count, DType dtype, void* out) {
  dispatch<stored_types>(dtype,
                         [&]<class T>(T) { std::fill_n(static_cast<T*>(out), count, convert<T>(value)); });
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
