#include "device/deferred_error.hpp"

#include "device/atomics.hpp"

namespace lacuna::detail {
namespace {

struct DeferredError {
  std::weak_ptr<Device> device;
  const Device* address;
  std::shared_ptr<const Signal> signal;
  std::exception_ptr error;
};

struct DeferredErrors {
  std::mutex mutex;
  std::vector<DeferredError> list;
  Index made = 0;
};

// Lets a program without deferred errors skip the lock, and never create the list.
std::atomic<bool> has_deferred_errors = false;

/// Never destroyed, since a wait may come after the end of main().
DeferredErrors& deferred_errors() {
  static auto& errors = *new DeferredErrors;
  return errors;
}

}  // namespace

std::shared_ptr<const Signal> defer_error(Device& device, std::exception_ptr error) {
  DeferredErrors& errors = deferred_errors();
  Index* mailboxes = device.mailboxes();
  const std::scoped_lock lock(errors.mutex);
  // Packed copies use positive numbers, from the first mailbox up. So these use negative ones, from the last
  // down.
  const Index number = ++errors.made;
  auto signal = std::make_shared<const Signal>(
      Signal{mailboxes + (Device::mailbox_count - 1 - number % Device::mailbox_count), -number});
  errors.list.push_back({device.weak_from_this(), &device, signal, std::move(error)});
  has_deferred_errors = true;
  return signal;
}

void throw_deferred_error(const Device& device) {
  if (!has_deferred_errors) return;
  DeferredErrors& errors = deferred_errors();
  const std::scoped_lock lock(errors.mutex);
  std::exception_ptr raised;
  std::erase_if(errors.list, [&](const DeferredError& entry) {
    if (entry.device.expired()) return true;
    if (entry.address != &device) return false;
    if (atomic_read(entry.signal->mailbox) == entry.signal->number) {
      atomic_write(entry.signal->mailbox, Index{0});
      raised = entry.error;
    }
    return entry.signal.use_count() == 1;
  });
  has_deferred_errors = !errors.list.empty();
  if (raised) std::rethrow_exception(raised);
}

}  // namespace lacuna::detail
