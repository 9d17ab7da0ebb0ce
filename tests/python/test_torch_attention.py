"""Half precision and attention from PyTorch, against its dense algebra."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

DEVICE = "cpu" if "CPU" in la.device().upper() else "cuda"
GRAPH = sp.csr_array(sp.random_array((40, 40), density=0.2, rng=np.random.default_rng(0)) + sp.eye_array(40))
MASK = torch.tensor(GRAPH.toarray() != 0, device=DEVICE)
TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def noise(*shape, dtype, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed)).to(DEVICE, dtype).requires_grad_()


def assert_same_gradients(ours, theirs, operands):
    wide = [operand.detach().double().requires_grad_() for operand in operands]
    found, expected, dtype = ours(*operands).to_torch(), theirs(*wide), operands[-1].dtype
    incoming = noise(*found.shape, dtype=dtype, seed=9).detach()
    pairs = zip(
        torch.autograd.grad(found, operands, incoming), torch.autograd.grad(expected, wide, incoming.double()), strict=True
    )
    for own, exact in [(found, expected), *pairs]:
        assert own.dtype == dtype
        assert (own - exact).abs().max() <= max(
            0.51 * torch.finfo(dtype).eps, 1e-5 * (dtype != torch.float64), 1e-13
        ) * exact.abs().max()


def dense_attention(q, k, v, heads=1):
    parts = zip(*(matrix.chunk(heads, 1) for matrix in (q, k, v)), strict=True)
    return torch.cat([(a @ b.T / 8).masked_fill(~MASK, -torch.inf).softmax(1) @ c for a, b, c in parts], 1)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_product_has_both_gradients(dtype):
    pattern = la.SparseMatrix(GRAPH)
    operands = noise(GRAPH.nnz, dtype=dtype), noise(40, 16, dtype=dtype)
    assert_same_gradients(
        lambda w, x: pattern.with_values(w) @ x, lambda w, x: w.new_zeros(40, 40).masked_scatter(MASK, w) @ x, operands
    )


@pytest.mark.parametrize("dtype", TYPES)
def test_attention_has_its_gradients(dtype):
    a, operands = la.SparseMatrix(GRAPH, dtype), [noise(40, 8, dtype=dtype, seed=seed) for seed in range(3)]
    assert_same_gradients(lambda q, k, v: la.row_softmax(la.spones(a) * (la.Array(q) @ k.T) / 8) @ v, dense_attention, operands)
    assert_same_gradients(lambda *own: la.attention(GRAPH, *own, 2, 1 / 8), lambda *own: dense_attention(*own, 2), operands)


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_scores_are_not_rounded_on_a_graph_with_fewer_nodes_than_features(dtype):
    a, operands = la.SparseMatrix(GRAPH, dtype), [noise(40, 128, dtype=dtype, seed=seed) for seed in range(3)]
    assert_same_gradients(lambda q, k, v: la.row_softmax(la.spones(a) * (la.Array(q) @ k.T) / 8) @ v, dense_attention, operands)


def test_a_graph_without_edges_has_gradients_of_zero():
    a, x = la.SparseMatrix(sp.csr_array((40, 40), dtype=np.float32)), noise(40, 16, dtype=torch.float32)
    w = noise(0, dtype=torch.float32)
    by_w, by_x = torch.autograd.grad((a.with_values(w) @ x).to_torch().sum(), (w, x))
    assert by_w.shape == (0,)
    assert not by_x.any()


def test_a_learnt_scale_is_refused():
    x = noise(40, 2, dtype=torch.float32)
    with pytest.raises(la.ArgumentError, match="no derivative"):
        la.attention(GRAPH, x, x, x, scale=x[0, 0])


def test_a_compiled_layer_takes_bfloat16():
    a, x = la.SparseMatrix(GRAPH, "bfloat16"), noise(40, 8, dtype=torch.bfloat16)

    def layer(own):
        return la.attention(a, own, own, own).to_torch().tanh()

    assert torch.compile(layer, backend="aot_eager")(x).equal(layer(x))


def test_scores_and_weights_can_be_looked_at():
    a, q = la.SparseMatrix(GRAPH), noise(40, 3, dtype=torch.float64)
    scores = 2 * (la.spones(a) * (la.Array(q) @ q.T / 16))
    assert scores.shape == (40, 40)
    torch.testing.assert_close(scores.data.to_torch(), (q @ q.T / 8)[MASK])
    torch.testing.assert_close(la.row_softmax(scores).sum(axis=1).to_torch(), q.new_ones(40))
    assert torch.autograd.gradgradcheck(lambda own: la.attention(a, own, own, own).to_torch(), (q,), fast_mode=True)


def test_a_large_graph_forms_no_product_without_gradients_either():
    n = 300_000
    a, v = la.identity(n, "float32"), noise(n, 4, dtype=torch.float32).detach()
    torch.testing.assert_close((la.row_softmax(a * (la.Array(v) @ v.T)) @ v).to_torch(), v)


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_autocast_lowers_products_and_not_solves(dtype):
    a, x = la.SparseMatrix(GRAPH + 9 * sp.eye_array(40), "float32"), noise(40, 8, dtype=torch.float32)
    w, exact = noise(a.nnz, dtype=torch.float32), (a @ x).to_torch()
    with torch.autocast(DEVICE, dtype):
        results = [
            a @ x,
            a @ x.detach(),
            a.with_values(w) @ x,
            la.attention(a, x, x, x),
            la.row_softmax(a * (la.Array(x) @ x.T)) @ x,
        ]
        solution = la.solve(a, results[0].to_torch())
        torch.testing.assert_close((la.solver(a) @ exact).to_torch(), x, atol=1e-4, rtol=0)
    assert [result.to_torch().dtype for result in results] == [dtype] * 5
    torch.testing.assert_close(solution, x, atol=0.05, rtol=0)
    by_w, by_x = torch.autograd.grad(results[2].to_torch().sum(), (w, x))
    torch.testing.assert_close(by_w, x.sum(1).expand(40, 40)[MASK], atol=0.1, rtol=0)
    assert by_x.dtype == torch.float32


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_tensors_pass_without_a_copy(dtype):
    given = noise(5, 3, dtype=dtype).detach()
    x = la.Array(given)
    assert x.to_torch().equal(given)
    assert x.to_torch().data_ptr() == (given if DEVICE == "cuda" else torch.from_dlpack(x)).data_ptr()


def test_dropped_edges_stay_dropped_when_they_carry_a_gradient():
    dense = torch.tensor([[1.0, 1, 0], [0, 3, 0], [0, 0, 1]], device=DEVICE, requires_grad=True)
    identity, zeros = torch.eye(3, device=DEVICE), torch.zeros(3, 2, device=DEVICE)
    full = la.SparseMatrix(np.ones((3, 3), np.float32))
    for weights in (
        la.attention(dense, zeros, zeros, identity),
        la.row_softmax(la.SparseMatrix(dense)) @ identity,
        la.row_softmax(2 * la.prune(full.with_values(dense.flatten())).T.T) @ identity,
    ):
        assert weights.to_torch().tolist() == [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("dtype", TYPES[:2])
@pytest.mark.parametrize(
    "change",
    [
        lambda s, bias, one: s + bias,
        lambda s, bias, one: bias + s,
        lambda s, bias, one: bias - (-s),
        lambda s, bias, one: one * s,
        lambda s, bias, one: s / one,
        lambda s, bias, one: s / 2 * 2,
        lambda s, bias, one: s.multiply(one[None]),
        lambda s, bias, one: la.tril(s, k=1),
    ],
)
@pytest.mark.parametrize("is_learned", [False, True])
def test_scores_keep_their_digits_through_scalings_and_biases(change, dtype, is_learned):
    q, k, v = (torch.tensor(own, device=DEVICE, dtype=dtype) for own in ([[256, 1]], [[256, 0], [256, 2]], [[1], [0]]))
    a = la.SparseMatrix(np.ones((1, 2)), dtype)
    bias = a.with_values(torch.zeros(2, device=DEVICE, dtype=dtype, requires_grad=is_learned))
    one = torch.tensor(1.0, device=DEVICE, requires_grad=is_learned)
    found = (la.row_softmax(change(a * (la.Array(q.requires_grad_()) @ k.T), bias, one)) @ v).to_torch()
    weight = 1 / (1 + np.exp(2))
    assert found.item() == pytest.approx(weight, rel=0.01)
    assert torch.autograd.grad(found, q)[0][0, 1].item() == pytest.approx(-2 * weight * (1 - weight), rel=0.02)


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_repeated_entries_with_a_gradient_are_added_before_rounding(dtype):
    ones = torch.ones(4096, device=DEVICE, dtype=dtype, requires_grad=True)
    repeated = torch.sparse_coo_tensor(torch.zeros(2, 4096, device=DEVICE).long(), ones, (1, 1))
    assert (la.SparseMatrix(repeated) @ ones[:1]).to_torch().item() == 4096


def test_a_chain_of_thin_products_is_only_sampled():
    count = 300_000
    a, q = la.SparseMatrix(sp.eye_array(count), "bfloat16"), torch.ones(count, 2, device=DEVICE).bfloat16().requires_grad_()
    scores = a * (la.Array(q) @ q[:2] @ q.T / torch.tensor(2.0, device=DEVICE))
    assert (scores.data.to_torch() == 2).all()


def test_autocast_leaves_a_product_with_doubles_alone():
    a, x = la.SparseMatrix(sp.eye_array(2)), torch.full((2, 2), 1.001, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        assert (a @ x).to_torch().equal(x.double())
        assert la.attention(a, x, x, x).to_torch().dtype == torch.bfloat16


def test_scores_of_shared_operands_keep_their_digits():
    q, k, v = (la.Array(np.array(own), "bfloat16") for own in ([[256.0, 1]], [[256.0, 0], [256, 2]], [[1.0], [0]]))
    shared = q.to_torch()
    found = la.row_softmax(la.SparseMatrix(np.ones((1, 2)), shared.dtype) * (q @ k.T)) @ v
    assert float(found[0, 0]) == pytest.approx(1 / (1 + np.exp(2)), rel=0.01)


def test_a_product_that_is_held_back_notices_a_written_factor():
    q = noise(40, 2, dtype=torch.float32)
    product = la.Array(q) @ q.T
    with torch.no_grad():
        q += 1
    with pytest.raises(la.OperandError, match="written since"):
        product.to_torch()


def test_a_tracer_is_refused_since_it_would_keep_the_result():
    from torch.fx.experimental.proxy_tensor import make_fx

    a, x = la.SparseMatrix(GRAPH, "float32"), noise(40, 2, dtype=torch.float32)
    for trace in (torch.jit.trace, lambda function, given: make_fx(function)(given)):
        for given in (x, x.detach()):
            with pytest.raises(la.OperandError, match=r"use torch\.compile"):
                trace(lambda own: (a @ own).to_torch(), given)
    with pytest.raises(la.ArgumentError, match="at least one"):
        torch.vmap(lambda own: la.attention(a, own, own, own).to_torch())(x.expand(0, 40, 2))


def test_rounding_has_a_gradient_of_zero():
    x = noise(3, dtype=torch.float32)
    for rounded in (la.floor(la.Array(x)), la.Array(x) // 2):
        assert torch.autograd.grad(rounded.to_torch().sum(), x)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("width", [4, 64])
@pytest.mark.parametrize("learned", ["q", "k", "qk"])
@pytest.mark.parametrize(
    "scores",
    [
        lambda a, q, k: a * (la.Array(q) @ k.T) / 8,
        lambda a, q, k: (la.Array(q) @ k.T / 8) * a,
        lambda a, q, k: a * -(torch.tensor(-0.125) * (la.Array(k) @ q.T).T),
    ],
)
def test_a_node_without_edges_may_hold_nan(scores, learned, width):
    a = la.spones(la.SparseMatrix(sp.block_diag([GRAPH, sp.csr_array((1, 1))], "csr"), "float32"))
    q, k, v = (noise(41, width, dtype=torch.float32, seed=seed).detach() for seed in range(3))
    q[-1] = k[-1] = v[-1] = torch.nan
    operands = [{"q": q, "k": k}[name].requires_grad_() for name in learned]
    found = torch.autograd.grad((la.row_softmax(scores(a, q, k)) @ v).to_torch().sum(), operands)
    torch.testing.assert_close(found, torch.autograd.grad(dense_attention(q[:-1], k[:-1], v[:-1]).sum(), operands))


@pytest.mark.parametrize("learned", [0, 1])
def test_a_product_with_one_frozen_factor_is_only_sampled(learned):
    count = 300_000
    factors = [torch.ones(count, 2, device=DEVICE, requires_grad=number == learned) for number in range(2)]
    scores = la.identity(count, "float32") * (la.Array(factors[0]) @ la.Array(factors[1]).T)
    assert (torch.autograd.grad(scores.sum(), factors[learned])[0] == 1).all()


def test_a_formed_product_keeps_its_value_when_something_is_written():
    a, q = la.spones(la.SparseMatrix(GRAPH, "float32")), noise(40, 64, dtype=torch.float32)
    first, second, expected = la.Array(q) @ q.T, la.Array(q) @ q.T, (q @ q.T)[MASK]
    with torch.no_grad():
        first.to_torch().zero_()
    assert not (a * first).data.to_torch().any()
    with torch.no_grad():
        q += 1
    torch.testing.assert_close((a * second).data.to_torch(), expected)


@pytest.mark.parametrize("width", [4, 64])
@pytest.mark.parametrize("scale", [8.0, np.float32(8), np.float64(8)])
@pytest.mark.parametrize("dtype", TYPES[1:3])
def test_the_type_does_not_depend_on_gradients(dtype, scale, width):
    a, q = la.spones(la.SparseMatrix(GRAPH, dtype)), noise(40, width, dtype=dtype)
    for scores in lambda own: a * (la.Array(own) @ own.T) / scale, lambda own: a * (la.Array(own) @ own.T / scale):
        trained, frozen = ((la.row_softmax(scores(own)) @ own).to_torch() for own in (q, q.detach()))
        torch.testing.assert_close(trained, frozen, rtol=0, atol=32 * torch.finfo(dtype).eps)


def test_a_jacobian_may_be_vectorised():
    a, x = la.SparseMatrix(GRAPH), noise(40, 2, dtype=torch.float64)
    found = torch.autograd.functional.jacobian(
        lambda own: la.attention(a, own, own, own, scale=1 / 8).to_torch(), x, vectorize=True
    )
    torch.testing.assert_close(found, torch.autograd.functional.jacobian(lambda own: dense_attention(own, own, own), x))


@pytest.mark.parametrize("is_learned", [False, True])
@pytest.mark.parametrize(
    "activation", [lambda e: la.maximum(e, 0.2 * e), lambda e: la.clip(e, 0, None), lambda e: -la.minimum(-e, 0)]
)
def test_an_activation_keeps_an_edge_whose_score_is_zero(activation, is_learned):
    scores = la.SparseMatrix(np.ones((1, 2), np.float32)).with_values(
        torch.tensor([0.0, 1], device=DEVICE, requires_grad=is_learned)
    )
    found = (la.row_softmax(activation(scores)) @ torch.eye(2, device=DEVICE)).to_torch()
    torch.testing.assert_close(found[0], torch.tensor([0.0, 1], device=DEVICE).softmax(0))


@pytest.mark.parametrize("is_learned", [False, True])
@pytest.mark.parametrize("is_autocast", [False, True])
def test_a_chain_forms_no_huge_product(is_autocast, is_learned):
    count = 2**18
    nodes, hub = np.arange(1, count), np.zeros(count - 1, int)
    star = la.SparseMatrix((np.ones(2 * count - 2, np.float32), (np.r_[nodes, hub], np.r_[hub, nodes])))
    thin, v = la.ones((count, 1), "float32"), torch.ones(count, 2, device=DEVICE, requires_grad=is_learned)
    with torch.autocast(DEVICE, torch.bfloat16, is_autocast):
        results = [(star @ star @ v).to_torch(), (thin @ thin.T @ v).to_torch()]
    for found in results:
        torch.testing.assert_close(
            found, torch.full_like(v, count, dtype=torch.bfloat16 if is_autocast else v.dtype), rtol=1e-5, atol=0
        )
