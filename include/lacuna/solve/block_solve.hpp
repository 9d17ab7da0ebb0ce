#pragma once

#include <vector>

#include "lacuna/front/algebra.hpp"
#include "lacuna/front/assign.hpp"
#include "lacuna/front/blockdiag.hpp"

namespace lacuna {

/// Which blocks the last solve or factorisation with this status found singular or not finite.
/// Copies refer to the same status.
class BlockStatus {
 public:
  BlockStatus() = default;
  // Moving copies, so that a moved-from one still works.
  BlockStatus(const BlockStatus&) = default;
  BlockStatus& operator=(const BlockStatus&) = default;
  ~BlockStatus() = default;

  /// Waits.
  bool ok() const { return detail::first_failed_block(*flags_) < 0; }

  /// Waits. In ascending order.
  std::vector<Index> failed_blocks() const { return detail::failed_blocks(*flags_); }

  friend const std::shared_ptr<detail::BlockFlags>& state_of(const BlockStatus& status) {
    return status.flags_;
  }

 private:
  std::shared_ptr<detail::BlockFlags> flags_ = std::make_shared<detail::BlockFlags>();
};

namespace detail {

/// The kind of the blocks in blockdiag(Ls), which may be scaled, transposed or conjugated. Otherwise a
/// number's.
template <class N>
constexpr Kind block_kind() {
  if constexpr (!requires { N::op; }) {  // NOLINT(bugprone-branch-clone)
    return Kind::number;
  } else if constexpr (N::op == Op::transpose || N::op == Op::conj || N::op == Op::negate) {
    return block_kind<ArgOf<N, 0>>();
  } else if constexpr (N::op == Op::multiply || N::op == Op::divide) {
    return !is_array(ArgOf<N, 1>::kind)   ? block_kind<ArgOf<N, 0>>()
           : !is_array(ArgOf<N, 0>::kind) ? block_kind<ArgOf<N, 1>>()
                                          : Kind::number;
  } else if constexpr (N::op == Op::block_diagonal) {
    return ArgOf<N, 0>::kind;
  } else {
    return Kind::number;
  }
}

template <class N>
constexpr bool is_block_diagonal() {
  return block_kind<N>() != Kind::number;
}

template <class N>
concept SparseBlockDiagonal = block_kind<N>()
== Kind::sparse_blocks;

MemberMethodPtr automatic_member_method();

/// Only a program with SparseBlocks needs their solvers.
template <class M>
SolvePayload with_method_for(SolvePayload payload) {
  if constexpr (SparseBlockDiagonal<M>) {
    if (!payload.method) payload.method = automatic_member_method();
  }
  return payload;
}

template <class M>
constexpr void require_block_diagonal() {
  static_assert(is_block_diagonal<M>(), "This takes blockdiag(Ls): get Blocks with diagonal_blocks(A, n).");
}

}  // namespace detail

/// The set-up for a block-diagonal matrix, such as its LU factors, for repeated solves. Copies share it.
template <ScalarType T>
class BlockSolver {
 public:
  using value_type = T;

  BlockSolver() = default;
  explicit BlockSolver(detail::MemberMethodPtr method) { use_.method = std::move(method); }
  // Moving copies, so that a moved-from one still works.
  BlockSolver(const BlockSolver&) = default;
  BlockSolver& operator=(const BlockSolver&) = default;
  ~BlockSolver() = default;

  /// Factors new values. If that throws, the old factors stay.
  template <Expression M, class Compiler = detail::ThisCompiler>
  void update(const M& matrix) {
    factor<Compiler>(matrix, nullptr);
  }

  /// Neither waits nor throws for a singular block; solves leave that block's part alone.
  template <Expression M, class Compiler = detail::ThisCompiler>
  void update(const M& matrix, BlockStatus& status) {
    factor<Compiler>(matrix, state_of(status));
  }

  friend BlockSolver transpose(BlockSolver solver) {
    solver.use_.transposed = !solver.use_.transposed;
    return solver;
  }
  friend BlockSolver adjoint(BlockSolver solver) {
    solver.use_.conjugated = !solver.use_.conjugated;
    return transpose(solver);
  }
  friend const detail::SolvePayload& state_of(const BlockSolver& solver) { return solver.use_; }

 private:
  template <class Compiler, class M>
  void factor(const M& matrix, const std::shared_ptr<detail::BlockFlags>& status) {
    detail::require_block_diagonal<M>();
    detail::with_tree<Compiler, SparseMatrix<T>>(matrix, [&](const detail::Tree& tree) {
      detail::factor_blocks(tree, detail::with_method_for<M>(use_), status);
    });
  }

  detail::SolvePayload use_{{}, detail::no_factors(detail::dtype_of<T>)};
};

template <Expression M, class Compiler = detail::ThisCompiler>
requires(detail::is_block_diagonal<M>()) BlockSolver<detail::ArithmeticOf<M>> solver(const M& matrix) {
  BlockSolver<detail::ArithmeticOf<M>> result;
  result.template update<M, Compiler>(matrix);
  return result;
}

template <Expression M, class Compiler = detail::ThisCompiler>
BlockSolver<detail::ArithmeticOf<M>> solver(const M& matrix, BlockStatus& status) {
  BlockSolver<detail::ArithmeticOf<M>> result;
  result.template update<M, Compiler>(matrix, status);
  return result;
}

/// The statement waits, and throws SingularError if a block is singular or not finite.
template <Expression M, Expression Rhs>
requires(detail::is_block_diagonal<M>()) auto solve(const M& matrix, const Rhs& rhs) {
  return detail::make_node<detail::Op::solve>(detail::with_method_for<M>({}), rhs, matrix);
}

/// The statement neither waits nor throws for such a block, and records it in `status`.
template <Expression M, Expression Rhs>
auto solve(const M& matrix, const Rhs& rhs, BlockStatus& status) {
  detail::require_block_diagonal<M>();
  return detail::make_node<detail::Op::solve>(detail::with_method_for<M>({state_of(status), {}}), rhs,
                                              matrix);
}

template <ScalarType T, Expression Rhs>
auto solve(const BlockSolver<T>& factors, const Rhs& rhs) {
  static_assert(sizeof(Real<T>) >= sizeof(Real<typename Rhs::value_type>),
                "The factors have less precision than the right-hand side: cast one of them.");
  return detail::make_node<detail::Op::solve, T>(state_of(factors), rhs);
}

}  // namespace lacuna
