"""Matrices that have no entries."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from lacuna import _core, _errors
from lacuna._reducible import Reducible
from lacuna._wrapping import CLASSES

if TYPE_CHECKING:
    from lacuna._types import ArrayLike, Dense


class Operator(Reducible):
    """A matrix that is known only by its products, such as a preconditioner. It multiplies with @."""

    def __call__(self, x: ArrayLike) -> Dense:
        """The same as matvec(). SciPy's lobpcg calls this."""
        return self.matvec(x)

    def __str__(self) -> str:
        return _core.describe(self._term)

    def __reduce__(self) -> NoReturn:
        raise _errors.OperandError("an operator's set-up can't be pickled; pickle its matrix and its method, and make it again")


CLASSES[None] = Operator
