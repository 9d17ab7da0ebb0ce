import lacuna as la
import numpy as np
import scipy.sparse as sp


def dense(value):
    if isinstance(value, la.SparseExpression):
        value = value.to_scipy()
    return value.toarray() if sp.issparse(value) else np.asarray(value)


def assert_close(actual, expected, slack=100):
    """The same shape, and values within some roundings of the largest."""
    actual, expected = dense(actual), dense(expected)
    assert actual.shape == expected.shape
    precision = np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=slack * precision * np.abs(expected).max(initial=0))


def assert_solves(matrix, x, b):
    tolerance = 1e-4 if np.finfo(x.dtype).eps > 1e-10 else 1.01e-8
    assert np.linalg.norm(b - matrix @ x) <= tolerance * np.linalg.norm(b)


def random_maker(dtype, seed, bound=1):
    """Makes dense values of the type, or with a density a SciPy matrix."""
    generator = np.random.default_rng(seed)

    def make(*shape, density=None):
        values = generator.uniform(-bound, bound, shape)
        values = (values + 1j * generator.uniform(-bound, bound, shape) if dtype.kind == "c" else values).astype(dtype)
        return values if density is None else sp.csr_array(values * (generator.random(shape) < density))

    return make


def laplacian(side, dtype=np.float64):
    line = sp.diags_array([-1.0, 2.05, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line)).astype(dtype)
