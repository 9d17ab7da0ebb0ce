"""What the public functions take and give, for type checkers."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from lacuna._containers import Array


class Tensor(Protocol):
    """A dense array of CuPy, PyTorch or Lacuna."""

    def __dlpack_device__(self) -> tuple[int, int]: ...


class SparseLike(Protocol):
    """A sparse matrix of SciPy, CuPy or Lacuna."""

    @property
    def nnz(self) -> int: ...


class OperatorLike(Protocol):
    """A LinearOperator of SciPy or CuPy, or any of Lacuna's expressions."""

    @property
    def matvec(self) -> object: ...


ArrayLike: TypeAlias = npt.ArrayLike | Tensor
Operand: TypeAlias = ArrayLike | SparseLike | OperatorLike
DTypeLike: TypeAlias = npt.DTypeLike
Number: TypeAlias = np.number
HostArray: TypeAlias = npt.NDArray[np.number]
Indices: TypeAlias = npt.NDArray[np.int64]
Shape: TypeAlias = int | Sequence[int]
Axis: TypeAlias = int | tuple[int, ...] | None
Selector: TypeAlias = ArrayLike | SparseLike | slice | EllipsisType | None
Key: TypeAlias = Selector | tuple[Selector, ...]

# A result is the same kind of array as an operand. Those of CuPy and PyTorch have NumPy's interface.
Dense: TypeAlias = "Array | HostArray"
