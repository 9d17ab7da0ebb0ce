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

void report_overflow_later(const DensePtr& solution) {
  Device& device = current_device();
  const auto error = defer_error(
      device, SingularError(
                  "solve: in a graph, a substitution gave a NaN or an infinity: the right-hand side has one, "
                  "or the triangular matrix is singular to working precision",
                  0));
  device.submit([&device, error, x = *solution] { signal_unless_finite(device, x, *error); });
}

}  // namespace lacuna::detail
