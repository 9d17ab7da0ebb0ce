// Gives each member an ordinary solver. That suits a few large members, and any method.
#include "dynamic/statements.hpp"
#include "solve/batch/solvers.hpp"

namespace lacuna::detail::batch {
namespace {

constexpr const char* waits_for_members = "solve the members of SparseBlocks one by one";

/// False if the work finds the matrix singular, or can't solve with it.
bool succeeds(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const SingularError&) {
    return false;
  } catch (const ConvergenceError&) {
    return false;
  }
}

OperatorPtr inverse_of_member(const SparsePtr& member, const MethodChoice& method,
                              const PreconditionerChoice& preconditioner) {
  if (!std::isfinite(reduced(ReduceOp::abs_max, member)))
    throw SingularError("solve: a member isn't finite", 0);
  return make_solver(member->dtype(), {{member->rows, member->cols}, [&] { return formed(member); }}, method,
                     preconditioner);
}

/// As in the kernels, a right-hand side that isn't finite spoils only its own solution.
void solve_member(const OperatorPtr& inverse, const MemberSides& sides, Index k) {
  const AnyExpression turned = sides.transposed ? transpose(inverse) : inverse;
  const Range rows{k * inverse->rows, inverse->rows, 1};
  const DensePtr solution = dense_filled(sides.out.dtype, rows.count, sides.out.cols, Layout::col_major, NAN);
  for (Index j = 0; j < sides.out.cols; ++j) {
    const AnyVector b(std::make_shared<DenseState>(part_of(sides.right, rows, {j, 1, 1})));
    if (std::isfinite(reduced(ReduceOp::abs_max, b)))
      assign_to(dense_part(*solution, all, j), (sides.conjugated ? conj(turned) : turned) * b);
  }
  assign_to(std::make_shared<DenseState>(part_of(sides.out, rows, {0, sides.out.cols, 1})),
            {Kind::matrix, solution});
}

/// Calls `use` for each member, and notes those for which it fails.
Task for_each_member(const SparseState& members, const BufferPtr& failed,
                     const std::function<void(Index, const SparsePtr&)>& use) {
  Device& device = current_device();
  if (members.members * members.rows == 0)
    return [&device, failed] {
      if (failed->owned_bytes() > 0) device.fill_bytes(failed->data(), 0, failed->owned_bytes());
    };
  device.require_not_capturing(waits_for_members);
  return [=, &device] {
    std::vector<std::uint8_t> flags(members.members);
    for (Index k = 0; k < members.members; ++k)
      flags[k] = succeeds([&] { use(k, member_view(members, k)); }) ? 0 : 1;
    device.transfer(failed->data(), flags.data(), members.members);
  };
}

class SeparateSolvers final : public MemberSolver, public std::enable_shared_from_this<SeparateSolvers> {
 public:
  SeparateSolvers(const SparseState& members, MethodChoice method, PreconditionerChoice preconditioner)
      : pattern_(members.pattern),
        method_(std::move(method)),
        preconditioner_(std::move(preconditioner)),
        members_(members.rows > 0 ? members.members : 0) {}

  bool fits(const SparseState& members) const override {
    return members.pattern == pattern_ && members.members == std::ssize(members_);
  }

  /// An iteration learns that its matrix is singular only from a right-hand side, so each solves for a random
  /// one.
  Task update(const SparseState& members, const BufferPtr& failed, bool /*may_wait*/) override {
    return for_each_member(members, failed, [self = shared_from_this()](Index k, const SparsePtr& member) {
      Prepared made{formed(member), nullptr};
      self->members_[k] = {};
      const AnyExpression noise(Op::generated_vector, {},
                                Generator{Generator::Of::uniform, {member->rows, 1}},
                                real_of(member->dtype()));
      const AnyExpression sizes = row_sums(abs(made.matrix));
      if (!(reduced(ReduceOp::min, sizes) > 0)) throw SingularError("solve: a member has a row of zeros", k);
      const auto set_up = [&](const MethodChoice& method, const PreconditionerChoice& preconditioner) {
        made.inverse = inverse_of_member(made.matrix, method, preconditioner);
        return reduced(ReduceOp::abs_max, made.inverse * hadamard(sizes, noise + 1));
      };
      // A huge solution has a small backward error even if the matrix is singular. The automatic choice looks
      // closer.
      double size = HUGE_VAL;
      if (self->method_.descriptor->batched != BatchedForm::automatic)
        succeeds([&] { size = set_up(self->method_, self->preconditioner_); });
      if (!(size < lesser(1e7, 1e-3 / epsilon_of(member->dtype())))) set_up({}, {});
      self->members_[k] = made;
    });
  }

  Task solve(const MemberSides& sides) override {
    if (!members_.empty()) current_device().require_not_capturing(waits_for_members);
    return [self = shared_from_this(), sides] {
      for (Index k = 0; k < std::ssize(self->members_); ++k) {
        const Prepared& own = self->members_[k];
        if (own.inverse && !succeeds([&] { solve_member(own.inverse, sides, k); }))
          solve_member(inverse_of_member(own.matrix, {}, {}), sides, k);
      }
    };
  }

  bool copy_from(const MemberSolver& /*other*/) override { return false; }
  void add_buffers(QueueSet& /*queues*/) const override {}
  std::string describe() const override {
    return text(members_.size(), " sparse blocks, each with a solver of its own");
  }

 private:
  struct Prepared {
    SparsePtr matrix;
    OperatorPtr inverse;  // Null if it failed.
  };

  PatternPtr pattern_;
  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  std::vector<Prepared> members_;
};

}  // namespace

std::shared_ptr<MemberSolver> separate_solvers(const SparseState& members, const MethodChoice& method,
                                               const PreconditionerChoice& preconditioner) {
  return std::make_shared<SeparateSolvers>(members, method, preconditioner);
}

Task solve_separately(const SparseState& members, const MemberSides& sides, const BufferPtr& failed) {
  return for_each_member(members, failed, [sides](Index k, const SparsePtr& member) {
    solve_member(inverse_of_member(member, {}, {}), sides, k);
  });
}

}  // namespace lacuna::detail::batch
