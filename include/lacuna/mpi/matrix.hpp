#pragma once

#include "lacuna/mpi/vector.hpp"

namespace lacuna {
namespace detail {

struct DistributedRows;
using DistributedPtr = std::shared_ptr<const DistributedRows>;

/// What takes one distributed vector to another: a product, or a solve.
class DistributedMap {
 public:
  virtual ~DistributedMap() = default;

  virtual PartitionPtr rows() const = 0;
  virtual PartitionPtr cols() const = 0;

  /// Does all that needs other ranks, and adds this rank's part of the result to the tree.
  virtual int describe(Tree& tree, const DensePtr& operand) = 0;
};

/// A matrix variable, which nodes share.
struct DistributedMatrixState {
  DistributedPtr matrix;                                             // Null in a default-constructed one.
  std::array<std::shared_ptr<DistributedMap>, 4> kept_solvers = {};  // Of solve(A, b), for each orientation.
};

struct OrientedMatrix {
  std::shared_ptr<DistributedMatrixState> share;
  bool is_transposed = false;
  bool is_conjugated = false;

  /// These throw Error if it has no entries yet.
  const DistributedRows& stored() const;
  PartitionPtr rows() const;
  PartitionPtr cols() const;
};

std::shared_ptr<DistributedMap> product_map(const OrientedMatrix& matrix);

/// `input` has this rank's arrays, with global columns. Its sizes are ignored.
DistributedPtr distributed_from_triplets(const Partition& rows, const Partition& cols,
                                         const SparseInput& input);
DistributedPtr distributed_from_csr(const Partition& rows, const Partition& cols, const SparseInput& input);
DistributedPtr distributed_from_root(const Partition& rows, const Partition& cols, const SparseState& whole);
SparsePtr whole_at_root(const DistributedRows& matrix);
Index entries_of_all_ranks(const DistributedRows& matrix);
void optimize(const DistributedRows& matrix);

/// This rank's part of the expression's value, as a vector of T.
template <class T, class Compiler, class X>
DensePtr local_value(const X& expression) {
  if constexpr (std::same_as<X, ShareLeaf<T>>) {
    return expression.share->local;
  } else {
    const DensePtr value = dense_shape(dtype_of<T>, 0, 1);
    Tree tree(current_device());
    describe<Compiler>(tree, expression);
    evaluate(tree, value);
    return value;
  }
}

template <class T, class X>
struct Mapped : DistributedLeaf<T> {
  std::shared_ptr<DistributedMap> map;
  X operand;

  const Mapped& leaf() const { return *this; }

  PartitionPtr rows() const {
    PartitionPtr cols = map->cols();
    join_partitions("product or solve", cols, partition_of(operand));
    return map->rows();
  }

  template <class Compiler>
  int describe(Tree& tree) const {
    return map->describe(tree, local_value<T, Compiler>(operand));
  }
};

template <class T, class E>
auto mapped(std::shared_ptr<DistributedMap> map, const E& operand) {
  refuse_at_compile_time<DistributedExpression<E> ? Misuse::none : Misuse::distributed>();
  return Mapped<Common<Vector<T>, E>, decltype(as_node(operand))>{{}, std::move(map), as_node(operand)};
}

/// A distributed matrix, its transpose or its adjoint.
template <class T>
class DistributedFactor {
 public:
  using value_type = T;

  explicit DistributedFactor(OrientedMatrix matrix) : matrix_(std::move(matrix)) {}

  /// Of all ranks.
  Index rows() const { return matrix_.share->matrix ? row_partition().size() : 0; }
  Index cols() const { return matrix_.share->matrix ? col_partition().size() : 0; }
  Index nnz() const { return matrix_.share->matrix ? entries_of_all_ranks(matrix_.stored()) : 0; }

  /// That of A * x, and that of x.
  Partition row_partition() const { return Partition(matrix_.rows()); }
  Partition col_partition() const { return Partition(matrix_.cols()); }

  const OrientedMatrix& oriented() const { return matrix_; }

  template <Expression E>
  friend auto operator*(const DistributedFactor& matrix, const E& x) {
    return mapped<T>(product_map(matrix.matrix_), x);
  }

  friend DistributedFactor transpose(const DistributedFactor& given) {
    return DistributedFactor(
        {given.matrix_.share, !given.matrix_.is_transposed, given.matrix_.is_conjugated});
  }
  friend DistributedFactor adjoint(const DistributedFactor& given) {
    return DistributedFactor(
        {given.matrix_.share, !given.matrix_.is_transposed, !given.matrix_.is_conjugated});
  }

 private:
  OrientedMatrix matrix_;
};

/// alpha * A, which is waiting for its vector.
template <class T, class C>
struct WeightedFactor {
  C weight;  // A number, or a Scalar's leaf.
  DistributedFactor<T> matrix;

  template <Expression E>
  friend auto operator*(const WeightedFactor& weighted, const E& x) {
    return make_node<Op::multiply>(NoPayload{}, weighted.weight, weighted.matrix * x);
  }
};

}  // namespace detail

template <class C, ScalarType T>
requires detail::Coefficient<std::remove_cvref_t<C>>
auto operator*(C&& weight, const detail::DistributedFactor<T>& matrix) {
  auto held = detail::as_written(std::forward<C>(weight));
  return detail::WeightedFactor<T, decltype(held)>{std::move(held), matrix};
}

template <ScalarType T>
auto operator-(const detail::DistributedFactor<T>& matrix) {
  return -1 * matrix;
}

/// A sparse matrix of which each rank holds its own rows. Its entries never change, so copies cost nothing.
/// The from_ functions take global indices in host or device arrays, and add up duplicates.
template <ScalarType T>
class DistributedMatrix : public detail::DistributedFactor<T> {
  using Base = detail::DistributedFactor<T>;
  using IndexArray = detail::IndexArray;

 public:
  DistributedMatrix() : DistributedMatrix(detail::DistributedPtr()) {}
  explicit DistributedMatrix(detail::DistributedPtr matrix)
      : Base({std::make_shared<detail::DistributedMatrixState>(
            detail::DistributedMatrixState{std::move(matrix)})}) {}
  DistributedMatrix(const DistributedMatrix& other) : DistributedMatrix(other.oriented().share->matrix) {}
  DistributedMatrix& operator=(const DistributedMatrix& other) {
    if (this != &other) *this->oriented().share = {other.oriented().share->matrix};
    return *this;
  }
  ~DistributedMatrix() = default;

  /// Any rank may name any entry.
  static DistributedMatrix from_triplets(const Partition& rows, const Partition& cols, IndexArray row_indices,
                                         IndexArray col_indices, detail::ValueArray<T> values,
                                         IndexBase base = IndexBase::zero) {
    return DistributedMatrix(detail::distributed_from_triplets(
        rows, cols, {detail::dtype_of<T>, 0, 0, row_indices, col_indices, values, base}));
  }

  /// Each rank gives its own rows, with rows.local_size() + 1 offsets.
  static DistributedMatrix from_csr(const Partition& rows, const Partition& cols, IndexArray row_offsets,
                                    IndexArray col_indices, detail::ValueArray<T> values,
                                    IndexBase base = IndexBase::zero) {
    return DistributedMatrix(detail::distributed_from_csr(
        rows, cols, {detail::dtype_of<T>, 0, 0, row_offsets, col_indices, values, base}));
  }

  /// Builds the fastest format for this rank's block now, rather than once reuse has paid for it.
  void optimize() const { detail::optimize(this->oriented().stored()); }
};

/// Rank 0's matrix, cut along the partitions. What the other ranks pass is ignored.
template <ScalarType T>
DistributedMatrix<T> distribute(const SparseMatrix<T>& whole, const Partition& rows, const Partition& cols) {
  return DistributedMatrix<T>(detail::distributed_from_root(rows, cols, *state_of(whole)));
}

/// The same in even parts.
template <ScalarType T>
DistributedMatrix<T> distribute(const SparseMatrix<T>& whole, MPI_Comm communicator) {
  const Partition rows = detail::even_from_root(communicator, whole.rows());
  return distribute(whole, rows, detail::even_from_root(communicator, whole.cols()));
}

/// The whole matrix on rank 0, and an empty one on the others.
template <ScalarType T>
SparseMatrix<T> gather(const DistributedMatrix<T>& matrix) {
  return SparseMatrix<T>(detail::whole_at_root(matrix.oriented().stored()));
}

}  // namespace lacuna
