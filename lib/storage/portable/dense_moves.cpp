#include "storage/dense_moves.hpp"

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

template <class T>
void select_elements(Device& device, Extent extent, Strided out, Strided source, SelectionView rows,
                     SelectionView cols) {
  for_each(device, extent.size(), [=] LACUNA_HD(Index i) {
    const Position at = extent.at(i);
    out.element<T>(at) = source.element<T>({rows[at.row], cols[at.col]});
  });
}

template <class T>
void gather_elements(Device& device, T* out, const T* values, const std::uint32_t* sources, Index count) {
  // A thread takes a few elements, whose loads overlap.
  constexpr int batch = 4;
  for_each(device, ceil_div(count, Index{batch} * warp_lanes) * warp_lanes, [=] LACUNA_HD(Index i) {
    const Index first = i / warp_lanes * warp_lanes * batch + i % warp_lanes;
    T loaded[batch];
    LACUNA_UNROLL
    for (Index n = 0; n < batch; ++n) loaded[n] = values[sources[lesser(first + n * warp_lanes, count - 1)]];
    LACUNA_UNROLL
    for (Index n = 0; n < batch; ++n) {
      if (first + n * warp_lanes < count) out[first + n * warp_lanes] = loaded[n];
    }
  });
}

template <class T>
void gather_member_elements(Device& device, T* out, Index count, const T* values,
                            const std::uint32_t* sources, Index each) {
  for_each(device, count, [=] LACUNA_HD(Index i) { out[i] = values[i - i % each + sources[i % each]]; });
}

template <class T>
void transpose_elements(Device& device, BlockIndex index, Index count, T* out, const T* source) {
  for_each(device, count, [=] LACUNA_HD(Index i) {
    const BlockElement element = locate_value(index, i);
    out[i] =
        source[index.first_value(element.block) + element.inner * index.size(element.block) + element.outer];
  });
}

}  // namespace

void select_dense(Device& device, const DenseState& out, const DenseState& source, const Selection& rows,
                  const Selection& cols) {
  const Extent extent{out.rows, out.cols, out.layout == Layout::col_major};
  dispatch<stored_types>(out.dtype, [&]<class T>(T) {
    select_elements<T>(device, extent, strided(out), strided(source), SelectionView(rows),
                       SelectionView(cols));
  });
}

void gather(Device& device, DType dtype, void* out, const void* values, const Array<std::uint32_t>& sources) {
  dispatch<stored_types>(dtype, [&]<class T>(T) {
    gather_elements(device, static_cast<T*>(out), static_cast<const T*>(values), sources.data(),
                    sources.size);
  });
}

void gather_members(Device& device, const DenseState& out, const void* values,
                    const Array<std::uint32_t>& sources) {
  dispatch<stored_types>(out.dtype, [&]<class T>(T) {
    gather_member_elements(device, static_cast<T*>(out.data), out.rows, static_cast<const T*>(values),
                           sources.data(), sources.size);
  });
}

void transpose_blocks(Device& device, const BlockShape& shape, const DenseState& out,
                      const DenseState& source) {
  dispatch<stored_types>(out.dtype, [&]<class T>(T) {
    transpose_elements(device, shape.index, shape.values, static_cast<T*>(out.data),
                       static_cast<const T*>(source.data));
  });
}

}  // namespace lacuna::detail
