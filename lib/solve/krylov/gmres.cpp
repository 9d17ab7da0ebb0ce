// One cycle of GMRES, preconditioned from the right, so that its residual is the system's own. The flexible
// kind keeps the preconditioned basis too, so that the preconditioner may vary.
#include "solve/krylov/hessenberg.hpp"
#include "solve/krylov/krylov.hpp"

namespace lacuna::detail {
namespace {

template <bool IsFlexible>
class Gmres final : public Krylov {
 public:
  Gmres(const KrylovProblem& given, const IterationOptions& options)
      : Krylov(given),
        most_steps(lesser(options.restart, greater<Index>(given.total_size(), 1))),
        h(given.dtype, most_steps) {}

  std::optional<Index> restart() const override { return most_steps; }

  void start() override { h.clear(); }

  AnyExpression step(Index j) override {
    AnyVector w = at(v, j + 1);
    const AnyExpression direction =
        problem.preconditioner ? problem.preconditioner * v[j] : AnyExpression(v[j]);
    w = A * (keeps_directions() ? at(z, j) = direction : direction);
    problem.inner->is_local() ? project_in_turn(w, j) : project_twice(w, j);
    h.below = total(norm(w));
    w = rounded(where(h.below > 0, 1 / h.below, 0)) * w;
    h.add_column(control);
    return h.residual;
  }

  void finish(Index steps) override {
    h.solve();
    // A step that wasn't taken has left anything in its vector.
    for (Index i = 0; i < steps; ++i) x += where(h.entry(i), h.entry(i) * (keeps_directions() ? z : v)[i], 0);
    if (problem.preconditioner && !keeps_directions()) x = problem.preconditioner * x;
  }

 private:
  bool keeps_directions() const { return IsFlexible && problem.preconditioner; }

  /// A basis grows only as far as it is used.
  AnyVector at(std::vector<AnyVector>& basis, Index j) const {
    while (std::ssize(basis) <= j) basis.push_back(unset_vector(problem.dtype, r.rows()));
    return basis[j];
  }

  /// Modified Gram-Schmidt.
  void project_in_turn(AnyVector& w, Index j) {
    for (Index i = 0; i <= j; ++i) {
      h.entry(i) = dot(v[i], w);
      w -= h.entry(i) * v[i];
    }
  }

  /// Classical Gram-Schmidt, twice. It reads more, but processes combine three times, not j + 2.
  void project_twice(AnyVector& w, Index j) {
    for (const bool is_first : {true, false}) {
      std::vector<AnyExpression> dots;
      for (Index i = 0; i <= j; ++i) dots.push_back(dot(v[i], w));
      const std::vector<AnyScalar> along = problem.inner->totals(dots);
      for (Index i = 0; i <= j; ++i) {
        w -= rounded(along[i]) * v[i];
        h.entry(i) = is_first ? AnyExpression(along[i]) : h.entry(i) + along[i];
      }
    }
  }

  Index most_steps;
  Hessenberg h;
  std::vector<AnyVector> v{r};
  std::vector<AnyVector> z;
};

}  // namespace

}  // namespace lacuna::detail

lacuna::Method lacuna::gmres(IterationOptions options) {
  return detail::krylov_method<detail::Gmres<false>>("GMRES", detail::Needs::any_matrix, std::move(options));
}

lacuna::Method lacuna::fgmres(IterationOptions options) {
  return detail::krylov_method<detail::Gmres<true>>("FGMRES", detail::Needs::any_matrix, std::move(options));
}
