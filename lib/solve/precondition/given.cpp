// Turns a preconditioner into an operator for the user, and the user's operator into a preconditioner.
#include "solve/system/abilities.hpp"
#include "solve/system/method.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/set_up.hpp"

namespace lacuna::detail {
namespace {

/// It stays the same operator through updates, so that those which hold it follow.
class KeptPreconditioner final : public Operator {
 public:
  KeptPreconditioner(const SystemMatrix& given, DType type, PreconditionerChoice kind)
      : Operator(type, given.extents.rows, given.extents.cols), kind_(std::move(kind)) {
    require_square(given.extents);
    update(given);
    abilities = std::make_shared<Abilities>(Abilities{.is_costly = abilities_of(current_).is_costly,
                                                      .coverage = [this] { return coverage_of(current()); },
                                                      .workspace = mutex_});
  }

  void update(const SystemMatrix& given) {
    if (given.extents.rows != rows || given.extents.cols != cols)
      fail<ShapeError>("update: the preconditioner is ", rows, " x ", cols, ", but the matrix is ",
                       given.extents.rows, " x ", given.extents.cols, "; make a new one");
    const ContextScope scope(context_);
    current_device().require_not_capturing("set up a preconditioner");
    if (kind_.build && !given.entries)
      fail<Error>("preconditioner: this needs the matrix's entries, which an operator doesn't have");
    const SparsePtr entries = kind_.build ? given.entries() : sparse_identity(dtype, rows);
    const std::scoped_lock turn(*mutex_);
    // A diagonal follows any pattern.
    if (current_ && (matrix || entries->pattern->serial_number == pattern_number_) &&
        (!kind_.build || current_->refresh(local_system(entries))))
      return;
    const OperatorPtr next =
        kind_.build ? kind_.build(local_system(entries)) : matrix_operator(entries, "no preconditioner");
    if (!current_) {
      home = next->home;
      matrix = next->matrix;
      system = next->system;
    }
    current_ = next;
    pattern_number_ = entries->pattern->serial_number;
    has_adjoint = next->has_adjoint;
    can_be_captured = next->can_be_captured;
    ++*set_ups_;
  }

  void apply(const DensePtr& in, const DensePtr& out) override { use(false, in, out); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { use(true, in, out); }
  std::string describe() const override { return current()->describe(); }

 private:
  OperatorPtr current() const {
    const std::scoped_lock turn(*mutex_);
    return current_;
  }

  void use(bool is_adjoint, const DensePtr& in, const DensePtr& out) {
    const Turn turn = take_turn(mutex_);
    if (is_adjoint && !has_adjoint)
      fail<Error>("the preconditioner has had no adjoint since its last update");
    if (Recording* capture = current_device().recording())
      capture->require([set_ups = set_ups_, then = set_ups_->load()] { return *set_ups == then; },
                       "a preconditioner was updated with another pattern, or had to be set up anew");
    is_adjoint ? current_->apply_adjoint(in, out) : current_->apply(in, out);
  }

  PreconditionerChoice kind_;
  Context context_ = Context::current();
  WorkspaceMutex mutex_ = std::make_shared<std::recursive_mutex>();
  OperatorPtr current_;
  Index pattern_number_ = 0;
  std::shared_ptr<std::atomic<Index>> set_ups_ = std::make_shared<std::atomic<Index>>(0);
};

}  // namespace

OperatorPtr preconditioner_operator(const SystemMatrix& matrix, DType dtype,
                                    const PreconditionerChoice& kind) {
  const SetUp set_up(matrix, Origin::Of::preconditioner);
  const OperatorPtr made = std::make_shared<KeptPreconditioner>(matrix, dtype, kind);
  set_up.mark(*made);
  return made;
}

void update_preconditioner(Operator& preconditioner, const SystemMatrix& matrix) {
  const SetUp set_up(matrix, Origin::Of::preconditioner);
  static_cast<KeptPreconditioner&>(preconditioner).update(matrix);
  set_up.mark(preconditioner);
}

PreconditionerChoice given_preconditioner(const SystemMatrix& inverse) {
  require_square(inverse.extents);
  const Observing unobserved;
  const OperatorPtr given =
      inverse.product ? inverse.product : matrix_operator(inverse.entries(), "your matrix");
  return {[=](const SystemPtr& /*system*/) { return OperatorPtr(given); }, false};
}

}  // namespace lacuna::detail
