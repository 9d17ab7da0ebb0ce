"""The variables that a loop's body can assign to: those of the functions around it, globals, and the items and attributes
of the objects that it names."""

import functools
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from lacuna._pending import Value

UNBOUND: Any = object()

# A variable's name, followed by the keys or attributes that lead to a part of it.
Path = tuple[Any, ...]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


class Variables:
    """Reads and writes the variables by their paths."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self._cells: dict[str, CellType] = {}
        self._holders: dict[Path, Any] = {}  # Each is a dict or a list.
        self._globals: dict[str, Any] = {}
        self._global_names: set[str] = set()
        self._roots: dict[str, Any] = {}
        while isinstance(body, functools.partial):
            self._roots |= {f"argument {len(self._roots) + k}": value for k, value in enumerate(body.args)} | body.keywords
            body = body.func
        method = body if isinstance(body, (FunctionType, MethodType)) else body.__call__  # type: ignore[operator]
        if isinstance(method, MethodType):
            self._roots["self"], method = method.__self__, method.__func__
        self.code = getattr(method, "__code__", None)
        if isinstance(method, FunctionType):
            self._cells = dict(zip(method.__code__.co_freevars, method.__closure__ or (), strict=True))
            self._globals, self._global_names = method.__globals__, set(_names_in(method.__code__))

    def read(self) -> dict[Path, Any]:
        """What each variable holds now."""
        found: dict[Path, Any] = {(name,): self._globals[name] for name in self._global_names if name in self._globals}
        for name, cell in self._cells.items():
            try:
                found[name,] = cell.cell_contents
            except ValueError:
                found.pop((name,), None)
        found |= {(name,): value for name, value in self._roots.items()}
        seen = set()
        for path, value in list(found.items()):
            holder = value if isinstance(value, (dict, list)) else _attributes_of(value)
            if holder is not None and id(holder) not in seen:
                seen.add(id(holder))
                self._holders[path] = holder
                found |= {(*path, key): part for key, part in (holder.items() if isinstance(holder, dict) else enumerate(holder))}
        return found

    def write(self, path: Path, value: Any) -> None:
        if len(path) == 1 and path[0] in self._cells:
            if value is UNBOUND:
                del self._cells[path[0]].cell_contents
            else:
                self._cells[path[0]].cell_contents = value
            return
        holder = self._globals if len(path) == 1 else self._holders[path[:-1]]
        if value is UNBOUND:
            del holder[path[-1]]
        elif isinstance(holder, list) and path[-1] == len(holder):
            holder.append(value)
        else:
            holder[path[-1]] = value

    def changes_since(self, before: dict[Path, Any]) -> dict[Path, Any]:
        """What the variables that were assigned to hold now."""
        now = self.read()
        changed = {path: value for path, value in now.items() if before.get(path, UNBOUND) is not value}
        return changed | dict.fromkeys((path for path in before if path not in now), UNBOUND)

    def restore(self, before: dict[Path, Any], changed: dict[Path, Any]) -> None:
        # A part of a variable that was itself replaced goes back with it, and a list shrinks from its end.
        paths = [path for path in changed if path[:-1] not in changed]
        added = [path for path in paths if path not in before]
        for path in [*(path for path in paths if path in before), *reversed(added)]:
            self.write(path, before.get(path, UNBOUND))


def _attributes_of(value: Any) -> dict[str, Any] | None:
    attributes = None if isinstance(value, (Value, ModuleType, FunctionType, type)) else getattr(value, "__dict__", None)
    return attributes if isinstance(attributes, dict) else None


def name_of(path: Path) -> str:
    return str(path[0]) + "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path[1:])
