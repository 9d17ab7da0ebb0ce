#include "mpi/coarsening.hpp"

#include "mpi/entries.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {
namespace {

SparsePtr part_of_matrix(const SparsePtr& matrix, Index rows, Index first_col, Index cols) {
  return formed({Op::select,
                 {matrix},
                 Selections{selection_of(Selector(range(0, rows))),
                            selection_of(Selector(range(first_col, first_col + cols)))}});
}

std::optional<AnyVector> extended_mass(Halo& halo, const std::optional<AnyVector>& mass) {
  return mass ? std::optional(halo.extended(*mass)) : std::nullopt;
}

/// Gives the ghosts the aggregates that their owners chose, numbered after the own ones. Returns the global
/// numbers of those aggregates.
std::vector<Index> add_ghost_aggregates(Aggregates& aggregates, Halo& halo, Index own_nodes,
                                        Index first_aggregate) {
  Device& device = current_device();
  // Doubles hold any global number exactly.
  std::string numbers;
  for (const Index local : copy_to_host(device, aggregates.of_node.data(), own_nodes))
    pack(numbers, static_cast<double>(local < 0 ? -1 : first_aggregate + local));
  const std::string fetched = host_bytes(*halo.fetch(device_vector(DType::f64, numbers)).state());
  std::vector<Index> of_ghost;
  for (std::string_view rest = fetched; !rest.empty();)
    of_ghost.push_back(static_cast<Index>(unpack<double>(rest)));

  std::vector<Index> foreign = of_ghost;
  std::erase(foreign, -1);
  std::ranges::sort(foreign);
  foreign.erase(std::ranges::unique(foreign).begin(), foreign.end());
  std::vector<std::int32_t> local(of_ghost.size());
  std::ranges::transform(of_ghost, local.begin(), [&](Index number) {
    return static_cast<std::int32_t>(number < 0 ? -1 : aggregates.count + place_of(foreign, number));
  });
  device.transfer(aggregates.of_node.data() + own_nodes, local.data(),
                  std::ssize(local) * Index{sizeof(local[0])});
  aggregates.count += std::ssize(foreign);
  return foreign;
}

}  // namespace

SharedLevel::SharedLevel(DistributedPtr matrix, const std::optional<AnyVector>& given_mass, double noise,
                         bool is_hermitian, bool by_nodes)
    : a(std::move(matrix)),
      bordered(bordered_square(*a, is_hermitian)),
      extended(measure_level(bordered.square, extended_mass(*bordered.halo, given_mass), noise, by_nodes)),
      mass(elements_of(extended.mass, 0, a->rows->count())),
      scales(elements_of(extended.scales, 0, a->rows->count())) {
  current_device().fill_bytes(extended.is_settled.data() + a->rows->count(), 1,
                              std::ssize(bordered.halo->ghosts()));
  if (by_nodes)
    tighten_scales(scales, OperatorPtr(distributed_operator(a)), DistributedInnerProduct(a->rows));
}

SharedTransfers coarsen_shared_scalars(const SharedLevel& level, bool is_hermitian, double strength) {
  const PartitionPtr& rows = level.a->rows;
  const Index size = rows->count();
  const SplitMatrix split = split_of(level.bordered.square, is_hermitian);
  Aggregates aggregates =
      size > 0 ? aggregate(*split.hermitian, level.extended.is_settled.data(), Coupling::negative_entries,
                           strength)
               : Aggregates{{}, current_device().array<std::int32_t>(split.hermitian->rows), 0, false};
  const PartitionPtr coarse = partition_by_counts(rows->communicator, aggregates.count);
  const std::vector<Index> foreign =
      add_ghost_aggregates(aggregates, *level.bordered.halo, size, coarse->first());
  const Coarsening coarsening = size > 0 ? from_aggregates(aggregates, split) : Coarsening{};
  const auto interpolation = [&](Side side) {
    const SparsePtr p = coarsening.interpolation
                            ? coarsening.interpolation(level.extended, split, side)
                            : sparse_zero(current_device(), level.a->dtype(), size, aggregates.count);
    return distributed_rows(rows, coarse,
                            {part_of_matrix(p, size, 0, coarse->count()),
                             part_of_matrix(p, size, coarse->count(), std::ssize(foreign))},
                            foreign);
  };
  const DistributedPtr p = interpolation(Side::right);
  return {p, distributed_adjoint(is_hermitian ? *p : *interpolation(Side::left))};
}

SharedTransfers coarsen_shared_nodes(const SharedLevel& level, bool is_hermitian, Index block_size,
                                     const DensePtr& modes, double strength) {
  Device& device = current_device();
  const DistributedRows& a = *level.a;
  const Index size = a.rows->count();
  const LevelMatrix own{a.own, level.mass, level.scales, level.extended.is_settled};
  const SplitMatrix split = split_of(a.own, is_hermitian);
  const Coarsening coarsening =
      size > 0 ? coarsen_nodes(own, split, block_size, modes, strength) : Coarsening{};
  const SparsePtr tentative = coarsening.to_be_smoothed  ? coarsening.to_be_smoothed
                              : coarsening.interpolation ? coarsening.interpolation(own, split, Side::right)
                                                         : sparse_zero(device, a.dtype(), size, 0);
  DistributedPtr p = distributed_rows(a.rows, partition_by_counts(a.rows->communicator, tentative->cols),
                                      {tentative, sparse_zero(device, a.dtype(), size, 0)}, {});
  if (is_hermitian &&
      !a.communicator().holds_anywhere(coarsening.interpolation && !coarsening.to_be_smoothed)) {
    const AnyExpression steps = as_diagonal(vector_of(-1.0 * smoothing_steps(level.scales), size));
    const DistributedPtr change = distributed_product(a, *p);
    p = with_blocks(*change, {formed(tentative + steps * change->own), formed(steps * change->ghost)});
  }
  return {p, distributed_adjoint(*p),
          coarsening.coarse_modes ? coarsening.coarse_modes
                                  : dense_allocated(device, a.dtype(), 0, modes->cols, Layout::row_major)};
}

}  // namespace lacuna::detail
