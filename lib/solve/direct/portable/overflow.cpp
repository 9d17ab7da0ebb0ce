#include "solve/direct/overflow.hpp"

#include "device/deferred_error.hpp"
#include "device/for_each.hpp"
#include "solve/system/wide_values.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

void signal_unless_finite(Device& device, const DenseState& x, Signal signal) {
  const WideValues values(x);
  for_each(device, x.rows, [=] LACUNA_HD(Index i) {
    if (!std::isfinite(values[i].re) || !std::isfinite(values[i].im))
      atomic_write(signal.mailbox, signal.number);
  });
}

}  // namespace

void report_later_unless_finite(const DensePtr& vector, std::exception_ptr error) {
  Device& device = current_device();
  device.submit([&device, signal = defer_error(device, std::move(error)), x = *vector] {
    signal_unless_finite(device, x, *signal);
  });
}

void report_overflow_later(const DensePtr& solution) {
  report_later_unless_finite(
      solution,
      std::make_exception_ptr(SingularError(
          "solve: in a graph, a substitution gave a NaN or an infinity: the right-hand side has one, "
          "or the triangular matrix is singular to working precision",
          0)));
}

}  // namespace lacuna::detail
