#include "lacuna/front/semiring.hpp"

#include <array>

namespace lacuna::detail {

SemiringPtr builtin_semiring(BuiltinRing which) {
  static const std::array<CompiledSemiring, 5> rings{{{BuiltinRing::min_plus},
                                                      {BuiltinRing::max_plus},
                                                      {BuiltinRing::max_times},
                                                      {BuiltinRing::max_min},
                                                      {BuiltinRing::or_and}}};
  return {SemiringPtr(),
          &rings.at(static_cast<std::size_t>(which))};  // It owns nothing, so it allocates nothing.
}

}  // namespace lacuna::detail
