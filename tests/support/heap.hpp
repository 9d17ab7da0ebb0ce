#pragma once

#include <functional>

namespace test {

/// How often this thread calls operator new during `work`.
long heap_allocations_in(const std::function<void()>& work);

}  // namespace test
