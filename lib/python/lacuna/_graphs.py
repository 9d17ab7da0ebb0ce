"""Semirings and searches. A graph has an edge from node i to node j for each entry (i, j)."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from lacuna import _core, _errors, _inputs, _terms
from lacuna._operands import array_operand, sparse_operand
from lacuna._streams import ordered
from lacuna._wrapping import wrap

if TYPE_CHECKING:
    from lacuna._containers import Array
    from lacuna._dense import DenseExpression
    from lacuna._expression import Expression
    from lacuna._sparse import SparseExpression
    from lacuna._types import ArrayLike, Indices, Operand, SparseLike


class Semiring(enum.Enum):
    """The sum and the product that product() uses."""

    min_plus = "min_plus"
    max_plus = "max_plus"
    max_times = "max_times"
    max_min = "max_min"
    or_and = "or_and"


min_plus, max_plus, max_times, max_min, or_and = Semiring


@overload
def product(a: Operand, b: SparseLike, semiring: Semiring) -> SparseExpression: ...
@overload
def product(a: Operand, b: ArrayLike, semiring: Semiring) -> DenseExpression: ...
def product(a: Operand, b: Operand, semiring: Semiring) -> Expression:
    """a @ b with the semiring's sum and product. Absent entries take no part, and or_and gives a mask."""
    if not isinstance(semiring, Semiring):
        raise _errors.OperandError(f"the semiring must be one of lacuna's {', '.join(Semiring.__members__)}, not {semiring!r}")
    return wrap(_core.semiring_product(sparse_operand(a), array_operand(b), semiring.value), semiring is or_and)


class Components(NamedTuple):
    """`labels` has each node's component. They are numbered in the order of their first nodes."""

    n_components: int
    labels: Indices


def connected_components(graph: Operand, directed: bool = True) -> Components:
    """The parts of a graph, whatever the directions of its edges, so `directed` changes nothing. A 0 is no edge."""
    edges = _terms.stored(sparse_operand(graph))
    with ordered():
        labels = _core.components(edges)
    return Components(int(labels.max(initial=-1)) + 1, labels)


def breadth_first_levels(graph: Operand, sources: ArrayLike) -> Array:
    """For each node, the fewest edges that lead to it from the nodes or the mask given, or infinity. A 0 is no edge."""
    edges, given = _terms.stored(sparse_operand(graph)), np.atleast_1d(_inputs.on_host(sources))
    if given.dtype == bool and given.shape != (edges.rows,):
        raise _errors.ShapeError(f"a mask of shape {given.shape} doesn't fit {edges.rows} nodes")
    nodes = np.flatnonzero(given) if given.dtype == bool else _inputs.index_list("the sources", given)
    nodes = np.where((nodes < 0) & (nodes >= -edges.rows), nodes + edges.rows, nodes)
    with ordered():
        return wrap(_core.levels(edges, _core.Selection.listed(np.ascontiguousarray(nodes, np.int64))))


def locality_order(matrix: Operand) -> Indices:
    """A permutation p for which linked rows of matrix[p][:, p] are near each other, which makes its products faster."""
    entries = _terms.stored(sparse_operand(matrix))
    with ordered():
        return _core.locality_order(entries)
