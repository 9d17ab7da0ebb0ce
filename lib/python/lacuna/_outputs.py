"""Turns stored terms into the arrays and sparse matrices of other libraries."""

from typing import Any

import ml_dtypes
import numpy as np

from lacuna import _core
from lacuna._streams import gpu_number, lent, ordered

DLPACK_HOST = (1, 0)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def exportable(array: Any) -> Any:
    """NumPy has no way to export bfloat16, so the compiled module gets its bits."""
    return array.view(np.uint16) if array.dtype == BFLOAT16 else array


def shape_of(term: _core.Term) -> tuple[int, ...]:
    if term.kind == _core.Kind.scalar:
        return ()
    return (term.rows,) if term.kind == _core.Kind.vector else (term.rows, term.cols)


def dlpack_device() -> tuple[int, int]:
    cuda = 2
    return (cuda, gpu_number()) if gpu_number() >= 0 else DLPACK_HOST


def backward_axes(array: _core.Term) -> list[bool]:
    return [size > 1 and stride < 0 for size, stride in zip(shape_of(array), array.strides, strict=False)]


def flipped(array: _core.Term, axes: list[bool]) -> _core.Term:
    rows, cols = (
        _core.Selection.range(size - 1, size, -1) if flips else _core.Selection.range(0, size, 1)
        for size, flips in zip((array.rows, array.cols), (*axes, False), strict=False)
    )
    return _core.view(array, rows, cols, False, False) if any(axes) else array


def flipping_key(axes: list[bool]) -> tuple[slice, ...]:
    return tuple(slice(None, None, -1 if flips else 1) for flips in axes)


class Shared:
    """Lacuna's memory, for any library's from_dlpack()."""

    def __init__(self, memory: _core.Memory) -> None:
        self._memory = memory

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device()

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        return lent(self._memory, stream).__dlpack__(**options)


def to_numpy(array: _core.Term) -> Any:
    host = np.empty(shape_of(array), array.stored_type.name)
    with ordered():
        _core.read_into(array, exportable(host))
    return host


def to_cupy(array: _core.Term) -> Any:
    import cupy

    if gpu_number() < 0 or array.rows * array.cols == 0:
        return cupy.asarray(to_numpy(array))
    # Negative strides don't pass through every version's DLPack.
    axes = backward_axes(array)
    shared = cupy.from_dlpack(Shared(_core.memory_of(flipped(array, axes))))
    return shared[flipping_key(axes)] if any(axes) else shared


def to_torch(array: _core.Term) -> Any:
    """The array must have no negative strides, since PyTorch has none."""
    import torch

    if array.rows * array.cols > 0:
        return torch.from_dlpack(lent(_core.memory_of(array), None).__dlpack__())
    device = f"cuda:{gpu_number()}" if gpu_number() >= 0 else "cpu"
    return torch.empty(shape_of(array), dtype=getattr(torch, array.stored_type.name), device=device)


def to_scipy(matrix: _core.Term) -> Any:
    """SciPy has no half precision, so that becomes float32."""
    import scipy.sparse

    offsets, columns = _core.host_indices(matrix)
    index_type = np.int32 if matrix.entries < 2**31 else np.int64
    return scipy.sparse.csr_array(
        (
            to_numpy(_core.values(matrix)).astype(matrix.dtype.name, copy=False),
            columns.astype(index_type),
            offsets.astype(index_type),
        ),
        shape_of(matrix),
    )


def sparse_to_cupy(matrix: _core.Term) -> Any:
    import cupy
    import cupyx.scipy.sparse

    if gpu_number() < 0 or matrix.entries == 0:
        return cupyx.scipy.sparse.csr_matrix(to_scipy(matrix))
    offsets, columns, values = _core.exported_csr(matrix)
    parts = (
        to_cupy(values).astype(matrix.dtype.name, copy=False),
        cupy.from_dlpack(Shared(columns)),
        cupy.from_dlpack(Shared(offsets)),
    )
    return cupyx.scipy.sparse.csr_matrix(parts, shape_of(matrix))


def sparse_to_torch(matrix: _core.Term) -> Any:
    import torch

    offsets, columns, values = _core.exported_csr(matrix)
    starts = torch.from_dlpack(Shared(offsets))
    indices = torch.from_dlpack(Shared(columns)).to(starts.dtype) if matrix.entries > 0 else starts[:0]
    return torch.sparse_csr_tensor(starts, indices, to_torch(values), shape_of(matrix))
