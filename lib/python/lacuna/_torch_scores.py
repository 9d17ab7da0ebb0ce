"""Holds back the first steps of the attention statement when they carry gradients, so that all of it is one step."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

from lacuna import _attention, _carrying, _core
from lacuna._core import Kind, Term
from lacuna._expression import Expression
from lacuna._torch_products import MOST_STEPS, OuterProduct, is_real_number, unformed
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
    """An expression keeps its value when its container is written."""
    if isinstance(value, Expression) and (term := term_of(value)).is_stored:
        return wrap(_core.cast(term, term.stored_type), value._is_mask)
    return value


def _is_sparse(value: Any, shape: tuple[int, ...]) -> bool:
    if isinstance(value, Expression):
        return value._term.kind == Kind.sparse and not (value._term.has_operator or value._tensors) and value.shape == shape
    has_pattern = isinstance(value, SampledScores) or (isinstance(value, Differentiable) and value._pattern is not None)
    return has_pattern and value.shape == shape


class SampledScores(Differentiable):
    """mask * product, then scalings, sums and a softmax. It is computed when anything but those or a product needs it."""

    def __init__(self, steps: Steps, operands: tuple[Any, ...], shape: tuple[int, ...]) -> None:
        self._steps, self._operands, self._shape = steps, operands, shape

    @functools.cached_property
    def _computed(self) -> Differentiable:
        return _carrying.differentiable(_evaluated)(self._steps, *self._operands)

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
        if not can_wait or len(self._steps) >= MOST_STEPS or _softmax in self._steps:
            return step(self._computed, operand._computed if isinstance(operand, SampledScores) else operand)
        return SampledScores((*self._steps, step), (*self._operands, _held(operand)), self._shape)

    def _softmax(self) -> Any:
        return self._then(_softmax, None, True)

    def __mul__(self, other: Any) -> Any:
        return self._then(operator.mul, other, is_real_number(other) or _is_sparse(other, self._shape))

    def __truediv__(self, other: Any) -> Any:
        return self._then(operator.truediv, other, is_real_number(other))

    def __add__(self, other: Any) -> Any:
        return self._then(operator.add, other, _is_sparse(other, self._shape))

    def __sub__(self, other: Any) -> Any:
        return self._then(operator.sub, other, _is_sparse(other, self._shape))

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        return self * -1

    __rmul__, __radd__ = __mul__, __add__

    def __matmul__(self, values: Any) -> Any:
        if _softmax not in self._steps:
            return self._computed @ values
        return _carrying.differentiable(attended)(self._steps, *self._operands, values)

    def __deepcopy__(self, memo: dict[int, Any]) -> Differentiable:
        return copy.deepcopy(self._computed, memo)


def sampled_scores(step: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Nothing unless a sparse matrix multiplies a product, or is combined with scores that are held back."""
    if isinstance(right, SampledScores) and _is_sparse(left, right.shape):
        return -right + left if step is operator.sub else step(right, left)
    for mask, other in (left, right), (right, left):
        is_masked = step is operator.mul and isinstance(other, Differentiable) and _is_sparse(mask, other.shape)
        if is_masked and isinstance(product := unformed(other), OuterProduct):
            return SampledScores((step,), (_held(mask), product), product.shape)
    return None
