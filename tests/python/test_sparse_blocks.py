"""SparseBlocks, against SciPy and LAPACK member by member."""

import pickle
import re

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def canonical(matrix):
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()
    return matrix


def random_pattern(n, density, rng):
    return canonical((rng.random((n, n)) < density) + np.eye(n))


def grid_pattern(side):
    line = sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], (side, side))
    return canonical(sp.kron(line, line))


def dense_members(pattern, values):
    members = np.zeros((len(values), *pattern.shape), values.dtype)
    places = pattern.tocoo()
    members[:, places.row, places.col] = values
    return members


def batch_of(members):
    pattern = canonical(np.any(members != 0, axis=0))
    places = pattern.tocoo()
    return la.SparseBlocks(pattern, members[:, places.row, places.col])


def dense_of(batch):
    return np.array([member.toarray() for member in batch])


def noise(rng, shape, dtype):
    return (rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else 0)).astype(dtype)


def dominant(pattern, count, rng, dtype=np.float64, shift=1.0):
    members = dense_members(pattern, noise(rng, (count, pattern.nnz), dtype))
    k = np.arange(pattern.shape[0])
    members[:, k, k] = 0
    members[:, k, k] = abs(members).sum(axis=2) + shift
    return members


def exact(members, b):
    wide = np.result_type(members, b, np.float64)
    return np.linalg.solve(members.astype(wide), b.astype(wide)[..., None])[..., 0]


def errors(x, expected):
    return abs(x - expected).max(axis=1) / abs(expected).max(axis=1)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_works_on_all_members(dtype):
    rng = np.random.default_rng(0)
    a, b = (dominant(random_pattern(7, 0.3, rng), 5, rng, dtype) for _ in range(2))
    m = sp.csr_array(dominant(random_pattern(7, 0.2, rng), 1, rng, dtype)[0])
    ja, jb, x = batch_of(a), batch_of(b), noise(rng, (5, 7), dtype)
    md = m.toarray()
    for found, expected in [
        (m - 0.5 * ja, md - 0.5 * a),
        (ja + jb + m - ja / 4 + 2 * jb, a + b + md - a / 4 + 2 * b),
        (ja * jb, a * b),
        (ja * m, a * md),
        (abs(-ja), abs(a)),
        (np.tanh(ja / 9), np.tanh(a / 9)),
        (ja.H, a.conj().transpose(0, 2, 1)),
        (ja @ jb.T, a @ b.transpose(0, 2, 1)),
        (m @ ja @ m, md @ a @ md),
        (ja.with_values(ja.values[:2] * 2), a[:2] * 2),
        (pickle.loads(pickle.dumps(ja)), a),
    ]:
        assert isinstance(found, la.SparseBlocks)
        assert found.shape == expected.shape
        assert found.dtype == expected.dtype
        assert np.allclose(dense_of(found), expected, rtol=1e-4, atol=1e-4)
    assert np.allclose((ja @ x).to_numpy(), np.einsum("kij,kj->ki", a, x), atol=1e-4)
    assert np.allclose((la.blockdiag(ja).T @ x).to_numpy(), np.einsum("kji,kj->ki", a, x), atol=1e-4)
    assert np.allclose((la.blockdiag(ja) @ x.ravel()).to_numpy(), scipy.linalg.block_diag(*a) @ x.ravel(), atol=1e-4)
    assert np.array_equal(la.blockdiag(ja).toarray(), scipy.linalg.block_diag(*a))
    assert np.isclose(la.norm(ja), np.linalg.norm(a))
    assert np.isclose(ja.sum(), a.sum(), rtol=1e-4)


def test_an_expression_keeps_the_value_of_its_own_line():
    rng = np.random.default_rng(1)
    a = dominant(random_pattern(6, 0.4, rng), 3, rng)
    batch, b = batch_of(a), rng.random((3, 6))
    doubled, whole = 2 * batch, la.blockdiag(batch)
    batch.values[1] = 0
    assert np.array_equal(dense_of(doubled), 2 * a)
    assert np.allclose(la.solve(whole, b), exact(a, b))
    assert not batch[1].toarray().any()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("kind", ["dominant", "random", "no diagonal", "saddle point", "own permutations", "chain"])
def test_each_member_is_as_good_as_lapack(dtype, kind):
    rng = np.random.default_rng(2)
    count, n = 9, 400 if kind == "chain" else 40
    pattern = canonical(sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], (n, n))) if kind == "chain" else random_pattern(n, 0.15, rng)
    members = dominant(pattern, count, rng, dtype)
    if kind == "random":
        members = dense_members(pattern, noise(rng, (count, pattern.nnz), dtype))
    elif kind == "no diagonal":
        members = members[:, rng.permutation(n)]
    elif kind == "own permutations":
        members = np.array([member[rng.permutation(n)] for member in members])
    elif kind == "saddle point":
        members[:, 30:, 30:] = 0
        members[:, 30:, :10] += np.eye(10, dtype=dtype)
        members[:, :30, 30:] = members[:, 30:, :30].transpose(0, 2, 1)
    batch, b = batch_of(members), noise(rng, (count, n), dtype)
    bound = 1e-9 + 20 * np.finfo(dtype).eps
    kept = la.solver(la.blockdiag(batch))
    for x, matrices in [
        (la.solve(la.blockdiag(batch), b), members),
        (la.solve(batch.T, b), members.transpose(0, 2, 1)),
        (kept.solve(b), members),
        (la.solve(kept.H, b), members.conj().transpose(0, 2, 1)),
    ]:
        assert x.dtype == dtype
        assert errors(x, exact(matrices, b)).max() < bound


@pytest.mark.parametrize("seed", range(4))
def test_units_and_penalties_change_no_answer(seed):
    rng = np.random.default_rng(seed)
    members = dominant(random_pattern(30, 0.15, rng), 8, rng)
    members[:, 3, 3] += 1e30
    members = np.array([member[rng.permutation(30)] if k % 2 else member for k, member in enumerate(members)])
    b = rng.standard_normal((8, 30))
    rows, cols = 10 ** rng.uniform(-12, 12, (2, 8, 30))
    x = la.solve(batch_of(rows[:, :, None] * members * cols[:, None, :]), rows * b)
    assert errors(x * cols, exact(members, b)).max() < 1e-11


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("method", ["automatic", "lu", "cg", "bicgstab", "gmres"])
def test_a_bad_member_is_named_and_spoils_no_other(dtype, method):
    rng = np.random.default_rng(3)
    pattern = grid_pattern(7)
    weights = dense_members(pattern, 10 ** rng.uniform(-1, 1, (10, pattern.nnz)))
    weights = (weights + weights.transpose(0, 2, 1)) * (1 - np.eye(49))
    laplacians = weights.sum(axis=2)[:, :, None] * np.eye(49) - weights
    members = (laplacians + np.eye(49)).astype(dtype)
    members[0], members[4] = laplacians[0], 0
    members[5, 3, 3], members[6, 0, 1] = np.nan, np.inf
    members[7, :, 8] = 0
    members[8] = laplacians[8]
    members[8, 0, 0] += 10
    bad, good = [0, 4, 5, 6, 7], [1, 2, 3, 8, 9]
    batch, b, status = batch_of(members), noise(rng, (10, 49), dtype), la.BlockStatus()
    if method == "automatic":
        x = la.solve(batch, b, status=status)
    else:
        x = la.solver(batch, getattr(la, method)(), None if method == "lu" else la.jacobi(), status=status).solve(b)
    assert status.failed_blocks() == bad
    assert not status.ok()
    assert not x[bad].any()
    assert errors(x[good], exact(members[good], b[good])).max() < 1e-7 + 1e3 * np.finfo(dtype).eps
    with pytest.raises(la.SingularError) as caught:
        la.solve(batch, b)
    assert caught.value.block == 0


def test_solutions_with_exact_zeros_and_sides_that_are_not_finite():
    rng = np.random.default_rng(4)
    members = dense_members(pattern := random_pattern(25, 0.2, rng), rng.standard_normal((6, pattern.nnz)))
    b = members[:, :, 4].copy()
    b[2], b[3, 0] = 0, np.nan
    x = la.solve(batch_of(members), b)
    assert np.allclose(x[[0, 1, 4, 5]], np.eye(25)[4], atol=1e-11)
    assert not x[2].any()
    assert np.isnan(x[3]).any()


def test_a_long_chain_in_single_precision_is_not_singular():
    n = 5000
    chain = canonical(sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n)))
    x = la.solve(la.SparseBlocks(chain, np.array([chain.data], np.float32)), np.ones((1, n), np.float32))
    k = np.arange(1, n + 1)
    assert np.allclose(x[0], k * (n + 1 - k) / 2, rtol=1e-5)


def test_a_newton_loop_runs_on_the_device():
    rng = np.random.default_rng(5)
    members = dominant(random_pattern(8, 0.3, rng), 4, rng)
    batch, roots = batch_of(members), rng.random((4, 8))
    b = la.Array(np.einsum("kij,kj->ki", members, roots) + roots**3)
    eye, status = la.identity(8), la.BlockStatus()
    kept = la.solver(batch + eye, status=status)
    x = la.zeros((4, 8))

    def step():
        nonlocal x
        kept.update(la.blockdiag(batch + la.SparseBlocks(eye, 3 * x * x)), status)
        change = kept.solve(batch @ x + x * x * x - b)
        x = x - change
        return la.norm(change) < 1e-13

    la.iterate(step, max_iterations=3)
    assert "waits" not in la.explain(step)
    assert la.iterate(step, max_iterations=50).converged
    assert status.ok()
    assert np.allclose(x.to_numpy(), roots, atol=1e-12)


def test_wrong_shapes_are_refused():
    pattern = grid_pattern(2)
    batch = la.SparseBlocks(pattern, np.ones((3, 16)))
    for mistake in [
        lambda: la.SparseBlocks(pattern, np.ones((3, 15))),
        lambda: la.SparseBlocks(pattern, np.ones(16)),
        lambda: batch + batch.with_values(np.ones((2, 16))),
        lambda: la.solve(batch, np.ones((4, 3))),
        lambda: la.solve(batch, np.ones(11)),
        lambda: la.solve(la.SparseBlocks(pattern[:3], np.ones((3, 12))), np.ones(9)),
    ]:
        with pytest.raises(la.ShapeError):
            mistake()
    with pytest.raises(la.ArgumentError, match="tocsr"):
        la.SparseBlocks(pattern.tocsc(), np.ones((3, 16)))
    with pytest.raises(IndexError):
        batch[3]


def test_scaling_by_a_number_is_in_place():
    batch = other_name = batch_of(np.ones((2, 3, 3)))
    batch *= 6
    batch /= 2
    assert np.all(dense_of(other_name) == 3)


def test_dense_blocks_take_a_status_too():
    status = la.BlockStatus()
    x = la.solve(la.blockdiag(np.array([[[2.0]], [[0.0]], [[4.0]]])), np.ones(3), status=status)
    assert status.failed_blocks() == [1]
    assert x.tolist() == [0.5, 0, 0.25]


def test_singular_members_whose_null_vectors_share_no_index():
    good, equal_rows = np.ones((3, 3)) + 3 * np.eye(3), np.array([[2.0, 2, 1], [1, 0, 0], [1, 0, 0]])
    status = la.BlockStatus()
    la.solve(batch_of(np.array([good, equal_rows])), np.ones((2, 3)), status=status)
    assert status.failed_blocks() == [1]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("joined", [batch_of, la.blockdiag])
def test_a_redundant_constraint_is_singular(joined, dtype):
    chain = 2 * np.eye(20) - np.eye(20, k=1) - np.eye(20, k=-1)
    ties = np.zeros((3, 20))
    ties[:, [3, 7]] = [[1, 0], [0, 1], [0.3, 0.7]]
    members = [np.block([[k * chain, ties.T], [ties, -soft * np.eye(3)]]) for k in np.linspace(1, 2, 20) for soft in (1, 0)]
    status = la.BlockStatus()
    la.solve(joined(np.array(members, dtype)), np.ones(40 * 23, dtype), status=status)
    assert status.failed_blocks() == list(range(1, 40, 2))


@pytest.mark.parametrize("method", [la.gmres, la.minres])
def test_a_named_method_is_not_trusted_on_a_nearly_floating_member(method):
    chain = 2 * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)
    chain[0, 0], chain[-1, -1] = 1, 1 + 2.0**-33
    b = np.random.default_rng(7).standard_normal((1, 30))
    b -= b.mean() - 2.0**-36
    assert errors(la.solver(batch_of(chain[None]), method()).solve(b), exact(chain[None], b)).max() < 1e-3


@pytest.mark.parametrize("seed", range(30))
def test_another_members_pivots_never_give_a_wrong_answer(seed):
    """Each member is a permutation with rounding errors around it, in its own units."""
    rng = np.random.default_rng(seed)
    members = np.array([np.eye(6)[rng.permutation(6)] + 1e-17 * (rng.random((6, 6)) < 0.3) for _ in range(8)])
    rows, cols = 10 ** rng.uniform(-18, 18, (2, 8, 6))
    b = rng.uniform(1, 2, (8, 6))
    kept = la.solver(batch_of(rows[:, :, None] * members * cols[:, None, :]))
    assert np.allclose(kept.solve(rows * b) * cols, exact(members, b), rtol=1e-12)
    assert np.allclose(kept.solve(cols * b, transposed=True) * rows, exact(members.transpose(0, 2, 1), b), rtol=1e-12)


def test_growth_as_in_wilkinsons_matrix():
    matrix = np.eye(150) - np.tril(np.ones((150, 150)), -1)
    matrix[:, -1] = 1
    x = np.random.default_rng(6).standard_normal(150)
    assert np.allclose(la.solve(batch_of(matrix[None]), matrix @ x), x, atol=1e-12)


def test_a_dense_row_fills_nothing_in():
    n = 5000
    chain = sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], (n, n)).tolil()
    chain[0, 0], chain[n - 1] = -1, 1
    chain = canonical(chain)
    kept = la.solver(la.SparseBlocks(chain, chain.data[None]))
    assert int(re.search(r"(\d+) entries", str(kept))[1]) < 10 * n
    assert np.allclose(kept.solve(np.eye(1, n, n - 1)), 1 / n)
