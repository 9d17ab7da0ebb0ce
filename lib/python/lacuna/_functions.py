"""Element-wise functions and norms. All are lazy, but for eval() and those that give a number."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast, overload

import numpy as np

from lacuna import _core, _errors, _inputs, _promotion, _terms
from lacuna._carrying import differentiable
from lacuna._expression import elementwise
from lacuna._operands import array_operand
from lacuna._streams import reclaim
from lacuna._wrapping import wrap

if TYPE_CHECKING:
    from lacuna._containers import Array, SparseMatrix
    from lacuna._dense import DenseExpression
    from lacuna._expression import Expression
    from lacuna._sparse import SparseExpression
    from lacuna._types import ArrayLike, Axis, Number, Operand, SparseLike

_IN_NUMPY = {"clamp": "clip", "arg": "angle", "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"}


class OfOne(Protocol):
    """A function of each element."""

    @overload
    def __call__(self, x: SparseLike) -> SparseExpression: ...
    @overload
    def __call__(self, x: ArrayLike) -> DenseExpression: ...


class OfTwo(Protocol):
    """A function of the elements at each position."""

    @overload
    def __call__(self, a: SparseLike, b: SparseLike | complex) -> SparseExpression: ...
    @overload
    def __call__(self, a: ArrayLike, b: Operand) -> DenseExpression: ...


@overload
def eval(expression: SparseLike) -> SparseMatrix: ...
@overload
def eval(expression: ArrayLike) -> Array: ...
@differentiable
def eval(expression: Operand) -> SparseMatrix | Array:
    """Computes the expression now, into a new Array or SparseMatrix."""
    return wrap(_terms.evaluated(array_operand(expression)), _inputs.is_boolean(expression))


def _function(name: str, *operands: Any) -> Any:
    """Numbers alone give NumPy's result, so that a loop's body also works outside iterate()."""
    if all(isinstance(value, (numbers.Number, np.generic)) for value in operands):
        return np.float64(math.erf(*operands)) if name == "erf" else getattr(np, _IN_NUMPY.get(name, name))(*operands)[()]
    return elementwise(name, *operands)


def _each_element(name: str, meaning: str) -> OfOne:
    def function(x: Operand) -> Expression:
        return _function(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning}, element by element."
    return cast("OfOne", function)


def _each_pair(name: str, meaning: str) -> OfTwo:
    def function(a: Operand, b: Operand) -> Expression:
        return _function(name, a, b)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning}, element by element."
    return cast("OfTwo", function)


sqrt = _each_element("sqrt", "The square root")
exp = _each_element("exp", "The exponential")
log = _each_element("log", "The natural logarithm")
sin = _each_element("sin", "The sine")
cos = _each_element("cos", "The cosine")
tan = _each_element("tan", "The tangent")
tanh = _each_element("tanh", "The hyperbolic tangent")
asin = _each_element("asin", "The inverse sine")
acos = _each_element("acos", "The inverse cosine")
atan = _each_element("atan", "The inverse tangent")
log1p = _each_element("log1p", "log(1 + x), with all its digits for a small x")
expm1 = _each_element("expm1", "exp(x) - 1, with all its digits for a small x")
erf = _each_element("erf", "The error function")
arg = _each_element("arg", "A complex number's angle")
sign = _each_element("sign", "-1, 0 or 1, or z / abs(z) for a complex number")
floor = _each_element("floor", "The next whole number downwards")
ceil = _each_element("ceil", "The next whole number upwards")
isnan = _each_element("isnan", "Whether it is NaN")
isfinite = _each_element("isfinite", "Whether it is neither NaN nor infinite")
maximum = _each_pair("maximum", "The larger of the two")
minimum = _each_pair("minimum", "The smaller of the two")
mod = _each_pair("mod", "The remainder of a / b, with the sign of b")
atan2 = _each_pair("atan2", "The angle of the point (b, a)")


@overload
def clip(x: SparseLike, low: float | None, high: float | None) -> SparseExpression: ...
@overload
def clip(x: ArrayLike, low: ArrayLike | None, high: ArrayLike | None) -> DenseExpression: ...
@differentiable
def clip(x: Operand, low: ArrayLike | None, high: ArrayLike | None) -> Expression:
    """Each element, moved into the range from low to high. Either end may be open."""
    if low is None or high is None:
        raised: Any = x if low is None else _function("maximum", x, low)
        return +raised if high is None else _function("minimum", raised, high)
    return _function("clamp", x, low, high)


@overload
def where(condition: SparseLike, a: Operand, b: SparseLike | complex) -> SparseExpression: ...
@overload
def where(condition: ArrayLike, a: Operand, b: Operand) -> DenseExpression: ...
@differentiable
def where(condition: Operand, a: Operand, b: Operand) -> Expression:
    """The elements of a where the condition holds, and those of b elsewhere."""
    return _function("where", condition, a, b)


@differentiable
def vdot(a: Operand, b: Operand) -> Number:
    """The sum of conj(a) * b over all elements."""
    (left, right), is_mask = _promotion.promoted("product", (a, b), [array_operand(a), array_operand(b)])
    return wrap(_terms.total("sum", _terms.applied("multiply", _terms.applied("conj", left), right)), is_mask)


@overload
def norm(x: Operand, ord: float | Literal["fro"] | None = None) -> Number: ...
@overload
def norm(x: Operand, ord: float | Literal["fro"] | None = None, axis: Axis = None, keepdims: bool = False) -> DenseExpression: ...
@differentiable
def norm(
    x: Operand, ord: float | Literal["fro"] | None = None, axis: Axis = None, keepdims: bool = False
) -> Number | DenseExpression:
    """The 2-norm of a vector or the Frobenius norm of a matrix, or with `ord` of 1 or inf that norm.

    With an axis, it gives the norm of each row or column.
    """
    term = _core.cast(array_operand(x), _core.DType.float64) if _inputs.is_boolean(x) else array_operand(x)
    if ord is None and axis is None and not keepdims:
        return wrap(_terms.total("norm", term))
    values = wrap(term)
    is_of_vectors = values.ndim == 1 or values._axis(axis) is not None
    if ord is None or ord == (2 if is_of_vectors else "fro"):
        return values._reduced("norm", axis, keepdims)
    if ord not in (1, math.inf):
        raise _errors.ArgumentError(f'ord must be None, 1 or inf, or 2 for a vector, or "fro" for a matrix, not {ord!r}')
    sizes = abs(values)
    if term.rows * term.cols == 0 or (is_of_vectors and ord == 1):
        return sizes.sum(axis, keepdims=keepdims)
    if is_of_vectors:
        return sizes.max(axis, keepdims=keepdims)
    down, across = axis if isinstance(axis, tuple) else (0, 1)
    return sizes.sum(down if ord == 1 else across, keepdims=keepdims).max(keepdims=keepdims)


def device() -> str:
    """The name of what Lacuna works on: the first GPU that CUDA shows, or else the CPU."""
    return _core.device_name()


def synchronize() -> None:
    """Waits until the device has finished all of Lacuna's work."""
    _core.synchronize()


def release_memory() -> None:
    """Drops every cache that can be rebuilt, and gives back the GPU memory that no container uses."""
    reclaim()
    _core.release_memory()
