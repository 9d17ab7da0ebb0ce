"""The counterparts of NumPy's functions. Each has NumPy's names for the arguments that it takes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from lacuna import _creation, _decompositions, _functions, _inputs, _solvers, _structure, _terms
from lacuna._arguments import whole
from lacuna._dense import DenseExpression
from lacuna._dispatch import COUNTERPARTS, accepts
from lacuna._expression import Expression
from lacuna._operands import counted
from lacuna._structure import issparse
from lacuna._wrapping import term_of, wrap


def _own(value: Any) -> Any:
    """As Lacuna's array, unless it is a number."""
    return (
        value
        if isinstance(value, Expression) or (not issparse(value) and np.ndim(value) == 0)
        else wrap(term_of(value), _inputs.is_boolean(value))
    )


def _guarded(counterpart: Callable[..., Any], takes_sparse: bool) -> Callable[..., Any]:
    @functools.wraps(counterpart)
    def call(*args: Any, **options: Any) -> Any:
        arrays = [part for value in args for part in (value if isinstance(value, (list, tuple)) else (value,))]
        is_refused = any(
            (isinstance(value, np.ndarray) and value.ndim > 2) or (issparse(value) and not takes_sparse) for value in arrays
        )
        return NotImplemented if is_refused else counterpart(*args, **options)

    return call


def _method(name: str) -> Callable[..., Any]:
    def call(a: Any, *args: Any, **options: Any) -> Any:
        method = getattr(type(a), name, None) if isinstance(a, Expression) else None
        return method(a, *args, **options) if method and accepts(method, (a, *args), options) else NotImplemented

    return call


def _like(make: Callable[..., Any], a: Any, dtype: Any, shape: Any) -> Any:
    if dtype is not None and _inputs.is_integer_type(dtype):
        return NotImplemented
    return make(a.shape if shape is None else shape, dtype=a.dtype if dtype is None else dtype)


def _concatenate(arrays: Any, axis: int | None = 0) -> Any:
    parts = [_own(part) for part in arrays]
    if len(dimensions := {np.ndim(part) for part in parts}) != 1 or dimensions == {0}:
        return NotImplemented
    if axis is None or (number := parts[0]._axis(axis)) is None:
        return _structure.hstack([part.ravel() for part in parts])
    return _structure.hstack(parts) if number == 1 else _structure.vstack(parts)


def _stack(arrays: Any, axis: int = 0) -> Any:
    if any(np.ndim(part) != 1 for part in arrays) or axis not in (-2, -1, 0, 1):
        return NotImplemented
    return _structure.vstack(arrays).T if axis % 2 else _structure.vstack(arrays)


def _tile(A: Any, reps: Any) -> Any:
    counts = np.atleast_1d(reps)
    if len(counts) > 2:
        return NotImplemented
    tiled = A[None, :] if len(counts) > A.ndim else A
    for axis, count in enumerate(counts, -len(counts)):
        tiled = tiled.take(np.tile(np.arange(tiled.shape[axis]), count), axis)
    return tiled


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if np.ndim(shift) > 0 or np.ndim(axis) > 0 or a.size == 0:
        return NotImplemented
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    start = -whole("shift", shift) % a._count(axis)
    return _concatenate([_cut(a, axis, slice(start, None)), _cut(a, axis, slice(start))], axis)


def _cut(a: Any, axis: int, part: slice) -> Any:
    return a[:, part] if a._axis(axis) == 1 else a[part]


def _flip(m: Any, axis: Any = None) -> Any:
    backwards = slice(None, None, -1)
    return m[(backwards,) * m.ndim] if m._axis(axis) is None else _cut(m, axis, backwards)


def _splitter(split: Callable[..., Any]) -> Callable[..., Any]:
    def call(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
        parts = split(np.arange(ary._count(axis)), _inputs.on_host(indices_or_sections))
        return [_cut(ary, axis, slice(part[0], part[-1] + 1) if part.size else slice(0)) for part in parts]

    return call


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        later, earlier = _cut(a, axis, slice(1, None)), _cut(a, axis, slice(-1))
        a = later != earlier if a._is_mask else later - earlier
    return a


def _sort(a: Any, axis: int | None = -1, kind: str | None = None) -> Any:
    if a._axis(axis) is not None or a.dtype.kind == "c":
        return NotImplemented
    return wrap(_terms.applied("sort", term_of(a.ravel())), a._is_mask)


def _unique(ar: Any) -> Any:
    if ar.dtype.kind == "c" or ar.size < 2:
        return NotImplemented
    values = _sort(ar, None).copy()
    return _structure.hstack([values[:1], values[1:][(values[1:] != values[:-1]) & ~np.isnan(values[:-1])]])


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    a, b = _own(a), _own(b)
    is_close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    if x.dtype.kind in "bc":
        return NotImplemented
    if not copy:
        x[...] = _nan_to_num(x, True, nan, posinf, neginf)
        return x
    largest = float(ml_dtypes.finfo(x.dtype).max)
    x = np.where(x == math.inf, largest if posinf is None else posinf, x)
    return np.where(np.isnan(x), nan, np.where(x == -math.inf, -largest if neginf is None else neginf, x))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if out is not None and not isinstance(out, DenseExpression):
        return NotImplemented
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = +a if low is None else np.maximum(a, low)
    clipped = raised if high is None else np.minimum(raised, high)
    if out is None:
        return clipped
    out[...] = clipped
    return out


def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if isinstance(x, Expression) or np.shape(x) != weights.shape or np.min(x, initial=0) < 0:
        return NotImplemented
    sums = _creation.zeros(max(np.max(x, initial=-1) + 1, minlength))
    np.add.at(sums, x, weights)
    return sums


def _fill_diagonal(a: Any, val: Any) -> Any:
    if np.ndim(val) > 0 and np.shape(val) != a.diagonal().shape:
        return NotImplemented
    steps = np.arange(min(a.shape))
    a[steps, steps] = val
    return None


def _copyto(dst: Any, src: Any, *, where: Any = True) -> Any:
    if not isinstance(dst, DenseExpression):
        return NotImplemented
    dst[...] = src if where is True else np.where(where, src, dst)
    return None


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_of_vectors = x.ndim == 1 or x._axis(axis) is not None
    return (
        _functions.norm(x, ord, axis, keepdims) if ord in (None, 1, math.inf, 2 if is_of_vectors else "fro") else NotImplemented
    )


def _eigh(a: Any, UPLO: str = "L") -> Any:
    """NumPy reads only one triangle."""
    a = counted(a)
    strict = np.tril(a, -1) if UPLO.upper() == "L" else np.triu(a, 1)
    return _decompositions.eigh(strict + strict.H + _structure.diagonal_matrix(a.diagonal().real))


def _eig(a: Any) -> Any:
    """NumPy gives real arrays if it can."""
    values, vectors = map(_own, _decompositions.eig(a))
    is_real = a.dtype.kind != "c" and not values.imag.any()
    return _decompositions.Eigenpairs(values.real, vectors.real) if is_real else _decompositions.Eigenpairs(values, vectors)


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv and full_matrices and a.shape[0] != a.shape[-1]:
        return NotImplemented
    return _decompositions.svd(a) if compute_uv else _decompositions.svd(a).S


_METHODS = "sum mean max min any all argmax argmin count_nonzero trace var std round cumsum argsort nonzero take repeat squeeze ravel diagonal transpose copy"
COUNTERPARTS.update({getattr(np, name): _method(name) for name in _METHODS.split()})
COUNTERPARTS.update({np.amax: _method("max"), np.amin: _method("min"), np.around: _method("round")})

_FOR_ANY: dict[Callable[..., Any], Callable[..., Any]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isrealobj: lambda x: x.dtype.kind != "c",
    np.result_type: lambda *given: np.result_type(*(value.dtype if isinstance(value, Expression) else value for value in given)),
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.angle: lambda z: _functions.arg(z),
    np.reshape: lambda a, shape, order="C": a.reshape(shape, order=order),
    np.where: lambda condition, *choices: _functions.where(condition, *choices) if choices else condition.nonzero(),
    np.clip: _clip,
    np.dot: lambda a, b: a * b if np.ndim(a) == 0 else _own(a).dot(b),
    np.vdot: lambda a, b: _functions.vdot(a, b) if np.shape(a) == np.shape(b) else NotImplemented,
    np.kron: lambda a, b: _structure.kron(a, b) if {np.ndim(a), np.ndim(b)} <= {1, 2} else NotImplemented,
    np.tril: lambda m, k=0: _structure.tril(m, k) if m.ndim == 2 else NotImplemented,
    np.triu: lambda m, k=0: _structure.triu(m, k) if m.ndim == 2 else NotImplemented,
    np.diag: lambda v, k=0: v.diagonal(k) if v.ndim == 2 else _structure.diagonal_matrix(v, k).to_dense(),
    np.fill_diagonal: _fill_diagonal,
    np.hstack: lambda tup: _structure.hstack(tup),
    np.vstack: lambda tup: _structure.vstack(tup),
    np.linalg.norm: _norm,
    np.linalg.solve: lambda a, b: _solvers.solve(a, _own(b)),
}

_FOR_DENSE: dict[Callable[..., Any], Callable[..., Any]] = {
    np.zeros_like: lambda a, dtype=None, *, shape=None: _like(_creation.zeros, a, dtype, shape),
    np.empty_like: lambda prototype, dtype=None, *, shape=None: _like(_creation.zeros, prototype, dtype, shape),
    np.ones_like: lambda a, dtype=None, *, shape=None: _like(_creation.ones, a, dtype, shape),
    np.full_like: lambda a, fill_value, dtype=None, *, shape=None: _like(
        functools.partial(_creation.full, value=fill_value), a, dtype, shape
    ),
    np.concatenate: _concatenate,
    np.append: lambda arr, values, axis=None: _concatenate(
        [np.ravel(arr), np.ravel(values)] if axis is None else [arr, values], axis
    ),
    np.stack: _stack,
    np.column_stack: lambda tup: _structure.hstack([_own(part)[:, None] if np.ndim(part) == 1 else part for part in tup]),
    np.expand_dims: lambda a, axis: (
        a.reshape(np.expand_dims(np.broadcast_to(False, a.shape), axis).shape) if a.ndim == 1 else NotImplemented
    ),
    np.atleast_1d: lambda a: a,
    np.atleast_2d: lambda a: a if a.ndim == 2 else a[None, :],
    np.tile: _tile,
    np.roll: _roll,
    np.flip: _flip,
    np.flipud: lambda m: _flip(m, 0),
    np.fliplr: lambda m: _flip(m, 1),
    np.split: _splitter(np.split),
    np.array_split: _splitter(np.array_split),
    np.hsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections, -1),
    np.vsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections) if ary.ndim == 2 else NotImplemented,
    np.swapaxes: lambda a, axis1, axis2: a if a._axis(axis1) == a._axis(axis2) else a.T,
    np.diff: _diff,
    np.sort: _sort,
    np.unique: _unique,
    np.flatnonzero: lambda a: a.ravel().nonzero()[0],
    np.ptp: lambda a, axis=None: a.max(axis) - a.min(axis),
    np.inner: lambda a, b: _own(a) @ b if np.ndim(a) == np.ndim(b) == 1 else NotImplemented,
    np.outer: lambda a, b: _own(np.ravel(a))[:, None] @ _own(np.ravel(b))[None, :],
    np.isclose: _isclose,
    np.allclose: lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: bool(_isclose(a, b, rtol, atol, equal_nan).all()),
    np.array_equal: lambda a1, a2: np.shape(a1) == np.shape(a2) and bool((_own(a1) == a2).all()),
    np.nan_to_num: _nan_to_num,
    np.bincount: _bincount,
    np.copyto: _copyto,
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues,
    np.linalg.eig: _eig,
    np.linalg.eigvals: lambda a: _eig(a).eigenvalues,
    np.linalg.qr: lambda a: _decompositions.qr(a),
    np.linalg.svd: _svd,
}

COUNTERPARTS.update({function: _guarded(counterpart, True) for function, counterpart in _FOR_ANY.items()})
COUNTERPARTS.update({function: _guarded(counterpart, False) for function, counterpart in _FOR_DENSE.items()})
