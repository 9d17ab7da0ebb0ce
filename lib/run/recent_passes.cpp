#include "run/recent_passes.hpp"

#include <bit>

#include "device/profiler.hpp"
#include "device/rehearsal.hpp"
#include "storage/matrix_history.hpp"

namespace lacuna::detail {

RecentPasses::Operands::Operands(const Tree& tree, const DenseState& destination, const Device& device) {
  // The size at which a pass takes about ten microseconds on an H100, and so hides the host's work.
  constexpr Index most_elements = 1 << 20;
  bool fits = tree.nodes().size() <= most_nodes && destination.rows * destination.cols <= most_elements &&
              add(destination, device);
  for (const TreeNode& node : tree.nodes()) fits = fits && add(node, tree, device);
  if (!fits) size_ = 0;
  bucket_ = (reinterpret_cast<std::uintptr_t>(destination.data) + size_) * 0x9e3779b97f4a7c15U >>
            (64 - bucket_bits);
}

bool RecentPasses::Operands::add(const DenseState& array, const Device& device) {
  for (const Index word : {reinterpret_cast<Index>(array.data), array.rows, array.cols, array.row_stride,
                           array.col_stride, static_cast<Index>(array.dtype)})
    words_[size_++] = word;
  return array.buffer && &array.buffer->device() == &device;
}

bool RecentPasses::Operands::add(const TreeNode& node, const Tree& tree, const Device& device) {
  if (node.arg_count > 2) return false;
  Index word =
      static_cast<Index>(node.op) << 16 | static_cast<Index>(node.kind) << 8 | static_cast<Index>(node.dtype);
  for (int k = 0; k < 2; ++k)
    word = word << 8 | (k < node.arg_count ? tree.number_of(tree.arg(node, k)) + 1 : 0);
  words_[size_++] = word << 8 | static_cast<Index>(node.payload.index());
  if (const auto* array = std::get_if<DensePtr>(&node.payload)) return add(**array, device);
  if (const auto* number = std::get_if<std::complex<double>>(&node.payload)) {
    for (const double part : {number->real(), number->imag()}) words_[size_++] = std::bit_cast<Index>(part);
    return true;
  }
  if (const auto* held = std::get_if<SparsePtr>(&node.payload)) {
    const SparseState& matrix = **held;
    if (!matrix.history || !matrix.values->buffer) return false;
    for (const Index part : {matrix.pattern->serial_number, reinterpret_cast<Index>(matrix.values->data),
                             static_cast<Index>(matrix.history->policy.format)})
      words_[size_++] = part;
    return &matrix.pattern->device() == &device && &matrix.values->buffer->device() == &device;
  }
  return std::holds_alternative<NoPayload>(node.payload);
}

bool RecentPasses::launch(const Operands& operands, Device& device) {
  if (operands.size_ == 0 || Rehearsal::active() != nullptr) return false;
  Entry& entry = entries_[operands.bucket_];
  const std::unique_lock lock(entry.mutex, std::try_to_lock);
  if (!lock || !std::ranges::equal(entry.words, std::span(operands.words_).first(operands.size_)))
    return false;
  const std::scoped_lock queue(device);
  if (device.recording() != nullptr) return false;  // A graph must keep the operands.
  const ProfilerRange range(entry.name);
  (*entry.pass)();
  return true;
}

void RecentPasses::offer(const Operands& operands, const Plan& plan, const BoundStep& bound) {
  const auto* pass = std::get_if<BoundPass>(&bound);
  const auto* step = std::get_if<LinearStep>(&plan.steps.front().step);
  if (operands.size_ == 0 || plan.steps.size() != 1 || pass == nullptr || step == nullptr || step->entries)
    return;
  // Only the choice of the short-row kernel is final. Any other format may change with reuse.
  if ((step->product && step->product->choice.lanes == 0) || pass->caches || pass->profile ||
      pass->workspace.buffer || pass->rows)
    return;
  Entry& entry = entries_[operands.bucket_];
  const std::unique_lock lock(entry.mutex, std::try_to_lock);
  if (!lock) return;
  entry.pass = *pass;
  entry.name = plan.steps.front().name;
  entry.words.clear();  // So that it matches nothing if this throws.
  entry.words.assign(operands.words_.data(), operands.words_.data() + operands.size_);
}

}  // namespace lacuna::detail
