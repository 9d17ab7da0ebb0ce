"""The containers, which hold the values of expressions."""

from typing import Any

import numpy as np

from lacuna import _core, _errors, _indexing, _inputs, _terms
from lacuna._core import Kind
from lacuna._expression import STORED_CLASSES, DenseExpression, Expression, SparseExpression, mask, plain_key, term_of, wrap
from lacuna._inputs import exact_type
from lacuna._operands import dense_operand, sparse_operand
from lacuna._streams import ordered


class _Stored(Expression):
    """Assignment to an index and the in-place operators write into the storage, at once."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_mask:
            value = bool(value) if np.ndim(value) == 0 else mask("not_equal", value, 0)
        _indexing.put(self._term, plain_key(key), term_of(value))

    def _updated(self, value: Expression) -> Any:
        if value.shape != self.shape:
            raise _errors.ShapeError(f"a result of shape {value.shape} doesn't fit in place of {self.shape}")
        with ordered():
            _core.assign(self._term, value._term)
        self._is_mask = False
        return self

    def __iadd__(self: Any, other: Any) -> Any:
        return self._updated(self + other)

    def __isub__(self: Any, other: Any) -> Any:
        return self._updated(self - other)

    def __imul__(self: Any, other: Any) -> Any:
        return self._updated(self * other)

    def __itruediv__(self: Any, other: Any) -> Any:
        return self._updated(self / other)

    def copy(self) -> Any:
        """A container with its own memory."""
        return wrap(_terms.evaluated(self._term), self._is_mask)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy()

    def __str__(self) -> str:
        with ordered():
            return _core.printed(self._term).rstrip("\n")


class Array(_Stored, DenseExpression):
    """A vector or a dense matrix on Lacuna's device. A slice of it is a view.

    It shares the memory of a CuPy or PyTorch array on the GPU, unless `copy` is set or the type has to change.
    Anything else is copied. Integers become float64.
    """

    def __init__(self, values: Any, dtype: Any = None, copy: bool = False) -> None:
        term = dense_operand(values)
        if dtype is not None and exact_type(dtype) != term.dtype:
            term = _core.cast(term, exact_type(dtype))
        self._term = _terms.evaluated(term) if copy else _terms.stored(term)
        self._is_mask = dtype is None and _inputs.is_boolean(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.to_numpy(),)


class SparseMatrix(_Stored, SparseExpression):
    """A sparse matrix on Lacuna's device, which keeps its fastest format and its solver between uses.

    It copies a matrix of SciPy, CuPy or PyTorch in any format, an expression's value, or the elements of a dense
    matrix that aren't 0. Entries may be in any order, and duplicates add up. Integers become float64.
    """

    def __init__(self, matrix: Any, dtype: Any = None) -> None:
        is_foreign = _inputs.is_sparse(matrix)
        term = _inputs.sparse_term(matrix, may_share=False) if is_foreign else sparse_operand(matrix)
        if dtype is not None and exact_type(dtype) != term.dtype:
            term = _core.cast(term, exact_type(dtype))
        self._term = _terms.stored(term) if is_foreign else _terms.evaluated(term)

    def optimize(self) -> None:
        """Builds the fastest format for products now, rather than once reuse has paid for it."""
        _core.optimize(self._term)

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseMatrix, (self.to_scipy(),)


STORED_CLASSES.update({Kind.vector: Array, Kind.matrix: Array, Kind.sparse: SparseMatrix})
