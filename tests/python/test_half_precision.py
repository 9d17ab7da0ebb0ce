"""float16 and bfloat16, against NumPy in single precision."""

import pickle

import lacuna as la
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special


@pytest.fixture(params=[np.float16, ml_dtypes.bfloat16])
def half(request):
    return np.dtype(request.param)


def noise(half, *shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(half)


def assert_rounded(found, exact, half):
    found = found.toarray() if hasattr(found, "toarray") else found
    assert found.dtype == half
    np.testing.assert_allclose(np.asarray(found, float), exact, rtol=0.51 * float(ml_dtypes.finfo(half).eps), atol=1e-5)


STATEMENTS = [
    lambda x, y: np.exp(x) * y + 0.5,
    lambda x, y: np.where(x > 0, x, 2 * y),
    lambda x, y: np.where(x > 0, 1, y),
    lambda x, y: (x > 0) * y,
    lambda x, y: x @ y.T,
    lambda x, y: x - y[0],
    lambda x, y: x[[3, 0, 3], ::2],
    lambda x, y: x.T.reshape(-1),
    lambda x, y: x.sum(axis=0),
    lambda x, y: x.mean(axis=1),
    lambda x, y: x.max(axis=1),
    lambda x, y: x.var(),
    lambda x, y: (x * y).sum(),
    lambda x, y: np.linalg.norm(x),
    lambda x, y: np.concatenate([x, y]),
    lambda x, y: np.sort(x[0]),
    lambda x, y: np.cumsum(x[:, 0]),
    lambda x, y: np.nan_to_num(x),
    lambda x, y: abs(x).clip(0.5, 1),
    lambda x, y: x[2, 3],
    lambda x, y: x[[0, 2], [1, 3]],
    lambda x, y: (x + 100).std(),
    lambda x, y: (x * 60000).mean(axis=1) / 4,
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_rounds_once(half, statement):
    x, y = noise(half, 6, 9), noise(half, 6, 9, seed=1)
    assert_rounded(statement(la.Array(x), la.Array(y)), statement(x.astype(float), y.astype(float)), half)


@pytest.mark.parametrize(
    "other", [2.5, 1j, np.float32(2), np.float64(2), np.ones(3, np.float32), np.ones(3, np.int8), np.ones(3, bool)]
)
def test_types_are_numpys(other):
    x = noise(np.float16, 3)
    assert (la.Array(x) * other).dtype == (x * other).dtype
    assert (la.Array(x) * la.Array(x, "bfloat16")).dtype == np.float32


def test_conversions_round_as_numpy_does(half):
    wide = noise(np.float32, 1000)
    x = la.Array(wide, half)
    assert (x.to_numpy() == wide.astype(half)).all()
    assert ((x * 3).astype(np.float32).to_numpy() == (wide.astype(half) * half.type(3)).astype(np.float32)).all()
    assert (la.full(3, 0.1, half) == 0.1).all()
    assert (pickle.loads(pickle.dumps(x)) == x).all()
    assert la.ones(100_000, half).mean() == 1
    assert x.argmax() == wide.astype(half).astype(float).argmax()


def test_comparisons_and_pruning_see_the_rounded_values(half):
    x = la.Array(np.array([1, 2, 4], half))
    assert ((x + 1e-4) == x).all()
    assert la.prune(la.diags_array(x) * 1e-25 * 1e-20).nnz == 0


def test_uniform_numbers_stay_below_1(half):
    assert 0.99 < la.random_uniform(100_000, 1, half).max() < 1


def test_an_edge_list_beyond_the_range_is_refused(tmp_path):
    (tmp_path / "edges.txt").write_text("0 1 70000\n1 0 0.5\n")
    with pytest.raises(la.ParseError, match="beyond the range"):
        la.read_edges(tmp_path / "edges.txt", dtype=np.float16)


@pytest.mark.parametrize("order", "CF")
def test_a_long_row_keeps_its_digits(order):
    n = 1 << 21
    row, x = sp.csr_array(np.full((1, n), 0.1, np.float32)), np.ones((n, 2), np.float32, order=order)
    np.testing.assert_allclose(la.SparseMatrix(row) @ la.Array(x), [[0.1 * n] * 2], rtol=1e-4)


def test_writes_keep_the_type(half):
    x = la.zeros(4, half)
    x += np.array([1, 2, 3, 4.0])
    x[1::2] = 0.25
    x[x > 2] *= 2
    np.add.at(x, [0] * 4096, 1)
    assert_rounded(x, [4097, 0.25, 6, 0.25], half)


def test_sparse_matrices(half):
    given = sp.random_array((30, 20), density=0.2, rng=np.random.default_rng(0), format="csr")
    a, x = la.SparseMatrix(given, half), noise(half, 20, 8)
    exact = a.to_scipy().astype(float)
    assert (exact.data == given.data.astype(half)).all()
    assert_rounded(a @ x, exact @ x.astype(float), half)
    assert_rounded(a.T @ a, (exact.T @ exact).toarray(), half)
    assert_rounded(pickle.loads(pickle.dumps(a))[3:9] / 3, exact[3:9].toarray() / 3, half)
    assert_rounded(a.with_values(a.data * 2), 2 * exact.toarray(), half)


def test_solvers_work_in_single_precision(half):
    a = la.diags_array([-1, 3, -1], offsets=[-1, 0, 1], shape=(9, 9), dtype=half)
    dense, b = a.toarray().astype(float), noise(half, 9)
    for x in (la.solve(a, b), la.solver(a, la.cg(), la.amg()).solve(b), la.least_squares(a, b), la.solve(a.to_dense(), b)):
        assert x.dtype == np.float32
        np.testing.assert_allclose(x, np.linalg.solve(dense, b.astype(float)), atol=1e-5)
    np.testing.assert_allclose(la.eigh(a.to_dense())[0], np.linalg.eigvalsh(dense), rtol=1e-5)
    np.testing.assert_allclose(la.eigsh(a, 1)[0], np.linalg.eigvalsh(dense)[-1:], rtol=1e-5)


@pytest.mark.parametrize("order", "<>")
def test_npy_files_of_float16(tmp_path, order):
    x = noise(np.float16, 4, 5)
    np.save(tmp_path / "given.npy", np.asfortranarray(x.astype(order + "f2")))
    assert (la.read_dense(tmp_path / "given.npy").to_numpy() == x).all()
    la.write(tmp_path / "own.npy", la.read_dense(tmp_path / "given.npy", np.float16))
    assert np.load(tmp_path / "own.npy").tobytes() == x.tobytes()


def test_attention_is_softmax_over_the_edges(half):
    graph = sp.random_array((30, 20), density=0.3, rng=np.random.default_rng(0), format="csr") + sp.eye_array(30, 20)
    q, k, v = noise(half, 30, 8), noise(half, 20, 8, seed=1), noise(half, 20, 5, seed=2)
    scores = q.astype(float) @ k.astype(float).T / 8
    exact = scipy.special.softmax(np.where(graph.toarray() != 0, scores, -np.inf), axis=1) @ v.astype(float)
    statement = la.row_softmax(la.spones(la.SparseMatrix(graph, half)) * (la.Array(q) @ k.T) / 8) @ v
    assert "attention" in la.explain(statement)
    assert_rounded(statement, exact, half)
    assert_rounded(la.attention(graph, q, k, v, scale=1 / 8), exact, half)
    assert_rounded(la.row_softmax(q), scipy.special.softmax(q.astype(float), axis=1), half)


def test_a_sampled_product_of_halves_is_not_formed_beside_a_wider_mask(half):
    n = 300_000
    v = la.ones((n, 4), half)
    assert ((la.identity(n) * (v @ v.T)).data == 4).all()


def test_cupy_shares_the_memory(half):
    cupy = pytest.importorskip("cupy")
    given = cupy.asarray(np.ones(4, half))
    x = la.Array(given)
    x *= 3
    assert x.to_cupy().data.ptr == given.data.ptr
    assert (given.get() == 3).all()


def test_running_sums_and_products_are_rounded_once(half):
    assert la.Array(np.ones((4096, 2), half)).cumsum(0)[-1, 0] == 4096
    assert float(la.Array(np.full(300, 1 + 2**-7, half)).prod()) == pytest.approx((1 + 2**-7) ** 300, rel=0.005)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_running_sums_down_a_long_column_keep_their_digits(dtype):
    assert la.Array(np.full((10**6, 2), 0.0101, dtype)).cumsum(0)[-1, 0] == pytest.approx(10100, rel=1e-6)


def test_what_underflows_is_zero_to_every_test():
    tiny = la.Array(np.array([1, 0], np.float16)) * 1e-9
    assert la.where(tiny, 1, 0).tolist() == [0, 0]
    assert len(tiny.nonzero()[0]) == len((la.identity(2, dtype="float16") * 1e-9).nonzero()[0]) == 0
