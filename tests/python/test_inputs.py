import copy
import pickle

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from references import assert_close


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_every_scipy_format(random, dtype, form, family):
    a = random(12, 8, density=0.3)
    matrix = la.SparseMatrix(getattr(sp, f"{form}_{family}")(a))
    assert matrix.dtype == dtype and isinstance(matrix.to_scipy(), sp.csr_array)
    assert_close(matrix, a, slack=0)


@pytest.mark.parametrize("offset_type", [np.int32, np.int64])
@pytest.mark.parametrize("column_type", [np.int32, np.int64])
def test_reversed_and_repeated_indices_stay_as_they_were(offset_type, column_type):
    a = sp.csr_array(([1, 3, 1, 3, 5, 1, 2], [2, 0, 0, 1, 2, 1, 0], [0, 3, 4, 7]), (3, 3))
    a.indptr, a.indices = a.indptr.astype(offset_type), a.indices.astype(column_type)
    a.has_canonical_format = True  # As after an edit.
    before = [part.copy() for part in (a.indptr, a.indices, a.data)]
    assert_close(la.SparseMatrix(a) @ [1, 2, 3], np.array([7.0, 6, 19]))
    assert_close(la.solve(a, [7, 6, 19]), np.array([1.0, 2, 3]))
    assert all(np.array_equal(old, new) for old, new in zip(before, (a.indptr, a.indices, a.data), strict=True))


def test_awkward_arrays(random):
    whole = random(8, 12)
    frozen = whole.copy()
    frozen.flags.writeable = False
    swapped = whole.astype(whole.dtype.newbyteorder())
    for array in (whole[::-2, 1::3], whole.T, whole[:, 4], frozen, swapped, np.broadcast_to(whole[0], (3, 12)), whole[:0]):
        assert_close(la.Array(array), array, slack=0)
    x = la.Array(whole)
    x += 1
    assert np.array_equal(whole, frozen)


def test_other_value_types():
    assert la.Array(np.array([2**40 + 1])).to_numpy()[0] == 2**40 + 1
    assert la.Array(np.ones(2, np.float16)).dtype == np.float16
    assert (la.Array(np.ones(2, np.float32)) * np.array([True, False]) * 0.1).dtype == np.float32
    assert la.SparseMatrix(sp.eye_array(3, dtype=np.int8)).dtype == np.float64
    for refused in (np.ones(2, np.longdouble), ["a"], None, np.ma.masked_array([1.0])):
        with pytest.raises(TypeError):
            la.Array(refused)


def test_boolean_duplicates_are_true():
    a = sp.coo_array(([True, True, True, False], ([0, 0, 1, 1], [1, 1, 0, 1])))
    matrix = la.SparseMatrix(a)
    assert matrix.dtype == bool
    assert_close(matrix @ np.array([0.1, 0.2]), np.array([0.2, 0.1]))
    assert_close(la.SparseMatrix(a, float), np.array([[0.0, 1], [1, 0]]))


def test_empty_matrices():
    assert la.solve(sp.csr_array((0, 0)), np.zeros(0)).shape == (0,)
    assert_close(la.SparseMatrix(sp.csr_array((3, 0))) @ np.zeros(0), np.zeros(3))
    assert la.SparseMatrix(sp.coo_array((2, 5))).to_scipy().shape == (2, 5)


def test_copies_and_pickles(random):
    for original in (la.Array(random(4)), la.SparseMatrix(random(4, 4, density=0.5))):
        expected = la.eval(original)
        copies = copy.copy(original), copy.deepcopy(original), pickle.loads(pickle.dumps(original))
        original *= 0
        for one in copies:
            assert la.norm(one - expected) == 0 < la.norm(one)


def test_errors_are_pythons_own():
    a = la.SparseMatrix(np.eye(2))
    broken = sp.csr_array(np.eye(2))
    broken.indices[1] = 7
    for usual, words, work in [
        (ValueError, "2", lambda: a @ np.ones(3)),
        (IndexError, "7", lambda: la.SparseMatrix(broken)),
        (IndexError, "-3", lambda: a[-3, 0]),
        (np.linalg.LinAlgError, "singular", lambda: la.solve(np.ones((2, 2)), [1, 2])),
        (ValueError, "NaN", lambda: la.solve(a, [1, np.nan])),
        (ValueError, "fill in.*to_dense", lambda: a + 1),
        (ValueError, "fill in.*to_dense", lambda: a >= 0),
        (ValueError, "fill in.*to_dense", lambda: la.maximum(a, 1)),
        (MemoryError, "no room", lambda: la.SparseMatrix(sp.coo_array((10**6, 10**8))).to_dense()),
        (FileNotFoundError, "absent", lambda: la.read_sparse("absent.mtx")),
        (OSError, "absent", lambda: la.write("absent/a.mtx", a)),
        (TypeError, "write @", lambda: sp.csr_matrix(np.eye(2)) * a),
        (TypeError, "rows as a list", lambda: la.SparseMatrix(((5.0, 6), (0, 1)))),
        (TypeError, r"cg\(\)", lambda: la.solver(a, "cg")),
    ]:
        with pytest.raises(usual, match=words) as caught:
            work()
        assert isinstance(caught.value, la.Error)
