#include "mpi/algebra.hpp"

#include "dynamic/vectors.hpp"
#include "mpi/entries.hpp"
#include "mpi/system.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {
namespace {

/// The ghost block, with a column for each of a longer list of ghosts.
SparsePtr widened_ghosts(const DistributedRows& matrix, const std::vector<Index>& ghosts) {
  const std::vector<Index>& own = matrix.halo->ghosts();
  if (own == ghosts) return matrix.ghost;
  std::vector<Index> places(own.size());
  std::ranges::transform(own, places.begin(), [&](Index ghost) { return place_of(ghosts, ghost); });
  return formed(matrix.ghost * select(sparse_identity(matrix.dtype(), std::ssize(ghosts)),
                                      rows_only(selection_of(Selector(places)))));
}

/// The rows of `b` for the halo's ghosts.
EntryMessage fetched_rows(const Halo& halo, const DistributedRows& b) {
  const auto shared_rows = [&](const SparsePtr& block) {
    return formed(select(block, rows_only(halo.shared_selection())));
  };
  std::vector<int> reader_of;
  for (const Halo::Neighbour& reader : halo.readers())
    reader_of.resize(reader.first + reader.count, reader.rank);
  Communicator::Mail rows;
  each_on_host(
      b, {shared_rows(b.own), shared_rows(b.ghost)}, [&](Index place, Index col, std::string_view value) {
        EntryMessage::append(rows[reader_of[place]], b.rows->first() + halo.shared()[place], col, value);
      });
  return {b.dtype(), b.communicator().exchange(std::move(rows))};
}

SparsePtr part_of_matrix(const SparsePtr& matrix, Index rows, Index first_col, Index cols) {
  return formed(select(matrix, Selections{selection_of(Selector(range(0, rows))),
                                          selection_of(Selector(range(first_col, first_col + cols)))}));
}

/// Gives the ghosts the aggregates that their owners chose, numbered after the own ones. Returns the global
/// numbers of those aggregates.
std::vector<Index> add_ghost_aggregates(std::int32_t* aggregate_of, Index& count, Halo& halo, Index own_nodes,
                                        Index first_aggregate) {
  Device& device = current_device();
  // Doubles hold any global number exactly.
  std::string numbers;
  for (const Index local : copy_to_host(device, aggregate_of, own_nodes))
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
    return static_cast<std::int32_t>(number < 0 ? -1 : count + place_of(foreign, number));
  });
  device.transfer(aggregate_of + own_nodes, local.data(), std::ssize(local) * Index{sizeof(local[0])});
  count += std::ssize(foreign);
  return foreign;
}

}  // namespace

DistributedPtr distributed_adjoint(const DistributedRows& matrix) {
  Communicator::Mail mail;
  each_on_host(*formed(adjoint(matrix.ghost)), [&](Index ghost, Index row, std::string_view value) {
    const Index col = matrix.halo->ghosts()[ghost];
    EntryMessage::append(mail[matrix.cols->owner(col)], col, matrix.rows->first() + row, value);
  });
  const DistributedPtr borders = assembled(matrix.cols, matrix.rows, matrix.dtype(), std::move(mail));
  return with_blocks(*borders, {formed(adjoint(matrix.own)), borders->ghost});
}

DistributedPtr distributed_product(const DistributedRows& a, const DistributedRows& b) {
  const std::vector<Index>& needed = a.halo->ghosts();
  const EntryMessage entries = fetched_rows(*a.halo, b);
  const std::vector<Index> ghosts = ghosts_among(entries, *b.cols, b.halo->ghosts());
  const RowBlocks fetched = blocks_of(
      entries, std::ssize(needed), [&](Index row) { return place_of(needed, row); }, *b.cols, ghosts);
  return distributed_rows(a.rows, b.cols,
                          {formed(a.own * b.own + a.ghost * fetched.own),
                           formed(a.own * widened_ghosts(b, ghosts) + a.ghost * fetched.ghost)},
                          ghosts);
}

Subdomain distributed_subdomain(const DistributedRows& matrix, bool is_known_hermitian) {
  const DistributedPtr adjoint = is_known_hermitian ? nullptr : distributed_adjoint(matrix);
  const DistributedRows& mirror = adjoint ? *adjoint : matrix;
  std::vector<Index> ghosts;
  std::ranges::set_union(matrix.halo->ghosts(), mirror.halo->ghosts(), std::back_inserter(ghosts));
  const auto halo = adjoint ? std::make_shared<Halo>(matrix.cols, ghosts) : matrix.halo;
  const AnyVector diagonal = halo->fetch(vector_of(detail::diagonal(matrix.own), matrix.rows->count()));
  const auto number_aggregates = [halo, rows = matrix.rows](std::int32_t* aggregate_of, Index& count) {
    const PartitionPtr coarse = partition_by_counts(rows->communicator, count);
    const std::vector<Index> foreign =
        add_ghost_aggregates(aggregate_of, count, *halo, rows->count(), coarse->first());
    return Subdomain::Assemble([=](const SparsePtr& given) {
      return distributed_system(
          distributed_rows(rows, coarse,
                           {part_of_matrix(given, rows->count(), 0, coarse->count()),
                            part_of_matrix(given, rows->count(), coarse->count(), std::ssize(foreign))},
                           foreign));
    });
  };
  return {formed({Op::block_matrix,
                  {matrix.own, widened_ghosts(matrix, ghosts),
                   detail::adjoint(widened_ghosts(mirror, ghosts)), diagonal_matrix(diagonal)},
                  Grid{2}}),
          [halo](const AnyVector& own) { return halo->extended(own); }, number_aggregates};
}

}  // namespace lacuna::detail
