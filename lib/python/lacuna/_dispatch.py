"""Takes the calls that NumPy hands over. What the device has no counterpart of runs in NumPy, on copies of dense arrays."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from lacuna import _errors
from lacuna._core import Kind
from lacuna._pending import Value

# The counterparts of NumPy's functions, its ufuncs and their methods. One may return NotImplemented.
COUNTERPARTS: dict[Callable[..., Any] | tuple[np.ufunc, str], Callable[..., Any]] = {}

_signature_of = functools.cache(inspect.signature)


def accepts(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    try:
        _signature_of(function).bind(*args, **options)
    except TypeError:
        return False
    return True


def _on_device(key: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    counterpart = COUNTERPARTS.get(key)
    return counterpart(*args, **options) if counterpart and accepts(counterpart, args, options) else NotImplemented


def _host_copy(name: str, value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_host_copy(name, item) for item in value)
    if not isinstance(value, Value):
        return value
    if value._term.kind == Kind.sparse:
        raise _errors.OperandError(
            f"NumPy's {name} doesn't take a sparse matrix in this way; call its toarray() or to_scipy() first"
        )
    copy = np.asarray(value)
    copy.flags.writeable = False  # A write to it would be lost.
    return copy


def _on_host(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    copy = functools.partial(_host_copy, function.__name__)
    return function(*copy(args), **{key: copy(value) for key, value in options.items()})


def call_function(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    options = {key: value for key, value in options.items() if key != "out" or value is not None}
    if isinstance(target := options.get("out"), Value):
        return _written(target, call_function(function, args, options | {"out": None}))
    result = _on_device(function, args, options)
    return _on_host(function, args, options) if result is NotImplemented else result


def _written(target: Any, result: Any, mask: Any = True) -> Any:
    target[...] = result if mask is True else np.where(mask, result, target)
    return target


def _into_numpy(ufunc: np.ufunc, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """`a += x` writes NumPy's array, also if x is sparse."""
    left, right = operands
    if ufunc is not np.matmul:
        return _on_host(ufunc, (left, right.to_dense() if hasattr(right, "to_dense") else right), options)
    product, (target,) = (left @ right).to_numpy(), options["out"]
    if product.shape != target.shape:
        raise _errors.ShapeError(f"a result of shape {product.shape} doesn't fit in place of {target.shape}")
    np.copyto(target, product)
    return target


def _apply(own: Any, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
    is_call = method == "__call__"
    if is_call and not options and own._term.kind == Kind.scalar and (made := own._ufunc(ufunc, operands)) is not None:
        return made
    target, *_ = options.get("out", (None,))
    if isinstance(target, Value) and ufunc.nout == 1:
        mask = options.pop("where") if is_call and "where" in options else True
        result = getattr(ufunc, method)(*operands, **{key: value for key, value in options.items() if key != "out"})
        return _written(target, result, mask)
    if is_call and target is not None and len(operands) == 2 and operands[1] is own and own._term.kind == Kind.sparse:
        return _into_numpy(ufunc, operands, options)
    if (result := _on_device(ufunc if is_call else (ufunc, method), operands, options)) is not NotImplemented:
        return result
    if method == "at" and isinstance(operands[0], Value):
        raise _errors.OperandError(f"{ufunc.__name__}.at doesn't write Lacuna's arrays; add, subtract, minimum and maximum do")
    return _on_host(ufunc if is_call else getattr(ufunc, method), operands, options)


class UfuncOverride:
    """An `__array_ufunc__` that is a function on the class, and None on an instance.

    NumPy reads it from the class, and would refuse `a += x` for None. CuPy and masked arrays read it from the instance,
    and leave an operation to the reflected operator only for None.
    """

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return _apply if instance is None else None
