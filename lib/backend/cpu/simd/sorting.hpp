// Puts the columns of one row in order. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

/// A key's place is the number of smaller ones. Counting them has no branch to mispredict, and so is faster
/// than std::sort up to a few hundred keys.
void sort_distinct(const std::int32_t* keys, Index count, std::int32_t* out) {
  constexpr Index width = widest<std::int32_t>;
  constexpr Index most = 32 * width;
  if (const bool is_sorted = count > width && std::is_sorted(keys, keys + count); is_sorted || count > most) {
    if (out != keys) std::copy_n(keys, count, out);
    if (!is_sorted) std::sort(out, out + count);
    return;
  }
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
    for (Index k = 0; k < lesser(width, count - first); ++k) out[places[k]] = given[first + k];
  }
}

Index find_marked(const std::int32_t* marks, Index first, Index end, std::int32_t mark,
                  std::span<std::int32_t> room) {
  constexpr Index width = widest<std::int32_t>;
  const hn::FixedTag<std::int32_t, width> tag;
  Index found = 0;
  const auto look_at = [&](Index col) {
    if (found < std::ssize(room)) room[found] = static_cast<std::int32_t>(col);
    found += Index{marks[col] == mark};
  };
  for (; first + width <= end; first += width) {
    const auto is_marked = hn::Eq(hn::LoadU(tag, marks + first), hn::Set(tag, mark));
    if (hn::AllFalse(tag, is_marked)) continue;
    if (found + width <= std::ssize(room)) {
      found += hn::CompressStore(hn::Iota(tag, static_cast<std::int32_t>(first)), is_marked, tag,
                                 room.data() + found);
    } else if (found >= std::ssize(room)) {
      found += hn::CountTrue(tag, is_marked);
    } else {
      for (Index k = 0; k < width; ++k) look_at(first + k);
    }
  }
  for (; first < end; ++first) look_at(first);
  return found;
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
