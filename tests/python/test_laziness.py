"""An expression has the value that NumPy would have given it on its line."""

import copy
import operator
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from references import assert_close, dense, laplacian

on_cpu = pytest.mark.skipif(not la.device().startswith("CPU"), reason="NumPy shares only the host's memory")


def test_textbook_cg():
    a, b = laplacian(4), np.arange(16.0)
    matrix, r, x = la.SparseMatrix(a), la.Array(b), la.Array(np.zeros(16))
    p, old = r.copy(), r @ r
    while old > 1e-26:
        product = matrix @ p
        step = old / (p @ product)
        x += step * p
        r -= step * product
        new = r @ r
        p, old = r + new / old * p, new
    assert_close(x, np.linalg.solve(a.toarray(), b), slack=1000)


def test_a_mean_stays_after_centring():
    table = la.Array([[0.0, 1], [2, 3], [4, 5]])
    mean = table.sum(axis=0) / 3
    table -= mean
    assert_close(mean, np.array([2.0, 3]))
    assert_close(table, np.array([[-2.0, -2], [0, 0], [2, 2]]))


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow", "imatmul", "iand", "ior", "ixor"])
@pytest.mark.parametrize("is_pending", [False, True])
def test_operators_work_in_place(random, name, is_pending):
    first, second = random(3, 3) + 2, random(3, 3) + 2
    if name in ("iand", "ior", "ixor"):
        first, second = first.real > 2, second.real > 2
    target = ~la.Array(~first) if is_pending and first.dtype == bool else la.Array(first) * 1 if is_pending else la.Array(first)
    view, other, before = target.T[1], la.Array(second), target * 1.0
    assert getattr(operator, name)(target, other) is target
    other[:] = 0
    assert_close(before, first * 1.0)
    getattr(operator, name)(first, second)
    assert_close(target, first)
    assert_close(view, first.T[1])


def test_what_does_not_fit_in_place_changes_nothing():
    for make in (la.Array, lambda values: la.Array(values)[[0, 1]]):
        x, chosen = make([1.0, 2]), make([True, False])
        for target, other, error in ((x, 1j, TypeError), (x, np.ones((2, 2)), ValueError), (chosen, 0.5, TypeError)):
            with pytest.raises(error) as caught:
                target += other
            assert isinstance(caught.value, la.Error)
        assert (list(x), list(chosen)) == ([1, 2], [True, False])


def test_sparse_sums_widen_as_scipys_do():
    a = laplacian(2)
    matrix = same = la.SparseMatrix(a, np.float32)
    matrix += 1j * a
    assert same.dtype == np.float32 and matrix.dtype == np.complex128
    matrix += np.ones((4, 4))
    assert_close(matrix, a.astype(np.float32) + 1j * a + np.ones((4, 4)))


def test_views_follow_writes(random):
    for take in (
        lambda d: d.T,
        lambda d: d.real,
        lambda d: d.T.real[::-1],
        lambda d: d.reshape(-1),
        lambda d: d.reshape(6, 2).T,
        lambda d: d[:, 1].reshape(1, 3),
        lambda d: d[:, ::2].reshape(6),
        lambda d: d[::-1].diagonal(1),
        lambda d: d.diagonal(-1),
        lambda d: d.T.reshape(-1),
        lambda d: d[[0, 1]],
    ):
        d = random(3, 4)
        for ours, theirs in ((la.Array(d), d.copy()), (2 * la.Array(d), 2 * d)):
            parts = take(ours), take(theirs)
            ours *= 3
            theirs *= 3
            assert_close(*parts)


def test_one_part_of_a_complex_array_is_written_from_the_other():
    z = np.arange(4000) * (1 + 2j)
    array = la.Array(z)
    for one in (array, z):
        one.imag += one.real
        one[::2] = one.real[:2000] * 1
        one.real[:] = abs(one[::-1])
    assert_close(array, z)


def test_zero_times_nan_in_place():
    for matrix in (la.Array([[np.nan, 1]]), la.SparseMatrix(sp.csr_array([[np.nan, 1]]))):
        matrix *= 0
        np.testing.assert_array_equal(dense(matrix), [[np.nan, 0]])
    x = la.Array([np.nan, np.inf])
    x[:] = 3
    assert list(x) == [3, 3]


def test_copies_of_a_pending_value_stay():
    x = la.Array([1.0, 2])
    y = 2 * x
    copies = y.copy(), copy.copy(y), copy.deepcopy(y), pickle.loads(pickle.dumps(y)), la.Array(y), la.eval(y)
    x += 1
    y += 1
    assert all(list(one) == [2, 4] for one in copies)


def test_an_operand_does_not_keep_its_readers():
    x = la.Array([1.0, 2])
    reader = weakref.ref(2 * x)
    assert reader() is None


def test_another_thread_reads_while_the_operand_is_written():
    x = la.Array(np.zeros(1000))
    with ThreadPoolExecutor(2) as pool:
        sums = []
        for _ in range(200):
            sums.append(pool.submit(lambda y: (y + 0).sum(), 2 * x))
            x += 1
    assert [one.result() for one in sums] == [2000 * k for k in range(200)]


def test_solves_and_operators_keep_what_they_were_given():
    a, b = laplacian(3), np.arange(9.0)
    matrix, right, scale = la.SparseMatrix(a), la.Array(b), [2.0]
    solver, normal, exponential = la.solver(matrix), la.solver(matrix.T @ matrix, la.cg()), la.expm(-matrix @ matrix / 9)
    of_container = la.expm(matrix)
    x, identity = solver @ right, solver @ matrix
    doubled = la.linear_operator(a.shape, lambda v: scale[0] * v) @ right
    matrix *= 3
    assert_close(identity @ b, b, slack=1e9)
    right[:], scale[0] = 0, 5
    solver.update(matrix)
    a = a.toarray()
    assert_close(doubled, 2 * b)
    assert_close(x, np.linalg.solve(a, b), slack=1e9)
    assert_close(normal.solve(b), np.linalg.solve(a @ a, b), slack=1e9)
    assert_close(of_container @ b, scipy.linalg.expm(a) @ b, slack=1e9)
    assert_close(exponential @ b, scipy.linalg.expm(-a @ a / 9) @ b, slack=1e9)


@on_cpu
def test_a_borrower_may_write_at_any_time():
    x = la.Array([1.0, 2, 3])
    before = 2 * x
    borrowed = np.from_dlpack(x[1:])
    during = x + 1
    borrowed[:] = 0
    assert (list(before), list(during), list(x)) == ([2, 4, 6], [2, 3, 4], [1, 0, 0])
    assert isinstance(x + 1, la.Array)
    del borrowed
    assert not isinstance(x + 1, la.Array)


@on_cpu
def test_dlpack_copies_only_when_it_may():
    x = la.Array([1.0, 2, 3])
    np.from_dlpack(x, copy=True)[0] = 7
    np.from_dlpack(x, copy=False)[1] = 8
    assert np.from_dlpack(x[::-1]).tolist() == [3, 8, 1]
    chosen = np.from_dlpack(x.reshape(3, 1) > x)
    assert chosen.dtype == bool and chosen.tolist() == [[False, False, False], [True, False, True], [True, False, False]]
    for array in (x[::-1], x > 1):
        with pytest.raises(BufferError, match="copy"):
            np.from_dlpack(array, copy=False)
    with pytest.raises(la.ExportError):
        x.__dlpack__(dl_device=(2, 5))
