"""Scalars, branch cuts and memory order, where a value that differs from NumPy's is easily missed."""

import operator

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from references import assert_close, dense


def test_numbers_are_numpys_scalars(random):
    x, narrow = random(4), np.array([1, 2], np.float32)
    for number in (
        lambda x, norm, vdot: x.sum(),
        lambda x, norm, vdot: x[1],
        lambda x, norm, vdot: (2 * x)[-1],
        lambda x, norm, vdot: x.reshape(2, 2)[1, 0],
        lambda x, norm, vdot: x.real.max(),
        lambda x, norm, vdot: abs(x).min(),
        lambda x, norm, vdot: x @ x,
        lambda x, norm, vdot: vdot(x, x),
        lambda x, norm, vdot: vdot(x.real > -9, x),
        lambda x, norm, vdot: norm(x),
        lambda x, norm, vdot: norm(x, 1),
        lambda x, norm, vdot: norm(x.reshape(2, 2), np.inf),
        lambda x, norm, vdot: norm(x.real > -9),
        lambda x, norm, vdot: (x.real > -9).sum(),
        lambda x, norm, vdot: (x.real > -9)[0],
        lambda x, norm, vdot: ~x.any(),
        lambda x, norm, vdot: ~x.all(),
    ):
        ours, theirs = number(la.Array(x), la.norm, la.vdot), number(x, np.linalg.norm, np.vdot)
        assert type(ours) is type(theirs)
        for array in (narrow, x):
            assert (la.Array(array) * ours).dtype == (ours * la.Array(array)).dtype == (array * theirs).dtype
        assert_close(la.Array(narrow) * ours, narrow * theirs, slack=100)
    assert type(la.SparseMatrix(x.reshape(2, 2))[0, 1]) is x.dtype.type


def test_a_double_widens_single_precision():
    narrow, wide = la.Array(np.array([1, 2], np.float32)), la.Array([1e40, -0.0])
    assert list(narrow * wide.sum()) == list(narrow * wide[0]) == [1e40, 2e40]
    assert list(narrow / wide.max()) == [1 / 1e40, 2 / 1e40]
    assert list(narrow / wide[1]) == list(narrow / wide[1:]) == [-np.inf, -np.inf]


@pytest.mark.parametrize("integer", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int64])
def test_integers_widen_as_in_numpy(random, integer):
    x, counts = random(2), np.array([[3, 0], [100, 7]], integer)
    for formula in (
        lambda x: x + counts,
        lambda x: counts[0] * x,
        lambda x: x / counts[0, 0],
        lambda x: counts @ x,
    ):
        assert formula(la.Array(x)).dtype == formula(x).dtype
        assert_close(formula(la.Array(x)), formula(x))
    assert_close(la.SparseMatrix(np.diag(x)) @ sp.csr_array(counts), np.diag(x) @ counts)
    assert_close(la.sqrt(counts), np.sqrt(counts.astype(float)))


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_the_negative_axis_has_principal_values(real):
    x = la.Array(np.array([1, 4], real))
    z, expected = x + 0j, np.array([-1, -4], real) + 0j
    for negative in (-x * (1 + 0j), -1 * z, -z, -z / 1, 0 - z, (-z).conj(), z * (0 * z - 1), (-1j * la.sqrt(x)) ** 2):
        for value in (negative, la.eval(negative)):
            assert_close(la.sqrt(value), np.sqrt(expected))
            assert_close(la.log(value), np.log(expected))
            assert_close(value**0.25, expected**0.25)
    assert_close((-x[:1]) ** (z / 8), expected[:1] ** (-expected / 8))
    assert_close(la.sqrt(-1 * la.diagonal_matrix(z)), np.diag(np.sqrt(expected)))


def test_powers(random):
    np.testing.assert_array_equal(la.Array([-np.inf, 4]) ** 0.5, [np.nan, 2])
    z = np.array([-2, 1j, 1 - 1j])
    for exponent in (0, 1, 2, 3, 2.0, 7, 37, -1, -2):
        assert np.array_equal(la.Array(z) ** exponent, z**exponent)
    a = random(4, 4, density=0.5)
    assert_close(la.SparseMatrix(a) ** 3, a.toarray() ** 3)


@pytest.mark.parametrize("is_written_first", [False, True])
def test_the_same_results_share_memory(random, is_written_first):
    d = random(3, 4)
    for make in (
        lambda d: d.T + 1,
        lambda d: (d.T + 1).T,
        lambda d: (d + 1).T * 2,
        lambda d: abs(d.T) * d.T[0] - d.T[:, :1],
        lambda d: d.T + d.T.copy(),
        lambda d: d.T + np.ones((3, 4)).T,
        lambda d: d.T + np.ones((4, 3)),
        lambda d: (2 * d.T)[::-1] + 1,
        lambda d: (2 * d.T).reshape(3, 4) + 1,
        lambda d: d.T.astype(np.complex128),
        lambda d: d.T.conj(),
        lambda d: d.conj(),
        lambda d: d.T @ d,
        lambda d: +d.T,
    ):
        for take in (lambda e: e.reshape(-1), lambda e: e.T.reshape(-1)):
            seen = []
            for array in (la.Array(d), d.copy()):
                whole = make(array)
                if is_written_first:
                    whole *= 2
                part = take(whole)
                part += 1
                seen.append([dense(one) for one in (array, whole, part)])
            for ours, theirs in zip(*seen, strict=True):
                assert_close(ours, theirs)


def test_new_axes_are_views(random):
    d = random(3, 4)
    array = la.Array(d)
    for one in (array, d):
        one[:, 1][:, None] += one[:, 2, None]
        one[None, 0, ::2] = 5
        one *= (2 * one[0])[None]
    assert_close(array, d)
    with pytest.raises(la.ShapeError, match="1 or 2 dimensions"):
        array[None]


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow", "imatmul", "iand", "ior", "ixor"])
@pytest.mark.parametrize("make", [la.Array, lambda values: la.Array(values) * la.Array(values != 0), la.SparseMatrix])
def test_numpys_arrays_are_written_in_place(random, name, make):
    whole, other = random(3, 4) + 2, random(3, 3) + 2
    if name in ("iand", "ior", "ixor"):
        whole, other = whole.real > 2, other.real > 2
    expected, target = whole.copy(), whole[:, 1:]
    getattr(operator, name)(expected[:, 1:], other)
    assert getattr(operator, name)(target, make(other)) is target
    assert_close(whole, expected)


def test_numpy_keeps_its_own_rules_in_place():
    narrow, counts, x = np.ones((2, 2), np.float32), np.array([7, 9]), la.Array([2.0, 4.0])
    narrow += x
    narrow %= x
    narrow @= la.linear_operator((2, 2), lambda v: 2 * v, lambda v: 2 * v, dtype=np.float32)
    assert narrow.dtype == np.float32 and narrow.tolist() == [[2, 2], [2, 2]]
    with pytest.raises(TypeError):
        counts += x
    with pytest.raises(ValueError):
        narrow @= la.SparseMatrix(np.ones((2, 1)))
    assert counts.tolist() == [7, 9] and narrow.tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "matmul", "lt", "le", "gt", "ge", "eq", "ne"])
def test_numpys_operators_give_expressions(name):
    a, x, apply = np.array([[1.0, 2], [3, 4]]), np.array([[2.0, 2], [1, 5]]), getattr(operator, name)
    for left in (a,) if name == "matmul" else (a, np.float64(2), np.array(2.0)):
        result = apply(left, la.Array(x))
        assert isinstance(result, la.DenseExpression)
        assert_close(result, apply(left, x))


def test_cupy_defers_to_the_reflected_operators():
    x = la.Array([1.0, 2])
    assert x.__array_ufunc__ is None  # CuPy's operators defer only to this.


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_at_the_ends_of_the_range(dtype):
    edge = np.log(np.finfo(dtype).max) + 0.5
    x = np.array([edge, -edge, 1e-20, -0.5, 3, np.inf, -np.inf], dtype)
    tiny = np.finfo(dtype).smallest_subnormal * np.array([1, 3, 1000], dtype)
    for function, given in ((np.sinh, x), (np.cosh, x), (np.log10, tiny)):
        np.testing.assert_allclose(np.asarray(function(la.Array(given))), function(given), rtol=8 * np.finfo(dtype).eps)
    a, b = np.array([[-1, 1, 1, -1, 7], [np.inf, np.inf, -np.inf, -np.inf, 2]], dtype)
    np.testing.assert_array_equal(np.asarray(la.Array(a) // la.Array(b)), [-1, 0, -1, 0, 3])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 9001), (700, 300), (5000, 4)])
def test_extremes_along_an_axis_take_the_first_of_equals(shape, order):
    given = np.asarray(np.random.default_rng(4).integers(-50, 50, shape), float, order)
    given[1, 2:4] = given[-1, -1] = np.nan
    for name in ("max", "min", "argmax", "argmin"):
        for axis in (0, 1):
            np.testing.assert_array_equal(np.asarray(getattr(la.Array(given), name)(axis=axis)), getattr(given, name)(axis=axis))
