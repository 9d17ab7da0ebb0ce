"""Least squares on problems that only look hard. The references are LAPACK's on the plain problem, or exact."""

from fractions import Fraction

import lacuna as la
import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg
from disguises import grid_links, is_single, normal, relative_error, renumbered, scaled, units, weakly_linked

# The first is factored densely. The second is left to LSMR, and factored if that fails.
sizes = pytest.mark.parametrize("cols", [12, 400])


def tolerance(dtype):
    return 1e-4 if is_single(dtype) else 1e-7


def plain_matrix(rng, dtype, cols):
    """Twice as many rows as columns, with a small condition number."""
    first = np.arange(2 * cols) // 2
    places = np.repeat(np.arange(2 * cols), 3), (first[:, None] + [0, 1, 5]).ravel() % cols
    values = normal(rng, dtype, 2 * cols, 3) / 4
    values[:, 0] = 2
    return renumbered(sp.coo_array((values.ravel(), places)), rng.permutation(2 * cols), rng.permutation(cols))


def fitted(matrix, b, dtype, as_operator=False, **options):
    matrix = sp.csr_array(matrix).astype(dtype)
    x = la.least_squares(scipy.sparse.linalg.aslinearoperator(matrix) if as_operator else matrix, b.astype(dtype), **options)
    assert x.dtype == dtype
    return x


def lapack(matrix, b):
    return scipy.linalg.lstsq(matrix.toarray(), b, cond=1e-11, lapack_driver="gelsy")[0]


def exact(matrix, b):
    """From the normal equations, in rational numbers."""
    rows = np.vectorize(Fraction)(np.c_[matrix, b])
    system = rows[:, :-1].T @ rows
    for k in range(len(system)):
        system[k] /= system[k, k]
        for other in set(range(len(system))) - {k}:
            system[other] -= system[other, k] * system[k]
    return system[:, -1].astype(float)


@sizes
@pytest.mark.parametrize("as_operator", [False, True])
def test_columns_in_other_units(rng, dtype, cols, as_operator):
    a, b, unit = plain_matrix(rng, dtype, cols), normal(rng, dtype, 2 * cols), units(rng, cols, 20)
    x = fitted(scaled(a, columns=unit), b, dtype, as_operator)
    assert relative_error(x * unit, lapack(a, b)) < tolerance(dtype)


@sizes
def test_rows_and_columns_of_a_system_that_has_a_solution(rng, dtype, cols):
    a, x = plain_matrix(rng, dtype, cols), normal(rng, dtype, cols)
    rows, unit = np.where(rng.random(2 * cols) < 0.2, 2.0**30, 1), units(rng, cols, 8)
    found = fitted(scaled(a, rows, unit), rows * (a @ x), dtype)
    assert relative_error(found * unit, x) < 10 * tolerance(dtype)


@sizes
@pytest.mark.parametrize("weight", [2.0**20, 2.0**100])
def test_heavy_rows_act_as_constraints(rng, dtype, cols, weight):
    a, b = plain_matrix(rng, dtype, cols), normal(rng, dtype, 2 * cols)
    constraints = sp.csr_array(normal(rng, dtype, 3, cols) * (np.arange(cols) < 8))
    targets = normal(rng, dtype, 3)
    kkt = sp.block_array([[a.conj().T @ a, constraints.conj().T], [constraints, None]])
    expected = np.linalg.solve(kkt.toarray(), np.r_[a.conj().T @ b, targets])[:cols]
    x = fitted(sp.vstack([a, weight * constraints]), np.r_[b, weight * targets], dtype)
    assert relative_error(x, expected) < tolerance(dtype)


def test_any_weights_and_units_against_exact_arithmetic(rng):
    a, b = rng.standard_normal((14, 6)) * (rng.random((14, 6)) < 0.8), rng.standard_normal(14)
    rows, unit = units(rng, 14, 30), units(rng, 6, 30)
    # The heaviest row comes twice, and can't meet both its targets.
    rows[:2], a[1] = rows.max(), a[0]
    matrix = rows[:, None] * a * unit
    assert relative_error(la.least_squares(matrix, rows * b) * unit, exact(matrix, rows * b) * unit) < 1e-8


@sizes
def test_the_shortest_solution_is_in_the_given_units(rng, dtype, cols):
    a, b, unit = plain_matrix(rng, dtype, cols), normal(rng, dtype, 2 * cols), units(rng, cols, 4)
    single = lapack(a, b) / unit
    # A column and 8 times itself share their part as 1 to 8.
    expected = np.r_[single[:3] / 65, single[3:], 8 * single[:3] / 65, 0]
    matrix = scaled(a, columns=unit)
    x = fitted(sp.hstack([matrix, 8 * matrix[:, :3], sp.csr_array((2 * cols, 1))]), b, dtype)
    assert relative_error(x * np.r_[unit, unit[:3], 1], expected * np.r_[unit, unit[:3], 1]) < 10 * tolerance(dtype)


@sizes
def test_a_wide_matrix_with_weighted_rows(rng, dtype, cols):
    a, b, rows = plain_matrix(rng, dtype, cols).T, normal(rng, dtype, cols), units(rng, cols, 20)
    assert relative_error(fitted(scaled(a, rows), rows * b, dtype), lapack(a, b)) < tolerance(dtype)


@pytest.mark.parametrize("shape", [(40, 25), (25, 40), (500, 300)])
def test_rounding_adds_nothing_to_the_rank(rng, dtype, shape):
    left, right, b = normal(rng, dtype, shape[0], 7), normal(rng, dtype, 7, shape[1]), normal(rng, dtype, shape[0])
    expected = np.linalg.pinv(right) @ np.linalg.pinv(left) @ b
    assert relative_error(fitted(left @ right, b, dtype), expected) < tolerance(dtype)


@sizes
def test_damping_with_uneven_columns(rng, dtype, cols):
    a, b, unit = plain_matrix(rng, dtype, cols), normal(rng, dtype, 2 * cols), units(rng, cols, 6)
    expected = lapack(sp.vstack([a, sp.diags_array(0.5 / unit)]), np.r_[b, np.zeros(cols)])
    assert relative_error(fitted(scaled(a, columns=unit), b, dtype, damp=0.5) * unit, expected) < tolerance(dtype)


@pytest.mark.parametrize("weakness", [1, 1e-9])
def test_heights_from_slopes_across_weak_links(rng, weakness):
    """The heights are free by a constant, and there are too many for dense factors."""
    first, second = grid_links(40)
    identity = sp.eye_array(40**2, format="csr")
    weights = weakly_linked(first, second, rng.uniform(0.5, 2, len(first)), np.arange(40**2) < 800, weakness)
    slopes = scaled(identity[first] - identity[second], weights)
    heights = rng.standard_normal(40**2)
    assert relative_error(la.least_squares(slopes, slopes @ heights), heights - heights.mean()) < 1e-7


@pytest.mark.parametrize(("side", "weight"), [(25, 1e-11), (25, 1e-15)])
def test_one_weak_row_joins_two_networks(rng, dtype, side, weight):
    first, second = grid_links(side)
    identity = sp.eye_array(2 * side**2, format="csr")
    slopes = identity[np.r_[0, first, first + side**2]] - identity[np.r_[side**2, second, second + side**2]]
    slopes = scaled(slopes, np.r_[weight, np.ones(2 * len(first))])
    heights = normal(rng, dtype, 2 * side**2) + np.repeat([10, 0], side**2)
    assert relative_error(fitted(slopes, slopes @ heights, dtype), heights - heights.mean()) < tolerance(dtype)


@pytest.mark.parametrize(("rows", "levels"), [(200, 10), (1500, 200)])
@pytest.mark.parametrize(("unit", "damp"), [(1, 1), (1, 1e-6), (1, 1e-10), (1, 1e-14), (2.0**30, 1)])
def test_slight_damping_of_dummy_variables(rng, dtype, rows, levels, unit, damp):
    dummies = [np.eye(count)[rng.integers(0, count, rows)] for count in (levels, 5)]
    matrix, b = np.column_stack([np.ones(rows), *dummies, rng.integers(20, 70, rows)]), normal(rng, dtype, rows) + 3
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    expected = (np.where(values > 1e-9, values / (values**2 + (damp / unit) ** 2), 0) * (b @ left)) @ right
    assert relative_error(fitted(unit * matrix, b, dtype, damp=damp) * unit, expected) < tolerance(dtype)


@pytest.mark.parametrize("damp", [1e-2, 1e-5, 1e-8, 1e-13])
def test_slight_damping_with_sparse_factors(rng, damp):
    """A column and 64 times itself share their part as 1 to 64."""
    size = 2000
    slopes = sp.diags_array([1.0, -1], offsets=[0, -1], shape=(size + 1, size))
    b = rng.standard_normal(size + 1)
    squares = 4 * np.sin(np.arange(1, size + 1) * np.pi / (2 * size + 2)) ** 2
    single = scipy.fft.idst(scipy.fft.dst(slopes.T @ b, 1) / (squares + damp**2), 1)
    found = la.least_squares(sp.hstack([slopes, 64 * slopes]), b, damp=damp * np.sqrt(4097))
    assert relative_error(found, np.r_[single, 64 * single] / 4097) < 1e-7


@pytest.mark.parametrize("disagreement", [0, 1e-3])
def test_repeated_rows_of_an_ill_conditioned_band(rng, disagreement):
    size = 6000
    bends = sp.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(size - 2, size))
    x, noise = rng.integers(-999, 1000, size), disagreement * rng.standard_normal(size - 2)
    lines = np.linalg.qr(np.vander(np.linspace(-1, 1, size), 2))[0]
    found = la.least_squares(sp.vstack([bends, bends]), np.r_[bends @ x + noise, bends @ x - noise])
    assert relative_error(found, x - lines @ (x @ lines)) < 1e-6


def test_constraints_and_a_repeated_column_in_a_large_matrix(dtype):
    rng = np.random.default_rng(0)
    a, x = plain_matrix(rng, dtype, 1500), normal(rng, dtype, 1500)
    matrix = scaled(a, np.where(np.arange(3000) < 5, 2.0**12, 1))
    found = fitted(sp.hstack([matrix, 2 * matrix[:, :1]]), matrix @ x, dtype)
    assert relative_error(found, np.r_[x[0] / 5, x[1:], 2 * x[0] / 5]) < tolerance(dtype)


def test_an_ill_conditioned_band_is_factored(rng):
    bends = sp.diags_array([1.0, -2, 1], offsets=[0, -1, -2], shape=(6002, 6000))
    x = rng.standard_normal(6000)
    # A straight line is orthogonal to every column.
    assert relative_error(la.least_squares(bends, bends @ x + 1e-6 * np.linspace(-1, 1, 6002)), x) < 1e-6


def test_a_parabola_through_years(dtype):
    year = np.arange(1990, 2021.0)
    assert np.allclose(fitted(np.vander(year, 3), (year - 2005) ** 2, dtype), [1, -4010, 2005**2], rtol=1e-6)


@pytest.mark.parametrize("gap", [1e-2, 1e-3])
def test_two_similar_columns_of_an_operator_in_single_precision(gap):
    a = (sp.random(2500, 700, 0.01, random_state=1) + sp.eye(2500, 700)).tolil()
    a[:, 1] = a[:, 0] + gap * a[:, 1]
    a, x = a.tocsr().astype(np.float32), np.float32(1) + (np.arange(700) == 1)
    np.testing.assert_allclose(la.least_squares(scipy.sparse.linalg.aslinearoperator(a), a @ x), x, atol=2e-3)


def test_a_noisy_operator_keeps_its_null_space():
    def first_half(x):
        return np.fft.ifft(np.fft.fft(x)).real[:10]

    def padded(y):
        return np.fft.ifft(np.fft.fft(np.r_[y, np.zeros(11)])).real

    def twice(x):
        return np.tile(first_half(x), 3)

    operator = scipy.sparse.linalg.LinearOperator((30, 21), twice, lambda y: padded(y.reshape(3, 10).sum(0)), dtype=float)
    assert relative_error(la.least_squares(operator, np.arange(30.0)), np.r_[np.arange(10, 20), np.zeros(11)]) < 1e-12


@pytest.mark.parametrize("as_operator", [False, True])
@pytest.mark.parametrize(
    ("matrix", "b", "expected"),
    [
        ([[1, year] for year in range(2000, 2005)], range(5), [-2000, 1]),
        ([[1e10, 1e10], [1, 0], [0, 1]], [2e10, 3, 0], [2.5, -0.5]),
        ([[1e6, 0, 0], [1e6, 1, 0], [1e6, 1, 0.01], [1e6, 0, 0.01]], [1, 2, 3, 2], [1e-6, 1, 100]),
    ],
)
def test_small_fits_with_known_answers(dtype, as_operator, matrix, b, expected):
    assert np.allclose(fitted(np.array(matrix), np.array(b), dtype, as_operator), expected, rtol=tolerance(dtype), atol=0)
