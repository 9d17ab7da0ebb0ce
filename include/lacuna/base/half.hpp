#pragma once

#include <cstring>
#include <limits>
#include <type_traits>

#include "lacuna/base/config.hpp"

// The types of 16 bits. The toolkit's own need its headers, and compilers' own aren't on every platform.
namespace lacuna {
namespace detail {

template <class To, class From>
LACUNA_INLINE To with_same_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

/// Rounds to the neighbour whose last bit is set, so that rounding again gives what rounding once would.
LACUNA_INLINE float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const bool is_beyond = value > 0 ? nearest > value : nearest < value;
  const bool is_inexact = nearest > value || nearest < value;
  return with_same_bits<float>((with_same_bits<std::uint32_t>(nearest) - (is_beyond ? 1U : 0U)) |
                               (is_inexact ? 1U : 0U));
}

/// It converts to float, which all arithmetic uses, and from any real number, to the nearest and then to the
/// even.
template <int ExponentBits>
class Float16 {
 public:
  Float16() = default;

  template <class N>
  requires std::is_convertible_v<const N&, float> LACUNA_HD Float16(const N& value)
      : bits_(packed(std::is_same_v<N, float> ? static_cast<float>(value)
                                              : rounded_to_odd(static_cast<double>(value)))) {}

  LACUNA_HD operator float() const {
    if constexpr (ExponentBits == 8) return with_same_bits<float>(std::uint32_t{bits_} << 16);
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits_));
    return value;
#else
    const std::uint32_t size = bits_ & 0x7fffU;
    const auto subnormal =
        with_same_bits<std::uint32_t>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
    const std::uint32_t normal = (size << 13) + (size >= 0x7c00 ? 0x70000000U : 0x38000000U);
    return with_same_bits<float>((bits_ & 0x8000U) << 16 | (size < 0x400 ? subnormal : normal));
#endif
  }

 private:
  friend struct std::numeric_limits<Float16>;

  LACUNA_INLINE static std::uint16_t packed(float value) {
    const auto bits = with_same_bits<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7fffffffU;
    const bool is_nan = size > 0x7f800000U;
    if constexpr (ExponentBits == 8)
      return static_cast<std::uint16_t>(is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#ifdef __CUDA_ARCH__
    std::uint16_t result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(value));
    return result;
#else
    // Floats near 0.5 are as far apart as the subnormal numbers, so adding that rounds.
    const std::uint32_t subnormal =
        with_same_bits<std::uint32_t>(with_same_bits<float>(size) + 0.5F) - 0x3f000000U;
    const std::uint32_t normal = lesser((size - 0x38000000U + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00U);
    return static_cast<std::uint16_t>((bits >> 16 & 0x8000) | (is_nan               ? 0x7e00
                                                               : size < 0x38800000U ? subnormal
                                                                                    : normal));
#endif
  }

  std::uint16_t bits_;
};

}  // namespace detail

/// IEEE's binary16: about 3 digits, up to 65,504. It has the bits of CUDA's __half.
using Half = detail::Float16<5>;

/// About 2 digits, with the range of float. It has the bits of CUDA's __nv_bfloat16.
using BFloat16 = detail::Float16<8>;

}  // namespace lacuna

/// Without it, generic code would get 0 for every limit.
template <int ExponentBits>  // NOLINTNEXTLINE(bugprone-std-namespace-modification): the type is our own.
struct std::numeric_limits<lacuna::detail::Float16<ExponentBits>> : std::numeric_limits<float> {
  using T = lacuna::detail::Float16<ExponentBits>;

  static constexpr bool is_iec559 = ExponentBits == 5;
  static constexpr int digits = 16 - ExponentBits;
  static constexpr int digits10 = ExponentBits == 5 ? 3 : 2;
  static constexpr int max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (ExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = ExponentBits == 5 ? 4 : 38;
  static constexpr int min_exponent10 = ExponentBits == 5 ? -4 : -37;

  LACUNA_HD static constexpr T min() noexcept { return from(1, 0); }
  LACUNA_HD static constexpr T max() noexcept { return from(2 * bias + 1, -1); }
  LACUNA_HD static constexpr T lowest() noexcept { return from(2 * bias + 1, 0x7fff); }
  LACUNA_HD static constexpr T epsilon() noexcept { return from(bias + 1 - digits, 0); }
  LACUNA_HD static constexpr T round_error() noexcept { return from(bias - 1, 0); }
  LACUNA_HD static constexpr T infinity() noexcept { return from(2 * bias + 1, 0); }
  LACUNA_HD static constexpr T quiet_NaN() noexcept { return from(2 * bias + 1, 1 << (digits - 2)); }
  LACUNA_HD static constexpr T signaling_NaN() noexcept { return from(2 * bias + 1, 1); }
  LACUNA_HD static constexpr T denorm_min() noexcept { return from(0, 1); }

 private:
  static constexpr int bias = max_exponent - 1;

  LACUNA_HD static constexpr T from(int exponent, int added_bits) {
    T value{};
    value.bits_ = static_cast<std::uint16_t>((exponent << (digits - 1)) + added_bits);
    return value;
  }
};
