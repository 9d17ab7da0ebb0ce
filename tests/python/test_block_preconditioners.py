"""saddle_point(), cpr(), and the update of a preconditioner."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import is_single, relative_error
from references import laplacian

SIDE = 16
CELLS = SIDE * SIDE


def stokes():
    step, one = sp.eye_array(SIDE) - sp.eye_array(SIDE, k=-1), sp.eye_array(SIDE)
    divergence = sp.hstack([sp.kron(step, one, "csr"), sp.kron(one, step, "csr")])
    return sp.block_array([[sp.block_diag([laplacian(SIDE)] * 2), divergence.T], [divergence, None]], format="csr")


def waterflood():
    transport = 3 * sp.eye_array(CELLS) - 2 * sp.eye_array(CELLS, k=-SIDE)
    return sp.kron(laplacian(SIDE), [[0.75, 0], [0.25, 0]], "csr") + sp.kron(transport, [[0, -1], [0, 1]], "csr")


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (stokes, la.saddle_point),
        (stokes, lambda: la.saddle_point(range(2 * CELLS, 3 * CELLS), sp.eye_array(CELLS))),
        (stokes, lambda: la.saddle_point(constraints=np.arange(3 * CELLS) >= 2 * CELLS)),
        (waterflood, la.cpr),
        (waterflood, lambda: la.cpr(block_size=2)),
    ],
)
def test_a_known_answer(dtype, random, make, kind):
    matrix = make().astype(dtype)
    x = random(matrix.shape[0])
    solver = la.solver(matrix, la.fgmres(), kind())
    assert relative_error(solver.solve(matrix @ x), x) < (1e-2 if is_single(dtype) else 1e-5)
    assert solver.report.iterations < 150


@pytest.mark.parametrize("method", [la.fgmres, la.bicgstab])
def test_a_multiplier_may_fix_the_mean_pressure(dtype, random, method):
    step, one = sp.eye_array(SIDE - 1, SIDE) - sp.eye_array(SIDE - 1, SIDE, k=1), sp.eye_array(SIDE)
    gradient = sp.vstack([sp.kron(step, one), sp.kron(one, step)])
    mean = np.ones((1, CELLS))
    viscous = gradient @ gradient.T + sp.eye_array(gradient.shape[0])
    matrix = sp.block_array([[viscous, gradient, None], [gradient.T, None, mean.T], [None, mean, None]], format="csr").astype(
        dtype
    )
    x, solver = random(matrix.shape[0]), la.solver(matrix, method(), la.saddle_point())
    for factor in (1, 3):
        solver.update(factor * matrix)
        assert relative_error(solver.solve(factor * matrix @ x), x) < (1e-2 if is_single(dtype) else 1e-6)
        assert solver.report.iterations < 150


@pytest.mark.parametrize("penalty", [0, 1e30])
def test_the_pressures_are_right_however_the_walls_are_held(penalty):
    units = sp.diags_array(np.where(np.arange(3 * CELLS) < 2 * CELLS, 1, 1 / SIDE))
    matrix, is_wall = units @ stokes() @ units, 1.0 * (np.arange(3 * CELLS) % SIDE == 0) * (np.arange(3 * CELLS) < CELLS)
    held = (
        matrix + sp.diags_array(penalty * is_wall) if penalty else sp.diags_array(1 - is_wall) @ matrix + sp.diags_array(is_wall)
    )
    x = 1 + np.sin(np.arange(3 * CELLS)) ** 2
    assert np.abs(la.solver(held, la.fgmres(), la.saddle_point()).solve(held @ x) - x).max() < 1e-8


def test_mistakes_are_named():
    with pytest.raises(la.Error, match="list of rows"):
        la.saddle_point([0.5])
    with pytest.raises(la.Error, match="but the mask 600"):
        la.preconditioner(stokes(), la.saddle_point(np.arange(600) >= 2 * CELLS))
    with pytest.raises(la.Error, match="must have entries"):
        la.saddle_point(schur=la.linear_operator((2, 2), lambda v: v))
    with pytest.raises(la.Error, match="float32"):
        la.preconditioner(laplacian(4, np.float32), la.jacobi()).update(laplacian(4))


def test_an_operator_follows_the_preconditioner_that_it_holds(dtype, random):
    matrix, r = laplacian(SIDE, dtype), la.Array(random(CELLS))
    inverse = la.preconditioner(matrix, la.amg())
    twice, before = 2 * inverse, inverse @ r
    inverse.update(8 * matrix)
    assert relative_error(np.asarray(4 * (twice @ r)), np.asarray(before)) < 1e-4
