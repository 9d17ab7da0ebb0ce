"""Regularised factors, the inertia, and transposed factors."""

import re

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import is_single, relative_error
from references import laplacian


def test_the_inertia_counts_the_eigenvalues(dtype):
    matrix = (laplacian(14) - 2.125 * sp.eye_array(196)).astype(dtype)
    values = np.linalg.eigvalsh(matrix.toarray())
    counts = la.solver(matrix, la.ldlt()).inertia()
    assert counts == ((values > 0).sum(), (values < 0).sum(), 0)
    assert counts.negative == counts[1]
    with pytest.raises(la.Error, match="has no factors"):
        la.solver(matrix, la.minres()).inertia()


@pytest.mark.parametrize("method", [la.cholesky, la.ldlt, la.lu])
def test_a_redundant_row_is_refused_unless_the_factors_are_regularised(dtype, random, method):
    rows = sp.eye_array(30, 60) + sp.eye_array(30, 60, k=7)
    rows = sp.vstack([rows, rows.tocsr()[[3]] + rows.tocsr()[[9]]], format="csr").astype(dtype)
    x = random(60)
    with pytest.raises(la.SingularError):
        la.solver(rows @ rows.T, method())
    solver = la.solver(rows @ rows.T, method(regularize=True))
    projected = np.linalg.pinv(rows[:30].toarray().real.astype(float)) @ (rows[:30] @ x)
    assert relative_error(rows.T @ solver.solve(rows @ x), projected) < (1e-4 if is_single(dtype) else 1e-11)
    assert solver.inertia() == (30, 0, 1)


def lattice(side, stretch=1):
    line = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    return sp.kronsum(line, stretch * line, "csr")


@pytest.mark.parametrize("method", [la.ldlt, la.lu])
def test_graphs_without_a_diagonal_are_regularised(method):
    spokes = sp.csr_array((np.ones(19_999), (np.zeros(19_999, int), np.arange(1, 20_000))), shape=(20_000, 20_000))
    for matrix, inertia in ((spokes + spokes.T, (1, 1, 19_998)), (lattice(80), (3160, 3160, 80))):
        x = matrix @ np.cos(np.arange(matrix.shape[0]))
        solver = la.solver(matrix, method(regularize=True))
        assert relative_error(matrix @ solver.solve(x), x) < 1e-10
        assert solver.inertia() == inertia


@pytest.mark.parametrize("hub", [0, 1, 1e4])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_singular_structure_gives_no_huge_null_vector(hub, is_weighted):
    size = 20_000
    weights = 1 + is_weighted * np.sin(np.arange(size)) / 2
    weights[0] = hub / 2
    spokes = sp.csr_array((weights, (np.zeros(size, int), np.arange(size))), shape=(size, size))
    matrix = spokes + spokes.T
    solver = la.solver(matrix, la.ldlt(regularize=True))
    for phase in range(5):
        known = np.cos(phase + np.arange(size))
        x = np.asarray(solver.solve(matrix @ known))
        # The leaves' rows decide the hub, and the hub's row one sum of the leaves.
        assert x[0] == pytest.approx(known[0], rel=1e-12)
        assert weights[1:] @ x[1:] == pytest.approx(weights[1:] @ known[1:], abs=1e-6)
        assert np.linalg.norm(x) < np.linalg.norm(known)


@pytest.mark.parametrize("method", [la.ldlt, la.lu])
def test_weights_along_a_path_are_not_taken_for_units(dtype, method):
    weights = np.resize([1, 10], 30 if is_single(dtype) else 100)
    matrix = sp.diags_array([weights, weights], offsets=[1, -1], dtype=dtype).tocsr()
    known = np.cos(np.outer(np.arange(matrix.shape[0]), [1, 2])).astype(dtype)
    x = la.solver(matrix, method(regularize=True)).solve(matrix @ known)
    projector = np.linalg.pinv(matrix.toarray().astype(complex)) @ matrix
    assert relative_error(projector @ x, projector @ known) < (1e-4 if is_single(dtype) else 1e-10)


@pytest.mark.parametrize("method", [la.ldlt, la.lu])
@pytest.mark.parametrize("seed", range(12))
def test_penalties_hide_no_row_of_a_singular_matrix(method, seed):
    generator = np.random.default_rng(seed)
    is_pinned = generator.random(625) < 0.05
    matrix, known = lattice(25) + sp.diags_array(1e30 * is_pinned), generator.normal(size=625)
    x = la.solver(matrix, method(regularize=True)).solve(matrix @ known)
    assert relative_error(x[is_pinned], known[is_pinned]) < 1e-10
    assert relative_error((matrix @ x)[~is_pinned], (matrix @ known)[~is_pinned]) < 1e-7


def test_a_single_unknown_of_a_singular_tree_comes_back_in_other_units():
    size, generator = 2000, np.random.default_rng(3)
    units, children = 10 ** generator.uniform(-4, 4, size), np.arange(1, size)
    parents = (children - 1) // 2
    edges = sp.csr_array((units[parents] * units[children], (parents, children)), shape=(size, size))
    matrix = edges + edges.T
    solver = la.solver(matrix, la.ldlt(regularize=True))
    for node in range(0, size, 100):
        b = matrix[:, [node]].toarray().ravel()
        assert relative_error(matrix @ solver.solve(b), b) < 1e-7


@pytest.mark.parametrize("mirror", [2, 1 + 1j])
def test_a_hub_keeps_regularised_factors_sparse_without_symmetry(mirror):
    size = 3000
    spokes = sp.csr_array((np.ones(size - 1), (np.zeros(size - 1, int), np.arange(1, size))), shape=(size, size))
    matrix, known = (1 + mirror.imag * 1j) * spokes + mirror * spokes.T, np.cos(np.arange(size))
    solver = la.solver(matrix, la.lu(regularize=True))
    x = solver.solve(matrix @ known)
    assert (x[0], x[1:].sum()) == pytest.approx((known[0], known[1:].sum()))
    assert int(re.search(r"into (\d+) entries", str(solver))[1]) < 4 * size


@pytest.mark.parametrize("shift", [1e-3, 1e-8j])
def test_a_tiny_diagonal_keeps_the_factors_sparse(shift):
    matrix, x = lattice(120, 2**0.5) + shift * sp.eye_array(120**2), 1 + np.sin(np.arange(120**2)) / 2
    solver = la.solver(matrix, la.lu())
    assert relative_error(solver.solve(matrix @ x), x) < 1e-8
    assert int(re.search(r"into (\d+) entries", str(solver))[1]) < 4e6


def test_solve_applies_a_transposed_solver(dtype):
    matrix, b = np.array([[2, 1j if np.dtype(dtype).kind == "c" else 1], [0, 4]], dtype), np.ones(2, dtype)
    solver = la.solver(sp.csr_array(matrix), la.lu())
    assert relative_error(la.solve(solver.T, b), np.linalg.solve(matrix.T, b)) < 1e-6
    assert relative_error(la.solve(solver.H, b), np.linalg.solve(matrix.conj().T, b)) < 1e-6
