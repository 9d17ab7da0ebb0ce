"""Turns the arrays and sparse matrices of other libraries into terms, and never changes them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from lacuna import _carrying, _core, _errors, _outputs, _terms
from lacuna._streams import gpu_number, ordered, reclaim

_TYPE_NAMES = "float32, float64, complex64, complex128, float16 or bfloat16"


def library_of(value: object) -> str:
    """The name of the package that the value's type comes from: numpy, scipy, cupy, torch or lacuna, or else nothing."""
    kind: Any = type(value)
    return _library_of_type(kind)


@functools.lru_cache(256)
def _library_of_type(kind: type) -> str:
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("numpy", "scipy", "cupy", "cupyx", "torch", "lacuna"):
            return package.removesuffix("x")
    return ""


def is_sparse(value: Any) -> bool:
    library = library_of(value)
    if library == "torch":
        return "sparse" in str(value.layout)
    return library in ("scipy", "cupy") and hasattr(value, "tocoo")


def is_boolean(value: Any) -> bool:
    if (is_mask := getattr(value, "_is_mask", None)) is not None:
        return bool(is_mask)
    if isinstance(value, (list, tuple)):
        return len(value) > 0 and all(map(is_boolean, value))
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return isinstance(value, bool)
    return dtype.kind == "b" if isinstance(dtype, np.dtype) else str(dtype).endswith("bool")


def is_boolean_type(dtype: Any) -> bool:
    return str(dtype) == "torch.bool" if library_of(dtype) == "torch" else np.dtype(dtype) == bool


def is_integer_type(dtype: Any) -> bool:
    return library_of(dtype) != "torch" and np.dtype(dtype).kind in "iu"


def scalar_type(dtype: Any) -> _core.DType:
    """The type that holds values of a NumPy or PyTorch dtype. Booleans take whatever precision they meet."""
    return _type_named(str(dtype).removeprefix("torch.") if library_of(dtype) == "torch" else np.dtype(dtype).name)


@functools.cache
def _type_named(name: str) -> _core.DType:
    if name in _core.DType.__members__:
        return _core.DType[name]
    if name == "bool":
        return _core.DType.float32
    if name.startswith(("int", "uint")):
        return _core.DType.float64
    raise _errors.OperandError(f"values of type {name} don't fit {_TYPE_NAMES}; convert them first")


def exact_type(dtype: Any) -> _core.DType:
    found = scalar_type(dtype)
    if found.name != str(dtype if library_of(dtype) == "torch" else np.dtype(dtype)).removeprefix("torch."):
        raise _errors.OperandError(f"the type must be {_TYPE_NAMES}, not {dtype}")
    return found


def arithmetic_type(dtype: _core.DType) -> _core.DType:
    return _core.promote(dtype, _core.DType.float32)


def is_floating(value: Any) -> bool:
    return "float" in (name := str(getattr(value, "dtype", ""))) or "complex" in name


class FlatBlocks(NamedTuple):
    """Stands for a tensor with three dimensions."""

    shape: tuple[int, ...]
    values: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, _: int) -> Any:
        return self.values


def _detached(tensor: Any) -> Any:
    if _carrying.has_gradient(tensor):
        _carrying.refuse_gradient()
    _carrying.require_untraced()
    return tensor.detach()


def _bfloat16_on_host(tensor: Any) -> Any:
    """NumPy takes no such tensor, and torch.compile would take NumPy's view() for its own."""
    import torch

    bits = np.from_dlpack(tensor.view(torch.int16))
    return np.ndarray(bits.shape, _outputs.BFLOAT16, np.ascontiguousarray(bits))


def on_host(array: Any) -> Any:
    """The array as NumPy's."""
    library = library_of(array)
    if library == "torch":
        import torch

        plain = _detached(array).resolve_conj().resolve_neg().cpu()
        return _bfloat16_on_host(plain) if plain.dtype == torch.bfloat16 else plain.numpy()
    if isinstance(array, np.ma.MaskedArray):
        raise _errors.OperandError("a masked array's hidden values would be used; call its filled() first")
    return array.get() if library == "cupy" else np.asarray(array)


def _is_on_gpu(array: Any) -> bool:
    library = library_of(array)
    if library != "cupy" and not (library == "torch" and array.is_cuda):
        return False
    number = array.device.id if library == "cupy" else array.device.index
    if gpu_number() >= 0 and number != gpu_number():
        raise _errors.DeviceError(f"the array is on GPU {number}, but Lacuna works on GPU {gpu_number()}; move it there")
    return gpu_number() >= 0


def capsule_of(tensor: Any) -> Any:
    """The tensor must be detached, and be contiguous unless it is on the GPU."""
    import torch

    _carrying.require_untraced()
    if not _is_on_gpu(tensor):
        return torch.to_dlpack(tensor.cpu())
    with ordered():  # The tensor's own __dlpack__() takes ten times as long to order the streams.
        return torch.to_dlpack(tensor)


def _for_core(array: Any, type_name: str, contiguous: bool) -> Any:
    """A DLPack capsule or a NumPy array. It is contiguous unless it is on the GPU."""
    if library_of(array) == "lacuna":
        return array.astype(type_name).copy().__dlpack__(stream=_core.stream())
    if library_of(array) == "torch":
        import torch

        array = _detached(array).resolve_conj().resolve_neg().to(getattr(torch, type_name))
        return capsule_of(array if _is_on_gpu(array) and not contiguous else array.contiguous())
    if not _is_on_gpu(array):
        return _outputs.exportable(np.require(on_host(array), type_name, ["C", "A", "E"]))
    return array.astype(type_name, order="C" if contiguous else "K", copy=False).__dlpack__(stream=_core.stream())


def is_unshareable(value: Any) -> bool:
    """Whether it is a tensor on the GPU whose memory holds the conjugates or the negatives of its elements."""
    return library_of(value) == "torch" and _is_on_gpu(value) and bool(value.is_conj() or value.is_neg())


def dense_term(value: Any) -> _core.Term:
    """It shares the memory of an array on the GPU, and copies one on the host."""
    array = value if isinstance(value, FlatBlocks) or library_of(value) in ("cupy", "torch") else on_host(value)
    if array.ndim == 0:
        return _core.number(complex((_detached(array) if library_of(array) == "torch" else array).item()))
    if array.ndim > 2:
        raise _errors.ShapeError(f"the array has {array.ndim} dimensions, but must have 1 or 2; for a batch, use blockdiag()")
    dtype = scalar_type(array.dtype)
    reclaim()
    if library_of(array) == "cupy" and array.size > 0 and min(array.strides) < 0:
        # Negative strides don't pass through every version's DLPack.
        axes = [stride < 0 for stride in array.strides]
        forward = _for_core(array[_outputs.flipping_key(axes)], dtype.name, contiguous=False)
        return _outputs.flipped(_core.dense_from(forward), axes)
    return _core.dense_from(_for_core(array, dtype.name, contiguous=False))


def index_list(name: str, given: Any) -> Any:
    """Whole numbers in one dimension. Those of CuPy and PyTorch stay where they are."""
    is_foreign = library_of(given) in ("cupy", "torch") and "int" in str(given.dtype)
    listed = given if is_foreign else on_host(given)
    if listed.ndim != 1 or not (
        is_foreign or listed.dtype.kind in "iu" or (listed.dtype.kind == "f" and np.all(listed % 1 == 0))
    ):
        raise _errors.IndexError(f"{name} must be a list of whole numbers")
    return listed


def _parts_of(matrix: Any) -> tuple[str, Any, Any, Any]:
    if library_of(matrix) != "torch":
        if matrix.format in ("csr", "csc"):
            return matrix.format, matrix.indptr, matrix.indices, matrix.data
        triplets = matrix if matrix.format == "coo" else matrix.tocoo(copy=True)
        return "coo", triplets.row, triplets.col, triplets.data
    matrix = _detached(matrix)
    layout = str(matrix.layout).removeprefix("torch.sparse_")
    if layout == "csr":
        return layout, matrix.crow_indices(), matrix.col_indices(), matrix.values()
    if layout == "csc":
        return layout, matrix.ccol_indices(), matrix.row_indices(), matrix.values()
    triplets = matrix.to_sparse_coo()
    return "coo", triplets._indices()[0], triplets._indices()[1], triplets._values()


def sparse_term(matrix: Any, may_share: bool) -> _core.Term:
    if len(matrix.shape) != 2 or (library_of(matrix) == "torch" and matrix.dense_dim() > 0):
        raise _errors.ShapeError(
            f"a sparse matrix has two sparse dimensions and no others, but this one is {tuple(matrix.shape)}"
        )
    format_name, major, minor, values = _parts_of(matrix)
    if format_name != "coo" and library_of(matrix) == "scipy" and len(major) > 0:  # Its arrays may have spare room.
        minor, values = minor[: major[-1]], values[: major[-1]]
    return sparse_from_parts(format_name, matrix.shape, (major, minor, values), may_share)


def sparse_from_parts(
    format_name: str, shape: tuple[int, ...], parts: tuple[Any, Any, Any], may_share: bool = False
) -> _core.Term:
    major, minor, values = parts

    def made(form: str) -> _core.Term:
        indices = [
            _for_core(part, "int32" if str(part.dtype).endswith(".int32") or part.dtype == "int32" else "int64", True)
            for part in (major, minor)
        ]
        stored = _for_core(values, scalar_type(values.dtype).name, True)
        with ordered():
            return _core.sparse_from(form, shape[0], shape[1], indices[0], indices[1], stored)

    if is_boolean(values):  # True and True make True.
        return _terms.evaluated(_terms.nonzero(made(format_name)))
    if may_share and format_name == "csr" and _is_on_gpu(values) and len(minor) == len(values) > 0 and len(major) == shape[0] + 1:
        try:
            return made("shared csr")
        except _errors.IndexError:
            pass  # A copy can be sorted, and names the fault if there is another.
    return made(format_name)
