from xml.etree import ElementTree

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from references import assert_close


def test_operators_follow_numpy(random):
    a, b, d, x, y = random(9, 7, density=0.4), random(9, 7, density=0.4), random(9, 7), random(7), random(9)
    for formula in (
        lambda a, d, x: y - 2 * a @ x,
        lambda a, d, x: y @ a + x / 3,
        lambda a, d, x: a.T @ d,
        lambda a, d, x: d.T @ a,
        lambda a, d, x: a @ a.T.conj(),
        lambda a, d, x: a * b - a,
        lambda a, d, x: b + a,
        lambda a, d, x: b.T @ a,
        lambda a, d, x: a * d + d,
        lambda a, d, x: x * a * y[:, None] / (x + 3),
        lambda a, d, x: (d - x) * y[:, None] ** 2,
        lambda a, d, x: abs(-d).sum(axis=0) + a.real.sum(axis=0) + x.imag,
        lambda a, d, x: d.real.max(axis=1) - d.real.min(axis=-1),
        lambda a, d, x: x @ x * x + a.sum() + d.real.max(),
        lambda a, d, x: d.reshape(7, -1).diagonal(1) + a.diagonal(-1),
        lambda a, d, x: ((d.real > 0) & ~(d.real >= 0.5)) | (x.real < -0.5),
        lambda a, d, x: sum([a, a]),
    ):
        assert_close(formula(la.SparseMatrix(a), la.Array(d), la.Array(x)), formula(a, d, x))


def test_functions(random):
    a, x = random(6, 6, density=0.5), random(6)
    for name in ("exp", "sin", "cos", "tan", "tanh", "sqrt", "log", "isnan", "isfinite"):
        assert_close(getattr(la, name)(x + 2), getattr(np, name)(x + 2))
    assert_close(la.where(la.Array(x).real > 0, x, 0), np.where(x.real > 0, x, 0))
    assert_close(la.clip(la.maximum(x.real, -x.real), 0.2, 0.6), np.clip(abs(x.real), 0.2, 0.6))
    assert_close(la.kron(la.tril(a), la.diagonal_matrix(x, 1)), np.kron(np.tril(a.toarray()), np.diag(x, 1)))
    assert la.vdot(x, 2 * x) == pytest.approx(np.vdot(x, 2 * x), rel=1e-5)
    for order in (None, 1, np.inf):
        assert la.norm(x, order) == pytest.approx(np.linalg.norm(x, order), rel=1e-5)
        assert la.norm(a, order) == pytest.approx(np.linalg.norm(a.toarray(), order), rel=1e-5)


KEYS = [
    2, -1, slice(None, None, -2), slice(5, 2), slice(-3, 99), [3, -1, 3], [], np.arange(7) % 2 == 0, (..., 1), (-2, -3),
    (slice(1, 5), slice(None, None, 3)), (1, [0, 4]), ([0, 2], slice(1, 3)), ([0, 2, 2], [1, -1, 0]), np.ix_([4, 0], [1, 2, 1]),
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indices(random, key):
    d = random(7, 5, density=0.6).toarray()
    for matrix in (la.Array(d), 1 * la.Array(d), la.SparseMatrix(d)):
        assert_close(np.asarray(matrix[key], d.dtype) if np.ndim(d[key]) == 0 else matrix[key], d[key])


@pytest.mark.parametrize("key", [*KEYS[:5], [3, -1], *KEYS[6:13], np.ix_([4, 0], [1, 2])], ids=str)
def test_assignment_to_indices(random, key):
    d = random(7, 5)
    for matrix in (la.Array(d), la.SparseMatrix(d)):
        expected = d.copy()
        for value in (random(*np.shape(d[key])), 2.5):
            matrix[key] = expected[key] = value
            assert_close(matrix, expected)


def test_masks_and_views(random):
    d = random(6, 4)
    array = la.Array(d)
    assert_close(array[array.real > 0], d[d.real > 0])
    assert_close(array[array[:, 0].real > 0], d[d[:, 0].real > 0])
    assert (array.real > 0).sum() == (d.real > 0).sum()
    chosen = la.eval(la.Array([1, 2, 3]) > 1)
    chosen[0] = 5
    assert chosen.sum() == 3
    array[array.real < 0] = d[d.real < 0] = 0
    column = array[:, 1]
    column += 1
    column[column.real > 1] = 9
    d[:, 1] = np.where(d[:, 1].real > 0, 9, d[:, 1] + 1)
    assert_close(array, d)


def test_expressions_are_lazy_and_fused(random):
    a, b, x = random(30, 30, density=0.2), random(30), la.Array(random(30))
    residual = b - la.SparseMatrix(a) @ x
    assert "1 step" in la.explain(residual)
    r = la.Array(np.zeros_like(b))
    view = r[::2]
    r[:] = residual
    assert_close(view, (b - a @ x.to_numpy())[::2])


def test_result_types_are_numpys(random):
    x, wide, chosen = random(3), np.array([0.1, 0.2, 0.3]), np.array([True, False, True])
    for formula in (
        lambda x, wide, chosen, where: x + 0j,
        lambda x, wide, chosen, where: x * 0.1,
        lambda x, wide, chosen, where: x * np.float64(0.1),
        lambda x, wide, chosen, where: np.complex64(2) * x,
        lambda x, wide, chosen, where: x + wide[:1],
        lambda x, wide, chosen, where: wide + x[:1],
        lambda x, wide, chosen, where: x * (wide > 0.15),
        lambda x, wide, chosen, where: chosen * 0.1,
        lambda x, wide, chosen, where: chosen + (wide > 0.15),
        lambda x, wide, chosen, where: chosen * chosen ^ (wide > 0.15),
        lambda x, wide, chosen, where: (chosen.reshape(3, 1) & chosen) @ chosen,
        lambda x, wide, chosen, where: where(chosen, 0.1, 0.2),
        lambda x, wide, chosen, where: where(wide * 1e-200, x, 0),
        lambda x, wide, chosen, where: where(x, chosen, False),
    ):
        actual, expected = formula(*map(la.Array, (x, wide, chosen)), la.where), formula(x, wide, chosen, np.where)
        assert actual.dtype == expected.dtype
        assert_close(actual, expected)
    assert_close(la.sqrt(la.Array([-1.0]) + 0j), np.array([1j]))


def test_sparse_division_is_true_division():
    values = np.array([49.0, 1e-310, 3])
    assert (la.SparseMatrix([values]) / values).to_scipy().data.tolist() == [1, 1, 1]
    assert (la.SparseMatrix(values[:, None]) / values[:, None]).to_scipy().data.tolist() == [1, 1, 1]


def test_a_loop_does_not_grow_without_end():
    x, half = la.Array(np.ones(4)), la.SparseMatrix(0.5 * np.eye(4))
    for _ in range(500):
        x = 0.5 * x + half @ x
    assert_close(x, np.ones(4))


def test_numpy_on_the_left_keeps_a_huge_matrix_sparse():
    size = 10**6
    matrix, x = la.SparseMatrix(sp.eye_array(size)), np.arange(size, dtype=float)
    assert_close(x @ matrix, x)
    for scaled in (x * matrix, matrix / (x + 1), x[:, None] * matrix, np.float64(2) * matrix):
        assert isinstance(scaled, la.SparseExpression) and scaled.nnz == size


def test_printing_and_pictures():
    matrix = la.SparseMatrix(np.array([[1.5, 0], [0, 2]]))
    assert "1.5" in str(matrix) and "(2, 2)" in repr(matrix @ matrix)
    assert ElementTree.fromstring(matrix._repr_svg_()).tag.endswith("svg")
    assert la.spy(matrix) != la.spy(np.ones((2, 2)))
