"""Functions that cut matrices up or put them together. Most have SciPy's names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from lacuna import _core, _errors, _inputs, _promotion, _terms
from lacuna._arguments import checked
from lacuna._carrying import differentiable
from lacuna._core import Kind, Term
from lacuna._inputs import exact_type
from lacuna._operands import array_operand, dense_operand, matrix_operand, sparse_operand
from lacuna._sparse_blocks import BlockDiagonal, SparseBlocks
from lacuna._wrapping import term_of, wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._expression import Expression
    from lacuna._sparse import SparseExpression
    from lacuna._types import ArrayLike, DTypeLike, Indices, Operand, SparseLike

CsrName = Literal["csr"] | None


def require_csr(format: CsrName) -> None:
    if format not in (None, "csr"):
        raise _errors.ArgumentError(f"Lacuna's sparse matrices all behave as CSR, so leave out format={format!r}")


@checked
def identity(size: int, dtype: DTypeLike = np.float64) -> SparseExpression:
    """The sparse identity matrix."""
    return wrap(_core.identity(size, exact_type(dtype)))


@differentiable
@checked
def diagonal_matrix(vector: ArrayLike, k: int = 0) -> SparseExpression:
    """The square sparse matrix that has the vector as diagonal k."""
    return wrap(_core.apply_with("diagonal_matrix", dense_operand(vector), k), _inputs.is_boolean(vector))


@overload
def tril(matrix: SparseLike, k: int = 0, format: CsrName = None) -> SparseExpression: ...
@overload
def tril(matrix: ArrayLike, k: int = 0) -> DenseExpression: ...
@differentiable
@checked
def tril(matrix: Operand, k: int = 0, format: CsrName = None) -> Expression:
    """The elements on and below diagonal k."""
    require_csr(format)
    return wrap(_core.band(matrix_operand(matrix), None, k), _inputs.is_boolean(matrix))


@overload
def triu(matrix: SparseLike, k: int = 0, format: CsrName = None) -> SparseExpression: ...
@overload
def triu(matrix: ArrayLike, k: int = 0) -> DenseExpression: ...
@differentiable
@checked
def triu(matrix: Operand, k: int = 0, format: CsrName = None) -> Expression:
    """The elements on and above diagonal k."""
    require_csr(format)
    return wrap(_core.band(matrix_operand(matrix), k, None), _inputs.is_boolean(matrix))


@overload
def kron(a: SparseLike, b: Operand, *others: Operand, format: CsrName = None) -> SparseExpression: ...
@overload
def kron(a: ArrayLike, b: SparseLike, *others: Operand, format: CsrName = None) -> SparseExpression: ...
@overload
def kron(a: ArrayLike, b: ArrayLike, *others: ArrayLike) -> DenseExpression: ...
@differentiable
def kron(a: Operand, b: Operand, *others: Operand, format: CsrName = None) -> Expression:
    """The Kronecker product of two or more, which is sparse if any is. Multiplying by it doesn't form it."""
    require_csr(format)
    terms, is_mask = _promotion.promoted("kron", (a, b), [array_operand(a), array_operand(b)])
    if any(term.kind != Kind.vector for term in terms):  # As in NumPy, a vector is then a row.
        terms = [_terms.applied("transpose", term) if term.kind == Kind.vector else term for term in terms]
    if any(term.kind == Kind.sparse for term in terms):  # Stored zeros would multiply with each factor.
        terms = [term if term.kind == Kind.sparse else _core.prune(term, 0) for term in terms]
    product = wrap(_terms.applied("kron", *terms), is_mask)
    return kron(product, *others) if others else product


@differentiable
def kronsum(a: Operand, b: Operand, format: CsrName = None) -> SparseExpression:
    """kron(I, a) + kron(b, I), for square matrices."""
    require_csr(format)
    left, right = (wrap(sparse_operand(given), _inputs.is_boolean(given)) for given in (a, b))
    if any(rows != cols for rows, cols in (left.shape, right.shape)):
        raise _errors.ShapeError(f"kronsum takes square matrices, not {left.shape} and {right.shape}")
    outer, inner = (wrap(_core.identity(part.shape[0], _core.DType.float32), is_mask=True) for part in (right, left))
    return kron(outer, left) + kron(right, inner)


@differentiable
@checked
def prune(matrix: Operand, tolerance: float = 0) -> SparseExpression:
    """The sparse matrix of the elements whose magnitude is above the tolerance."""
    return wrap(_core.prune(_terms.rounded(matrix_operand(matrix)), tolerance), _inputs.is_boolean(matrix))


@differentiable
def blockdiag(blocks: ArrayLike | SparseBlocks | Iterable[Operand]) -> SparseExpression:
    """The sparse matrix with these blocks on its diagonal: SparseBlocks, an array of shape (count, n, n), or a list of matrices.

    For SparseBlocks, and if all are dense and square, solve() and solver() work block by block.
    """
    if isinstance(blocks, SparseBlocks):
        return BlockDiagonal(blocks)
    given: Any = blocks
    if getattr(given, "ndim", 0) == 3:
        count, size, width = given.shape
        if size != width:
            raise _errors.ShapeError(f"the blocks are {size} x {width}, but must be square")
        values, sizes = dense_operand(given.reshape(-1)), [size]
        if values.is_exposed or (values.rows > 1 and not values.is_packed):
            values = _terms.evaluated(values)
    else:
        parts = [matrix_operand(block) for block in given]
        if not parts:
            return identity(0)
        if any(part.kind == Kind.sparse or part.rows != part.cols for part in parts):
            return wrap(_terms.applied("join_diagonal", *parts))
        count, sizes = len(parts), [part.rows for part in parts]
        values = _terms.evaluated(_core.apply("concat", [_terms.applied("flatten", part) for part in parts]))
    matrix = wrap(_core.block_diagonal(values, sizes, count))
    matrix._is_block_diagonal = True
    return matrix


@differentiable
def block_diag(matrices: Iterable[Operand], format: CsrName = None) -> SparseExpression:
    """The sparse matrix with these along its diagonal. A vector is one row, and a dense matrix's zeros aren't stored."""
    require_csr(format)
    given = _listed("block_diag", matrices)
    return wrap(_terms.applied("join_diagonal", *map(_sparse_block, given)), all(map(_inputs.is_boolean, given)))


def _listed(name: str, given: Any) -> list[Any]:
    if not np.iterable(given) or hasattr(given, "nnz") or not (parts := list(given)):
        raise _errors.OperandError(f"{name} takes a list of one array or more")
    return parts


def _as_matrix(block: Any) -> Term:
    term = term_of(np.atleast_2d(block) if np.isscalar(block) else block)
    return _terms.applied("transpose", term) if term.kind == Kind.vector else term


def _sparse_block(block: Any) -> Term:
    return term if (term := _as_matrix(block)).kind == Kind.sparse else _core.prune(term, 0)


def _joined(given: list[Any], cols: int, is_sparse: bool) -> Any:
    convert = _sparse_block if is_sparse else _as_matrix
    blocks = [_core.number(0) if block is None else convert(block) for block in given]
    return wrap(_core.block_matrix(blocks, cols), all(block is None or _inputs.is_boolean(block) for block in given))


def issparse(value: object) -> bool:
    """Whether it is a sparse matrix of Lacuna, SciPy, CuPy or PyTorch."""
    return _inputs.is_sparse(value) or (_inputs.library_of(value) == "lacuna" and hasattr(value, "tocsr"))


@differentiable
def block_array(blocks: Sequence[Sequence[Operand | None]], format: CsrName = None) -> SparseExpression:
    """The sparse matrix with these rows of blocks. None is a block of zeros."""
    require_csr(format)
    rows = [_listed("each row of block_array", row) for row in _listed("block_array", blocks)]
    if any(len(row) != len(rows[0]) for row in rows):
        raise _errors.ShapeError("block_array: each row must have as many blocks; pass None for one of zeros")
    return _joined([block for row in rows for block in row], len(rows[0]), True)


@overload
def hstack(blocks: Sequence[SparseLike], format: CsrName = None) -> SparseExpression: ...
@overload
def hstack(blocks: Sequence[ArrayLike]) -> DenseExpression: ...
@differentiable
def hstack(blocks: Sequence[Operand], format: CsrName = None) -> Expression:
    """Matrices side by side, or vectors end to end. The result is sparse if any is."""
    require_csr(format)
    given = _listed("hstack", blocks)
    joined = _joined(given, len(given), any(map(issparse, given)))
    return joined if any(issparse(block) or np.ndim(block) == 2 for block in given) else joined.ravel()


@overload
def vstack(blocks: Sequence[SparseLike], format: CsrName = None) -> SparseExpression: ...
@overload
def vstack(blocks: Sequence[ArrayLike]) -> DenseExpression: ...
@differentiable
def vstack(blocks: Sequence[Operand], format: CsrName = None) -> Expression:
    """Matrices one below the other, where a vector is one row. The result is sparse if any is."""
    require_csr(format)
    given = _listed("vstack", blocks)
    return _joined(given, 1, any(map(issparse, given)))


def find(matrix: Operand) -> tuple[Indices, Indices, DenseExpression]:
    """The rows, the columns and the values of the elements that aren't 0, row by row."""
    kept = wrap(_terms.evaluated(_core.prune(matrix_operand(matrix), 0)), _inputs.is_boolean(matrix))
    return (*kept.nonzero(), kept.data)


@differentiable
def spones(matrix: SparseLike) -> SparseExpression:
    """A 1 for each stored entry, a stored 0 included."""
    return wrap(_terms.applied("spones", sparse_operand(matrix)))
