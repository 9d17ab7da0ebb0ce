"""Numbers that stay on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lacuna import _bodies, _core, _dispatch, _errors, _inputs, _promotion, _terms
from lacuna._core import DType, Kind
from lacuna._expression import Expression, elementwise
from lacuna._reducible import Reducible
from lacuna._wrapping import CLASSES, note_made, term_of, wrap

if TYPE_CHECKING:
    from lacuna._types import ArrayLike, DTypeLike, Operand

# Up to this, the sum of two whole numbers is exact in double precision.
_EXACT = 2**52


class Scalar(Reducible):
    """A number on the device, which a reduction gives in the body of iterate(). It never changes.

    Scalar(1.0) makes one, for a number that the body is to update.

    Arithmetic with it doesn't wait, and comparing it gives a boolean Scalar. Converting it with float() or bool() waits.
    """

    _is_weak = False  # It takes the precision that it meets, as Python's own numbers do.

    def __init__(self, value: ArrayLike = 0.0) -> None:
        if not _terms.is_single(term := term_of(value)):
            raise _errors.OperandError("a Scalar is made from one number")
        super().__init__()
        dtype = _inputs.scalar_type(value.dtype if hasattr(value, "dtype") else complex if isinstance(value, complex) else float)
        self._term, self._is_weak = _core.zeros(Kind.scalar, dtype, 1, 1), _promotion.is_weak(value)
        _core.assign(self._term, term)
        note_made(self)

    def _ufunc(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
        """It waits for a function of numbers that the device doesn't have, and otherwise gives nothing."""
        if not all(isinstance(value, Scalar) or np.isscalar(value) for value in operands):
            return None
        return None if ufunc in _dispatch.COUNTERPARTS else ufunc(*map(_number_in, operands))

    def __divmod__(self, other: Operand) -> tuple[Scalar, Scalar]:
        if not (isinstance(other, int) and 0 < other < _EXACT and _bodies.running.call):  # The formula would round.
            return divmod(_number_in(self), _number_in(other))
        wide = wrap(_core.cast(self._term, DType.float64))
        whole = elementwise("floor", wide / other)
        whole = elementwise("where", wide < other * whole, whole - 1, whole)
        rest = elementwise("where", abs(wide) < _EXACT, wide - other * whole, np.nan)
        parts = wrap(_core.cast(whole._term, self._term.dtype)), wrap(_core.cast(rest._term, self._term.dtype))
        parts[0]._is_weak = parts[1]._is_weak = self._is_weak
        return parts

    def __floordiv__(self, other: Operand) -> Scalar:
        return divmod(self, other)[0]

    def __mod__(self, other: Operand) -> Scalar:
        return divmod(self, other)[1]

    def __round__(self, digits: int | None = None) -> float:
        return round(_real(self.item()), digits)

    def __reduce__(self) -> tuple[object, ...]:
        return Scalar, (_number_in(self),)

    @property
    def real(self) -> Expression:
        return super().real if _terms.is_complex(self._term) else self

    def item(self) -> complex:
        """Python's own number."""
        number = _core.read_scalar(self._term)
        return number != 0 if self._is_mask else number if _terms.is_complex(self._term) else number.real

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(_real(self.item()))

    def __float__(self) -> float:
        return float(_real(self.item()))

    def __complex__(self) -> complex:
        return complex(self.item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.item(), dtype or self.dtype)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification)

    def __str__(self) -> str:
        return str(self.item())


def _real(number: complex) -> float:
    if isinstance(number, complex):
        raise _errors.OperandError("the Scalar is complex; use its real, its imag or abs()")
    return number


def _number_in(value: Any) -> Any:
    return value if not isinstance(value, Scalar) else value.item() if value._is_weak else value.dtype.type(value.item())


CLASSES[True, Kind.scalar] = Scalar
