"""The benchmark's files of linear systems, and the command line of the scripts that write them.

A file holds, little-endian: int64 rows, entries, modes; int32 row offsets and columns; float64 values, the right-hand side,
and `modes` near-null vectors one after another (the rigid-body motions of solids and plates, otherwise none).
"""

import argparse
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

Array: TypeAlias = np.ndarray[Any, Any]
Rng: TypeAlias = np.random.Generator


def save(path: Path, matrix: Any, load: Array, modes: Array | None, is_symmetric: bool) -> None:
    """A symmetric matrix is made so to the last bit."""
    matrix = sp.csr_matrix((matrix + matrix.T) / 2 if is_symmetric else matrix)
    matrix.sum_duplicates()
    modes = np.zeros(0) if modes is None else modes
    parts = [([len(load), matrix.nnz, len(modes)], "<i8"), (matrix.indptr, "<i4"), (matrix.indices, "<i4")]
    with open(unfinished := path.with_suffix(".part"), "wb") as file:
        for part, kind in parts + [(matrix.data, "<f8"), (load, "<f8"), (modes, "<f8")]:
            np.ascontiguousarray(part, kind).tofile(file)
    unfinished.replace(path)
    print(f"{path.stem}: {len(load)} rows, {matrix.nnz} entries", flush=True)


def main(description: str, names: Collection[str], write: Callable[[str, Path, float, Rng], None]) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(names))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in names]:
        parser.error(f"no system is called {', '.join(unknown)}; choose from {', '.join(names)}")
    given.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(write, name, given.folder / f"{name}.bin", given.scale, np.random.default_rng(given.seed))
            for name in given.names
        ]
        for job in jobs:
            job.result()


def read_system(path: Path) -> list[Any]:
    """The offsets, columns and values, and the right-hand side."""
    with open(path, "rb") as file:
        rows, entries, _ = np.fromfile(file, "<i8", 3)
        return [np.fromfile(file, *part) for part in (("<i4", rows + 1), ("<i4", entries), ("<f8", entries), ("<f8", rows))]
