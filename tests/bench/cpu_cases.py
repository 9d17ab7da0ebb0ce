#!/usr/bin/env python3
"""Times the CPU back end against MKL, NumPy and PyAMG, in one process. MKL is for x86-64 alone, so elsewhere SciPy stands in."""

import argparse
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ["LACUNA_DEVICE"] = "cpu"

import lacuna as la
import numpy as np
import pyamg
import scipy.sparse as sp
from system_files import Array, read_system

MATRICES = ("poisson3d", "triangles", "elasticity")
Times = dict[str, float]


def microseconds(work: Callable[..., Any], runs: int, warm_up: int = 2, fresh: Callable[[], tuple[Any, ...]] = tuple) -> float:
    """The median time of work(*fresh())."""
    time.sleep(0.3)  # The other library's threads spin for 0.2 s after their work.
    times = []
    for _ in range(warm_up + runs):
        operands = fresh()
        start = time.perf_counter()
        result = work(*operands)
        times.append(1e6 * (time.perf_counter() - start))
        del result
    return statistics.median(times[warm_up:])


def require_close(ours: Any, theirs: Any, tolerance: float = 1e-12) -> None:
    if not abs(ours - theirs).max() <= tolerance * abs(theirs).max():
        raise SystemExit("the results differ")


def system(folder: Path, name: str) -> tuple[Any, Array]:
    offsets, columns, values, b = read_system(folder / f"{name}.bin")
    return sp.csr_matrix((values, columns, offsets)), b


def scaled_at_random(folder: Path, name: str) -> Any:
    """No format can then gain from repeated values or from symmetry."""
    matrix = system(folder, name)[0]
    matrix.data *= np.random.default_rng(1).uniform(0.5, 1.5, matrix.nnz)
    return matrix


def dense_product(folder: Path, name: str, columns: tuple[int, ...], runs: int) -> Times:
    matrix = scaled_at_random(folder, name)
    right = np.random.default_rng(2).random((matrix.shape[1], *columns))
    a, x, y = la.SparseMatrix(matrix), la.Array(right), la.Array(np.zeros_like(right))

    def assign() -> None:
        y[:] = a @ x

    times = {"lacuna": microseconds(assign, runs, warm_up=2 * runs)}
    require_close(np.asarray(y), matrix @ right)
    if platform.machine() != "x86_64":
        return times | {"scipy": microseconds(lambda: matrix @ right, runs)}
    from mkl_products import product_into

    out, best = np.zeros_like(right), []
    for optimised in (False, True):
        with product_into(out, matrix, right, optimised) as multiply:
            best.append(microseconds(multiply, runs))
        require_close(np.asarray(y), out)
    return times | {"mkl": min(best)}


def sparse_product(folder: Path, name: str) -> Times:
    matrix = scaled_at_random(folder, name)
    require_close(la.eval(la.SparseMatrix(matrix) @ la.SparseMatrix(matrix)).to_scipy(), matrix @ matrix)
    times = {"lacuna": microseconds(lambda a: la.eval(a @ a), 7, fresh=lambda: (la.SparseMatrix(matrix),))}
    if platform.machine() != "x86_64":
        return times | {"scipy": microseconds(lambda: (matrix @ matrix).sorted_indices(), 7)}
    from sparse_dot_mkl import dot_product_mkl

    return times | {"mkl": microseconds(lambda: dot_product_mkl(matrix, matrix, reorder_output=True), 7)}


def dense(statement: Callable[[Any, Any, Any], Any]) -> Times:
    """Both make a new result."""
    u, v = np.random.default_rng(3).random((2, 1 << 22))
    ours = partial(statement, la, la.Array(u), la.Array(v))
    require_close(np.asarray(ours()), statement(np, u, v))
    finished = ours if np.isscalar(ours()) else lambda: la.eval(ours())
    return {"lacuna": microseconds(finished, 31), "numpy": microseconds(lambda: statement(np, u, v), 31)}


def solve(folder: Path, name: str) -> Times:
    matrix, b = system(folder, name)

    def with_pyamg(a: Any) -> Any:
        return pyamg.smoothed_aggregation_solver(a).solve(b, tol=1e-8, maxiter=500, accel="cg")

    def fresh() -> tuple[Any]:
        la.solve(sp.csr_matrix([[2.0, 1], [1, 2]]), np.ones(2))  # It displaces the latest analysis.
        return (matrix.copy(),)

    if not np.linalg.norm(b - matrix @ la.solve(matrix, b)) <= 1e-8 * np.linalg.norm(b):
        raise SystemExit("a solve left too large a residual")
    return {"lacuna": microseconds(lambda a: la.solve(a, b), 5, 1, fresh), "pyamg": microseconds(with_pyamg, 3, 1, fresh)}


def cases(folder: Path) -> Iterator[tuple[str, Callable[[], Times]]]:
    yield from ((f"cpu-spmv/{name}", partial(dense_product, folder, name, (), 101)) for name in MATRICES)
    yield from ((f"cpu-spmm/{name}", partial(dense_product, folder, name, (32,), 15)) for name in MATRICES)
    yield from ((f"cpu-spgemm/{name}", partial(sparse_product, folder, name)) for name in MATRICES)
    yield "cpu-dense/axpy", partial(dense, lambda _, u, v: u + 0.5 * v)
    yield "cpu-dense/formula", partial(dense, lambda f, u, v: f.where(u > 0.5, f.exp(-u), f.sqrt(v)) + f.tanh(v))
    yield "cpu-dense/dot", partial(dense, lambda f, u, v: f.vdot(u, v))
    yield from ((f"cpu-system/{name}", partial(solve, folder, name)) for name in MATRICES[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run only the cases whose names contain one of these")
    parser.add_argument("--csv", type=Path, help="append the times to this file")
    parser.add_argument("--systems", type=Path, required=True, help="the folder that make_systems.py wrote at a scale of 0.5")
    given = parser.parse_intermixed_args()
    chosen = [case for case in cases(given.systems) if not given.filters or any(part in case[0] for part in given.filters)]
    if not chosen:
        parser.error(f"no case's name contains {' or '.join(given.filters)}")
    for name, measure in chosen:
        (_, ours), (peer, theirs) = (times := measure()).items()
        print(f"{name:24}  lacuna {ours:9.0f} us  {peer:>5} {theirs:9.0f} us  {theirs / ours:.2f}x", flush=True)
        if given.csv:
            with open(given.csv, "a", encoding="utf-8") as file:
                file.writelines(["case,contender,us\n"] * (file.tell() == 0))
                file.writelines(f"{name},{who},{us:.1f}\n" for who, us in times.items())


if __name__ == "__main__":
    main()
