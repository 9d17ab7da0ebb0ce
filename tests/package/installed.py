"""Runs where only NumPy and the wheel are installed. With LACUNA_TEST_DATA it solves bcsstk16 too."""

import os
from importlib import resources
from pathlib import Path

import lacuna as la
import numpy as np

np.testing.assert_allclose(la.solve([[4, 0, 1], [0, 3, 0], [2, 1, 5]], [7, 6, 19]), [1, 2, 3])
assert resources.files(la).joinpath("py.typed").is_file() and resources.files(la).joinpath("_core.pyi").is_file()
if folder := os.environ.get("LACUNA_TEST_DATA"):
    matrix = la.read_sparse(next(Path(folder, "matrices").glob("bcsstk16.*")))
    answer = 1 + np.arange(matrix.shape[0]) % 7 / 8
    np.testing.assert_allclose(la.solve(matrix, matrix @ answer), answer, rtol=1e-5)
    print("bcsstk16 is solved.")
