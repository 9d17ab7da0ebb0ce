"""What C++ has and SciPy writes differently: graphs, guesses, decompositions, pickles and messages."""

import inspect
import pickle
import re
from pathlib import Path

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from references import assert_close, laplacian
from scipy.sparse import csgraph
from scipy.special import erf


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_searches_agree_with_scipy(dtype, random):
    graph = random(300, 300, density=0.004)
    count, labels = csgraph.connected_components(abs(graph), directed=False)
    assert la.connected_components(graph)[0] == count
    assert np.array_equal(la.connected_components(graph).labels, labels)
    levels = csgraph.dijkstra(abs(graph), indices=[3, 7, 9], unweighted=True, min_only=True)
    assert np.array_equal(la.breadth_first_levels(graph, [3, 7, 9]), levels)
    assert sorted(la.locality_order(graph)) == list(range(300))


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_semiring_finds_the_shortest_paths(precision):
    graph = sp.random_array((60, 60), density=0.06, rng=1, dtype=precision)
    distance = la.full(60, np.inf, precision)
    distance[0] = 0
    for _ in range(60):
        distance[:] = np.minimum(distance, la.product(graph.T, distance, la.min_plus))
    np.testing.assert_allclose(distance, csgraph.dijkstra(graph, indices=0), rtol=1e-6)
    assert np.array_equal(la.product(graph, graph, la.or_and).toarray(), (graph @ graph).toarray() != 0)
    assert_close(la.erf(graph.data), erf(graph.data))


def test_a_guess_saves_iterations(dtype, random):
    matrix, x = laplacian(20, dtype), random(400, 2)
    solver = la.solver(matrix, la.cg())
    found, reports = solver.improve(x, matrix @ x)
    assert [(report.iterations, report.outcome) for report in reports] == [(0, "converged")] * 2
    assert np.array_equal(found, x)
    assert np.array_equal(solver.solve(matrix @ x[:, 0], guess=x[:, 0]), x[:, 0])
    assert_close(la.solve(matrix, matrix @ x, guess=np.zeros_like(x)), x, slack=1e4)
    assert la.solver(matrix, la.cg(max_iterations=2)).improve(0 * x[:, 0], x[:, 0])[1].outcome == "iteration_limit"
    with pytest.raises(la.ConvergenceError):
        la.solver(matrix, la.cg(max_iterations=2)).solve(x, guess=x)


def test_a_fit_has_a_report_and_takes_a_guess(dtype, random):
    matrix, x = sp.vstack([laplacian(5, dtype), sp.eye_array(25, dtype=dtype)]), random(25)
    found, report = la.solver(matrix, la.lsmr()).improve(x / 2, matrix @ x)
    assert report.converged
    np.testing.assert_allclose(found, x, atol=1e-3)


def test_an_assembler_and_values_keep_a_pattern(dtype, random):
    values, rows, cols = random(4), [0, 2, 0, 1], [1, 2, 1, 0]
    matrix = la.eval(la.Assembler((3, 3), rows, cols)(values))
    assert_close(matrix, sp.csr_array((values, (rows, cols))))
    assert_close(matrix.with_values(values[:3]).data, values[:3])
    assert la.spones(matrix).sum() == 3


def test_a_write_to_the_data_reaches_every_cache(dtype, random):
    given, x = laplacian(12, dtype), random(144)
    matrix = la.SparseMatrix(given)
    matrix.set_format("sliced")
    values = matrix.data
    for factor in (1, 2, 4):
        assert_close(matrix @ x, factor * given @ x)
        assert_close(matrix.T + matrix, 2 * factor * given)
        np.testing.assert_allclose(la.solve(matrix, factor * given @ x), x, atol=1e-3)
        values += values.copy()
    if la.device().startswith("CPU"):
        np.from_dlpack(values)[:] = given.data
        assert_close(matrix @ x, given @ x)


def test_pairs_and_centring_take_memory_in_proportion():
    size = 200_000
    cross = la.eval(la.eye_array(size) + la.csr_array((np.ones(size), (np.zeros(size, int), np.arange(size))), (size, size)))
    assert cross[np.zeros(size, int), np.arange(size)].sum() == size + 1
    assert (cross.T @ cross).sum() == (size + 1) ** 2 + size - 1
    assert la.svds(cross.T - cross.T.mean(axis=0), 1)[1][0] == pytest.approx(1, 1e-6)


def test_decompositions_unpack_as_numpys_do(dtype, random):
    matrix = random(7, 7)
    values, vectors = la.eig(matrix)
    assert_close(matrix @ vectors, vectors * values, slack=1000)
    assert_close(abs(values), np.sort(abs(np.linalg.eigvals(matrix)))[::-1], slack=1000)
    left, singular, right = again(la.svd(la.Array(matrix[:5])))
    assert_close(left * singular @ right, matrix[:5])


@pytest.mark.parametrize("penalties", [[1e30], [1e30, 3e30], [1e14, 1e30, 1e22]])
def test_penalties_leave_the_other_eigenvalues_alone(dtype, random, penalties):
    matrix, held = random(9, 9), [4, 7, 1][: len(penalties)]
    expected = np.linalg.eigvals(np.delete(np.delete(matrix, held, 0), held, 1))
    matrix[held, held] = penalties
    assert_close(abs(la.eig(matrix).eigenvalues[len(held) :]), np.sort(abs(expected))[::-1], slack=1000)


def test_results_and_methods_pickle(dtype, random):
    matrix, x = laplacian(8, dtype), random(64)
    spectrum = la.eigsh(la.SparseMatrix(matrix), 2)
    assert_close(again(spectrum)[1], spectrum[1])
    assert repr(again(spectrum).report) == repr(spectrum.report)
    modes = np.ones(64, dtype)
    kind = la.amg(modes, coarsest_size=8)
    modes[:] = np.nan
    solver = la.solver(matrix, again(la.repeatable(la.cg(rtol=1e-3))), again(kind))
    assert np.array_equal(solver.solve(x), la.solver(matrix, la.cg(rtol=1e-3), kind).solve(x))
    assert again(solver.report).history == solver.report.history
    assert again(la.iterate(lambda: None, 3)).iterations == 3
    assert again(la.SparseMatrix(matrix) != 0).dtype == bool
    assert again(la.min_plus) is la.min_plus
    with pytest.raises(la.Error, match="pickle its matrix"):
        again(solver)


def test_the_last_releases_pickles_still_load():
    for name, value in (("Array", np.arange(3.0)), ("SparseMatrix", laplacian(2))):
        stored = f"clacuna._containers\n{name}\n".encode() + pickle.dumps((value,), 0)[:-1] + b"R."
        assert_close(pickle.loads(stored), value)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: la.cg(max_iterations=2.5), "max_iterations must be a whole number"),
        (lambda: la.gmres(rtol="small"), "rtol must be a real number"),
        (lambda: la.cg(callback=3), "callback must be a function"),
        (lambda: la.eigsh(laplacian(3), None), "k must be a whole number"),
        (lambda: la.eigsh(laplacian(3), 2, preconditioner=la.jacobi()), 'which="smallest"'),
        (lambda: la.Array([1j, 2]).max(), "use abs(), .real or .imag"),
        (lambda: la.identity(2).reshape(-1), "call its to_dense() first"),
        (lambda: la.csr_array(([1], ([0.5], [0]))), "rows must be a list of whole numbers"),
        (lambda: np.cumsum(la.identity(2)), "call its toarray()"),
        (lambda: np.multiply.at(la.ones(2), [0], 2), "add, subtract, minimum and maximum do"),
    ],
)
def test_messages_speak_of_python(mistake, words):
    with pytest.raises(la.Error, match=re.escape(words)):
        mistake()


def test_public_signatures_have_real_types():
    members = [getattr(la, name) for name in la.__all__]
    for owner in filter(inspect.isclass, members.copy()):
        members += [value.fget if isinstance(value, property) else value for name, value in vars(owner).items() if name[0] != "_"]
    functions = list(filter(inspect.isfunction, members))
    assert len(functions) > 150
    assert [one.__qualname__ for one in functions if re.search(r"\bAny\b", str(one.__annotations__))] == []


def test_the_version_is_the_projects():
    assert f'version = "{la.__version__}"' in (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_a_guess_in_other_units_leaves_no_trace():
    matrix = laplacian(60)
    b = np.full(3600, 1e-20)
    assert_close(la.solver(matrix, la.lsmr()).solve(b, guess=np.ones(3600)), sp.linalg.spsolve(matrix, b), slack=1e8)


def test_a_named_value_is_kept_unless_it_is_better_applied(random):
    given, scales, x = random(30, 3), random(30), random(30)
    points, sparse, full = la.Array(given), la.SparseMatrix(sp.diags_array(scales)), np.diag(scales)
    kernel, chain = np.exp(points @ points.T), sparse @ sparse @ sparse @ sparse @ sparse
    unformed = [points @ points.T, sparse - sparse.mean(axis=0), la.kron(sparse[:5, :5], sparse[:6, :6])]
    expected = [np.exp(given @ given.T), full**5, given @ given.T, full - full.mean(axis=0), np.kron(full[:5, :5], full[:6, :6])]
    for matrix, values in 2 * list(zip([kernel, chain, *unformed], expected, strict=True)):
        assert_close(matrix @ x, values @ x)
    assert kernel._term.is_stored and chain._term.is_stored
    assert not any(matrix._term.is_stored for matrix in unformed)


def test_a_part_of_a_huge_centred_matrix():
    matrix = la.eye_array(400_000, 300_000)
    centred = matrix - matrix.mean(axis=0)
    assert centred[3, 3] == 1 - 1 / 400_000
    assert_close(centred[:2] @ np.ones(300_000), np.full(2, 0.25), slack=1e5)


def test_principal_components_beside_a_large_mean(dtype, random):
    values = random(500, 40)
    values[:, 0] += 5000
    matrix = la.SparseMatrix(values)
    means = matrix.mean(axis=0).to_numpy()
    expected = np.linalg.svd(values.astype(complex) - means, compute_uv=False)[:3]
    np.testing.assert_allclose(la.svds(matrix - means, 3)[1], expected, rtol=1e-5)


def test_the_trace_of_a_dense_exponential(dtype, random):
    values = random(5, 5)
    assert_close(la.expm(la.Array(values)).diagonal(), scipy.linalg.expm(values).diagonal(), slack=1000)


def test_scipys_names_for_a_part_of_the_spectrum():
    matrix = sp.diags_array(np.arange(40.0) - 25.25).tocsr()
    for options, expected in [
        ({"which": "SA"}, -25.25),
        ({"which": "LA"}, 13.75),
        ({"which": "SM"}, -0.25),
        ({"which": "LM", "sigma": 3}, 2.75),
    ]:
        assert la.eigsh(matrix, 1, **options)[0] == pytest.approx([expected])


def test_coo_data_is_never_in_a_surprising_order():
    made = la.coo_array(([1.0, 2.0], ([1, 0], [0, 1])))
    for matrix in (made, made.copy(), 2 * made, -made.T, made.astype(np.float32)):
        with pytest.raises(la.ArgumentError, match="triplets' order"):
            matrix.data[:] = [10, 20]
        assert sorted(abs(matrix.tocsr().data).tolist()) in ([1, 2], [2, 4])


def test_searches_take_masks_and_count_from_the_end():
    path = la.eye_array(4, k=-1)
    for sources in (-2, [False, False, True, False]):
        assert la.breadth_first_levels(path, sources).tolist() == [2, 1, 0, np.inf]
    assert la.connected_components(path - path, directed=False).n_components == 4
