#include "formats/kept_transpose.hpp"

#include <set>

#include "device/recording.hpp"
#include "formats/packed_values.hpp"

namespace lacuna::detail {
namespace {

class KeptTranspose final : public Cache {
 public:
  PackedValuesPtr copy() const {
    const std::scoped_lock lock(mutex_);
    return copy_;
  }

  void keep(PackedValuesPtr copy) {
    const std::scoped_lock lock(mutex_);
    copy_ = std::move(copy);
  }

  /// Notes a use, and tells whether there has been one like it.
  bool is_repeat(Index version, std::uint64_t statement) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(version_, version) != version) statements_.clear();
    return !statements_.insert(statement).second;
  }

  void evict() const override {
    const std::scoped_lock lock(mutex_);
    copy_.reset();
    statements_.clear();
  }

 private:
  mutable std::mutex mutex_;
  mutable PackedValuesPtr copy_;
  mutable std::set<std::uint64_t> statements_;
  Index version_ = -1;
};

/// With the values' version. It is null if they may change unseen.
std::pair<std::shared_ptr<KeptTranspose>, Index> transpose_cache_of(const SparseState& matrix) {
  if (!matrix.history || matrix.is_view || matrix.values->rows == 0) return {};
  MatrixHistory& history = *matrix.history;
  const std::scoped_lock lock(history.mutex);
  if (history.changes_unseen) return {};
  if (!history.kept_transpose) history.kept_transpose = std::make_shared<KeptTranspose>();
  return {std::static_pointer_cast<KeptTranspose>(history.kept_transpose), history.version};
}

}  // namespace

BufferPtr kept_transpose(Device& device, const SparseState& matrix, std::uint64_t statement) {
  const Recording* capture = device.recording();
  const auto [cache, version] = transpose_cache_of(matrix);
  if (!cache || &matrix.values->buffer->device() != &device || (capture != nullptr && capture->is_foreign()))
    return nullptr;
  PackedValuesPtr copy = cache->copy();
  if (!copy) {
    if (capture != nullptr || !cache->is_repeat(version, statement)) return nullptr;
    copy = std::make_shared<PackedValues>(matrix, true);
    copy->values = device.allocate(matrix.values->rows, size_of(matrix.dtype()));
    cache->keep(copy);
    device.add_cache(cache);
  }
  refresh_copy(device, *matrix.history, copy);
  return copy->values;
}

bool has_current_transpose(const SparseState& matrix) {
  const auto [cache, version] = transpose_cache_of(matrix);
  const PackedValuesPtr copy = cache ? cache->copy() : nullptr;
  return copy && copy->version == version;
}

}  // namespace lacuna::detail
