"""CuPy and PyTorch, on their default streams and on others."""

import contextlib
import gc
import operator

import lacuna as la
import numpy as np
import pytest
from references import assert_close, assert_solves, laplacian

if la.device().startswith("CPU"):
    pytest.skip("it needs a GPU", allow_module_level=True)
cupy = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")
cupy_sparse = pytest.importorskip("cupyx.scipy.sparse")
cupy_linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@pytest.fixture(autouse=True, params=["default stream", "side stream"])
def stream(request):
    with contextlib.ExitStack() as streams:
        if request.param == "side stream":
            streams.enter_context(cupy.cuda.Stream(non_blocking=True))
            streams.enter_context(torch.cuda.stream(torch.cuda.Stream()))
        yield


def test_cupy_in_and_out(random, dtype):
    a, b = laplacian(12, dtype), random(144)
    for form in ("csr", "csc", "coo"):
        matrix = cupy_sparse.csr_matrix(a).asformat(form)
        x = la.solve(matrix, cupy.asarray(b))
        assert isinstance(x, cupy.ndarray) and x.dtype == dtype
        assert_solves(a, x.get(), b)
    assert_close((cupy.asarray(b) @ la.SparseMatrix(matrix)).to_cupy().get(), b @ a)
    assert_close((matrix @ la.SparseMatrix(a) + matrix).to_cupy().get(), a @ a + a)
    assert isinstance(la.eigsh(matrix, 2)[1], cupy.ndarray)


def test_torch_in_and_out(random, dtype):
    a, b = laplacian(12, dtype), random(144)
    whole = torch.tensor(a.toarray(), device="cuda")
    for matrix in (
        whole.to_sparse_csr(),
        whole.to_sparse_csc(),
        whole.to_sparse(),
        whole.to_sparse_bsr((2, 2)),
        whole.cpu().to_sparse_csr(),
    ):
        x = la.solve(matrix, torch.tensor(b, device=matrix.device, requires_grad=True))
        assert x.device == matrix.device
        assert_solves(a, x.detach().cpu().numpy(), b)
    assert_close((torch.tensor(b, device="cuda").conj() @ la.SparseMatrix(a)).to_torch().cpu().numpy(), b.conj() @ a)
    assert_close((2 * la.SparseMatrix(a)).to_torch().to_dense().cpu().numpy(), 2 * a)


def test_unsorted_and_repeated_indices_stay_as_they_were():
    offsets, columns, values = [0, 3, 4, 7], [2, 0, 0, 1, 2, 1, 0], [1.0, 3, 1, 3, 5, 1, 2]
    matrix = cupy_sparse.csr_matrix((cupy.array(values), cupy.array(columns), cupy.array(offsets)), (3, 3))
    assert_close(la.solve(matrix, cupy.array([7, 6, 19])).get(), np.array([1.0, 2, 3]))
    assert matrix.indices.tolist() == columns and matrix.data.tolist() == values
    tensor = torch.sparse_coo_tensor([[0, 0, 0, 1, 2, 2, 2], columns], [int(v) for v in values], (3, 3), device="cuda")
    assert_close(la.SparseMatrix(tensor) @ [1, 2, 3], np.array([7.0, 6, 19]))
    assert not tensor.is_coalesced()


def test_memory_is_shared_and_kept_alive(random):
    d = random(6, 8)
    given = cupy.asarray(d)
    for part, expected in ((given, d), (given.T, d.T), (given[1::2, ::3], d[1::2, ::3]), (given[:, 2], d[:, 2])):
        assert la.Array(part).to_cupy().data.ptr == part.data.ptr
        assert_close(2 * la.Array(part), 2 * expected)
    assert_close(la.Array(given[::-1]), d[::-1])
    assert_close(la.Array(given)[::-1].to_torch().cpu().numpy(), d[::-1])
    assert_close(la.Array(cupy.broadcast_to(given[0], (3, 8))) + 1, np.broadcast_to(d[0], (3, 8)) + 1)
    tensor = torch.tensor(d, device="cuda")
    assert torch.from_dlpack(la.Array(tensor)).data_ptr() == tensor.data_ptr()
    lazy, out = la.Array(cupy.asarray(d)) + 1, la.eval(la.Array(d) + 2).to_cupy()
    gc.collect()
    clutter = [cupy.zeros_like(given), la.Array(np.zeros_like(d))]
    assert_close(lazy, d + 1)
    assert_close(out.get(), d + 2)
    assert len(clutter) == 2


def test_slow_work_is_ordered_in_both_directions():
    size = 1 << 25
    for make, total in (
        (lambda: cupy.zeros(size), lambda x: float(x.sum())),
        (lambda: torch.zeros(size, dtype=torch.float64, device="cuda"), lambda x: x.sum().item()),
    ):
        x = make()
        shared = la.Array(x)
        for _ in range(50):
            x += 1
        assert shared.sum() == 50 * size
        for _ in range(50):
            shared += 1
        assert total(x) == 100 * size


def test_a_preconditioner_for_cupys_iterations():
    a = laplacian(60)
    matrix, steps = cupy_sparse.csr_matrix(a), []
    x, status = cupy_linalg.cg(matrix, cupy.ones(3600), M=la.preconditioner(matrix, la.amg()), rtol=1e-9, callback=steps.append)
    assert status == 0 and len(steps) < 30
    assert_solves(a, x.get(), np.ones(3600))
    assert_solves(a, la.solve(cupy_linalg.aslinearoperator(matrix), cupy.ones(3600)).get(), np.ones(3600))


# About a tenth of a second, in which the host gets far ahead of the stream.
CYCLES = 200_000_000


def keep_cupys_stream_busy():
    source = f'extern "C" __global__ void spin() {{ long long start = clock64(); while (clock64() - start < {CYCLES}); }}'
    cupy.RawKernel(source, "spin")((1,), (1,), ())


def reuse_free_memory(size):
    return [la.Array(np.full(size, 7.0)) for _ in range(4)] + [la.eval(la.Array(np.zeros(size)) + 7) for _ in range(4)]


@pytest.mark.parametrize("size", [8, 1 << 20])
@pytest.mark.parametrize("export", ["to_torch", "from_dlpack", "sparse"])
def test_memory_outlasts_the_work_on_torchs_stream(size, export):
    ones, side = la.Array(np.ones(size)), torch.cuda.Stream()
    for _ in range(2):  # The first turn loads kernels, which waits for the GPU.
        with torch.cuda.stream(side):
            if export == "sparse":
                y = la.diagonal_matrix(ones + 1).to_torch().values()
            else:
                y = (ones + 1).to_torch() if export == "to_torch" else torch.from_dlpack(ones + 1)
            torch.cuda._sleep(CYCLES)
            z = y * 1
        del y
        others = reuse_free_memory(size)
        torch.cuda.synchronize()
        assert bool((z == 2).all()) and others[0][0] == 7


@pytest.mark.parametrize("names_the_stream", [False, True])
def test_memory_outlasts_a_stream_that_the_user_has_dropped(names_the_stream):
    size = 1 << 20
    ones = la.Array(np.ones(size))
    for _ in range(2):
        side = cupy.cuda.Stream(non_blocking=True)
        capsule = (ones + 1).__dlpack__(stream=side.ptr) if names_the_stream else None
        with side:
            y = cupy.from_dlpack(capsule) if names_the_stream else (ones + 1).to_cupy()
            keep_cupys_stream_busy()
            z = y * 1
        del side, y, capsule
        others = reuse_free_memory(size)
        cupy.cuda.Device().synchronize()
        assert bool((z == 2).all()) and others[0][0] == 7


def test_an_expression_of_a_foreign_array_has_its_value_at_once():
    a = laplacian(3)
    given, matrix, blocks = cupy.ones(9), cupy_sparse.csr_matrix(a), cupy.ones((9, 1, 1))
    own = la.Array(np.ones(9))
    before = 2 * own
    borrowed = own.to_torch()
    values = before, 2 * own, 2 * la.Array(given), la.Array(np.ones(9)) + given
    total, diagonal = la.SparseMatrix(a) + matrix, la.blockdiag(blocks)
    for array in (given, matrix.data, blocks, borrowed):
        array *= 5
    for value in values:
        assert_close(value, np.full(9, 2.0))
    assert_close(total, 2 * a)
    assert_close(la.solve(diagonal, np.ones(9)), np.ones(9))


def test_writes_reach_the_owner_or_are_refused():
    given = cupy.zeros((2, 3))
    la.Array(given[::-1, ::-1])[0, 0] = 4
    la.Array(given)[::-1].to_cupy()[1, 0] = 5
    assert given.tolist() == [[5, 0, 0], [0, 0, 4]]
    base = torch.zeros(4, dtype=torch.float64, device="cuda")
    for overlapping in (base[:1].expand(3), base.expand(3, 4), base.unfold(0, 3, 1)):
        shared = la.Array(overlapping)
        with pytest.raises(la.Error, match="share an address"):
            shared += 1
    assert base.tolist() == [0, 0, 0, 0]
    z = torch.full((2,), 1j, device="cuda")
    with pytest.raises(la.Error, match="copy=True"):
        la.Array(z.conj())
    assert list(la.Array(z.conj(), copy=True)) == [-1j, -1j]


def test_dlpacks_rules():
    x = la.Array([1.0, 2.0])
    assert x[x > 5].to_torch().device == x.to_torch().device
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError):
        np.from_dlpack(x, device="cpu", copy=False)
    torch.from_dlpack(x.__dlpack__(stream=torch.cuda.current_stream().cuda_stream or 1, copy=True))[0] = 9
    assert list(x) == [1, 2]
    for chosen in (torch.from_dlpack(x > 1), cupy.from_dlpack(x > 1), (x > 1).to_torch(), (x > 1).to_cupy()):
        assert str(chosen.dtype).endswith("bool") and chosen.tolist() == [False, True]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "matmul", "lt", "eq"])
def test_cupys_operators_give_expressions(name):
    a, x, apply = np.array([[1.0, 2], [3, 4]]), np.array([[2.0, 2], [1, 5]]), getattr(operator, name)
    result = apply(cupy.asarray(a), la.Array(x))
    assert isinstance(result, la.DenseExpression)
    assert_close(result, apply(a, x))
