"""lacuna-solve, and multigrid on many ranks for a mesh that only SciPy can make."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp
from references import assert_close, assert_solves, laplacian


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)


def test_the_tool_solves_and_shows(tmp_path, solve_tool, random):
    a = laplacian(20)
    sp.save_npz(tmp_path / "a.npz", a)
    for b in (random(400), random(400, 2)):
        np.save(tmp_path / "b.npy", b)
        shown = run(solve_tool, "a.npz", "b.npy", "-o", "x.npy", cwd=tmp_path)
        assert shown.returncode == 0 and "400 x 400, real, with 1920 entries" in shown.stdout
        assert all(word in shown.stdout for word in ("symmetric", "estimated to be the fastest", "Times", "Residual"))
        assert_solves(a, np.load(tmp_path / "x.npy"), b)


def test_the_tool_finds_or_makes_a_right_side(tmp_path, solve_tool):
    (tmp_path / "own.mtx").write_text("%%MatrixMarket matrix coordinate real general\n%%AMGX rhs\n2 2 2\n1 1 2\n2 2 4\n2\n6\n4\n")
    scipy.io.mmwrite(tmp_path / "tall.mtx", sp.coo_array([[1.0, 0], [0, 1], [1, 1]]))
    sp.save_npz(tmp_path / "large.npz", laplacian(400))
    for name, expected, words in (
        ("own.mtx", [3.0, 1], "from own.mtx"),
        ("tall.mtx", [1.0, 1], "LSMR"),
        ("large.npz", np.ones(160_000), "Progress"),
    ):
        assert words in run(solve_tool, name, "-o", "x.mtx", cwd=tmp_path).stdout
        assert_close(scipy.io.mmread(tmp_path / "x.mtx")[:, 0], np.array(expected), slack=1e10)


def test_the_tool_fails_plainly(tmp_path, solve_tool):
    np.save(tmp_path / "ones.npy", np.ones((2, 2)))
    np.save(tmp_path / "long.npy", np.ones(3))
    for arguments, status, words in (
        ([], 2, "usage"),
        (["ones.npy", "-x"], 2, "usage"),
        (["absent"], 1, "can't open"),
        (["ones.npy", "-o", "x.npy"], 1, "singular"),
        (["ones.npy", "long.npy"], 1, "right-hand side has 3"),
        (["ones.npy", "-o", "./ones.npy"], 1, "also an input"),
    ):
        shown = run(solve_tool, *arguments, cwd=tmp_path)
        assert shown.returncode == status and words in shown.stderr
    assert not (tmp_path / "x.npy").exists()


def test_eight_ranks_add_few_iterations_on_tetrahedra(tmp_path, mpi_bench):
    made = run(sys.executable, Path(__file__).parent.parent / "bench/make_systems.py", tmp_path, "--scale", "0.45", "tetrahedra")
    assert made.returncode == 0, made.stderr
    on_cpu = os.environ | {"LACUNA_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    one, eight = (
        int(re.search(r"(\d+) iterations", run("mpiexec", "-n", ranks, mpi_bench, tmp_path, "tetrahedra", env=on_cpu).stdout)[1])
        for ranks in (1, 8)
    )
    assert eight <= 1.3 * one
