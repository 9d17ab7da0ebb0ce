"""Functions that make arrays and sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from lacuna import _core, _errors, _inputs, _terms
from lacuna._arguments import checked, sizes_in, whole
from lacuna._carrying import differentiable
from lacuna._containers import Array, SparseMatrix
from lacuna._core import Kind
from lacuna._inputs import exact_type
from lacuna._operands import counted, dense_operand
from lacuna._structure import CsrName, diagonal_matrix, hstack, require_csr
from lacuna._wrapping import wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._sparse import SparseExpression
    from lacuna._types import ArrayLike, DTypeLike, Operand, Shape


def zeros(shape: Shape, dtype: DTypeLike = np.float64) -> Array:
    """A vector or a dense matrix of zeros."""
    sizes, is_mask = sizes_in(shape), _inputs.is_boolean_type(dtype)
    kind, cols = (Kind.vector, 1) if len(sizes) == 1 else (Kind.matrix, sizes[1])
    return wrap(_core.zeros(kind, exact_type(np.float32 if is_mask else dtype), sizes[0], cols), is_mask)


def full(shape: Shape, value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A vector or a dense matrix of this value, whose type it has by default."""
    if dtype is None:
        own = np.result_type(getattr(value, "dtype", None) or np.asarray(value))
        dtype = bool if own == bool else _inputs.scalar_type(own).name
    filled = zeros(shape, dtype)
    filled[...] = value
    return filled


def ones(shape: Shape, dtype: DTypeLike = np.float64) -> Array:
    """A vector or a dense matrix of ones."""
    return full(shape, 1, dtype)


@checked
def linspace(
    start: complex, stop: complex, num: int = 50, endpoint: bool = True, *, dtype: DTypeLike | None = None
) -> DenseExpression:
    """Evenly spaced numbers, of which `stop` is the last or the first one left out."""
    if not endpoint:
        return linspace(start, stop, num + 1, dtype=dtype)[:-1]
    return wrap(_core.generated("linspace", exact_type(dtype or np.result_type(start, stop, 0.0)), [num], 0, start, stop))


@checked
def random_uniform(shape: Shape, seed: int, dtype: DTypeLike = np.float64) -> DenseExpression:
    """Numbers from 0 up to but without 1, which depend only on the seed and on their positions."""
    numbers = wrap(_core.generated("uniform", exact_type(dtype), sizes_in(shape), seed % 2**64, 0, 0))
    # Rounding to 16 bits may give 1.
    return numbers % 1 if _core.is_half(exact_type(dtype)) else numbers


@checked
def random_normal(shape: Shape, seed: int, dtype: DTypeLike = np.float64) -> DenseExpression:
    """The same with a mean of 0 and a variance of 1."""
    return wrap(_core.generated("normal", exact_type(dtype), sizes_in(shape), seed % 2**64, 0, 0))


@differentiable
def csr_array(matrix: Operand | tuple[object, ...], shape: Shape | None = None, dtype: DTypeLike | None = None) -> SparseMatrix:
    """A SparseMatrix, from SciPy's arguments in their order."""
    return SparseMatrix(matrix, dtype, shape=shape)


@differentiable
def coo_array(matrix: Operand | tuple[object, ...], shape: Shape | None = None, dtype: DTypeLike | None = None) -> SparseMatrix:
    """The same as csr_array(). The entries are sorted and duplicates add up, so `data` is refused until tocsr() is called."""
    made = csr_array(matrix, shape, dtype)
    made._is_from_triplets = isinstance(matrix, tuple)
    return made


@differentiable
def diags_array(
    diagonals: ArrayLike | Sequence[ArrayLike],
    /,
    *,
    offsets: int | Sequence[int] = 0,
    shape: Shape | None = None,
    format: CsrName = None,
    dtype: DTypeLike | None = None,
) -> SparseExpression:
    """The sparse matrix with these diagonals, each a vector or one number. Those above the main one count from 1."""
    require_csr(format)
    given: Any = diagonals
    is_one = np.ndim(offsets) == 0
    numbers = [whole("an offset", k) for k in np.atleast_1d(offsets)]
    vectors = [wrap(dense_operand(counted([part] if np.isscalar(part) else part))) for part in ([given] if is_one else given)]
    if len(vectors) != len(numbers) or not vectors or any(vector.ndim != 1 for vector in vectors):
        raise _errors.ShapeError(f"diags_array needs a vector or a number for each of the {len(numbers)} offsets")
    if is_one and shape is None and numbers == [0]:
        return diagonal_matrix(vectors[0] if dtype is None else vectors[0].astype(dtype))
    rows, cols = sizes_in([vectors[0].size + abs(numbers[0])] * 2 if shape is None else shape, (2,))
    down, across, values = [], [], []
    for vector, k in zip(vectors, numbers, strict=True):
        count = min(rows + min(k, 0), cols - max(k, 0))
        if count < 0 or 1 != vector.size < count:
            raise _errors.ShapeError(f"{vector.size} values don't fit diagonal {k} of a matrix of shape {(rows, cols)}")
        down.append(np.arange(count) + max(-k, 0))
        across.append(np.arange(count) + max(k, 0))
        values.append(full(count, vector) if vector.size == 1 else vector[:count])
    matrix = SparseMatrix((hstack(values), (np.concatenate(down), np.concatenate(across))), dtype, shape=(rows, cols))
    matrix.eliminate_zeros()
    return matrix


@checked
def eye_array(
    m: int, n: int | None = None, *, k: int = 0, dtype: DTypeLike = np.float64, format: CsrName = None
) -> SparseExpression:
    """The sparse matrix with ones on diagonal k."""
    return diags_array(1.0, offsets=k, shape=(m, m if n is None else n), format=format, dtype=dtype)


class Assembler:
    """Makes sparse matrices from triplets whose positions stay the same. It checks and sorts those once."""

    def __init__(self, shape: Shape, rows: ArrayLike, cols: ArrayLike) -> None:
        lists = (_inputs.on_host(_inputs.index_list(name, given)) for name, given in (("rows", rows), ("cols", cols)))
        down, across = (np.ascontiguousarray(listed, np.int64) for listed in lists)
        height, width = sizes_in(shape, (2,))
        self._positions = _core.Positions(height, width, down, across)

    @differentiable
    def __call__(self, values: ArrayLike) -> SparseExpression:
        """Values at the same position add up."""
        return wrap(self._positions.assembled(_terms.applied("flatten", dense_operand(counted(values)))))

    def __reduce__(self) -> NoReturn:
        raise _errors.OperandError("an Assembler's set-up can't be pickled; pickle its rows and columns, and make it again")
