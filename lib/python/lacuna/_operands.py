"""What a function needs its argument to be."""

from typing import Any

from lacuna import _core, _errors
from lacuna._core import Kind, Term
from lacuna._expression import term_of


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
    if term.kind not in (Kind.matrix, Kind.sparse):
        raise _errors.ShapeError("this needs a matrix, with two dimensions")
    return term


def sparse_operand(value: Any) -> Term:
    term = matrix_operand(value)
    return term if term.kind == Kind.sparse else _core.prune(term, 0)
