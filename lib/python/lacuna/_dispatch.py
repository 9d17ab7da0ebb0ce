"""NumPy's operators with one of Lacuna's arrays on the right, which NumPy turns into calls of its ufuncs."""

from typing import Any

import numpy as np

from lacuna import _errors
from lacuna._core import Kind
from lacuna._pending import Value

# The right operand's method that stands for each operator.
REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
}


def _apply(own: Any, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
    """`a + x` gives Lacuna's expression, and `a += x` writes NumPy's array. A Scalar stands in for a number. Any other use is refused."""
    if (
        method == "__call__"
        and not options
        and own._term.kind == Kind.scalar
        and (made := own._ufunc(ufunc, operands)) is not None
    ):
        return made
    if method != "__call__" or len(operands) != 2 or isinstance(operands[0], Value) or operands[1] is not own:
        return NotImplemented
    left = operands[0]
    if not options:
        return getattr(own, REFLECTED[ufunc])(left) if ufunc in REFLECTED else NotImplemented
    (target,) = options.get("out", (None,))
    if not isinstance(target, np.ndarray):
        return NotImplemented
    is_sparse = own._term.kind == Kind.sparse
    if ufunc is np.matmul and (is_sparse or own._term.has_operator):
        product = (left @ own).to_numpy()
        if product.shape != target.shape:
            raise _errors.ShapeError(f"a result of shape {product.shape} doesn't fit in place of {target.shape}")
        np.copyto(target, product)
        return target
    if own._term.has_operator:
        return NotImplemented
    return ufunc(left, (own.to_dense() if is_sparse else own).to_numpy(), **options)


class UfuncOverride:
    """An `__array_ufunc__` that is a function on the class, and None on an instance.

    NumPy reads it from the class, and would refuse `a += x` for None. CuPy and masked arrays read it from the instance,
    and leave an operation to the reflected operator only for None.
    """

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return _apply if instance is None else None
