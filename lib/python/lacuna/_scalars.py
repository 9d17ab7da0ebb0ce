"""Numbers that stay on the device."""

from typing import Any

import numpy as np

from lacuna import _core, _errors, _inputs, _promotion, _terms
from lacuna._core import Kind
from lacuna._expression import CLASSES, Expression, elementwise, note_made, term_of

# The library's name for each of NumPy's functions that a Scalar takes.
_FUNCTIONS: dict[np.ufunc, str] = {
    np.absolute: "abs",
    np.conjugate: "conj",
    **{getattr(np, name): name for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "sign", "floor", "ceil")},
    **{getattr(np, name): name for name in ("minimum", "maximum", "isfinite", "isnan")},
}


class Scalar(Expression):
    """A number on the device, which a reduction gives in the body of iterate(). It never changes.

    Scalar(1.0) makes one, for a number that the body is to update.

    Arithmetic with it doesn't wait, and comparing it gives a boolean Scalar. Converting it with float() or bool() waits.
    """

    _is_weak = False  # It takes the precision that it meets, as Python's own numbers do.

    def __init__(self, value: Any = 0.0) -> None:
        if not _terms.is_single(term := term_of(value)):
            raise _errors.OperandError("a Scalar is made from one number")
        super().__init__()
        dtype = _inputs.scalar_type(value.dtype if hasattr(value, "dtype") else np.result_type(value, float))
        self._term, self._is_weak = _core.zeros(Kind.scalar, dtype, 1, 1), _promotion.is_weak(value)
        _core.assign(self._term, term)
        note_made(self)

    def _ufunc(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
        """Nothing for a function that it doesn't have, or beside an array."""
        is_known = ufunc in _FUNCTIONS and all(isinstance(value, Scalar) or np.isscalar(value) for value in operands)
        return elementwise(_FUNCTIONS[ufunc], *operands) if is_known else None

    def __floordiv__(self, other: Any) -> Any:
        return elementwise("floor", self / other)

    def __mod__(self, other: Any) -> Any:
        return self - other * (self // other)

    @property
    def real(self) -> Any:
        return super().real if _terms.is_complex(self._term) else self

    def item(self) -> Any:
        """Python's own number."""
        number = _core.read_scalar(self._term)
        return number != 0 if self._is_mask else number if _terms.is_complex(self._term) else number.real

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.item(), dtype or self.dtype)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification)

    def __str__(self) -> str:
        return str(self.item())


CLASSES[True, Kind.scalar] = Scalar
