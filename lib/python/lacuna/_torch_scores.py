"""Holds back the first steps of the attention statement when they carry gradients, so that all of it is one step."""

from __future__ import annotations

import copy
import functools
from typing import Any

import numpy as np

from lacuna import _attention, _carrying, _core
from lacuna._core import Kind, Term
from lacuna._expression import Expression
from lacuna._torch_values import Differentiable, OuterProduct
from lacuna._wrapping import term_of, wrap


def _scores(mask: Any, product: Any, scale: float) -> Any:
    return mask * product if scale == 1 else mask * product * scale


def _weights(mask: Any, product: Any, scale: float) -> Any:
    return _attention.softmax_now(_scores(mask, product, scale))


def attended(mask: Any, product: Any, scale: float, values: Any) -> Any:
    return _weights(mask, product, scale) @ values


class SampledScores(Differentiable):
    """scale * mask * product, or its softmax. It is computed when anything but those steps or a product needs it."""

    def __init__(self, mask: Expression, product: OuterProduct) -> None:
        self._mask, self._product, self._scale, self._is_softmax = mask, product, 1.0, False

    @functools.cached_property
    def _computed(self) -> Differentiable:
        return _carrying.differentiable(_weights if self._is_softmax else _scores)(self._mask, self._product, self._scale)

    @property
    def _tensors(self) -> Any:  # type: ignore[override]
        return self._computed._tensors

    @property
    def _pattern(self) -> Term | None:  # type: ignore[override]
        return self._computed._pattern

    @property
    def shape(self) -> tuple[int, ...]:
        return self._product.shape

    def _changed(self, scale: float, is_softmax: bool) -> SampledScores:
        other = SampledScores(self._mask, self._product)
        other._scale, other._is_softmax = float(scale), is_softmax
        return other

    def _softmax(self) -> Any:
        return _attention.softmax_now(self._computed) if self._is_softmax else self._changed(self._scale, True)

    def _takes(self, number: Any) -> bool:
        return isinstance(number, (int, float, np.floating)) and number != 0 and self._scale == 1 and not self._is_softmax

    def __mul__(self, other: Any) -> Any:
        return self._changed(other, False) if self._takes(other) else self._computed * other  # type: ignore[operator]

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self._changed(1 / other, False) if self._takes(other) else self._computed / other  # type: ignore[operator]

    def __matmul__(self, values: Any) -> Any:
        if not self._is_softmax:
            return self._computed @ values  # type: ignore[operator]
        return _carrying.differentiable(attended)(self._mask, self._product, self._scale, values)

    def __deepcopy__(self, memo: dict[int, Any]) -> Differentiable:
        return copy.deepcopy(self._computed, memo)


def sampled_scores(*factors: Any) -> SampledScores | None:
    """Nothing unless one is a thin product, and the other a sparse matrix of its shape without a gradient."""
    mask, product = factors if isinstance(factors[-1], OuterProduct) else factors[::-1]
    if not (isinstance(product, OuterProduct) and isinstance(mask, Expression)):
        return None
    if mask._term.kind != Kind.sparse or mask._term.has_operator or mask._tensors or mask.shape != product.shape:
        return None
    term = term_of(mask)
    # An expression keeps its value when its container is written.
    return SampledScores(wrap(_core.cast(term, term.stored_type), mask._is_mask) if term.is_stored else mask, product)
