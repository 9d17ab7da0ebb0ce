"""Matrix Market, SuiteSparse archives, .npz, .npy, PETSc, AmgX and Harwell-Boeing files, plain tables and edge lists.

Without a dtype, the values are float64, or complex128 if the file's are complex. A short file can describe a huge
empty matrix, so the result may exceed 64 rows or elements for each entry by only `unlisted_elements`.

A ParseError names the option that settles a file with two readings. `heading` says whether a table's first line is a
heading. `petsc_values` is the scalar type of the PETSc that wrote the file: "float32", "float64", "float128", "complex64",
"complex128" or "complex256". `petsc_triangle` says what a PETSc matrix without a lower triangle stands for.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lacuna import _core, _errors, _terms
from lacuna._arguments import checked
from lacuna._core import Kind
from lacuna._inputs import exact_type
from lacuna._operands import sparse_operand
from lacuna._streams import ordered
from lacuna._wrapping import term_of, wrap

if TYPE_CHECKING:
    from lacuna._containers import Array, SparseMatrix
    from lacuna._types import DTypeLike, Operand

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# In the order of the C++ enumerations.
StoredType = Literal["float32", "float64", "float128", "complex64", "complex128", "complex256"]
UpperTriangle = Literal["triangular", "symmetric", "hermitian"]


def _encoded(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise _errors.ArgumentError("a path can't hold a null character")
    return encoded


def _existing(path: Path) -> bytes:
    if not os.path.exists(_encoded(path)):
        raise _errors.MissingFile(f"{os.fsdecode(path)}: there is no such file")
    return _encoded(path)


def _choice(option: str, value: Any, choices: Any) -> int | None:
    names = get_args(choices)
    if value is not None and value not in names:
        raise _errors.ArgumentError(f"{option} is {value!r}, but must be one of {', '.join(names)}")
    return None if value is None else names.index(value)


def _read(path: Path, kind: Kind, dtype: Any, unlisted_elements: int, heading: Any, values: Any, triangle: Any) -> Any:
    values = np.dtype(values).name if isinstance(values, type | np.dtype) else values
    options = heading, _choice("petsc_values", values, StoredType), _choice("petsc_triangle", triangle, UpperTriangle)
    return wrap(_core.read(_existing(path), kind, None if dtype is None else exact_type(dtype), unlisted_elements, *options))


@checked
def read_sparse(
    path: Path,
    dtype: DTypeLike | None = None,
    unlisted_elements: int = _core.unlisted_elements,
    *,
    heading: bool | None = None,
    petsc_values: StoredType | DTypeLike | None = None,
    petsc_triangle: UpperTriangle | None = None,
) -> SparseMatrix:
    """A SparseMatrix from a file, whose format is recognised by its contents."""
    return _read(path, Kind.sparse, dtype, unlisted_elements, heading, petsc_values, petsc_triangle)


@checked
def read_dense(
    path: Path,
    dtype: DTypeLike | None = None,
    unlisted_elements: int = _core.unlisted_elements,
    *,
    heading: bool | None = None,
    petsc_values: StoredType | DTypeLike | None = None,
    petsc_triangle: UpperTriangle | None = None,
) -> Array:
    """An Array of two dimensions from a file."""
    return _read(path, Kind.matrix, dtype, unlisted_elements, heading, petsc_values, petsc_triangle)


@checked
def read_vector(
    path: Path,
    dtype: DTypeLike | None = None,
    unlisted_elements: int = _core.unlisted_elements,
    *,
    heading: bool | None = None,
    petsc_values: StoredType | DTypeLike | None = None,
    petsc_triangle: UpperTriangle | None = None,
) -> Array:
    """An Array of one dimension, from a file with one row or column, or with a right-hand side beside its matrix."""
    return _read(path, Kind.vector, dtype, unlisted_elements, heading, petsc_values, petsc_triangle)


@checked
def read_edges(
    path: Path,
    dtype: DTypeLike = np.float64,
    symmetric: bool = False,
    weighted: bool = True,
    base: Literal[0, 1] = 0,
    nodes: int = 0,
    unlisted_elements: int = _core.unlisted_elements,
    *,
    heading: bool | None = None,
) -> SparseMatrix:
    """A graph's adjacency matrix, from a text file with two node numbers and perhaps a weight on each line."""
    if base not in (0, 1):
        raise _errors.ArgumentError(f"base is the first node's number, 0 or 1, not {base}")
    return wrap(
        _core.read_edges(_existing(path), exact_type(dtype), symmetric, weighted, base == 1, nodes, unlisted_elements, heading)
    )


@checked
def write(path: Path, value: Operand, compress: bool = False) -> None:
    """Writes .npz, .npy or .petsc by the path's ending, and otherwise Matrix Market. A failure leaves the old file.

    A further .gz, .bz2, .xz, .zst or .zip compresses it so.
    """
    term = term_of(value)
    if term.kind == Kind.number:
        raise _errors.OperandError("write() takes an array, not a number")
    with ordered():
        _core.write(_encoded(path), _terms.stored(term), compress)


@checked
def spy(matrix: Operand, width: int = 64) -> str:
    """The pattern of a matrix's entries, as text for a terminal. A notebook shows a SparseMatrix's by itself."""
    return _core.spy(_terms.stored(sparse_operand(matrix)), width)
