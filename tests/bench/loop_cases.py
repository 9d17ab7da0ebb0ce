#!/usr/bin/env python3
"""Appends the times of a step of PDHG and of one small statement, from Python, to a CSV file that lacuna-bench wrote."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import lacuna as la
import numpy as np
import scipy.sparse
from cupyx.scipy import sparse

STEP = 0.3
Run = Callable[[int], Any]


def incidence(side: int) -> Any:
    """Of the nodes and edges of a square grid, with each value scaled by 0.9 to 1.1."""
    line, same = scipy.sparse.eye(side, side - 1) - scipy.sparse.eye(side, side - 1, k=-1), scipy.sparse.eye(side)
    matrix = scipy.sparse.hstack([scipy.sparse.kron(same, line, "csr"), scipy.sparse.kron(line, same, "csr")], "csr")
    matrix.data *= np.random.default_rng(0).uniform(0.9, 1.1, matrix.nnz)
    return matrix


def microseconds_each(run: Run, few: int = 50, many: int = 1050) -> float:
    """From the difference between a long run and a short one: the median of five, after a warm-up."""

    def seconds(count: int) -> float:
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        run(count)
        cupy.cuda.Device().synchronize()
        return time.perf_counter() - start

    seconds(few)
    return 1e6 * statistics.median(seconds(many) - seconds(few) for _ in range(5)) / (many - few)


def cases(side: int) -> dict[str, dict[str, float]]:
    matrix = incidence(side)
    random = np.random.default_rng(1)
    costs, supply = random.uniform(0, 1, matrix.shape[1]), matrix @ random.uniform(0, 1, matrix.shape[1])
    a, c, b = la.SparseMatrix(matrix), la.Array(costs), la.Array(supply)
    their_a, their_transpose = sparse.csr_matrix(matrix), sparse.csr_matrix(matrix.T.tocsr())
    their_c, their_b = cupy.asarray(costs), cupy.asarray(supply)

    def ours(count: int) -> Any:
        x: la.DenseExpression = la.eval(0 * c)
        y = la.eval(0 * b)

        def step() -> None:
            nonlocal x, y
            z = la.clip(x - STEP * (c - a.T @ y), 0, 1)
            y += STEP * (b - a @ (2 * z - x))
            x = z

        la.iterate(step, max_iterations=count)
        return x

    def theirs(count: int) -> Any:
        x, y = 0 * their_c, 0 * their_b
        for _ in range(count):
            z = cupy.clip(x - STEP * (their_c - their_transpose @ y), 0, 1)
            y += STEP * (their_b - their_a @ (2 * z - x))
            x = z
        return x

    r = la.eval(0 * b)

    def our_residuals(count: int) -> None:
        for _ in range(count):
            r[:] = b - a @ c

    def their_residuals(count: int) -> None:
        their_r = 0 * their_b
        for _ in range(count):
            their_r[:] = their_b - their_a @ their_c

    our_residuals(1)
    if not (np.allclose(ours(50).to_numpy(), theirs(50).get(), 0, 1e-10) and np.allclose(r.to_numpy(), supply - matrix @ costs)):
        raise SystemExit(f"the results differ on a grid of {side}")
    found = {f"pdhg/{side}": {"lacuna": microseconds_each(ours), "cupy-here": microseconds_each(theirs, 10, 110)}}
    if side <= 128:
        found[f"python-residual/{side}"] = {
            "lacuna": microseconds_each(our_residuals),
            "cupy-here": microseconds_each(their_residuals),
        }
    return found


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: loop_cases.py FILE.csv", file=sys.stderr)
        return 2
    with open(arguments[0], "a", encoding="utf-8") as file:
        for name, times in (cases(128) | cases(1500)).items():
            for contender, taken in times.items():
                print(f"{name:30}  {contender} {taken:.1f}")
                print(f"{name},{contender},{taken:.2f}", file=file)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
