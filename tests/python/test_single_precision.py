"""Ill-conditioned systems in single precision are refused only if rounding their entries decides the answer."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla


def chain(springs):
    """The first and the last spring are fixed to walls."""
    return sp.diags_array([-springs[1:-1], springs[:-1] + springs[1:], -springs[1:-1]], offsets=[-1, 0, 1]).tocsc()


def assert_is_exact(matrix, solve, tolerance=1e-5):
    rounded, b = matrix.astype(np.float32), np.ones(matrix.shape[0], np.float32)
    expected = sla.spsolve(rounded.astype(float), b.astype(float))
    np.testing.assert_allclose(solve(rounded, b), expected, rtol=0, atol=tolerance * expected.max())


@pytest.mark.parametrize("size", [10_000, 200_000])
def test_a_long_uniform_chain(size):
    assert_is_exact(chain(np.full(size + 1, 0.1)), la.solve)


@pytest.mark.parametrize("method", [None, la.lu(), la.cholesky()])
def test_a_long_uneven_chain(rng, method):
    assert_is_exact(chain(rng.uniform(0.5, 1.5, 4001)), lambda a, b: la.solver(a, method).solve(b))


@pytest.mark.parametrize("shape", [(1, 4000), (30, 30), (130, 130)])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_floating_mesh_is_refused(rng, shape, spread):
    lines = [chain(np.r_[0, rng.uniform(0.1, 0.9) * (1 + spread * rng.uniform(-1, 1, side - 1)), 0]) for side in shape]
    matrix = sp.kronsum(*lines).astype(np.float32)
    with pytest.raises((la.SingularError, la.ConvergenceError)):
        la.solve(matrix, np.ones(matrix.shape[0], np.float32))


@pytest.mark.parametrize("spring", [1, 0.1])
def test_minres_on_a_chain(spring):
    assert_is_exact(chain(np.full(1001, float(spring))), lambda a, b: la.solver(a, la.minres()).solve(b), 1e-3)
