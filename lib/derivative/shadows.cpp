#include "derivative/shadows.hpp"

namespace lacuna::detail::derivative {

Shadows::Shadow Shadows::allocated(const Region& region, bool is_wide) {
  // A region may begin with the imaginary part of a number.
  const bool is_whole = !region.borrowed;
  const Index offset = is_whole ? 0 : static_cast<Index>(reinterpret_cast<std::uintptr_t>(region.first) % 16);
  const QueueLock lock(current_device());
  const BufferPtr buffer = current_device().allocate(offset + (region.end - region.first), is_wide ? 2 : 1);
  return {buffer, static_cast<char*>(buffer->data()) + (is_wide ? 2 : 1) * offset, region.first, false,
          is_wide};
}

DensePtr Shadows::view_in(const Shadow& shadow, const Placed& place) {
  char* data = shadow.data + (shadow.is_wide ? 2 : 1) * (place.address - shadow.first);
  return std::make_shared<DenseState>(
      DenseState{shadow.buffer, data, place.rows, place.cols, place.row_stride, place.col_stride,
                 shadow.is_wide ? DType::f32 : place.dtype, place.layout, true});
}

std::optional<AnyExpression> Shadows::find(const AnyExpression& container) const {
  const Placed& place = place_of(container);
  const auto known = place.region ? by_region_.find(&place.region->root()) : by_region_.end();
  if (known == by_region_.end()) return std::nullopt;
  return around(view_in(known->second, place), container);
}

AnyExpression Shadows::writable(const AnyExpression& container) {
  const Placed& place = place_of(container);
  const Region& region = place.region->root();
  const bool is_wide = is_half(place.dtype);
  auto known = by_region_.find(&region);
  if (known == by_region_.end()) {
    known = by_region_.emplace(&region, allocated(region, is_wide)).first;
    const QueueLock lock(current_device());
    current_device().fill_bytes(known->second.data, 0, (is_wide ? 2 : 1) * (region.end - region.first));
  } else if (Shadow& shadow = known->second; shadow.is_borrowed || shadow.is_wide != is_wide) {
    // It is copied as real numbers, since views of either type may follow.
    const DType dtype = is_complex(place.dtype) ? real_of(place.dtype) : place.dtype;
    Placed whole{{nullptr, nullptr, (region.end - region.first) / size_of(dtype), 1, 1, 1, dtype},
                 region.first,
                 nullptr};
    const Shadow own = allocated(region, is_wide);
    assign_to(view_in(own, whole), AnyVector(view_in(shadow, whole)));
    shadow = own;
  }
  return around(view_in(known->second, place), container);
}

void Shadows::add(const AnyExpression& container, const AnyExpression& gradient) {
  const Placed& place = place_of(container);
  const Region& region = place.region->root();
  const bool is_first = !by_region_.contains(&region) && place.covers_region();
  if (is_first) by_region_.emplace(&region, allocated(region));
  AnyExpression shadow = is_first ? *find(container) : writable(container);
  if (has_pattern(container.kind())) shadow = {Kind::vector, values_in(shadow)};
  assign_container(shadow, is_first ? gradient : shadow + gradient);
}

DensePtr Shadows::to_be_filled(const AnyExpression& container) {
  const Placed& place = place_of(container);
  const Region& region = place.region->root();
  if (by_region_.contains(&region) || !place.covers_region() || !is_packed(place, Layout::row_major))
    return nullptr;
  return view_in(by_region_.emplace(&region, allocated(region)).first->second, place);
}

void Shadows::seed(const AnyExpression& container, const AnyExpression& gradient) {
  const Placed& place = place_of(container);
  if (!place.region) return;
  const DenseState& given = *values_in(gradient);
  const Region& region = place.region->root();
  if (by_region_.contains(&region) || !place.covers_region() || given.dtype != place.dtype ||
      !is_packed(given, Layout::row_major) || !is_packed(place, Layout::row_major))
    return add(container, gradient);
  by_region_.emplace(&region, Shadow{given.buffer, static_cast<char*>(given.data), region.first, true});
}

std::optional<AnyExpression> Shadows::take(const AnyExpression& container) {
  std::optional<AnyExpression> gradient = find(container);
  if (!gradient) return gradient;
  if (const Placed& place = place_of(container); place.is_new && place.covers_region()) {
    by_region_.erase(&place.region->root());
    return gradient;
  }
  gradient = copied(*gradient);
  fill_dense(values_in(writable(container)), 0);
  return gradient;
}

std::optional<AnyExpression> Shadows::result(const AnyExpression& container) const {
  std::optional<AnyExpression> gradient = find(container);
  if (!gradient) return gradient;
  const Shadow& shadow = by_region_.at(&place_of(container).region->root());
  return shadow.is_borrowed || shadow.is_wide ? copied(cast(*gradient, container.dtype())) : gradient;
}

}  // namespace lacuna::detail::derivative
