#pragma once

#include <memory>
#include <string>

#include "lacuna/storage/sparse_state.hpp"

namespace lacuna::detail {

struct Abilities;
struct Origin;
class Sources;
class LinearSystem;
using SystemPtr = std::shared_ptr<LinearSystem>;

/// A matrix that is known only by what it does.
class Operator {
 public:
  Operator(DType type, Index row_count, Index col_count) : dtype(type), rows(row_count), cols(col_count) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// out = this * in, for a block of any number of vectors. `in` has any strides, `out` is packed by columns,
  /// and they don't overlap. Both have this type, or its complex one. It may make statements of its own.
  virtual void apply(const DensePtr& in, const DensePtr& out) = 0;

  /// The same with the adjoint. It is called only if has_adjoint.
  virtual void apply_adjoint(const DensePtr& /*in*/, const DensePtr& /*out*/) {}

  /// Follows new values of the matrix that it was built from, whose pattern is the same, in the memory that
  /// it has. So graphs that captured it stay right. If it returns false or throws, nothing has changed.
  virtual bool refresh(const SystemPtr& /*values*/) { return false; }

  /// An operator that stays what this is now, whatever updates follow. It may be null.
  virtual std::shared_ptr<Operator> pinned() { return nullptr; }

  virtual std::string describe() const = 0;

  DType dtype;
  Index rows;
  Index cols;
  bool has_adjoint = false;
  bool can_be_captured = false;
  // It waits, unless a user's capture or loop records it, and then it loops on the device.
  bool loops_when_captured = false;
  // It computes in double precision whatever its type, and so takes operands in that precision too. Such an
  // operator has an adjoint, and can't be captured.
  bool takes_double_precision = false;
  std::shared_ptr<const Abilities> abilities;  // What it offers an iteration beyond its product. May be null.
  SystemPtr system;  // If it is just a product with these entries, which may be spread over processes.
  SparsePtr matrix;  // If it is just a product with this, which then fuses like any other.
  BufferPtr home;    // Memory on the queue that it works on, if that isn't the current one.

  // For derivatives.
  std::shared_ptr<const Origin> origin;
  std::shared_ptr<const Sources> sources;
  bool is_fixed = false;           // Nothing updates it, though `uses` may change.
  std::shared_ptr<Operator> uses;  // The product of a matrix that it didn't copy.
};

using OperatorPtr = std::shared_ptr<Operator>;

/// What solve(A, b) holds, so that the layers below the solvers needn't know them.
struct SystemSolver {
  OperatorPtr (*inverse_of)(const SparsePtr& matrix);
  const char* rule;  // How it chooses, for explain().

  bool operator==(const SystemSolver&) const = default;
};

}  // namespace lacuna::detail
