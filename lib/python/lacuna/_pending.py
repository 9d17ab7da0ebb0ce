"""Keeps laziness from showing: whatever reads an array is computed before that array is written."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lacuna import _bodies, _carrying, _core, _terms, _views
from lacuna._core import Kind, Term
from lacuna._streams import ordered


class Value(_core.Value):
    """A term that is either stored, or pending until it is needed or its operands are about to change."""

    _is_block_diagonal = False
    _call: _bodies.Call | None = None  # The recorded call that made it.
    # An operator or a block-diagonal matrix that carries PyTorch's gradients has a tensor for each of these arrays.
    _arrays: Sequence[Term] = ()
    _tensors: Sequence[Any] = ()
    # While it is pending:
    _by_columns = False  # Whether NumPy would have stored it so.
    _base: Value | None = None  # What it is a view of, and how.
    _derive: Callable[[Term], Term]
    _views: weakref.WeakValueDictionary[int, Value] | None = None


def defer(value: Value, term: Term) -> None:
    """Gives the value a term that isn't stored."""
    value._term, value._thread, value._is_used = term, threading.get_ident(), False


def note_view(view: Value, base: Value, derive: Callable[[Term], Term]) -> None:
    """Once the base is stored, the view shares its memory."""
    view._base, view._derive = base, derive
    if base._views is None:
        base._views = weakref.WeakValueDictionary()
    base._views[id(view)] = view


def runs_by_columns(value: object, term: Term) -> bool:
    """Whether NumPy's matrix would have each column's elements closer together than each row's."""
    if isinstance(value, Value) and not value._term.is_stored:
        return value._by_columns
    # An array on the host was copied by rows.
    strides = value.strides if isinstance(value, np.ndarray) else term.strides if term.is_stored else (0, 0)
    return abs(strides[0]) < abs(strides[1])


def all_run_by_columns(values: Sequence[Any], terms: Sequence[Term]) -> bool:
    """NumPy stores an element-wise result by columns if that is so of each operand that has several rows and columns."""
    matrices = [pair for pair in zip(values, terms, strict=True) if pair[1].cols > 1 and pair[1].rows > 1]
    return bool(matrices) and all(term.kind == Kind.matrix and runs_by_columns(value, term) for value, term in matrices)


def stands_alone(value: Value) -> bool:
    """Whether it is pending, and neither has a view nor is one."""
    return not value._term.is_stored and value._base is None and not value._views


def store(value: Value, stored: Term, is_its_value: bool = False) -> None:
    """Ends a value's wait. If another thread was first, that one read the operands in time, and its result stays."""
    if value._term.is_stored:
        return
    if is_its_value:
        _core.settle(value, stored)
    else:
        value._term = stored
    value._base, value._is_block_diagonal = None, False
    for view in list(value._views.values()) if value._views else ():
        store(view, _terms.stored(view._derive(stored)), is_its_value)


def is_from_outside(value: Value) -> bool:
    """Whether a recorded call uses it, but didn't make it. Then it is computed once, and not in each iteration."""
    return (call := _bodies.recorded_call()) is not None and value._call is not call and _core.is_recording()


def _leave_unused_base(value: Value) -> None:
    """If only this view still refers to its base, the rest of that needn't be computed."""
    if value._base is not None and value._term.has_product:
        _leave_unused_base(value._base)
        if value._base._base is None and not value._base._term.is_stored:
            base, value._base = weakref.ref(value._base), None
            value._base = base()


def settled(value: Value) -> Term:
    """The value's own memory, which is computed now if it is pending."""
    if (term := value._term).is_stored:
        return term
    _leave_unused_base(value)
    if is_from_outside(value):
        _core.aside(lambda: settled(value))
    elif (base := value._base) is not None:
        store(value, _terms.stored(value._derive(settled(base))), is_its_value=True)
    else:
        store(value, _views.laid_out(term, value._by_columns), is_its_value=True)
    return value._term


def operand(value: Value) -> Term:
    """The term to compute with."""
    term = value._term
    if term.is_stored or term.has_operator:
        return term
    if value._is_block_diagonal:
        if value._thread != threading.get_ident():
            release_operands(value)
        return value._term
    # What is used twice has a name, as `Ap` has in CG. A view's base may be huge.
    is_kept = term.is_worth_keeping and (value._is_used or is_from_outside(value))
    is_reused = value._base is None and (is_kept or (term.kind == Kind.vector and is_from_outside(value)))
    value._is_used = True
    # The thread that made it may go on to write its operands.
    return (
        settled(value) if is_reused or term.is_too_long or (value._thread != threading.get_ident() and term.has_sources) else term
    )


def release_operands(value: Value) -> None:
    """Lets its operands be written. A block-diagonal matrix copies them, since a solve needs its blocks."""
    if not value._is_block_diagonal:
        settled(value)
    elif is_from_outside(value):
        _core.aside(lambda: release_operands(value))
    elif value._term.has_sources:
        with ordered():
            value._term = _core.snapshot(value._term)


def settle_readers(container: Term, spared: Any = None) -> None:
    """Call it before the container is written, or lent to someone who can write it."""
    for tape in list(_carrying.tapes):
        tape.protect(container)
    readers: list[Any] = _core.readers_of(container)
    for reader in readers:
        if reader is not spared or is_from_outside(reader):
            release_operands(reader)


def reads(value: object, container: Term) -> bool:
    """Whether it is pending, and writing the container would change it."""
    return isinstance(value, Value) and not value._term.is_stored and _core.reads(value._term, container)
