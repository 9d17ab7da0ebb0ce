#include "derivative/tape.hpp"

#include "base/watcher.hpp"
#include "derivative/dependence.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

const Buffer* owner_of(const DenseState& array) {
  return array.buffer->owned_bytes() > 0 ? array.buffer.get() : nullptr;
}

const void* structure_of(const AnyExpression& container) {
  if (const auto* matrix = std::get_if<SparsePtr>(&container.payload())) return (*matrix)->pattern.get();
  const auto* blocks = std::get_if<BlocksPtr>(&container.payload());
  return blocks != nullptr ? (*blocks)->shape.get() : nullptr;
}

bool is_same_view(const DenseState& a, const DenseState& b) {
  return std::tie(a.data, a.rows, a.cols, a.row_stride, a.col_stride, a.dtype) ==
         std::tie(b.data, b.rows, b.cols, b.row_stride, b.col_stride, b.dtype);
}

AnyExpression as_array(const DenseState& array) {
  return {Kind::matrix, std::make_shared<DenseState>(array)};
}

}  // namespace

AnyExpression Tape::follow(const AnyExpression& container) {
  ++epoch_;
  return written_in_part(container, true);
}

bool Tape::follows(const DenseState& array) {
  const RegionPtr region = regions_.find(array);
  if (region) region->is_read = true;
  return region != nullptr;
}

bool Tape::follows(const AnyExpression& value) {
  return Dependence([&](const AnyExpression& container) { return follows(*values_in(container)); })(value);
}

bool Tape::has_missed(const std::shared_ptr<const Sources>& sources) const {
  return sources && std::ranges::any_of(named_operands, [&](const Operand& operand) {
           return sources->has_read(operand.values, operand.followed_at);
         });
}

AnyExpression Tape::placed(const AnyExpression& container, bool saves) {
  const RegionPtr region = regions_.find(*values_in(container));
  if (region) region->is_read = true;
  const AnyExpression result = saves && values_in(container)->buffer
                                   ? saved(container, region)
                                   : around(Regions::placed(*values_in(container), region), container);
  // The user's index arrays may not last.
  if (const auto* matrix = std::get_if<SparsePtr>(&result.payload());
      matrix != nullptr && (*matrix)->pattern->is_borrowed) {
    const QueueLock lock(current_device());
    (*matrix)->pattern = owned((*matrix)->pattern);
  }
  return result;
}

AnyExpression Tape::saved(const AnyExpression& container, const RegionPtr& region) {
  const Observing unobserved;
  const DenseState source = *values_in(container);
  const bool is_lent = copies_lent_memory_ && (source.buffer->is_lent() || owner_of(source) == nullptr);
  std::vector<Saved>& others = saved_[owner_of(source)];
  // A loop uses the same few values again and again.
  constexpr std::size_t most_compared = 16;
  for (const Saved& other : std::span(others).last(lesser(others.size(), most_compared))) {
    if (other.epoch == epoch_ && other.region == region && other.container.kind() == container.kind() &&
        other.pattern == structure_of(container) && is_same_view(other.source, source) &&
        (!is_lent ||
         reduced(ReduceOp::sum, {Op::not_equal, {as_array(source), as_array(*values_in(other.container))}}) ==
             0))
      return other.container;
  }
  const std::shared_ptr<Placed> values = Regions::placed(source, region);
  values->buffer = source.buffer;
  values->data = source.data;
  const AnyExpression result = around(values, container);
  if (const auto* matrix = std::get_if<SparsePtr>(&container.payload())) {
    SparseState& own = *std::get<SparsePtr>(result.payload());
    own.history = (*matrix)->history;  // With its formats and its solver.
    own.is_view = (*matrix)->is_view;
  }
  // Once the values have moved, the later steps add to the copy's gradient.
  if (region) {
    append([values, from = AnyExpression(Kind::matrix, Regions::placed(source, region))](Shadows& shadows) {
      if (values->address == place_of(from).address) return;
      if (const auto gradient = shadows.take({Kind::matrix, values})) shadows.add(from, *gradient);
    });
  }
  others.push_back({source, structure_of(container), result, region, epoch_});
  if (is_lent) move_away(others.back());
  return result;
}

void Tape::move_away(const Saved& value) {
  auto& values = static_cast<Placed&>(*values_in(value.container));
  if (values.data != value.source.data || values.rows * values.cols == 0) return;
  const DensePtr copy = dense_shape(values.dtype, values.rows, values.cols, values.layout);
  assign_to(copy, as_array(value.source));
  values = *regions_.written(*copy, value.region != nullptr);
  values.buffer = copy->buffer;
  values.data = copy->data;
  if (const auto* matrix = std::get_if<SparsePtr>(&value.container.payload())) {
    (*matrix)->history = std::make_shared<MatrixHistory>();
    (*matrix)->is_view = false;
  }
}

AnyExpression Tape::held(const AnyExpression& value, bool is_read) {
  Dependence depends([&](const AnyExpression& container) { return follows(*values_in(container)); });
  std::map<std::pair<const void*, bool>, AnyExpression> done;
  const std::function<AnyExpression(const AnyExpression&, bool)> hold = [&](const AnyExpression& node,
                                                                            bool saves) {
    saves = saves || !is_array(node.kind());
    if (node.operands().empty()) return is_container(node) ? placed(node, saves) : node;
    if (const auto known = done.find({node.identity(), saves}); known != done.end()) return known->second;
    std::vector<AnyExpression> operands;
    for (const AnyExpression& operand : node.operands()) {
      const bool reads = depends(node) && reads_operand(node, static_cast<int>(operands.size()), depends);
      operands.push_back(hold(operand, saves || reads));
    }
    return done
        .try_emplace({node.identity(), saves}, node.op(), std::move(operands), node.payload(), node.dtype())
        .first->second;
  };
  // A reduction's own value isn't read.
  if (value.op() != Op::reduction || is_read) return hold(value, is_read);
  return {Op::reduction,
          {hold(value.operands().front(), reads_operand(value, 0, depends))},
          value.payload(),
          value.dtype()};
}

void Tape::protect(const DenseState& array) {
  if (!array.buffer || saved_.empty()) return;
  const Observing unobserved;
  const auto protect_in = [&](std::vector<Saved>& values) {
    const auto is_hit = [&](const Saved& value) { return overlap(value.source, array); };
    for (const Saved& value : values) {
      if (is_hit(value)) move_away(value);
    }
    std::erase_if(values, is_hit);
  };
  if (owner_of(array) == nullptr) {
    for (auto& [owner, values] : saved_) protect_in(values);
    return;
  }
  for (const Buffer* owner : std::array<const Buffer*, 2>{owner_of(array), nullptr}) {
    if (const auto known = saved_.find(owner); known != saved_.end()) protect_in(known->second);
  }
}

bool Tape::saves(const DenseState& array) const {
  return std::ranges::any_of(saved_, [&](const auto& group) {
    return std::ranges::any_of(group.second,
                               [&](const Saved& value) { return overlap(value.source, array); });
  });
}

AnyExpression Tape::written(const AnyExpression& container, bool is_followed) {
  return around(regions_.written(*values_in(container), is_followed), container);
}

AnyExpression Tape::written_in_part(const AnyExpression& container, bool is_followed) {
  const DenseState& array = *values_in(container);
  return around(Regions::placed(array, is_followed ? regions_.find_or_add(array) : regions_.find(array)),
                container);
}

void Tape::pull(Index first, Index end, Shadows& shadows) const {
  for (Index k = end - 1; k >= first; --k) {
    const std::shared_ptr<const Step> step = steps_[k];  // It may append others.
    (*step)(shadows);
    Watcher::tell();
  }
}

}  // namespace lacuna::detail::derivative
