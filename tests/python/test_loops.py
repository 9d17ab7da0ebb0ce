"""iterate() leaves what the plain loop would, and explain() takes a function."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import itertools
import time

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from references import assert_close, laplacian


@pytest.fixture
def calls(monkeypatch):
    """Each call of a body adds to it. A body that counted its own calls would run as a plain loop."""
    seen, run = [], la._loops._Body._run
    monkeypatch.setattr(la._loops._Body, "_run", lambda *arguments: (seen.append(1), run(*arguments))[1])
    return seen


def test_a_sparse_sum_in_place_leaves_other_names_alone():
    fixed, x = la.eye_array(3).tocsr(), la.ones(3)
    growing, y = fixed.copy(), la.zeros(3)

    def step():
        nonlocal growing, y
        shifted = fixed
        shifted += la.diags_array(x)
        growing += fixed
        y += shifted @ x + growing @ x

    la.iterate(step, max_iterations=5)
    assert y.tolist() == [30, 30, 30]
    assert fixed.diagonal().tolist() == [1, 1, 1]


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


def test_pdhg(random, dtype, calls):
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
    state = State(la.Array(0 * c), la.Array(0 * b))

    def step():
        z = la.clip(state.x - 0.2 * (costs - matrix.T @ state.y), 0, 1)
        state.y += 0.2 * (supply - matrix @ (2 * z - state.x))
        state.x = z

    done = la.iterate(step, max_iterations=30)
    assert (done.iterations, done.converged) == (30, False)
    assert len(calls) <= 5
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


def test_values_are_followed_through_functions_methods_and_slots(calls):
    @dataclasses.dataclass(slots=True)
    class Method:
        x: la.Array
        unused: object

        def advance(self):
            self.x = self.x + 1
            double()

    def double():
        nonlocal y
        y = 2 * y

    method, y = Method(la.Array([0.0]), iter(())), la.Array([1.0])
    la.iterate(lambda: method.advance(), max_iterations=20)
    assert (method.x.to_numpy(), y.to_numpy()) == (20, 2**20)
    assert len(calls) <= 5


def test_state_on_the_host_changes_in_every_iteration():
    def in_place():
        weights[:] += 1
        return float(weights[0])

    def queued():
        queue.append(0)
        return len(queue)

    def pooled():
        return pool.submit(lambda: x[:].__iadd__(5.5)).result() is None

    counter, weights, queue = itertools.count(1), np.zeros(1), collections.deque()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        for number in (in_place, queued, pooled, lambda: next(counter)):
            x = la.Array([0.0, 0])
            la.iterate(lambda x=x, number=number: x.__setitem__(..., x + float(number())), max_iterations=10)
            assert_close(x, np.full(2, 55.0))
    end = time.monotonic()
    assert la.iterate(lambda: time.monotonic() > end, max_iterations=10**9).converged
    assert "[waits] It uses weights" in la.explain(in_place)


def test_a_number_that_changes_must_be_a_scalar(calls):
    def momentum(t):
        total = la.Array([0.0, 0])

        def step(k):
            nonlocal t
            t = (1 + np.sqrt(1 + 4 * t * t)) / 2
            total[:] += t * (k % 3)

        calls.clear()
        la.iterate(step, max_iterations=12)
        return total, len(calls)

    t = list(itertools.accumulate(range(12), lambda t, _: (1 + np.sqrt(1 + 4 * t * t)) / 2, initial=1.0))
    total, called = momentum(la.Scalar(1.0))
    assert_close(total, np.full(2, np.dot(t[1:], np.arange(12) % 3)))
    assert called == 3
    with pytest.raises(la.Error, match="the plain number t changes"):
        momentum(1.0)


@pytest.mark.parametrize(("a", "b"), [(1.0, 0.1), (-7.0, 3), (-1.0, np.inf), (2.5, -2), (6 - 1e-15, 3)])
def test_a_scalar_divides_as_a_number_does(a, b):
    assert tuple(map(float, divmod(la.Scalar(a), b))) == divmod(a, b)
    assert float(np.hypot(la.Scalar(a), b)) == pytest.approx(np.hypot(a, b), rel=1e-15)


@pytest.mark.parametrize("start", [None, "x"])
def test_variables_that_start_as_the_same_object(start, calls):
    x = la.Array([0.0])
    old = older = x if start else None

    def step():
        nonlocal x, old, older
        older, old, x = old, x, x + 1

    la.iterate(step, max_iterations=30)
    assert (older.to_numpy(), old.to_numpy(), x.to_numpy()) == (28, 29, 30)
    assert len(calls) < 8


def test_a_body_may_read_a_scalar():
    x, history = la.Array([0.0]), []

    def step():
        x[:] += 1
        with contextlib.suppress(Exception):
            if la.norm(x) > 10:
                x[:] = 0
        history.append(float(x.sum()))

    la.iterate(step, max_iterations=30)
    assert history == [k % 11 for k in range(1, 31)]


def test_arrays_that_take_turns_are_written():
    u, v = first, second = la.Array([0.0]), la.Array([0.0])

    def step():
        nonlocal u, v
        v[:] = u + 1
        u, v = v, u

    la.iterate(step, max_iterations=9)
    assert (first.to_numpy(), second.to_numpy()) == (8, 9)
    assert u is second


def test_what_a_recording_would_freeze_is_refused():
    x = la.Array([1.0, 1])

    class Source:
        age = 0

    def aging(source):
        source.age += 1

    x.age, sources = 0, {Source(): x}
    for body in (lambda: aging(Source), lambda: aging(x), lambda: [aging(source) for source in sources] and None):
        with pytest.raises(la.Error, match=r"the plain number .*age.* changes"):
            la.iterate(body)
    with pytest.raises(la.Error, match="returns nothing, or a condition"):
        la.iterate(lambda: x)
    with pytest.raises(la.Error, match="max_iterations is -1"):
        la.iterate(lambda: None, max_iterations=-1)


def test_explaining_a_function_changes_nothing():
    a, x, y = la.SparseMatrix(laplacian(3)), la.Array(np.ones(9)), la.Array(np.zeros(9))

    def step():
        nonlocal x
        y[:] += a @ x
        x = x / la.norm(y)

    assert "norm(" in la.explain(step)
    assert "loop" in la.explain(lambda: la.iterate(step))
    assert f"[test_loops.py:{step.__code__.co_firstlineno + 2}" in la.explain(step)
    assert_close(x, np.ones(9))
    assert_close(y, np.zeros(9))


def test_explaining_leaves_pending_values_and_marks_what_waits():
    b, x = la.Array(np.ones((3, 2))), la.Array(np.ones(3))
    doubled, tripled = 2 * b, 3 * b

    def step():
        nonlocal doubled
        doubled -= 0.1 * b
        b[:] = tripled

    la.explain(step)
    assert_close(doubled + tripled + b, np.full((3, 2), 6.0))
    for statement in (lambda: x.__iadd__(np.ones(3)), lambda: x.__setitem__(x < 0, 0), lambda: x.__setitem__([0, 1], 0)):
        assert "[waits]" in la.explain(statement)
    assert_close(x, np.ones(3))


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
