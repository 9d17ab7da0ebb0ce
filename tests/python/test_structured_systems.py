"""What solve(A, b) makes of graphs, reservoirs and flows that are awkward in some way."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import graph_laplacian, grid_links, relative_error


def twin_communities(rate, size=2000):
    """The stationary equations of two equal chains with hubs, whose first state is pinned to 1."""
    first = np.repeat(np.arange(size), 4)
    second = (size * np.random.default_rng(0).random(4 * size) ** 4).astype(int)
    ring = sp.eye_array(size, k=1) + sp.eye_array(size, k=1 - size)
    rates = sp.block_diag([sp.csr_array((1.0 * (first != second), (first, second)), (size, size)) + ring] * 2, "lil")
    rates[size // 2, size + size // 2] = rates[size + size // 2, size // 2] = rate
    balance = sp.csr_array((sp.diags_array(rates @ np.ones(2 * size)) - rates).T)
    pin = 1.0 * (np.arange(2 * size) == 0)
    return sp.csr_array(sp.vstack([sp.csr_array([pin]), balance[1:]])), pin


def test_two_equal_communities_get_equal_shares():
    first, second = np.split(la.solve(*twin_communities(2.0**-10)), 2)
    assert relative_error(second, first) < 1e-6


@pytest.mark.parametrize("rate", [2.0**-40, 0])
def test_a_community_that_rounding_cuts_off_is_refused(rate):
    with pytest.raises(la.SingularError):
        la.solve(*twin_communities(rate))


def test_bicgstab_takes_a_unit_vector():
    matrix = sp.csr_array([[1.0, 0, 0], [50, 2, 1], [70, -1, 3]])
    found = la.solver(matrix, la.bicgstab()).solve(np.array([1.0, 0, 0]))
    assert relative_error(found, np.array([1, -80 / 7, -190 / 7])) < 1e-7


def three_phases(side, well):
    flow = graph_laplacian(*grid_links(side), np.ones(2 * side * (side - 1)))
    flow = flow + sp.diags_array(well * (np.arange(side * side) == 0))
    transport = 3 * sp.eye_array(side * side) - 2 * sp.eye_array(side * side, k=-side)
    by_pressure, by_saturations = [[0.5, 0, 0], [0.25, 0, 0], [0.25, 0, 0]], [[0, -1, -1], [0, 1, 0], [0, 0, 1]]
    return sp.bsr_array(sp.kron(flow, by_pressure) + sp.kron(transport, by_saturations), blocksize=(3, 3)).tocsr()


def test_three_phases_are_no_saddle_point(rng):
    matrix = three_phases(100, 1.0)
    x = rng.uniform(1, 2, matrix.shape[0])
    solver = la.solver(matrix)
    assert relative_error(solver.solve(matrix @ x), x) < 1e-6
    assert solver.report.method == "BiCGSTAB with CPR"


def test_a_reservoir_with_immobile_water_gets_cpr():
    side = 24
    step, cells = sp.eye_array(side - 1, side) - sp.eye_array(side - 1, side, k=1), side**3
    faces = sp.vstack([sp.kron(sp.kron(sp.eye_array(side**k), step), sp.eye_array(side ** (2 - k))) for k in range(3)], "csr")
    water = np.clip(1 - np.indices((side,) * 3).sum(0).ravel() / (1.5 * side), 0, 0.8)
    upwind, one, weigh = faces.maximum(0), sp.eye_array(cells), sp.diags_array
    s, well = upwind @ water, weigh(1.0 * (np.arange(cells) == cells - 1))
    blocks = [
        [faces.T @ weigh(s**2) @ faces + weigh(1e-4 * water), one + faces.T @ weigh(0.6 * s) @ upwind],
        [faces.T @ weigh((1 - s) ** 2 / 5) @ faces + 1e-4 * one + well, -one - faces.T @ weigh(0.12 * (1 - s)) @ upwind],
    ]
    by_cells = np.arange(2 * cells).reshape(2, -1).T.ravel()
    matrix = sp.block_array(blocks, format="csr")[by_cells][:, by_cells].tobsr((2, 2)).tocsr()
    x, solver = 1 + np.sin(np.arange(2 * cells)) ** 2, la.solver(matrix)
    assert np.abs(solver.solve(matrix @ x) - x).max() < 1e-5
    assert solver.report.method == "BiCGSTAB with CPR"


def test_a_closed_reservoir_is_refused():
    matrix = three_phases(80, 0.0)
    with pytest.raises(la.SingularError):
        la.solve(matrix, matrix @ np.arange(matrix.shape[0], dtype=float))


@pytest.mark.parametrize(("sign", "regularisation"), [(1, 0), (-1, 0), (1, 1e-10)])
def test_an_enclosed_flow_has_its_velocities(sign, regularisation):
    side = 90
    step, one = sp.eye_array(side, side - 1) - sp.eye_array(side, side - 1, k=-1), sp.eye_array(side)
    divergence = sp.hstack([sp.kron(step, one, "csr"), sp.kron(one, step, "csr")])
    short, long = step.T @ step, step @ step.T + sp.diags_array(1.0 * (np.arange(side) % (side - 1) == 0))
    viscosity = sp.block_diag([sp.kronsum(long, short), sp.kronsum(short, long)])
    corner = -regularisation * sp.eye_array(side * side)
    matrix = sp.block_array([[viscosity, divergence.T], [sign * divergence, corner]], format="csr")
    x = 1.0 + np.arange(matrix.shape[0]) % 5
    velocities = slice(viscosity.shape[0])
    assert relative_error(la.solve(matrix, matrix @ x)[velocities], x[velocities]) < 1e-6


@pytest.mark.parametrize("shift", [0, 0.01j])
def test_a_complex_flow_between_closed_walls(shift):
    line = sp.diags_array([-11.0, -1], offsets=[-1, 1], shape=(20, 20))
    links = sp.kronsum(sp.kronsum(line, line), line)
    a = sp.csr_array(links - sp.diags_array(links.sum(axis=1) - 0.01 - shift), dtype=complex)
    expected = np.exp(1j * np.arange(a.shape[0]))
    assert relative_error(la.solve(a, a @ expected), expected) < 1e-5
