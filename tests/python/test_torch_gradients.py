"""Gradients through PyTorch, against its own differences and its dense algebra."""

import gc

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

DEVICE = "cpu" if "CPU" in la.device().upper() else "cuda"
N = 5
PATTERN = sp.csr_array(sp.diags([1.0, 1.0, 1.0, 1.0], [-1, 0, 1, 3], (N, N)))
ROWS, COLS = (torch.tensor(part, dtype=torch.int64, device=DEVICE) for part in PATTERN.nonzero())


def noise(*shape, dtype=torch.float64, seed=0):
    return torch.rand(*shape, dtype=dtype, generator=torch.Generator().manual_seed(seed)).to(DEVICE).requires_grad_()


def values(dtype=torch.float64, seed=1):
    return (noise(PATTERN.nnz, dtype=dtype, seed=seed) + 3 * (ROWS == COLS)).detach().requires_grad_()


def dense(w):
    return torch.zeros(N, N, dtype=w.dtype, device=DEVICE).index_put((ROWS, COLS), w)


def tensor(value):
    return value if isinstance(value, torch.Tensor) else value.to_torch()


def kept_and_updated(a, x):
    kept = la.solver(a, la.lu())
    u = kept.solve(x)
    kept.update(a + la.diagonal_matrix(x))
    return kept.T @ u + 2 * kept @ x


def projector(found):
    return (found[1] * found[0]) @ found[1].mH


CALLS = {
    "product": lambda a, x: a @ x + x @ a,
    "columns": lambda a, x: (a @ a.H + 2 * a) @ torch.outer(x, x),
    "functions": lambda a, x: la.exp(abs(a * x) @ x / 9) * la.norm(a) + a.sum(axis=0) + a[1, 1] * x[0],
    "selections": lambda a, x: la.vstack([la.tril(a), a[[3, 3, 0]]]) @ x,
    "triplets": lambda a, x: la.coo_array((x, ([0, 1, 1, 4, 0], [0, 2, 2, 4, 1])), shape=(N, N)) @ a.diagonal(),
    "solve": la.solve,
    "solver": kept_and_updated,
    "blocks": lambda a, x: la.solve(la.blockdiag(torch.stack([a.to_dense().to_torch()] * 2)), x.repeat(2)),
    "batch": lambda a, x: la.solve(la.SparseBlocks(PATTERN, torch.stack([tensor(a.data)] * 2)), torch.stack([x, 2 * x])),
    "least_squares": lambda a, x: la.least_squares(a[:, :3], x),
    "expm": lambda a, x: la.expm(-0.1 * a) @ x,
    "log_determinant": lambda a, x: la.log_determinant(a) * x,
    "eigsh": lambda a, x: projector(la.eigsh(a + a.H, 1, rtol=1e-14)) @ x,
    "svds": lambda a, x: la.svds(a, 2, rtol=1e-14)[1] * x[:2],
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", CALLS)
def test_first_and_second_derivatives(name, dtype):
    pattern = la.SparseMatrix(PATTERN)

    def function(w, x):
        return tensor(CALLS[name](pattern.with_values(w), x))

    inputs = values(dtype), noise(N, dtype=dtype)
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True, nondet_tol=1e-10)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True, nondet_tol=1e-10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.float64])
@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_sparse_tensors_get_gradients_on_their_patterns(layout, dtype):
    whole, b = dense(values(dtype)).detach().requires_grad_(), noise(N, dtype=dtype)
    given = whole.detach().to_sparse(layout=getattr(torch, f"sparse_{layout}")).requires_grad_()
    found = torch.autograd.grad(la.solve(given, b).abs().sum() + la.norm(la.SparseMatrix(given) @ b), (given, b))
    expected = torch.autograd.grad(torch.linalg.solve(whole, b).abs().sum() + (whole @ b).norm(), (whole, b))
    assert found[0].layout != torch.strided
    torch.testing.assert_close(found[0].to_dense(), expected[0] * (whole != 0), rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(found[1], expected[1], rtol=1e-4, atol=1e-5)


def test_vmap_solves_a_batch(monkeypatch):
    pattern, b = la.SparseMatrix(PATTERN), noise(N)
    many = torch.stack([values(seed=seed) for seed in range(4)]).detach().requires_grad_()

    def loss(w, solve=lambda w: la.solve(pattern.with_values(w), b) + (pattern.with_values(w) @ b).to_torch()):
        return (solve(w) ** 2).sum()

    def reference(w):
        return loss(w, lambda w: torch.linalg.solve(dense(w), b) + dense(w) @ b)

    expected = torch.stack([torch.func.grad(reference)(w) for w in many])
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(loss))(many), expected)
    torch.testing.assert_close(torch.func.jacrev(torch.func.grad(loss))(many[0]), torch.func.hessian(reference)(many[0]))
    monkeypatch.delattr(la._core, "solve")  # That of one matrix.
    torch.testing.assert_close(torch.autograd.grad(torch.func.vmap(loss)(many).sum(), many)[0], expected)


def test_vmap_loops_over_other_calls():
    pattern, b = la.SparseMatrix(PATTERN), noise(N)
    many = torch.stack([values(seed=seed) for seed in range(3)]).detach()
    found = torch.func.vmap(torch.func.grad(lambda w: la.norm(pattern.with_values(w).T[1:] @ b)))(many)
    torch.testing.assert_close(found, torch.func.vmap(torch.func.grad(lambda w: (dense(w).T[1:] @ b).norm()))(many))
    with pytest.raises(la.ArgumentError, match="no mask"):
        torch.func.vmap(lambda w: la.where(pattern.with_values(w) @ b > 3, b, 0).to_torch())(many)


def test_a_compiled_model_trains_and_evaluates():
    pattern, w, x = la.SparseMatrix(PATTERN), values(), noise(N, 3)

    def model(w, x):
        a = pattern.with_values(w.exp())
        return torch.tanh(la.solve(a, torch.relu(a @ x.sin()) + torch.relu(pattern @ x))).sum()

    compiled = torch.compile(model, backend="aot_eager")
    torch.testing.assert_close(torch.autograd.grad(compiled(w, x), (w, x)), torch.autograd.grad(model(w, x), (w, x)))
    with torch.no_grad():
        evaluated = compiled(w, x)
    torch.testing.assert_close(evaluated, model(w, x))


def test_changes_before_the_backward_pass():
    matrix, w, b = la.SparseMatrix(PATTERN + 3 * sp.eye(N)), values(), noise(N)
    whole = torch.tensor(matrix.toarray(), device=DEVICE)
    kept = la.solver(matrix.with_values(w))
    loss = (matrix @ b).sum() + la.solve(matrix, b).sum() + kept.solve(b).sum() + (la.Array(b.detach()) * b).sum()
    matrix *= 2
    kept.update(matrix)
    expected = (whole @ b + torch.linalg.solve(whole, b) + torch.linalg.solve(dense(w), b) + b.detach() * b).sum()
    torch.testing.assert_close(torch.autograd.grad(loss, (w, b)), torch.autograd.grad(expected, (w, b)))
    loss = (matrix.with_values(w) @ b).sum()
    w.detach().mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_nothing_is_detached_silently():
    pattern, w, b = la.SparseMatrix(PATTERN), values(), noise(N)
    capturing = la.linear_operator((N, N), lambda v: b * v.to_torch(), lambda v: b * v.to_torch())
    for attempt in (
        lambda: la.eigs(pattern.with_values(w), 1),
        lambda: la.product(pattern, b, la.min_plus),
        lambda: la.zeros(N).__setitem__(slice(None), b),
        lambda: np.asarray(pattern @ b),
        lambda: capturing @ b,
        lambda: la.linspace(b[0], 2, N),
        lambda: la.solve(la.linear_operator((N, N), lambda v: pattern.with_values(w) @ v), b),
        lambda: torch.as_tensor(pattern @ b),
        lambda: la.zeros(N).__setitem__(slice(None), pattern @ b),
        lambda: la.solve(dense(w).detach().to_sparse_csc().requires_grad_(), b),
    ):
        with pytest.raises(la.OperandError, match="detach"):
            attempt()
    with pytest.raises(la.Error, match="adjoint"):
        (la.linear_operator((N, N), lambda v: 2 * v) @ b).sum().backward()


def test_an_operator_from_before_an_update_is_refused():
    pattern, w, b = la.SparseMatrix(PATTERN), values(), noise(N)
    kept = la.solver(pattern.with_values(w.detach()))
    turned = kept.T
    kept.update(pattern.with_values(w))
    for side in (b, np.ones(N)):
        with pytest.raises(la.OperandError, match="from the solver again"):
            turned @ side


def test_evaluation_gives_the_types_that_training_does():
    pattern, w = la.SparseMatrix(PATTERN), values()
    with torch.no_grad():
        product = pattern.with_values(w) @ np.ones(N)
        torch.testing.assert_close(product.sum(), w.sum())
        assert product.sum(keepdims=True).shape == (1,)
        assert np.allclose(product.to_numpy(), dense(w).sum(1).cpu())


def test_a_sampled_product_is_never_formed():
    n = 300_000
    u, v = noise(n, 2), noise(n, 2, seed=1)
    (by_u,) = torch.autograd.grad((la.identity(n) * (la.Array(u) @ v.T)).sum(), u)
    torch.testing.assert_close(by_u, v)


def test_vmap_keeps_a_sparse_right_operand_sparse():
    many = noise(3, N)
    found = torch.func.vmap(lambda d: (la.SparseMatrix(PATTERN) @ la.diagonal_matrix(d)).to_dense().to_torch())(many)
    torch.testing.assert_close(found, dense(torch.ones_like(values())) * many[:, None, :])


def test_a_close_pair_and_a_slight_damping_keep_their_digits():
    rotation, weights = torch.linalg.qr(noise(N, N).detach()).Q, noise(N).detach()
    close = (rotation * torch.tensor([1, 1 + 1e-8, 2, 3, 4], dtype=torch.float64, device=DEVICE)) @ rotation.T
    close, wide = ((close + close.T) / 2).requires_grad_(), noise(3, N)
    for given, ours, theirs in (
        (close, lambda: la.eigh(close)[1][:, :2].square().sum(1), lambda: torch.linalg.eigh(close)[1][:, :2].square().sum(1)),
        (wide, lambda: la.least_squares(wide, weights[:3], damp=1e-8), lambda: torch.linalg.pinv(wide) @ weights[:3]),
    ):
        found, expected = (torch.autograd.grad(function() @ weights, given) for function in (ours, theirs))
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-6)


def test_an_overflow_spreads_as_gradient_scaling_expects():
    w = values()
    (la.solve(la.SparseMatrix(PATTERN).with_values(w), noise(N)).sum() * np.inf).backward()
    assert not w.grad.isfinite().any()


def test_a_training_loop_keeps_no_tape():
    pattern, w, b = la.SparseMatrix(PATTERN), values(), noise(N)
    gc.collect()
    gc.disable()
    try:
        before = len(la._carrying.tapes)
        for _ in range(3):
            loss = la.solve(pattern.with_values(w), b).sum()
            loss.backward()
        assert len(la._carrying.tapes) == before
    finally:
        gc.enable()
