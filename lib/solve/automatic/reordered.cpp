// Iterates on a mesh that was numbered at random in a locality order. A solve permutes its vectors once.
#include "solve/automatic/reordered.hpp"

#include "formats/locality.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

// With fewer, x stays in the caches in any order.
constexpr Index least_reordered_entries = 2'000'000;

struct SolverOrder {
  std::shared_ptr<const IndicesState> list;  // Null if the given order will do.
};

Selection selection_from(const SolverOrder& order) {
  return {false, {0, order.list->values.size, 1}, order.list};
}

SparsePtr permuted(const SparsePtr& matrix, const Selection& order) {
  return formed(select(matrix, Selections{order, order}));
}

/// A graph that is no mesh stays scattered in any order.
SolverOrder find_order(const SparsePtr& matrix, SparsePtr& reordered) {
  Device& device = current_device();
  const CsrView csr = matrix->pattern->csr;
  const Index block_size = unknowns_per_node(csr);
  if (!is_scattered(device, csr, block_size)) return {};
  const SolverOrder order{find_locality_order(device, csr, block_size)};
  reordered = permuted(matrix, selection_from(order));
  return is_scattered(device, reordered->pattern->csr, block_size) ? SolverOrder{} : order;
}

class Reordered final : public Strategy {
 public:
  Reordered(Selection order, StrategyPtr inner) : order_(std::move(order)), inner_(std::move(inner)) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    AnyVector own_x(gathered(x.state()));
    const SolveReport report = inner_->improve(own_x, AnyVector(gathered(b.state())));
    scatter(own_x.state(), x.state());
    return report;
  }

  std::optional<SolveReport> iterate_columns(const DensePtr& b, const DensePtr& x) override {
    return solve_block(&Strategy::iterate_columns, b, x);
  }
  std::optional<SolveReport> solve_columns(const DensePtr& b, const DensePtr& x) override {
    return solve_block(&Strategy::solve_columns, b, x);
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    StrategyPtr inner = inner_->adjoint(kind);
    return inner ? std::make_unique<Reordered>(order_, std::move(inner)) : nullptr;
  }
  double log_determinant() override { return inner_->log_determinant(); }
  Inertia inertia() override { return inner_->inertia(); }
  void release_factors() override { inner_->release_factors(); }
  bool has_factors() const override { return inner_->has_factors(); }

  /// After a SingularError a new set-up follows, whose error has the user's row numbers.
  bool refresh(const SystemPtr& values) override {
    try {
      return inner_->refresh(local_system(permuted(values->diagonal_block(), order_)));
    } catch (const SingularError&) {
      return false;
    }
  }

  std::string describe() const override {
    return "It renumbers the unknowns inside, so that linked ones are near each other. " + inner_->describe();
  }

 private:
  static DensePtr shaped_like(const DenseState& block) {
    return dense_allocated(current_device(), block.dtype, block.rows, block.cols, block.layout);
  }

  DensePtr gathered(const DensePtr& block) const {
    const DensePtr result = shaped_like(*block);
    assign_to(result, select(as_block(block), Selections{order_, {true, {}, {}}}));
    return result;
  }

  void scatter(const DensePtr& from, const DensePtr& to) const {
    evaluate_selected(TreeOf(as_block(from)), to, {order_, {true, {}, {}}}, Combine::replace);
  }

  std::optional<SolveReport> solve_block(std::optional<SolveReport> (Strategy::*solve)(const DensePtr&,
                                                                                       const DensePtr&),
                                         const DensePtr& b, const DensePtr& x) const {
    const DensePtr own_x = shaped_like(*x);
    std::optional<SolveReport> report = (*inner_.*solve)(gathered(b), own_x);
    if (report) scatter(own_x, x);
    return report;
  }

  Selection order_;
  StrategyPtr inner_;
};

}  // namespace

std::optional<Renumbered> in_better_order(const SparsePtr& matrix) {
  if (matrix->values->rows < least_reordered_entries || matrix->rows != matrix->cols) return std::nullopt;
  SparsePtr reordered;
  const auto order = cached<SolverOrder>(matrix->pattern, [&] { return find_order(matrix, reordered); });
  if (!order->list) return std::nullopt;
  const Selection list = selection_from(*order);
  return Renumbered{list, reordered ? reordered : permuted(matrix, list)};
}

StrategyPtr in_best_order(const SystemPtr& system,
                          const std::function<StrategyPtr(const SystemPtr&)>& set_up) {
  if (!system->is_local()) return set_up(system);
  try {
    if (const std::optional<Renumbered> better = in_better_order(system->diagonal_block()))
      return std::make_unique<Reordered>(better->order, set_up(local_system(better->matrix)));
  } catch (const OutOfMemory&) {    // NOLINT(bugprone-empty-catch): the given order takes less memory.
  } catch (const SingularError&) {  // NOLINT(bugprone-empty-catch): the error comes again, with the user's
                                    // numbers.
  }
  return set_up(system);
}

}  // namespace lacuna::detail
