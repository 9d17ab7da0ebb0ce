#include "mpi/strategies.hpp"

#include "base/message.hpp"
#include "lacuna/solve/solver.hpp"
#include "mpi/multigrid.hpp"
#include "solve/system/abilities.hpp"

namespace lacuna::detail {
namespace {

OperatorPtr shared_preconditioner(const DistributedPtr& matrix, const PreconditionerChoice& kind,
                                  bool is_hermitian) {
  if (!kind.build) return nullptr;
  if (kind.multigrid) return shared_multigrid(matrix, *kind.multigrid, is_hermitian);
  return matrix->rows->count() > 0 ? kind.build(matrix->own) : matrix_operator(matrix->own, "nothing");
}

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

}  // namespace

SharedStrategy shared_iteration(const DistributedPtr& matrix, const std::shared_ptr<RowShare>& product,
                                MethodChoice method, const PreconditionerChoice& preconditioner,
                                const StallLimit& stall_limit, const Assurance& assurance) {
  const std::shared_ptr<Communicator>& ranks = matrix->rows->communicator;
  std::shared_ptr<Strategy> strategy;
  OperatorPtr inverse;
  ranks->together([&] {
    // Any one rank may have a callback, and stop or throw in it.
    if (auto& callback = method.options.callback; ranks->holds_anywhere(static_cast<bool>(callback))) {
      callback = [ranks, own = callback](const Progress& progress) {
        bool stops = false;
        ranks->together([&] { stops = ranks->holds_anywhere(own && !own(progress)); });
        return !stops;
      };
    }
    optimize(*matrix);
    inverse = shared_preconditioner(matrix, preconditioner, product->is_hermitian);
    strategy = iterative_strategy(method,
                                  {matrix->dtype(), product, inverse,
                                   std::make_shared<DistributedInnerProduct>(matrix->rows), false, assurance},
                                  stall_limit);
  });
  return {[=](AnyVector& x, const AnyVector& b) { return strategy->improve(x, b); },
          [=] { return strategy->describe(); }, coverage_of(inverse) == Coverage::all_but_null_space};
}

SharedStrategy solved_at_root(const DistributedPtr& matrix, const MethodChoice& method) {
  const Partition rows(matrix->rows);
  Communicator& ranks = matrix->communicator();
  OperatorPtr inverse;
  std::string description;
  ranks.together([&] {
    const SparsePtr whole = whole_at_root(*matrix);
    if (ranks.rank() == 0) {
      inverse = make_solver(whole->dtype(), {{whole->rows, whole->cols}, [=] { return SparsePtr(whole); }},
                            method, {});
      description = "The system is gathered on rank 0. " + inverse->describe();
    }
    ranks.broadcast(description, 0);
  });
  const auto solve = [=, &ranks](AnyVector& x, const AnyVector& b) {
    SolveReport report;
    rows.together([&] {
      const DensePtr guess = whole_at_root({state_of(rows), x.state()});
      const DensePtr right = whole_at_root({state_of(rows), b.state()});
      report = from_root(ranks, inverse ? improve(*inverse, *guess, *right).front() : SolveReport{});
      x = AnyVector(share_of_root(rows, *guess));
    });
    return report;
  };
  return {solve, [=] { return description; }};
}

}  // namespace lacuna::detail
