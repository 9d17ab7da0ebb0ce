"""Under torch.autocast, products take their operands in half precision, as PyTorch's own do."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any

import torch

from lacuna._expression import Expression
from lacuna._torch_values import Differentiable

_PRODUCTS = frozenset({operator.matmul.__name__, "_product", "attention", "attended"})


def _device_of(value: Any) -> str | None:
    tensors = [value] if isinstance(value, torch.Tensor) else getattr(value, "_tensors", None)
    return tensors[0].device.type if tensors else None


def _lowered(value: Any, dtype: torch.dtype) -> Any:
    """Doubles, complex numbers and masks stay as they are."""
    if isinstance(value, torch.Tensor):
        return value.to(dtype) if value.is_floating_point() and value.dtype != torch.float64 else value
    if isinstance(value, Differentiable):
        lowered = copy.copy(getattr(value, "_computed", value))
        lowered._tensors = [_lowered(tensor, dtype) for tensor in lowered._tensors]
        return lowered
    is_plain = isinstance(value, Expression) and not (value._tensors or value._is_block_diagonal)
    name = str(dtype).removeprefix("torch.")
    return value.astype(name) if is_plain and value.dtype.name in {"float32", "float16", "bfloat16"} - {name} else value


def operands_for(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, ...]:
    device = next(filter(None, map(_device_of, args)), None) if function.__name__ in _PRODUCTS else None
    if device is None or not torch.is_autocast_enabled(device):
        return args
    if any(isinstance(value, Expression) and value._term.has_operator for value in args):  # Such as a solver.
        return args
    return tuple(_lowered(value, torch.get_autocast_dtype(device)) for value in args)
