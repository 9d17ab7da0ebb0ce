"""Which function that iterate() or explain() was given is running on this thread."""

import inspect
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Call:
    """One call of such a function. If it is recorded, its statements don't run."""

    is_recorded: bool
    carried: dict[Any, Any]  # What the loops inside each other have learnt about their variables.
    inner_arrays: list[Any] = field(default_factory=list)  # What the variables of inner loops began and ended with.
    outer: "Call | None" = None
    on_write: Callable[[Any], None] | None = None  # It is told of each array that is written in place.
    made: list[weakref.ref[Any]] = field(default_factory=list)  # The values that a recorded call has made.

    def alive(self) -> list[Any]:
        return [value for reference in self.made if (value := reference()) is not None]


class _Running(threading.local):
    call: Call | None = None


running = _Running()


def recorded_call() -> Call | None:
    call = running.call
    return call if call is not None and call.is_recorded else None


def note_write(array: Any) -> None:
    call = running.call
    while call is not None and not call.is_recorded:
        if call.on_write:
            call.on_write(array)
        call = call.outer


def users_line() -> tuple[str, int]:
    """The file and the line of the body's running statement. Between statements, the line is 0."""
    frame = inspect.currentframe()
    while frame is not None and (name := frame.f_globals.get("__name__", "")).startswith("lacuna."):
        frame = None if name == "lacuna._loops" else frame.f_back
    return ("", 0) if frame is None else (frame.f_code.co_filename, frame.f_lineno)
