"""Functions of expressions. All are lazy, but for eval() and those that give a number."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from lacuna import _core, _errors, _inputs, _promotion, _terms
from lacuna._core import Kind
from lacuna._expression import elementwise, term_of, wrap
from lacuna._inputs import exact_type
from lacuna._operands import dense_operand, matrix_operand
from lacuna._streams import reclaim


def _array_term(value: Any) -> _core.Term:
    term = term_of(value)
    if _terms.is_single(term):
        raise _errors.OperandError("this needs an array, not a number")
    return term


def eval(expression: Any) -> Any:
    """Computes the expression now, into a new Array or SparseMatrix."""
    return wrap(_terms.evaluated(_array_term(expression)), _inputs.is_boolean(expression))


def _function(name: str, *operands: Any) -> Any:
    """Numbers alone give NumPy's result, so that a loop's body also works outside iterate()."""
    if all(isinstance(value, (numbers.Number, np.generic)) for value in operands):
        return getattr(np, "clip" if name == "clamp" else name)(*operands)[()]
    return elementwise(name, *operands)


def _each_element(name: str, meaning: str) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        return _function(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning}, element by element."
    return function


sqrt = _each_element("sqrt", "The square root")
exp = _each_element("exp", "The exponential")
log = _each_element("log", "The natural logarithm")
sin = _each_element("sin", "The sine")
cos = _each_element("cos", "The cosine")
tan = _each_element("tan", "The tangent")
tanh = _each_element("tanh", "The hyperbolic tangent")
sign = _each_element("sign", "-1, 0 or 1, or z / abs(z) for a complex number")
floor = _each_element("floor", "The next whole number downwards")
ceil = _each_element("ceil", "The next whole number upwards")
isnan = _each_element("isnan", "Whether it is NaN")
isfinite = _each_element("isfinite", "Whether it is neither NaN nor infinite")


def maximum(a: Any, b: Any) -> Any:
    """The larger of the two, element by element."""
    return _function("maximum", a, b)


def minimum(a: Any, b: Any) -> Any:
    """The smaller of the two, element by element."""
    return _function("minimum", a, b)


def clip(x: Any, low: Any, high: Any) -> Any:
    """Each element, moved into the range from low to high."""
    return _function("clamp", x, low, high)


def where(condition: Any, a: Any, b: Any) -> Any:
    """The elements of a where the condition holds, and those of b elsewhere."""
    return _function("where", condition, a, b)


def vdot(a: Any, b: Any) -> Any:
    """The sum of conj(a) * b over all elements."""
    (left, right), is_mask = _promotion.promoted("product", (a, b), [_array_term(a), _array_term(b)])
    return wrap(_terms.total("sum", _terms.applied("multiply", _terms.applied("conj", left), right)), is_mask)


def norm(x: Any, ord: float | None = None) -> Any:
    """The 2-norm of a vector or the Frobenius norm of a matrix, or with `ord` of 1 or inf that norm."""
    term = _core.cast(_array_term(x), _core.DType.float64) if _inputs.is_boolean(x) else _array_term(x)
    if ord is None or (ord == 2 and term.kind == Kind.vector):
        return wrap(_terms.total("norm", term))
    if ord not in (1, math.inf):
        raise _errors.ArgumentError(f"ord must be None, 1 or inf, or 2 for a vector, not {ord}")
    sizes = abs(wrap(term))
    if term.rows * term.cols == 0:
        return sizes.sum()
    if term.kind == Kind.vector:
        return sizes.sum() if ord == 1 else sizes.max()
    return sizes.sum(axis=0 if ord == 1 else 1).max()


def identity(size: int, dtype: Any = np.float64) -> Any:
    """The sparse identity matrix."""
    return wrap(_core.identity(size, exact_type(dtype)))


def diagonal_matrix(vector: Any, k: int = 0) -> Any:
    """The square sparse matrix that has the vector as diagonal k."""
    return wrap(_core.apply_with("diagonal_matrix", dense_operand(vector), k), _inputs.is_boolean(vector))


def tril(matrix: Any, k: int = 0) -> Any:
    """The elements on and below diagonal k."""
    return wrap(_core.band(matrix_operand(matrix), None, k), _inputs.is_boolean(matrix))


def triu(matrix: Any, k: int = 0) -> Any:
    """The elements on and above diagonal k."""
    return wrap(_core.band(matrix_operand(matrix), k, None), _inputs.is_boolean(matrix))


def kron(a: Any, b: Any) -> Any:
    """The Kronecker product, which is sparse if either operand is."""
    terms, is_mask = _promotion.promoted("kron", (a, b), [_array_term(a), _array_term(b)])
    return wrap(_terms.applied("kron", *terms), is_mask)


def prune(matrix: Any, tolerance: float = 0) -> Any:
    """The sparse matrix of the elements whose magnitude is above the tolerance."""
    return wrap(_core.prune(matrix_operand(matrix), tolerance))


def blockdiag(blocks: Any) -> Any:
    """The sparse matrix with these blocks on its diagonal: an array of shape (count, n, n), or a list of matrices.

    If all are dense and square, solve() and solver() work block by block.
    """
    if getattr(blocks, "ndim", 0) == 3:
        count, size, width = blocks.shape
        if size != width:
            raise _errors.ShapeError(f"the blocks are {size} x {width}, but must be square")
        values, sizes = dense_operand(blocks.reshape(-1)), [size]
        if values.is_exposed or (values.rows > 1 and not values.is_packed):
            values = _terms.evaluated(values)
    else:
        parts = [matrix_operand(block) for block in blocks]
        if not parts:
            return identity(0)
        if any(part.kind == Kind.sparse or part.rows != part.cols for part in parts):
            return wrap(_terms.applied("join_diagonal", *parts))
        count, sizes = len(parts), [part.rows for part in parts]
        values = _terms.evaluated(_core.apply("concat", [_terms.applied("flatten", part) for part in parts]))
    matrix = wrap(_core.block_diagonal(values, sizes, count))
    matrix._is_block_diagonal = True
    return matrix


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
