"""How terms become Lacuna's objects, and how any object becomes a term."""

from __future__ import annotations

import numbers
import weakref
from typing import Any

import numpy as np

from lacuna import _bodies, _core, _inputs, _outputs, _pending, _terms, _views
from lacuna._carrying import require_gradients
from lacuna._core import Kind, Term
from lacuna._streams import ordered

# The containers derive from Expression, so their own modules enter them here, by whether they are stored, and their kind.
# Operators come under None.
CLASSES: dict[tuple[bool, Kind] | None, Any] = {}


def wrap(result: Term | complex, is_mask: bool = False, by_columns: bool = False) -> Any:
    """A number stays a number."""
    if not isinstance(result, Term):
        return np.bool_(result) if is_mask else result
    # Nothing tells when another library writes its array, or when an operator's function starts to give other values.
    if not result.has_operator and (result.is_exposed or result.calls_operator) and not result.is_stored:
        result = _views.laid_out(result, by_columns)
    if result.kind == Kind.scalar:
        result = _terms.stored(result)
    kind = CLASSES[None if result.has_operator else (result.is_stored, result.kind)]
    made = _core.Value.__new__(kind)
    _pending.Value.__init__(made)
    made._term, made._is_mask = result, is_mask
    if by_columns and not result.is_stored:
        made._by_columns = by_columns
    note_made(made)
    return made


def note_made(value: _pending.Value) -> None:
    if call := _bodies.recorded_call():
        value._call = call
        call.made.append(weakref.ref(value))


def term_of(value: Any) -> Term:
    if isinstance(value, _pending.Value):
        if value._tensors or value._term.has_operator:
            require_gradients(value)
        return _pending.operand(value)
    if isinstance(value, (float, int, numbers.Complex)):  # The first two are quicker to test for.
        return _core.number(complex(value))
    if hasattr(value, "_tensors"):
        return term_of(value._plain())
    if _inputs.is_sparse(value):
        return _inputs.sparse_term(value, may_share=True)
    if is_foreign_operator(value):
        return foreign_operator(value, value.dtype)
    return _inputs.dense_term(value)


def like(model: Any, array: Term) -> Any:
    """A new array as the same kind as the model, and on its device."""
    if _core.is_differentiating():
        made = wrap(array)
        made._is_for_caller = True
        return made
    library = _inputs.library_of(model)
    if library == "lacuna":
        return wrap(array)
    if library == "torch":
        return _outputs.to_torch(array).to(model.device)
    return _outputs.to_cupy(array) if library == "cupy" else _outputs.to_numpy(array)


def function_operator(shape: tuple[int, ...], dtype: _core.DType, multiply: Any, multiply_adjoint: Any, model: Any) -> Term:
    """The functions get and give the model's kind of array."""

    def writing(function: Any) -> Any:
        def write(operand: Term, result: Term) -> None:
            with ordered():
                wrap(result)[:] = function(like(model, _core.evaluate(operand)))

        return write

    return _core.linear_operator(
        shape[0],
        shape[1],
        _inputs.arithmetic_type(dtype),
        writing(multiply),
        writing(multiply_adjoint) if multiply_adjoint else None,
    )


def is_foreign_operator(value: Any) -> bool:
    """Whether it is a LinearOperator of SciPy or CuPy."""
    return hasattr(value, "matvec") and not hasattr(value, "_tensors")


def foreign_operator(given: Any, dtype: Any) -> Term:
    return function_operator(given.shape, _inputs.scalar_type(dtype), given.matvec, getattr(given, "rmatvec", None), given)
