// Cuts a sum into steps, without changing the order in which it rounds.
#include <numeric>

#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

/// A kernel adds a product to its first addend, then some more addends, scales, and adds the rest. A term
/// that doesn't fit that order starts a new step, which goes on from the array.
class Folder {
 public:
  Folder(DenseSlotPtr out, const DeviceInfo& device)
      : out_(std::move(out)), device_(device), open_(LinearStep{{out_}}) {}

  /// Each of these returns the number of the step that takes the term.
  std::size_t operator()(const Addend& addend) {
    if (!open_ || open_->addends.size() == LinearTerms::capacity) reopen();
    open_->addends.push_back(addend);
    return steps_.size();
  }

  std::size_t operator()(const Scaling& scaling) {
    if (!open_ || open_->scale) reopen();
    open_->scale = scaling;
    open_->scaled_count = static_cast<int>(open_->addends.size());
    return steps_.size();
  }

  std::size_t operator()(const Product& product) {
    if (!goes_to_vendor(product, device_)) {
      if (!open_ || !has_at_most_one_addend()) reopen();
      open_->product = product;
      return steps_.size();
    }
    const std::optional<Weight> beta = open_ ? scaling_in_place() : std::nullopt;
    if (beta) open_.reset();
    return add(VendorStep{out_, product, beta.value_or(Weight{})});
  }

  std::size_t operator()(const SparseAddend& addend) {
    if (!takes_entries_along(addend)) return add(AddEntriesStep{out_, addend});
    open_->entries = addend;
    steps_.emplace_back(*std::exchange(open_, std::nullopt));
    return steps_.size() - 1;
  }

  std::vector<Step> finish() {
    close();
    return std::move(steps_);
  }

 private:
  bool has_at_most_one_addend() const {
    return !open_->product && !open_->scale && open_->addends.size() <= 1;
  }

  /// beta, if the open step is out = beta * out with beta on the host.
  std::optional<Weight> scaling_in_place() const {
    if (!has_at_most_one_addend()) return std::nullopt;
    if (open_->addends.empty()) return Weight{0};
    const auto& [weight, source] = open_->addends.front();
    const bool in_place = source.slot && same_elements(source, *out_) && !is_conjugated(source);
    return in_place && !weight.scalar ? std::optional(weight) : std::nullopt;
  }

  bool does_nothing() const {
    const std::optional<Weight> beta = scaling_in_place();
    return beta && beta->is_one();
  }

  /// The kernel works in tiles of 64 x 64, and adds each row's entries in turn, so they must be few.
  bool takes_entries_along(const SparseAddend& addend) const {
    return open_ && has_at_most_one_addend() && !open_->addends.empty() &&
           open_->addends.front().source.slot && !does_nothing() && device_.is_gpu &&
           lesser(out_->rows, out_->cols) >= 32 &&
           8 * addend.source.slot->values->rows <= out_->rows * out_->cols;
  }

  void close() {
    if (open_ && !does_nothing()) steps_.emplace_back(std::move(*open_));
    open_.reset();
  }

  void reopen() {
    close();
    open_ = LinearStep{{out_}, {}, {}, 0, {{{}, {out_}}}};
  }

  std::size_t add(Step step) {
    close();
    steps_.push_back(std::move(step));
    return steps_.size() - 1;
  }

  DenseSlotPtr out_;
  const DeviceInfo& device_;
  std::optional<LinearStep> open_;
  std::vector<Step> steps_;
};

}  // namespace

bool same_elements(const DenseRef& ref, const DenseSlot& out) {
  const Strided input = strides_of(ref);
  return overlap_of(*ref.slot, out) == Overlap::same_start && ref.slot->dtype == out.dtype &&
         ref.rows() == out.rows && ref.cols() == out.cols &&
         (out.rows <= 1 || input.row_stride == out.row_stride) &&
         (out.cols <= 1 || input.col_stride == out.col_stride);
}

/// On a GPU that prefers the vendor, sparse products go to cuSPARSE if it has the case. Otherwise they stay
/// with our kernels, since its only repeatable algorithms are slower.
bool goes_to_vendor(const Product& product, const DeviceInfo& device) {
  const auto* sparse = std::get_if<SparseRef>(&product.left);
  if (sparse == nullptr) return std::holds_alternative<DenseRef>(product.left);
  const bool only_conjugated =
      sparse->flags.conjugated && !sparse->flags.transposed && is_complex(sparse->slot->dtype());
  return device.prefers_vendor && !product.ring && !only_conjugated &&
         sparse->slot->dtype() == product.right.slot->dtype;
}

Folded fold(const Terms& terms, const DenseSlotPtr& out, const DeviceInfo& device) {
  std::vector<std::size_t> order(terms.size());
  std::iota(order.begin(), order.end(), 0);
  // The first two terms commute exactly. An addend goes first, since every kind of step can take one that
  // precedes it.
  if (terms.size() > 1 && std::holds_alternative<Addend>(terms[1]) &&
      !std::holds_alternative<Addend>(terms[0]) && !std::holds_alternative<Scaling>(terms[0]))
    std::swap(order[0], order[1]);
  Folder folder(out, device);
  std::vector<std::size_t> step_of(terms.size());
  for (const std::size_t k : order) step_of[k] = std::visit(folder, terms[k]);
  return {folder.finish(), std::move(step_of)};
}

}  // namespace lacuna::detail
