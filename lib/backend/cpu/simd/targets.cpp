// Highway includes this file once for each instruction set. The headers of kernels beside it are written for
// that, and so have no guards.
#include <algorithm>
#include <array>

#include "backend/any_function.hpp"
#include "backend/cpu/csr_product.hpp"
#include "backend/cpu/prefetch.hpp"
#include "backend/cpu/simd/kernels.hpp"

// Each further set would add to the build's time, and packets can't hold vectors of unknown length.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/targets.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include "backend/cpu/simd/packets.hpp"
#include "backend/cpu/simd/functions.hpp"
#include "backend/cpu/simd/sums.hpp"
#include "backend/cpu/simd/sorting.hpp"
#include "backend/cpu/simd/spmm.hpp"
#include "backend/cpu/simd/spmv.hpp"
// clang-format on

namespace lacuna::detail::HWY_NAMESPACE {

const SimdKernels* kernels() {
  static const SimdKernels table{hwy::TargetName(HWY_TARGET),
                                 weighted_sum,
                                 apply,
                                 convert_run,
                                 fill,
                                 reduce,
                                 spmv,
                                 spmm,
                                 sampled,
                                 sort_distinct,
                                 find_marked};
  return &table;
}

}  // namespace lacuna::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::detail {

HWY_EXPORT(kernels);

const SimdKernels& simd() { return *HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace lacuna::detail
#endif
