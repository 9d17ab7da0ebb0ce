#include "mpi/gathered.hpp"

#include "mpi/vectors.hpp"

namespace lacuna::detail {
namespace {

SolveReport from_root(Communicator& ranks, SolveReport report) {
  std::string message;
  pack(message, report.outcome);
  pack(message, report.iterations);
  pack(message, report.residual);
  for (const double residual : report.history) pack(message, residual);
  ranks.broadcast(message, 0);
  ranks.broadcast(report.method, 0);
  std::string_view rest = message;
  report = {report.method, unpack<Outcome>(rest), unpack<Index>(rest), unpack<double>(rest)};
  while (!rest.empty()) report.history.push_back(unpack<double>(rest));
  return report;
}

class Gathered final : public Strategy {
 public:
  Gathered(PartitionPtr rows, StrategyPtr at_root)
      : rows_(std::move(rows)),
        ranks_(*rows_->communicator),
        at_root_(std::move(at_root)),
        has_factors_(ranks_.holds_anywhere(at_root_ && at_root_->has_factors())) {
    if (at_root_) description_ = at_root_->describe() + "\nThe system is gathered on rank 0 for this.";
    ranks_.broadcast(description_, 0);
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    SolveReport report;
    ranks_.together([&] {
      AnyVector guess(whole_at_root({rows_, x.state()}));
      const AnyVector right(whole_at_root({rows_, b.state()}));
      report = from_root(ranks_, at_root_ ? at_root_->improve(guess, right) : SolveReport{});
      x = AnyVector(share_of_root(Partition(rows_), *guess.state()));
    });
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    StrategyPtr made;
    ranks_.together([&] { made = gathered_strategy(rows_, at_root_ ? at_root_->adjoint(kind) : nullptr); });
    return made;
  }

  double log_determinant() override {
    double value = 0;
    ranks_.together(
        [&] { value = ranks_.combined(ReduceOp::sum, at_root_ ? at_root_->log_determinant() : 0); });
    return value;
  }

  void release_factors() override {
    if (at_root_) at_root_->release_factors();
  }
  bool has_factors() const override { return has_factors_; }
  std::string describe() const override { return description_; }

 private:
  PartitionPtr rows_;
  Communicator& ranks_;
  StrategyPtr at_root_;
  bool has_factors_;
  std::string description_;
};

}  // namespace

StrategyPtr gathered_strategy(const PartitionPtr& rows, StrategyPtr at_root) {
  if (!rows->communicator->holds_anywhere(at_root != nullptr)) return nullptr;
  return std::make_unique<Gathered>(rows, std::move(at_root));
}

}  // namespace lacuna::detail
