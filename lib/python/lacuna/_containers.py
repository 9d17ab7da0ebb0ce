"""The containers, and what they can be made from."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lacuna import _core, _errors, _inputs, _terms
from lacuna._arguments import sizes_in
from lacuna._carrying import carrying_or_new
from lacuna._core import Kind, Term
from lacuna._dense import DenseExpression
from lacuna._expression import Expression
from lacuna._inputs import exact_type
from lacuna._operands import dense_operand, sparse_operand
from lacuna._sparse import SparseExpression
from lacuna._wrapping import CLASSES

if TYPE_CHECKING:
    from lacuna._types import ArrayLike, DTypeLike, Operand, Shape

# In the order of the C++ enumeration.
Format = Literal["automatic", "csr", "sliced", "block", "row_table", "value_table", "one_triangle"]


class Array(DenseExpression):
    """A vector or a dense matrix on Lacuna's device. A slice of it is a view.

    It shares the memory of a CuPy or PyTorch array on the GPU, unless `copy` is set or the type has to change.
    Anything else is copied. Integers become float64.
    """

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        return carrying_or_new(cls, "array", args, keywords)

    def __init__(self, values: ArrayLike, dtype: DTypeLike | None = None, copy: bool = False) -> None:
        super().__init__()
        term = dense_operand(values)
        term, self._is_mask = _in_type(term, values, dtype)
        if term.is_stored and not copy and _inputs.is_unshareable(values):
            raise _errors.ArgumentError(
                "the tensor is a conjugated or negated view, whose memory doesn't hold its elements and can't be shared; "
                "pass copy=True"
            )
        self._term = _terms.evaluated(term) if copy or isinstance(values, Expression) else _terms.stored(term)


class SparseMatrix(SparseExpression):
    """A sparse matrix on Lacuna's device, which keeps its fastest format and its solver between uses.

    It copies a matrix of SciPy, CuPy or PyTorch in any format, an expression's value, or the elements of a dense
    matrix that aren't 0. As SciPy's csr_array does, it also takes (data, (rows, cols)), (data, indices, indptr), or a shape
    alone. Entries may be in any order, and duplicates add up. Integers become float64.
    """

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        return carrying_or_new(cls, "sparse_matrix", args, keywords)

    def __init__(
        self, matrix: Operand | tuple[object, ...], dtype: DTypeLike | None = None, *, shape: Shape | None = None
    ) -> None:
        super().__init__()
        if isinstance(dtype, tuple):
            raise _errors.OperandError("the second argument is the dtype; pass shape= by its name")
        sizes = None if shape is None else sizes_in(shape, (2,))
        if isinstance(matrix, tuple) and len(matrix) in (2, 3):
            term, is_own, values = _from_arrays(matrix, sizes), True, matrix[0]
        else:
            is_own, values = _inputs.is_sparse(matrix), matrix
            term = _inputs.sparse_term(matrix, may_share=False) if is_own else sparse_operand(matrix)
        if sizes not in (None, (term.rows, term.cols)):
            raise _errors.ShapeError(f"the matrix has the shape {(term.rows, term.cols)}, not {sizes}")
        term, self._is_mask = _in_type(term, values, dtype)
        self._term = _terms.stored(term) if is_own else _terms.evaluated(term)

    def optimize(self) -> None:
        """Builds the fastest format for products now, rather than once reuse has paid for it."""
        _core.optimize(self._term)

    def set_format(self, name: Format) -> None:
        """Pins the format that products use, or with "automatic" lets Lacuna choose again."""
        if name not in get_args(Format):
            raise _errors.ArgumentError(f"the format is {name!r}, but must be one of {', '.join(get_args(Format))}")
        _core.set_format(self._term, get_args(Format).index(name))


def _in_type(term: Term, given: Any, dtype: Any) -> tuple[Term, bool]:
    """It also says whether the result is a mask."""
    if dtype is None:
        return term, _inputs.is_boolean(given)
    if _inputs.is_boolean_type(dtype):
        return _terms.nonzero(term), True
    return term if exact_type(dtype) == term.stored_type else _core.cast(term, exact_type(dtype)), False


def _from_arrays(parts: tuple[Any, ...], shape: tuple[int, ...] | None) -> Term:
    if len(parts) == 2 and all(isinstance(size, numbers.Integral) for size in parts):
        parts, shape = ([], ([], [])), sizes_in(parts, (2,))
    is_compressed = len(parts) == 3
    lists = parts[:0:-1] if is_compressed else parts[1]
    if not hasattr(lists, "__len__") or len(lists) != 2 or not all(hasattr(part, "__len__") for part in (parts[0], *lists)):
        raise _errors.OperandError(
            "a tuple is (data, (rows, cols)), (data, indices, indptr) or a shape; pass dense rows as a list"
        )
    major, minor = (
        _inputs.index_list("indptr" if is_compressed else "rows", lists[0]),
        _inputs.index_list("the columns", lists[1]),
    )
    values = parts[0] if _inputs.library_of(parts[0]) else _inputs.on_host(parts[0])
    if values.ndim != 1:
        raise _errors.ShapeError(f"the data must have one dimension, not {values.ndim}; call its ravel()")
    if shape is None:
        if len(minor) == 0 or len(major) == 0:
            raise _errors.ShapeError("without entries, the shape is unknown; pass shape=")
        shape = len(major) - 1 if is_compressed else int(major.max()) + 1, int(minor.max()) + 1
    if _core.is_differentiating() and isinstance(values, Expression):  # Only a statement has a derivative.
        rows, cols = (np.ascontiguousarray(_inputs.on_host(part), np.int64) for part in (major, minor))
        rows = np.repeat(np.arange(len(rows) - 1), np.diff(rows)) if is_compressed else rows
        return _core.Positions(shape[0], shape[1], rows, cols).assembled(dense_operand(values))
    return _inputs.sparse_from_parts("csr" if is_compressed else "coo", shape, (major, minor, values))


CLASSES.update({(True, Kind.sparse): SparseMatrix, (True, Kind.vector): Array, (True, Kind.matrix): Array})
