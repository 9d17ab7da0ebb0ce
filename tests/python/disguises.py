"""Changes that make a problem look hard, and whose effect on the answer is known."""

import os
import zlib

import numpy as np
import scipy.sparse as sp

# How many random problems each property is tried on.
SEEDS = range(int(os.environ.get("LACUNA_TEST_PROBLEMS", "3")))


def generator_for(request):
    """Seeded by the test case's own name, so that a failure replays alone."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def is_single(dtype):
    return np.finfo(dtype).eps > 1e-10


def normal(rng, dtype, *shape):
    """In double precision, but with values that the type holds exactly."""
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else 0)
    return values.astype(dtype).astype(np.result_type(dtype, float))


def units(rng, count, decades):
    """Powers of two, which scale without rounding, over this many decades."""
    return np.exp2(np.round(rng.uniform(-0.5, 0.5, count) * decades * np.log2(10)))


def scaled(matrix, rows=None, columns=None):
    matrix = sp.csr_array(matrix)
    matrix = matrix if rows is None else sp.diags_array(rows) @ matrix
    return sp.csr_array(matrix if columns is None else matrix @ sp.diags_array(columns))


def renumbered(matrix, rows, columns=None):
    return sp.csr_array(matrix)[rows][:, rows if columns is None else columns]


def penalised(matrix, held, penalty):
    """The unknowns that are `held` get a penalty on the diagonal."""
    return sp.csr_array(matrix + sp.coo_array((np.full(len(held), penalty), (held, held)), shape=matrix.shape))


def repeated(matrix, copies):
    """Each eigenvalue and singular value occurs this many times as often."""
    return sp.csr_array(sp.block_diag([sp.csr_array(matrix)] * copies))


def grid_links(side):
    """The two ends of each link of a square grid."""
    index = np.arange(side * side).reshape(side, side)
    return np.r_[index[:-1].ravel(), index[:, :-1].ravel()], np.r_[index[1:].ravel(), index[:, 1:].ravel()]


def graph_laplacian(first, second, weights):
    size = max(first.max(), second.max()) + 1
    links = sp.coo_array((weights, (first, second)), shape=(size, size))
    links = sp.csr_array(links + links.T)
    return sp.csr_array(sp.diags_array(links.sum(axis=1)) - links)


def weakly_linked(first, second, weights, inside, weakness):
    """The weights, with those of the links that leave the region `inside` scaled down."""
    return np.where(inside[first] == inside[second], weights, weakness * weights)


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected)
