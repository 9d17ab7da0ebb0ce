#pragma once

#include <functional>

// Destroying a vendor's handle waits for the whole GPU, which ruins any capture on it.
namespace lacuna::detail {

/// Runs it now, or at the first statement after all captures that Lacuna knows of have ended.
void after_captures(std::function<void()> destruction) noexcept;
void run_delayed_destructions() noexcept;

void note_capture_start() noexcept;
void note_capture_end() noexcept;

}  // namespace lacuna::detail
