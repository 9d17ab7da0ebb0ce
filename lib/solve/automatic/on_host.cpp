#include "solve/automatic/on_host.hpp"

#include "device/queue_lock.hpp"
#include "device/threads.hpp"
#include "ordering/graph.hpp"
#include "run/context_state.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// One context keeps the plans and the latest analysis. Like the default one, it is never destroyed.
const Context& host_context() {
  static const Context* const context = new Context(cpu_context({.name = "one core of the host"}));
  return *context;
}

DensePtr copy_on_host(const DenseState& given) {
  DensePtr copy = dense_allocated(state_of(host_context()).device(), given.dtype, given.rows, given.cols,
                                  Layout::col_major);
  read_dense(given, Layout::col_major, copy->data);
  return copy;
}

void copy_back(const DenseState& on_host, const DensePtr& to) {
  Device& device = current_device();
  const DensePtr staged = dense_allocated(device, to->dtype, to->rows, to->cols, Layout::col_major);
  device.transfer(staged->data, on_host.data, to->rows * to->cols * size_of(to->dtype));
  assign_to(to, as_block(staged));
}

template <class Work>
auto run_on_host(Work work) {
  const ContextScope scope(host_context());
  const QueueLock lock(current_device());
  const OneThread alone;  // Waking other threads takes longer than these loops do.
  return work();
}

class OnHost final : public Strategy {
 public:
  explicit OnHost(StrategyPtr inner) : inner_(std::move(inner)) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    AnyVector guess(copy_on_host(*x.state()));
    const AnyVector right(copy_on_host(*b.state()));
    const SolveReport report = run_on_host([&] { return inner_->improve(guess, right); });
    copy_back(*guess.state(), x.state());
    return report;
  }

  std::optional<SolveReport> solve_columns(const DensePtr& b, const DensePtr& x) override {
    const DensePtr right = copy_on_host(*b);
    const DensePtr left =
        dense_allocated(state_of(host_context()).device(), x->dtype, x->rows, x->cols, Layout::col_major);
    std::optional<SolveReport> report = run_on_host([&] { return inner_->solve_columns(right, left); });
    if (report) copy_back(*left, x);
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    StrategyPtr inner = run_on_host([&] { return inner_->adjoint(kind); });
    return inner ? std::make_unique<OnHost>(std::move(inner)) : nullptr;
  }
  double log_determinant() override {
    return run_on_host([&] { return inner_->log_determinant(); });
  }
  Inertia inertia() override {
    return run_on_host([&] { return inner_->inertia(); });
  }
  void release_factors() override { inner_->release_factors(); }
  bool has_factors() const override { return inner_->has_factors(); }
  std::string describe() const override {
    return run_on_host([&] { return inner_->describe(); });
  }

 private:
  StrategyPtr inner_;
};

}  // namespace

StrategyPtr on_host(const SparsePtr& matrix, const std::function<StrategyPtr(const SparsePtr&)>& set_up) {
  const ordering::Graph graph = ordering::graph_of(*matrix->pattern);
  const DensePtr values = copy_on_host(*matrix->values);
  StrategyPtr inner = run_on_host([&] {
    const PatternBuilder builder(current_device(), matrix->rows, matrix->cols, values->rows);
    builder.copy_offsets(graph.starts.data());
    std::ranges::copy(graph.adjacency, builder.columns());
    return set_up(make_sparse(builder.finish(), reshaped(*values, 1)));
  });
  return inner ? std::make_unique<OnHost>(std::move(inner)) : nullptr;
}

}  // namespace lacuna::detail
