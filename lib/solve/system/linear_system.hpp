#pragma once

#include <functional>
#include <optional>

#include "dynamic/vectors.hpp"
#include "solve/system/inner_product.hpp"
#include "solve/system/strategy.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// Some of a process's columns: those that it owns, or its ghosts, which other processes own.
struct ColumnBlock {
  SparsePtr entries;
  bool is_own;
  std::optional<AnyVector> by_column;  // The elements for these columns, of the vector given to mapped().
};

/// A process's unknowns followed by its ghosts, with the square matrix between them. Among the ghosts that
/// has only the diagonal. So work that compares a(i, j) with a(j, i) needs no further messages.
struct Subdomain {
  /// Makes a matrix from this process's rows, which are the first rows of the argument.
  using Assemble = std::function<SystemPtr(const SparsePtr&)>;

  SparsePtr matrix;
  std::function<AnyVector(const AnyVector&)> with_ghosts;

  /// Each process has put its own unknowns into `count` aggregates, or none with -1. This gives the ghosts
  /// the aggregates that their owners chose, numbered from `count` on, and raises `count`. The result is for
  /// matrices that have a column for each aggregate.
  std::function<Assemble(std::int32_t* aggregate_of, Index& count)> number_aggregates;
};

/// The matrix of a system, or one of multigrid's transfers. Its rows are on one process, or split among MPI's
/// ranks; then vectors hold this process's elements, and all processes make the same calls in the same order.
class LinearSystem {
 public:
  using BlockFunction = std::function<SparsePtr(const ColumnBlock&)>;
  using WholeSetUp = std::function<StrategyPtr(const SparsePtr& whole)>;

  explicit LinearSystem(std::shared_ptr<const InnerProduct> inner) : inner_(std::move(inner)) {}
  LinearSystem(const LinearSystem&) = delete;
  LinearSystem& operator=(const LinearSystem&) = delete;
  virtual ~LinearSystem() = default;

  const std::shared_ptr<const InnerProduct>& inner() const { return inner_; }
  bool is_local() const { return inner_->is_local(); }
  DType dtype() const { return diagonal_block()->dtype(); }
  Index rows() const { return diagonal_block()->rows; }
  Index total_rows() const { return inner_->total_size(rows()); }
  virtual Index total_entries() const = 0;

  /// If `work` throws on any process, this throws the same error on all.
  virtual void together(const std::function<void()>& work) const = 0;

  /// This process's rows, in the columns that it owns.
  virtual SparsePtr diagonal_block() const = 0;
  /// This process's rows in full. They multiply with_ghosts(x).
  virtual SparsePtr own_rows() const = 0;
  virtual AnyVector with_ghosts(const AnyVector& own) const = 0;
  virtual Subdomain subdomain(bool is_known_hermitian) const = 0;

  /// The matrix as an operand of statements.
  virtual AnyExpression product() = 0;
  /// The same for an iteration: able to refresh(), and in the fastest format if it `may_copy` the matrix.
  virtual OperatorPtr iterated_product(std::string description, bool may_copy) const = 0;
  /// With so few entries in a row, a solver's vectors take several times the matrix's memory, and a faster
  /// copy of it would take the peak past 8 times.
  bool is_thin() const { return 2 * total_entries() < 9 * total_rows(); }
  /// The row sums of the adjoint.
  virtual AnyVector adjoint_row_sums() const = 0;

  // As in properties.hpp.
  virtual bool is_hermitian() const = 0;
  virtual bool has_uneven_columns() const = 0;
  virtual bool is_triangular() const = 0;

  /// The matrix whose blocks are a function of these. Their shapes stay.
  virtual SystemPtr mapped(const BlockFunction& function,
                           const std::optional<AnyVector>& by_column) const = 0;
  virtual SystemPtr adjoint() const = 0;
  virtual SystemPtr times(const LinearSystem& right) const = 0;
  /// The block-diagonal matrix with this one's rows, to which each process gives a block of any width.
  virtual SystemPtr block_diagonal(const SparsePtr& own_block) const = 0;

  /// Takes the values of a matrix with the same pattern. Operands and graphs that hold product() see them.
  virtual void assign_values(const LinearSystem& source) = 0;

  /// Gathers the matrix on one process, and calls `set_up` there. The result serves all, or is null on all.
  virtual StrategyPtr gathered(const WholeSetUp& set_up) const = 0;

  // Copies for every process, of the matrix and of a block of vectors. The last function is the reverse.
  virtual SparsePtr replicated() const = 0;
  virtual DensePtr replicated(const DensePtr& own) const = 0;
  virtual AnyVector own_part(const AnyVector& whole) const = 0;

 private:
  std::shared_ptr<const InnerProduct> inner_;
};

/// A distributed matrix with at most this many rows is copied rather than worked on in parts. A vector is
/// then 32 kB, which a network carries in about the time of one halo exchange, and a multigrid level takes
/// six.
inline constexpr Index most_gathered_rows = 4096;

/// It shares the matrix. Null gives null.
SystemPtr local_system(const SparsePtr& matrix);

SystemPtr converted(const LinearSystem& system, DType dtype);

/// A new matrix, on the same arrays where it can be, so that a set-up's few products don't count towards
/// changing the user's format.
SystemPtr in_double_precision(const LinearSystem& system);

/// diagonal(left) * A * diagonal(right), in A's type.
SystemPtr rescaled(const LinearSystem& system, const AnyVector& left, const std::optional<AnyVector>& right);

/// R * A * P.
inline SystemPtr galerkin_product(const LinearSystem& r, const LinearSystem& a, const LinearSystem& p) {
  return r.times(*a.times(p));
}

}  // namespace lacuna::detail
