#!/usr/bin/env python3
"""Writes the benchmark's batches of sparse systems, each as FOLDER/NAME.bin. Needs NumPy and SciPy.

usage: make_batches.py FOLDER [--share S] [--seed N] [NAME...]

A batch is many systems with one pattern. --share multiplies their number. A file holds, little-endian:
int64 rows, entries, count; int32 row offsets and columns; then float64 values and right-hand sides, system by system.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay

Rng = np.random.Generator
Batch = tuple[Any, Any]


def with_diagonal(links: Any, off_diagonal: Any, shift: Any, axis: int) -> Batch:
    """Each diagonal entry is the shift less the sum of the others in its column (axis 0) or row (axis 1)."""
    pattern = sp.csr_matrix(abs(links) + sp.identity(links.shape[0]))
    pattern.sort_indices()
    places = pattern.tocoo()
    is_diagonal = places.row == places.col
    values = off_diagonal(places) * ~is_diagonal
    lines = sp.csr_matrix((np.ones(pattern.nnz), ((places.col, places.row)[axis], np.arange(pattern.nnz))))
    values[:, is_diagonal] = shift - (lines @ values.T).T
    return pattern, values


def chemistry(count: int, rng: Rng) -> Batch:
    """An implicit step of 54 species, with rates over six decades. Eight radicals meet every species."""
    links = rng.random((54, 54)) < 0.06
    links[:8] = links[:, :8] = True

    def rates(places: Any) -> Any:
        return -(10 ** (rng.uniform(-2, 3, places.nnz) + rng.uniform(-0.5, 0.5, (count, places.nnz))))

    return with_diagonal(sp.csr_matrix(links * 1.0), rates, 1, 0)


def plasma(count: int, rng: Rng) -> Batch:
    """An implicit step of drift and diffusion on a grid of 32 by 31, with nine points. Some members are much stiffer."""
    near = [sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], (n, n)) for n in (32, 31)]

    def rates(places: Any) -> Any:
        return -rng.uniform(0.5, 1.5, (count, places.nnz)) * 10 ** rng.uniform(-1.5, 0.5, (count, 1))

    return with_diagonal(sp.kron(*near), rates, 1, 1)


def power(count: int, rng: Rng) -> Batch:
    """A sparse planar network of 10,000 nodes, held at a few. Admittances span four decades, so iterations crawl."""
    cells = Delaunay(rng.random((10000, 2))).simplices
    edges = sp.csr_matrix((np.ones(cells.size), (cells.ravel(), np.roll(cells, 1, 1).ravel())))
    edges = sp.triu(edges + edges.T).tocsr()
    edges.data = rng.random(edges.nnz) + 1
    lines = sp.csgraph.minimum_spanning_tree(edges) + edges.multiply(edges > 1.8)
    lines.data = 10 ** rng.uniform(-2, 2, lines.nnz)
    lines = (lines + lines.T).tocsr()

    def rates(places: Any) -> Any:
        return -np.ravel(lines[places.row, places.col]) * rng.uniform(0.8, 1.2, (count, places.nnz))

    return with_diagonal(lines, rates, 10.0 * (np.arange(10000) % 2500 == 0), 1)


BATCHES: dict[str, tuple[Callable[[int, Rng], Batch], int]] = {
    "chemistry": (chemistry, 32768),
    "plasma": (plasma, 4096),
    "power": (power, 1024),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(BATCHES))
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_intermixed_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in given.names:
        rng = np.random.default_rng(given.seed)
        make, count = BATCHES[name][0], max(1, round(BATCHES[name][1] * given.share))
        pattern, values = make(count, rng)
        rows = pattern.shape[0]
        parts = [([rows, pattern.nnz, count], "<i8"), (pattern.indptr, "<i4"), (pattern.indices, "<i4")]
        with open(given.folder / f"{name}.bin", "wb") as file:
            for part, kind in [*parts, (values, "<f8"), (rng.random((count, rows)), "<f8")]:
                np.asarray(part, kind).tofile(file)
        print(f"{name}: {count} systems of {rows} rows and {pattern.nnz} entries", flush=True)
