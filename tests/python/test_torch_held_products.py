"""Products and scores that are held back must behave as if they had been computed on their own line."""

import lacuna as la
import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

DEVICE = "cpu" if "CPU" in la.device().upper() else "cuda"
HUGE = 2**18


def operands():
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(6, 2, generator=generator, dtype=torch.float64).to(DEVICE).requires_grad_() for _ in range(3)]


def full(rows=6, cols=6, dtype=np.float64):
    return la.SparseMatrix(np.ones((rows, cols)), dtype)


HELD = [
    (lambda q, k: la.Array(q) @ k.T, lambda q, k: q @ k.T),
    (lambda q, k: full() * (la.Array(q) @ k.T), lambda q, k: q @ k.T),
    (lambda q, k: la.row_softmax(full() * (la.Array(q) @ k.T)), lambda q, k: (q @ k.T).softmax(1)),
]


@pytest.mark.parametrize(("ours", "theirs"), HELD)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast(DEVICE)])
def test_a_look_in_another_mode_loses_no_gradient(ours, theirs, mode):
    q, k, v = operands()
    held = ours(q, k)
    with mode():
        held.max()
    found = torch.autograd.grad((held.T @ v).to_torch().square().sum(), q)
    torch.testing.assert_close(found, torch.autograd.grad((theirs(q, k).T @ v).square().sum(), q))


@pytest.mark.parametrize("ours", [pair[0] for pair in HELD])
def test_what_is_made_without_gradients_gets_none_later(ours):
    q, k, v = operands()
    with torch.no_grad():
        held = ours(q, k)
    assert not (held @ v.detach()).to_torch().requires_grad
    assert not (2 * held).sum().requires_grad


@pytest.mark.parametrize(("ours", "theirs"), HELD)
@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_may_be_the_first_to_use_them(ours, theirs, is_reentrant):
    from torch.utils.checkpoint import checkpoint

    q, k, v = operands()
    held = ours(q, k)
    checkpoint(lambda own: (held.T @ own).to_torch().tanh(), v, use_reentrant=is_reentrant).sum().backward()
    torch.testing.assert_close((q.grad, v.grad), torch.autograd.grad((theirs(q, k).T @ v).tanh().sum(), (q, v)))


def test_a_scale_or_a_bias_may_be_written_afterwards():
    q, k, v = operands()
    scale, bias = torch.tensor(2.0, device=DEVICE), torch.arange(36.0, device=DEVICE).sin().requires_grad_()
    weights = la.row_softmax(full() * (la.Array(q) @ k.T) * scale + full().with_values(bias))
    expected = (2 * q @ k.T + bias.reshape(6, 6)).softmax(1) @ v
    with torch.no_grad():
        scale *= 5
        bias *= 5
    torch.testing.assert_close((weights @ v).to_torch(), expected)


def test_a_frozen_product_and_its_factors_may_be_written_afterwards():
    factor, scale = la.ones((6, 2)), torch.tensor(3.0, device=DEVICE, requires_grad=True)
    product = factor @ factor.T
    scaled = product * scale
    product *= 5
    factor *= 7
    assert (scaled.to_torch() == 6).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("change", [lambda s, bias, one: s + bias, lambda s, bias, one: one * s, lambda s, bias, one: s / one])
def test_frozen_scores_keep_their_digits_beside_what_is_learned(change, dtype):
    q, k, v = (torch.tensor(own, device=DEVICE, dtype=dtype) for own in ([[256, 1]], [[256, 0], [256, 2]], [[1], [0]]))
    bias = full(1, 2, dtype).with_values(torch.zeros(2, device=DEVICE, dtype=dtype, requires_grad=True))
    one = torch.tensor(1.0, device=DEVICE, requires_grad=True)
    found = la.row_softmax(change(full(1, 2, dtype) * (la.Array(q) @ k.T), bias, one)) @ v
    assert found.to_torch().item() == pytest.approx(1 / (1 + np.exp(2)), rel=0.01)


@pytest.mark.parametrize("is_learned", [False, True])
@pytest.mark.parametrize(
    ("part", "degree"),
    [
        (lambda q, t: (la.Array(q) @ q.T)[[5, 7, 5], [1, HUGE - 1, 1]], 2),
        (lambda q, t: (la.Array(q) @ q.T)[:3], 2),
        (lambda q, t: (la.Array(q) @ q.T).diagonal(), 2),
        (lambda q, t: (la.identity(HUGE) * (la.Array(q) @ q.T).astype("float64")).data, 2),
        (lambda q, t: (la.identity(HUGE) * (la.Array(q) @ np.ones((2, HUGE), np.float32))).data, 1),
        (lambda q, t: (la.identity(HUGE) * (la.Array(q.detach()) @ q.detach().T / t)).data, 1),
        (lambda q, t: (la.Array(q) @ q.T / HUGE) @ q, 3),
        (lambda q, t: q.T @ (la.Array(q) @ q.T / HUGE), 3),
    ],
)
def test_part_of_a_huge_product_is_computed_alone(part, degree, is_learned):
    q, t = (torch.ones(shape, device=DEVICE, requires_grad=is_learned) for shape in [(HUGE, 2), ()])
    found = part(q, t).to_torch()
    assert (found == 2).all()
    if is_learned:  # Each part is homogeneous, so Euler's theorem gives the sum of its gradient.
        by_q, by_t = torch.autograd.grad(found.sum(), (q, t), materialize_grads=True)
        assert (by_q.double().sum() - by_t).item() == pytest.approx(degree * 2 * found.numel())


def test_a_view_still_shares_a_product_that_has_a_name():
    product = la.ones((4, 1)) @ la.ones((1, 4))
    product[:2].to_torch().zero_()
    assert product.sum() == 8
