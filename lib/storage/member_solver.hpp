#pragma once

#include "storage/block_jobs.hpp"
#include "storage/sparse.hpp"

// How statements reach the solvers for SparseBlocks, which lie in a later layer. Each call allocates what it
// needs, and returns the work as a task. `failed` has a byte for each member.
namespace lacuna::detail {

/// Right-hand sides and solutions, which don't overlap. A member that fails leaves its solution alone.
struct MemberSides {
  DenseState right;
  DenseState out;
  BlockSides parts;  // The same, for kernels.
  bool transposed = false;
  bool conjugated = false;
};

/// What a BlockSolver keeps for SparseBlocks.
class MemberSolver {
 public:
  virtual ~MemberSolver() = default;

  /// Whether update() can take these.
  virtual bool fits(const SparseState& members) const = 0;
  virtual Task update(const SparseState& members, const BufferPtr& failed, bool may_wait) = 0;
  virtual Task solve(const MemberSides& sides) = 0;

  /// If a graph refers to this one: another that can be updated, and then copied from. Otherwise null.
  virtual std::shared_ptr<MemberSolver> spare() const { return nullptr; }

  /// Takes the other's set-up into the memory that it has, so that captured solves see it. False if it can't.
  virtual bool copy_from(const MemberSolver& other) = 0;
  virtual void add_buffers(QueueSet& queues) const = 0;
  virtual std::string describe() const = 0;
};

class MemberMethod {
 public:
  virtual ~MemberMethod() = default;

  /// A solver that fits these, and has yet to be updated.
  virtual std::shared_ptr<MemberSolver> solver_for(const SparseState& members) const = 0;

  /// Solves without keeping anything.
  virtual Task solve(const SparseState& members, const MemberSides& sides, const BufferPtr& failed,
                     bool may_wait) const = 0;
};

}  // namespace lacuna::detail
