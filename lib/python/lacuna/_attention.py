"""The softmax of rows, and attention over a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from lacuna import _core, _errors, _terms
from lacuna._arguments import checked
from lacuna._carrying import differentiable
from lacuna._core import Kind
from lacuna._operands import counted, dense_operand, matrix_operand, sparse_operand
from lacuna._wrapping import wrap

if TYPE_CHECKING:
    from lacuna._dense import DenseExpression
    from lacuna._expression import Expression
    from lacuna._sparse import SparseExpression
    from lacuna._types import ArrayLike, Operand, SparseLike


@overload
def row_softmax(scores: SparseLike) -> SparseExpression: ...
@overload
def row_softmax(scores: ArrayLike) -> DenseExpression: ...
def row_softmax(scores: Operand) -> Expression:
    """Each row's exponentials over their sum. Of a sparse matrix, only the stored entries take part.

    A score of minus infinity gets 0, even if the row has no other.
    """
    deferred: Any = getattr(scores, "_softmax", None)
    return deferred() if deferred else softmax_now(scores)


@differentiable
def softmax_now(scores: Any) -> Any:
    return wrap(_terms.applied("row_softmax", matrix_operand(counted(scores))))


@differentiable
@checked
def attention(
    graph: Operand, queries: ArrayLike, keys: ArrayLike, values: ArrayLike, heads: int = 1, scale: float | None = None
) -> DenseExpression:
    """For each head, row_softmax(scale * spones(graph) * (queries @ keys.T)) @ values, and all in one kernel.

    Each head takes an equal run of the columns. By default, `scale` is 1 over the square root of a head's columns in `queries`.
    """
    q, k, v = (dense_operand(counted(matrix)) for matrix in (queries, keys, values))
    if any(term.kind != Kind.matrix for term in (q, k, v)):
        raise _errors.ShapeError("attention: the queries, keys and values are matrices, with a row for each node")
    factor = _core.number(max(q.cols // max(heads, 1), 1) ** -0.5 if scale is None else scale)
    return wrap(_core.attention([_terms.applied("spones", sparse_operand(graph)), q, _terms.transposed(k), v, factor], heads))
