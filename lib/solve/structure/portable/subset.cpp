#include "solve/structure/subset.hpp"

#include "device/for_each.hpp"
#include "ordering/groups.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {
namespace {

std::shared_ptr<const IndicesState> list_where(const AnyVector& mask) {
  Device& device = current_device();
  const double* marks = doubles_of(mask);
  const Array<Index> sums =
      prefix_sums(device, mask.rows(), [=] LACUNA_HD(Index i) { return marks[i] != 0 ? 1 : 0; });
  const Array<std::int32_t> list = device.array<std::int32_t>(total_of(sums));
  const Index* positions = sums.data();
  std::int32_t* out = list.data();
  for_each(device, mask.rows(), [=] LACUNA_HD(Index i) {
    if (marks[i] != 0) out[positions[i]] = static_cast<std::int32_t>(i);
  });
  auto state = std::make_shared<IndicesState>();
  state->values = list;
  if (list.size > 0) state->largest = device.read(out + list.size - 1);
  return state;
}

}  // namespace

Subset::Subset(const AnyVector& mask) : list_{false, {}, list_where(mask)}, among_(mask.rows()) {
  list_.range.count = list_.list->values.size;
}

AnyVector Subset::spread(const AnyVector& part) const {
  const AnyVector whole(part.dtype(), among_);
  place(part, whole);
  return whole;
}

SparsePtr Subset::extension(DType dtype) const {
  return formed(transpose(one_in_each_row(list_.list->values, among_, dtype)));
}

SystemPtr block_of(const LinearSystem& a, const Subset& rows, const Subset* cols) {
  if (a.is_local()) {
    const Selections wanted{rows.list(), cols != nullptr ? cols->list() : Selection{true, {}, {}}};
    const SparsePtr block = formed(select(a.diagonal_block(), wanted));
    // The map of its entries would save an update little time, and is nearly as large as the block.
    forget_symbolic(*rows.list().list);
    return local_system(block);
  }
  const SystemPtr whole_rows = a.block_diagonal(rows.extension(a.dtype()))->adjoint()->times(a);
  return cols != nullptr ? whole_rows->times(*a.block_diagonal(cols->extension(a.dtype()))) : whole_rows;
}

SystemPtr updated_block(const LinearSystem& a, const Subset& kept, const Subset& other,
                        const AnyVector& weights, const LinearSystem& coupling) {
  const SystemPtr right =
      a.block_diagonal(formed(other.extension(a.dtype()) * diagonal_matrix(weights), a.dtype()))
          ->times(coupling)
          ->mapped(
              [&](const ColumnBlock& block) {
                return block.is_own ? formed(AnyExpression(block.entries) + kept.extension(a.dtype()))
                                    : block.entries;
              },
              std::nullopt);
  return block_of(a, kept, nullptr)->times(*right);
}

}  // namespace lacuna::detail
