#pragma once

#include <memory>
#include <mutex>

#include "device/deferred_error.hpp"
#include "lacuna/storage/sparse_state.hpp"

namespace lacuna::detail {

/// What the user asked for through optimize() and set_format().
struct FormatPolicy {
  Format format = Format::automatic;
  bool fixed = false;
};

/// The state that a sparse matrix keeps between uses. Whatever is derived from its values records their
/// version, and is stale once the version has changed.
struct MatrixHistory : std::enable_shared_from_this<MatrixHistory> {
  explicit MatrixHistory(FormatPolicy given = {}) : policy(given) {}

  /// The history for storage that replaces this matrix's. It keeps only the policy.
  std::shared_ptr<MatrixHistory> successor() const;
  void values_changed(Device& device);

  mutable std::mutex mutex;
  FormatPolicy policy;
  Index version = 0;
  bool changes_unseen = false;  // A foreign graph or kernel writes the values, so no copy can be trusted.
  Index captured_version = 0;   // Counts writes that were captured, not run.

  /// The formats layer's copies of the values. It sets both once, and then finds them without a lock.
  std::atomic<Cache*> copies{nullptr};
  std::unique_ptr<Cache> owned_copies;

  std::shared_ptr<Cache> last_solver;  // What solve(A, b) set up.
  std::shared_ptr<Cache> kept_transpose;
  std::shared_ptr<const Signal> missing_entry;  // For a writable device_view().
};

}  // namespace lacuna::detail
