#include "storage/symbolic.hpp"

#include <algorithm>
#include <list>

#include "storage/lists.hpp"

namespace lacuna::detail {
namespace {

/// A cached result. It doesn't keep its operands alive, even if one of them is the result. They evict it when
/// they die.
struct Entry : Cache {
  const Device* device = nullptr;
  SymbolicKey key{};
  std::vector<const Pattern*> operands;
  int result_operand = -1;
  SymbolicResult value;
  Index bytes = 0;

  void evict() const override;
};

using Entries = std::list<std::shared_ptr<const Entry>>;

struct Store {
  std::mutex mutex;
  Entries entries;  // The most recently used first.
};

Store& store() {
  static auto* const kept = new Store;  // Outlives static matrices.
  return *kept;
}

template <class Predicate>
void remove_if(Predicate is_unwanted) noexcept {
  Entries removed;  // They die after the lock is released, since their patterns come back here.
  const std::scoped_lock lock(store().mutex);
  Entries& entries = store().entries;
  for (auto next = entries.begin(); next != entries.end();) {
    const auto entry = next++;
    if (is_unwanted(**entry)) removed.splice(removed.end(), entries, entry);
  }
}

void Entry::evict() const {
  remove_if([&](const Entry& entry) { return &entry == this; });
}

/// Lists are compared later, since that may take the device.
bool may_match(const Entry& entry, const Device& device, const SymbolicKey& key) {
  return entry.device == &device && entry.key.kind == key.kind && entry.key.numbers == key.numbers &&
         std::equal(entry.operands.begin(), entry.operands.end(), key.operands.begin(), key.operands.end(),
                    [](const Pattern* a, const PatternPtr& b) { return a == b.get(); });
}

Index bytes_of(const SymbolicResult& value) {
  Index bytes = 4 * value.sources.size + 2 * value.positions.size + 8 * value.first_positions.size +
                value.pieces.size * Index{sizeof(RowChunk)} + 8 * value.short_positions.size +
                4 * value.run_starts.size + 8 * value.first_run_starts.size;
  if (value.pattern) bytes += 4 * (value.pattern->csr.nnz + value.pattern->csr.rows);
  for (const Mask& mask : value.masks) bytes += 12 * mask.words.size;
  if (value.stretches) bytes += 12 * value.stretches->summing->csr.nnz + bytes_of(value.stretches->product);
  return bytes;
}

void keep(Device& device, const SymbolicKey& key, const SymbolicResult& value) {
  const auto entry = std::make_shared<Entry>();
  entry->device = &device;
  entry->key = {key.kind, key.numbers, key.lists};
  entry->value = value;
  for (const PatternPtr& operand : key.operands) {
    if (operand == value.pattern) entry->result_operand = static_cast<int>(entry->operands.size());
    entry->operands.push_back(operand.get());
  }
  if (entry->result_operand >= 0) entry->value.pattern.reset();
  entry->bytes = bytes_of(entry->value);
  for (const auto& list : key.lists) entry->bytes += 4 * list->values.size;
  const Index budget = device.info().memory_bytes / 8;
  // A list on another stream would be read, and kept, beyond the statement that was ordered with that stream.
  const auto is_foreign = [&](const auto& list) { return &list->values.buffer->device() != &device; };
  if (entry->bytes > budget || std::any_of(key.lists.begin(), key.lists.end(), is_foreign)) return;
  device.add_cache(entry);
  {
    const std::scoped_lock lock(store().mutex);
    store().entries.push_front(entry);
  }
  remove_if([&, count = 0, bytes = Index{0}](const Entry& other) mutable {
    return other.device == &device && (++count > most_symbolic_results || (bytes += other.bytes) > budget);
  });
}

}  // namespace

std::optional<SymbolicResult> find_symbolic(Device& device, const SymbolicKey& key) {
  std::vector<std::shared_ptr<const Entry>> candidates;
  {
    const std::scoped_lock lock(store().mutex);
    std::copy_if(store().entries.begin(), store().entries.end(), std::back_inserter(candidates),
                 [&](const auto& entry) { return may_match(*entry, device, key); });
  }
  auto found = std::find_if(candidates.begin(), candidates.end(),
                            [&](const auto& entry) { return entry->key.lists == key.lists; });
  if (found == candidates.end() && device.recording() == nullptr) {
    found = std::find_if(candidates.begin(), candidates.end(), [&](const auto& entry) {
      return std::equal(key.lists.begin(), key.lists.end(), entry->key.lists.begin(), entry->key.lists.end(),
                        [&](const auto& a, const auto& b) { return same_indices(device, *a, *b); });
    });
  }
  if (found == candidates.end()) return std::nullopt;
  SymbolicResult value = (*found)->value;
  if ((*found)->result_operand >= 0)
    value.pattern = key.operands[static_cast<std::size_t>((*found)->result_operand)];
  const std::scoped_lock lock(store().mutex);
  Entries& entries = store().entries;
  if (const auto listed = std::find(entries.begin(), entries.end(), *found); listed != entries.end())
    entries.splice(entries.begin(), entries, listed);
  return value;
}

SymbolicResult symbolic_result(Device& device, const SymbolicKey& key,
                               const std::function<SymbolicResult()>& build) {
  if (std::optional<SymbolicResult> known = find_symbolic(device, key)) return *known;
  device.require_not_capturing("build a sparsity pattern");
  SymbolicResult value = build();
  ++device.counters.analyses;
  keep(device, key, value);
  return value;
}

void forget_symbolic(const Pattern& operand) noexcept {
  remove_if([&](const Entry& entry) {
    return std::count(entry.operands.begin(), entry.operands.end(), &operand) > 0;
  });
}

void forget_symbolic(const IndicesState& list) noexcept {
  remove_if([&](const Entry& entry) {
    return std::ranges::any_of(entry.key.lists, [&](const auto& own) { return own.get() == &list; });
  });
}

void forget_symbolic(const Device& device) noexcept {
  remove_if([&](const Entry& entry) { return entry.device == &device; });
}

Pattern::~Pattern() { forget_symbolic(*this); }

}  // namespace lacuna::detail
