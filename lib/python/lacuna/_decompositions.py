"""Whole decompositions of a dense matrix. They unpack as NumPy's do, and are the matrix's own kind of array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from lacuna import _core, _errors, _terms
from lacuna._carrying import differentiable
from lacuna._core import Kind, Term
from lacuna._operands import counted, matrix_operand
from lacuna._streams import ordered
from lacuna._wrapping import like

if TYPE_CHECKING:
    from lacuna._types import ArrayLike, Dense


class Eigenpairs(NamedTuple):
    eigenvalues: Dense
    eigenvectors: Dense


class Qr(NamedTuple):
    Q: Dense
    R: Dense


class Svd(NamedTuple):
    U: Dense
    S: Dense
    Vh: Dense


def as_numpy_has_them(parts: list[Term]) -> list[Term]:
    """From the library's singular values, right vectors and left vectors."""
    values, right, left = parts
    return [left, values, _terms.evaluated(_terms.applied("conj", _terms.transposed(right)))]


def _decomposed(name: str, matrix: Any) -> list[Any]:
    if (term := matrix_operand(counted(matrix))).kind == Kind.sparse:
        raise _errors.OperandError(
            f"{name} takes a dense matrix; call its to_dense(), or use eigsh, eigs or svds for a few values"
        )
    with ordered():
        parts = _core.decomposed(name, _terms.stored(term))
    return [like(matrix, part) for part in (as_numpy_has_them(parts) if name == "svd" else parts[:2])]


@differentiable
def eigh(matrix: ArrayLike) -> Eigenpairs:
    """A Hermitian matrix's ascending eigenvalues, and its orthonormal vectors as columns."""
    return Eigenpairs(*_decomposed("eigh", matrix))


def eig(matrix: ArrayLike) -> Eigenpairs:
    """A square matrix's complex eigenvalues by falling magnitude, and its vectors as columns."""
    return Eigenpairs(*_decomposed("eig", matrix))


def qr(matrix: ArrayLike) -> Qr:
    """Orthonormal columns and an upper triangle, as many as the smaller dimension."""
    return Qr(*_decomposed("qr", matrix))


@differentiable
def svd(matrix: ArrayLike) -> Svd:
    """The descending singular values with their vectors, as many as the smaller dimension."""
    return Svd(*_decomposed("svd", matrix))
