#pragma once

#include "device/scramble.hpp"
#include "lacuna/base/payloads.hpp"
#include "lacuna/kernels/operands.hpp"

namespace lacuna::detail {

/// A Generator, for kernels.
struct GeneratedElements {
  using Wide = Complex<double>;

  GeneratedElements(const Generator& generator, DType type)
      : of(generator.of),
        dtype(type),
        extents(generator.extents),
        stream(scramble(generator.seed)),
        first{generator.first.real(), generator.first.imag()},
        last{generator.last.real(), generator.last.imag()} {
    const auto gaps = static_cast<double>(greater<Index>(extents.rows - 1, 1));
    step = {last.re / gaps - first.re / gaps, last.im / gaps - first.im / gaps};
  }

  /// The element in double precision. The caller rounds it to `dtype`.
  LACUNA_INLINE Wide operator()(Position at) const {
    if (of == Generator::Of::linspace)
      return at.row > 0 && at.row == extents.rows - 1 ? last : first + static_cast<double>(at.row) * step;
    const auto position = static_cast<std::uint64_t>(at.row * extents.cols + at.col);
    const std::uint64_t one = scramble(stream + 2 * position);
    const std::uint64_t other = scramble(stream + 2 * position + 1);
    return of == Generator::Of::uniform ? Wide{uniform(one, dtype), uniform(other, dtype)}
                                        : normal(one, other);
  }

  Generator::Of of;
  DType dtype;
  Extents extents;
  std::uint64_t stream;
  Wide first;
  Wide last;
  Wide step{};

 private:
  /// In [0, 1), with no more bits than the type holds, so that none rounds to 1.
  LACUNA_INLINE static double uniform(std::uint64_t bits, DType type) {
    return has_single_precision(type) ? static_cast<double>(bits >> 40) * 0x1p-24
                                      : static_cast<double>(bits >> 11) * 0x1p-53;
  }

  /// The Box-Muller transform. The two parts of a complex number share a variance of 1.
  LACUNA_INLINE Wide normal(std::uint64_t one, std::uint64_t other) const {
    const double radius = std::sqrt((is_complex(dtype) ? -1 : -2) * std::log(1 - uniform(one, DType::f64)));
    const double angle = 6.283185307179586 * uniform(other, DType::f64);
    return {radius * std::cos(angle), radius * std::sin(angle)};
  }
};

}  // namespace lacuna::detail
