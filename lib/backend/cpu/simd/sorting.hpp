// Sorts the columns of one row. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

/// A key's place is the number of smaller ones. Counting them has no branch to mispredict, and so is faster
/// than std::sort up to a few hundred keys.
void sort_distinct(std::int32_t* keys, Index count) {
  constexpr Index width = widest<std::int32_t>;
  constexpr Index most = 32 * width;
  if (count > most) return std::sort(keys, keys + count);
  const hn::FixedTag<std::int32_t, width> tag;
  std::int32_t given[most + width];
  std::int32_t places[width];
  std::copy_n(keys, count, given);
  std::fill_n(given + count, width, 0);
  for (Index first = 0; first < count; first += width) {
    const auto own = hn::LoadU(tag, given + first);
    auto smaller_ones = hn::Zero(tag);
    for (Index k = 0; k < count; ++k)
      smaller_ones = hn::Sub(smaller_ones, hn::VecFromMask(tag, hn::Lt(hn::Set(tag, given[k]), own)));
    hn::StoreU(smaller_ones, tag, places);
    for (Index k = 0; k < lesser(width, count - first); ++k) keys[places[k]] = given[first + k];
  }
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
