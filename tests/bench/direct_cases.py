#!/usr/bin/env python3
"""Appends the times of direct solves from Python to a CSV file: small matrices against SciPy, or the CPU against PARDISO."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lacuna as la
import numpy as np
import scipy.io
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from system_files import read_system

SMALL = ("1138_bus", "add32", "bayer10", "bips98_606", "nos3", "orsirr_1", "sherman5", "west0479")
LARGE = ("plate", "bracket", "taylor-hood", "maxwell")
Solve = Callable[[Any, Any], Any]


def microseconds(solve: Solve, matrix: Any, b: Any, runs: int) -> float:
    """The median after a warm-up. Each run has a new copy, and no analysis is kept from the one before."""
    times = []
    for _ in range(runs + 1):
        copy = matrix.copy()
        la.solve(sp.csr_matrix([[2.0, 1], [1, 2]]), np.ones(2))  # It displaces the latest analysis.
        start = time.perf_counter()
        x = solve(copy, b)
        times.append(1e6 * (time.perf_counter() - start))
        if not np.linalg.norm(b - matrix @ x) <= 1e-8 * np.linalg.norm(b) + 1e-14 * np.linalg.norm(abs(matrix) @ abs(x)):
            raise SystemExit("a solve left too large a residual")
    return statistics.median(times[1:])


def with_pardiso(upper: Any, b: Any) -> Any:
    """MKL's symmetric indefinite solver, with the defaults of its kind of matrix."""
    from pypardiso import PyPardisoSolver

    solver = PyPardisoSolver(mtype=-2)
    x = solver.solve(upper, b)
    solver.free_memory(everything=True)
    return x


def upper_with_diagonal(matrix: Any) -> Any:
    """PARDISO needs each diagonal entry to be stored."""
    upper, places = sp.triu(matrix, format="coo"), np.arange(matrix.shape[0])
    return sp.csr_matrix((np.r_[upper.data, 0.0 * places], (np.r_[upper.row, places], np.r_[upper.col, places])))


def small_case(name: str, folder: Path) -> tuple[float, float]:
    matrix = sp.csr_matrix(scipy.io.mmread(next(folder.glob(f"{name}.mtx*")), spmatrix=False))
    b = matrix @ (1 + np.arange(matrix.shape[0]) % 7 / 8)
    return microseconds(la.solve, matrix, b, 9), microseconds(spsolve, matrix, b, 9)


def large_case(name: str, folder: Path) -> tuple[float, float]:
    offsets, columns, values, b = read_system(folder / f"{name}.bin")
    matrix = sp.csr_matrix((values, columns, offsets))
    upper = upper_with_diagonal(matrix)
    ours = microseconds(lambda a, right: la.solver(a, la.ldlt()).solve(right), matrix, b, 5)
    return ours, microseconds(lambda _, right: with_pardiso(upper, right), matrix, b, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=("solve-real", "cpu-direct"))
    parser.add_argument("csv", type=Path)
    parser.add_argument("folder", type=Path, help="of Matrix Market files, or of the applications at a scale of 0.3")
    given = parser.parse_args()
    names, case, peer = (SMALL, small_case, "scipy") if given.family == "solve-real" else (LARGE, large_case, "pardiso")
    with open(given.csv, "a", encoding="utf-8") as file:
        for name in names:
            ours, theirs = case(name, given.folder)
            print(f"{given.family}/{name:20}  lacuna {ours:.1f}  {peer} {theirs:.1f}  {theirs / ours:.2f}x")
            print(f"{given.family}/{name},lacuna,{ours:.1f}\n{given.family}/{name},{peer},{theirs:.1f}", file=file)


if __name__ == "__main__":
    main()
