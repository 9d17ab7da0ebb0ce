// Block preconditioners for [K C; B E] * [u; p] = [f; g], whose Schur complement is S = E - B * inverse(K) *
// C. D is the diagonal of K.
#include "base/message.hpp"
#include "formats/packed_copies.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/precondition/block_preconditioners.hpp"
#include "solve/precondition/composite.hpp"
#include "solve/precondition/saddle_blocks.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

/// The vectors of the two blocks, and what every form does with them.
class SaddlePoint : public CompositePreconditioner {
 public:
  SaddlePoint(const Splitting& given, const SaddleBlocks& blocks)
      : CompositePreconditioner(*blocks.a, true),
        splitting(given),
        B(blocks.b),
        C(blocks.c),
        constraints_(B->total_rows()) {
    optimize(current_device(), B->diagonal_block());
    optimize(current_device(), C->diagonal_block());
  }

  bool refresh(const SystemPtr& values) final {
    require_finite(values->own_rows());
    const SaddleBlocks blocks(values, splitting);
    if (!follow(blocks)) return false;
    B->assign_values(*blocks.b);
    C->assign_values(*blocks.c);
    return true;
  }

  std::string describe() const final {
    return text("the blocks of a saddle point with ", constraints_,
                constraints_ == 1 ? " constraint. " : " constraints. ", describe_form());
  }

 protected:
  /// Turns u, which starts as f, into the answer, and sets p. It may overwrite g.
  virtual void solve_blocks() = 0;
  /// As refresh().
  virtual bool follow(const SaddleBlocks& blocks) = 0;
  virtual std::string describe_form() const = 0;

  Splitting splitting;
  SystemPtr B;
  SystemPtr C;
  AnyVector u = unset_vector(dtype, splitting.primal.size());
  AnyVector g = unset_vector(dtype, splitting.constraints.size());
  AnyVector p = unset_vector(dtype, splitting.constraints.size());

 private:
  void solve(const AnyVector& r, AnyVector& z) final {
    u = splitting.primal.part_of(r);
    g = splitting.constraints.part_of(r);
    solve_blocks();
    splitting.primal.place(u, z);
    splitting.constraints.place(p, z);
  }

  Index constraints_;
};

/// For constraints that hardly overlap, such as voltage sources or ties. With a weight W for each, this
/// solves with -inverse(W) in place of E.
class AugmentedLagrangian final : public SaddlePoint {
 public:
  AugmentedLagrangian(const Splitting& given, const SaddleBlocks& blocks)
      : SaddlePoint(given, blocks),
        // A long row would make the augmented matrix dense.
        is_short_(blocks.rows_within(64)),
        short_(splitting.constraints.spread(is_short_)),
        weights_(weights_for(blocks)),
        cycle_(multigrid_for_block(augmented(blocks, weights_))) {}

 private:
  void solve_blocks() override {
    p = where(is_short_, hadamard(weights_, g), 0);
    u += C->product() * p;
    assign_product(u, cycle_, u);
    p = hadamard(weights_, B->product() * u - g);
  }

  /// power-grid takes 28 uses with a factor of 3, 26 with 10, and about 40 with 100.
  AnyVector weights_for(const SaddleBlocks& blocks) const {
    return unset_vector(dtype, p.rows()) =
               -1.0 / (blocks.e + where(is_short_, blocks.updates / 10.0, blocks.updates));
  }

  SystemPtr augmented(const SaddleBlocks& blocks, const AnyVector& weights) const {
    const AnyVector of_short =
        vector_of(short_.part_of(splitting.constraints.spread(weights)), short_.size());
    return updated_block(*blocks.a, splitting.primal, short_, of_short,
                         *block_of(*blocks.a, short_, &splitting.primal));
  }

  bool follow(const SaddleBlocks& blocks) override {
    const AnyVector weights = weights_for(blocks);
    if (!cycle_->refresh(augmented(blocks, weights))) return false;
    weights_ = weights;
    return true;
  }

  std::string describe_form() const override {
    return "They hardly overlap, so they are added to the other unknowns' block as penalties. That has " +
           cycle_->describe();
  }

  AnyVector is_short_;
  Subset short_;
  AnyVector weights_;
  OperatorPtr cycle_;
};

/// For a K that is like its diagonal, as a mass matrix is. This solves with D in place of K.
class ConstraintPreconditioner final : public SaddlePoint {
 public:
  ConstraintPreconditioner(const Splitting& given, const SaddleBlocks& blocks)
      : SaddlePoint(given, blocks),
        inverses_(blocks.inverses),
        cycle_(multigrid_for_block(blocks.schur_with(1))) {}

 private:
  void solve_blocks() override {
    u = hadamard(inverses_, u);
    g -= B->product() * u;
    assign_product(p, cycle_, g);
    u -= hadamard(inverses_, C->product() * p);
  }

  bool follow(const SaddleBlocks& blocks) override {
    if (!cycle_->refresh(blocks.schur_with(1))) return false;
    inverses_ = blocks.inverses;
    return true;
  }

  std::string describe_form() const override {
    return "The other unknowns' block is like its diagonal, and the Schur complement of that has " +
           cycle_->describe();
  }

  AnyVector inverses_;
  OperatorPtr cycle_;
};

/// For a K that needs multigrid. Unless the user gives S, its inverse is a sum, after Cahouet and Chabard: a
/// diagonal for rough pressures, and for smooth ones that of K's smallest eigenvalue times D in place of K.
class BlockTriangular final : public SaddlePoint {
 public:
  BlockTriangular(const Splitting& given, const SaddleBlocks& blocks, const SystemPtr& k,
                  const SparsePtr& schur)
      : SaddlePoint(given, blocks), cycle_(multigrid_for_block(k)) {
    if (schur) {
      const SystemPtr own = B->block_diagonal(formed(schur, dtype));
      const AnyExpression agreement =
          hadamard(conj(diagonal(own->diagonal_block())), blocks.e + blocks.updates);
      sign_ = B->inner()->reduced(ReduceOp::sum, sign(real(agreement))) < 0 ? -1 : 1;
      schur_cycle_ = multigrid_for_block(own);
      return;
    }
    weights_.emplace(weights_for(blocks));
    if (!blocks.has_sparse_schur()) return;
    eigenvalue_ = smallest_eigenvalue(*k, blocks.inverses, cycle_);
    schur_ = blocks.schur_with(eigenvalue_);
    schur_cycle_ = multigrid_for_block(schur_);
  }

 private:
  void solve_blocks() override {
    p = schur_cycle_ ? sign_ * (schur_cycle_ * g) : AnyExpression(0.0);
    if (weights_) p += hadamard(*weights_, g);
    u -= C->product() * p;
    assign_product(u, cycle_, u);
  }

  /// taylor-hood at scale 0.4 takes 32 uses with this 2, and 40 with 3.3.
  AnyVector weights_for(const SaddleBlocks& blocks) const {
    return unset_vector(dtype, p.rows()) = 1.0 / (blocks.e + 2.0 * blocks.updates);
  }

  bool follow(const SaddleBlocks& blocks) override {
    const SystemPtr schur = schur_ ? blocks.schur_with(eigenvalue_) : nullptr;
    if (schur && !schur_cycle_->refresh(schur)) return false;
    const auto restore = [&] { return schur && schur_cycle_->refresh(schur_); };
    try {
      if (!cycle_->refresh(blocks.k())) return restore(), false;
    } catch (const Error&) {
      restore();
      throw;
    }
    schur_ = schur;
    if (weights_) *weights_ = weights_for(blocks);
    return true;
  }

  std::string describe_form() const override {
    return text(!weights_      ? "Your matrix stands for their Schur complement"
                : schur_cycle_ ? "A diagonal and a multigrid cycle stand for their Schur complement"
                               : "A diagonal stands for their Schur complement",
                ", and the other unknowns have ", cycle_->describe());
  }

  OperatorPtr cycle_;
  OperatorPtr schur_cycle_;
  SystemPtr schur_;  // Unless it is the user's.
  std::optional<AnyVector> weights_;
  double eigenvalue_ = 1;
  double sign_ = 1;
};

OperatorPtr best_form(const SystemPtr& system, const AnyVector& mask, const SparsePtr& schur) {
  const Splitting splitting(*system, mask);
  if (schur && (schur->rows != splitting.constraints.size() || schur->cols != schur->rows))
    fail<ShapeError>("saddle_point: there are ", splitting.constraints.size(), " constraints, but schur is ",
                     schur->rows, " x ", schur->cols);
  const SaddleBlocks blocks(system, splitting);
  const bool is_given = system->inner()->holds_anywhere(schur != nullptr);
  if (is_given && !schur) fail<ShapeError>("saddle_point: another rank gave schur, but this one didn't");
  if (!is_given && !blocks.overlap()) return std::make_shared<AugmentedLagrangian>(splitting, blocks);
  const SystemPtr k = blocks.k();
  if (!is_given && blocks.has_sparse_schur() && is_like_its_diagonal(*k, blocks.inverses))
    return std::make_shared<ConstraintPreconditioner>(splitting, blocks);
  return std::make_shared<BlockTriangular>(splitting, blocks, k, schur);
}

OperatorPtr build_saddle_point(const SystemPtr& system, const SaddlePointOptions& options) {
  require_finite(system->own_rows());
  const SparsePtr& schur = options.schur.matrix;
  if (schur && is_complex(schur->dtype()) && !is_complex(system->dtype()))
    fail<Error>("saddle_point: schur is complex, but the matrix is real");
  if (schur) require_finite(schur);
  const InnerProduct& inner = *system->inner();
  std::optional<AnyVector> mask;
  if (inner.holds_anywhere(options.constraints.has_value())) {
    mask.emplace(DType::f64, system->rows());
    if (options.constraints) {
      const Selection list = selection_of(*options.constraints).within(system->rows(), "row");
      evaluate_selected(TreeOf(unset_doubles(list.range.count) = 1), mask->state(), {list, {true, {}, {}}},
                        Combine::replace);
    }
  } else if (auto found = system->total_rows() > 0 ? find_constraints(*system, system->is_hermitian())
                                                   : std::nullopt) {
    mask.emplace(*found);
  }
  const double count = mask ? inner.reduced(ReduceOp::sum, *mask) : 0;
  if (count > 0 && count < static_cast<double>(system->total_rows())) return best_form(system, *mask, schur);
  if (inner.holds_anywhere(first_bad_pivot(*system->diagonal_block()) >= 0 || (schur && schur->rows > 0)))
    throw SingularError(
        "saddle_point: the constraints must be some of the unknowns, and include each that has 0 on the "
        "diagonal; list them in the option `constraints`, or try lu()",
        0);
  return state_of(amg()).build(system);
}

}  // namespace

OperatorPtr saddle_point_operator(const SystemPtr& system, const AnyVector& constraints) {
  return best_form(system, constraints, nullptr);
}

}  // namespace lacuna::detail

lacuna::Preconditioner lacuna::saddle_point(const SaddlePointOptions& options) {
  return Preconditioner(
      {.build = [=](const detail::SystemPtr& system) { return detail::build_saddle_point(system, options); },
       .ignores_order = !options.constraints && !options.schur.matrix,
       .is_unsymmetric = true});
}
