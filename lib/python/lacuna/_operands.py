"""What a function needs its argument to be."""

from typing import Any

from lacuna import _core, _errors, _inputs
from lacuna._core import Kind, Term
from lacuna._wrapping import term_of, wrap


def counted(value: Any) -> Any:
    """A mask is held as float32, but NumPy and SciPy compute with it as float64."""
    return wrap(_core.cast(term_of(value), _core.DType.float64)) if _inputs.is_boolean(value) else value


def array_operand(value: Any) -> Term:
    term = term_of(value)
    if term.kind in (Kind.number, Kind.scalar):
        raise _errors.OperandError("this needs an array, not a number")
    return term


def dense_operand(value: Any) -> Term:
    term = term_of(value)
    if term.kind not in (Kind.vector, Kind.matrix):
        raise _errors.OperandError(f"this needs a vector or a dense matrix, not a {type(value).__name__}")
    return term


def matrix_operand(value: Any) -> Term:
    term = term_of(value)
    if term.kind == Kind.sparse_blocks:
        raise _errors.OperandError("this needs one matrix; use blockdiag() of the SparseBlocks, or one member")
    if term.kind not in (Kind.matrix, Kind.sparse):
        raise _errors.ShapeError("this needs a matrix, with two dimensions")
    return term


def sparse_operand(value: Any) -> Term:
    term = matrix_operand(value)
    return term if term.kind == Kind.sparse else _core.prune(term, 0)
