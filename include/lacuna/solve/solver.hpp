#pragma once

#include "lacuna/front/structure.hpp"
#include "lacuna/solve/block_solve.hpp"
#include "lacuna/solve/linear_operator.hpp"
#include "lacuna/solve/methods.hpp"

namespace lacuna {
namespace detail {

/// A system's matrix: a way to copy its entries, a way to multiply without them, or both.
struct SystemMatrix {
  Extents extents;
  std::function<SparsePtr()> entries = {};
  OperatorPtr product = {};
  std::function<void(Tree&)> describe = {};  // For a derivative.
};

/// A solver is the operator that applies its matrix's inverse.
OperatorPtr make_solver(DType dtype, const SystemMatrix& matrix, const MethodChoice& method,
                        const PreconditionerChoice& preconditioner);
OperatorPtr empty_solver(DType dtype);
void update_solver(Operator& solver, const SystemMatrix& matrix);
std::vector<SolveReport> improve(Operator& solver, const DenseState& x, const DenseState& b);
SolveReport last_report(Operator& solver);
double log_determinant(Operator& solver);
DensePtr log_determinant_on_device(Operator& solver);
Inertia inertia(Operator& solver);
std::ostream& print_solver(std::ostream& out, const Operator& solver);
PreconditionerChoice given_preconditioner(const SystemMatrix& inverse);
OperatorPtr preconditioner_operator(const SystemMatrix& matrix, DType dtype,
                                    const PreconditionerChoice& kind);
void update_preconditioner(Operator& preconditioner, const SystemMatrix& matrix);
OperatorPtr block_operator(const SolvePayload& factors);
SystemSolver automatic_solver();
MemberMethodPtr member_method(const MethodChoice& method, const PreconditionerChoice& preconditioner);

template <class T, class Compiler, class E>
SystemMatrix system_matrix(const E& expression) {
  static_assert(
      AnyMatrix<E>,
      "A solver takes a matrix or an operator: use blockdiag(Ls) for Blocks, or diagonal_matrix(v).");
  static_assert(std::same_as<Common<E, Vector<T>>, T>,
                "This matrix doesn't fit the solver's scalar type: use cast<U>().");
  const auto node = as_node(expression);
  using N = std::remove_const_t<decltype(node)>;
  SystemMatrix system{.extents = extents_of(node), .describe = [&expression](Tree& tree) {
                        describe<std::conditional_t<uses<Op::functor, N>, Compiler, HostCompiler>>(
                            tree, as_node(expression));
                      }};
  if constexpr (N::op == Op::linear_operator) {
    system.product = node.payload;
  } else if constexpr (uses<Op::linear_operator, N> || uses<Op::product, N> || shifts_sparse<N>) {
    const auto product_with = [](const auto& matrix) {
      return [matrix](const DensePtr& in, const DensePtr& out) {
        VectorView<T> result(out);
        assign<Compiler>(result, matrix * VectorView<const T>(in));
      };
    };
    system.product =
        function_operator(dtype_of<T>, system.extents, "an expression that isn't formed",
                          !uses<Op::linear_operator, N>, product_with(node), product_with(adjoint(node)));
  }
  if constexpr (!uses<Op::linear_operator, N>) {
    system.entries = [&expression] {
      SparseMatrix<T> copy;
      if constexpr (SparseExpression<E>) {
        assign<Compiler>(copy, expression);
      } else {
        assign<Compiler>(copy, sparse(expression));
      }
      return state_of(copy);
    };
  }
  return system;
}

struct PreconditionerPtr : OperatorPtr {
  static constexpr bool can_be_updated = true;

  template <class T, class Compiler, class M>
  void update(const M& matrix) const {
    update_preconditioner(**this, system_matrix<T, Compiler>(matrix));
  }
};

template <class T, class Rhs>
constexpr void require_right_side() {
  refuse_at_compile_time<is_dense(Rhs::kind) ? Misuse::none : Misuse::sparse_right_side>();
  static_assert(sizeof(Real<T>) >= sizeof(Real<typename Rhs::value_type>),
                "The solver has less precision than the right-hand side: cast one of them.");
}

}  // namespace detail

/// What transpose(S) and adjoint(S) return, for solve() and inverse(). It shares the solver's set-up.
template <ScalarType T, bool Conjugates>
class TransposedSolver {
 public:
  using value_type = T;

  explicit TransposedSolver(detail::OperatorPtr inverse) : inverse_(std::move(inverse)) {}

  friend auto inverse(const TransposedSolver& solver) {
    if constexpr (Conjugates) {
      return adjoint(detail::operator_node<T>(solver.inverse_));
    } else {
      return transpose(detail::operator_node<T>(solver.inverse_));
    }
  }

 private:
  detail::OperatorPtr inverse_;
};

/// A method with its set-up for one matrix. Copies share it.
template <ScalarType T>
class Solver {
 public:
  using value_type = T;

  /// For a matrix of 0 x 0, until update() or an assignment gives it another.
  Solver() : inverse_(detail::empty_solver(detail::dtype_of<T>)) {}

  template <Expression M, class Compiler = detail::ThisCompiler>
  explicit Solver(const M& matrix, const Method& method = {}, const Preconditioner& preconditioner = {})
      : inverse_(detail::make_solver(detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix),
                                     state_of(method), state_of(preconditioner))) {}
  Solver(const Solver&) = default;
  Solver& operator=(const Solver&) = default;
  ~Solver() = default;

  /// Sets up for new values, or another matrix. If that throws, the old set-up stays.
  template <Expression M, class Compiler = detail::ThisCompiler>
  void update(const M& matrix) {
    detail::update_solver(*inverse_, detail::system_matrix<T, Compiler>(matrix));
  }

  /// Goes on from the guess in x, a container or a view. It reports a failure to converge, and doesn't throw.
  /// A matrix gives a std::vector with a report for each column.
  template <class X, Expression Rhs, class Compiler = detail::ThisCompiler>
  requires Expression<std::remove_cvref_t<X>>
  auto improve(X&& x, const Rhs& b) const {
    using Guess = std::remove_cvref_t<X>;
    static_assert(
        requires { requires std::same_as<decltype(x.data()), T*>; } && detail::is_dense(Guess::kind),
        "improve() writes its guess: pass a Vector, Matrix or view of the solver's type that isn't const.");
    detail::ContainerFor<Guess> right;
    detail::assign<Compiler>(right, b);
    std::vector<SolveReport> reports = detail::improve(*inverse_, *state_of(x), *state_of(right));
    if constexpr (VectorExpression<Guess>) {
      return reports.front();
    } else {
      return reports;
    }
  }

  /// Of the last right-hand side that was solved.
  SolveReport report() const { return detail::last_report(*inverse_); }

  /// The natural logarithm of the determinant's magnitude. It throws for an iteration that you chose.
  double log_determinant() const { return detail::log_determinant(*inverse_); }

  /// For a Hermitian matrix, and a solver with factors.
  Inertia inertia() const { return detail::inertia(*inverse_); }

  friend auto transpose(const Solver& solver) { return TransposedSolver<T, false>(solver.inverse_); }
  friend auto adjoint(const Solver& solver) { return TransposedSolver<T, true>(solver.inverse_); }

  /// The inverse as an operator: it multiplies vectors and dense matrices, and is never formed.
  friend auto inverse(const Solver& solver) { return detail::operator_node<T>(solver.inverse_); }

  /// What it has set up: the method, where it runs, and for amg() the levels.
  friend std::ostream& operator<<(std::ostream& out, const Solver& solver) {
    return detail::print_solver(out, *solver.inverse_);
  }

 private:
  detail::OperatorPtr inverse_;
};

/// Chooses a method as solve(A, b) does, and keeps its set-up.
template <Expression M, class Compiler = detail::ThisCompiler>
requires(!detail::is_block_diagonal<M>()) Solver<detail::ArithmeticOf<M>> solver(const M& matrix) {
  return Solver<detail::ArithmeticOf<M>>(matrix);
}

/// For blockdiag() of SparseBlocks, it gives a BlockSolver.
template <Expression M, class Compiler = detail::ThisCompiler>
auto solver(const M& matrix, const Method& method, const Preconditioner& preconditioner = {}) {
  if constexpr (detail::SparseBlockDiagonal<M>) {
    BlockSolver<detail::ArithmeticOf<M>> result(
        detail::member_method(state_of(method), state_of(preconditioner)));
    result.template update<M, Compiler>(matrix);
    return result;
  } else {
    return Solver<detail::ArithmeticOf<M>>(matrix, method, preconditioner);
  }
}

/// It doesn't throw for a member that is singular or not finite, and records it in `status`.
template <detail::SparseBlockDiagonal M, class Compiler = detail::ThisCompiler>
BlockSolver<detail::ArithmeticOf<M>> solver(const M& matrix, const Method& method,
                                            const Preconditioner& preconditioner, BlockStatus& status) {
  BlockSolver<detail::ArithmeticOf<M>> result(
      detail::member_method(state_of(method), state_of(preconditioner)));
  result.template update<M, Compiler>(matrix, status);
  return result;
}

template <detail::SparseBlockDiagonal M, class Compiler = detail::ThisCompiler>
BlockSolver<detail::ArithmeticOf<M>> solver(const M& matrix, const Method& method, BlockStatus& status) {
  return solver<M, Compiler>(matrix, method, Preconditioner(), status);
}

/// With your own preconditioner: a matrix, expression or operator that approximates the inverse.
template <Expression M, Expression P, class Compiler = detail::ThisCompiler>
Solver<detail::ArithmeticOf<M>> solver(const M& matrix, const Method& method, const P& approximate_inverse) {
  using T = detail::ArithmeticOf<M>;
  return Solver<T>(
      matrix, method,
      Preconditioner(detail::given_preconditioner(detail::system_matrix<T, Compiler>(approximate_inverse))));
}

/// An approximate inverse of the matrix as it is now, as an operator: z = M * r. M.update(A) renews it.
template <Expression M, class Compiler = detail::ThisCompiler>
auto preconditioner(const M& matrix, const Preconditioner& kind) {
  using T = detail::ArithmeticOf<M>;
  return detail::make_node<detail::Op::linear_operator, T>(
      detail::PreconditionerPtr{detail::preconditioner_operator(detail::system_matrix<T, Compiler>(matrix),
                                                                detail::dtype_of<T>, state_of(kind))});
}

/// The same as the solver's own, but as a Scalar, which has a derivative.
template <ScalarType T>
Scalar<double> log_determinant(const Solver<T>& prepared) {
  return Scalar<double>(detail::log_determinant_on_device(*inverse(prepared).payload));
}

template <Expression M, class Compiler = detail::ThisCompiler>
Scalar<double> log_determinant(const M& matrix) {
  return log_determinant(Solver<detail::ArithmeticOf<M>>(matrix));
}

/// The statement waits, and throws ConvergenceError if the method fails.
template <ScalarType T, Expression Rhs>
auto solve(const Solver<T>& prepared, const Rhs& rhs) {
  detail::require_right_side<T, Rhs>();
  return inverse(prepared) * rhs;
}

template <ScalarType T, bool Conjugates, Expression Rhs>
auto solve(const TransposedSolver<T, Conjugates>& prepared, const Rhs& rhs) {
  detail::require_right_side<T, Rhs>();
  return inverse(prepared) * rhs;
}

/// The statement chooses a method. It gives a right answer, or throws SingularError or ConvergenceError.
template <Expression M, Expression Rhs>
requires(!detail::is_block_diagonal<M>()) auto solve(const M& matrix, const Rhs& rhs) {
  static_assert(detail::AnyMatrix<M>,
                "solve() takes a matrix or an operator: use blockdiag(Ls) for Blocks, or divide(b, v).");
  if constexpr (detail::uses<detail::Op::linear_operator, M>) {
    return solve(solver(matrix), rhs);
  } else {
    using T = detail::Common<M, Rhs>;
    detail::require_right_side<T, Rhs>();
    if constexpr (SparseExpression<M>) {
      return detail::make_node<detail::Op::solve_system>(detail::automatic_solver(), rhs, matrix);
    } else {
      return solve(sparse(matrix), rhs);
    }
  }
}

template <ScalarType T>
auto inverse(const BlockSolver<T>& factors) {
  return detail::operator_node<T>(detail::block_operator(state_of(factors)));
}

}  // namespace lacuna
