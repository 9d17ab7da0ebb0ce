#!/usr/bin/env python3
"""Appends the times of la.solve on CuPy's arrays to a CSV file that lacuna-bench wrote."""

import statistics
import sys
import time
from pathlib import Path

import cupy
import lacuna as la
import numpy as np
from cupyx.scipy import sparse


def microseconds(path: Path) -> float:
    """The median of three after a warm-up, conversions included. Nothing is kept for CuPy's matrix between calls."""
    with open(path, "rb") as file:
        rows, entries, _ = np.fromfile(file, "<i8", 3)
        offsets, columns, values, b = (
            cupy.asarray(np.fromfile(file, dtype, count))
            for dtype, count in (("<i4", rows + 1), ("<i4", entries), ("<f8", entries), ("<f8", rows))
        )
    matrix = sparse.csr_matrix((values, columns, offsets), (int(rows), int(rows)))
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
