#include "lacuna/ir/type_rules.hpp"

#include "lacuna/base/errors.hpp"

namespace lacuna::detail {

void refuse_at_run_time(Misuse found) {
#define LACUNA_THROW(name, sentence) \
  if (found == Misuse::name)         \
    throw std::conditional_t<Misuse::name == Misuse::fill_in, FillInError, Error>(sentence);
  LACUNA_MISUSES(LACUNA_THROW)
#undef LACUNA_THROW
}

}  // namespace lacuna::detail
