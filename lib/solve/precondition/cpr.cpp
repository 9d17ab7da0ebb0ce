// The constrained pressure residual method (Wallis, 1983): multigrid on the pressures, and then sweeps on all
// fields. Each cell's equations are first solved for its own unknowns, which gives the quasi-IMPES weights.
#include "base/message.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/precondition/block_preconditioners.hpp"
#include "solve/precondition/composite.hpp"
#include "solve/precondition/jacobi_sweeps.hpp"
#include "solve/structure/cells.hpp"
#include "solve/structure/subset.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

struct Decoupled {
  Decoupled(const LinearSystem& system, const Nodes& cells)
      : inverse(inverse_of_cell_blocks(system, cells)),
        matrix(system.block_diagonal(inverse)->times(system)) {}

  SparsePtr inverse;
  SystemPtr matrix;
};

/// Multigrid needs the pressure equations in units of flow, so that they nearly add up to 0. These factors
/// bring each one's weights to a sum of 1, where the cells' equations count in their usual proportion.
AnyVector flow_units(const Decoupled& decoupled, const Subset& pressures) {
  const AnyVector mask = pressures.mask();
  const InnerProduct& inner = *decoupled.matrix->inner();
  const auto weights_of = [&](const AnyExpression& equations) {
    return vector_of(pressures.part_of(vector_of(abs(decoupled.inverse) * equations, mask.rows())),
                     pressures.size());
  };
  const AnyVector own = weights_of(mask);
  const AnyVector others = weights_of(1.0 - mask);
  const AnyExpression has_both = own > 0.0 && others > 0.0;
  const double proportion = std::exp(inner.reduced(ReduceOp::sum, where(has_both, log(own / others), 0)) /
                                     greater(inner.reduced(ReduceOp::sum, where(has_both, 1.0, 0.0)), 1.0));
  return unset_vector(real_of(decoupled.inverse->dtype()), pressures.size()) =
             1.0 / (own + proportion * others);
}

class Cpr final : public CompositePreconditioner {
 public:
  Cpr(const Decoupled& decoupled, Nodes cells, const AnyVector& mask)
      : CompositePreconditioner(*decoupled.matrix),
        cells_(std::move(cells)),
        pressures_(mask),
        inverse_(decoupled.inverse),
        units_(flow_units(decoupled, pressures_)),
        pressure_matrix_(pressure_matrix(decoupled, units_)),
        cycle_(cycle_for(pressure_matrix_)),
        // two-phase takes 62 uses with four sweeps, and 38 with eight.
        sweeps_(*decoupled.matrix, 8, 1) {
    has_adjoint = true;
  }

  bool refresh(const SystemPtr& values) override {
    require_finite(values->own_rows());
    const Decoupled decoupled(*values, cells_);
    const AnyVector units = flow_units(decoupled, pressures_);
    const SystemPtr pressure = pressure_matrix(decoupled, units);
    if (!cycle_->refresh(pressure)) return false;
    pressure_matrix_ = pressure;
    adjoint_cycle_.reset();
    units_ = units;
    local_system(inverse_)->assign_values(*local_system(decoupled.inverse));
    sweeps_.refresh(decoupled.matrix);
    return true;
  }

  std::string describe() const override {
    return text("CPR for cells of ", cells_.size,
                " unknowns: sweeps of block Jacobi on all of them, after the pressures have had ",
                cycle_->describe());
  }

 private:
  Coverage coverage() const override {
    return coverage_of(cycle_) == Coverage::all_but_null_space ? Coverage::all_but_null_space
                                                               : Coverage::rough_errors;
  }

  SystemPtr pressure_matrix(const Decoupled& decoupled, const AnyVector& units) const {
    return rescaled(*block_of(*decoupled.matrix, pressures_, &pressures_), units, std::nullopt);
  }

  static OperatorPtr cycle_for(const SystemPtr& matrix) {
    return multigrid_for_block(matrix, {.block_size = 1});
  }

  void solve(const AnyVector& r, AnyVector& z) override {
    y_ = inverse_ * r;
    flows_ = hadamard(units_, pressures_.part_of(y_));
    assign_product(p_, cycle_, flows_);
    pressures_.place(p_, z = 0);
    sweeps_.run(z, y_);
  }

  void solve_adjoint(const AnyVector& r, AnyVector& z) override {
    if (!adjoint_cycle_) {
      current_device().require_not_capturing("set up a transposed preconditioner on its first use");
      adjoint_cycle_ = cycle_for(pressure_matrix_->adjoint());
    }
    sweeps_.run_adjoint(z = r, y_);
    p_ = pressures_.part_of(z);
    flows_ = adjoint_cycle_ * p_;
    y_ += pressures_.spread(p_ = hadamard(units_, flows_));
    z = adjoint(inverse_) * y_;
  }

  Nodes cells_;
  Subset pressures_;
  SparsePtr inverse_;
  AnyVector units_;
  SystemPtr pressure_matrix_;
  OperatorPtr cycle_;
  OperatorPtr adjoint_cycle_;
  JacobiSweeps sweeps_;
  AnyVector y_ = unset_vector(dtype, rows);
  AnyVector flows_ = unset_vector(dtype, pressures_.size());
  AnyVector p_ = unset_vector(dtype, pressures_.size());
};

OperatorPtr build_cpr(const SystemPtr& system, const CprOptions& options) {
  require_finite(system->own_rows());
  const Nodes cells = find_nodes(*system, options.block_size, "cpr");
  if (options.block_size == 1 || system->total_rows() == 0) return state_of(amg()).build(system);
  if (cells.size == 1)
    fail<Error>(
        "cpr: the pattern shows no cells with several unknowns; number them cell by cell, and give "
        "block_size");
  const Decoupled decoupled(*system, cells);
  return std::make_shared<Cpr>(decoupled, cells, find_pressures(*decoupled.matrix, cells).mask);
}

}  // namespace

OperatorPtr cpr_operator(const LinearSystem& system, const Nodes& cells) {
  const Decoupled decoupled(system, cells);
  const Pressures pressures = find_pressures(*decoupled.matrix, cells);
  return pressures.stand_out ? std::make_shared<Cpr>(decoupled, cells, pressures.mask) : nullptr;
}

}  // namespace lacuna::detail

lacuna::Preconditioner lacuna::cpr(const CprOptions& options) {
  using namespace detail;
  if (options.block_size < 0 || options.block_size > Nodes::most_found)
    fail<Error>("cpr: block_size is ", options.block_size, ", but must be between 0 and ", Nodes::most_found);
  return Preconditioner({.build = [=](const SystemPtr& system) { return build_cpr(system, options); },
                         .ignores_order = options.block_size == 0,
                         .is_unsymmetric = true});
}
