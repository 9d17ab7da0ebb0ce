"""Sparse values, with the everyday interface of SciPy's csr_array."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from lacuna import _bodies, _core, _errors, _indexing, _inputs, _outputs, _pending, _terms
from lacuna._arguments import sizes_in, whole
from lacuna._carrying import differentiable
from lacuna._core import Kind, Term
from lacuna._expression import Expression, elementwise
from lacuna._operands import dense_operand
from lacuna._streams import ordered
from lacuna._wrapping import CLASSES, term_of, wrap
from lacuna._writable import Writable

if TYPE_CHECKING:
    import cupyx.scipy.sparse
    import scipy.sparse
    import torch
    from typing_extensions import Self

    from lacuna._containers import Array, SparseMatrix
    from lacuna._dense import DenseExpression
    from lacuna._types import ArrayLike, Dense, DTypeLike, HostArray, Indices, Key, Number, Operand, Shape, SparseLike


def _of_entries(function: np.ufunc) -> Callable[[SparseExpression], SparseExpression]:
    def method(self: SparseExpression) -> SparseExpression:
        return function(self)

    method.__name__, method.__doc__ = function.__name__, f"NumPy's {function.__name__} of each entry."
    return method


def _without_zeros(value: Any) -> Any:
    """A loop on the device needs a fixed pattern."""
    is_pruned = value._term.kind == Kind.sparse and _bodies.running.call is None
    return wrap(_core.prune(value._term, 0), value._is_mask) if is_pruned else value


class SparseExpression(Writable):
    """An expression whose value is a sparse matrix. The conversions compute it, and give CSR copies."""

    format = "csr"
    has_sorted_indices = has_canonical_format = True
    _is_from_triplets = False
    _host_pattern: tuple[int, Indices, Indices] | None = None

    if TYPE_CHECKING:  # What the inherited members give here.

        @property
        def T(self) -> SparseExpression: ...
        @property
        def H(self) -> SparseExpression: ...
        def reshape(self, *shape: Shape, order: Literal["C", "F"] = "C") -> SparseExpression: ...
        def transpose(self, *axes: Shape | None) -> SparseExpression: ...
        def __neg__(self) -> SparseExpression: ...
        def __mul__(self, other: Operand) -> SparseExpression: ...
        @overload  # type: ignore[override]
        def __add__(self, other: SparseLike) -> SparseExpression: ...
        @overload
        def __add__(self, other: ArrayLike) -> DenseExpression: ...
        def __add__(self, other: Operand) -> Expression: ...
        @overload
        def __getitem__(self, key: tuple[int, int]) -> Number: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, key: int | tuple[int, slice] | tuple[slice, int]) -> DenseExpression: ...
        @overload
        def __getitem__(self, key: Key) -> SparseExpression: ...
        def __getitem__(self, key: Key) -> Expression | Number: ...

        conj = conjugate = __pos__ = __abs__ = __neg__
        __rmul__ = __truediv__ = __pow__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __mul__
        __radd__ = __sub__ = __rsub__ = __matmul__ = __rmatmul__ = __add__  # type: ignore[assignment]

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._computed().entries

    size = nnz

    @property
    def data(self) -> Array:
        """The stored values, row by row. It is a view, so writing to it changes the matrix."""
        if self._is_from_triplets:
            raise _errors.ArgumentError(
                "coo_array's data isn't in the triplets' order; call tocsr() first, or give new values to an Assembler"
            )
        return wrap(_core.values(_pending.settled(self)), self._is_mask)

    @data.setter
    def data(self, values: ArrayLike) -> None:
        own, given = self.data, dense_operand(values)
        if _outputs.shape_of(given) != own.shape:
            raise _errors.ShapeError(f"the matrix has {own.size} entries, but the data has the shape {_outputs.shape_of(given)}")
        if _bodies.running.call is not None:
            own[...] = values
        elif not (
            _core.share_memory(given, own._term) and given.is_packed and given.stored_type == own._term.stored_type
        ):  # As after `*=`.
            self._term = _terms.evaluated(_terms.applied("with_values", self._term, given))
            self._is_mask = _inputs.is_boolean(values)

    @property
    def indptr(self) -> Indices:
        """Where each row's entries start, as a read-only copy on the host."""
        return self._pattern()[1]

    @property
    def indices(self) -> Indices:
        """Each entry's column, likewise."""
        return self._pattern()[2]

    def _pattern(self) -> tuple[int, Indices, Indices]:
        term = _pending.settled(self)
        if self._host_pattern is None or self._host_pattern[0] != term.pattern_number:
            offsets, columns = _core.host_indices(term)
            offsets.flags.writeable = columns.flags.writeable = False
            self._host_pattern = term.pattern_number, offsets, columns
        return self._host_pattern

    def nonzero(self) -> tuple[Indices, ...]:
        """The rows and the columns of the elements that aren't 0."""
        return _indexing.nonzero_positions(term_of(self))

    def astype(self, dtype: DTypeLike, copy: bool = True) -> SparseExpression:
        """The same values as float32, float64, complex64, complex128 or bool. Integers are held as float64."""
        converted: Any = self.astype(np.float64).trunc() if _inputs.is_integer_type(dtype) else super().astype(dtype, copy)
        return self._passing_order_to(converted)

    def copy(self) -> Self:
        """A matrix with its own memory."""
        return self._passing_order_to(super().copy())

    def _rearranged(self, term: Term) -> Any:
        return self._passing_order_to(super()._rearranged(term))

    def _passing_order_to(self, result: Any) -> Any:
        """SciPy would keep the triplets' order in the result's data too."""
        result._is_from_triplets = self._is_from_triplets
        return result

    def multiply(self, other: Operand) -> SparseExpression:
        """The same as *."""
        return self * other

    def power(self, n: complex) -> SparseExpression:
        """The same as **."""
        return self**n

    @differentiable
    def maximum(self, other: Operand) -> SparseExpression:
        """The larger of the two, element by element. As in SciPy, it drops zeros, which la.maximum keeps."""
        return _without_zeros(elementwise("maximum", self, other))

    @differentiable
    def minimum(self, other: Operand) -> SparseExpression:
        """The smaller of the two, element by element. As in SciPy, it drops zeros, which la.minimum keeps."""
        return _without_zeros(elementwise("minimum", self, other))

    sqrt, log1p, expm1, sign = map(_of_entries, (np.sqrt, np.log1p, np.expm1, np.sign))
    sin, tan, arcsin, arctan = map(_of_entries, (np.sin, np.tan, np.arcsin, np.arctan))
    sinh, tanh, arctanh = map(_of_entries, (np.sinh, np.tanh, np.arctanh))
    floor, ceil, rint, trunc, deg2rad, rad2deg = map(_of_entries, (np.floor, np.ceil, np.rint, np.trunc, np.deg2rad, np.rad2deg))

    def setdiag(self, values: ArrayLike, k: int = 0) -> None:
        """Writes diagonal k, or as much of it as there are values for. Missing entries are added."""
        k = whole("k", k)
        if not -self.shape[0] < k < self.shape[1] and k != 0:
            raise _errors.IndexError(f"a matrix of shape {self.shape} has no diagonal {k}")
        given = term_of(values)
        count = self.diagonal(k).size if _terms.is_single(given) else min(self.diagonal(k).size, given.rows)
        steps = np.arange(count)
        self[steps + max(-k, 0), steps + max(k, 0)] = values if _terms.is_single(given) else wrap(given)[:count]

    def eliminate_zeros(self) -> None:
        """Drops the stored entries that are 0."""
        own = self._for_writing()
        with ordered():
            _core.assign(own, _core.prune(own, 0))

    def resize(self, *shape: Shape) -> None:
        """Cuts rows and columns off, or adds empty ones, in place."""
        rows, cols = sizes_in(shape[0] if len(shape) == 1 else shape, (2,))
        kept, own = self[:rows, :cols], self._for_writing()
        padding = CLASSES[True, Kind.sparse]((rows - kept.shape[0], cols - kept.shape[1]), own.dtype.name)
        with ordered():
            _core.assign(own, _terms.applied("join_diagonal", term_of(kept), padding._term))

    def sum_duplicates(self) -> None:
        """It does nothing, since the entries are always sorted and distinct."""

    sort_indices = prune = sum_duplicates

    def tocsr(self, copy: bool = False) -> SparseMatrix:
        """The SparseMatrix itself, or an expression's value."""
        matrix: Any = self if type(self) is not SparseExpression and not (copy or self._is_from_triplets) else Writable.copy(self)
        return matrix

    def asformat(self, format: str | None, copy: bool = False) -> SparseMatrix | scipy.sparse.sparray:
        """The same as tocsr(), or SciPy's array of another format, on the host."""
        return self.tocsr(copy) if format in (None, "csr") else self.to_scipy().asformat(format)

    def tocsc(self) -> scipy.sparse.csc_array:
        """SciPy's csc_array, on the host."""
        return self.to_scipy().tocsc()

    def tocoo(self) -> scipy.sparse.coo_array:
        """SciPy's coo_array, on the host."""
        return self.to_scipy().tocoo()

    def tolil(self) -> scipy.sparse.lil_array:
        """SciPy's lil_array, on the host."""
        return self.to_scipy().tolil()

    def toarray(self, order: Literal["C", "F"] | None = None) -> HostArray:
        """NumPy's array with all the elements. to_dense() keeps them on the device."""
        return np.asarray(self.to_dense().to_numpy(), order=order)

    todense = toarray

    @differentiable
    def with_values(self, values: ArrayLike) -> SparseExpression:
        """The matrix with this pattern, and these values row by row."""
        return wrap(_terms.applied("with_values", term_of(self), dense_operand(values)), _inputs.is_boolean(values))

    def to_scipy(self) -> scipy.sparse.csr_array:
        """SciPy's csr_array. Half precision becomes float32, since SciPy has none."""
        matrix = _outputs.to_scipy(self._computed())
        return matrix.astype(bool) if self._is_mask else matrix

    def to_cupy(self) -> cupyx.scipy.sparse.csr_matrix:
        """CuPy's csr_matrix."""
        with ordered():
            return _outputs.sparse_to_cupy(self._computed())

    def to_torch(self) -> torch.Tensor:
        """PyTorch's CSR tensor, on Lacuna's device."""
        with ordered():
            return _outputs.sparse_to_torch(self._computed())

    def to_dense(self) -> Array:
        """An Array with all the elements."""
        return wrap(_terms.densified(term_of(self)), self._is_mask)

    def _computed(self) -> Term:
        return _terms.stored(term_of(self))

    def _repr_svg_(self) -> str:
        pixels = 320
        return _core.spy_svg(self._computed(), pixels)

    def __call__(self, x: ArrayLike) -> Dense:
        """The same as matvec(). SciPy's lobpcg calls this."""
        return self.matvec(x)

    def __reduce__(self) -> tuple[object, ...]:
        stored = wrap(self._computed(), self._is_mask)
        return functools.partial(CLASSES[True, Kind.sparse], shape=self.shape), (
            (stored.data.to_numpy(), stored.indices, stored.indptr),
        )


CLASSES[False, Kind.sparse] = SparseExpression
