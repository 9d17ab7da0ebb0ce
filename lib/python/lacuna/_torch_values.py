"""Lacuna's values, when they carry PyTorch's gradients."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from lacuna import _carrying, _core, _errors, _inputs, _outputs, _terms
from lacuna._core import Kind, Term
from lacuna._streams import ordered
from lacuna._wrapping import CLASSES, wrap


class Differentiable:
    """An array, a sparse matrix or SparseBlocks whose values are a tensor, and which offers what those do.

    to_torch() gives the tensor, with its place in PyTorch's graph. PyTorch's functions and methods work on it too.
    """

    __array_ufunc__ = None
    __array_priority__ = 2000.0

    def __init__(self, values: torch.Tensor, pattern: Term | None = None) -> None:
        self._tensors, self._pattern = [values], pattern

    @property
    def shape(self) -> tuple[int, ...]:
        own = tuple(self._tensors[0].shape)
        return own if self._pattern is None else (*own[:-1], self._pattern.rows, self._pattern.cols)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_inputs.scalar_type(self._tensors[0].dtype).name)

    def to_torch(self) -> torch.Tensor:
        if self._pattern is None:
            return self._values()
        if self.ndim > 2:
            raise _errors.OperandError("SparseBlocks don't become a tensor; use their values")
        with ordered():
            model = _outputs.sparse_to_torch(_core.with_shared_values(self._pattern, self._detached_values()))
        values = self._tensors[0].to(model.device)
        return torch.sparse_csr_tensor(model.crow_indices(), model.col_indices(), values, self.shape)

    def detach(self) -> Any:
        """Lacuna's plain array or matrix, without the gradient."""
        return around(self._pattern, self._detached_values())

    def _values(self) -> torch.Tensor:
        return self._tensors[0]

    def _plain(self) -> Any:
        if any(map(_carrying.has_gradient, self._tensors)):
            raise _errors.OperandError("this would drop the value's gradient; use its to_torch(), or its detach()")
        return self.detach()

    def _detached_values(self) -> Term:
        return _inputs.dense_term(self._values().detach().contiguous())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        kind = Kind.vector if self._pattern is None else Kind.sparse if self.ndim == 2 else Kind.sparse_blocks
        member = getattr(CLASSES[True, kind], name, None)
        if member is None or (self._pattern is None and name == "prod"):
            return getattr(self.to_torch(), name)
        if self._pattern is None and name in ("cumsum", "cumprod"):
            return lambda axis=None: getattr(self.to_torch().reshape(-1) if axis is None else self.to_torch(), name)(axis or 0)
        if name in ("to_numpy", "to_scipy", "to_cupy", "toarray", "todense", "tolist"):
            return getattr(self._plain(), name)
        if name in ("fill", "setdiag", "eliminate_zeros", "resize", "sort"):
            self[...] = None
        if not callable(member):
            return _carrying.differentiable(getattr)(self, name)
        return functools.partial(_carrying.differentiable(member), self)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise _errors.OperandError("a value that carries a gradient can't be written; write to a clone() of its to_torch()")

    def __deepcopy__(self, memo: dict[int, Any]) -> Differentiable:
        return Differentiable(copy.deepcopy(self._tensors[0], memo), self._pattern)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise _errors.ArgumentError("an array is neither true nor false; use any() or all()")

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._plain(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._plain().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _outputs.dlpack_device()

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: tuple[Any, ...] = (), keywords: Any = None) -> Any:
        return _carrying.torch_function(function, args, keywords)

    def __repr__(self) -> str:
        return f"<lacuna value of shape {self.shape} and type {self.dtype}, with a gradient>"


def _add_operator(name: str, function: Callable[..., Any]) -> None:
    carrying = _carrying.differentiable(function)
    setattr(Differentiable, f"__{name}__", lambda *operands: carrying(*operands))
    if hasattr(CLASSES[True, Kind.vector], f"__r{name}__"):
        setattr(Differentiable, f"__r{name}__", lambda own, other: carrying(other, own))


for _name in "add sub mul truediv matmul pow mod floordiv neg pos abs getitem lt le gt ge eq ne".split():  # noqa: SIM905
    _add_operator(_name, getattr(operator, _name))


def around(pattern: Term | None, values: Term) -> Any:
    """The plain value that shares this memory."""
    return wrap(values if pattern is None else _core.with_shared_values(pattern, values))


def with_values(pattern: Term, values: torch.Tensor) -> Differentiable:
    """It shares the tensor, as PyTorch's sparse tensors do."""
    if values.ndim not in (1, 2) or values.shape[-1] != pattern.entries:
        raise _errors.ShapeError(f"the matrix has {pattern.entries} entries, but the values have the shape {tuple(values.shape)}")
    return Differentiable(values, pattern)


class _ValuesOfCsr(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """PyTorch's own values() cuts its gradient off from the graph, which would silently lose a second derivative."""

    @staticmethod
    def forward(context: Any, matrix: torch.Tensor) -> torch.Tensor:
        context.pattern = matrix.crow_indices(), matrix.col_indices(), matrix.shape
        return matrix.values()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:
        return _CsrOfValues.apply(gradient, *context.pattern)


class _CsrOfValues(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: Any, values: torch.Tensor, offsets: torch.Tensor, cols: torch.Tensor, shape: torch.Size) -> torch.Tensor:
        context.pattern = offsets, cols
        return torch.sparse_csr_tensor(offsets, cols, values.contiguous(), shape, check_invariants=False)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        offsets, cols = context.pattern
        if gradient.layout == torch.sparse_csr and gradient.crow_indices().equal(offsets) and gradient.col_indices().equal(cols):
            return _ValuesOfCsr.apply(gradient), None, None, None
        return gradient.to_dense()[torch.repeat_interleave(offsets.diff().long()), cols.long()], None, None, None


def from_sparse(matrix: torch.Tensor) -> Differentiable:
    """The values come in the order of Lacuna's entries, by steps that PyTorch differentiates."""
    if matrix.ndim != 2 or matrix.dense_dim() > 0:
        raise _errors.ShapeError(
            f"a sparse matrix has two sparse dimensions and no others, but this one is {tuple(matrix.shape)}"
        )
    if matrix.layout == torch.sparse_csr:
        rows, cols = torch.repeat_interleave(matrix.crow_indices().diff().long()), matrix.col_indices()
        if not ((cols.diff() > 0) | (rows.diff() > 0)).all():
            matrix = torch.sparse_coo_tensor(
                torch.stack((rows, cols.long())), matrix.values(), matrix.shape, check_invariants=True
            )
    if matrix.layout == torch.sparse_coo:  # PyTorch would round a sum of repeated entries after each term.
        matrix = matrix.to(torch.promote_types(matrix.dtype, torch.float32)).coalesce().to(matrix.dtype).coalesce()
    elif matrix.layout != torch.sparse_csr:
        raise _errors.OperandError("PyTorch has gradients only for the values of CSR and COO tensors; use one, or its detach()")
    values = _ValuesOfCsr.apply(matrix) if matrix.layout == torch.sparse_csr else matrix.values()
    return Differentiable(values, _terms.stored(_inputs.sparse_term(matrix.detach(), may_share=False)))
