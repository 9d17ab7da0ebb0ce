#!/usr/bin/env python3
"""Appends CuPy's times for slices and assembly to a CSV file that lacuna-bench wrote."""

import statistics
import sys
from collections.abc import Callable

import cupy
from cupyx.scipy import sparse

SIDE = 100
SAMPLES = 7


def microseconds(work: Callable[[], object]) -> float:
    """The median, after a warm-up that also fills CuPy's memory pool."""
    times = []
    for _ in range(SAMPLES + 1):
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        work()
        stop.record()
        stop.synchronize()
        times.append(1e3 * float(cupy.cuda.get_elapsed_time(start, stop)))
    return statistics.median(times[1:])


def stencil() -> sparse.csr_matrix:
    """The 27-point pattern, with random values."""
    line = sparse.csr_matrix(sum(cupy.eye(SIDE, k=k) for k in (-1, 0, 1)))
    matrix = sparse.kron(sparse.kron(line, line, format="csr"), line, format="csr")
    matrix.sum_duplicates()
    matrix.data[:] = cupy.random.uniform(-1, 1, matrix.nnz)
    return matrix


def cases() -> dict[str, float]:
    a = stencil()
    size = a.shape[0]
    middle = slice(size // 4, size // 4 * 3)
    permutation = cupy.random.permutation(size).astype(cupy.int32)
    half = cupy.sort(permutation[: size // 2])
    coo = a.tocoo()
    order = cupy.random.permutation(a.nnz)
    triplets = (coo.data[order], (coo.row[order], coo.col[order]))
    assembly = microseconds(lambda: sparse.coo_matrix(triplets, shape=a.shape).tocsr())
    return {
        "slice/range": microseconds(lambda: a[middle, middle]),
        "slice/list": microseconds(lambda: a[half][:, half]),
        "slice/permute": microseconds(lambda: a[permutation][:, permutation]),
        "assemble/first": assembly,
        "assemble/again": assembly,  # CuPy keeps nothing.
    }


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: cupy_cases.py FILE.csv", file=sys.stderr)
        return 2
    with open(arguments[0], "a", encoding="utf-8") as file:
        for name, time in cases().items():
            print(f"{name:30}  cupy {time:.1f}")
            print(f"{name},cupy,{time:.1f}", file=file)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
