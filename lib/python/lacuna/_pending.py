"""Keeps laziness from showing: whatever reads an array is computed before that array is written."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from lacuna import _core, _terms, _views
from lacuna._core import Kind, Term


class Value:
    """A term that is either stored, or pending until it is needed or its operands are about to change."""

    _term: Term
    _is_block_diagonal = False

    # While it is pending:
    _thread = 0
    _is_used = False
    _by_columns = False  # Whether NumPy would have stored it so.
    _base: Value | None = None  # What it is a view of, and how.
    _derive: Callable[[Term], Term]
    _views: dict[int, weakref.ref[Value]] | None = None


def _enlist(value: Value, lists: list[dict[int, Any]]) -> None:
    """The lists don't keep the value alive. Each change is one step, so threads need no lock."""
    key = id(value)

    def forget(_: object) -> None:
        for members in lists:
            members.pop(key, None)

    reference = weakref.ref(value, forget)
    for members in lists:
        members[key] = reference


def _alive(members: dict[int, Any]) -> list[Value]:
    return [value for reference in members.copy().values() if (value := reference()) is not None]


def defer(value: Value, term: Term) -> None:
    """Gives the value a term that isn't stored."""
    value._term, value._thread, value._is_used = term, threading.get_ident(), False
    _enlist(value, term.readers)


def note_view(view: Value, base: Value, derive: Callable[[Term], Term]) -> None:
    """Once the base is stored, the view shares its memory."""
    view._base, view._derive = base, derive
    if base._views is None:
        base._views = {}
    _enlist(view, [base._views])


def runs_by_columns(value: object, term: Term) -> bool:
    """Whether NumPy's matrix would have each column's elements closer together than each row's."""
    if isinstance(value, Value) and not value._term.is_stored:
        return value._by_columns
    # An array on the host was copied by rows.
    strides = value.strides if isinstance(value, np.ndarray) else term.strides if term.is_stored else (0, 0)
    return abs(strides[0]) < abs(strides[1])


def stands_alone(value: Value) -> bool:
    """Whether it is pending, and neither has a view nor is one."""
    return not value._term.is_stored and value._base is None and not value._views


def store(value: Value, stored: Term) -> None:
    """Ends a value's wait. If another thread was first, that one read the operands in time, and its result stays."""
    pending = value._term
    if pending.is_stored:
        return
    value._term, value._base, value._is_block_diagonal = stored, None, False
    for readers in pending.readers:
        readers.pop(id(value), None)
    for view in _alive(value._views) if value._views else ():
        store(view, _terms.stored(view._derive(stored)))


def settled(value: Value) -> Term:
    """The value's own memory, which is computed now if it is pending."""
    if (base := value._base) is not None:
        store(value, _terms.stored(value._derive(settled(base))))
    elif not (term := value._term).is_stored:
        store(value, _views.laid_out(term, value._by_columns))
    return value._term


def operand(value: Value) -> Term:
    """The term to compute with."""
    term = value._term
    if term.is_stored or term.has_operator:
        return term
    # A product that is used twice has a name, as `Ap` has in CG, and is worth keeping. A matrix, or a view's base, may be huge.
    is_reused = value._is_used and term.has_product and term.kind == Kind.vector and value._base is None
    value._is_used = True
    # The thread that made it may go on to write its operands.
    return settled(value) if is_reused or (value._thread != threading.get_ident() and term.readers) else term


def settle_readers(container: Term, spared: object = None) -> None:
    """Call it before the container is written, or lent to someone who can write it."""
    for readers in container.readers:
        for reader in _alive(readers) if readers else ():
            if reader is not spared:
                settled(reader)


def reads(value: object, container: Term) -> bool:
    """Whether it is pending, and writing the container would change it."""
    return isinstance(value, Value) and not value._term.is_stored and _core.reads(value._term, container)
