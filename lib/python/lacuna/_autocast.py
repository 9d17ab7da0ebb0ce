"""Under torch.autocast, products take their operands in half precision, as PyTorch's own do."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch

from lacuna._expression import Expression
from lacuna._torch_products import OuterProduct
from lacuna._torch_values import Differentiable

_PRODUCTS = frozenset({operator.matmul.__name__, "_product", "attention", "attended"})


def _device_of(value: Any) -> str | None:
    tensors = [value] if isinstance(value, torch.Tensor) else getattr(value, "_tensors", None)
    return tensors[0].device.type if tensors else None


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _is_unformed(value: Any) -> bool:
    """Rounding a product would form it, though the chain that it is part of may never need it."""
    return isinstance(value, Expression) and value._term.has_product


def _lowered(value: Any, dtype: torch.dtype) -> Any:
    """Numbers and masks stay as they are."""
    if isinstance(value, torch.Tensor):
        return value.to(dtype) if value.is_floating_point() and value.ndim > 0 else value
    if isinstance(value, OuterProduct):
        return OuterProduct(*(_lowered(tensor, dtype) for tensor in value._tensors))
    if isinstance(value, Differentiable):
        return Differentiable(_lowered(value._tensors[0], dtype), value._pattern)
    is_plain = isinstance(value, Expression) and not (value._tensors or value._is_block_diagonal or _is_unformed(value))
    name = _name_of(dtype)
    return value.astype(name) if is_plain and value.dtype.name in {"float32", "float16", "bfloat16"} - {name} else value


def _needs_its_digits(value: Any) -> bool:
    """Whether it is an operator, such as a solver, or an array of doubles or complex numbers."""
    if isinstance(value, Expression) and value._term.has_operator:
        return True
    name = str(getattr(value, "dtype", ""))
    return len(getattr(value, "shape", ())) > 0 and ("float64" in name or "complex" in name)


def called(function: Callable[..., Any], args: tuple[Any, ...], call: Callable[[tuple[Any, ...]], Any]) -> Any:
    """What call(args) gives for the function, in the precision that autocast asks for."""
    device = next(filter(None, map(_device_of, args)), None) if function.__name__ in _PRODUCTS else None
    if device is None or not torch.is_autocast_enabled(device):
        return call(args)
    if any(map(_needs_its_digits, args[function.__name__ == "attention" :])):  # That reads only its graph's pattern.
        return call(args)
    dtype = torch.get_autocast_dtype(device)
    result = call(tuple(_lowered(value, dtype) for value in args))
    if not any(map(_is_unformed, args)):
        return result
    return result.astype(_name_of(dtype)) if isinstance(result, Expression) else _lowered(result, dtype)
