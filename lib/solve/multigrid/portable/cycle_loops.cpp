// The steps of a cycle that mix precisions, each as one kernel.
#include "device/for_each.hpp"
#include "solve/multigrid/cycle.hpp"

namespace lacuna::detail {
namespace {

template <class T>
void dense_rows_times(Device& device, const WideOf<T>* matrix, Index size, Index columns, const T* in,
                      T* out) {
  using W = WideOf<T>;
  for_each<warp_lanes>(device, size * columns, [=] LACUNA_HD(Index element) {
    const W* row = matrix + element / columns * size;
    const T* column = in + element % columns;
    const W sum = sum_over_lanes<warp_lanes, W>(0, size, [&](Index k, W part) {
      return multiply_add(row[k], convert<W>(column[k * columns]), part);
    });
    if (is_first_lane<warp_lanes>()) out[element] = convert<T>(sum);
  });
}

template <class From, class To>
void rescale_elements(Device& device, Index count, Index columns, const WideOf<From>* scales, const From* in,
                      const double* size, bool divides, To* out) {
  using W = WideOf<From>;
  for_each(device, count, [=] LACUNA_HD(Index i) {
    const double bounded = greater(*size, 0x1p-1022);
    const W scale = scales[columns == 1 ? i : i / columns];
    const W value = convert<W>(in[i]);
    out[i] = convert<To>(divides ? scale * ((1 / bounded) * value) : bounded * (scale * value));
  });
}

}  // namespace

void apply_coarse_inverse(const DensePtr& inverse, const AnyVector& in, const AnyVector& out) {
  Device& device = current_device();
  device.submit([&device, matrix = inverse, in = in.state(), out = out.state()] {
    dispatch(in->dtype, [&]<class T>(T) {
      dense_rows_times(device, static_cast<const WideOf<T>*>(matrix->data), matrix->rows,
                       in->rows / matrix->rows, static_cast<const T*>(in->data), static_cast<T*>(out->data));
    });
  });
}

void rescale(const AnyVector& scales, const AnyVector& in, const DensePtr& size, bool divides,
             const AnyVector& out) {
  if (in.state()->rows == 0) return;
  Device& device = current_device();
  device.submit([&device, scales = scales.state(), in = *in.state(), size, divides, out = *out.state()] {
    dispatch(in.dtype, [&]<class From>(From) {
      const auto into = [&]<class R>(R) {
        using To = std::conditional_t<ComplexLike<From>, Complex<R>, R>;
        rescale_elements(device, in.rows, in.rows / scales->rows,
                         static_cast<const WideOf<From>*>(scales->data), static_cast<const From*>(in.data),
                         static_cast<const double*>(size->data), divides, static_cast<To*>(out.data));
      };
      real_of(out.dtype) == DType::f32 ? into(float{}) : into(double{});
    });
  });
}

}  // namespace lacuna::detail
