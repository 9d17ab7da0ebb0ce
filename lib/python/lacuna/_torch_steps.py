"""One node of PyTorch's graph for each of Lacuna's calls. Its backward pass is such a node too, so any order works."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lacuna import _carrying, _core, _errors, _inputs, _outputs, _terms
from lacuna._core import Place, Tape, Term
from lacuna._streams import ordered

Tensors = Sequence[torch.Tensor]
Results = tuple[torch.Tensor | None, ...]
Terms = list[Term | None]


@dataclasses.dataclass
class Step:
    """A computation from arrays to arrays, and what running it has left for the backward pass."""

    compute: Callable[[Tape, list[Term]], Terms]
    known: dict[int, Term] = dataclasses.field(default_factory=dict)  # Inputs whose memory an operator holds.
    in_batch: Callable[[Tensors, Sequence[int | None]], Results | None] | None = None
    earlier: Step | None = None  # The step whose backward pass this is. Its inputs come first, and are on its tape.

    tape: Tape | None = None
    is_followed: Sequence[bool] = ()
    inputs: list[Place | None] = dataclasses.field(default_factory=list)
    outputs: list[Place | None] = dataclasses.field(default_factory=list)
    is_saved: list[bool] = dataclasses.field(default_factory=list)
    end: int = 0


def applied(step: Step, tensors: Tensors) -> Results:
    step.is_followed = [_carrying.has_gradient(tensor) for tensor in tensors]
    if step.earlier and not any(step.is_followed):  # A last backward pass needs no node, which takes long to make.
        return _run(step, tensors)
    results: Results = (_Node if torch._C._are_functorch_transforms_active() else _PlainNode).apply(step, *tensors)
    return results


def fitted(tensor: torch.Tensor, device: torch.device, shape: tuple[int, ...]) -> torch.Tensor:
    tensor = tensor if tensor.device == device else tensor.to(device)
    return tensor if tensor.shape == shape else tensor.reshape(shape)


def _term_for(step: Step, tape: Tape, number: int, tensor: torch.Tensor) -> Term:
    if number in step.known:
        return step.known[number]
    # Nothing writes it during the step, so expressions of it may stay lazy.
    plain = tensor.detach().resolve_conj().resolve_neg().contiguous()
    term = _core.unexposed(_core.dense_from(_inputs.capsule_of(plain)))
    # A tape knows arrays by their addresses, which two tensors may share.
    return _terms.evaluated(term) if tape.followed_arrays(term) else term


def _run(step: Step, tensors: Tensors) -> Results:
    tape = step.tape = step.earlier.tape if step.earlier and step.earlier.tape else Tape()
    _carrying.tapes.add(tape)
    step.inputs = list(step.earlier.inputs) if step.earlier else []
    own = range(len(step.inputs), len(tensors))
    step.inputs += [None] * len(own)
    terms = {}
    for number in sorted(own, key=lambda number: (number not in step.known, not step.is_followed[number])):
        terms[number] = _term_for(step, tape, number, tensors[number])
        step.inputs[number] = tape.follow(terms[number]) if step.is_followed[number] else None

    def compute() -> Terms:
        return step.compute(tape, [terms[number] for number in own])

    # With gradients on, a tensor that a user's operator has captured is refused, and not ignored.
    with ordered(), torch.enable_grad():
        results = compute() if step.earlier and not any(step.is_followed) else tape.record(compute)
    step.outputs = [tape.place(term) if term else None for term in results]
    step.is_saved = [term is not None and tape.saves(term) for term in results]
    step.end = tape.size
    return tuple(term and _outputs.to_torch(term) for term in results)


def _pulled(tape: Tape, steps: tuple[int, int], seeds: Any, inputs: Sequence[Place | None]) -> Terms:
    found = iter(tape.pull(steps, [pair for pair in seeds if pair[0]], [place for place in inputs if place]))
    return [next(found) if place else None for place in inputs]


def _backward_of(step: Step, given: list[int]) -> Step:
    """It takes the step's inputs, and then the gradients of these outputs."""
    if step.tape:
        return Step(
            lambda tape, seeds: _pulled(
                tape, (0, step.end), zip([step.outputs[k] for k in given], seeds, strict=True), step.inputs
            ),
            earlier=step,
        )

    # Under vmap it ran as other steps, so it runs again for each gradient.
    def both_ways(tape: Tape, terms: list[Term]) -> Terms:
        count, first = len(step.is_followed), tape.size
        inputs = [tape.follow(term) for term in terms[:count]]
        outputs = step.compute(tape, terms[:count])
        places = [(term := outputs[k]) and tape.place(term) for k in given]
        return _pulled(tape, (first, tape.size), zip(places, terms[count:], strict=True), inputs)

    if step.earlier:
        raise _errors.ArgumentError(
            "a second derivative inside vmap isn't supported; apply vmap to the function, and differentiate outside it"
        )
    return Step(both_ways, step.known)


def _stacked(each: Sequence[Results]) -> Results:
    return tuple(None if parts[0] is None else torch.stack(parts) for parts in zip(*each, strict=True))


def _for_each_member(pull: Callable[[Tensors], Results], gradients: Tensors) -> Results:
    """is_grads_batched and jacobian(vectorize=True) hide an axis in the gradients, by an older vmap that has no rules."""
    is_batched = [torch._C._functorch.is_legacy_batchedtensor(gradient) for gradient in gradients]
    if not any(is_batched):
        return pull(gradients)
    count = len(torch._remove_batch_dim(gradients[is_batched.index(True)], 1, 0, 0))
    each = [pull(member) for member in zip(*(torch._remove_batch_dim(own, 1, count, 0) for own in gradients), strict=True)]
    return tuple(None if own is None else torch._add_batch_dim(own, 0, 1) for own in _stacked(each))


class _Node(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(step: Step, *tensors: torch.Tensor) -> Results:
        return _run(step, tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: Results) -> None:
        step, *tensors = inputs
        context.step, context.count = step, len(tensors)
        context.set_materialize_grads(False)
        # PyTorch then refuses the backward pass if one of them has been written.
        context.save_for_backward(
            *tensors, *(output for output, is_saved in zip(outputs, step.is_saved, strict=False) if is_saved)
        )

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> Results:
        tensors, step = context.saved_tensors[: context.count], context.step
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            context.step = None  # With the saved values and the solvers' set-ups.
        given = {k: gradient for k, gradient in enumerate(gradients) if gradient is not None}
        found = _for_each_member(lambda own: applied(_backward_of(step, list(given)), [*tensors, *own]), list(given.values()))
        # None would look like no link where the step is flat, as rounding is, or has an empty operand.
        is_zero = all(gradient is None for gradient in found) or any(own.numel() == 0 for own in (*tensors, *given.values()))
        return None, *(
            fitted(gradient, tensor.device, tensor.shape)
            if gradient is not None
            else torch.zeros_like(tensor)
            if is_zero
            else None
            for gradient, tensor in zip(found, tensors, strict=True)
        )

    @staticmethod
    def vmap(
        info: Any, axes: tuple[int | None, ...], step: Step, *tensors: torch.Tensor
    ) -> tuple[Results, tuple[int | None, ...]]:
        if any(axes[1 + number] is not None for number in step.known):
            raise _errors.ArgumentError("vmap doesn't take solvers, operators or dense blocks; use solve() with sparse matrices")
        results = step.in_batch(tensors, axes[1:]) if step.in_batch else None
        if results is None and info.batch_size == 0:
            raise _errors.ArgumentError("vmap needs at least one member for this call")
        if results is None:
            each = [
                applied(
                    Step(step.compute, step.known, earlier=step.earlier),
                    [tensor if axis is None else tensor.select(axis, k) for tensor, axis in zip(tensors, axes[1:], strict=True)],
                )
                for k in range(info.batch_size)
            ]
            results = _stacked(each)
        return results, tuple(None if result is None else 0 for result in results)


class _PlainNode(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The same in the form that torch.func doesn't take, which PyTorch applies in half the time."""

    @staticmethod
    def forward(context: Any, step: Step, *tensors: torch.Tensor) -> Results:
        outputs = _run(step, tensors)
        _Node.setup_context(context, (step, *tensors), outputs)
        return outputs

    backward = staticmethod(_Node.backward)
