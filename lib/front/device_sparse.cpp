#include "lacuna/front/device_sparse.hpp"

#include "device/deferred_error.hpp"
#include "lacuna/formats/format.hpp"
#include "run/context_state.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

LentArrays lent_arrays(const SparsePtr& matrix, bool is_written) {
  LentArrays arrays{matrix->pattern ? matrix->pattern->csr : CsrView{}, lent_data(*matrix->values)};
  if (!is_written) return arrays;
  Device& device = current_device();
  if (!matrix->history || !matrix->history->missing_entry) set_format(device, matrix, Format::automatic);
  MatrixHistory& history = *matrix->history;
  history.values_changed(device);
  const std::scoped_lock lock(history.mutex);
  history.changes_unseen = true;
  if (!history.missing_entry)
    history.missing_entry =
        defer_error(device, IndexError("device_view: a kernel added to an entry that the matrix doesn't "
                                       "have; give its pattern every entry first"));
  arrays.mailbox = history.missing_entry->mailbox;
  arrays.number = history.missing_entry->number;
  return arrays;
}

}  // namespace lacuna::detail
