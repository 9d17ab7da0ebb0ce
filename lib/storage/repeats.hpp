#pragma once

#include "lacuna/kernels/functions.hpp"

namespace lacuna::detail {

/// An index may be repeated millions of times, and a running sum in single precision would then lose most of
/// its digits.
template <class T>
LACUNA_INLINE auto in_double(T value) {
  return convert<NativeFor<widened(dtype_of<T>)>>(value);
}

}  // namespace lacuna::detail
