"""Turns stored terms into the arrays and sparse matrices of other libraries."""

from typing import Any

import numpy as np

from lacuna import _core
from lacuna._streams import gpu_number, ordered


def shape_of(term: _core.Term) -> tuple[int, ...]:
    return (term.rows,) if term.kind == _core.Kind.vector else (term.rows, term.cols)


class Shared:
    """Lacuna's memory, for any library's from_dlpack()."""

    def __init__(self, exported: Any) -> None:
        self._exported = exported

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, number = self._exported.__dlpack_device__()
        return kind, number

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        # None and 1 are the default stream, which CUDA orders by itself, and -1 asks for no ordering.
        if stream is not None and stream > 1:
            _core.make_stream_wait(stream)
        return self._exported.__dlpack__(**options)


def to_numpy(array: _core.Term) -> Any:
    host = np.empty(shape_of(array), array.dtype.name)
    with ordered():
        _core.read_into(array, host)
    return host


def to_cupy(array: _core.Term) -> Any:
    import cupy

    is_shared = gpu_number() >= 0 and array.rows * array.cols > 0
    return cupy.from_dlpack(Shared(_core.exported(array))) if is_shared else cupy.asarray(to_numpy(array))


def to_torch(array: _core.Term) -> Any:
    import torch

    return torch.from_dlpack(Shared(_core.exported(array))) if array.rows * array.cols > 0 else torch.from_numpy(to_numpy(array))


def to_scipy(matrix: _core.Term) -> Any:
    import scipy.sparse

    offsets, columns = _core.host_indices(matrix)
    index_type = np.int32 if matrix.entries < 2**31 else np.int64
    return scipy.sparse.csr_array(
        (to_numpy(_core.values(matrix)), columns.astype(index_type), offsets.astype(index_type)), shape_of(matrix)
    )


def sparse_to_cupy(matrix: _core.Term) -> Any:
    import cupy
    import cupyx.scipy.sparse

    if gpu_number() < 0 or matrix.entries == 0:
        return cupyx.scipy.sparse.csr_matrix(to_scipy(matrix))
    offsets, columns, values = _core.exported_csr(matrix)
    parts = (to_cupy(values), cupy.from_dlpack(Shared(columns)), cupy.from_dlpack(Shared(offsets)))
    return cupyx.scipy.sparse.csr_matrix(parts, shape_of(matrix))


def sparse_to_torch(matrix: _core.Term) -> Any:
    import torch

    offsets, columns, values = _core.exported_csr(matrix)
    starts = torch.from_dlpack(Shared(offsets))
    indices = torch.from_dlpack(Shared(columns)).to(starts.dtype) if matrix.entries > 0 else starts[:0]
    return torch.sparse_csr_tensor(starts, indices, to_torch(values).to(starts.device), shape_of(matrix))
