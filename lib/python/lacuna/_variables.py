"""What a loop's body can reach: the variables, items and attributes that it names, and those of the functions that it calls."""

import builtins
import dis
import functools
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

UNBOUND: Any = object()

# A variable's name, followed by the keys or attributes that lead to a part of it.
Path = tuple[Any, ...]

# Beyond this many variables and items, looking takes longer than plain iterations.
_MOST_PLACES = 20_000

# Their functions give the same result each time, and change nothing but their arguments' items.
_PURE_MODULES = ("lacuna", "math", "cmath", "_operator", "numpy", "typing", "enum")
_PURE_BUILTINS = {"abs", "all", "any", "divmod", "isinstance", "len", "max", "min", "pow", "round", "sorted", "sum"}
_PLAIN_CLASSES = (
    object,
    bool,
    int,
    float,
    complex,
    str,
    tuple,
    list,
    dict,
    range,
    slice,
    enumerate,
    zip,
    reversed,
    super,
    type,
    SimpleNamespace,
)
_CONSTANTS = (bool, int, float, complex, str, bytes, range, slice, type(None), type(...))
# These instructions reach things without naming them, as these functions do.
_UNNAMED = {"IMPORT_NAME": "__import__", "MATCH_CLASS": "getattr"}
_HARMLESS_METHODS = {"__repr__", "__str__", "__eq__", "__hash__", "__new__", "__replace__", "__setattr__", "__delattr__"}


@dataclass(frozen=True)
class _Place:
    """A variable, an item of a list or a dictionary, or an attribute."""

    holder: Any
    key: Any
    is_item: bool = False

    def _has_keys(self) -> bool:
        return self.is_item or type(self.holder) is dict

    def read(self) -> Any:
        try:
            return self.holder[self.key] if self._has_keys() else getattr(self.holder, self.key)
        except (AttributeError, LookupError, ValueError):
            return UNBOUND

    def write(self, value: Any) -> None:
        if not self._has_keys():
            delattr(self.holder, self.key) if value is UNBOUND else setattr(self.holder, self.key, value)
        elif value is UNBOUND:
            del self.holder[self.key]
        elif isinstance(self.holder, list) and self.key == len(self.holder):
            self.holder.append(value)
        else:
            self.holder[self.key] = value


class _ClassPlace(_Place):
    """A class's attribute as it is stored, and not as a method that is bound anew each time."""

    def read(self) -> Any:
        return vars(self.holder).get(self.key, UNBOUND)


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that it names."""
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
    names = {_UNNAMED.get(kind, name) for kind, name in steps if kind in _UNNAMED or kind.endswith(("_GLOBAL", "_NAME"))}
    attributes = {name for kind, name in steps if kind.endswith(("_ATTR", "_METHOD"))}
    return frozenset(names.union(*(pair[0] for pair in inner))), frozenset(attributes.union(*(pair[1] for pair in inner)))


def _is_pure(value: Any) -> bool:
    """Whether it has no state but its attributes."""
    if type(value) in _CONSTANTS:
        return True
    owner = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    module = str(getattr(owner, "__module__", ""))
    if isinstance(value, type) and module in ("builtins", "types", "abc", "enum"):
        return value in _PLAIN_CLASSES or module in ("abc", "enum") or issubclass(value, BaseException)
    if module == "builtins" and inspect.isbuiltin(value):
        return value.__name__ in _PURE_BUILTINS
    # NumPy's objects, such as its arrays and generators, have states of their own.
    if module.startswith("numpy") and not isinstance(value, (np.number, np.bool_, np.dtype)):
        return callable(value) and not module.startswith("numpy.random")
    return module.partition(".")[0] in _PURE_MODULES


class Variables:
    """Reads and writes the variables by their paths."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self._body = body
        while isinstance(body, (functools.partial, MethodType)):
            body = body.func if isinstance(body, functools.partial) else body.__func__
        self.code = getattr(body if isinstance(body, FunctionType) else type(body).__call__, "__code__", None)
        self._module = getattr(body, "__module__", None)
        self._attributes: set[str] = set()
        self._places: dict[Path, _Place] = {}
        # The first thing that the last reading met whose changes can't be seen, such as an iterator, a clock or NumPy's array.
        self.host_state: Path | None = None

    def read(self) -> dict[Path, Any]:
        """What each variable holds now. A method that it finds may name more attributes, and then it looks again."""
        while True:
            known = len(self._attributes)
            found = self._search()
            if len(self._attributes) == known:
                return found

    def _search(self) -> dict[Path, Any]:
        self.host_state = None
        found: dict[Path, Any] = {}
        seen_places: set[tuple[int, Any]] = set()
        seen: dict[int, Any] = {}
        waiting: deque[tuple[Path, Any]] = deque([((), self._body)])
        while waiting:
            path, value = waiting.popleft()
            if id(value) in seen or not self._is_worth_following(value):
                continue
            seen[id(value)] = value
            for key, place in self._parts_of(path, value):
                if len(found) > _MOST_PLACES:
                    self.host_state = self.host_state or path
                    return found
                if (id(place.holder), place.key) not in seen_places:
                    seen_places.add((id(place.holder), place.key))
                    self._places[inner := (*path, key)] = place
                    if (part := place.read()) is not UNBOUND:
                        found[inner] = part
                        waiting.append((inner, part))
        return found

    def _is_worth_following(self, value: Any) -> bool:
        """Once the loop must be plain, only explain() looks on, to put back what the user's own code assigns to."""
        if self.host_state is None or not isinstance(value, (FunctionType, ModuleType, type)):
            return True
        return isinstance(value, FunctionType) and value.__module__ == self._module

    def _parts_of(self, path: Path, value: Any) -> Iterator[tuple[Any, _Place]]:
        if _is_pure(value):
            own = {} if isinstance(value, type) else getattr(value, "__dict__", {})
            yield from ((name, _Place(own, name)) for name in sorted(self._attributes & own.keys()) if not name.startswith("_"))
        elif isinstance(value, FunctionType):
            yield from self._variables_of(value)
        elif isinstance(value, (MethodType, functools.partial, property, staticmethod, classmethod)):
            yield from (
                (name, _Place(value, name)) for name in ("__func__", "__self__", "func", "args", "keywords", "fget", "fset")
            )
            yield from ((name, _Place(value, name)) for name in sorted(self._attributes & getattr(value, "__dict__", {}).keys()))
        elif isinstance(value, (ModuleType, type)) or not inspect.isroutine(value):
            if isinstance(value, (dict, list, tuple)):
                yield from (
                    (key, _Place(value, key, is_item=True)) for key in (value if isinstance(value, dict) else range(len(value)))
                )
            if isinstance(value, dict):
                keys = tuple(value)
                yield from (((k,), _Place(keys, k, is_item=True)) for k in range(len(keys)))
            if isinstance(value, type):
                yield "__class__", _Place(value, "__class__")
            yield from self._attributes_of(value)
        else:
            self.host_state = self.host_state or path

    def _variables_of(self, function: FunctionType) -> Iterator[tuple[str, _Place]]:
        names, attributes = _names_in(function.__code__)
        self._attributes |= attributes
        cells: tuple[CellType, ...] = function.__closure__ or ()
        yield from (
            (name, _Place(cell, "cell_contents")) for name, cell in zip(function.__code__.co_freevars, cells, strict=True)
        )
        for name in sorted(names):
            is_builtin = name not in function.__globals__ and hasattr(builtins, name)
            yield name, _Place(builtins if is_builtin else function.__globals__, name)
        yield from ((name, _Place(function, name)) for name in ("__defaults__", "__kwdefaults__"))
        yield from ((name, _Place(vars(function), name)) for name in sorted(self._attributes & vars(function).keys()))

    def _attributes_of(self, value: Any) -> Iterator[tuple[str, _Place]]:
        """A class that isn't written in Python shows as its methods, which can't be looked into."""
        is_class = isinstance(value, type)
        own = {} if is_class else getattr(value, "__dict__", {})
        yield from ((name, _Place(own, name)) for name in sorted(self._attributes & own.keys()))
        for depth, owner in enumerate(() if isinstance(value, ModuleType) else (value if is_class else type(value)).__mro__):
            for name, member in {} if _is_pure(owner) and not owner.__module__.startswith("numpy") else vars(owner).items():
                is_operator = name.startswith("__") and callable(member) and name not in _HARMLESS_METHODS
                is_used = name in self._attributes or (is_operator and (is_class or name not in ("__init__", "__post_init__")))
                if is_used and name not in own and name not in vars(owner).get("_fields", ()):
                    # super() may reach a method that another hides.
                    key = name if depth == 0 else f"{name} of {owner.__name__}"
                    yield key, _Place(value, name) if inspect.ismemberdescriptor(member) else _ClassPlace(owner, name)

    def write(self, path: Path, value: Any) -> None:
        if self._places[path].read() is not value:
            self._places[path].write(value)

    def is_item(self, path: Path) -> bool:
        """Whether it is in a list or a dictionary, where the body may choose another place each time."""
        return self._places[path].is_item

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


def name_of(path: Path) -> str:
    shown = [key for key in path if not (isinstance(key, str) and key.startswith("__"))]
    return "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in shown).removeprefix(".") or "the body itself"
