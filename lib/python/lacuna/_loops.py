"""Loops that run on the device, and explanations of expressions and of blocks of statements."""

from __future__ import annotations

import contextlib
import gc
import inspect
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np

from lacuna import _bodies, _core, _errors, _pending, _terms
from lacuna._arguments import whole
from lacuna._core import DType, Kind, Term
from lacuna._expression import Expression
from lacuna._scalars import Scalar
from lacuna._streams import ordered
from lacuna._types import Operand
from lacuna._variables import UNBOUND, Path, Variables, name_of
from lacuna._wrapping import term_of, wrap


class Loop:
    """How a loop ended. Asking waits."""

    def __init__(self, iterations: Term, converged: Term) -> None:
        self._iterations, self._converged = iterations, converged

    @property
    def iterations(self) -> int:
        """How often the body ran."""
        return int(_core.read_scalar(self._iterations).real)

    @property
    def converged(self) -> bool:
        """Whether the body's condition ended it, rather than the limit alone."""
        return _core.read_scalar(self._converged) != 0

    def __getstate__(self) -> tuple[int, bool]:
        return self.iterations, self.converged

    def __setstate__(self, state: tuple[int, bool]) -> None:
        self._iterations, self._converged = (Scalar(float(number))._term for number in state)

    def __repr__(self) -> str:
        return f"<lacuna.Loop of {self.iterations} iterations, {'' if self.converged else 'not '}converged>"


@dataclass(frozen=True)
class _Form:
    """What a variable's value must keep from one recorded iteration to the next."""

    kind: Kind
    dtype: DType
    rows: int
    cols: int
    is_mask: bool
    is_weak: bool

    @staticmethod
    def of(value: Any) -> _Form | None:
        """Nothing unless it is dense or a Scalar."""
        if not isinstance(value, Expression) or (term := value._term).kind in (Kind.sparse, Kind.sparse_blocks):
            return None
        return _Form(term.kind, term.stored_type, term.rows, term.cols, value._is_mask, getattr(value, "_is_weak", False))

    def holding(self, value: Any) -> Any:
        """A value of this form with memory of its own. A variable that has no such value yet starts as 0."""
        made = wrap(_core.zeros(self.kind, self.dtype, self.rows, self.cols), self.is_mask)
        made._is_weak = self.is_weak
        if _is_number(value) or (isinstance(value, Expression) and value.shape in (made.shape, ())):
            _core.assign(made._term, term_of(value))
        return made


# For each body, the variables that its last plain iteration assigned to, in groups that held the same object.
_Carried = dict[CodeType | None, list[tuple[list[Path], _Form]]]


# A loop is recorded after two or three plain iterations, if ever. Looking at its variables makes each of those slower.
_MOST_WATCHED_CALLS = 32


def _is_number(value: Any) -> bool:
    return isinstance(value, (numbers.Number, np.generic))


def _is_same_constant(old: Any, new: Any) -> bool:
    """By its text, so that a NaN is the same, and 0.0 and -0.0 aren't."""
    return type(old) is type(new) and (_is_number(new) or isinstance(new, str)) and repr(old) == repr(new)


def _is_array(value: Any) -> bool:
    return isinstance(value, Expression) and value._term.kind in (Kind.vector, Kind.matrix)


def _overlap(values: Iterable[Any], others: Iterable[Any]) -> bool:
    arrays = [value for value in values if isinstance(value, Expression)]
    return any(
        array is other or _core.share_memory(array._term, other._term)
        for other in others
        if isinstance(other, Expression)
        for array in arrays
    )


@contextlib.contextmanager
def _calling(call: _bodies.Call) -> Iterator[None]:
    outer, _bodies.running.call = _bodies.running.call, call
    try:
        yield
    finally:
        _bodies.running.call = outer


def _takes_number(body: Callable[..., Any]) -> bool:
    parameters = inspect.signature(body).parameters.values()
    return any(one.default is one.empty and one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD) for one in parameters)


class _Body:
    """A recorded loop writes the same memory in each iteration. So a variable that the body assigns to, as in `x = z`, gets
    memory of its own, and the new value is copied there at the body's end.

    An inner loop gets that memory as it begins, whatever other names its arrays have then. That would show if they were
    written in place, so such a write keeps the outer loops on the host."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self._body, self._takes_number = body, _takes_number(body)
        self._variables = Variables(body)
        self._outer = outer = _bodies.running.call
        self._carried: _Carried = outer.carried if outer else {}
        self._memory: dict[Path, Any] | None = None
        self._calls_to_watch = _MOST_WATCHED_CALLS
        self._first_arrays = {path: value for path, value in self._variables.read().items() if _is_array(value)}
        self._inner_arrays: list[Any] = []  # Of the last call.
        self._writes_replaced_array = False
        # What is pending would otherwise be computed again in each of this loop's iterations.
        for value in (outer.alive() if outer.is_recorded else self._first_arrays.values()) if outer else ():
            if _Form.of(value):
                _pending.settled(value)
        if outer and outer.is_recorded:
            self._give_memory()

    def __call__(self, number: Term) -> Term | None:
        call = _bodies.Call(_core.is_recording(), self._carried, outer=self._outer)
        return self._recorded(call, number) if call.is_recorded else self._plain(call, number)

    def finish(self) -> None:
        """Leaves the variables as the loop around this one needs them."""
        if (outer := self._outer) is None:
            return
        if self._writes_replaced_array:
            _core.stay_on_host()
        now = self._variables.read()
        for paths, form in self._carried.get(self._variables.code, []):
            if outer.is_recorded:
                for path in paths:
                    self._variables.write(path, now[paths[0]])
            elif form.kind != Kind.scalar:
                outer.inner_arrays += (held.get(path) for path in paths for held in (self._first_arrays, now))
            elif _Form.of(value := now.get(paths[0])) == form:  # Another object, as after a recorded loop.
                self._variables.write(paths[0], form.holding(value))

    def _plain(self, call: _bodies.Call, number: Term) -> Term | None:
        self._calls_to_watch -= 1
        before = self._variables.read() if self._calls_to_watch >= 0 and self._variables.host_state is None else None
        if before is None:
            _core.stay_on_host()
            with _calling(call):
                return self._run(number)
        written: set[Path] = set()

        def note_write(array: Any) -> None:
            written.update(path for path, value in before.items() if self._outer and _overlap([array], [value]))
            if _overlap([array], self._inner_arrays + call.inner_arrays):
                self._calls_to_watch = 0
                _core.stay_on_host()

        call.on_write = note_write
        with _calling(call):
            condition = self._run(number)
            self._note_changes(before, changed := self._variables.changes_since(before))
        call.on_write = None
        self._writes_replaced_array |= not written.isdisjoint(changed)
        if self._outer:
            self._outer.inner_arrays += call.inner_arrays
        if call.inner_arrays and not self._inner_arrays:  # The next call may write them.
            _core.rehearse_again()
        self._inner_arrays = call.inner_arrays
        return condition

    def _recorded(self, call: _bodies.Call, number: Term) -> Term | None:
        if self._memory is None:
            _core.aside(self._give_memory)
        before = self._variables.read()
        try:
            with _calling(call):
                condition = self._run(number)
                self._copy_back(before, self._variables.changes_since(before))
        finally:
            self._variables.restore(before, self._variables.changes_since(before))
        if call.alive() and (gc.collect(), call.alive())[1]:
            raise _errors.ArgumentError(
                "iterate: the body keeps a value where the loop can't follow it; write into an array instead, as in x[:] = z"
            )
        return condition

    def _run(self, number: Term) -> Term | None:
        counter = wrap(number)
        counter._is_weak = True
        result = self._body(counter) if self._takes_number else self._body()
        if result is None:
            return None
        if _is_number(result):  # The body has waited for it.
            _core.stay_on_host()
            return _Form(Kind.scalar, DType.float32, 1, 1, True, False).holding(bool(result))._term
        if not (isinstance(result, Scalar) and result._is_mask):
            raise _errors.OperandError(
                f"a loop's body returns nothing, or a condition such as la.norm(r) < goal, not a {type(result).__name__}"
            )
        return _terms.evaluated(_core.cast(result._term, DType.float32))

    def _note_changes(self, before: dict[Path, Any], changed: dict[Path, Any]) -> None:
        """After a plain iteration. The loop stays on the host while the body does what a recording couldn't repeat."""
        others = [value for path, value in before.items() if path not in changed]
        if self._variables.host_state is not None:
            _core.stay_on_host()
        # After `old = x`, both may still hold what they started with. And the caller's own array can't be replaced by a copy.
        replaced = {id(before[path]) for path in changed if path in before and _Form.of(changed[path])}
        if any(id(value) in replaced for value in others) or _overlap(changed.values(), self._first_arrays.values()):
            _core.rehearse_again()
        groups: dict[int | Path, tuple[list[Path], _Form]] = {}
        for path, value in changed.items():
            old, form = before.get(path, UNBOUND), _Form.of(value)
            is_new_item = old is UNBOUND and self._variables.is_item(path)
            if form is None:
                if is_new_item or not (_is_number(value) or _is_same_constant(old, value)):
                    _core.stay_on_host()
                elif isinstance(old, Scalar):  # Other variables may be about to get this number.
                    _core.rehearse_again()
                continue
            _pending.settled(value)
            is_shared = _overlap([value], others) and form.kind != Kind.scalar
            is_view = _overlap([value], (other for other in changed.values() if other is not value))
            if is_new_item or is_view or is_shared or _Form.of(old) not in (None, form):
                _core.stay_on_host()
            groups.setdefault(path if form.kind == Kind.scalar else id(value), ([], form))[0].append(path)
        self._carried[self._variables.code] = list(groups.values())

    def _give_memory(self) -> None:
        now, self._memory = self._variables.read(), {}
        for paths, form in self._carried.get(self._variables.code, []):
            for path in paths:
                # As an inner loop begins, they may still differ.
                is_own = path is paths[0] or (self._outer is not None and self._outer.is_recorded)
                self._memory[path] = form.holding(now.get(path, UNBOUND)) if is_own else self._memory[paths[0]]
                self._variables.write(path, self._memory[path])

    def _copy_back(self, before: dict[Path, Any], changed: dict[Path, Any]) -> None:
        """After a recorded call. All new values are computed before any is copied."""
        memory = self._memory or {}
        copies: dict[int, tuple[Any, Any]] = {}
        for path, value in changed.items():
            old = before.get(path, UNBOUND)
            if _is_same_constant(old, value):
                continue
            if _is_number(value):
                raise _errors.ArgumentError(
                    f"iterate: the plain number {name_of(path)} changes from one call of the body to the next, but a loop on the "
                    "device repeats what it recorded; make it a la.Scalar, or compute it from the iteration's number"
                )
            if self._variables.code not in self._carried:  # It is only being explained, and has never run.
                if _Form.of(value) and _Form.of(value) == _Form.of(old) and old._term.is_stored:
                    copies[id(old)] = old, value
                continue
            if path not in memory or _Form.of(value) != _Form.of(old) or copies.setdefault(id(old), (old, value))[1] is not value:
                raise _errors.ArgumentError(
                    f"iterate: {name_of(path)} must get a value of the same shape and type in every iteration"
                )
        sources = [(old, _pending.settled(value)) for old, value in copies.values()]
        sources = [
            (old, _terms.evaluated(term) if any(_core.share_memory(term, other._term) for other, _ in sources) else term)
            for old, term in sources
        ]
        for old, term in sources:
            _pending.settle_readers(old._term)
            _core.assign(old._term, term)


def iterate(body: Callable[[], object] | Callable[[Scalar], object], max_iterations: int = 1000) -> Loop:
    """Repeats the body's statements on the device, fused with each other, until the condition that it returns holds.

    The body takes nothing, or the iteration's number from 0. In it, a reduction such as norm(r) gives a Scalar, and a
    body that returns nothing runs to the limit. It is called only a few times, so it must do the same each time.
    """
    limit = whole("max_iterations", max_iterations)
    with ordered():
        loop = Loop(*_core.iterate(limit, wrapped := _Body(body)))
        wrapped.finish()
    return loop


def explain(subject: Operand | Callable[..., object]) -> str:
    """The steps that eval() would run for an expression, or the kernels that a function's statements would be fused into.

    Nothing is run. The wording may change.
    """
    if isinstance(subject, Expression):
        return _core.explain(subject._term)
    if not callable(subject) or hasattr(subject, "shape"):
        if _terms.is_single(term := term_of(subject)):
            raise _errors.OperandError("this needs an array, or a function of statements")
        return _core.explain(term)
    variables = Variables(subject)
    before = variables.read()

    def statements() -> None:
        with _calling(_bodies.Call(True, {})):
            counter = wrap(_core.zeros(Kind.scalar, DType.float64, 1, 1))
            counter._is_weak = True
            result = subject(counter) if _takes_number(subject) else subject()
            kept.extend(value for value in (*variables.changes_since(before).values(), result) if _Form.of(value))
            for value in kept:
                _pending.settled(value)

    kept: list[Any] = []
    try:
        with ordered():
            listing = _core.explain_block(statements)
    finally:
        variables.restore(before, variables.changes_since(before))
    if variables.host_state is None:
        return listing
    return f"{listing}  [waits] It uses {name_of(variables.host_state)}, whose changes a loop on the device couldn't follow.\n"
