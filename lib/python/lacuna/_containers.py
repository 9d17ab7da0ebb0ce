"""Dense and sparse values, their conversions, and the containers that hold them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lacuna import _core, _errors, _inputs, _outputs, _pending, _terms, _views
from lacuna._core import Kind, Term
from lacuna._expression import CLASSES, Expression, term_of, wrap
from lacuna._inputs import exact_type
from lacuna._operands import dense_operand, sparse_operand
from lacuna._streams import ordered
from lacuna._writable import Writable


class DenseExpression(Writable):
    """An expression whose value is a vector or a dense matrix. The conversions compute it."""

    @property
    def real(self) -> Any:
        return self._view(lambda whole: _views.complex_part(whole, "real"))

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        return self._view(lambda whole: _views.complex_part(whole, "imag"))

    @imag.setter
    def imag(self, value: Any) -> None:
        if not _terms.is_complex(self._term):
            raise _errors.OperandError("a real array has no imaginary part to set")
        self.imag[...] = value

    def to_numpy(self) -> Any:
        """A copy on the host."""
        return _outputs.to_numpy(_terms.stored(term_of(self))).astype(self.dtype, copy=False)

    def to_cupy(self) -> Any:
        """CuPy's array. On the GPU it shares the memory, unless this is a mask."""
        return _outputs.to_cupy(self._lendable()).astype(self.dtype, copy=False)

    def to_torch(self) -> Any:
        """PyTorch's tensor, on Lacuna's device. It shares the memory, unless this is a mask or runs backwards."""
        tensor = _outputs.to_torch(_terms.evaluated(self._term) if self._runs_backwards() else self._lendable())
        return tensor != 0 if self._is_mask else tensor

    def _runs_backwards(self) -> bool:
        return any(_outputs.backward_axes(_pending.settled(self)))

    def _lendable(self) -> Term:
        term = _pending.settled(self)
        _pending.settle_readers(term)
        return term

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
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
    ) -> Any:
        is_moved = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if is_moved and dl_device != _outputs.DLPACK_HOST:
            raise _errors.ExportError(f"the array can go to its own device or the host, but not to DLPack's device {dl_device}")
        # PyTorch has no negative strides, and nothing says who is asking.
        obstacle = (
            "is on a GPU" if is_moved else "is a mask" if self._is_mask else "runs backwards" if self._runs_backwards() else ""
        )
        if obstacle and copy is not None and not copy:
            raise _errors.ExportError(f"the array {obstacle}, so DLPack can only give a copy of it")
        version = {} if max_version is None else {"max_version": max_version}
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

    def __iter__(self) -> Iterator[Any]:
        """A vector's numbers as they are now, or views of a matrix's rows."""
        if _pending.settled(self).kind == Kind.vector:
            yield from self.to_numpy()
        else:
            yield from map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.to_numpy(),)


class SparseExpression(Writable):
    """An expression whose value is a sparse matrix. The conversions compute it, and give CSR copies."""

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._computed().entries

    def to_scipy(self) -> Any:
        """SciPy's csr_array."""
        return _outputs.to_scipy(self._computed()).astype(self.dtype, copy=False)

    def to_cupy(self) -> Any:
        """CuPy's csr_matrix."""
        with ordered():
            return _outputs.sparse_to_cupy(self._computed())

    def to_torch(self) -> Any:
        """PyTorch's CSR tensor, on Lacuna's device."""
        with ordered():
            return _outputs.sparse_to_torch(self._computed())

    def to_dense(self) -> Any:
        """An Array with all the elements."""
        with ordered():
            return wrap(_core.densify(term_of(self)), self._is_mask)

    def _computed(self) -> Term:
        return _terms.stored(term_of(self))

    def _repr_svg_(self) -> str:
        pixels = 320
        return _core.spy_svg(self._computed(), pixels)

    def __call__(self, x: Any) -> Any:
        """The same as matvec(). SciPy's lobpcg calls this."""
        return self.matvec(x)

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseMatrix, (self.to_scipy(),)


class Array(DenseExpression):
    """A vector or a dense matrix on Lacuna's device. A slice of it is a view.

    It shares the memory of a CuPy or PyTorch array on the GPU, unless `copy` is set or the type has to change.
    Anything else is copied. Integers become float64.
    """

    def __init__(self, values: Any, dtype: Any = None, copy: bool = False) -> None:
        super().__init__()
        term = dense_operand(values)
        if dtype is not None and exact_type(dtype) != term.dtype:
            term = _core.cast(term, exact_type(dtype))
        elif not copy and _inputs.is_unshareable(values):
            raise _errors.ArgumentError(
                "the tensor is a conjugated or negated view, whose memory doesn't hold its elements and can't be shared; "
                "pass copy=True"
            )
        self._term = _terms.evaluated(term) if copy or isinstance(values, Expression) else _terms.stored(term)
        self._is_mask = dtype is None and _inputs.is_boolean(values)


class SparseMatrix(SparseExpression):
    """A sparse matrix on Lacuna's device, which keeps its fastest format and its solver between uses.

    It copies a matrix of SciPy, CuPy or PyTorch in any format, an expression's value, or the elements of a dense
    matrix that aren't 0. Entries may be in any order, and duplicates add up. Integers become float64.
    """

    def __init__(self, matrix: Any, dtype: Any = None) -> None:
        super().__init__()
        if isinstance(matrix, tuple) and len(matrix) in (2, 3):
            raise _errors.OperandError(
                "a tuple may be dense rows, or SciPy's (data, indices, indptr) or (data, (rows, cols)); "
                "pass a list of rows, or scipy.sparse.csr_array() of the tuple"
            )
        is_foreign = _inputs.is_sparse(matrix)
        term = _inputs.sparse_term(matrix, may_share=False) if is_foreign else sparse_operand(matrix)
        if dtype is not None and exact_type(dtype) != term.dtype:
            term = _core.cast(term, exact_type(dtype))
        self._term = _terms.stored(term) if is_foreign else _terms.evaluated(term)
        self._is_mask = dtype is None and _inputs.is_boolean(matrix)

    def optimize(self) -> None:
        """Builds the fastest format for products now, rather than once reuse has paid for it."""
        _core.optimize(self._term)


CLASSES.update({(False, Kind.sparse): SparseExpression, (True, Kind.sparse): SparseMatrix})
for _kind in (Kind.vector, Kind.matrix):
    CLASSES.update({(False, _kind): DenseExpression, (True, _kind): Array})
