#include "solve/system/probe_vector.hpp"

#include "device/for_each.hpp"

namespace lacuna::detail {

AnyVector probe_vector(Index size, std::uint64_t seed) {
  const AnyVector vector = unset_doubles(size);
  double* probe = doubles_of(vector);
  for_each(current_device(), size, [=] LACUNA_HD(Index i) {
    std::uint64_t bits = (static_cast<std::uint64_t>(i) * 2 + seed + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9U;
    probe[i] = (0.5 + static_cast<double>(bits >> 11) * 0x1p-53) * ((bits >> 10 & 1) != 0 ? 1 : -1);
  });
  return vector;
}

}  // namespace lacuna::detail
