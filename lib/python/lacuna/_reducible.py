"""Reductions, of all elements or along an axis."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from lacuna import _core, _errors, _inputs, _terms
from lacuna._arguments import whole
from lacuna._core import Kind, Selection, Term
from lacuna._expression import Expression
from lacuna._outputs import to_numpy
from lacuna._streams import ordered
from lacuna._wrapping import term_of, wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._types import Axis, DTypeLike, Indices, Number


class Reducible(Expression):
    """Without an axis, a reduction is computed at once, and gives NumPy's scalar. A sparse matrix's absent entries count as 0.

    Positions and counts are NumPy's integers, on the host.
    """

    @overload
    def sum(self, axis: None = None, dtype: DTypeLike | None = None) -> Number: ...
    @overload
    def sum(self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> DenseExpression: ...
    def sum(self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Number | DenseExpression:
        """The sum of all elements, or those along an axis as a vector."""
        if dtype is not None:
            return self._as_reducible(dtype).sum(axis, keepdims=keepdims)
        if (rows := self._along(axis)) is not None:
            return self._kept(wrap(_terms.applied("row_sums", self._countable(rows))), axis, keepdims)
        total = _terms.total("sum", self._countable(term_of(self)))
        return self._kept(np.int64(total) if self._is_mask and not isinstance(total, Term) else wrap(total), None, keepdims)

    @overload
    def mean(self, axis: None = None, dtype: DTypeLike | None = None) -> Number: ...
    @overload
    def mean(self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> DenseExpression: ...
    def mean(self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Number | DenseExpression:
        """The mean of all elements, or those along an axis."""
        if dtype is None and _core.is_half(self._term.stored_type):  # The sum or the count may be beyond its range.
            return self._unrounded().mean(axis, keepdims=keepdims).astype(self.dtype)
        return self.sum(axis, dtype, keepdims=keepdims) / self._count(axis)

    @overload
    def max(self, axis: None = None) -> Number: ...
    @overload
    def max(self, axis: Axis = None, *, keepdims: bool = False) -> DenseExpression: ...
    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Number | DenseExpression:
        """The largest element, or the largest along an axis."""
        return self._reduced("max", axis, keepdims)

    @overload
    def min(self, axis: None = None) -> Number: ...
    @overload
    def min(self, axis: Axis = None, *, keepdims: bool = False) -> DenseExpression: ...
    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Number | DenseExpression:
        """The smallest element, or the smallest along an axis."""
        return self._reduced("min", axis, keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> np.bool_ | DenseExpression:
        """Whether some element isn't 0."""
        return self._as_reducible(bool).sum(axis, keepdims=keepdims) > 0

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> np.bool_ | DenseExpression:
        """Whether no element is 0."""
        return self._as_reducible(bool).sum(axis, keepdims=keepdims) == self._count(axis)

    def count_nonzero(self, axis: Axis = None) -> np.int64 | Indices:
        """How many elements aren't 0."""
        counts = self._as_reducible(bool).sum(axis)
        return counts if self._axis(axis) is None else counts.to_numpy().astype(np.int64)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> np.int64 | Indices:
        """The first position of the largest element. Without an axis, a matrix's elements are counted row by row."""
        return self._position("max", axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> np.int64 | Indices:
        """The same for the smallest."""
        return self._position("min", axis, keepdims)

    def trace(self, offset: int = 0) -> Number:
        """The sum of a diagonal."""
        return self.diagonal(offset).sum()

    def _unrounded(self) -> Any:
        """A value of 16 bits in the type that it is computed in."""
        return wrap(_core.cast(term_of(self), self._term.dtype))

    def _as_reducible(self, dtype: Any) -> Any:
        return self.astype(dtype)

    def _axis(self, given: Axis) -> int | None:
        """Nothing if all elements are meant."""
        axes = [] if given is None else [whole("axis", axis) for axis in (given if isinstance(given, tuple) else (given,))]
        for axis in axes:
            if not -self.ndim <= axis < self.ndim:
                raise _errors.IndexError(f"the axis {axis} is outside the {self.ndim} dimensions")
        if given == () or len({axis % self.ndim for axis in axes}) < len(axes):
            raise _errors.IndexError(f"the axes {given} must name one dimension or more, each once")
        return axes[0] % 2 if len(axes) == 1 and self.ndim == 2 else None

    def _along(self, axis: Axis) -> Term | None:
        """The matrix whose rows run along the axis, or nothing if all elements are meant."""
        if axis is None or (number := self._axis(axis)) is None:
            return None
        return term_of(self) if number == 1 else _terms.transposed(term_of(self))

    def _count(self, axis: Axis) -> int:
        return math.prod(self.shape) if (number := self._axis(axis)) is None else self.shape[number]

    def _countable(self, term: Term) -> Term:
        return _core.cast(term, _core.DType.float64) if self._is_mask else term

    def _kept(self, result: Any, axis: Axis, keepdims: bool) -> Any:
        if keepdims and _core.is_differentiating() and result.ndim == 0:
            return result * wrap(_inputs.dense_term(np.ones((1,) * self.ndim, result.dtype)))
        if not keepdims or (isinstance(result, Expression) and result.ndim == 0):
            return result
        if (number := self._axis(axis)) is not None:
            return result.reshape((1, -1) if number == 0 else (-1, 1))
        single = np.full((1,) * self.ndim, result)
        return single if single.dtype.kind == "i" else wrap(_inputs.dense_term(single), single.dtype == bool)

    def _reduced(self, name: str, axis: Axis, keepdims: bool) -> Any:
        if (rows := self._along(axis)) is None:
            return self._kept(wrap(_terms.total(name, term_of(self)), self._is_mask), None, keepdims)
        return self._kept(wrap(_core.row_reduction(name, rows), self._is_mask), axis, keepdims)

    def _position(self, name: str, axis: int | None, keepdims: bool) -> Any:
        def positions(rows: Term) -> Any:
            return to_numpy(_terms.evaluated(_core.row_reduction("arg" + name, rows))).astype(np.int64)

        if (rows := self._along(axis)) is not None:
            return self._kept(positions(rows), axis, keepdims)
        term = _terms.stored(term_of(self))
        extremes = term if term.kind == Kind.vector else _terms.evaluated(_core.row_reduction(name, term))
        with ordered():
            row = _core.position_of(extremes, name == "max")
        if term.kind != Kind.vector:
            row = row * term.cols + positions(_core.select(term, Selection.range(row, 1, 1), Selection.range(0, term.cols, 1)))[0]
        return self._kept(np.int64(row), None, keepdims)
