#pragma once

#include <exception>

#include "device/device.hpp"

// Errors that a kernel finds where nobody can wait for it, as in a graph. The next wait throws them.
namespace lacuna::detail {

/// A kernel raises the error by writing the number to the mailbox.
struct Signal {
  Index* mailbox;
  Index number;
};

/// The error can be raised, any number of times, while the result lives.
std::shared_ptr<const Signal> defer_error(Device& device, std::exception_ptr error);

template <class E>
std::shared_ptr<const Signal> defer_error(Device& device, const E& error) {
  return defer_error(device, std::make_exception_ptr(error));
}

/// For a device that has finished its work.
void throw_deferred_error(const Device& device);

}  // namespace lacuna::detail
