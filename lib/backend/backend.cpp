#include "backend/backend.hpp"

#include "storage/symbolic.hpp"

namespace lacuna::detail {

Backend::~Backend() { forget_symbolic(*device_); }

}  // namespace lacuna::detail
