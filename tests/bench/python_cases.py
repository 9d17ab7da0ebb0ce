#!/usr/bin/env python3
"""Appends the times of la.solve on CuPy's arrays to a CSV file that lacuna-bench wrote."""

import statistics
import sys
import time
from pathlib import Path

import cupy
import lacuna as la
from cupyx.scipy import sparse
from system_files import read_system


def microseconds(path: Path) -> float:
    """The median of three after a warm-up, conversions included. Nothing is kept for CuPy's matrix between calls."""
    offsets, columns, values, b = map(cupy.asarray, read_system(path))
    matrix = sparse.csr_matrix((values, columns, offsets), (len(b), len(b)))
    times = []
    for _ in range(4):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        x = la.solve(matrix, b)
        cupy.cuda.Device().synchronize()
        times.append(1e6 * (time.perf_counter() - start))
        if not cupy.linalg.norm(b - matrix @ x) <= 1.001e-8 * cupy.linalg.norm(b):
            raise SystemExit(f"{path}: the residual is too large")
    return statistics.median(times[1:])


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        print("usage: python_cases.py FILE.csv SYSTEMS_FOLDER", file=sys.stderr)
        return 2
    with open(arguments[0], "a", encoding="utf-8") as file:
        for name in ("poisson3d", "tetrahedra"):
            taken = microseconds(Path(arguments[1], f"{name}.bin"))
            print(f"python/{name:23}  lacuna {taken:.1f}")
            print(f"python/{name},lacuna,{taken:.1f}", file=file)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
