// The rows' maxima and sums are ordinary reductions, which share long rows among threads.
#include "storage/softmax.hpp"

#include "device/for_each.hpp"
#include "kernels/softmax.hpp"
#include "storage/row_reductions.hpp"

namespace lacuna::detail {
namespace {

/// out = f(the element of `in`, its row's number in `of_rows`), for each stored element.
template <class T, class F>
void map_by_rows(Device& device, CsrView csr, Extent extent, Strided in, const T* of_rows, Strided out, F f) {
  if (csr.offsets.data != nullptr) {
    return for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
      out.element<T>({entry, 0}) = f(in.element<T>({entry, 0}), of_rows[row]);
    });
  }
  for_each(device, extent.size(), [=] LACUNA_HD(Index i) {
    const Position at = extent.at(i);
    out.element<T>(at) = f(in.element<T>(at), of_rows[at.row]);
  });
}

struct Exponentiating {
  template <class T>
  LACUNA_HD T operator()(T score, T largest) const {
    return softmax_weight(score, largest);
  }
};

struct Normalising {
  template <class T>
  LACUNA_HD T operator()(T weight, T total) const {
    return weight / softmax_divisor(total);
  }
};

}  // namespace

Task softmax_of_rows(Device& device, const Lookup& scores, Extents extents, const DenseState& out) {
  if (out.rows * out.cols == 0) return {};
  const DensePtr of_rows = dense_shape(out.dtype, extents.rows, 1);
  allocate(device, *of_rows);
  const Task maxima =
      reduce_each_row(device, {{RowReduction::Of::max, true}, scores, extents.cols}, *of_rows);
  const Task sums = reduce_each_row(
      device, {{RowReduction::Of::sum}, {scores.csr, strided(out), out.dtype}, extents.cols}, *of_rows);
  const Extent extent{out.rows, out.cols, out.layout == Layout::col_major};
  return [=, &device] {
    dispatch<real_types>(out.dtype, [&]<class T>(T) {
      const auto* numbers = static_cast<const T*>(of_rows->data);
      maxima();
      map_by_rows(device, scores.csr, extent, scores.values, numbers, strided(out), Exponentiating{});
      sums();
      map_by_rows(device, scores.csr, extent, strided(out), numbers, strided(out), Normalising{});
    });
  };
}

}  // namespace lacuna::detail
