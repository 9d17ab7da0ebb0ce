// Several real or complex numbers in one register, with the arithmetic of one. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using detail::multiply_add;

inline constexpr bool has_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

/// How many fill a register.
template <class T>
inline constexpr int widest = has_vectors ? HWY_MAX_BYTES / sizeof(T) : 1;

/// Complex numbers lie as in memory, with each real part before its imaginary one.
template <class T, int N>
struct Packet {
  using Real = RealPart<T>;
  using Tag = hn::FixedTag<Real, N * sizeof(T) / sizeof(Real)>;
  using Vector = hn::Vec<Tag>;
  Vector parts;

  static Packet zero() { return {hn::Zero(Tag())}; }
  static Packet load(const T* from) { return {hn::LoadU(Tag(), reinterpret_cast<const Real*>(from))}; }
  static Packet of(T value) {
    return {hn::OddEven(all(ComplexLike<T> ? imag_part(value) : real_part(value)), all(real_part(value)))};
  }
  void store(T* to) const { hn::StoreU(parts, Tag(), reinterpret_cast<Real*>(to)); }

  /// From address_of(0) on. Single loads take 0.4 of the time of a gather instruction on Zen 5.
  template <class AddressOf>
  static Packet gather(AddressOf address_of) {
    return {gather_from(Tag(), address_of, 0)};
  }

  /// Keeps each real number whose bit is set, and makes the others 0.
  Packet only(std::uint32_t bits) const {
    const std::uint8_t bytes[8] = {static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(bits >> 8)};
    return {hn::IfThenElseZero(hn::LoadMaskBits(Tag(), bytes), parts)};
  }

  Packet plus(Packet other) const { return {hn::Add(parts, other.parts)}; }

  /// As multiply_add(a, b, *this).
  template <class A>
  Packet plus_times(A a, Packet b) const {
    const Vector sum = hn::Add(parts, hn::Mul(all(real_part(a)), b.parts));
    if constexpr (ComplexLike<A>) {
      return {hn::Add(sum, hn::Mul(all(a.im), b.times_i()))};
    } else {
      return {sum};
    }
  }

  /// As scaled(weight, *this).
  Packet scaled_by(T weight) const {
    if (imag_part(weight) == 0) return {hn::Mul(all(real_part(weight)), parts)};
    return scaled_by(of(weight));
  }

  Packet scaled_by(Packet weights) const {
    if constexpr (ComplexLike<T>) {
      const Vector by_real = hn::Mul(hn::DupEven(weights.parts), parts);
      const Vector imaginary = hn::DupEven(hn::Reverse2(Tag(), weights.parts));
      return {hn::IfThenElse(hn::Eq(imaginary, all(0)), by_real,
                             hn::Add(by_real, hn::Mul(imaginary, times_i())))};
    } else {
      return {hn::Mul(weights.parts, parts)};
    }
  }

 private:
  template <class Part, class AddressOf>
  static auto gather_from(Part tag, AddressOf address_of, int first) {
    constexpr int half = hn::MaxLanes(Part()) / 2;
    if constexpr (half == 0) {
      return hn::LoadU(tag, address_of(first));
    } else {
      return Combine(tag, gather_from(hn::Half<Part>(), address_of, first + half),
                     gather_from(hn::Half<Part>(), address_of, first));
    }
  }

  static Vector all(Real value) { return hn::Set(Tag(), value); }
  Vector times_i() const { return hn::Xor(hn::Reverse2(Tag(), parts), hn::OddEven(all(0), all(-Real{0}))); }
};

/// One number, for the end of a run and for processors without vectors.
template <class T>
struct Packet<T, 1> {
  T value;

  static Packet zero() { return {T{}}; }
  static Packet load(const T* from) { return {*from}; }
  static Packet of(T given) { return {given}; }
  template <class AddressOf>
  static Packet gather(AddressOf address_of) {
    return {*address_of(0)};
  }
  Packet only(std::uint32_t bits) const { return {(bits & 1U) != 0 ? value : T{}}; }
  void store(T* to) const { *to = value; }
  Packet plus(Packet other) const { return {value + other.value}; }
  template <class A>
  Packet plus_times(A a, Packet b) const {
    return {multiply_add(a, b.value, value)};
  }
  Packet scaled_by(T weight) const { return {scaled(weight, value)}; }
  Packet scaled_by(Packet weight) const { return scaled_by(weight.value); }
};

/// `Count` packets of `Width` numbers, which stay in registers.
template <class T, int Width, int Count>
struct Strip {
  using Part = Packet<T, Width>;
  static constexpr Index size = Index{Width} * Count;
  Part parts[Count];

  /// Calls f(part, its offset) for each part.
  template <class F>
  void each(F f) {
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) f(parts[k], Index{k} * Width);
  }
  void fill(Part value) {
    each([&](Part& part, Index /*offset*/) { part = value; });
  }
  template <class A>
  void add_times(A a, const T* from) {
    each([&](Part& part, Index offset) { part = part.plus_times(a, Part::load(from + offset)); });
  }
  void store(T* to) {
    each([&](Part& part, Index offset) { part.store(to + offset); });
  }
};

/// Covers [first, end) with strips from the widest down, and calls f(strip, where it starts) for each.
/// Without `AllWidths`, what doesn't fill a register goes number by number.
template <class T, bool AllWidths, int Width = widest<T>, int Count = 4, class F>
void cover_with_strips(Index first, Index end, const F& f) {
  using Own = Strip<T, Width, Count>;
  for (; first + Own::size <= end; first += Own::size) f(Own{}, first);
  if (first == end) return;
  if constexpr (Count > 1) {
    cover_with_strips<T, AllWidths, Width, AllWidths ? Count / 2 : 1>(first, end, f);
  } else if constexpr (Width > 1) {
    cover_with_strips<T, AllWidths, AllWidths ? Width / 2 : 1, 1>(first, end, f);
  }
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
