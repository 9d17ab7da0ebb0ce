#pragma once

#include "lacuna/front/assign.hpp"
#include "lacuna/front/reductions.hpp"
#include "lacuna/mpi/partition.hpp"

namespace lacuna {

/// A distributed vector, or an expression of such.
template <class E>
concept DistributedExpression = VectorExpression<E> && detail::is_distributed<E>;

namespace detail {

/// A rank's part of a vector, which nodes share.
struct DistributedVectorState {
  PartitionPtr partition;  // Null in a default-constructed vector.
  DensePtr local;
};

DensePtr reduce_shares(const Partition& partition, const Tree& tree, ReduceOp op, DType result_type);
void require_local_size(const Partition& partition, Index size);
DensePtr share_of_root(const Partition& partition, const DenseState& whole);
DensePtr whole_at_root(const DistributedVectorState& share);
Partition even_from_root(MPI_Comm communicator, Index size_at_root);

template <class T>
struct DistributedLeaf : DistributedOperand {
  using value_type = T;
  static constexpr Kind kind = Kind::vector;
  static constexpr Op op = Op::leaf;
};

template <class T>
struct ShareLeaf : DistributedLeaf<T> {
  std::shared_ptr<const DistributedVectorState> share;

  const ShareLeaf& leaf() const { return *this; }
  PartitionPtr rows() const { return share->partition; }

  template <class Compiler>
  int describe(Tree& tree) const {
    return tree.leaf(Kind::vector, dtype_of<T>, share->local);
  }
};

template <class E>
void join_partitions_in(const E& operand, PartitionPtr& found) {
  if constexpr (std::derived_from<E, DistributedOperand>) {
    join_partitions("element-wise operation", found, operand.leaf().rows());
  } else if constexpr (is_distributed<E>) {
    operand.args.apply([&](const auto&... args) { (join_partitions_in(args, found), ...); });
  }
}

/// All ranks know all ranges, so they refuse a mismatch alike, and before any message is sent.
template <class... Es>
PartitionPtr partition_of(const Es&... operands) {
  PartitionPtr found;
  (join_partitions_in(operands, found), ...);
  return found;
}

template <class T, class Compiler, class... Es>
Scalar<T> reduce_over_ranks(ReduceOp op, const Es&... operands) {
  const Partition partition(partition_of(operands...));
  Tree tree(current_device());
  const std::array args{describe<Compiler>(tree, operands)...};
  if (args.size() > 1) tree.node(Op::multiply, Kind::vector, dtype_of<T>, args, op);
  return Scalar<T>(reduce_shares(partition, tree, op, dtype_of<T>));
}

}  // namespace detail

/// A vector of which each rank holds its own rows. All ranks make the same statements with it.
template <ScalarType T>
class DistributedVector : public detail::DistributedOperand {
 public:
  using value_type = T;
  static constexpr detail::Kind kind = detail::Kind::vector;

  /// It has no partition until something is assigned to it.
  DistributedVector() = default;
  explicit DistributedVector(const Partition& rows, T value = T{}) {
    *share() = {state_of(rows), state_of(Vector<T>(rows.local_size(), value))};
  }

  /// Each rank gives the values of its own rows.
  DistributedVector(const Partition& rows, Vector<T> own) {
    detail::require_local_size(rows, own.size());
    *share() = {state_of(rows), state_of(Vector<T>(std::move(own)))};
  }

  template <DistributedExpression E, class Compiler = detail::ThisCompiler>
  DistributedVector(const E& expression) {
    store<Compiler>(expression);
  }

  DistributedVector(const DistributedVector& other) : DistributedOperand() {
    if (other.share_ && other.share_->partition) store<detail::HostCompiler>(other);
  }
  DistributedVector(DistributedVector&&) noexcept = default;
  ~DistributedVector() = default;

  DistributedVector& operator=(const DistributedVector& other) {
    if (this == &other) return *this;
    if (other.share()->partition) return store<detail::HostCompiler>(other);
    *share() = empty_share();
    return *this;
  }
  // It may have to copy, which can fail.
  DistributedVector& operator=(DistributedVector&& other) noexcept(false) {
    if (!share_ || !other.share_) {
      swap(*this, other);
    } else if (this != &other) {
      detail::move_into(share_->local, other.share_->local);
      share_->partition = other.share_->partition;
      *other.share_ = empty_share();
    }
    return *this;
  }

  template <DistributedExpression E, class Compiler = detail::ThisCompiler>
  DistributedVector& operator=(const E& expression) {
    return store<Compiler>(expression);
  }
  template <detail::Argument E, class Compiler = detail::ThisCompiler>
  DistributedVector& operator+=(const E& other) {
    return store<Compiler>(*this + other);
  }
  template <detail::Argument E, class Compiler = detail::ThisCompiler>
  DistributedVector& operator-=(const E& other) {
    return store<Compiler>(*this - other);
  }
  template <detail::Coefficient E, class Compiler = detail::ThisCompiler>
  DistributedVector& operator*=(const E& other) {
    return store<Compiler>(*this * other);
  }
  template <detail::Coefficient E, class Compiler = detail::ThisCompiler>
  DistributedVector& operator/=(const E& other) {
    return store<Compiler>(*this / other);
  }

  template <detail::Coefficient N>
  void fill(const N& value) {
    local().fill(value);
  }

  Partition partition() const { return Partition(share()->partition); }

  /// The elements of all ranks.
  Index size() const { return share()->partition ? partition().size() : 0; }

  /// This rank's elements, for statements that it makes by itself.
  VectorView<T> local() { return VectorView<T>(detail::dense_part(*share()->local, all, all)); }
  VectorView<const T> local() const {
    return VectorView<const T>(detail::dense_part(*share()->local, all, all));
  }

  detail::ShareLeaf<T> leaf() const { return {{}, share()}; }

  /// Expressions that were made from either then read its new values.
  friend void swap(DistributedVector& a, DistributedVector& b) noexcept {
    if (a.share_ && b.share_) {
      std::swap(*a.share_, *b.share_);
    } else {
      a.share_.swap(b.share_);
    }
  }

 private:
  static detail::DistributedVectorState empty_share() {
    return {nullptr, detail::dense_shape(detail::dtype_of<T>, 0, 1)};
  }

  const std::shared_ptr<detail::DistributedVectorState>& share() const {
    if (!share_) share_ = std::make_shared<detail::DistributedVectorState>(empty_share());
    return share_;
  }

  template <class Compiler, class E>
  DistributedVector& store(const E& expression) {
    detail::refuse_at_compile_time<detail::check_assignment(
        {kind, detail::dtype_of<T>}, {E::kind, detail::dtype_of<typename E::value_type>})>();
    const detail::PartitionPtr rows = detail::partition_of(expression);
    detail::Tree tree(detail::current_device());
    detail::describe<Compiler>(tree, expression);
    evaluate(tree, share()->local);
    share()->partition = rows;
    return *this;
  }

  mutable std::shared_ptr<detail::DistributedVectorState> share_;
};

/// Rank 0's vector, cut along the partition. What the other ranks pass is ignored.
template <ScalarType T>
DistributedVector<T> distribute(const Vector<T>& whole, const Partition& rows) {
  return {rows, Vector<T>(VectorView<const T>(detail::share_of_root(rows, *state_of(whole))))};
}

/// The same in even parts.
template <ScalarType T>
DistributedVector<T> distribute(const Vector<T>& whole, MPI_Comm communicator) {
  return distribute(whole, detail::even_from_root(communicator, whole.size()));
}

/// The whole vector on rank 0, and an empty one on the others.
template <DistributedExpression E, class Compiler = detail::ThisCompiler>
Vector<typename E::value_type> gather(const E& expression) {
  using T = typename E::value_type;
  const DistributedVector<T> value(expression);
  return VectorView<const T>(detail::whole_at_root(*value.leaf().share));
}

}  // namespace lacuna
