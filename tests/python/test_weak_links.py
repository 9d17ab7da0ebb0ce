"""Regions that hang on one weak link, under methods that the user names and as operators. Every b is exact."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator


def chain(held, free, link):
    """A line whose first part is grounded, and whose second hangs on it by `link`."""
    weights = np.ones(held + free - 1)
    weights[held - 1] = link
    ground = 1.0 * (np.arange(held + free) < held)
    diagonal = np.r_[weights, 0] + np.r_[0, weights] + ground
    return sp.diags_array([-weights, diagonal, -weights], offsets=[-1, 0, 1]).tocsr()


@pytest.mark.parametrize("method", [la.cg, la.minres, la.gmres, la.bicgstab])
@pytest.mark.parametrize(("held", "link"), [(1, 2.0**-30), (998, 2.0**-30), (998, 2.0**-20)])
def test_a_named_method_crosses_a_lone_link(method, held, link):
    a = chain(held, 2, link)
    x = 1.0 + np.arange(held + 2) % 7
    np.testing.assert_allclose(la.solver(a, method(), la.jacobi()).solve(a @ x), x, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "kind"), [(la.minres, la.jacobi), (la.minres, la.ic0), (la.bicgstab, la.jacobi), (la.bicgstab, la.ilu0)]
)
def test_a_named_method_crosses_a_seam(method, kind):
    side = 60
    across = sp.diags_array([-1.0, np.r_[1, np.full(side - 2, 2), 1], -1.0], offsets=[-1, 0, 1], shape=(side, side))
    a = (sp.kron(chain(30, 30, 2.0**-33), sp.eye_array(side)) + sp.kron(sp.eye_array(60), across)).tocsr()
    x = np.repeat([1.0, 64.0], 30 * side)
    np.testing.assert_allclose(la.solver(a, method(), kind()).solve(a @ x), x, rtol=1e-3)


@pytest.mark.parametrize(("free", "link"), [(20000, 2.0**-33), (200, 2.0**-40)])
def test_multigrid_takes_no_weakly_linked_region_for_a_null_space(free, link):
    a = chain(1000, free, link)
    x = np.ones(1000 + free)
    np.testing.assert_allclose(la.solver(a, la.cg(), la.amg()).solve(a @ x), x, atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_multigrid_in_single_precision_on_a_long_line(seed):
    a = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(3000, 3000)).tolil()
    a[-1, -1] = 1
    a = a.tocsr().astype(np.float32)
    x = np.random.default_rng(seed).integers(1, 99, 3000).astype(np.float32)
    # Rounding one residual to single precision moves the answer by about a hundredth of its size.
    np.testing.assert_allclose(la.solver(a, la.cg(), la.amg()).solve(a @ x), x, atol=2)


@pytest.mark.parametrize(("dtype", "exponent"), [(np.float32, 17), (np.float64, 45)])
def test_multigrid_takes_no_units_for_a_null_space(dtype, exponent):
    plain = np.array([[2, 0, -1], [0, 0, 0], [-1, 0, 1]]) + 2.0**-10 * np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])
    x = np.array([1.0, 8, 7])
    units = 2.0 ** np.array([-exponent, exponent, exponent])
    a = sp.csr_array((units[:, None] * plain * units).astype(dtype))
    found = la.solver(a, la.cg(), la.amg()).solve((units * (plain @ x)).astype(dtype))
    np.testing.assert_allclose(units * found, x, atol=1e-3)


@pytest.mark.parametrize("size", [300, 3000])
def test_larger_rows_hide_no_weak_link_in_an_operator(size):
    link = 2.0**-40
    a = sp.block_diag([sp.diags_array([-1.0, 50, -1], offsets=[-1, 0, 1], shape=(size, size)), [[1, -1], [-1, 1]]]).tolil()
    a[size - 1 : size + 1, size - 1 : size + 1] += link * np.array([[1, -1], [-1, 1]])
    a = (sp.diags_array(2.0 ** (np.arange(size + 2) % 3)) @ a).tocsr()
    x = np.ones(size + 2)
    np.testing.assert_allclose(la.solve(aslinearoperator(a), a @ x), x, atol=1e-2)


@pytest.mark.parametrize(("w", "v"), [(1, 1), (1, 2), (2, 3), (3, 1), (3, 2), (3, 3)])
def test_a_singular_operator_without_a_solution_is_refused(w, v):
    a = np.array([[w, -w, 0], [-w, w + v, -v], [0, -v, v]], np.float32)
    with pytest.raises(la.SingularError):
        la.solve(aslinearoperator(a), np.array([100, -30, -69.97], np.float32))
