"""Variables that share an array, or change their kind, in loops inside each other."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from references import assert_close


def plain(body, max_iterations):
    for _ in range(max_iterations):
        body()


def fixed_point(repeat, array, inner):
    u, w = array(np.zeros(3)), array(np.zeros(3))

    def picard():
        nonlocal u, w
        u = 0.5 * w + 1
        w = u

    def step():
        nonlocal w
        w = w + 1
        repeat(picard, inner)

    repeat(step, 10)
    return u


def boundary(repeat, array, inner):
    x = array(np.ones(3))

    def step():
        nonlocal x
        v = x

        def sweep():
            nonlocal v
            v[0] = 0
            v = 0.5 * (v + x) + 1

        repeat(sweep, inner)
        x = 0.5 * (x + v)

    repeat(step, 10)
    return x


def three_deep(repeat, array, inner):
    x, y = array(np.ones(3)), array(np.arange(3.0))

    def sweep():
        nonlocal x, y
        x -= 0.3 * y
        y = 0.5 * y + 1

    def stage():
        nonlocal x
        repeat(sweep, 4)
        x = y

    def step():
        repeat(stage, inner)

    repeat(step, 5)
    return x


def leapfrog(repeat, array, inner):
    first = u = 2 * array(np.arange(1.0, 4))
    old = array(np.zeros(3))

    def step():
        nonlocal u, old
        old[0] = 0
        u, old = 0.5 * (u + old) + 1, u

    repeat(step, 5 * inner)
    return first + u


@pytest.mark.parametrize("inner", [1, 2, 5])
@pytest.mark.parametrize("program", [fixed_point, boundary, three_deep, leapfrog])
def test_two_names_for_an_array_behave_as_in_numpy(program, inner):
    assert_close(program(la.iterate, la.Array, inner), program(plain, np.array, inner))


def test_scalars_keep_their_own_values():
    s, t = la.Scalar(0.0), la.Scalar(0.0)

    def count():
        nonlocal s, t
        t = s = t + 1

    def jump():
        nonlocal t
        t = t + 100
        la.iterate(count, 3)

    def swap():
        nonlocal s, t
        s, t = t, s

    def swap_twice():
        swap()
        la.iterate(swap, 1)

    la.iterate(jump, 10)
    s = la.Scalar(5.0)
    la.iterate(swap_twice, 9)
    assert (float(s), float(t)) == (5, 1030)


def test_a_value_that_the_inner_loop_replaces_unread():
    a, b, w = la.SparseMatrix(sp.csr_array([[1.0, 2], [0, 3]])), la.Array(np.ones(2)), la.Array(np.zeros(2))

    def replace():
        nonlocal w
        w = 0.5 * b

    def step():
        nonlocal w
        w = a.T @ b
        la.iterate(replace, 2)

    la.iterate(step, 10)
    assert_close(w, np.full(2, 0.5))


def test_a_scalar_may_become_a_constant():
    x = la.Array(np.ones(3))
    old = dt = la.Scalar(0.5)

    def step():
        nonlocal dt, old
        old, dt = dt, 0.25
        x[:] += old

    la.iterate(step, 9)
    assert_close(x, np.full(3, 3.5))


def test_a_remainder_is_exact_or_no_number():
    assert float(la.Scalar(1e17) % 3) == 1
    single, huge, x, y = la.Scalar(np.float32(33554436)), la.Scalar(1e17), la.Array(np.zeros(1)), la.Array(np.zeros(1))

    def step():
        x[:], y[:] = single % 7, huge % 3

    la.iterate(step, 9)
    assert x[0] == 6
    assert np.isnan(y[0])
