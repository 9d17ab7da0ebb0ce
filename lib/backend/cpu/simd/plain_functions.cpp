#include "backend/any_function.hpp"
#include "backend/cpu/simd/kernels.hpp"

namespace lacuna::detail {

void apply_plainly(Op function, DType dtype, const void* const operands[3], Index count, void* out) {
  dispatch(dtype, [&]<class T>(T) {
    const auto* a = static_cast<const T*>(operands[0]);
    const auto* b = static_cast<const T*>(operands[1]);
    const auto* c = static_cast<const T*>(operands[2]);
    with_function(function, [&](auto known) {
      for (Index i = 0; i < count; ++i)
        static_cast<T*>(out)[i] = call_function<decltype(known)::value>(a[i], b[i], c[i]);
    });
  });
}

}  // namespace lacuna::detail
