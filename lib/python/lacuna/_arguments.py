"""Checks the plain arguments of public functions by their annotations, so that a message can name them."""

import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from lacuna import _errors
from lacuna._carrying import has_gradient, refuse_gradient

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def whole(name: str, value: Any) -> int:
    """A float such as 1e3 will do."""
    number = _number(name, value, numbers.Real, "a whole number")
    if not abs(number) < 2**63 or number != int(number):
        raise _errors.ArgumentError(f"{name} must be a whole number below 2**63, not {value!r}")
    return int(number)


def _number(name: str, value: Any, kind: type, meaning: str) -> Any:
    if hasattr(value, "requires_grad") and has_gradient(value):
        refuse_gradient()
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, kind):
        raise _errors.OperandError(f"{name} must be {meaning}, not {value!r}")
    return number


def _truth(name: str, value: Any) -> bool:
    return bool(_number(name, value, numbers.Integral, "True or False"))


def _function(name: str, value: Any) -> Any:
    if value is not None and not callable(value):
        raise _errors.OperandError(f"{name} must be a function, not {value!r}")
    return value


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "int": whole,
    "float": lambda name, value: float(_number(name, value, numbers.Real, "a real number")),
    "complex": lambda name, value: _number(name, value, numbers.Complex, "a number"),
    "bool": _truth,
    "Callback": _function,
}


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """The function's module must keep its annotations as text."""
    names = list(inspect.signature(function).parameters)
    kinds = {name: text for name, text in function.__annotations__.items() if text.removesuffix(" | None") in _CHECKS}

    def converted(name: str, value: Any) -> Any:
        kind = kinds.get(name)
        if kind is None or (value is None and kind.endswith("None")):
            return value
        return _CHECKS[kind.removesuffix(" | None")](name, value)

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        leading = map(converted, names, args)
        return function(*leading, *args[len(names) :], **{name: converted(name, value) for name, value in keywords.items()})

    return call


def sizes_in(shape: Any, dimensions: tuple[int, ...] = (1, 2)) -> tuple[int, ...]:
    sizes = tuple(whole("a size", size) for size in (shape if np.iterable(shape) else (shape,)))
    if len(sizes) not in dimensions or min(sizes) < 0:
        raise _errors.ShapeError(f"the shape {sizes} must have {' or '.join(map(str, dimensions))} sizes that aren't negative")
    return sizes
