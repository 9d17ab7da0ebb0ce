"""A few eigenvalues or singular values of a large matrix. The results are the matrix's own kind of array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from lacuna import _core, _errors, _pending, _terms
from lacuna._arguments import checked
from lacuna._carrying import differentiable
from lacuna._core import Preconditioner, SolveReport, Term
from lacuna._decompositions import as_numpy_has_them
from lacuna._methods import Callback, checked_choice
from lacuna._operands import counted, dense_operand, matrix_operand
from lacuna._streams import ordered
from lacuna._wrapping import CLASSES, like, wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._operators import Operator
    from lacuna._types import ArrayLike, Dense, Operand, SparseLike

Which = Literal["largest", "smallest", "largest_magnitude", "nearest", "LA", "SA", "LR", "SR", "LM", "SM"]
_FROM_SCIPY = {"LA": "largest", "SA": "smallest", "LR": "largest", "SR": "smallest", "LM": "largest_magnitude", "SM": "nearest"}


class Spectrum(tuple["Dense", ...]):
    """The arrays, which unpack as SciPy's do. `report` says how they were found."""

    report: SolveReport


def _which(name: Which | None, shift: complex | None) -> _core.Which | None:
    if name in _FROM_SCIPY and shift is not None and name != "LM":
        raise _errors.ArgumentError(f"with a shift, only the nearest values are found, so leave out which={name!r}")
    if name is None or (name == "LM" and shift is not None):  # SciPy then means the values of the shifted inverse.
        return None if shift is None else _core.Which.nearest
    if (own := _FROM_SCIPY.get(name, name)) not in _core.Which.__members__:
        raise _errors.ArgumentError(f"which is {name!r}, but must be one of {', '.join(_core.Which.__members__)}")
    return _core.Which[own]


def _start(vectors: Any) -> Term | None:
    return None if vectors is None else _terms.evaluated(dense_operand(vectors))


def _found(problem: str, matrix: Any, mass: Any, k: int, options: _core.EigenOptions) -> Spectrum:
    operands = matrix_operand(counted(matrix)), None if mass is None else matrix_operand(counted(mass))
    with ordered():
        parts, report = _core.spectrum(problem, *operands, k, options)
    spectrum = Spectrum(like(matrix, part) for part in (as_numpy_has_them(parts) if problem == "svds" else parts))
    spectrum.report = report
    return spectrum


@differentiable
@checked
def eigsh(
    matrix: Operand,
    k: int = 6,
    M: Operand | None = None,
    *,
    which: Which | None = None,
    shift: float | None = None,
    sigma: float | None = None,
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    preconditioner: Preconditioner | None = None,
    callback: Callback = None,
    start: ArrayLike | None = None,
) -> Spectrum:
    """k eigenvalues of a Hermitian matrix, ascending, and their vectors as columns.

    They are the largest, unless `which` says otherwise or a `shift` asks for those nearest to it. With a positive
    semi-definite M, they solve matrix @ v = value * M @ v. `start` has guesses of the vectors as its columns.
    SciPy's `sigma` is the shift, and its names for `which` work too.
    """
    shift = sigma if shift is None else shift
    kind = checked_choice(preconditioner, Preconditioner, "amg() or jacobi()")
    return _found(
        "eigsh",
        matrix,
        M,
        k,
        _core.EigenOptions(_which(which, shift), shift or 0, rtol, atol, max_iterations, kind, callback, _start(start)),
    )


@checked
def eigs(
    matrix: Operand,
    k: int = 6,
    M: Operand | None = None,
    *,
    which: Which | None = None,
    shift: complex | None = None,
    sigma: complex | None = None,
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    callback: Callback = None,
    start: ArrayLike | None = None,
) -> Spectrum:
    """k complex eigenvalues of any square matrix, and their vectors. By default they have the largest magnitude.

    With M, they solve matrix @ v = value * M @ v. `sigma` is SciPy's name for the shift.
    """
    shift = sigma if shift is None else shift
    return _found(
        "eigs",
        matrix,
        M,
        k,
        _core.EigenOptions(
            _which(which, shift), shift or 0, rtol, atol, max_iterations, Preconditioner(), callback, _start(start)
        ),
    )


@differentiable
@checked
def svds(
    matrix: Operand,
    k: int = 6,
    *,
    which: Literal["largest", "smallest", "LM", "SM"] | None = None,
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    callback: Callback = None,
    start: ArrayLike | None = None,
) -> Spectrum:
    """U, s and Vh for the k largest or smallest singular values, descending. `start` has right vectors as columns."""
    if which in ("LM", "SM"):
        which = "largest" if which == "LM" else "smallest"
    return _found(
        "svds",
        matrix,
        None,
        k,
        _core.EigenOptions(_which(which, None), 0, rtol, atol, max_iterations, Preconditioner(), callback, _start(start)),
    )


@overload
def expm(matrix: SparseLike | Operator) -> Operator: ...
@overload
def expm(matrix: ArrayLike) -> DenseExpression: ...
@differentiable
def expm(matrix: Operand) -> Operator | DenseExpression:
    """The exponential of the matrix as it is now. `expm(t * A) @ u` doesn't form it, unless that is faster.

    That of a dense matrix is a dense expression, and any other is an Operator.
    """
    system = matrix_operand(counted(matrix))
    with ordered():
        # A product of thin factors may be too large to form.
        if system.kind == _core.Kind.sparse or system.rows > 16_384:
            return wrap(_core.expm(system))
        exponential = _core.expm(_terms.stored(system))
        identity = _core.densify(_core.identity(system.rows, system.dtype))
    # It has its own copy of the matrix, so it may wait until it is needed, unlike other operators' products.
    result = CLASSES[False, _core.Kind.matrix]()
    _pending.defer(result, _terms.applied("product", exponential, identity))
    return result
