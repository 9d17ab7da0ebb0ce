"""Runs one of Lacuna's functions as a step of PyTorch's graph, with plain arrays in place of the tensors."""

from __future__ import annotations

import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lacuna import _autocast, _bodies, _carrying, _core, _errors, _inputs, _pending, _terms, _torch_steps, _torch_values
from lacuna._core import Kind, Tape, Term
from lacuna._dense import DenseExpression
from lacuna._expression import Expression
from lacuna._operands import sparse_operand
from lacuna._sparse_blocks import SparseBlocks, has_csr_order
from lacuna._torch_products import OuterProduct, matrix_product
from lacuna._torch_scores import HeldScores, held_scores
from lacuna._torch_steps import Results, Step, Tensors, Terms
from lacuna._torch_values import Differentiable
from lacuna._wrapping import term_of, wrap

_ARITHMETIC = {step.__name__: step for step in (operator.add, operator.sub, operator.mul, operator.truediv)}
_ARITHMETIC |= {"subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    return type(value)([_mapped(item, change) for item in value]) if type(value) in (list, tuple) else change(value)


def _carries(value: Any) -> bool:
    """Also under no_grad(), so that a model's results have the same types in training and in evaluation."""
    if isinstance(value, torch.Tensor):
        return value.requires_grad or _carrying.has_gradient(value)
    return _carrying.holds_tensors(value)


def _any_carries(arguments: Any) -> bool:
    if isinstance(arguments, dict):
        return any(map(_any_carries, arguments.values()))
    return any(map(_any_carries, arguments)) if type(arguments) in (list, tuple) else _carries(arguments)


def _is_product(function: Callable[..., Any]) -> bool:
    return function is operator.matmul or function.__name__ == "_product"


@functools.cache
def _own_type(dtype: torch.dtype) -> Any:
    return getattr(torch, _inputs.scalar_type(dtype).name)


@dataclasses.dataclass
class _Slot:
    """Stands for a tensor or a Differentiable, among the arguments or the results."""

    number: int
    shape: tuple[int, ...]
    pattern: Term | None = None
    is_tensor: bool = False


@dataclasses.dataclass
class _Factors:
    left: _Slot
    right: _Slot


@dataclasses.dataclass
class _Holder:
    """An operator or a block-diagonal matrix, with the arrays that it holds."""

    value: Any
    arrays: list[Term]
    first: int


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self.function, self.tensors, self.known = function, list[torch.Tensor](), dict[int, Term]()
        self.holders: list[Any] = []
        self.arguments = _mapped(arguments, self._taken)
        self.results: Any = None
        self.kinds: list[Any] = []  # Of the results, for each time that it has run.
        self.report: Any = None
        self.kind_of_tuple: Any = tuple

    def _taken(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.layout != torch.strided:
            value = _torch_values.from_sparse(value) if _carries(value) else value
        if isinstance(value, OuterProduct):
            return _Factors(*(self._slot_for(factor, None) for factor in value._tensors))
        if isinstance(value, Differentiable):
            return self._slot_for(value._tensors[0], value._pattern)
        if (
            isinstance(value, torch.Tensor)
            and value.layout == torch.strided
            and (value.is_floating_point() or value.is_complex())
        ):
            return self._slot_for(value, None)
        if isinstance(value, Expression) and value._term.has_operator:
            _carrying.require_current(value._term, value._arrays)
        if isinstance(value, Expression) and value._tensors and not any(value is other for other in self.holders):
            self.holders.append(value)
            for array, tensor in zip(value._arrays, value._tensors, strict=True):
                self._know(array, tensor)
        return value

    def _know(self, array: Term, tensor: torch.Tensor) -> None:
        """Two operators may hold the same array, whose gradient must count once."""
        number = next((known for known, other in self.known.items() if _core.share_memory(array, other)), None)
        if number is None:
            self.known[len(self.tensors)] = array
            self.tensors.append(tensor)
        elif not _carrying.has_gradient(self.tensors[number]):
            self.tensors[number] = tensor

    def _slot_for(self, tensor: torch.Tensor, pattern: Term | None) -> _Slot:
        dtype = _own_type(tensor.dtype)
        typed = tensor if tensor.dtype == dtype else tensor.to(dtype)
        self.tensors.append(typed if tensor.ndim in (1, 2) else typed.reshape(-1))
        return _Slot(len(self.tensors) - 1, tuple(tensor.shape), pattern)

    def compute(self, tape: Tape, terms: list[Term]) -> Terms:
        unguarded: list[Term] = []

        def plain(value: Any) -> Any:
            if isinstance(value, _Factors):
                return wrap(terms[value.left.number]) @ wrap(terms[value.right.number])
            if isinstance(value, _Slot):
                return _plain_for(value, terms[value.number])
            if _inputs.library_of(value) in ("cupy", "torch") and _inputs.is_floating(value):
                value = wrap(term_of(value))
            if isinstance(value, Expression) and value._term.is_exposed:  # No counter tells when that is written.
                unguarded.append(value._term)
                return wrap(_core.detached(value._term), value._is_mask) if tape.followed_arrays(value._term) else value
            return value

        outputs: Terms = []
        args, keywords = _mapped(self.arguments, plain)
        found = self.function(*args, **keywords)
        del args, keywords  # A view of a product would form all of it for as long as that has a name.
        self.report = getattr(found, "report", None) if isinstance(found, tuple) else None
        self.kind_of_tuple = type(found)
        self.results = _mapped(
            tuple(found) if isinstance(found, tuple) else found, lambda value: _noted(value, tape, terms, outputs)
        )
        self.kinds.append(_mapped(self.results, _kind_of))
        for term in unguarded:
            tape.protect(term)
        return outputs

    def finished(self, outputs: Results) -> Any:
        model = self.tensors[0]
        if any(kind != self.kinds[0] for kind in self.kinds):
            raise _errors.ArgumentError(
                "under vmap, a call must give tensors on one pattern, and no mask, operator or plain number"
            )

        def carrying(value: Any) -> Any:
            if isinstance(value, _Holder):
                value.value._arrays, value.value._tensors = value.arrays, list(outputs[value.first :][: len(value.arrays)])
                return value.value
            if not isinstance(value, _Slot) or (tensor := outputs[value.number]) is None:
                return value
            tensor = _torch_steps.fitted(tensor, model.device, value.shape)
            return tensor if value.is_tensor else Differentiable(tensor, value.pattern)

        results = _mapped(self.results, carrying)
        if isinstance(results, tuple) and self.kind_of_tuple is not tuple:
            results = getattr(self.kind_of_tuple, "_make", self.kind_of_tuple)(results)
        if self.report is not None:
            results.report = self.report
        self.results = None
        return results

    def in_batch(self, tensors: Tensors, axes: Sequence[int | None]) -> Results | None:
        """A product or a solve with a vector. Many matrices become SparseBlocks, and many vectors columns."""
        args, keywords = self.arguments
        is_product = _is_product(self.function)
        operands = args[-2:]
        if (
            self.known
            or keywords
            or any(isinstance(own, _Factors) for own in operands)
            or len(operands) < 2
            or not (is_product or self.function.__name__ == "solve")
        ):
            return None
        matrix, vector = (
            own
            if not isinstance(own, _Slot)
            else tensors[own.number]
            if axes[own.number] is None
            else tensors[own.number].movedim(axes[own.number] or 0, 0)
            for own in operands
        )
        slot = operands[0]
        if len(getattr(operands[1], "shape", ())) != 1 or (
            isinstance(slot, _Slot) and (slot.pattern is None or len(slot.shape) > 1)
        ):
            return None
        if isinstance(operands[1], _Slot) and operands[1].pattern is not None:
            return None
        leading = args[:-2]
        if isinstance(slot, _Slot) and axes[slot.number] is not None:
            sides = torch.as_tensor(vector.to_torch() if isinstance(vector, DenseExpression) else vector).expand(len(matrix), -1)
            result = call(self.function, (*leading, Differentiable(matrix, slot.pattern), Differentiable(sides)), {})
        else:
            own = Differentiable(matrix, slot.pattern) if isinstance(slot, _Slot) else matrix
            result = call(self.function, (*leading, own, Differentiable(vector.T)), {}).T
        tensor = result if isinstance(result, torch.Tensor) else result.to_torch()
        self.results, self.report = _Slot(0, tuple(tensor.shape[1:]), is_tensor=not is_product), None
        return (tensor,)


def _kind_of(result: Any) -> object:
    """It is equal for results that differ only in their tensors."""
    if isinstance(result, _Slot):
        return result.shape, result.pattern and result.pattern.pattern_number
    return result if result is None or isinstance(result, (int, str)) else object()


def _plain_for(slot: _Slot, term: Term) -> Any:
    if len(slot.shape) > 2:
        return _inputs.FlatBlocks(slot.shape, wrap(term))
    if slot.shape:
        return _torch_values.around(slot.pattern, term)
    scalar = wrap(_core.first_element(term))
    scalar._is_weak = True  # As in PyTorch.
    return scalar


def _noted(value: Any, tape: Tape, inputs: list[Term], outputs: Terms) -> Any:
    """Adds the arrays behind a result to the outputs."""
    if not isinstance(value, Expression):
        return value
    if value._term.has_operator or value._is_block_diagonal:
        if not value._term.has_operator:
            value._term = _core.snapshot(value._term)
        arrays = tape.followed_arrays(value._term)
        outputs += arrays
        return _Holder(value, arrays, len(outputs) - len(arrays))
    term, is_tensor = _pending.settled(value), value._is_for_caller or value._term.kind == Kind.scalar
    if value._is_mask:
        return value
    pattern = term if term.kind in (Kind.sparse, Kind.sparse_blocks) else None
    array = _core.scalar_as_vector(term) if term.kind == Kind.scalar else _core.values(term) if pattern else term
    shape = value.shape if not pattern else (*value.shape[:-2], term.entries)
    if not array.is_packed or any(_core.share_memory(array, other) for other in inputs):
        array = _terms.evaluated(array)
    outputs.append(array)
    return _Slot(len(outputs) - 1, shape, pattern, is_tensor)


def _shared(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Giving a pattern its values needs no step, and nor does a product that may never be formed."""
    if _is_product(function):
        return matrix_product(args[-2:], lambda *factors: _stepped(function, (*args[:-2], *factors), {}))
    if function.__name__ in ("tril", "triu") and args and isinstance(args[0], HeldScores):
        return args[0]._then(lambda scores, _: function(scores, *args[1:], **keywords), None, can_wait=True)
    step = _ARITHMETIC.get(args[0] if function.__name__ == "elementwise" else function.__name__)
    if step and len(args) >= 2:
        return held_scores(step, *args[-2:])
    if function.__name__ not in ("with_values", "sparse_blocks") or len(args) != 2:
        return None
    model, values = args[0], args[1].to_torch() if isinstance(args[1], Differentiable) else args[1]
    is_plain = isinstance(model, (Expression, Differentiable)) or (_inputs.is_sparse(model) and has_csr_order(model))
    if not (is_plain and isinstance(values, torch.Tensor) and _carries(values)):
        return None
    if isinstance(model, Differentiable):
        return _torch_values.with_values(model._pattern, values) if model._pattern else None
    whole = term_of(model) if isinstance(model, SparseBlocks) else sparse_operand(model.detach() if _carries(model) else model)
    return _torch_values.with_values(_core.frozen_pattern(_terms.stored(whole)), values)


def _call(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return _autocast.called(function, args, lambda own: _carrying_call(function, own, keywords))


def _carrying_call(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if _core.is_differentiating():  # Only a user's operator can bring such a value here.
        return function(*(value._plain() if isinstance(value, Differentiable) else value for value in args), **keywords)
    if isinstance(guess := keywords.get("guess"), (torch.Tensor, Differentiable)):  # No answer depends on it.
        keywords = keywords | {"guess": guess.detach()}
    if not _any_carries((args, keywords)):
        return function(*args, **keywords)
    if _bodies.running.call is not None:
        raise _errors.OperandError("iterate() and explain() carry no gradient; write a plain loop, or pass the tensors' detach()")
    shared = _shared(function, args, keywords)
    return _stepped(function, args, keywords) if shared is None else shared


def _stepped(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    own = _Call(function, (args, keywords))
    tensors = own.tensors
    outputs = _torch_steps.applied(Step(own.compute, own.known, own.in_batch), tensors)
    results = own.finished(outputs)
    own.tensors, own.holders = [], []  # The graph holds this call, so it mustn't hold the graph.
    return results


_uncompiled: list[Callable[..., Any]] = []


def call(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """torch.compile must leave it alone, but loading the compiler to say so takes a second."""
    if not _uncompiled and "torch._dynamo" in sys.modules:
        _uncompiled.append(torch.compiler.disable(_call))
    return (_uncompiled[0] if _uncompiled else _call)(function, args, keywords)


def constructed(kind: Any, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Nothing if no argument carries a gradient."""

    def construct(*own: Any, **named: Any) -> Any:
        return kind(*own, **named)

    construct.__name__ = name
    return call(construct, args, keywords) if _any_carries((args, keywords)) and not _core.is_differentiating() else None
