#include "mpi/algebra.hpp"

#include "dynamic/vectors.hpp"
#include "mpi/entries.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {
namespace {

/// The ghost block, with a column for each of a longer list of ghosts.
SparsePtr widened_ghosts(const DistributedRows& matrix, const std::vector<Index>& ghosts) {
  const std::vector<Index>& own = matrix.halo->ghosts();
  if (own == ghosts) return matrix.ghost;
  std::vector<Index> places(own.size());
  std::ranges::transform(own, places.begin(), [&](Index ghost) { return place_of(ghosts, ghost); });
  return formed(matrix.ghost * AnyExpression(Op::select,
                                             {sparse_identity(matrix.dtype(), std::ssize(ghosts))},
                                             rows_only(selection_of(Selector(places)))));
}

/// The rows of `b` for the halo's ghosts.
EntryMessage fetched_rows(const Halo& halo, const DistributedRows& b) {
  const auto shared_rows = [&](const SparsePtr& block) {
    return formed({Op::select, {block}, rows_only(halo.shared_selection())});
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

}  // namespace

DistributedPtr distributed_adjoint(const DistributedRows& matrix) {
  Communicator::Mail mail;
  each_on_host(*formed(adjoint_of(matrix.ghost)), [&](Index ghost, Index row, std::string_view value) {
    const Index col = matrix.halo->ghosts()[ghost];
    EntryMessage::append(mail[matrix.cols->owner(col)], col, matrix.rows->first() + row, value);
  });
  const DistributedPtr borders = assembled(matrix.cols, matrix.rows, matrix.dtype(), std::move(mail));
  return with_blocks(*borders, {formed(adjoint_of(matrix.own)), borders->ghost});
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

DistributedPtr blockwise(const DistributedRows& matrix, DType dtype,
                         const std::function<AnyExpression(const SparsePtr&)>& function) {
  return with_blocks(matrix, {formed(function(matrix.own), dtype), formed(function(matrix.ghost), dtype)});
}

DistributedPtr rescaled(const DistributedRows& matrix, const AnyVector& left,
                        const std::optional<AnyVector>& right, DType dtype) {
  if (!right)
    return blockwise(matrix, dtype, [&](const SparsePtr& block) { return as_diagonal(left) * block; });
  const AnyVector ghosts = matrix.halo->fetch(*right);
  return blockwise(matrix, dtype, [&](const SparsePtr& block) {
    return as_diagonal(left) * block * as_diagonal(block == matrix.own ? *right : ghosts);
  });
}

BorderedSquare bordered_square(const DistributedRows& matrix, bool is_known_hermitian) {
  const DistributedPtr adjoint = is_known_hermitian ? nullptr : distributed_adjoint(matrix);
  const DistributedRows& mirror = adjoint ? *adjoint : matrix;
  std::vector<Index> ghosts;
  std::ranges::set_union(matrix.halo->ghosts(), mirror.halo->ghosts(), std::back_inserter(ghosts));
  const auto halo = adjoint ? std::make_shared<Halo>(matrix.cols, ghosts) : matrix.halo;
  const AnyVector diagonal = halo->fetch(vector_of(diagonal_of(matrix.own), matrix.rows->count()));
  return {formed({Op::block_matrix,
                  {matrix.own, widened_ghosts(matrix, ghosts), adjoint_of(widened_ghosts(mirror, ghosts)),
                   as_diagonal(diagonal)},
                  Grid{2}}),
          halo};
}

std::shared_ptr<RowShare> system_operator(const DistributedPtr& matrix) {
  const std::shared_ptr<RowShare> made = distributed_operator(matrix);
  {
    const SparsePtr square = bordered_square(*matrix, false).square;
    made->is_hermitian = !matrix->communicator().holds_anywhere(!is_hermitian(square));
    made->has_uneven_columns = matrix->communicator().holds_anywhere(has_uneven_columns(square));
  }
  made->entries = matrix->joined();
  return made;
}

}  // namespace lacuna::detail
