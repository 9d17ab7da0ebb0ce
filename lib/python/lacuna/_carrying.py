"""Tells the calls that must carry PyTorch's gradients from the others, without importing PyTorch."""

import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from lacuna import _core, _errors

Function = TypeVar("Function", bound=Callable[..., Any])

# Those whose backward pass may still come.
tapes: weakref.WeakSet[_core.Tape] = weakref.WeakSet()

# PyTorch's operators, which leave the work to the reflected ones here.
_OPERATORS = {"add", "sub", "mul", "div", "true_divide", "matmul", "pow", "remainder", "floor_divide", "rsub", "rdiv"}
_OPERATORS |= {"lt", "le", "gt", "ge", "eq", "ne", "and", "or", "xor", "bitwise_and", "bitwise_or", "bitwise_xor"}


def has_tapes() -> bool:
    return len(tapes) > 0


def has_gradient(tensor: Any) -> bool:
    """Whether using only its memory would lose something that PyTorch has attached to it."""
    torch = sys.modules["torch"]
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return True
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return tensor.layout == torch.strided and torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def refuse_gradient() -> None:
    raise _errors.OperandError("this call carries no gradient, but its operand requires one; pass the operand's detach()")


def require_untraced() -> None:
    """A tracer can't see Lacuna's work, and would keep its result as a constant."""
    core = sys.modules["torch"]._C
    if core._is_tracing() or core._get_dispatch_mode(core._TorchDispatchModeKey.PROXY) is not None:
        raise _errors.OperandError("torch.jit.trace and make_fx can't record Lacuna's calls; use torch.compile")


def require_gradients(value: Any) -> None:
    """Refuses an operator or a block-diagonal matrix whose gradients wouldn't come through."""
    if value._tensors and not _core.is_differentiating():
        refuse_gradient()
    if "torch" in sys.modules and not _core.is_differentiating():
        require_current(value._term, ())


def require_current(operator: _core.Term, arrays: Sequence[_core.Term]) -> None:
    """`arrays` are those that its gradients go to."""
    if sys.modules["torch"].is_grad_enabled() and _core.lacks_gradients(operator, arrays):
        raise _errors.OperandError(
            "this operator holds a solver that has since been updated with gradients; take it from the solver again"
        )


def holds_tensors(value: Any) -> bool:
    """Asking for the tensors of scores that are held back would compute them."""
    return hasattr(value, "_steps") or bool(getattr(value, "_tensors", None))


def _involves(values: Any, tensor: type) -> bool:
    for value in values:
        if type(value) in (list, tuple):
            if value and not isinstance(value[0], (int, float)) and _involves(value, tensor):
                return True
        elif isinstance(value, tensor) or holds_tensors(value):
            return True
    return False


def differentiable(function: Function) -> Function:
    """Makes it carry the gradients of the tensors among its arguments."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not (_involves(args, torch.Tensor) or _involves(keywords.values(), torch.Tensor)):
            return function(*args, **keywords)
        from lacuna import _torch_calls

        return _torch_calls.call(function, args, keywords)

    return cast(Function, call)


def torch_function(function: Any, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
    """Runs one of PyTorch's functions on the tensors that Lacuna's values convert to."""
    is_method = getattr(function, "__qualname__", "").startswith(("Tensor", "_TensorBase"))
    adds_gradient = function.__name__[-2:] != "__" and function.__name__.endswith("_") and _involves(args[1:], type(None))
    if is_method and function.__name__.strip("_") in _OPERATORS and not adds_gradient:
        return NotImplemented

    def converted(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(converted, value))
        return value.to_torch() if type(value).__module__.startswith("lacuna.") else value

    return function(*converted(args), **{name: converted(value) for name, value in (keywords or {}).items()})


def carrying_or_new(kind: Any, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """What a container's __new__ gives: a value that carries its arguments' gradients, or else an empty container."""
    torch = sys.modules.get("torch")
    if torch is not None and (_involves(args, torch.Tensor) or _involves(keywords.values(), torch.Tensor)):
        from lacuna import _torch_calls

        if (made := _torch_calls.constructed(kind, name, args, keywords)) is not None:
            return made
    return _core.Value.__new__(kind)
