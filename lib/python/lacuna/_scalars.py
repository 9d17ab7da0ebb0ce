"""Numbers that stay on the device."""

from typing import Any

import numpy as np

from lacuna import _core, _terms
from lacuna._core import Kind
from lacuna._expression import CLASSES, Expression


class Scalar(Expression):
    """A number on the device, which a reduction gives in the body of iterate(). It never changes.

    Arithmetic with it doesn't wait, and comparing it gives a boolean Scalar. Converting it with float() or bool() waits.
    """

    _is_weak = False  # It takes the precision that it meets, as Python's own numbers do.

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
