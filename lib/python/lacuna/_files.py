"""Matrix Market, SuiteSparse archives, .npz, .npy, PETSc and AmgX files, and edge lists.

Without a dtype, the values are float64, or complex128 if the file's are complex. A short file can describe a huge
empty matrix, so the result may exceed 64 rows or elements for each entry by only `unlisted_elements`.
"""

import os
from typing import Any, Literal

import numpy as np

from lacuna import _core, _errors, _terms
from lacuna._core import Kind
from lacuna._expression import term_of, wrap
from lacuna._inputs import exact_type
from lacuna._operands import sparse_operand
from lacuna._streams import ordered

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def _encoded(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise _errors.ArgumentError("a path can't hold a null character")
    return encoded


def _existing(path: Path) -> bytes:
    if not os.path.exists(_encoded(path)):
        raise _errors.MissingFile(f"{os.fsdecode(path)}: there is no such file")
    return _encoded(path)


def _read(path: Path, kind: Kind, dtype: Any, unlisted_elements: int) -> Any:
    return wrap(_core.read(_existing(path), kind, None if dtype is None else exact_type(dtype), unlisted_elements))


def read_sparse(path: Path, dtype: Any = None, unlisted_elements: int = _core.unlisted_elements) -> Any:
    """A SparseMatrix from a file, whose format is recognised by its contents."""
    return _read(path, Kind.sparse, dtype, unlisted_elements)


def read_dense(path: Path, dtype: Any = None, unlisted_elements: int = _core.unlisted_elements) -> Any:
    """An Array of two dimensions from a file."""
    return _read(path, Kind.matrix, dtype, unlisted_elements)


def read_vector(path: Path, dtype: Any = None, unlisted_elements: int = _core.unlisted_elements) -> Any:
    """An Array of one dimension, from a file with one row or column, or with a right-hand side beside its matrix."""
    return _read(path, Kind.vector, dtype, unlisted_elements)


def read_edges(
    path: Path,
    dtype: Any = np.float64,
    symmetric: bool = False,
    weighted: bool = True,
    base: Literal[0, 1] = 0,
    nodes: int = 0,
    unlisted_elements: int = _core.unlisted_elements,
) -> Any:
    """A graph's adjacency matrix, from a text file with two node numbers and perhaps a weight on each line."""
    if base not in (0, 1):
        raise _errors.ArgumentError(f"base is the first node's number, 0 or 1, not {base}")
    return wrap(_core.read_edges(_existing(path), exact_type(dtype), symmetric, weighted, base == 1, nodes, unlisted_elements))


def write(path: Path, value: Any, compress: bool = False) -> None:
    """Writes .npz, .npy or .petsc by the path's ending, and otherwise Matrix Market. A failure leaves the old file."""
    term = term_of(value)
    if term.kind == Kind.number:
        raise _errors.OperandError("write() takes an array, not a number")
    with ordered():
        _core.write(_encoded(path), _terms.stored(term), compress)


def spy(matrix: Any, width: int = 64) -> str:
    """The pattern of a matrix's entries, as text for a terminal. A notebook shows a SparseMatrix's by itself."""
    return _core.spy(_terms.stored(sparse_operand(matrix)), width)
