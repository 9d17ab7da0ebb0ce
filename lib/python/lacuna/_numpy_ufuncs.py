"""The counterparts of NumPy's ufuncs."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lacuna._core import Combine
from lacuna._dispatch import COUNTERPARTS
from lacuna._expression import Expression, elementwise
from lacuna._wrapping import term_of, wrap
from lacuna._writable import Writable


def _operator(forward: str, reflected: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: getattr(a, f"__{forward}__")(b) if isinstance(a, Expression) else getattr(b, f"__{reflected}__")(a)


def _named(name: str) -> Callable[..., Any]:
    return lambda *operands: elementwise(name, *operands)


def _at(combine: Combine, sign: int = 1) -> Callable[[Any, Any, Any], Any]:
    def write(target: Any, key: Any, value: Any) -> Any:
        if not isinstance(target, Writable):
            return NotImplemented
        return target._combine(key, value if sign > 0 else np.negative(value), combine)

    return write


def _reduction(name: str) -> Callable[..., Any]:
    return lambda x, axis=0, *, keepdims=False: getattr(x, name)(axis, keepdims=keepdims)


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return ufunc(wrap(term_of(a))[:, None], b) if np.ndim(a) == np.ndim(b) == 1 else NotImplemented


def _logarithm(base: int, x: Any) -> Any:
    """It is exact for the base's own powers, so that rounding it gives their exponents."""
    quotient = np.log(x) / math.log(base)
    if x.dtype.kind == "c":
        return quotient
    exponent = np.rint(quotient)
    is_near = abs(exponent - quotient) < 1e-3  # Many powers round to the same subnormal number.
    return elementwise("where", (float(base) ** exponent == x) & is_near, exponent, quotient)


def _sinh(x: Any) -> Any:
    """Real ones are halved first, since exp(x) overflows before the result does."""
    if x.dtype.kind == "c":
        return np.expm1(x) / 2 - np.expm1(-x) / 2
    up, down = np.expm1(x / 2), np.expm1(-x / 2)
    return np.multiply((up - down) / 2, up + down) + (up - down)


def _cosh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return np.exp(x) / 2 + np.exp(-x) / 2
    up, down = np.exp(x / 2), np.exp(-x / 2)
    return up / 2 * up + down / 2 * down


_SAME_NAMES = "sqrt exp log sin cos tan tanh sign floor ceil isnan isfinite log1p expm1 hypot maximum minimum"
_ARITHMETIC = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv", np.power: "pow", np.matmul: "matmul"}
_ARITHMETIC |= {
    np.remainder: "mod",
    np.floor_divide: "floordiv",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}

COUNTERPARTS.update({getattr(np, name): _named(name) for name in _SAME_NAMES.split()})
COUNTERPARTS.update({ufunc: _operator(name, "r" + name) for ufunc, name in _ARITHMETIC.items()})
COUNTERPARTS.update({(ufunc, "outer"): functools.partial(_outer, ufunc) for ufunc in (np.add, np.subtract, np.multiply)})
COUNTERPARTS.update(
    {
        np.less: _operator("lt", "gt"),
        np.less_equal: _operator("le", "ge"),
        np.greater: _operator("gt", "lt"),
        np.greater_equal: _operator("ge", "le"),
        np.equal: _operator("eq", "eq"),
        np.not_equal: _operator("ne", "ne"),
        np.logical_and: _named("both"),
        np.logical_or: _named("either"),
        np.logical_xor: lambda a, b: np.not_equal(a, 0) != np.not_equal(b, 0),
        np.logical_not: lambda x: x == 0,
        np.invert: lambda x: ~x,
        np.negative: lambda x: -x,
        np.positive: lambda x: +x,
        np.absolute: _named("abs"),
        np.fabs: _named("abs"),
        np.conjugate: lambda x: elementwise("conj", x),
        np.arcsin: _named("asin"),
        np.arccos: _named("acos"),
        np.arctan: _named("atan"),
        np.arctan2: _named("atan2"),
        np.rint: lambda x: elementwise("round", x) if x.dtype.kind != "c" else NotImplemented,
        np.trunc: lambda x: np.sign(x) * np.floor(abs(x)),
        np.square: lambda x: x * x,
        np.reciprocal: lambda x: 1 / x,
        np.exp2: lambda x: 2**x,
        np.log2: functools.partial(_logarithm, 2),
        np.log10: functools.partial(_logarithm, 10),
        np.sinh: _sinh,
        np.cosh: _cosh,
        np.arctanh: lambda x: (np.log1p(x) - np.log1p(-x)) / 2,
        np.isinf: lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf),
        np.deg2rad: lambda x: x * (math.pi / 180),
        np.radians: lambda x: x * (math.pi / 180),
        np.rad2deg: lambda x: x * (180 / math.pi),
        np.degrees: lambda x: x * (180 / math.pi),
        (np.add, "reduce"): _reduction("sum"),
        (np.maximum, "reduce"): _reduction("max"),
        (np.minimum, "reduce"): _reduction("min"),
        (np.logical_or, "reduce"): _reduction("any"),
        (np.logical_and, "reduce"): _reduction("all"),
        (np.add, "at"): _at(Combine.add),
        (np.subtract, "at"): _at(Combine.add, -1),
        (np.minimum, "at"): _at(Combine.min),
        (np.maximum, "at"): _at(Combine.max),
    }
)
