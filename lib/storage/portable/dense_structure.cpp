#include "storage/dense_structure.hpp"

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

using Wide = Complex<double>;

/// These only move values, or multiply once, so the widest type serves all.
template <class F>
struct StoreElement {
  Extent extent;
  Strided out;
  DType dtype;
  F value_at;

  LACUNA_HD void operator()(Index i) const { store_as(out, dtype, extent.at(i), value_at(extent.at(i))); }
};

template <class F>
void fill_elements(Device& device, const DenseState& out, F value_at) {
  const Extent extent{out.rows, out.cols, out.layout == Layout::col_major};
  for_each(device, extent.size(), StoreElement<F>{extent, strided(out), out.dtype, value_at});
}

}  // namespace

void copy_diagonal(Device& device, const DenseState& out, const Lookup& source, Index k) {
  fill_elements(device, out, [=] LACUNA_HD(Position at) {
    return source.at<Wide>({at.row - lesser<Index>(k, 0), at.row + greater<Index>(k, 0)});
  });
}

void copy_band(Device& device, const DenseState& out, const Lookup& source, Band band) {
  fill_elements(device, out, [=] LACUNA_HD(Position at) {
    return band.has(at.row, at.col) ? source.at<Wide>(at) : Wide{};
  });
}

void dense_kron(Device& device, const DenseState& out, const Lookup& left, const Lookup& right,
                Index right_rows, Index right_cols) {
  fill_elements(device, out, [=] LACUNA_HD(Position at) {
    return scaled(left.at<Wide>({at.row / right_rows, at.col / right_cols}),
                  right.at<Wide>({at.row % right_rows, at.col % right_cols}));
  });
}

}  // namespace lacuna::detail
