"""Python's rules for indices, slices and masks, on terms."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from lacuna import _core, _errors, _inputs, _scattered
from lacuna._core import Combine, Kind, Selection, Term
from lacuna._outputs import shape_of
from lacuna._streams import ordered
from lacuna._terms import applied, as_vector, evaluated, is_single, only_element, rounded, stored, stretched, transposed


@dataclass
class _Axis:
    """What a key chooses along one axis."""

    selection: Selection
    is_single: bool = False
    is_strided: bool = False
    listed: Any = None  # As NumPy's array, unless it is a mask on the device.
    mask: Term | None = None

    def positions(self) -> Any:
        return self.listed if self.mask is None else _core.find(self.mask)


def _axis(key: Any, size: int) -> _Axis:
    if isinstance(key, slice):
        chosen = range(size)[key]
        return _Axis(
            Selection.range(chosen.start if chosen else 0, len(chosen), chosen.step if len(chosen) > 1 else 1), is_strided=True
        )
    if isinstance(key, Term):
        if shape_of(key) != (size,):
            raise _errors.IndexError(f"a mask of shape {shape_of(key)} doesn't fit an axis of {size}")
        mask = stored(key)
        return _Axis(Selection.where(mask), mask=mask)
    listed = _inputs.on_host(key)
    if listed.dtype == bool and listed.shape == (size,):
        listed = np.flatnonzero(listed)
    if listed.dtype == bool or (listed.size > 0 and listed.dtype.kind not in "iu"):
        raise _errors.IndexError(f"an index is an integer, a slice, a list of integers or a mask of {size} booleans, not {key!r}")
    outside = listed[(listed < -size) | (listed >= size)]
    if outside.size > 0:
        raise _errors.IndexError(f"the index {outside[0]} is outside an axis of {size}")
    if listed.ndim == 0:
        index = operator.index(listed[()]) % size
        return _Axis(Selection.range(index, 1, 1), is_single=True, is_strided=True, listed=index)
    listed = listed.astype(np.int64) % max(size, 1)
    return _Axis(Selection.listed(listed.ravel()), listed=listed)


def _axes(term: Term, key: Any) -> tuple[_Axis, _Axis]:
    keys = list(key) if isinstance(key, tuple) else [key]
    dimensions = len(shape_of(term))
    dots = [position for position, one in enumerate(keys) if one is Ellipsis]
    if dots:
        keys[dots[0] : dots[0] + 1] = [slice(None)] * (dimensions - len(keys) + 1)
    if len(keys) > dimensions or any(one is None for one in keys):
        raise _errors.IndexError(f"the array has {dimensions} dimensions; to add one, use reshape()")
    keys += [slice(None)] * (2 - len(keys))
    rows, cols = _axis(keys[0], term.rows), _axis(keys[1], term.cols)
    most = 1 if dimensions == 2 and any(axis.is_strided and not axis.is_single for axis in (rows, cols)) else 2
    if max(np.ndim(rows.listed), np.ndim(cols.listed)) > most:
        raise _errors.IndexError("with these lists, the result would have more than two dimensions")
    return rows, cols


def _is_grid(rows: _Axis, cols: _Axis) -> bool:
    """Whether the lists are a column and a row, as numpy.ix_ makes them."""
    return np.shape(rows.listed)[1:] == (1,) and not cols.is_strided and np.shape(cols.listed)[:-1] in ((), (1,))


def _pairs(term: Term, rows: _Axis, cols: _Axis) -> Any:
    """Two lists name one element for each pair, as in NumPy. This gives their positions row by row, or else None."""
    has_table = max(np.ndim(rows.listed), np.ndim(cols.listed)) == 2
    if term.kind == Kind.vector:
        return rows.listed if has_table else None
    if _is_grid(rows, cols) or ((rows.is_strided or cols.is_strided) and not has_table):
        return None
    try:
        return rows.positions() * term.cols + cols.positions()
    except ValueError:
        raise _errors.IndexError(
            "two lists name pairs, so they must be equally long; for a submatrix, use numpy.ix_(rows, cols)"
        ) from None


def _whole_mask(term: Term, key: Any) -> Term | None:
    """The key, if it is a mask for all of a matrix's elements."""
    if isinstance(key, Term):
        mask = key if key.kind != Kind.vector else None
    elif _inputs.is_boolean(key) and getattr(key, "ndim", 0) == 2:
        mask = _inputs.sparse_term(key, may_share=False) if _inputs.is_sparse(key) else _inputs.dense_term(key)
    else:
        return None
    if mask is not None and shape_of(mask) != shape_of(term):
        raise _errors.IndexError(f"a mask of shape {shape_of(mask)} doesn't fit an array of shape {shape_of(term)}")
    return mask


def _marked(mask: Term) -> Any:
    rows, cols = nonzero_positions(mask)
    return rows * mask.cols + cols


def nonzero_positions(term: Term) -> tuple[Any, ...]:
    term = rounded(term)
    if term.kind == Kind.vector:
        return (_core.find(stored(term)),)
    offsets, cols = _core.host_indices(evaluated(_core.prune(term, 0)))
    return np.repeat(np.arange(term.rows), np.diff(offsets)), cols


def _selected(term: Term, rows: _Axis, cols: _Axis) -> Term:
    part = _core.select(term, rows.selection, cols.selection)
    return as_vector(part) if rows.is_single or cols.is_single else part


def as_strided(term: Term, key: Any) -> Callable[[Term], Term] | None:
    """How to take the part, if the key has only slices and integers, for which NumPy gives a view."""
    keys = key if isinstance(key, tuple) else (key,)
    if term.kind == Kind.sparse or not all(isinstance(one, (slice, int, np.integer, EllipsisType)) for one in keys):
        return None
    if sum(isinstance(one, (int, np.integer)) for one in keys) == len(shape_of(term)):
        return None
    rows, cols = _axes(term, key)

    def part_of(whole: Term) -> Term:
        if whole.is_stored:
            return _core.view(whole, rows.selection, cols.selection, rows.is_single, cols.is_single)
        return _selected(whole, rows, cols)

    return part_of


def without_new_axes(term: Term, key: Any) -> tuple[Any, ...] | None:
    """The rest of a key that has None in it."""
    keys = key if isinstance(key, tuple) else (key,)
    rest = tuple(one for one in keys if one is not None)
    return rest if len(rest) < len(keys) and term.kind != Kind.sparse else None


def view_for(container: Term, key: Any) -> Term | None:
    if isinstance(key, slice) and key == slice(None) and container.kind != Kind.sparse:
        return container
    derive = as_strided(container, key)
    return derive(container) if derive else None


def get(term: Term, key: Any) -> Any:
    """A copy, or a number."""
    if mask := _whole_mask(term, key):
        if Kind.sparse in (mask.kind, term.kind):
            return _scattered.elements_at(term, _marked(mask))
        return get(applied("flatten", term), applied("flatten", mask))
    rows, cols = _axes(term, key)
    if (positions := _pairs(term, rows, cols)) is not None:
        return _scattered.elements_at(term, positions)
    if rows.is_single and (cols.is_single or term.kind == Kind.vector):
        if term.is_stored and term.kind != Kind.sparse:
            return only_element(_core.view(term, rows.selection, cols.selection, False, False))
        return only_element(_core.select(term, rows.selection, cols.selection))
    return _selected(term, rows, cols)


def put(term: Term, key: Any, value: Term, combine: Combine = Combine.replace) -> None:
    if mask := _whole_mask(term, key):
        if Kind.sparse in (mask.kind, term.kind) or not is_single(value) or combine != Combine.replace:
            return _scattered.write_at(term, _marked(mask), value, combine)
        key, value = ..., applied("where", mask, value, term)
    rows, cols = _axes(term, key)
    if (positions := _pairs(term, rows, cols)) is not None:
        return _scattered.write_at(term, positions, value, combine)
    if term.kind == Kind.sparse and combine in (Combine.min, Combine.max):
        raise _errors.OperandError("minimum.at and maximum.at write a sparse matrix only at pairs of indices")
    counts = (rows.selection.count, cols.selection.count)
    if term.kind == Kind.vector:
        value = stretched(value, counts[:1])
    elif value.kind == Kind.vector and cols.is_single:
        value = stretched(value, counts[:1])
        value = value if is_single(value) else transposed(applied("transpose", value))
    else:
        value = stretched(value, counts)
    with ordered():
        if term.kind != Kind.sparse and rows.is_strided and cols.is_strided and combine == Combine.replace:
            _core.assign(_core.view(term, rows.selection, cols.selection, False, False), value)
        else:
            _core.assign_selected(term, rows.selection, cols.selection, value, combine)
