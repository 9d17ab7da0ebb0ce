"""Lacuna's exceptions. Each is also the one that Python or NumPy would raise."""

import builtins

import numpy as np


class Error(Exception):
    """The base of every exception that Lacuna raises."""


class ArgumentError(Error, ValueError):
    """A value or an option that the operation can't take."""


class FillInError(ArgumentError):
    """An operation that would make a sparse matrix dense."""


class OperandError(Error, TypeError):
    """An object of a type that the operation can't take."""


class ShapeError(Error, ValueError):
    """Sizes that are negative, too large, or don't fit each other."""


class IndexError(Error, builtins.IndexError):
    """An index outside its range, or index arrays that don't describe a matrix."""


class ParseError(Error, ValueError):
    """A file that can't be read. The message has its name, the line and the cause."""


class MissingFile(ParseError, FileNotFoundError):
    """A file that doesn't exist."""


class WriteError(Error, OSError):
    """A file that can't be written. A file that was there is unchanged."""


class ExportError(Error, BufferError):
    """An array that can't be given through DLPack in the way that was asked for."""


class OutOfMemory(Error, MemoryError):
    """The device or the host has no room."""


class DeviceError(Error, RuntimeError):
    """A failure of CUDA, or memory on a GPU that Lacuna isn't using."""


class SingularError(Error, np.linalg.LinAlgError):
    """A singular matrix. In a block solve, `block` is the first block that failed."""

    def __init__(self, message: str, block: int = 0) -> None:
        super().__init__(message)
        self.block = block


class ConvergenceError(Error, RuntimeError):
    """An iteration that didn't reach its tolerance. `residual` is the relative residual that it reached."""

    def __init__(self, message: str, residual: float = float("nan")) -> None:
        super().__init__(message)
        self.residual = residual
