"""Assignment to an index, and the in-place operators."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from lacuna import _bodies, _core, _dispatch, _errors, _indexing, _pending, _terms, _views
from lacuna._carrying import has_tapes
from lacuna._core import Combine, Kind, Term
from lacuna._expression import Expression, changes_nothing, combined, plain_key
from lacuna._outputs import shape_of
from lacuna._reducible import Reducible
from lacuna._streams import ordered, returned
from lacuna._wrapping import term_of, wrap

if TYPE_CHECKING:
    from typing_extensions import Self

    from lacuna._types import Key, Operand

_ALL = slice(None)


class Writable(Reducible):
    """A write takes effect at once, and is seen through every name and view. A pending value is computed for it."""

    def __setitem__(self, key: Key, value: Operand) -> None:
        _bodies.note_write(self)
        # Memory that another library has given back may still be in use on its stream.
        if type(key) is slice and key == _ALL and not (returned or has_tapes()) and _core.quick_assignment(self, "", value):
            return None
        if (rest := _indexing.without_new_axes(self._term, key)) is not None:
            if not _indexing.as_strided(self._term, rest):
                raise _errors.IndexError("None in an index can be assigned to only among slices and integers")
            self[key][...] = value  # type: ignore[index]
            return None
        whole = _pending.settled(self)
        if self._is_mask and not getattr(value, "_is_mask", False):
            given = term_of(value)
            value = bool(value) if given.kind == Kind.number else wrap(_terms.nonzero(given), is_mask=True)
        _pending.settle_readers(whole, spared=value)
        part = _indexing.view_for(whole, key)
        if not (part and isinstance(value, Expression) and _is_like(value._term, part)):
            if isinstance(value, Expression) and _pending.reads(value, part or whole):
                _pending.settled(value)
            return _indexing.put(whole, plain_key(key), term_of(value))
        is_overwritten = _pending.reads(value, part)
        term = _pending.settled(value) if is_overwritten and not _pending.stands_alone(value) else term_of(value)
        with ordered():
            _core.assign(part, term)
        # `p[:] = r + beta * p` stays one kernel, since the value can be read from where it went.
        if is_overwritten and not term.is_stored:
            _pending.defer(value, _core.cast(part, part.stored_type))

    def _combine(self, key: Any, value: Any, combine: Combine) -> None:
        """As a ufunc's at(), for which a repeated index counts each time."""
        _indexing.put(self._for_writing(), plain_key(key), term_of(value), combine)

    def _for_writing(self) -> Term:
        _bodies.note_write(self)
        _pending.settle_readers(whole := _pending.settled(self))
        return whole

    def _update(self, name: str, other: Any) -> Any:
        # SciPy writes a sparse matrix in place only to scale it, so `J = K; J += D` leaves K alone.
        if self._term.kind == Kind.sparse and not (name in ("multiply", "divide") and _is_number(other)):
            if name in ("add", "subtract") and changes_nothing(self, other):
                return self.copy()
            made = wrap(*combined(name, self, other))
            return made if made._term.has_operator or _bodies.running.call is not None else made.copy()
        _bodies.note_write(self)
        if not (returned or has_tapes()) and _core.quick_assignment(self, name, other):
            return self
        if not _pending.stands_alone(self) or _pending.is_from_outside(self):
            whole = _pending.settled(self)
            _pending.settle_readers(whole, spared=other)
            if _pending.reads(other, whole):
                _pending.settled(other)
        was_pending = not self._term.is_stored
        value, is_mask, _ = combined(name, self, other)
        if was_pending and self._term.is_stored:  # It was computed on the way, and others may now read its memory.
            _pending.settle_readers(self._term)
        if not isinstance(value, Term) or shape_of(value) != self.shape:
            shape = shape_of(value) if isinstance(value, Term) else ()
            raise _errors.ShapeError(f"a result of shape {shape} doesn't fit in place of {self.shape}")
        own = self._term
        self._require_room_for(value, is_mask)
        if own.is_stored:
            with ordered():
                _core.assign(own, value)
        else:
            _pending.store(
                self,
                _views.laid_out(
                    value if value.stored_type == own.stored_type else _core.cast(value, own.stored_type), self._by_columns
                ),
            )
        return self

    def _require_room_for(self, value: Term, is_mask: bool) -> None:
        if (self._is_mask and not is_mask) or (_terms.is_complex(value) and not _terms.is_complex(self._term)):
            raise _errors.OperandError(
                f"a result of type {value.dtype.name} doesn't fit in place of {self.dtype}; write x = x op y, or call astype() first"
            )

    def __iadd__(self, other: Operand) -> Self:
        return self._update("add", other)

    def __isub__(self, other: Operand) -> Self:
        return self._update("subtract", other)

    def __imul__(self, other: Operand) -> Self:
        return self._update("multiply", other)

    def __itruediv__(self, other: Operand) -> Self:
        return self._update("divide", other)

    def __ipow__(self, other: Operand) -> Self:
        return self._update("pow", other)

    def __imod__(self, other: Operand) -> Self:
        return self._update("mod", other)

    def __ifloordiv__(self, other: Operand) -> Self:
        quotient = self // other
        self._require_room_for(quotient._term, False)
        self[...] = quotient
        return self

    def __imatmul__(self, other: Operand) -> Self:
        return self._update("product", other)

    def __iand__(self, other: Operand) -> Self:
        return self._update("both", other)

    def __ior__(self, other: Operand) -> Self:
        return self._update("either", other)

    def __ixor__(self, other: Operand) -> Self:
        return self._update("not_equal", other)

    def copy(self) -> Self:
        """A container with its own memory."""
        return wrap(_terms.evaluated(term_of(self)), self._is_mask)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __array_function__(
        self, function: Callable[..., object], types: Collection[type], args: tuple[object, ...], options: dict[str, object]
    ) -> object:
        return _dispatch.call_function(function, args, options)

    def __str__(self) -> str:
        term = _terms.stored(term_of(self))
        with ordered():
            return _core.printed(term).rstrip("\n")


def _is_number(value: object) -> bool:
    return getattr(value, "shape", None) == () or isinstance(value, numbers.Number)


def _is_like(value: Term, part: Term) -> bool:
    return (value.kind, value.stored_type, value.rows, value.cols) == (part.kind, part.stored_type, part.rows, part.cols)
