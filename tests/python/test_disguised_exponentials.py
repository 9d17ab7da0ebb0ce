"""Exponentials of matrices that only look hard. The references are SciPy's on the plain problem, or known."""

import lacuna as la
import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg
from disguises import is_single, normal, relative_error, renumbered, repeated, scaled, units

# A small block alone is treated densely, and many copies of it by the series or by solves.
copies = pytest.mark.parametrize("copies", [1, 80])


def tolerance(dtype):
    return 1e-6 if is_single(dtype) else 1e-10


def line(size):
    return sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def evolved(matrix, v, dtype=np.float64):
    x = np.asarray(la.expm(matrix.astype(dtype)) @ v.astype(dtype))
    assert x.dtype == dtype
    return x


def bateman(rates):
    """What a chain holds after unit time, if it starts with its first member. The rates must be well apart."""
    amounts = []
    for k in range(len(rates)):
        gaps = rates[: k + 1] - rates[: k + 1, None] + np.eye(k + 1)
        amounts.append(np.prod(rates[:k]) * np.sum(np.exp(-rates[: k + 1]) / gaps.prod(axis=1)))
    return np.array(amounts)


@copies
def test_unknowns_in_other_units(rng, dtype, copies):
    block, v = normal(rng, dtype, 8, 8), normal(rng, dtype, 8 * copies)
    expected = (v.reshape(copies, 8) @ scipy.linalg.expm(block).T).ravel()
    unit, order = units(rng, 8 * copies, 24), rng.permutation(8 * copies)
    x = evolved(renumbered(scaled(repeated(block, copies), unit, 1 / unit), order), (unit * v)[order], dtype)
    assert relative_error(x / unit[order], expected[order]) < tolerance(dtype)


@copies
def test_each_member_of_a_decay_chain(rng, copies):
    rates = np.r_[1e-4, rng.permutation([3, 40, 1e4, 1e7, 1e11, 1e17])]
    chain = sp.diags_array([-rates, rates[:-1]], offsets=[0, -1])
    x = evolved(repeated(chain, copies), np.tile(np.eye(7)[0], copies))
    assert np.allclose(x, np.tile(bateman(rates), copies), rtol=1e-9, atol=0)


@pytest.mark.parametrize("size", [50, 1000])
@pytest.mark.parametrize("rate", [30, 200])
def test_a_faint_mode_grows_beside_stiff_ones(size, rate):
    rates, v = np.r_[rate, -np.linspace(0, 1e6, size - 1)], np.r_[1e-12, np.ones(size - 1)]
    assert np.allclose(evolved(sp.diags_array(rates), v)[:2], (np.exp(rates) * v)[:2], rtol=1e-9, atol=0)


@pytest.mark.parametrize("size", [60, 1000])
@pytest.mark.parametrize("time", [0.25, 300, 2.0**20])
def test_diffusion_from_mild_to_stiff(dtype, size, time):
    v = (np.cos(np.arange(size) ** 2) + 1).astype(np.float32).astype(float)
    time = min(time, 4 * size**2)
    decay = np.exp(-4 * time * np.sin(np.arange(1, size + 1) * np.pi / (2 * size + 2)) ** 2)
    expected = scipy.fft.idst(decay * scipy.fft.dst(v, 1), 1)
    assert relative_error(evolved(-time * line(size), v, dtype), expected) < 10 * tolerance(dtype)


@pytest.mark.parametrize("time", [-300j, 1e8])
def test_a_long_wave_and_a_deep_decay(time):
    v, size = np.linspace(1, 2, 3000) ** 5, 3000
    factors = np.exp(-4 * time * np.sin(np.arange(1, size + 1) * np.pi / (2 * size + 2)) ** 2)
    x = evolved(-time * line(size), v, np.result_type(time))
    # Changing each entry by one unit in its last place can move the slowest rate, and so the result, this far.
    rounding = np.finfo(float).eps * 4 * abs(time)
    assert relative_error(x, scipy.fft.idst(factors * scipy.fft.dst(v, 1), 1)) < 1e-10 + 4 * rounding


@pytest.mark.parametrize("size", [100, 2000])
def test_decay_to_zero(size):
    assert not evolved(-1e12 * line(size), np.ones(size)).any()


@pytest.mark.parametrize(("copies", "speed", "error"), [(1, 1e20, 1e-12), (150, 1e8, 1e-10), (500, 1e20, 1e-10)])
def test_a_markov_chain_settles(rng, copies, speed, error):
    rates = rng.random((6, 6))
    rates -= np.diag(rates.sum(axis=0))
    settled = scipy.linalg.null_space(rates)[:, 0]
    x = evolved(repeated(speed * rates, copies), np.tile(np.eye(6)[0], copies))
    assert relative_error(x, np.tile(settled / settled.sum(), copies)) < error


@pytest.mark.parametrize("frequency", [3, 200, 700, 1e4])
def test_an_oscillator_beside_stiff_decay_isnt_damped(frequency):
    matrix = sp.block_diag([[[0, frequency], [-frequency, 0]], sp.diags_array(-np.logspace(3, 12, 900))])
    x = evolved(matrix, np.r_[1, 0, np.ones(900)])
    assert relative_error(x, np.r_[np.cos(frequency), -np.sin(frequency), np.zeros(900)]) < 1e-9


def test_oscillators_that_are_driven_by_stiff_diffusion(rng, dtype):
    """The matrix is similar to one with separate blocks, and its entries are exact."""
    size, frequencies = 700, [300, 5000, 5003, 60000]
    blocks = [np.array([[-0.125, w], [-w, -0.125]]) for w in frequencies]
    mixing = sp.coo_array((np.ones(8), (size + np.arange(8), rng.choice(size, 8))), shape=(size + 8, size + 8))
    there, back = sp.eye_array(size + 8) + mixing, sp.eye_array(size + 8) - mixing
    v = np.round(100 * normal(rng, dtype, size + 8))
    decay = np.exp(-(2.0**20) * np.sin(np.arange(1, size + 1) * np.pi / (2 * size + 2)) ** 2)
    turned = scipy.linalg.block_diag(*map(scipy.linalg.expm, blocks)) @ v[size:]
    expected = there @ np.r_[scipy.fft.idst(decay * scipy.fft.dst(v[:size], 1), 1), turned]
    matrix = there @ sp.block_diag([-(2.0**18) * line(size), *blocks]) @ back
    assert relative_error(evolved(matrix, there @ v, dtype), expected) < 100 * tolerance(dtype)


def test_oscillators_that_decay_deeply():
    rates = np.r_[-60 + 20j, -60 + 200j, -np.logspace(3, 12, 1000)]
    assert relative_error(evolved(sp.diags_array(rates), np.ones(1002), np.complex128), np.exp(rates)) < 1e-9


@pytest.mark.parametrize("time", [1e7, 1e9, 1e20])
def test_a_one_way_ring(time):
    size = 3000
    ring = sp.diags_array([1.0, -1, 1], offsets=[-1, 0, size - 1], shape=(size, size))
    angles = 2 * np.pi * np.fft.fftfreq(size)
    expected = np.fft.ifft(np.exp(-time * (2 * np.sin(angles / 2) ** 2 + 1j * np.sin(angles)))).real
    assert relative_error(evolved(time * ring, np.eye(1, size)[0]), expected) < 1e-9


@pytest.mark.parametrize("speed", [2.0**40, 2.0**66])
def test_insulated_rods_even_out(rng, dtype, speed):
    """The first two conserve their sums, the third its heat, and a slow decay goes on beside them."""
    size = 1000
    slopes = sp.diags_array([-1.0, 1], offsets=[0, 1], shape=(size - 1, size))
    rod, capacities = -speed * slopes.T @ slopes, 2.0 ** rng.integers(0, 3, size)
    v = normal(rng, dtype, 3, size) + 1
    matrix = sp.block_diag([rod, 4 * rod, sp.diags_array(1 / capacities) @ rod, [[-1]]])
    means = [v[0].mean(), v[1].mean(), np.average(v[2], weights=capacities)]
    x = evolved(matrix, np.r_[v.ravel(), 1], dtype)
    assert relative_error(x, np.r_[np.repeat(means, size), np.exp(-1)]) < 10 * tolerance(dtype)


@pytest.mark.parametrize("time", [2, 1e5])
def test_an_operator(time):
    matrix, v = -time * line(200), np.linspace(1, 2, 200)
    x = la.expm(scipy.sparse.linalg.aslinearoperator(matrix)) @ v
    values, vectors = np.linalg.eigh(matrix.toarray())
    assert relative_error(x, vectors @ (np.exp(values) * (v @ vectors))) < 1e-9


def test_a_dense_exponential(rng, dtype):
    matrix = normal(rng, dtype, 30, 30)
    exponential = np.asarray(la.expm(matrix.astype(dtype)))
    assert exponential.dtype == dtype
    assert relative_error(exponential, scipy.linalg.expm(matrix)) < tolerance(dtype)


@pytest.mark.parametrize("size", [0, 2, 50, 300])
@pytest.mark.parametrize("is_dense", [False, True])
def test_a_precise_vector_stays_precise(size, is_dense):
    matrix, v = -line(size + 1)[:size, :size].toarray() if size else np.zeros((0, 0)), np.linspace(1, 2, size) * (1 + 2j)
    given = matrix.astype(np.float32)
    x = np.asarray(la.expm(given if is_dense else sp.csr_array(given)) @ v)
    assert x.dtype == np.complex128
    assert np.allclose(x, scipy.linalg.expm(matrix) @ v, rtol=1e-13, atol=0)


def test_only_a_result_that_doesnt_exist_is_refused():
    assert np.allclose(evolved(sp.diags_array([800.0, -1]), np.array([0, 1.0])), [0, np.exp(-1)])
    with pytest.raises(la.Error, match="beyond the range"):
        evolved(sp.diags_array([800.0, -1]), np.ones(2))
    with pytest.raises(la.ConvergenceError, match="rounding"):
        evolved(np.array([[0, 1e20], [-1e20, 0]]), np.ones(2))
