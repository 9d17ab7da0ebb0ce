"""MKL's products with a dense operand at their best: on a kept handle, and into a given array."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sparse_dot_mkl._mkl_interface import MKL, _create_mkl_sparse, _destroy_mkl_handle, matrix_descr
from sparse_dot_mkl._mkl_interface._cfunctions import _libmkl
from system_files import Array

NON_TRANSPOSE, ROW_MAJOR, EXPECTED_CALLS = 10, 101, 100_000


def check(status: int) -> None:
    if status != 0:
        raise SystemExit(f"MKL returned the status {status}")


@contextmanager
def product_into(out: Array, matrix: Any, right: Array, optimised: bool) -> Iterator[Callable[[], None]]:
    """`optimised` lets MKL choose a format, which isn't always faster."""
    handle, general, columns = _create_mkl_sparse(matrix)[0], matrix_descr(), right.shape[-1]
    if optimised:
        if right.ndim == 1:
            check(_libmkl.mkl_sparse_set_mv_hint(handle, NON_TRANSPOSE, general, EXPECTED_CALLS))
        else:
            check(_libmkl.mkl_sparse_set_mm_hint(handle, NON_TRANSPOSE, general, ROW_MAJOR, columns, EXPECTED_CALLS))
        check(_libmkl.mkl_sparse_optimize(handle))
    target = out.ctypes.data_as(ctypes.POINTER(ctypes.c_double))

    def by_vector() -> None:
        check(MKL._mkl_sparse_d_mv(NON_TRANSPOSE, 1.0, handle, general, right, 0.0, out))

    def by_matrix() -> None:
        check(MKL._mkl_sparse_d_mm(NON_TRANSPOSE, 1.0, handle, general, ROW_MAJOR, right, columns, columns, 0.0, target, columns))

    yield by_vector if right.ndim == 1 else by_matrix
    _destroy_mkl_handle(handle)
