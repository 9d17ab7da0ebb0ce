"""Reads and writes elements that lie anywhere in an array. Their positions are counted row by row."""

from typing import Any

import numpy as np

from lacuna import _core, _errors, _views
from lacuna._core import Combine, Kind, Selection, Term
from lacuna._streams import ordered
from lacuna._terms import applied, evaluated, is_single, stored, stretched


def _listed(positions: Any) -> tuple[Selection, Selection]:
    return Selection.listed(np.ascontiguousarray(positions, np.int64).ravel()), Selection.range(0, 1, 1)


def _marks(matrix: Term, positions: Any) -> tuple[Term, Any]:
    """A sparse matrix with a 1 at each position, and the number of each position's entry."""
    distinct, entries = np.unique(positions.ravel(), return_inverse=True)
    ones = np.ones(len(distinct), np.finfo(matrix.dtype.name).dtype)
    rows, cols = np.divmod(distinct, max(matrix.cols, 1))
    with ordered():
        return _core.sparse_from("coo", matrix.rows, matrix.cols, rows, cols, ones), entries


def _with_entries_of(matrix: Term, ones: Term) -> Term:
    return evaluated(applied("add", matrix, applied("multiply", _core.number(0), ones)))


def elements_at(term: Term, positions: Any) -> Term:
    """They have the shape of the positions."""
    # A few elements of a product are its samples, for which it needn't be formed.
    if term.kind == Kind.sparse or (term.kind == Kind.matrix and term.has_product and 8 * positions.size < term.rows * term.cols):
        marks, entries = _marks(term, positions)
        found = _core.select(_core.values(_with_entries_of(applied("multiply", marks, term), marks)), *_listed(entries))
    else:
        found = _core.select(applied("flatten", term), *_listed(positions))
    found = found if found.stored_type == term.stored_type else _core.cast(found, term.stored_type)
    return _core.reshape(found, *positions.shape) if positions.ndim == 2 else found


def write_at(container: Term, positions: Any, given: Term, combine: Combine) -> None:
    if given.kind == Kind.sparse:
        raise _errors.OperandError("pairs of indices take a number or a dense array; call the sparse value's to_dense() first")
    value = stretched(given, positions.shape)
    converted = _core.cast(value, container.dtype)  # This refuses what doesn't fit, before anything is written.
    value = value if is_single(value) else evaluated(applied("flatten", converted))
    with ordered():
        if container.kind == Kind.sparse:
            marks, entries = _marks(container, positions)
            _core.assign(container, _with_entries_of(container, marks))
            marked = _core.find(_core.values(_with_entries_of(marks, applied("spones", container))))
            return _core.assign_selected(_core.values(container), *_listed(marked[entries]), value, combine)
        view = _views.reshaped(container, (container.rows * container.cols,))
        _core.assign_selected(flat := stored(view), *_listed(positions), value, combine)
        if flat is not view:
            _core.assign(container, _core.reshape(flat, container.rows, container.cols))
