#include "derivative/kept_operator.hpp"

#include <unordered_set>

#include "base/message.hpp"
#include "derivative/pullback.hpp"
#include "ir/sources.hpp"
#include "solve/automatic/solver.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

/// What must give the same products later. It may be null.
OperatorPtr changeable_part(const OperatorPtr& given) {
  if (given->is_fixed) return given->uses;
  const OperatorPtr pinned = given->pinned();
  return pinned ? pinned->uses : given;
}

/// The operator's product with a vector that is always the same. The observer sees the operator's statements.
AnyExpression fingerprint_of(Operator& given, Observer* observer) {
  const AnyExpression noise(Op::generated_vector, {}, Generator{Generator::Of::normal, {given.cols, 1}, 1},
                            given.dtype);
  const DensePtr in = values_in(copied(noise));
  const DensePtr out = dense_filled(given.dtype, given.rows, 1, Layout::col_major, 0);
  const Observing observing(observer);
  given.apply(in, out);
  return {Kind::vector, out};
}

bool is_same_product(const AnyExpression& a, const AnyExpression& b) {
  return !(norm_of(a - b) > 1000 * epsilon_of(a.dtype()) * norm_of(b));
}

/// A product that reads the user's containers, or while a Frozen lasts, their copies from the set-up.
class FreezableProduct final : public Operator {
 public:
  class Frozen {
   public:
    explicit Frozen(bool freezes) : outer_(std::exchange(is_frozen_, freezes)) {}
    Frozen(const Frozen&) = delete;
    Frozen& operator=(const Frozen&) = delete;
    ~Frozen() { is_frozen_ = outer_; }

   private:
    bool outer_;
  };

  FreezableProduct(const OperatorPtr& live, OperatorPtr frozen)
      : Operator(live->dtype, live->rows, live->cols), live_(live), frozen_(std::move(frozen)) {
    has_adjoint = live->has_adjoint;
    can_be_captured = live->can_be_captured;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    (is_frozen_ ? frozen_ : live_)->apply(in, out);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    (is_frozen_ ? frozen_ : live_)->apply_adjoint(in, out);
  }
  std::string describe() const override { return live_->describe(); }

 private:
  static inline thread_local bool is_frozen_ = false;
  OperatorPtr live_;
  OperatorPtr frozen_;
};

/// Notes whether statements read an operand.
class Sentry final : public Observer {
 public:
  explicit Sentry(Tape& tape) : tape_(tape) {}

  void write(const Tree& value, const Write& /*write*/, const Run& run) override {
    const Observing unobserved;
    has_seen = has_seen || tape_.follows(expression_of(value)) || tape_.has_missed(sources_of(value));
    for (const TreeNode& node : value.nodes()) {
      const auto* given = std::get_if<OperatorPtr>(&node.payload);
      const OperatorPtr inner = given != nullptr ? changeable_part(*given) : nullptr;
      if (inner && !has_seen && visited_.insert(inner).second) fingerprint_of(*inner, this);
    }
    run(value);
  }
  void expose(const DenseState& array, bool /*may_write*/) override {
    has_seen = has_seen || tape_.follows(array);
  }

  bool has_seen = false;

 private:
  Tape& tape_;
  std::unordered_set<OperatorPtr> visited_;
};

class KeptOperator final : public Operator {
 public:
  KeptOperator(Tape& tape, const OperatorPtr& given)
      : Operator(given->dtype, given->rows, given->cols), inner_(given->pinned()) {
    if (!inner_) inner_ = given;
    has_adjoint = inner_->has_adjoint;
    takes_double_precision = inner_->takes_double_precision;
    home = inner_->home;
    is_fixed = true;
    if (const auto& own = inner_->origin; own && tape.follows(own->matrix)) {
      // The operators in its matrix may have been kept for another tape.
      Rewriter on_this_tape([&](const AnyExpression& node) -> std::optional<AnyExpression> {
        const auto* nested = std::get_if<OperatorPtr>(&node.payload());
        return nested != nullptr && tape.follows(node) ? std::optional<AnyExpression>(kept(tape, *nested))
                                                       : std::nullopt;
      });
      origin =
          std::make_shared<Origin>(Origin{tape.held(on_this_tape(own->matrix), true), own->of, own->damp});
    }
    hides = hides_operand(*given) || tape.has_missed(inner_->sources);
    watched_ = changeable_part(given);
    if (!watched_) return;
    Sentry sentry(tape);
    fingerprint_ = fingerprint_of(*watched_, &sentry);
    hides = hides || (sentry.has_seen && !inner_->origin);
    if (dynamic_cast<const FreezableProduct*>(watched_.get()) == nullptr) return;
    const FreezableProduct::Frozen frozen(true);
    is_stale_ = !is_same_product(fingerprint_of(*watched_, nullptr), fingerprint_);
  }

  void apply(const DensePtr& in, const DensePtr& out) override { use(&Operator::apply, in, out); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    use(&Operator::apply_adjoint, in, out);
  }
  std::string describe() const override { return inner_->describe(); }

  void require_unchanged() const {
    if (const auto* other = dynamic_cast<const KeptOperator*>(inner_.get())) other->require_unchanged();
    if (is_stale_) refuse("a solver's matrix was written after its set-up; call its update() first");
    const FreezableProduct::Frozen frozen(true);
    if (watched_ && !is_same_product(fingerprint_of(*watched_, nullptr), fingerprint_))
      refuse(
          "an operator or a preconditioner has changed since it was applied; make a new one for new values");
  }

  bool hides = false;

 private:
  /// An absolute tolerance is meant for the size of the first right-hand side, so gradients get that size,
  /// or one that leaves them half their digits.
  void use(void (Operator::*product)(const DensePtr&, const DensePtr&), const DensePtr& in,
           const DensePtr& out) {
    const FreezableProduct::Frozen frozen(!is_stale_);
    const double atol = absolute_tolerance_of(*inner_);
    const double size = atol > 0 ? reduced(ReduceOp::abs_max, as_block(in)) : 0;
    const double factor = wanted_size_ && size > 0 && std::isfinite(size) ? *wanted_size_ / size : 1;
    if (!wanted_size_) wanted_size_ = greater(size, atol / std::sqrt(epsilon_of(dtype)));
    ((*inner_).*product)(factor == 1 ? in : values_in(copied(factor * as_block(in))), out);
    if (factor != 1) assign_to(out, as_block(out) / factor);
  }

  bool is_stale_ = false;
  std::optional<double> wanted_size_;
  OperatorPtr inner_;
  OperatorPtr watched_;
  AnyExpression fingerprint_ = 0.0;
};

class SharingInverse final : public Operator {
 public:
  SharingInverse(const SystemSolver& choice, const SparsePtr& entries)
      : Operator(entries->dtype(), entries->cols, entries->rows), choice_(choice), entries_(entries) {
    has_adjoint = is_fixed = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override { solver().apply(in, out); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { solver().apply_adjoint(in, out); }
  std::string describe() const override { return choice_.rule; }

 private:
  Operator& solver() {
    if (!solver_ || address_ != entries_->values->data) solver_ = choice_.inverse_of(entries_);
    address_ = entries_->values->data;
    return *solver_;
  }

  SystemSolver choice_;
  SparsePtr entries_;
  const void* address_ = nullptr;
  OperatorPtr solver_;
};

}  // namespace

OperatorPtr kept(Tape& tape, const OperatorPtr& given) {
  const Observing unobserved;
  return std::make_shared<KeptOperator>(tape, given);
}

void require_unchanged(const AnyExpression& value) {
  const Observing unobserved;
  has_node(value, [](const AnyExpression& node) {
    const auto* given = std::get_if<OperatorPtr>(&node.payload());
    if (const auto* own = given != nullptr ? dynamic_cast<const KeptOperator*>(given->get()) : nullptr)
      own->require_unchanged();
    return false;
  });
}

AnyExpression adjoint_product(const AnyExpression& inverse, const AnyExpression& gradient,
                              const std::optional<AnyExpression>& matrix) {
  try {
    return stored(adjoint(inverse) * gradient);
  } catch (const ConvergenceError& error) {
    throw ConvergenceError(text("gradient: in the adjoint solve, whose right-hand side must be in a singular "
                                "matrix's range too: ",
                                error.what()),
                           error.residual());
  } catch (const Error& error) {
    if (!is_finite(gradient))
      return filled(gradient.dtype(), {inverse.cols(), gradient.cols()}, NAN, gradient.kind());
    // The user's own preconditioner may have no adjoint.
    if (typeid(error) != typeid(Error) || !matrix ||
        has_node(*matrix, [](const AnyExpression& node) { return node.op() == Op::linear_operator; }))
      throw;
    return stored({Op::solve_system,
                   {gradient, matrix->kind() == Kind::sparse ? adjoint(*matrix) : prune(adjoint(*matrix))},
                   automatic_solver()});
  }
}

OperatorPtr freezable(const OperatorPtr& live, const OperatorPtr& frozen) {
  return std::make_shared<FreezableProduct>(live, frozen);
}

OperatorPtr inverse_sharing(const SystemSolver& choice, const SparsePtr& entries,
                            const AnyExpression& matrix) {
  const OperatorPtr inverse = std::make_shared<SharingInverse>(choice, entries);
  inverse->origin = std::make_shared<Origin>(Origin{matrix});
  return inverse;
}

std::shared_ptr<const Origin> origin_of(const OperatorPtr& given) {
  const OperatorPtr pinned = given->pinned();
  return (pinned ? pinned : given)->origin;
}

bool hides_operand(const Operator& given) {
  const auto* own = dynamic_cast<const KeptOperator*>(&given);
  return own != nullptr && own->hides;
}

}  // namespace lacuna::detail::derivative
