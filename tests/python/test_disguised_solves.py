"""Easy systems in disguise. Each answer's error is compared with the known solution of the plain problem."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spl
from disguises import (
    graph_laplacian,
    grid_links,
    is_single,
    normal,
    penalised,
    renumbered,
    scaled,
    units,
    weakly_linked,
)

# solve(A, b) factors the first, and iterates on the second.
SIDES = [12, 150]


def worst_error(actual, expected):
    return abs(np.asarray(actual) - expected).max() / abs(expected).max()


def line(size):
    return sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def free_grid(side):
    first, second = grid_links(side)
    return graph_laplacian(first, second, np.ones(len(first)))


def with_island(rng, side, weakness, width=2):
    """A grid that is held at 1 along one edge, so that its solution is 1. Its weights add up without rounding."""
    inside = np.zeros((side, side), bool)
    top, left = rng.integers(3, side - width - 1, 2)
    inside[top : top + width, left : left + width] = True
    first, second = grid_links(side)
    weights = weakly_linked(first, second, 1.0 * rng.integers(1, 4, len(first)), inside.ravel(), weakness)
    held = 1.0 * (np.arange(side * side) < side)
    return sp.csr_array(graph_laplacian(first, second, weights) + sp.diags_array(held)), held, inside.ravel()


def in_other_units(rng, kind, size, decades):
    if kind == "random":
        return units(rng, size, decades)
    place = np.linspace(-0.5, 0.5, size)
    return np.exp2(decades * np.log2(10) * place if kind == "smooth" else np.round(1.6 * decades) * np.sign(place))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("kind", ["random", "smooth", "halves"])
def test_units_change_nothing(rng, kind, side):
    dtype = np.dtype(rng.choice(["float32", "float64", "complex64", "complex128"]))
    size = side * side
    plain = sp.csr_array(free_grid(side) + 0.02 * sp.eye_array(size))
    x = 3 + normal(rng, dtype, size)
    other = in_other_units(rng, kind, size, 12 if is_single(dtype) else 30)
    same = np.ones(size)
    rows, columns = [(other, same), (same, other), (other, other)][rng.integers(3)]
    found = la.solve(scaled(plain, rows, columns).astype(dtype), (rows * (plain @ x)).astype(dtype))
    assert worst_error(np.asarray(found) * columns, x) < (2e-3 if is_single(dtype) else 1e-5)


@pytest.mark.parametrize("side", [12, 60, 120])
def test_rows_and_columns_change_units_in_different_places(rng, side):
    plain = sp.csr_array(sp.kronsum(line(side), line(side)))
    place = np.arange(side * side)
    rows = np.where(place % side < rng.integers(2, side - 2), 1, 10 ** rng.uniform(-30, 30))
    columns = np.where(place // side < rng.integers(2, side - 2), 1, 10 ** rng.uniform(-30, 30))
    x = 1 + rng.random(side * side)
    assert worst_error(np.asarray(la.solve(scaled(plain, rows, columns), rows * (plain @ x))) * columns, x) < 1e-5


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("bits", [20, 30, 40])
def test_a_weakly_linked_region_is_solved(rng, side, bits):
    matrix, b, _ = with_island(rng, side, 2.0**-bits, rng.integers(2, 5))
    order = rng.permutation(len(b))
    # Rounding the island's rows would move it this far.
    allowed = max(1e-5, 30 * 2.0 ** (bits - 52))
    assert worst_error(la.solve(renumbered(matrix, order), b[order]), np.ones(len(b))) < allowed
    assert worst_error(la.solver(matrix, la.cg(), la.amg()).solve(b), np.ones(len(b))) < allowed


def test_a_weakly_linked_region_among_dominant_rows(rng):
    matrix, b, inside = with_island(rng, 150, 2.0**-34)
    shift = 4.0 * ~inside
    assert worst_error(la.solve(matrix + sp.diags_array(shift), b + shift), np.ones(len(b))) < 1e-4


def test_a_weakly_linked_region_in_other_units(rng):
    matrix, b, _ = with_island(rng, 150, 2.0**-30)
    other = units(rng, len(b), 10)
    assert worst_error(np.asarray(la.solve(scaled(matrix, other, other), other * b)) * other, np.ones(len(b))) < 1e-4


@pytest.mark.parametrize("side", [12, 50])
def test_a_weakly_linked_region_in_an_operator(rng, side):
    matrix, b, _ = with_island(rng, side, 2.0**-32)
    assert worst_error(la.solve(spl.aslinearoperator(matrix), b), np.ones(len(b))) < 1e-4


def test_many_right_sides_are_each_judged(rng):
    matrix, b, _ = with_island(rng, 150, 2.0**-26)
    x = np.c_[np.ones(len(b)), rng.random((len(b), 2))]
    assert worst_error(la.solver(matrix, la.cg(), la.amg()).solve(matrix @ x), x) < 1e-4


@pytest.mark.parametrize("side", SIDES)
def test_a_link_that_rounding_lost_is_refused(rng, side):
    matrix, b, _ = with_island(rng, side, 1e-18)
    with pytest.raises(la.SingularError):
        la.solve(matrix, b)


@pytest.mark.parametrize("side", SIDES)
def test_a_floating_part_beside_a_penalty_is_refused(rng, side):
    penalty = 10 ** rng.uniform(10, 30)
    matrix = penalised(sp.block_diag([free_grid(side), rng.random() * free_grid(rng.integers(2, 10))]), [0], penalty)
    b = np.r_[penalty, rng.random(matrix.shape[0] - 1)]
    with pytest.raises(la.SingularError):
        la.solve(matrix, b)
    with pytest.raises(la.ConvergenceError):
        la.solver(matrix, la.cg(max_iterations=100), la.amg()).solve(b)


@pytest.mark.parametrize("side", SIDES)
def test_huge_rows_without_a_load_are_solved(rng, side):
    matrix, b, _ = with_island(rng, side, 1)
    rows = np.where((b == 0) & (rng.random(len(b)) < 0.1), 1e25, 1)
    assert worst_error(la.solve(scaled(matrix, rows), b), np.ones(len(b))) < 1e-5


@pytest.mark.parametrize("size", [1, 2, 100, 400, 2100])
def test_an_operator_gets_a_method_that_suits_it(size):
    x = np.arange(1.0, size + 1) * np.arange(size, 0, -1) / 2
    assert worst_error(la.solve(spl.aslinearoperator(line(size)), np.ones(size)), x) < 1e-6
    if size <= 400:
        drifting = sp.csr_array(line(size) + 0.01 * (sp.eye_array(size) - sp.eye_array(size, k=-1)))
        assert worst_error(la.solve(spl.aslinearoperator(drifting), drifting @ x), x) < 1e-6


def test_a_solver_follows_its_operator():
    factor = np.array(1.0)
    solver = la.solver(spl.LinearOperator((3, 3), lambda v: factor * (line(3) @ v), dtype=float))
    assert worst_error(solver.solve(np.ones(3)), np.array([1.5, 2, 1.5])) < 1e-12
    factor[...] = 2
    assert worst_error(solver.solve(np.ones(3)), np.array([0.75, 1, 0.75])) < 1e-12


def test_multigrid_on_a_nearly_consistent_singular_system(rng):
    matrix = rng.random() * free_grid(rng.integers(12, 70))
    x = rng.standard_normal(matrix.shape[0])
    b = matrix @ x
    found = np.asarray(la.solver(matrix, la.cg(), la.amg()).solve(b + 1e-10 * b.std()))
    assert worst_error(found - found.mean(), x - x.mean()) < 1e-5


@pytest.mark.parametrize("size", [2, 3, 10, 32, 60])
def test_blocks_are_refused_only_if_singular(rng, dtype, size):
    left, right = (np.linalg.qr(normal(rng, dtype, size, size))[0] for _ in range(2))
    rows, columns = (units(rng, size, rng.choice([0, 10])) for _ in range(2))

    def solved(least):
        plain = (left * np.r_[np.ones(size - 1), least]) @ right
        block = (rows[:, None] * plain * columns).astype(dtype)
        return np.asarray(la.solve(la.blockdiag(block[None]), (rows * plain.sum(axis=1)).astype(dtype))) * columns

    assert worst_error(solved(1e3 * np.finfo(dtype).eps), np.ones(size)) < 0.1
    with pytest.raises(la.SingularError):
        solved(0)


@pytest.mark.parametrize("method", [la.gmres, la.bicgstab])
@pytest.mark.parametrize("kind", [la.amg, la.ilu0])
@pytest.mark.parametrize("unit", [1e3, 1e6, 2e11])
def test_identity_rows_beside_rows_in_physical_units(method, kind, unit):
    held = 1.0 * (np.arange(900) < 30)
    matrix = sp.csr_array(scaled(free_grid(30), unit * (1 - held)) + sp.diags_array(held))
    assert worst_error(la.solver(matrix, method(), kind()).solve(20 * held), np.full(900, 20)) < 1e-5


def test_multigrid_gives_up_soon_on_a_rod_with_no_solution():
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(2999, 3000))
    solver = la.solver(sp.csr_array(step.T @ step), la.cg(), la.amg())
    with pytest.raises(la.ConvergenceError):
        solver.solve(np.ones(3000))
    assert solver.report.iterations < 100


def test_an_operator_that_carries_a_flow_along_a_line():
    matrix = sp.diags_array([-1.01, 1.02, -0.01], offsets=[-1, 0, 1], shape=(3000, 3000), format="csr")
    b = np.ones(3000)
    assert worst_error(la.solve(spl.aslinearoperator(matrix), b), spl.spsolve(matrix, b)) < 1e-6


def test_incomplete_cholesky_of_a_negative_definite_matrix(rng, dtype):
    matrix = -sp.csr_array(free_grid(12) + sp.eye_array(144)).astype(dtype)
    x = normal(rng, dtype, 144)
    assert worst_error(la.solver(matrix, la.cg(), la.ic0()).solve((matrix @ x).astype(dtype)), x) < 1e-3
