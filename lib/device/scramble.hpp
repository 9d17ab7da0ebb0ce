#pragma once

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// SplitMix64's finaliser: a random number for each key, and different ones for different keys.
LACUNA_INLINE std::uint64_t scramble(std::uint64_t key) {
  key = (key + 1) * 0x9e3779b97f4a7c15ULL;
  key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ULL;
  key = (key ^ key >> 27) * 0x94d049bb133111ebULL;
  return key ^ key >> 31;
}

}  // namespace lacuna::detail
