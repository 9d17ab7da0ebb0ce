"""Products of two tensors with gradients, which keep their factors so that a sparse matrix can sample them."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from lacuna import _errors, _inputs, _outputs, _terms
from lacuna._dense import DenseExpression
from lacuna._streams import ordered
from lacuna._torch_modes import Modes
from lacuna._torch_values import Differentiable
from lacuna._wrapping import term_of, wrap

MOST_STEPS = 8  # A loop that changes a value again and again mustn't keep all its operands.


def is_real_number(value: Any) -> bool:
    """A learned scale is a tensor without dimensions."""
    if isinstance(value, torch.Tensor):
        return value.ndim == 0 and value.is_floating_point()
    return isinstance(value, (int, float, np.floating))


def _torch_type(dtype: Any) -> Any:
    return getattr(torch, _inputs.exact_type(dtype).name)


def _is_thin(left: Any, right: Any) -> bool:
    (rows, depth), cols = left.shape, right.shape[1]
    return bool(rows * cols > (rows + cols) * depth)


class OuterProduct(Differentiable):
    """The product of two thin matrices, which a sparse matrix may sample or a vector multiply without forming it."""

    def __init__(self, left: torch.Tensor, right: torch.Tensor) -> None:
        self._modes, self._pattern = Modes(), None
        self._factors = [factor if self._modes.has_gradients else factor.detach() for factor in (left, right)]
        self._versions = self._current_versions()

    def _current_versions(self) -> list[int]:
        return [factor._version for factor in self._factors if not factor.is_inference()]

    def _is_current(self) -> bool:
        return self._current_versions() == self._versions

    @property
    def _tensors(self) -> list[torch.Tensor]:  # type: ignore[override]
        if not self._is_current():
            raise _errors.OperandError("a factor of this product has been written since; call the product's to_torch() first")
        return self._factors

    def __deepcopy__(self, memo: dict[int, Any]) -> Differentiable:
        return OuterProduct(*copy.deepcopy(self._tensors, memo))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._tensors[0].shape[0], self._tensors[1].shape[1]

    def _values(self) -> torch.Tensor:
        with self._modes.restored():
            return self._tensors[0] @ self._tensors[1]

    def detach(self) -> Any:
        left, right = (Differentiable(factor).detach() for factor in self._tensors)
        return left @ right

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """A wider type is that of the factors, which needn't be multiplied for it."""
        if _inputs.is_boolean_type(dtype) or (wanted := _torch_type(dtype)) != torch.promote_types(
            self._tensors[0].dtype, wanted
        ):
            return super().__getattr__("astype")(dtype, copy)
        return OuterProduct(*(factor.to(wanted) for factor in self._tensors))

    def _scaled(self, step: Callable[[Any, Any], Any], number: Any) -> OuterProduct:
        left, right = self._tensors
        if isinstance(number, np.floating):  # It widens, as it does without gradients.
            dtype = torch.promote_types(left.dtype, _torch_type(number.dtype))
            left, right = left.to(dtype), right.to(dtype)
        return OuterProduct(step(left, number), right)

    def __mul__(self, other: Any) -> Any:
        return self._scaled(operator.mul, other) if is_real_number(other) else super().__mul__(other)  # type: ignore[misc]

    __rmul__ = __mul__

    def __neg__(self) -> OuterProduct:
        return OuterProduct(-self._tensors[0], self._tensors[1])

    @property
    def T(self) -> OuterProduct:
        return OuterProduct(self._tensors[1].T, self._tensors[0].T)

    def __truediv__(self, other: Any) -> Any:
        return self._scaled(operator.truediv, other) if is_real_number(other) else super().__truediv__(other)  # type: ignore[misc]


class FormedProduct(Differentiable):
    """A product that is no larger than its factors, and so is formed at once.

    A sparse matrix still samples the factors. Through the dense product, 0 * NaN off the pattern would reach their gradients.
    """

    def __init__(self, values: torch.Tensor, product: OuterProduct | None, steps: tuple[Callable[[Any], Any], ...] = ()) -> None:
        super().__init__(values)
        self._product, self._steps = product, steps

    def _unformed(self) -> Any:
        if self._product is None or not self._product._is_current():
            return self
        return functools.reduce(lambda own, step: step(own), self._steps, self._product)

    def _values(self) -> torch.Tensor:
        self._product = None  # The caller may write the tensor, or ask for its gradient.
        return super()._values()

    def _then(self, step: Callable[[Any], Any]) -> Any:
        result = step(Differentiable(self._tensors[0]))
        if len(self._steps) >= MOST_STEPS:
            return result
        return FormedProduct(result._tensors[0], self._product, (*self._steps, step))

    def __mul__(self, other: Any) -> Any:
        if not is_real_number(other):
            return super().__mul__(other)  # type: ignore[misc]
        factor = kept(other)
        return self._then(lambda own: own * factor)

    def __rmul__(self, other: Any) -> Any:
        return self * other if is_real_number(other) else super().__rmul__(other)  # type: ignore[misc]

    def __truediv__(self, other: Any) -> Any:
        if not is_real_number(other):
            return super().__truediv__(other)  # type: ignore[misc]
        divisor = kept(other)
        return self._then(lambda own: own / divisor)

    def __neg__(self) -> Any:
        return self._then(operator.neg)

    @property
    def T(self) -> Any:
        return self._then(operator.attrgetter("T"))


def kept(number: Any) -> Any:
    """A tensor might be written before a step that is held back reads it."""
    return number.clone() if isinstance(number, torch.Tensor) else number


def unformed(value: Any) -> Any:
    """The OuterProduct behind a value, or else the value."""
    return value._unformed() if isinstance(value, FormedProduct) else value


def _is_dense_matrix(value: Any) -> bool:
    """Whether it has two dimensions of inexact numbers, and would take no more memory as a tensor."""
    if isinstance(value, OuterProduct):
        return not _is_thin(*value._tensors)
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and value.ndim == 2 and (value.is_floating_point() or value.is_complex())
    if isinstance(value, DenseExpression):
        return value.ndim == 2 and not (value._is_mask or value._tensors or value._term.has_operator)
    return type(value) in (Differentiable, FormedProduct) and value._pattern is None and value.ndim == 2


def _as_tensor(value: Any) -> torch.Tensor:
    """A plain array is copied, since no counter would tell when it is written."""
    if isinstance(value, DenseExpression):
        return _outputs.to_torch(_terms.evaluated(term_of(value)))
    if isinstance(value, FormedProduct):
        return value._tensors[0]
    return value if isinstance(value, torch.Tensor) else value.to_torch()


def matrix_product(operands: tuple[Any, ...], form: Callable[..., Any]) -> Any:
    """Nothing unless they are two dense matrices that fit."""
    operands = tuple(
        wrap(term_of(own)) if isinstance(own, np.ndarray) and own.ndim == 2 and own.dtype.kind in "fc" else own
        for own in operands
    )
    if not all(map(_is_dense_matrix, operands)) or operands[0].shape[1] != operands[1].shape[0]:
        return None
    if not _is_thin(*operands) and any(isinstance(own, DenseExpression) and own._term.has_product for own in operands):
        return None  # That factor may be far larger than the chain's result.
    with ordered():
        left, right = map(_as_tensor, operands)
    device = (right if isinstance(operands[0], DenseExpression) else left).device
    left, right = (own.to(device, torch.promote_types(left.dtype, right.dtype)) for own in (left, right))
    product = OuterProduct(left, right)
    # Forming it in 16 bits would round the scores of attention.
    if _is_thin(left, right) or left.dtype in (torch.float16, torch.bfloat16):
        return product
    formed = form(left, right)
    return FormedProduct(formed._tensors[0], product) if torch.is_grad_enabled() else formed
