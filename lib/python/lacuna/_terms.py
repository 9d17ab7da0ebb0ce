"""Python's rules for products and broadcasting, on terms."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lacuna import _bodies, _core, _errors
from lacuna._core import Kind, Term
from lacuna._outputs import shape_of, to_numpy
from lacuna._streams import ordered

SCALAR_TYPES = {dtype: np.dtype(dtype.name).type for dtype in _core.DType}


def evaluated(term: Term) -> Term:
    with ordered():
        return _core.evaluate(term)


def stored(term: Term) -> Term:
    return term if term.is_stored else evaluated(term)


def densified(matrix: Term) -> Term:
    with ordered():
        return _core.densify(matrix)


def applied(name: str, *operands: Term) -> Term:
    result = _core.apply(name, operands)
    if result.has_operator and result.has_sources:  # It can't be computed before they are written, so it gets copies.
        with ordered():
            return _core.apply(name, [_core.snapshot(term) if term.has_sources else term for term in operands])
    return result


def nonzero(term: Term) -> Term:
    return applied("not_equal", term, _core.number(0))


def reduced(name: str, term: Term) -> Any:
    """NumPy's scalar, since a Python float would take the precision of whatever it meets next."""
    with ordered():
        value = _core.reduce(name, term)
    scalar = SCALAR_TYPES[term.stored_type]
    if not is_complex(term):
        return scalar(value.real)
    return scalar(value) if name == "sum" else scalar(value.real).real


def total(name: str, term: Term) -> Any:
    """The same, but in a loop's body, or for a gradient, it is a term that stays on the device."""
    if _bodies.running.call is None and not _core.is_differentiating():
        return reduced(name, term)
    with ordered():
        return _core.total(name, term)


def is_single(term: Term) -> bool:
    """Whether it is one number, on the host or the device."""
    return term.kind in (Kind.number, Kind.scalar)


def only_element(term: Term) -> Any:
    """A sum would lose the sign of a zero."""
    if _core.is_differentiating():
        return total("sum", term)
    return reduced("sum", term) if term.kind == Kind.sparse else to_numpy(stored(term)).flat[0]


def is_complex(term: Term) -> bool:
    return _core.is_complex(term.dtype)


def is_double(term: Term) -> bool:
    return _core.widened(term.dtype) == term.dtype


def common_type(*terms: Term) -> _core.DType:
    return functools.reduce(_core.promote, (term.dtype for term in terms))


def rounded(term: Term) -> Term:
    """What storing a pending value of 16 bits would leave of it, which is what a test must see."""
    return _core.cast(term, term.stored_type) if _core.is_half(term.stored_type) and not term.is_stored else term


def transposed(term: Term) -> Term:
    return term if term.kind == Kind.vector else applied("transpose", term)


def as_vector(term: Term) -> Term:
    """The elements of a matrix with one row or one column."""
    if term.kind != Kind.sparse:
        return term if term.kind == Kind.vector else applied("flatten", term)
    return applied("row_sums", term if term.cols == 1 else transposed(term))


def stretched(term: Term, shape: Sequence[int]) -> Term:
    """The term, repeated to this shape as NumPy would."""
    own = shape_of(term)
    if is_single(term) or own == tuple(shape):
        return term
    if term.kind != Kind.sparse and len(own) <= len(shape):
        if term.rows * term.cols == 1:
            return element if isinstance(element := only_element(term), Term) else _core.number(complex(element))
        # Either would make the whole result be computed at once, or the vector again for each product with it.
        term = term if term.is_stored and not term.is_exposed else evaluated(term)
        if len(shape) == 2 and own in ((shape[1],), (1, shape[1])):
            return _core.apply_with("repeat_rows", as_vector(term), shape[0])
        if len(shape) == 2 and own == (shape[0], 1):
            return transposed(_core.apply_with("repeat_rows", as_vector(term), shape[1]))
    advice = "; a sparse matrix isn't repeated, so call its to_dense()" if term.kind == Kind.sparse and 1 in own else ""
    raise _errors.ShapeError(f"an operand of shape {own} can't be broadcast to {tuple(shape)}{advice}")


def _scaled_rows_or_columns(name: str, matrix: Term, factors: Term) -> Term | None:
    """A sparse matrix times a row or a column, without repeating that to the matrix's size."""
    by_columns = shape_of(factors) in ((matrix.cols,), (1, matrix.cols))
    if factors.kind not in (Kind.vector, Kind.matrix) or not (by_columns or shape_of(factors) == (matrix.rows, 1)):
        return None
    scales = applied("diagonal_matrix", as_vector(factors))
    # A reciprocal would round twice, and may overflow. An operator has no entries to divide, though.
    if name == "divide" and matrix.has_operator:
        name, scales = "multiply", applied("diagonal_matrix", applied("divide", _core.number(1), as_vector(factors)))
    entries = matrix if name == "multiply" else applied("spones", matrix)
    scaled = applied("product", entries, scales) if by_columns else applied("product", scales, entries)
    return scaled if name == "multiply" else applied("divide", matrix, scaled)


def _above_branch_cut(term: Term) -> Term:
    """Turns an imaginary part of -0 into 0. Fused kernels don't give zeros NumPy's signs, so those mustn't choose the branch."""
    if term.kind == Kind.number:
        return term
    zero = _core.number(0)
    return applied("add", term, applied("multiply", zero, applied("spones", term)) if term.kind == Kind.sparse else zero)


def power(base: Term, exponent: complex) -> Term | None:
    """The powers that NumPy doesn't leave to pow(), which would give a real number's square an imaginary part."""
    if exponent == 0.5:
        return elementwise("sqrt", base)
    count = abs(exponent.real)
    if (
        not is_complex(base)
        or exponent.imag != 0
        or count not in range(1, 100)
        or (exponent.real < 0 and base.kind == Kind.sparse)
    ):
        return None
    result = _core.cast(base, base.dtype)
    for bit in f"{int(count):b}"[1:]:
        result = applied("multiply", result, result)
        result = applied("multiply", result, base) if bit == "1" else result
    return result if exponent.real > 0 else applied("divide", _core.number(1), result)


def elementwise(name: str, *operands: Term) -> Term:
    if name in ("sqrt", "log", "pow") and is_complex(operands[0]):
        operands = (_above_branch_cut(operands[0]), *operands[1:])
    arrays = {(term.kind, term.rows, term.cols) for term in operands if not is_single(term)}
    if len(arrays) == 1 or (not arrays and any(term.kind == Kind.scalar for term in operands)):
        return applied(name, *operands)
    if name == "multiply" and operands[1].kind == Kind.sparse:
        operands = operands[::-1]
    if (
        name in ("multiply", "divide")
        and operands[0].kind == Kind.sparse
        and (scaled := _scaled_rows_or_columns(name, *operands))
    ):
        return scaled
    shapes = [shape_of(term) for term in operands if not is_single(term)]
    if not shapes:
        raise _errors.OperandError(f"{name} needs an array among its operands")
    shape = [
        next((own[axis] for own in shapes if len(own) >= -axis and own[axis] != 1), 1)
        for axis in range(-max(map(len, shapes)), 0)
    ]
    return applied(name, *(stretched(term, shape) for term in operands))


def _copied_if_exposed(term: Term) -> Term:
    """The copy of a transposed array keeps its order in memory."""
    if not term.is_exposed:
        return term
    by_columns = term.is_stored and abs(term.strides[0]) < abs(term.strides[1])
    return transposed(evaluated(transposed(term))) if by_columns else evaluated(term)


def product(left: Term, right: Term) -> Any:
    if is_single(left) or is_single(right):
        raise _errors.OperandError("@ takes two arrays; scale by a number with *")
    if left.kind == right.kind == Kind.vector:
        return total("sum", applied("multiply", left, right))
    is_thin = left.kind == right.kind == Kind.matrix and left.rows * right.cols > 4 * left.cols * (left.rows + right.cols)
    # Another library's memory would have it formed at once, and rounded, though a sparse matrix may only sample it.
    if is_thin or (left.kind == right.kind == Kind.matrix and _core.is_half(left.stored_type)):
        left, right = (_copied_if_exposed(factor) for factor in (left, right))
    return applied("product", transposed(right), left) if left.kind == Kind.vector else applied("product", left, right)
