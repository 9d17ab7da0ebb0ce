#include "mpi/system.hpp"

#include "base/message.hpp"
#include "mpi/algebra.hpp"
#include "mpi/entries.hpp"
#include "mpi/gathered.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

class DistributedSystem final : public LinearSystem, public std::enable_shared_from_this<DistributedSystem> {
 public:
  struct Properties {
    bool is_hermitian;
    bool has_uneven_columns;
  };

  /// The matrix, with what has been derived from it on first use.
  struct State {
    DistributedPtr matrix;
    std::shared_ptr<PatternPtr> gathered_pattern = std::make_shared<PatternPtr>();  // On rank 0.
    SparsePtr own_rows = {};
    std::optional<Properties> properties = {};
  };

  explicit DistributedSystem(State state)
      : LinearSystem(std::make_shared<DistributedInnerProduct>(state.matrix->rows)),
        state_(std::move(state)) {}

  /// No system of one process meets a distributed one.
  static const State& state_in(const LinearSystem& other) {
    return static_cast<const DistributedSystem&>(other).state_;
  }
  const DistributedRows& matrix() const { return *state_.matrix; }

  Index total_entries() const override { return matrix().all_entries; }
  void together(const std::function<void()>& work) const override { matrix().communicator().together(work); }

  SparsePtr diagonal_block() const override { return matrix().own; }
  SparsePtr own_rows() const override {
    if (!state_.own_rows) state_.own_rows = matrix().joined();
    return state_.own_rows;
  }
  AnyVector with_ghosts(const AnyVector& own) const override { return matrix().halo->extended(own); }
  Subdomain subdomain(bool is_known_hermitian) const override {
    return distributed_subdomain(matrix(), is_known_hermitian);
  }

  AnyExpression product() override;
  OperatorPtr iterated_product(std::string description, bool may_copy) const override;
  AnyVector adjoint_row_sums() const override {
    const AnyVector sums = unset_vector(dtype(), matrix().cols->count());
    matrix().multiply(AnyVector(dense_filled(dtype(), rows(), 1, Layout::row_major, 1)), sums, true, true);
    return sums;
  }

  bool is_hermitian() const override { return properties().is_hermitian; }
  bool has_uneven_columns() const override { return properties().has_uneven_columns; }

  bool is_triangular() const override {
    const std::vector<Index>& ghosts = matrix().halo->ghosts();
    const auto is_only = [&](bool is_lower) {
      const bool has_other_ghosts = !ghosts.empty() && (is_lower ? ghosts.back() >= matrix().cols->end()
                                                                 : ghosts.front() < matrix().cols->first());
      return !inner()->holds_anywhere(has_other_ghosts ||
                                      !has_only_triangle(matrix().own->pattern->csr, is_lower));
    };
    return is_only(true) || is_only(false);
  }

  SystemPtr mapped(const BlockFunction& function, const std::optional<AnyVector>& by_column) const override {
    const auto ghosts = by_column ? std::optional(matrix().halo->fetch(*by_column)) : std::nullopt;
    return distributed_system(with_blocks(
        matrix(), {function({matrix().own, true, by_column}), function({matrix().ghost, false, ghosts})}));
  }
  SystemPtr adjoint() const override { return distributed_system(distributed_adjoint(matrix())); }
  SystemPtr times(const LinearSystem& right) const override {
    return distributed_system(distributed_product(matrix(), *state_in(right).matrix));
  }
  SystemPtr block_diagonal(const SparsePtr& own_block) const override {
    const PartitionPtr& partition = matrix().rows;
    return distributed_system(
        distributed_rows(partition, partition_by_counts(partition->communicator, own_block->cols),
                         {own_block, sparse_zero(current_device(), own_block->dtype(), rows(), 0)}, {}));
  }

  /// A distributed matrix never changes, and no graph holds it, so it is replaced.
  void assign_values(const LinearSystem& source) override {
    state_ = state_in(source);
    if (*matrix().rows == *matrix().cols) optimize(matrix());
  }

  StrategyPtr gathered(const WholeSetUp& set_up) const override {
    StrategyPtr made;
    together([&] {
      const SparsePtr whole = whole_at_root(matrix());
      PatternPtr& pattern = *state_.gathered_pattern;
      if (!pattern) pattern = whole->pattern;
      made = gathered_strategy(matrix().rows, matrix().communicator().rank() == 0
                                                  ? set_up(make_sparse(pattern, whole->values))
                                                  : nullptr);
    });
    return made;
  }

  SparsePtr replicated() const override { return whole_on_every_rank(matrix()); }
  DensePtr replicated(const DensePtr& own) const override {
    const std::string bytes = matrix().communicator().all_gather(
        host_bytes(*reshaped(*own, 1)), matrix().rows->starts, own->cols * size_of(own->dtype));
    return reshaped(*device_vector(own->dtype, bytes).state(), own->cols);
  }
  AnyVector own_part(const AnyVector& whole) const override {
    return elements_of(whole, matrix().rows->first(), rows());
  }

 private:
  const Properties& properties() const {
    if (state_.properties) return *state_.properties;
    const SparsePtr square = subdomain(false).matrix;
    return state_.properties.emplace(Properties{!inner()->holds_anywhere(!detail::is_hermitian(square)),
                                                inner()->holds_anywhere(detail::has_uneven_columns(square))});
  }

  mutable State state_;
};

class DistributedOperator final : public Operator {
 public:
  explicit DistributedOperator(const std::shared_ptr<DistributedSystem>& given)
      : Operator(given->dtype(), given->rows(), given->matrix().cols->count()), system_(*given) {
    system = given;
    has_adjoint = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    system_.matrix().multiply(AnyVector(in), AnyVector(out), false, false);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    system_.matrix().multiply(AnyVector(in), AnyVector(out), true, true);
  }
  bool refresh(const SystemPtr& values) override {
    system->assign_values(*values);
    return true;
  }
  std::string describe() const override {
    return text("a matrix on ", system_.matrix().communicator().size(), " ranks");
  }

 private:
  const DistributedSystem& system_;
};

AnyExpression DistributedSystem::product() {
  return OperatorPtr(std::make_shared<DistributedOperator>(shared_from_this()));
}

OperatorPtr DistributedSystem::iterated_product(std::string /*description*/, bool may_copy) const {
  may_copy ? optimize(matrix()) : set_format(current_device(), matrix().own, Format::csr);
  properties();  // The copy would otherwise find them again, with as many messages.
  return std::make_shared<DistributedOperator>(std::make_shared<DistributedSystem>(state_));
}

bool have_equal_patterns(const SparseState& a, const SparseState& b) {
  if (a.pattern == b.pattern) return true;
  if (a.values->rows != b.values->rows) return false;
  const HostIndices first = csr_indices(a);
  const HostIndices second = csr_indices(b);
  return first.major == second.major && first.minor == second.minor;
}

}  // namespace

SystemPtr distributed_system(const DistributedPtr& matrix) {
  return std::make_shared<DistributedSystem>(DistributedSystem::State{matrix});
}

SystemPtr on_patterns_of(const LinearSystem& earlier, const DistributedRows& matrix) {
  const DistributedSystem::State& state = DistributedSystem::state_in(earlier);
  const DistributedRows& old = *state.matrix;
  if (matrix.communicator().holds_anywhere(
          *old.rows != *matrix.rows || &old.own->pattern->device() != &matrix.own->pattern->device() ||
          old.halo->ghosts() != matrix.halo->ghosts() || !have_equal_patterns(*old.own, *matrix.own) ||
          !have_equal_patterns(*old.ghost, *matrix.ghost)))
    return nullptr;
  return std::make_shared<DistributedSystem>(
      DistributedSystem::State{with_blocks(old, {make_sparse(old.own->pattern, matrix.own->values),
                                                 make_sparse(old.ghost->pattern, matrix.ghost->values)}),
                               state.gathered_pattern});
}

}  // namespace lacuna::detail
