"""Lazy expressions and their operators."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lacuna import _bodies, _core, _errors, _indexing, _inputs, _outputs, _pending, _promotion, _terms, _views
from lacuna._arguments import whole as whole_number
from lacuna._carrying import differentiable, torch_function
from lacuna._core import Kind, Term
from lacuna._dispatch import UfuncOverride
from lacuna._wrapping import CLASSES, like, term_of, wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._types import ArrayLike, Dense, DTypeLike, Key, Number, Operand, Shape


class Expression(_pending.Value):
    """A value that is computed when it is needed, in as few kernels as it can be, from its operands as they are now.

    The operators follow NumPy and SciPy's sparse arrays: @ is the matrix product, and * works element by element.
    The other operand may be a number, or an array or sparse matrix of NumPy, SciPy, CuPy or PyTorch.
    """

    # With these, the other libraries leave an operation to the reflected operators here.
    __array_ufunc__ = UfuncOverride()
    __array_priority__ = 1000.0

    _is_for_caller = False  # Whether it is to be the caller's kind of array.

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: tuple[Any, ...] = (), keywords: Any = None) -> Any:
        return torch_function(function, args, keywords)

    @property
    def shape(self) -> tuple[int, ...]:
        return _outputs.shape_of(self._term)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(bool if self._is_mask else self._term.stored_type.name)

    @property
    @differentiable
    def T(self) -> Expression:
        """The transpose. A vector is its own."""
        if self._term.kind == Kind.sparse:
            return self._rearranged(_terms.transposed(term_of(self)))
        return self._view(_views.transposed, by_columns=not self._by_columns)

    @property
    def H(self) -> Expression:
        """The conjugate transpose."""
        return self.T.conj()

    @property
    def real(self) -> Expression:
        return elementwise("real", self)

    @property
    def imag(self) -> Expression:
        return elementwise("imag", self)

    @differentiable
    def conj(self) -> Expression:
        """The complex conjugate. A real dense array is its own."""
        if self._term.kind == Kind.sparse:
            return self._rearranged(_terms.applied("conj", term_of(self)))
        return elementwise("conj", self) if _terms.is_complex(self._term) else self

    def conjugate(self) -> Expression:
        """The same as conj()."""
        return self.conj()

    def transpose(self, *axes: Shape | None) -> Expression:
        """The same as T, unless the axes are given in their own order."""
        try:
            order = np.empty((1, 2)[: self.ndim]).transpose(*axes).shape
        except ValueError as error:
            raise _errors.ShapeError(str(error)) from None
        return self if order == (1, 2) else self.T

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Expression:
        """The same values as float32, float64, complex64, complex128, float16, bfloat16 or bool."""
        if not copy and dtype == self.dtype:
            return self
        if _inputs.is_boolean_type(dtype):
            return self != 0
        term = term_of(self)
        # A pending value is rounded to its own type first, unless that would form a product.
        own = term if term.has_product else _terms.rounded(term)
        return wrap(_core.cast(own, _inputs.exact_type(dtype)), by_columns=_pending.all_run_by_columns([self], [term]))

    def reshape(self, *shape: Shape, order: Literal["C", "F"] = "C") -> Expression:
        """The same elements in one or two dimensions, taken row by row, or with "F" column by column. One size may be -1."""
        try:
            sizes = np.broadcast_to(False, self.shape).reshape(*shape).shape  # type: ignore[arg-type]
        except ValueError as error:
            raise _errors.ShapeError(str(error)) from None
        if len(sizes) not in (1, 2):
            raise _errors.ShapeError(f"the shape {sizes} must have 1 or 2 dimensions")
        if order not in ("C", "F"):
            raise _errors.ArgumentError(f'order is "C" or "F", not {order!r}')
        if order == "F":
            return self.T.reshape(sizes[::-1]).T
        if self._term.kind != Kind.sparse:
            return self._view(lambda whole: _views.reshaped(whole, sizes), by_columns=False)
        term = term_of(self)
        return wrap(_core.reshape(term, *sizes) if len(sizes) == 2 else _terms.applied("flatten", term), self._is_mask)

    def diagonal(self, k: int = 0, *, offset: int = 0) -> DenseExpression:
        """Diagonal k, or `offset`, as a vector. Those above the main one count from 1."""
        k = whole_number("k", k or offset)
        if self._term.kind != Kind.sparse:
            return self._view(lambda whole: _views.diagonal(whole, k))
        return wrap(_core.apply_with("diagonal", term_of(self), k), self._is_mask)

    def dot(self, other: Operand) -> Expression | Number:
        """The same as @, or as * for a number."""
        return self * other if isinstance(other, numbers.Number) or getattr(other, "shape", None) == () else self @ other

    @differentiable
    def matvec(self, x: ArrayLike) -> Dense:
        """self @ x, computed now, as the same kind of array as x. SciPy's and CuPy's iterations call this."""
        return like(x, _terms.evaluated(_terms.applied("product", term_of(self), term_of(x))))

    @differentiable
    def rmatvec(self, x: ArrayLike) -> Dense:
        """The same with the conjugate transpose."""
        return self.H.matvec(x)

    def _rearranged(self, term: Term) -> Any:
        result = wrap(term, self._is_mask)
        result._is_block_diagonal = self._is_block_diagonal
        return result

    def _view(self, derive: Callable[[Term], Term], by_columns: bool | None = None) -> Any:
        """A part of a dense array, which follows writes to the whole."""
        whole = term_of(self)
        part = derive(whole)
        if part is whole:
            return self
        view = wrap(part, self._is_mask)
        if not whole.is_stored:
            _pending.note_view(view, self, derive)
            view._by_columns = part.kind == Kind.matrix and (self._by_columns if by_columns is None else by_columns)
        return view

    def __getitem__(self, key: Key) -> Expression | Number:
        if derive := _indexing.as_strided(self._term, key):
            return self._view(derive)
        if (rest := _indexing.without_new_axes(self._term, key)) is not None:
            part: Any = self[rest]
            return part.reshape(np.broadcast_to(False, self.shape)[key].shape)  # type: ignore[index]
        return wrap(_indexing.get(term_of(self), plain_key(key)), self._is_mask)

    def __bool__(self) -> bool:
        raise _errors.ArgumentError("an array is neither true nor false; use any() or all()")

    def __matmul__(self, other: Operand) -> Expression:
        return _binary("product", self, other)

    def __rmatmul__(self, other: Operand) -> Expression:
        return _product("product", other, self)

    def __add__(self, other: Operand) -> Expression:
        return self * 1 if changes_nothing(self, other) else _binary("add", self, other)

    def __radd__(self, other: Operand) -> Expression:
        return self + other

    def __sub__(self, other: Operand) -> Expression:
        return self * 1 if changes_nothing(self, other) else _binary("subtract", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return -self if changes_nothing(self, other) else _binary("subtract", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return _binary("multiply", self, other)

    def __rmul__(self, other: Operand) -> Expression:
        if type(other).__name__.endswith("matrix"):
            raise _errors.OperandError(
                f"* is a {type(other).__name__}'s matrix product, but not Lacuna's; write @, or swap the operands"
            )
        return _binary("multiply", other, self)

    def __truediv__(self, other: Operand) -> Expression:
        return _binary("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return _binary("divide", other, self)

    def __mod__(self, other: Operand) -> Expression:
        return elementwise("mod", self, other)

    def __rmod__(self, other: Operand) -> Expression:
        return elementwise("mod", other, self)

    def __floordiv__(self, other: Operand) -> Expression:
        return _floor_quotient(self, other)

    def __rfloordiv__(self, other: Operand) -> Expression:
        return _floor_quotient(other, self)

    def __pow__(self, other: Operand) -> Expression:
        return elementwise("pow", self, other)

    def __rpow__(self, other: Operand) -> Expression:
        return elementwise("pow", other, self)

    def __pos__(self) -> Expression:
        return self * 1

    def __neg__(self) -> Expression:
        return elementwise("negate", self)

    def __abs__(self) -> Expression:
        return elementwise("abs", self)

    def __lt__(self, other: Operand) -> Expression:
        return elementwise("less", self, other)

    def __gt__(self, other: Operand) -> Expression:
        return elementwise("less", other, self)

    def __le__(self, other: Operand) -> Expression:
        return elementwise("less_equal", self, other)

    def __ge__(self, other: Operand) -> Expression:
        return elementwise("less_equal", other, self)

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        return NotImplemented if other is None or isinstance(other, str) else elementwise("equal", self, other)

    def __ne__(self, other: object) -> Expression:  # type: ignore[override]
        return NotImplemented if other is None or isinstance(other, str) else elementwise("not_equal", self, other)

    def __and__(self, other: Operand) -> Expression:
        return elementwise("both", self, other)

    def __or__(self, other: Operand) -> Expression:
        return elementwise("either", self, other)

    def __xor__(self, other: Operand) -> Expression:
        return self != other

    def __invert__(self) -> Expression:
        return self == 0

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        # SciPy's operators leave the work to the reflected ones here only if NumPy makes an array of one object.
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__", "").startswith(("scipy.sparse._", "cupyx.")) and caller.f_code.co_name != "__init__":
            return np.empty((), object)
        advice = "multiply it by an array" if self._term.has_operator else "call its toarray() or to_scipy()"
        raise _errors.OperandError(f"a {type(self).__name__} doesn't become NumPy's array by itself; {advice}")

    def __repr__(self) -> str:
        return f"<lacuna.{type(self).__name__} of shape {self.shape} and type {self.dtype}>"


def combined(name: str, *operands: Any) -> tuple[Any, bool, bool]:
    """The term or the number that a function or the product gives, whether it is boolean, and whether it runs by columns."""
    terms = [term_of(value) for value in operands]
    may_run_by_columns = name != "product" and (terms[0].cols > 1 or terms[-1].cols > 1 or len(terms) > 2)
    by_columns = may_run_by_columns and _pending.all_run_by_columns(operands, terms)
    if _promotion.is_needless(name, operands):
        is_mask = name in _promotion.COMPARISONS
    else:
        terms, is_mask = _promotion.promoted(name, operands, terms)
    try:
        is_fixed_power = name == "pow" and terms[1].kind == Kind.number and terms[0].kind != Kind.number
        result = _terms.power(terms[0], complex(operands[1])) if is_fixed_power else None
        result = result or (_terms.product(*terms) if name == "product" else _terms.elementwise(name, *terms))
    except _errors.FillInError:
        if any(term.kind == Kind.matrix and min(term.rows, term.cols) > 1 for term in terms):  # That operand is as large already.
            return combined(
                name,
                *(
                    wrap(_terms.densified(term_of(value)), _inputs.is_boolean(value)) if term.kind == Kind.sparse else value
                    for value, term in zip(operands, terms, strict=True)
                ),
            )
        raise _errors.ArgumentError(f"{name}: this would fill in a sparse matrix; call its to_dense() first") from None
    has_counted = is_mask and name in ("add", "product")
    result = _terms.nonzero(result) if has_counted and isinstance(result, Term) else result
    # As in SciPy, what fails a test is dropped, so that `(A != B).nnz` counts. A loop on the device needs a fixed pattern.
    if is_mask and _bodies.running.call is None and isinstance(result, Term) and result.kind == Kind.sparse:
        result = _core.prune(result, 0)
    return result, is_mask, by_columns


@differentiable
def elementwise(name: str, *operands: Any) -> Any:
    made = wrap(*combined(name, *operands))
    if made._term.kind == Kind.scalar:
        made._is_weak = all(map(_promotion.is_weak, operands))
    elif made._term.kind == Kind.sparse:
        arrays = [value for value in operands if not isinstance(value, numbers.Number)]
        made._is_from_triplets = len(arrays) == 1 and getattr(arrays[0], "_is_from_triplets", False)
    return made


def _floor_quotient(a: Any, b: Any) -> Any:
    """The floor of a / b would be 10 for 1 // 0.1, which doesn't fit the remainder."""
    rest = elementwise("mod", a, b)
    quotient = elementwise("round", elementwise("divide", elementwise("subtract", a, rest), b))
    if isinstance(b, (int, float)) and 0 < abs(b) < np.inf:
        return quotient
    quotient = elementwise("where", abs(rest) == np.inf, -1, quotient)
    return elementwise("where", b == 0, elementwise("divide", a, b), quotient)


def _binary(name: str, left: Any, right: Any) -> Any:
    """The compiled module makes the commonest expressions by itself."""
    if (made := _core.quick_expression(CLASSES[False, Kind.vector], name, left, right)) is not None:
        return made
    return _product(name, left, right) if name == "product" else elementwise(name, left, right)


@differentiable
def _product(name: str, left: Any, right: Any) -> Any:
    return wrap(*combined(name, left, right))


def changes_nothing(matrix: Expression, addend: Any) -> bool:
    """Python's sum() starts from 0, which must not count as filling a sparse matrix in."""
    return matrix._term.kind == Kind.sparse and isinstance(addend, (int, float, np.number)) and bool(addend == 0)


def plain_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(plain_key, key))
    if isinstance(key, Expression) and not key._is_mask:
        raise _errors.IndexError("only a mask, such as x > 0, can be an index among Lacuna's arrays")
    return term_of(key) if isinstance(key, Expression) else key
