"""The methods and preconditioners that solver() takes.

An iteration has converged when norm(b - A @ x) is at most rtol * norm(b), or at most atol. The default rtol is 1e-8,
or 1e-5 in single precision. A callback gets the iteration's number and residual, and stops it by returning False.
"""

from __future__ import annotations

import copy
import copyreg
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lacuna import _core, _errors, _inputs, _terms
from lacuna._arguments import Parameters, Result, checked
from lacuna._core import Method, Preconditioner
from lacuna._operands import dense_operand, matrix_operand
from lacuna._wrapping import like

if TYPE_CHECKING:
    from lacuna._types import ArrayLike, Dense, Operand

Callback = Callable[[int, float], object] | None

_RESTART = 30


def _choice(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Its result is pickled as the call that made it."""
    make = checked(function)

    def frozen(value: Any) -> Any:
        return copy.deepcopy(value) if hasattr(value, "shape") or isinstance(value, list) else value

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        made: Any = make(*args, **options)
        made._call = functools.partial(call, *map(frozen, args), **{name: frozen(value) for name, value in options.items()})
        return made

    call.__module__ = "lacuna"
    return call


def checked_choice(given: Any, kind: type, examples: str) -> Any:
    if given is not None and not isinstance(given, kind):
        raise _errors.OperandError(f"expected the result of a call such as {examples}, not {given!r}")
    return kind() if given is None else given


for _kind in (Method, Preconditioner):
    copyreg.pickle(_kind, lambda made: (getattr(made, "_call", type(made)), ()))


@_choice
def cg(rtol: float | None = None, atol: float = 0, max_iterations: int | None = None, callback: Callback = None) -> Method:
    """Conjugate gradients, for Hermitian definite matrices and preconditioners."""
    return _core.iteration("cg", rtol, atol, max_iterations, _RESTART, callback)


@_choice
def minres(rtol: float | None = None, atol: float = 0, max_iterations: int | None = None, callback: Callback = None) -> Method:
    """MINRES, for Hermitian matrices, with a positive definite preconditioner."""
    return _core.iteration("minres", rtol, atol, max_iterations, _RESTART, callback)


@_choice
def bicgstab(rtol: float | None = None, atol: float = 0, max_iterations: int | None = None, callback: Callback = None) -> Method:
    """BiCGSTAB, for any square matrix."""
    return _core.iteration("bicgstab", rtol, atol, max_iterations, _RESTART, callback)


@_choice
def gmres(
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    restart: int = _RESTART,
    callback: Callback = None,
) -> Method:
    """GMRES, for any square matrix. It keeps `restart` vectors."""
    return _core.iteration("gmres", rtol, atol, max_iterations, restart, callback)


@_choice
def fgmres(
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    restart: int = _RESTART,
    callback: Callback = None,
) -> Method:
    """GMRES for a preconditioner that differs from one use to the next."""
    return _core.iteration("fgmres", rtol, atol, max_iterations, restart, callback)


@_choice
def lsmr(damp: float = 0, rtol: float | None = None, max_iterations: int | None = None, callback: Callback = None) -> Method:
    """The method of least_squares(), for a solver that is kept, starts from a guess or gives a report."""
    return _core.lsmr(damp, rtol, max_iterations, callback)


@_choice
def lu(regularize: bool = False) -> Method:
    """LU factors with pivoting, for any square matrix. With `regularize`, a singular matrix isn't refused."""
    return _core.lu(regularize)


@_choice
def ldlt(regularize: bool = False) -> Method:
    """LDL factors, for Hermitian or complex symmetric matrices, which may be indefinite. With `regularize`, a singular matrix isn't refused."""
    return _core.ldlt(regularize)


@_choice
def cholesky(regularize: bool = False) -> Method:
    """Cholesky's factors, for Hermitian positive definite matrices. With `regularize`, a singular matrix isn't refused."""
    return _core.cholesky(regularize)


@_choice
def repeatable(method: Method | None = None) -> Method:
    """The same method, giving the same bits every time. Only cuDSS doesn't by default."""
    return _core.repeatable(checked_choice(method, Method, "cg() or lu()"))


@_choice
def jacobi() -> Preconditioner:
    """Divides by the diagonal."""
    return _core.jacobi()


@_choice
def block_jacobi(block_size: int) -> Preconditioner:
    """Solves with the diagonal blocks of this size."""
    return _core.block_jacobi(block_size)


@_choice
def ilu0() -> Preconditioner:
    """Incomplete LU factors, with the matrix's own pattern."""
    return _core.ilu0()


@_choice
def ic0() -> Preconditioner:
    """Incomplete Cholesky factors, for Hermitian positive definite matrices."""
    return _core.ic0()


@_choice
def ilu0_natural() -> Preconditioner:
    """The same as ilu0(), in the matrix's own order of rows."""
    return _core.ilu0_natural()


@_choice
def ic0_natural() -> Preconditioner:
    """The same as ic0(), in the matrix's own order of rows."""
    return _core.ic0_natural()


@_choice
def chebyshev(degree: int) -> Preconditioner:
    """A polynomial of this degree in the matrix, for Hermitian definite matrices."""
    return _core.chebyshev(degree)


@_choice
def amg(
    modes: ArrayLike | None = None,
    block_size: int = 0,
    strength: float = 0.25,
    coarsest_size: int = 128,
    single_precision: bool = True,
) -> Preconditioner:
    """Algebraic multigrid, for matrices from diffusion, elasticity, convection and graphs.

    The columns of `modes` are vectors that the matrix nearly takes to 0, such as rigid_body_modes(). `block_size` is
    the number of unknowns at a node, and 0 finds it from the pattern.
    """
    copied = None if modes is None else _terms.evaluated(dense_operand(modes))
    return _core.amg(copied, block_size, strength, coarsest_size, single_precision)


@_choice
def saddle_point(constraints: ArrayLike | None = None, schur: Operand | None = None) -> Preconditioner:
    """For flows, mixed elements, circuits and other systems with constraints, under bicgstab() or fgmres().

    `constraints` lists their rows, or is a mask, and by default they are found from the diagonal. `schur` is a matrix that
    is like their Schur complement or its negative, such as the pressures' mass matrix over the viscosity.
    """
    rows = None if constraints is None else _inputs.on_host(constraints)
    if rows is not None and (rows.ndim != 1 or (rows.size > 0 and rows.dtype.kind not in "biu")):
        raise _errors.OperandError("the constraints must be a list of rows, or a mask")
    matrix = None if schur is None else matrix_operand(schur)
    if matrix is not None and matrix.has_operator:
        raise _errors.OperandError("schur must have entries, which an operator doesn't")
    if rows is not None and rows.dtype == bool:
        return _core.saddle_point(np.flatnonzero(rows).tolist(), matrix, rows.size)
    return _core.saddle_point(None if rows is None else rows.tolist(), matrix, None)


@_choice
def cpr(block_size: int = 0) -> Preconditioner:
    """For a reservoir's Jacobian, under bicgstab() or fgmres(). Each cell has a pressure and transported fields.

    `block_size` is the number of consecutive unknowns in a cell, and 0 finds the cells in any numbering.
    """
    return _core.cpr(block_size)


def rigid_body_modes(points: ArrayLike) -> Dense:
    """The translations and rotations of a body, for amg(). `points` has a row of 2 or 3 coordinates for each node."""
    coordinates = _terms.evaluated(dense_operand(points))
    if _terms.is_complex(coordinates):
        raise _errors.OperandError("the coordinates must be real")
    return like(points, _core.rigid_body_modes(coordinates))
