"""iterate() leaves what the plain loop would, and explain() takes a function."""

import dataclasses

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from references import assert_close, laplacian


def test_cg_stops_where_numpys_does(dtype, random):
    a = (laplacian(12) + sp.eye(144)).astype(dtype)
    b = random(144)

    def cg(matrix, array, repeat):
        x, r, p = array(0 * b), array(b.copy()), array(b.copy())
        rho = (r.conj() @ r).real

        def step():
            nonlocal x, r, p, rho
            q = matrix @ p
            alpha = rho / (p.conj() @ q).real
            x += alpha * p
            r -= alpha * q
            rho, before = (r.conj() @ r).real, rho
            p = r + rho / before * p
            return rho < 1e-7

        count = repeat(step)
        return x, count, float(rho)

    def plain(step):
        return next(count for count in range(1, 200) if step())

    expected, count, rho = cg(a, np.asarray, plain)
    found = cg(la.SparseMatrix(a), la.Array, lambda step: la.iterate(step).iterations)
    assert_close(found[0], expected, slack=100)
    assert found[1:] == (count, pytest.approx(rho, rel=0.01))


def test_pdhg(random, dtype):
    a, c, b = random(9, 14, density=0.4).real, random(14).real, random(9).real
    x, y = 0 * c, 0 * b
    for _ in range(30):
        z = np.clip(x - 0.2 * (c - a.T @ y), 0, 1)
        y = y + 0.2 * (b - a @ (2 * z - x))
        x = z

    @dataclasses.dataclass
    class State:
        x: la.Array
        y: la.Array

    matrix, costs, supply = la.SparseMatrix(a), la.Array(c), la.Array(b)
    state, calls = State(la.Array(0 * c), la.Array(0 * b)), iter(range(30))

    def step():
        next(calls)
        z = la.clip(state.x - 0.2 * (costs - matrix.T @ state.y), 0, 1)
        state.y += 0.2 * (supply - matrix @ (2 * z - state.x))
        state.x = z

    done = la.iterate(step, max_iterations=30)
    assert (done.iterations, done.converged) == (30, False)
    assert next(calls) <= 5
    assert_close(state.x, x, slack=100)
    assert_close(state.y, y, slack=100)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 9])
def test_variables_that_take_each_others_values(count):
    start = la.Array([1.0, 2])
    old, new, total = la.Array([0.0, 0]), start, 0.0

    def step(k):
        nonlocal old, new, total
        old, new = new, old + new
        total = total + k * new.sum()

    assert la.iterate(step, max_iterations=count).iterations == count
    fibonacci = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]
    assert_close(old, fibonacci[count] * np.array([1.0, 2]))
    assert_close(new, fibonacci[count + 1] * np.array([1.0, 2]))
    assert_close(start, np.array([1.0, 2]))
    assert float(total) == sum(3 * k * fibonacci[k + 2] for k in range(count))


def test_an_expression_from_before_the_loop_keeps_its_value():
    x = la.Array([1.0, 2])
    doubled, later = 2 * x, 3 * x

    def step():
        x[:] += doubled

    la.iterate(step, max_iterations=5)
    assert_close(x, np.array([11.0, 22]))
    assert_close(later, np.array([3.0, 6]))


def test_loops_nest():
    x = la.Array(np.zeros(3))

    def row(i):
        def column(j):
            nonlocal x
            x = x + 1
            return j >= i

        la.iterate(column)

    la.iterate(row, max_iterations=6)
    assert_close(x, np.full(3, 21.0))


@pytest.mark.parametrize("method", [la.cg, la.minres, la.bicgstab, la.gmres, la.lu])
def test_a_kept_solver_in_a_loop(method, random, dtype):
    a, u = (sp.eye(36) + 0.1 * laplacian(6)).astype(dtype), random(36)
    solver, found = la.solver(a, method()), la.Array(u)

    def step():
        found[:] = solver.solve(found)

    la.iterate(step, max_iterations=6)
    expected = np.linalg.matrix_power(scipy.linalg.inv(a.toarray()), 6) @ u
    np.testing.assert_allclose(found.to_numpy(), expected, atol=1e-4 if np.finfo(dtype).bits == 32 else 1e-7)


def test_a_list_that_grows_gets_every_iteration():
    x, history = la.Array([1.0, 1]), []

    def step():
        x[:] *= 2
        history.append(x.sum())

    la.iterate(step, max_iterations=7)
    assert [float(value) for value in history] == [2.0**k for k in range(2, 9)]


def test_what_a_recording_would_freeze_is_refused():
    x, size = la.Array([1.0, 1]), 1.0

    def shrinking():
        nonlocal size
        size /= 2
        x[:] += size

    def branching():
        if la.norm(x) > 1:
            x[:] /= 2

    with pytest.raises(la.Error, match="the plain number size changes"):
        la.iterate(shrinking)
    with pytest.raises(la.Error, match=rf"test_loops.py:{branching.__code__.co_firstlineno + 1} reads a Scalar"):
        la.iterate(branching)
    with pytest.raises(la.Error, match="returns nothing, or a condition"):
        la.iterate(lambda: x)
    with pytest.raises(la.Error, match="max_iterations is -1"):
        la.iterate(branching, max_iterations=-1)


def test_explaining_a_function_changes_nothing():
    a, x, y = la.SparseMatrix(laplacian(3)), la.Array(np.ones(9)), la.Array(np.zeros(9))

    def step():
        nonlocal x
        y[:] += a @ x
        x = x / la.norm(y)

    assert "norm(" in la.explain(step)
    assert f"[test_loops.py:{step.__code__.co_firstlineno + 2}" in la.explain(step)
    assert_close(x, np.ones(9))
    assert_close(y, np.zeros(9))


def test_a_long_formula_stays_lazy_and_a_shared_one_doesnt_grow():
    x = la.Array([0.25, 0.5])
    long, shared, expected = x, x, np.array([0.25, 0.5])
    for _ in range(300):
        long = long + 1
        shared, expected = shared - shared * shared / 2, expected - expected * expected / 2
    assert not isinstance(long, la.Array)
    assert_close(long, np.array([300.25, 300.5]))
    assert_close(shared, expected, slack=300)


def test_a_chain_of_thousands_of_products():
    shift, x = la.SparseMatrix(sp.eye(7, k=1) + sp.eye(7, k=-6)), la.Array(np.arange(7.0))
    for _ in range(3000):
        x = shift @ x
    assert_close(x, np.roll(np.arange(7.0), -3000))
