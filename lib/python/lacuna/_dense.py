"""Dense values, with the everyday interface of NumPy's arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from lacuna import _core, _errors, _indexing, _inputs, _outputs, _pending, _terms, _views
from lacuna._core import Kind, Term
from lacuna._expression import elementwise
from lacuna._streams import ordered
from lacuna._wrapping import CLASSES, term_of, wrap
from lacuna._writable import Writable

if TYPE_CHECKING:
    import cupy
    import torch

    from lacuna._types import ArrayLike, Axis, DTypeLike, HostArray, Indices, Key, Number, Operand, Shape


class DenseExpression(Writable):
    """An expression whose value is a vector or a dense matrix. The conversions compute it."""

    if TYPE_CHECKING:  # What the inherited members give here.

        @property
        def T(self) -> DenseExpression: ...
        @property
        def H(self) -> DenseExpression: ...
        def reshape(self, *shape: Shape, order: Literal["C", "F"] = "C") -> DenseExpression: ...
        def transpose(self, *axes: Shape | None) -> DenseExpression: ...
        def __neg__(self) -> DenseExpression: ...
        def __add__(self, other: Operand) -> DenseExpression: ...
        def __eq__(self, other: object) -> DenseExpression: ...  # type: ignore[override]
        @overload
        def __getitem__(self, key: int | tuple[int, int]) -> Number: ...  # type: ignore[overload-overlap]
        @overload
        def __getitem__(self, key: Key) -> DenseExpression: ...
        def __getitem__(self, key: Key) -> DenseExpression | Number: ...

        conj = conjugate = __pos__ = __abs__ = __invert__ = __neg__
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __add__
        __mod__ = __floordiv__ = __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = (
            __add__
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def real(self) -> DenseExpression:
        return self._view(lambda whole: _views.complex_part(whole, "real"))

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> DenseExpression:
        return self._view(lambda whole: _views.complex_part(whole, "imag"))

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if not _terms.is_complex(self._term):
            raise _errors.OperandError("a real array has no imaginary part to set")
        self.imag[...] = value

    def astype(self, dtype: DTypeLike, copy: bool = True) -> DenseExpression:
        """The same values as float32, float64, complex64, complex128 or bool. Integers are NumPy's array, on the host."""
        converted: Any = self.to_numpy().astype(dtype) if _inputs.is_integer_type(dtype) else super().astype(dtype, copy)
        return converted

    def ravel(self, order: Literal["C", "F"] = "C") -> DenseExpression:
        """The elements as a vector, which is a view if they lie one after another in memory."""
        if self._base is not None:
            _pending.settled(self)
        flat = self.reshape(self.size, order=order)
        return flat.copy() if flat._term.is_stored and not flat._term.is_packed else flat

    def flatten(self, order: Literal["C", "F"] = "C") -> DenseExpression:
        """The same as a copy."""
        return self.ravel(order).copy()

    def squeeze(self, axis: int | None = None) -> DenseExpression | Number:
        """Without the dimensions of size 1."""
        shape = np.broadcast_to(False, self.shape).squeeze(axis).shape
        return self.reshape(shape) if shape else self.ravel()[0]

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Number | DenseExpression:
        """The variance, of all elements or along an axis."""
        if _core.is_half(self._term.stored_type):
            return self._unrounded().var(axis, ddof=ddof, keepdims=keepdims).astype(self.dtype)
        distances = abs(self - self.mean(axis, keepdims=self._axis(axis) is not None))
        return (distances * distances).sum(axis, keepdims=keepdims) / max(self._count(axis) - ddof, 0)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Number | DenseExpression:
        """The standard deviation."""
        if _core.is_half(self._term.stored_type):
            return self._unrounded().std(axis, ddof=ddof, keepdims=keepdims).astype(self.dtype)
        # A norm's gradient is 0 where all are equal, and a square root's isn't finite.
        distances: Any = self - self.mean(axis, keepdims=self._axis(axis) is not None)
        return distances._reduced("norm", axis, keepdims) / max(self._count(axis) - ddof, 0) ** 0.5

    def _accumulated(self, function: Any, axis: int | None) -> Any:
        """In double precision, where NumPy would round to the array's type after each element."""
        host = self.to_numpy()
        if self._is_mask:
            return function(host, axis)
        return function(host.astype(np.complex128 if np.iscomplexobj(host) else np.float64, copy=False), axis).astype(
            host.dtype, copy=False
        )

    def prod(self, axis: int | None = None) -> Number | HostArray:
        """The product of the elements, which NumPy computes on the host."""
        return self._accumulated(np.prod, axis)

    def clip(self, min: ArrayLike | None = None, max: ArrayLike | None = None) -> DenseExpression:
        """Each element, moved into the range. Either end may be open."""
        raised = self if min is None else elementwise("maximum", self, min)
        return +raised if max is None else elementwise("minimum", raised, max)

    def round(self, decimals: int = 0) -> DenseExpression:
        """To this many decimals. A half goes to the even neighbour."""
        if _terms.is_complex(self._term):
            return self.real.round(decimals) + 1j * self.imag.round(decimals)
        unit = 10.0 ** abs(decimals)
        return elementwise("round", self * unit) / unit if decimals >= 0 else elementwise("round", self / unit) * unit

    def cumsum(self, axis: int | None = None) -> DenseExpression:
        """The running sums. NumPy computes those along a matrix's axis."""
        if self._axis(axis) is not None:
            return wrap(term_of(self._accumulated(np.cumsum, axis)))
        return wrap(_terms.applied("cumsum", self._countable(term_of(self.ravel()))))

    def argsort(self, axis: int = -1, kind: str | None = None) -> Indices:
        """The order that sorts it, which is always stable. NumPy finds it for a matrix, and for complex numbers."""
        if self._axis(axis) is not None or _terms.is_complex(self._term):
            return self.to_numpy().argsort(axis, "stable")
        vector = _terms.stored(term_of(self))
        with ordered():
            return _core.argsort(vector)

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        """Sorts it in place, with NaN last."""
        self[...] = np.sort(self, axis)

    def nonzero(self) -> tuple[Indices, ...]:
        """The positions of the elements that aren't 0, as a list for each dimension."""
        return _indexing.nonzero_positions(term_of(self))

    def take(self, indices: ArrayLike, axis: int | None = None) -> DenseExpression:
        """A copy of the elements, the rows or the columns at these indices."""
        number, listed = self._axis(axis), _inputs.on_host(indices)
        taken: Any = self.ravel()[listed] if number is None else self[(slice(None),) * number + (listed,)]
        return +taken if listed.ndim == 0 else taken

    def repeat(self, repeats: ArrayLike, axis: int | None = None) -> DenseExpression:
        """Each element, row or column so many times."""
        return self.take(np.arange(self._count(axis)).repeat(_inputs.on_host(repeats)), axis)

    def fill(self, value: complex) -> None:
        self[...] = value

    def item(self, *index: int) -> complex:
        """One element as Python's own number."""
        if not index and self.size != 1:
            raise _errors.OperandError(f"only an array of one element is a number, and this has the shape {self.shape}")
        element: Any = self[index] if len(index) == 2 else self.ravel()[index[0] if index else 0]
        return element.item()

    def tolist(self) -> list[complex] | list[list[complex]]:
        return self.to_numpy().tolist()

    def __float__(self) -> float:
        return float(self.item())  # type: ignore[arg-type]

    def __complex__(self) -> complex:
        return complex(self.item())

    def __contains__(self, value: ArrayLike) -> bool:
        return bool((self == value).any())

    def __divmod__(self, other: Operand) -> tuple[DenseExpression, DenseExpression]:
        return self // other, self % other

    def toarray(self) -> HostArray:
        """The same as to_numpy(), for a row or a sum that SciPy would have given as a sparse array."""
        return self.to_numpy()

    def to_numpy(self) -> HostArray:
        """A copy on the host."""
        return _outputs.to_numpy(_terms.stored(term_of(self))).astype(self.dtype, copy=False)

    def to_cupy(self) -> cupy.ndarray:
        """CuPy's array. On the GPU it shares the memory, unless this is a mask."""
        return _outputs.to_cupy(self._lendable()).astype(self.dtype, copy=False)

    def to_torch(self) -> torch.Tensor:
        """PyTorch's tensor, on Lacuna's device. It shares the memory, unless this is a mask or runs backwards."""
        tensor = _outputs.to_torch(_terms.evaluated(self._term) if self._runs_backwards() else self._lendable())
        return tensor != 0 if self._is_mask else tensor

    def _runs_backwards(self) -> bool:
        return any(_outputs.backward_axes(_pending.settled(self)))

    def _lendable(self) -> Term:
        term = _pending.settled(self)
        _pending.settle_readers(term)
        return term

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise _errors.ArgumentError("NumPy gets a copy of Lacuna's arrays; on the CPU, numpy.from_dlpack shares them")
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        is_moved = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if is_moved and dl_device != _outputs.DLPACK_HOST:
            raise _errors.ExportError(f"the array can go to its own device or the host, but not to DLPack's device {dl_device}")
        # PyTorch has no negative strides, and nothing says who is asking.
        obstacle = (
            "is on a GPU" if is_moved else "is a mask" if self._is_mask else "runs backwards" if self._runs_backwards() else ""
        )
        if obstacle and copy is not None and not copy:
            raise _errors.ExportError(f"the array {obstacle}, so DLPack can only give a copy of it")
        version: dict[str, Any] = {} if max_version is None else {"max_version": max_version}
        if is_moved:
            return self.to_numpy().__dlpack__(**version)
        if self._is_mask:
            mask = term_of(self)
            with ordered():
                memory = _core.booleans_of(mask)
        else:
            memory = _core.memory_of(_terms.evaluated(self._term) if obstacle or copy else self._lendable())
        return _outputs.Shared(memory).__dlpack__(stream=stream, **version)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _outputs.dlpack_device()

    def __len__(self) -> int:
        return self._term.rows

    def __iter__(self) -> Iterator[Number | DenseExpression]:
        """A vector's numbers as they are now, or views of a matrix's rows."""
        if _pending.settled(self).kind == Kind.vector:
            yield from self.to_numpy()
        else:
            yield from map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        return CLASSES[True, Kind.vector], (self.to_numpy(),)


CLASSES.update({(False, Kind.vector): DenseExpression, (False, Kind.matrix): DenseExpression})
