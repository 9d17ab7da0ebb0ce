"""Gradients through operators and badly scaled problems, against PyTorch's dense algebra."""

import lacuna as la
import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DEVICE = "cpu" if "CPU" in la.device().upper() else "cuda"
CHAIN = np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 2]])


def tensor(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def same_gradients(ours, theirs, operand, **tolerances):
    found, expected = (torch.autograd.grad(result.sum(), operand) for result in (ours, theirs))
    torch.testing.assert_close(found, expected, **tolerances)


@pytest.mark.parametrize("apply", [lambda s, k, b: s @ k @ s @ b, lambda s, k, b: s.T @ s @ b, lambda s, k, b: (s + 2 * s.T) @ b])
def test_an_operator_that_appears_twice_counts_once_in_each_place(apply):
    m, b, k = tensor([1.0, 2, 3]).requires_grad_(), tensor([1.0, 0, 2]), la.SparseMatrix(CHAIN)
    for ours, theirs in ((la.solver, torch.inverse), (la.expm, torch.matrix_exp)):
        same_gradients(
            apply(ours(-k - la.diagonal_matrix(m)), k, b), apply(theirs(-tensor(CHAIN) - m.diag()), tensor(CHAIN), b), m
        )


def test_an_operator_made_of_operators_keeps_their_gradients():
    m, b, k, dense = tensor([1.0, 2, 3]).requires_grad_(), tensor([1.0, 0, 2]), la.SparseMatrix(CHAIN), tensor(CHAIN)

    def inverse_mass():
        return la.solver(la.diagonal_matrix(m))

    same_gradients(la.expm(-(inverse_mass() @ k)) @ b, torch.matrix_exp(-dense / m[:, None]) @ b, m)
    same_gradients(la.solver(k @ inverse_mass() @ k, la.cg()).solve(b), torch.linalg.solve(dense / m @ dense, b), m)
    same_gradients(la.eigsh(k @ inverse_mass() @ k, 1)[0], torch.linalg.eigvalsh(dense / m @ dense)[-1], m)


def test_gradients_for_each_sample_pass_through_a_kept_solver():
    k, sides = la.SparseMatrix(CHAIN), tensor([[1.0, 0, 2], [1, 2, 3]])
    found = torch.func.vmap(torch.func.grad(lambda w, b: la.solver(k.with_values(w)).solve(b).sum()), (None, 0))(
        k.data.to_torch(), sides
    )
    inverse = tensor(CHAIN).inverse()
    torch.testing.assert_close(found, torch.stack([-torch.outer(inverse.sum(0), inverse @ b)[tensor(CHAIN) != 0] for b in sides]))


def test_a_csr_gradient_has_a_gradient():
    b, csr, dense = (
        tensor([1.0, 0, 2]).requires_grad_(),
        tensor(CHAIN).to_sparse_csr().requires_grad_(),
        tensor(CHAIN).requires_grad_(),
    )
    (ours,) = torch.autograd.grad(la.solve(csr, b).square().sum(), csr, create_graph=True)
    (theirs,) = torch.autograd.grad(torch.linalg.solve(dense, b).square().sum(), dense, create_graph=True)
    same_gradients(ours.values().square(), (theirs * (dense != 0)).square(), b)


def test_units_leave_the_gradients_of_fits_and_singular_vectors():
    x, y = (tensor(CHAIN) + tensor([0.3, 0.1, 0.7]).diag()).requires_grad_(), tensor([1.0, -2, 0.5])
    units = tensor([1e12, 1, 1e-12])
    same_gradients(la.least_squares(units[:, None] * x, units * y), torch.linalg.solve(x, y), x)
    same_gradients(la.svd(x * units)[0][:, 2].sum() ** 2, torch.linalg.svd(x * units)[0][:, 2].sum() ** 2, x)
    single = x.detach()[:, :2].float().requires_grad_()
    same_gradients(
        la.least_squares(1e25 * single, 1e25 * y.float()), torch.linalg.pinv(single) @ y.float(), single, rtol=1e-4, atol=1e-5
    )


def test_a_constant_column_has_a_deviation_without_a_slope():
    x = tensor([[1.0, 5], [2, 5], [4, 5]]).requires_grad_()
    same_gradients(la.Array(x).std(axis=0), x.std(0, correction=0), x)


def test_a_guess_is_no_part_of_the_graph():
    k, x = la.SparseMatrix(CHAIN), None
    w, b = k.data.to_torch().clone().requires_grad_(), tensor([1.0, 0, 2])
    for _ in range(2):
        x = la.solver(k.with_values(w.square() / w), la.cg()).solve(b, guess=x)
        x.sum().backward()
    inverse = tensor(CHAIN).inverse()
    torch.testing.assert_close(w.grad, -2 * torch.outer(inverse.sum(0), inverse @ b)[tensor(CHAIN) != 0])
    kept = la.solver(k.with_values(w))
    with torch.no_grad():
        np.testing.assert_allclose(la.Array(kept.T @ b).to_numpy(), (inverse @ b).cpu())


@pytest.mark.parametrize("call", [lambda a, b: la.eigsh(a + a.T, 1)[1], la.least_squares, lambda a, b: la.expm(a) @ b])
def test_a_zero_or_infinite_incoming_gradient_passes(call):
    k, b = la.SparseMatrix(CHAIN), tensor([1.0, 0, 2])
    w = k.data.to_torch().clone().requires_grad_()
    assert not torch.autograd.grad(call(k.with_values(w), b).sum() * 0, w)[0].any()
    assert not torch.autograd.grad(call(k.with_values(w), b).sum() * np.inf, w)[0].isfinite().any()
