"""Numbers that stay on the device."""

from typing import Any

import numpy as np

from lacuna import _bodies, _core, _errors, _inputs, _promotion, _terms
from lacuna._core import DType, Kind
from lacuna._expression import CLASSES, Expression, elementwise, note_made, term_of, wrap
from lacuna._ufuncs import REFLECTED

# The library's name for each of NumPy's functions that a Scalar takes.
_FUNCTIONS: dict[np.ufunc, str] = {
    np.absolute: "abs",
    np.conjugate: "conj",
    **{getattr(np, name): name for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "sign", "floor", "ceil")},
    **{getattr(np, name): name for name in ("minimum", "maximum", "isfinite", "isnan")},
}

# Up to this, the sum of two whole numbers is exact in double precision.
_EXACT = 2**52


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
        """Nothing beside an array. It waits for a function that the device doesn't have."""
        if not all(isinstance(value, Scalar) or np.isscalar(value) for value in operands):
            return None
        if ufunc in _FUNCTIONS:
            return elementwise(_FUNCTIONS[ufunc], *operands)
        return None if ufunc in REFLECTED and operands[0] is not self else ufunc(*map(_number_in, operands))

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        if not (isinstance(other, int) and 0 < other < _EXACT and _bodies.running.call):  # The formula would round.
            return divmod(_number_in(self), _number_in(other))  # type: ignore[no-any-return]
        wide = wrap(_core.cast(self._term, DType.float64))
        whole = elementwise("floor", wide / other)
        whole = elementwise("where", wide < other * whole, whole - 1, whole)
        rest = elementwise("where", abs(wide) < _EXACT, wide - other * whole, np.nan)
        parts = wrap(_core.cast(whole._term, self._term.dtype)), wrap(_core.cast(rest._term, self._term.dtype))
        parts[0]._is_weak = parts[1]._is_weak = self._is_weak
        return parts

    def __floordiv__(self, other: Any) -> Any:
        return divmod(self, other)[0]

    def __mod__(self, other: Any) -> Any:
        return divmod(self, other)[1]

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scalar, (_number_in(self),)

    def conjugate(self) -> Any:
        return self.conj()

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


def _number_in(value: Any) -> Any:
    return value if not isinstance(value, Scalar) else value.item() if value._is_weak else value.dtype.type(value.item())


CLASSES[True, Kind.scalar] = Scalar
