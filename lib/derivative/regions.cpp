#include "derivative/regions.hpp"

namespace lacuna::detail::derivative {
namespace {

bool has_no_memory(const DenseState& array) { return !array.buffer || array.rows * array.cols == 0; }

Region region_around(const DenseState& array) {
  if (const Index bytes = array.buffer->owned_bytes(); bytes > 0) {
    const auto* first = static_cast<const char*>(array.buffer->data());
    return {first, first + bytes, array.buffer};
  }
  const Index down = (array.rows - 1) * array.row_stride;
  const Index across = (array.cols - 1) * array.col_stride;
  const auto at = [&](Index element) {
    return static_cast<const char*>(array.data) + element * size_of(array.dtype);
  };
  return {at(lesser<Index>(down, 0) + lesser<Index>(across, 0)),
          at(greater<Index>(down, 0) + greater<Index>(across, 0) + 1), array.buffer, array.buffer};
}

}  // namespace

bool Placed::covers_region() const {
  const Region& whole = region->root();
  return address == whole.first && rows * cols * size_of(dtype) == whole.end - whole.first &&
         (is_packed(*this, Layout::row_major) || is_packed(*this, Layout::col_major));
}

RegionPtr Regions::find(const DenseState& array) {
  if (has_no_memory(array) || by_start_.empty()) return nullptr;
  Region wanted = region_around(array);
  auto next = by_start_.upper_bound(wanted.first);
  if (next != by_start_.begin() && std::prev(next)->second->end > wanted.first) --next;
  RegionPtr found;
  for (; next != by_start_.end() && next->first < wanted.end; next = by_start_.erase(next)) {
    const RegionPtr& other = next->second;
    if (other->owner.expired()) continue;
    if (found) other->joined_to = found;
    found = found ? found : other;
    found->first = std::min({found->first, other->first, wanted.first});
    found->end = std::max({found->end, other->end, wanted.end});
  }
  if (found) by_start_.emplace(found->first, found);
  return found;
}

RegionPtr Regions::find_or_add(const DenseState& array) {
  RegionPtr region = find(array);
  if (region || has_no_memory(array)) return region;
  region = std::make_shared<Region>(region_around(array));
  return by_start_[region->first] = region;
}

std::shared_ptr<Placed> Regions::written(const DenseState& array, bool is_followed) {
  std::shared_ptr<Placed> result = placed(array, find(array));
  if (result->region && result->covers_region())
    by_start_.erase(std::exchange(result->region, nullptr)->first);
  if (!result->region && is_followed) {
    result->region = find_or_add(array);
    result->is_new = true;
  }
  return result;
}

std::shared_ptr<Placed> Regions::placed(const DenseState& array, RegionPtr region) {
  return std::make_shared<Placed>(Placed{{nullptr, nullptr, array.rows, array.cols, array.row_stride,
                                          array.col_stride, array.dtype, array.layout},
                                         static_cast<const char*>(array.data),
                                         std::move(region)});
}

}  // namespace lacuna::detail::derivative
