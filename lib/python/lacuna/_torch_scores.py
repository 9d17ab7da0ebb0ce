"""Holds back the first steps of the attention statement when they carry gradients, so that all of it is one step."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch

from lacuna import _attention, _carrying, _core
from lacuna._core import Kind, Term
from lacuna._expression import Expression
from lacuna._torch_modes import Modes
from lacuna._torch_products import MOST_STEPS, OuterProduct, is_real_number, kept, unformed
from lacuna._torch_values import Differentiable
from lacuna._wrapping import term_of, wrap

# Each takes the scores so far, and the next operand.
Steps = tuple[Callable[[Any, Any], Any], ...]


def _evaluated(steps: Steps, scores: Any, *operands: Any) -> Any:
    for step, operand in zip(steps, operands, strict=True):
        scores = step(scores, operand)
    return scores


def attended(steps: Steps, *operands: Any) -> Any:
    """The last operand is the values."""
    return _evaluated(steps, *operands[:-1]) @ operands[-1]


def _softmax(scores: Any, _: None) -> Any:
    return _attention.softmax_now(scores)


def _held(value: Any) -> Any:
    """It keeps its value when a container or a tensor is written."""
    if isinstance(value, Expression):
        term = term_of(value)
        return wrap(_core.cast(term, term.stored_type) if term.is_stored else term, value._is_mask)
    return Differentiable(kept(value._tensors[0]), value._pattern) if type(value) is Differentiable else kept(value)


def _is_scale(value: Any) -> bool:
    return is_real_number(value) or (isinstance(value, torch.Tensor) and value.shape in ((1,), (1, 1)))


def _is_plain_product(value: Any) -> bool:
    """Whether it has a product in it that isn't formed yet, and no gradient."""
    is_plain = isinstance(value, Expression) and not (value._tensors or value._term.has_operator or value._is_block_diagonal)
    return is_plain and value._term.kind in (Kind.matrix, Kind.sparse) and value._term.has_product


def _is_sparse(value: Any, shape: tuple[int, ...]) -> bool:
    if isinstance(value, Expression):
        return value._term.kind == Kind.sparse and not (value._term.has_operator or value._tensors) and value.shape == shape
    if isinstance(value, HeldScores):
        return value._has_pattern and value.shape == shape
    return isinstance(value, Differentiable) and value._pattern is not None and value.shape == shape


class HeldScores(Differentiable):
    """A product, then masks, scalings, sums and a softmax. It is computed when anything but those or a product needs it."""

    def __init__(self, steps: Steps, operands: tuple[Any, ...], has_pattern: bool) -> None:
        self._steps, self._operands, self._has_pattern, self._modes = steps, operands, has_pattern, Modes()
        self._shape: tuple[int, ...] = operands[0].shape

    @functools.cached_property
    def _computed(self) -> Differentiable:
        with self._modes.restored():
            return _carrying.differentiable(_evaluated)(self._steps, *self._operands)

    def _hides_gradients(self) -> bool:
        """Whether it was made without them, so that its operands' mustn't reach a later step."""
        return torch.is_grad_enabled() and not self._modes.has_gradients

    @property
    def _tensors(self) -> Any:  # type: ignore[override]
        return self._computed._tensors

    @property
    def _pattern(self) -> Term | None:  # type: ignore[override]
        return self._computed._pattern

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def _then(self, step: Callable[[Any, Any], Any], operand: Any, can_wait: bool) -> Any:
        if not can_wait or len(self._steps) >= MOST_STEPS or _softmax in self._steps or self._hides_gradients():
            return step(self._computed, operand._computed if isinstance(operand, HeldScores) else operand)
        has_pattern = self._has_pattern or (step is operator.mul and _is_sparse(operand, self._shape))
        return HeldScores((*self._steps, step), (*self._operands, _held(operand)), has_pattern)

    def _softmax(self) -> Any:
        return self._then(_softmax, None, True)

    def __mul__(self, other: Any) -> Any:
        return self._then(operator.mul, other, _is_scale(other) or _is_sparse(other, self._shape))

    def __truediv__(self, other: Any) -> Any:
        return self._then(operator.truediv, other, _is_scale(other))

    def __add__(self, other: Any) -> Any:
        return self._then(operator.add, other, _is_sparse(other, self._shape))

    def __sub__(self, other: Any) -> Any:
        return self._then(operator.sub, other, _is_sparse(other, self._shape))

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        return self * -1

    multiply, __rmul__, __radd__ = __mul__, __mul__, __add__

    def __matmul__(self, values: Any) -> Any:
        if self._hides_gradients() or (self._has_pattern and _softmax not in self._steps):
            return self._computed @ values
        return _carrying.differentiable(attended)(self._steps, *self._operands, values)

    def __deepcopy__(self, memo: dict[int, Any]) -> Differentiable:
        return copy.deepcopy(self._computed, memo)


def held_scores(step: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Nothing unless a product that isn't formed is masked, scaled or added to."""
    for own, other in [(left, right)] if step is operator.truediv else [(left, right), (right, left)]:
        if not (isinstance(own, Differentiable) or _is_plain_product(own)):
            continue
        is_sparse = _is_sparse(other, own.shape) and step is not operator.truediv
        if is_sparse and isinstance(own, HeldScores):
            scores = own
        elif is_sparse and step is operator.mul and isinstance(product := unformed(own), OuterProduct):
            scores = HeldScores((), (product,), False)
        elif _is_plain_product(own) and (is_sparse or (step in (operator.mul, operator.truediv) and _is_scale(other))):
            scores = HeldScores((), (_held(own),), own._term.kind == Kind.sparse)
        else:
            continue
        return -scores + other if step is operator.sub and own is right else step(scores, other)
    return None
