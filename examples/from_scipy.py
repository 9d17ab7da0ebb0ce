"""Principal components of a count matrix, as one would write them for SciPy."""

import lacuna as la
import numpy as np

rng = np.random.default_rng(0)
cell = rng.integers(3000, size=600_000)
gene = np.where(
    rng.random(cell.size) < 0.25, 100 * (cell % 3) + rng.integers(100, size=cell.size), rng.integers(2000, size=cell.size)
)

counts = la.csr_array((np.ones(cell.size), (cell, gene)), shape=(3000, 2000))
X = (counts * (1e4 / counts.sum(axis=1, keepdims=True))).log1p().tocsr()
U, s, Vh = la.svds(X - X.mean(axis=0), 2)

scores = np.asarray(U * s)
centres = np.array([scores[kind::3].mean(axis=0) for kind in range(3)])
print(np.sum((scores @ centres.T).argmax(axis=1) == np.arange(3000) % 3), "cells lie with their own type.")
