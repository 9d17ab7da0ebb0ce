"""Batches of sparse matrices with one pattern."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lacuna import _bodies, _core, _errors, _inputs, _pending, _terms, _views
from lacuna._arguments import whole
from lacuna._carrying import carrying_or_new, differentiable
from lacuna._core import Kind, Term
from lacuna._expression import Expression
from lacuna._operands import counted, dense_operand, sparse_operand
from lacuna._outputs import shape_of
from lacuna._sparse import SparseExpression
from lacuna._streams import ordered
from lacuna._wrapping import CLASSES, note_made, term_of, wrap

if TYPE_CHECKING:
    from lacuna._containers import Array, SparseMatrix
    from lacuna._types import ArrayLike, Number, Operand


class SparseBlocks(Expression):
    """A batch of sparse matrices with one pattern, which is stored and analysed once.

    Row k of `values` has member k's values, in the order of the pattern's CSR entries. Arithmetic works on all members, and
    a sparse matrix stands for itself in each. Products and solves take and give arrays with a row for each member.
    """

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        return carrying_or_new(cls, "sparse_blocks", args, keywords)

    def __init__(self, pattern: Operand, values: ArrayLike) -> None:
        super().__init__()
        if _inputs.is_sparse(pattern) and not has_csr_order(pattern):
            raise _errors.ArgumentError(
                "SparseBlocks: the values follow the entries row by row, but this matrix stores its own in another order; "
                "take A = A.tocsr(), call A.sum_duplicates(), and give the values in the order of A.data"
            )
        rows = dense_operand(counted(values))
        if rows.kind != Kind.matrix:
            raise _errors.ShapeError(f"SparseBlocks: the values have the shape {shape_of(rows)}, but need a row for each member")
        model = term_of(pattern) if isinstance(pattern, SparseBlocks) else sparse_operand(pattern)
        term = _terms.applied("with_values", model, rows)
        # A loop on the device can't make a container, but can use the expression.
        self._term = _terms.evaluated(term) if _bodies.running.call is None or term.is_exposed else term
        note_made(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.count, self._term.rows, self._term.cols

    @property
    def count(self) -> int:
        """The number of members."""
        return self._term.members

    @property
    def values(self) -> Array:
        """A row of values for each member. It is a view, so writing to it changes the members."""
        stored = _pending.settled(self)
        return wrap(_core.restrided(_core.values(stored), (self.count, stored.entries), (stored.entries, 1)), self._is_mask)

    @values.setter
    def values(self, values: ArrayLike) -> None:
        self.values[...] = values

    @differentiable
    def with_values(self, values: ArrayLike) -> SparseBlocks:
        """The batch with this pattern, and a member for each row of the values."""
        return SparseBlocks(self, values)

    def copy(self) -> SparseBlocks:
        """A batch with values of its own."""
        return wrap(_terms.evaluated(term_of(self)), self._is_mask)

    def sum(self) -> Number:
        """The sum of all members' entries."""
        return wrap(_terms.total("sum", term_of(self)))

    @property
    def T(self) -> SparseBlocks:
        """Each member's transpose."""
        return wrap(_terms.transposed(term_of(self)), self._is_mask)

    def __imul__(self, other: Operand) -> Expression:
        """As for a SparseMatrix, scaling by a number writes in place."""
        if not isinstance(other, numbers.Number):
            return self * other
        self.values *= other
        return self

    def __itruediv__(self, other: Operand) -> Expression:
        if not isinstance(other, numbers.Number):
            return self / other
        self.values /= other
        return self

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        if sys._getframe(1).f_globals.get("__name__", "").startswith(("scipy.sparse._", "cupyx.")):
            return np.empty((), object)  # Their operators then leave the work to the reflected ones here.
        raise _errors.OperandError("SparseBlocks don't become NumPy's array; use their values, or one member's toarray()")

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, key: int) -> SparseMatrix:  # type: ignore[override]
        """A copy of one member."""
        k = whole("a member's number", key)
        stored = _pending.settled(self)
        with ordered():
            return wrap(_core.member(stored, k + self.count if -self.count <= k < 0 else k), self._is_mask)

    def __iter__(self) -> Iterator[SparseMatrix]:
        return (self[k] for k in range(self.count))

    @differentiable
    def __matmul__(self, other: Operand) -> Expression:
        """Each member times its own of a batch, times a sparse matrix, or times its row of an array."""
        right = wrap(term_of(other), _inputs.is_boolean(other))
        return BlockDiagonal(self) @ right if right._term.kind in (Kind.vector, Kind.matrix) else super().__matmul__(right)

    def _view(self, derive: object, by_columns: bool | None = None) -> Any:
        raise _errors.OperandError("SparseBlocks don't offer this; use their values, one member, or blockdiag() of them")

    def __reduce__(self) -> tuple[object, ...]:
        pattern = SparseBlocks(self, wrap(_core.zeros(Kind.matrix, self._term.dtype, 1, self.values.shape[1])))[0]
        return SparseBlocks, (pattern, self.values.to_numpy())


def has_csr_order(matrix: Any) -> bool:
    if _inputs.library_of(matrix) == "torch":
        return "csr" in str(matrix.layout) or ("coo" in str(matrix.layout) and bool(matrix.is_coalesced()))
    return bool(matrix.format == "csr" and matrix.has_canonical_format)


class BlockDiagonal(SparseExpression):
    """blockdiag() of SparseBlocks. It also takes arrays with a row for each member."""

    _is_block_diagonal = True

    def __init__(self, members: SparseBlocks) -> None:
        super().__init__()
        self._hold(_terms.applied("block_diagonal", term_of(counted(members))), members.count)

    def _hold(self, term: Term, count: int) -> None:
        self._term, self._count_of_members = term, count
        if term.is_exposed:
            _pending.release_operands(self)
        note_made(self)

    def _rearranged(self, term: Term) -> Any:
        if not self._is_block_diagonal:
            return wrap(term)
        result = BlockDiagonal.__new__(BlockDiagonal)
        Expression.__init__(result)
        result._hold(term, self._count_of_members)
        return result

    @differentiable
    def __matmul__(self, other: Operand) -> Expression:  # type: ignore[override]
        count = self._count_of_members
        right = term_of(other)
        if not has_row_for_each(right, count, self._term.cols):
            return Expression.__matmul__(self, wrap(right, _inputs.is_boolean(other)))
        product = Expression.__matmul__(self, wrap(_views.reshaped(right, (self._term.cols,))))
        return product.reshape(count, self._term.rows // count if count > 0 else right.cols)


def has_row_for_each(array: Term, count: int | None, size: int) -> bool:
    """Whether it has the elements of a vector of this size as a row for each member, and not as one column."""
    if count is None or array.kind != Kind.matrix or (array.rows == size and array.rows != count):
        return False
    if array.rows == count and count * array.cols == size:
        return True
    if array.rows == size:
        return False
    raise _errors.ShapeError(
        f"the array has the shape {shape_of(array)}, but these SparseBlocks take ({count}, {size // max(count, 1)}), or {size} rows"
    )


def members_in(matrix: Any) -> int | None:
    """Their number, if it is blockdiag() of SparseBlocks."""
    return matrix._count_of_members if isinstance(matrix, BlockDiagonal) else None


def as_one_matrix(matrix: Any) -> Any:
    """Where a matrix is wanted, SparseBlocks stand for their blockdiag()."""
    return BlockDiagonal(matrix) if isinstance(matrix, SparseBlocks) else matrix


CLASSES[False, Kind.sparse_blocks] = CLASSES[True, Kind.sparse_blocks] = SparseBlocks
