"""Linear systems and least squares. Each result is the same kind of array as the right-hand side."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, cast, overload

import numpy as np

from lacuna import _core, _errors, _terms, _views
from lacuna._arguments import checked, sizes_in
from lacuna._carrying import differentiable
from lacuna._containers import Array
from lacuna._core import BlockStatus, DType, Kind, Method, Preconditioner, SolveReport, Term
from lacuna._inputs import exact_type
from lacuna._methods import Callback, checked_choice
from lacuna._operands import counted, dense_operand, matrix_operand
from lacuna._operators import Operator
from lacuna._outputs import shape_of
from lacuna._sparse_blocks import as_one_matrix, has_row_for_each, members_in
from lacuna._streams import ordered
from lacuna._wrapping import foreign_operator, function_operator, is_foreign_operator, like, term_of, wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._types import ArrayLike, Dense, DTypeLike, HostArray, Operand

_SINGLE = {DType.float64: DType.float32, DType.complex128: DType.complex64}

# pip puts cuDSS in a folder of packages, which only Python knows in an environment that wasn't activated.
_core.add_cudss_search_folders([os.fsencode(os.path.abspath(folder)) for folder in sys.path if isinstance(folder, str)])


def _system_for(matrix: Any, right_side: Term) -> Term:
    """A LinearOperator in single precision usually works in double when it is given that, as a matrix does."""
    system = matrix_operand(counted(matrix))
    if not is_foreign_operator(matrix) or _terms.is_double(system) or not _terms.is_double(right_side):
        return system
    wide = np.result_type(system.dtype.name, np.float64)
    product = matrix.matvec(like(matrix, dense_operand(np.zeros(system.cols, wide))))
    return foreign_operator(matrix, wide) if _terms.is_double(dense_operand(product)) else system


def _applied_inverse(inverse: Term, right_side: Term) -> Term:
    """An operator that only works in single precision gets the right-hand side rounded, in units that fit."""
    if _terms.is_double(inverse) or not _terms.is_double(right_side):
        return _terms.evaluated(_terms.applied("product", inverse, right_side))
    b = wrap(right_side)
    largest = abs(b).max(axis=0) if right_side.rows > 0 else 1.0
    unit = largest + (largest == 0)
    x = wrap(inverse) @ (b / unit).astype(_SINGLE[right_side.dtype].name)
    return _terms.evaluated(dense_operand(x.astype(np.result_type(x.dtype, np.float64)) * unit))


def _is_block_diagonal(matrix: Any) -> bool:
    return bool(getattr(matrix, "_is_block_diagonal", False))


def _checked_status(status: Any, is_for_blocks: bool) -> BlockStatus | None:
    if status is not None and not (isinstance(status, BlockStatus) and is_for_blocks):
        raise _errors.OperandError(
            "status takes a BlockStatus(), and the matrix must then be blockdiag() of blocks or SparseBlocks"
        )
    return status


def _by_members(b: Any, count: int | None, size: int, solved: Callable[[Term], Term]) -> Dense:
    """A right-hand side with a row for each member gets such a solution."""
    given = dense_operand(b)
    if not has_row_for_each(given, count, size):
        return like(b, solved(given))
    return like(b, _views.reshaped(solved(_views.reshaped(given, (size,))), shape_of(given)))


class Inertia(NamedTuple):
    """How many eigenvalues of a Hermitian matrix have each sign."""

    positive: int
    negative: int
    zero: int


class _Inverse(Operator):
    """A solver, or its transpose or conjugate. solve() applies it, where it would invert any other operator."""

    _members: int | None = None  # For SparseBlocks.

    @property
    @differentiable
    def T(self) -> Operator:
        """It solves with the transposed matrix."""
        return self._as_inverse(super().T)

    @differentiable
    def conj(self) -> Operator:
        return self._as_inverse(super().conj())

    @differentiable
    def __matmul__(self, other: Operand) -> Any:
        if self._members is None or not has_row_for_each(given := term_of(other), self._members, self._term.cols):
            return super().__matmul__(other)
        return (self @ wrap(_views.reshaped(given, (self._term.cols,)))).reshape(shape_of(given))

    def _as_inverse(self, operator: Any) -> _Inverse:
        inverse = _Inverse()
        inverse._term, inverse._members = matrix_operand(operator), self._members
        return inverse


class Solver(_Inverse):
    """A method with its set-up for one matrix. It stands for the inverse, so `S @ b` solves.

    SciPy's and CuPy's iterations take it as their preconditioner M. Printing it shows what it has set up.
    """

    def __init__(
        self,
        matrix: Operand,
        method: Method | None = None,
        preconditioner: Preconditioner | Operand | None = None,
        *,
        status: BlockStatus | None = None,
    ) -> None:
        super().__init__()
        matrix = as_one_matrix(matrix)
        takes_choices = members_in(matrix) is not None and not hasattr(preconditioner, "shape")
        self._is_for_blocks = _is_block_diagonal(matrix) and (takes_choices or (method is None and preconditioner is None))
        _checked_status(status, self._is_for_blocks)
        system = matrix_operand(counted(matrix))
        with ordered():
            if self._is_for_blocks:
                kind = checked_choice(preconditioner, Preconditioner, "amg() or jacobi()")
                self._factors = _core.BlockFactors(system.dtype, checked_choice(method, Method, "cg() or lu()"), kind)
                self._factors.update(system, status)
                self._term, self._members = self._factors.inverse(), members_in(matrix)
                return
            if hasattr(preconditioner, "shape"):
                preconditioner = _core.given_preconditioner(matrix_operand(preconditioner), system.dtype)
            kind = checked_choice(preconditioner, Preconditioner, "amg() or jacobi()")
            self._term = _core.solver(system, system.dtype, checked_choice(method, Method, "cg() or lu()"), kind)

    @overload
    def solve(self, b: DenseExpression, transposed: bool = False, *, guess: ArrayLike | None = None) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def solve(self, b: ArrayLike, transposed: bool = False, *, guess: ArrayLike | None = None) -> HostArray: ...
    @differentiable
    def solve(self, b: ArrayLike, transposed: bool = False, *, guess: ArrayLike | None = None) -> Dense:
        """Solves for a vector, or for each column of a matrix. It raises ConvergenceError if the method fails."""
        if guess is not None and not transposed and not self._is_for_blocks:
            x, reports = self.improve(guess, b)
            if all(report.converged for report in (reports if isinstance(reports, list) else [reports])):
                return x
        inverse = _terms.transposed(self._term) if transposed else self._term
        return _by_members(
            b, self._members, inverse.cols, lambda side: _terms.evaluated(_terms.applied("product", inverse, self._fitting(side)))
        )

    @differentiable
    def improve(self, guess: ArrayLike, b: ArrayLike) -> tuple[Dense, SolveReport | list[SolveReport]]:
        """Goes on from a guess, and gives a new array with its report, or with one for each column of a matrix.

        A failure to converge raises nothing.
        """
        self._require_whole("improve")
        given = dense_operand(guess), self._fitting(dense_operand(b))
        if given[0].kind != given[1].kind or given[0].cols != given[1].cols:
            raise _errors.ShapeError(
                f"a guess of shape {shape_of(given[0])} doesn't fit a right-hand side of shape {shape_of(given[1])}"
            )
        dtype = _terms.common_type(self._term, *given)
        if not _terms.is_double(self._term):  # The guess is only where it starts, so rounding that loses nothing.
            dtype = _SINGLE.get(dtype, dtype)
        x, right_side = (_terms.evaluated(_core.cast(term, dtype)) for term in given)
        with ordered():
            if x.kind == Kind.vector:
                report: SolveReport | list[SolveReport] = _core.improve(self._term, x, right_side)
            else:
                report = [_core.improve(self._term, wrap(x)[:, j]._term, wrap(right_side)[:, j]._term) for j in range(x.cols)]
        return like(b, x), report

    def update(self, matrix: Operand, status: BlockStatus | None = None) -> None:
        """Sets up for new values, and keeps what depends only on the pattern. If that fails, the old set-up stays.

        With a status, it neither waits nor raises for a block that is singular or not finite, whose solutions are then 0.
        """

        @differentiable
        def updated(values: Operand) -> Solver:
            self._set_up(values, status)
            self._arrays = self._tensors = ()
            return self

        updated(matrix)

    def _set_up(self, matrix: Operand, status: BlockStatus | None) -> None:
        matrix = as_one_matrix(matrix)
        _checked_status(status, self._is_for_blocks)
        system = matrix_operand(counted(matrix))
        if _terms.common_type(self._term, system) != self._term.dtype or (self._is_for_blocks and not _is_block_diagonal(matrix)):
            raise _errors.OperandError(f"the solver was made for another kind of matrix, of type {self.dtype}; make a new one")
        with ordered():
            if not self._is_for_blocks:
                self._term = _core.update(self._term, system)
                return
            self._factors.update(system, status)
            self._members = members_in(matrix)
            if self._term.rows != system.rows:
                self._term = self._factors.inverse()

    @property
    def report(self) -> SolveReport:
        """The method, iterations and residual of the last right-hand side."""
        self._require_whole("report")
        return _core.report(self._term)

    @differentiable
    def log_determinant(self) -> float:
        """The natural logarithm of the determinant's magnitude. It needs a method with factors."""
        self._require_whole("log_determinant")
        if _core.is_differentiating():
            return cast(float, wrap(_core.log_determinant_on_device(self._term)))
        return _core.log_determinant(self._term)

    def inertia(self) -> Inertia:
        """Counts a Hermitian matrix's positive, negative and zero eigenvalues. It needs a method with factors."""
        self._require_whole("inertia")
        return Inertia(*_core.inertia(self._term))

    def _require_whole(self, name: str) -> None:
        if self._is_for_blocks:
            advice = "pass a method such as lu()" if self._members is None else "make a solver for one member"
            raise _errors.ArgumentError(f"a solver that works block by block has no {name}; {advice}")

    def _fitting(self, term: Term) -> Term:
        if _terms.is_double(term) and not _terms.is_double(self._term):
            raise _errors.OperandError(f"the solver is {self.dtype}, which is less precise than b; convert b or the matrix")
        return term


@differentiable
def solver(
    matrix: Operand,
    method: Method | None = None,
    preconditioner: Preconditioner | Operand | None = None,
    *,
    status: BlockStatus | None = None,
) -> Solver:
    """Sets up for the matrix as it is now. Without a method, it chooses one as solve() does.

    The preconditioner is a kind such as amg(), or your own matrix or operator that approximates the inverse.
    A status is as for Solver.update().
    """
    return Solver(matrix, method, preconditioner, status=status)


@overload
def solve(  # type: ignore[overload-overlap]
    matrix: Operand, b: DenseExpression, *, guess: ArrayLike | None = None, status: BlockStatus | None = None
) -> Array: ...
@overload
def solve(matrix: Operand, b: ArrayLike, *, guess: ArrayLike | None = None, status: BlockStatus | None = None) -> HostArray: ...
@differentiable
def solve(matrix: Operand, b: ArrayLike, *, guess: ArrayLike | None = None, status: BlockStatus | None = None) -> Dense:
    """The x with matrix @ x = b, by whichever method is expected to be fastest. `b` is a vector, or has several columns.

    It gives a right answer, or raises SingularError or ConvergenceError. A Solver may stand in place of the matrix.
    An iteration starts from the guess, and again from 0 if that fails. With a status, a block-diagonal solve neither waits
    nor raises for a block that is singular or not finite, and gives 0 for it.
    """
    matrix = as_one_matrix(matrix)
    _checked_status(status, _is_block_diagonal(matrix))
    if _is_block_diagonal(matrix):
        blocks = matrix_operand(matrix)
        return _by_members(
            b, members_in(matrix), blocks.rows, lambda side: _terms.evaluated(_core.solve_blocks(blocks, side, status))
        )
    if isinstance(matrix, Solver):
        return matrix.solve(b, guess=guess)
    if guess is not None and not isinstance(matrix, _Inverse) and not (system := matrix_operand(counted(matrix))).has_operator:
        is_narrow = _terms.is_double(dense_operand(b)) and not _terms.is_double(system)
        return Solver(wrap(_core.cast(system, _core.widened(system.dtype))) if is_narrow else matrix).solve(b, guess=guess)
    if isinstance(matrix, _Inverse):
        inverse = matrix_operand(counted(matrix))
        return _by_members(b, matrix._members, inverse.cols, lambda side: _applied_inverse(inverse, side))
    right_side = dense_operand(b)
    system = _system_for(matrix, right_side)
    if system.has_operator:
        return like(b, _applied_inverse(Solver(wrap(system))._term, right_side))
    entries = system if system.kind == Kind.sparse else _core.prune(system, 0)
    return like(b, _terms.evaluated(_core.solve(entries, right_side)))


@differentiable
@checked
def least_squares(
    matrix: Operand,
    b: ArrayLike,
    damp: float = 0,
    rtol: float | None = None,
    max_iterations: int | None = None,
    callback: Callback = None,
) -> Dense:
    """The x that minimises norm(b - matrix @ x)**2 + (damp * norm(x))**2, and the shortest if several do."""
    right_side = dense_operand(b)
    system = _system_for(matrix, right_side)
    dtype = system.dtype if system.has_operator else _terms.common_type(system, _terms.applied("real", right_side))
    with ordered():
        inverse = _core.solver(system, dtype, _core.lsmr(damp, rtol, max_iterations, callback), Preconditioner())
    return like(b, _applied_inverse(inverse, right_side))


@differentiable
def log_determinant(matrix: Operand) -> float:
    """The natural logarithm of the determinant's magnitude, for a matrix or its Solver."""
    return (matrix if isinstance(matrix, Solver) else Solver(matrix)).log_determinant()


class ApproximateInverse(Operator):
    """What preconditioner() returns."""

    def __init__(self, matrix: Operand, kind: Preconditioner) -> None:
        super().__init__()
        system = matrix_operand(counted(matrix))
        with ordered():
            self._term = _core.preconditioner(system, checked_choice(kind, Preconditioner, "amg() or jacobi()"))

    def update(self, matrix: Operand) -> None:
        """Sets up for new values. The solvers and operators that hold this one follow. If it fails, the old set-up stays."""
        system = matrix_operand(counted(matrix))
        if _terms.common_type(self._term, system) != self._term.dtype:
            raise _errors.OperandError(f"the preconditioner was made for a matrix of type {self.dtype}; make a new one")
        with ordered():
            _core.update_preconditioner(self._term, system)


@differentiable
def preconditioner(matrix: Operand, kind: Preconditioner) -> ApproximateInverse:
    """An approximate inverse of the matrix as it is now, as an Operator. SciPy's and CuPy's iterations take it as M."""
    return ApproximateInverse(matrix, kind)


def linear_operator(
    shape: tuple[int, int],
    matvec: Callable[[Array], ArrayLike],
    rmatvec: Callable[[Array], ArrayLike] | None = None,
    dtype: DTypeLike = np.float64,
) -> Operator:
    """A matrix that is known by its product, and perhaps its conjugate transpose's. The functions get an Array."""
    return wrap(function_operator(sizes_in(shape, (2,)), exact_type(dtype), matvec, rmatvec, Array([])))
