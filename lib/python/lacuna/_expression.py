"""Lazy expressions, and how other objects become their operands."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from lacuna import _core, _errors, _indexing, _inputs, _outputs, _terms
from lacuna._core import Kind, Term
from lacuna._streams import gpu_number, ordered


class Expression:
    """Arithmetic that hasn't been computed yet. eval() computes it, in as few kernels as it can.

    The operators follow NumPy and SciPy's sparse arrays: @ is the matrix product, and * works element by element.
    The other operand may be a number, or an array or sparse matrix of NumPy, SciPy, CuPy or PyTorch.
    """

    # With these, the other libraries leave an operation to the reflected operators here.
    __array_ufunc__ = None
    __array_priority__ = 1000.0

    _term: Term
    _is_mask = False  # It holds 1 and 0, which stand for True and False.
    _is_block_diagonal = False

    @property
    def shape(self) -> tuple[int, ...]:
        return _outputs.shape_of(self._term)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool if self._is_mask else self._term.dtype.name)

    @property
    def T(self) -> Any:
        """The transpose. A vector is its own."""
        return self._rearranged(_terms.transposed(self._term))

    @property
    def H(self) -> Any:
        """The conjugate transpose."""
        return self.T.conj()

    @property
    def real(self) -> Any:
        return elementwise("real", self)

    @property
    def imag(self) -> Any:
        return elementwise("imag", self)

    def conj(self) -> Any:
        """The complex conjugate."""
        return self._rearranged(_terms.applied("conj", self._term))

    def astype(self, dtype: Any) -> Any:
        """The same values as float32, float64, complex64 or complex128."""
        return wrap(_core.cast(self._term, _inputs.exact_type(dtype)))

    def reshape(self, *shape: Any) -> Any:
        """The same elements, taken row by row, in one or two dimensions. One size may be -1."""
        try:
            sizes = np.broadcast_to(False, self.shape).reshape(*shape).shape
        except ValueError as error:
            raise _errors.ShapeError(str(error)) from None
        if len(sizes) not in (1, 2):
            raise _errors.ShapeError(f"the shape {sizes} must have 1 or 2 dimensions")
        return wrap(
            _core.reshape(self._term, *sizes) if len(sizes) == 2 else _terms.applied("flatten", self._term), self._is_mask
        )

    def diagonal(self, k: int = 0) -> Any:
        """Diagonal k as a vector. Those above the main one count from 1."""
        return wrap(_core.apply_with("diagonal", self._term, k), self._is_mask)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of all elements as a number, or those along an axis as a vector."""
        lines = self._lines(axis)
        if lines is not None:
            return wrap(_terms.applied("row_sums", self._countable(lines)))
        total = _terms.reduced("sum", self._term)
        return int(total.real) if self._is_mask else total

    def max(self, axis: int | None = None) -> Any:
        """The largest element, or the largest along an axis. A sparse matrix's absent entries count as 0."""
        lines = self._lines(axis)
        return _terms.reduced("max", self._term) if lines is None else wrap(_core.row_extremes(lines, True))

    def min(self, axis: int | None = None) -> Any:
        """The smallest element, or the smallest along an axis."""
        lines = self._lines(axis)
        return _terms.reduced("min", self._term) if lines is None else wrap(_core.row_extremes(lines, False))

    def any(self) -> bool:
        """Whether some element isn't 0."""
        return bool((self != 0).sum() > 0)

    def all(self) -> bool:
        """Whether no element is 0."""
        return bool((self != 0).sum() == self._term.rows * self._term.cols)

    def matvec(self, x: Any) -> Any:
        """self @ x, computed now, as the same kind of array as x. SciPy's and CuPy's iterations call this."""
        return like(x, _terms.evaluated((self @ x)._term))

    def rmatvec(self, x: Any) -> Any:
        """The same with the conjugate transpose."""
        return self.H.matvec(x)

    def _lines(self, axis: int | None) -> Term | None:
        """The matrix whose rows run along the axis, or nothing if all elements are meant."""
        if axis is not None and not -self.ndim <= axis < self.ndim:
            raise _errors.IndexError(f"the axis {axis} is outside the {self.ndim} dimensions")
        if axis is None or self.ndim == 1:
            return None
        return self._term if axis % 2 == 1 else _terms.transposed(self._term)

    def _countable(self, term: Term) -> Term:
        return _core.cast(term, _core.DType.float64) if self._is_mask else term

    def _rearranged(self, term: Term) -> Any:
        result = wrap(term, self._is_mask)
        result._is_block_diagonal = self._is_block_diagonal
        return result

    def __getitem__(self, key: Any) -> Any:
        return wrap(_indexing.get(self._term, plain_key(key)), self._is_mask)

    def __bool__(self) -> bool:
        raise _errors.ArgumentError("an array is neither true nor false; use any() or all()")

    def __matmul__(self, other: Any) -> Any:
        return wrap(_terms.product(self._term, term_of(other)))

    def __rmatmul__(self, other: Any) -> Any:
        return wrap(_terms.product(term_of(other), self._term))

    def __add__(self, other: Any) -> Any:
        return self * 1 if _is_zero(other) and isinstance(self, SparseExpression) else elementwise("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __sub__(self, other: Any) -> Any:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Any) -> Any:
        return elementwise("multiply", self, other)

    def __rmul__(self, other: Any) -> Any:
        if type(other).__name__.endswith("matrix"):
            raise _errors.OperandError(
                f"* is a {type(other).__name__}'s matrix product, but not Lacuna's; write @, or swap the operands"
            )
        return elementwise("multiply", other, self)

    def __truediv__(self, other: Any) -> Any:
        return elementwise("divide", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return elementwise("divide", other, self)

    def __pow__(self, other: Any) -> Any:
        return elementwise("pow", self, other)

    def __rpow__(self, other: Any) -> Any:
        return elementwise("pow", other, self)

    def __neg__(self) -> Any:
        return elementwise("negate", self)

    def __abs__(self) -> Any:
        return elementwise("abs", self)

    def __lt__(self, other: Any) -> Any:
        return mask("less", self, other)

    def __gt__(self, other: Any) -> Any:
        return mask("less", other, self)

    def __le__(self, other: Any) -> Any:
        return mask("less_equal", self, other)

    def __ge__(self, other: Any) -> Any:
        return mask("less_equal", other, self)

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else mask("equal", self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else mask("not_equal", self, other)

    def __and__(self, other: Any) -> Any:
        return mask("both", self, other)

    def __or__(self, other: Any) -> Any:
        return mask("either", self, other)

    def __invert__(self) -> Any:
        return self == 0

    __rand__ = __and__
    __ror__ = __or__

    def __repr__(self) -> str:
        return f"<lacuna.{type(self).__name__} of shape {self.shape} and type {self.dtype}>"


class DenseExpression(Expression):
    """An expression whose value is a vector or a dense matrix. The conversions compute it."""

    def to_numpy(self) -> Any:
        """A copy on the host."""
        return _outputs.to_numpy(_terms.stored(self._term)).astype(self.dtype, copy=False)

    def to_cupy(self) -> Any:
        """CuPy's array. That of an Array on the GPU shares its memory."""
        return _outputs.to_cupy(self._shareable()).astype(self.dtype, copy=False)

    def to_torch(self) -> Any:
        """PyTorch's tensor, on Lacuna's device. That of an Array shares its memory."""
        tensor = _outputs.to_torch(self._shareable())
        return tensor != 0 if self._is_mask else tensor

    def _shareable(self) -> Term:
        # PyTorch has no negative strides.
        return self._term if self._term.is_stored and not self._term.is_reversed else _terms.evaluated(self._term)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise _errors.ArgumentError("NumPy gets a copy of Lacuna's arrays; on the CPU, numpy.from_dlpack shares them")
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return _outputs.Shared(_core.exported(self._shareable())).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        cpu, cuda = 1, 2
        return (cuda, gpu_number()) if gpu_number() >= 0 else (cpu, 0)

    def __len__(self) -> int:
        return self._term.rows

    def __iter__(self) -> Iterator[Any]:
        yield from self.to_numpy()


class SparseExpression(Expression):
    """An expression whose value is a sparse matrix. The conversions compute it, and give CSR copies."""

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return _terms.stored(self._term).entries

    def to_scipy(self) -> Any:
        """SciPy's csr_array."""
        return _outputs.to_scipy(_terms.stored(self._term)).astype(self.dtype, copy=False)

    def to_cupy(self) -> Any:
        """CuPy's csr_matrix."""
        with ordered():
            return _outputs.sparse_to_cupy(_terms.stored(self._term))

    def to_torch(self) -> Any:
        """PyTorch's CSR tensor, on Lacuna's device."""
        with ordered():
            return _outputs.sparse_to_torch(_terms.stored(self._term))

    def to_dense(self) -> Any:
        """An Array with all the elements."""
        with ordered():
            return wrap(_core.densify(self._term), self._is_mask)

    def _repr_svg_(self) -> str:
        pixels = 320
        return _core.spy_svg(_terms.stored(self._term), pixels)


class Operator(Expression):
    """A matrix that is known only by its products, such as a preconditioner. It multiplies with @."""

    def __str__(self) -> str:
        return _core.describe(self._term)


# The containers derive from these classes, so their own module enters them here.
STORED_CLASSES: dict[Kind, type[Expression]] = {}


def wrap(result: Term | complex, is_mask: bool = False) -> Any:
    """A number stays a number."""
    if not isinstance(result, Term):
        return bool(result) if is_mask else result
    if result.is_stored:
        kind = STORED_CLASSES[result.kind]
    else:
        kind = Operator if result.has_operator else SparseExpression if result.kind == Kind.sparse else DenseExpression
    made = object.__new__(kind)
    made._term, made._is_mask = result, is_mask
    return made


def term_of(value: Any) -> Term:
    if isinstance(value, Expression):
        return value._term
    if isinstance(value, numbers.Complex):
        return _core.number(complex(value))
    if _inputs.is_sparse(value):
        return _inputs.sparse_term(value, may_share=True)
    if hasattr(value, "matvec"):
        return _foreign_operator(value)
    return _inputs.dense_term(value)


def like(model: Any, array: Term) -> Any:
    """A new array as the same kind as the model, and on its device."""
    library = _inputs.library_of(model)
    if library == "lacuna":
        return wrap(array)
    if library == "torch":
        return _outputs.to_torch(array).to(model.device)
    return _outputs.to_cupy(array) if library == "cupy" else _outputs.to_numpy(array)


def elementwise(name: str, *operands: Any) -> Any:
    try:
        return wrap(_terms.elementwise(name, *map(term_of, operands)))
    except _errors.ArgumentError as error:
        if "fill in" not in str(error):
            raise
        raise _errors.ArgumentError(f"{name}: this would fill in a sparse matrix; call its to_dense() first") from None


def mask(name: str, *operands: Any) -> Any:
    return wrap(_terms.elementwise(name, *map(term_of, operands)), is_mask=True)


def function_operator(shape: tuple[int, int], dtype: _core.DType, multiply: Any, multiply_adjoint: Any, model: Any) -> Term:
    """The functions get and give the model's kind of array."""

    def writing(function: Any) -> Any:
        def write(operand: Term, result: Term) -> None:
            with ordered():
                wrap(result)[:] = function(like(model, _core.evaluate(operand)))

        return write

    return _core.linear_operator(*shape, dtype, writing(multiply), writing(multiply_adjoint) if multiply_adjoint else None)


def _foreign_operator(given: Any) -> Term:
    """SciPy's or CuPy's LinearOperator."""
    return function_operator(given.shape, _inputs.scalar_type(given.dtype), given.matvec, getattr(given, "rmatvec", None), given)


def _is_zero(value: Any) -> bool:
    """Python's sum() starts from 0."""
    return isinstance(value, int) and value == 0


def plain_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(plain_key, key))
    if isinstance(key, Expression) and not key._is_mask:
        raise _errors.IndexError("only a mask, such as x > 0, can be an index among Lacuna's arrays")
    return key._term if isinstance(key, Expression) else key
