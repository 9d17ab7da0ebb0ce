"""Systems with an error that leaves almost no residual, and that multigrid's coarse levels don't hold."""

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import graph_laplacian, grid_links, scaled, weakly_linked

# solve(A, b) factors a smaller grid.
SIDE = 150
SIZE = SIDE * SIDE


def error_of_default(matrix, b, expected):
    found = np.asarray(la.solve(sp.csr_array(matrix), b))
    return abs(found - expected).max() / abs(expected).max()


def rings(side=SIDE):
    return abs(np.indices((side, side)) - side // 2).max(axis=0).ravel()


def held_grid(weakness=1.0):
    """Its solution is 1."""
    first, second = grid_links(SIDE)
    weights = weakly_linked(first, second, np.ones(len(first)), rings() < 2, weakness)
    held = 1.0 * (np.arange(SIZE) < SIDE)
    return sp.csr_array(graph_laplacian(first, second, weights) + sp.diags_array(held)), held


def ties(rng, factors):
    rows = sp.eye_array(SIZE, format="csr")
    ends = rng.choice(SIZE, (len(factors), 10), replace=False)
    constraints = sum(factor * rows[end] for factor, end in zip(factors, ends, strict=True))
    return 2.0**30 * (constraints.T @ constraints)


@pytest.mark.parametrize("factors", [(1, -3), (1, 1), (1, -2, 1)])
def test_penalty_ties(rng, factors):
    matrix = held_grid()[0] + ties(rng, factors)
    x = 1.0 * rng.integers(4, 9, SIZE)
    assert error_of_default(matrix, matrix @ x, x) < 1e-4


def test_ties_that_an_update_brings(rng):
    plain, extra = held_grid()[0].tocoo(), ties(rng, (1, -3)).tocoo()
    places = np.r_[plain.row, extra.row], np.r_[plain.col, extra.col]
    loose, tied = (sp.csr_array((np.r_[plain.data, share * extra.data], places)) for share in (0, 1))
    x = 1.0 * rng.integers(4, 9, SIZE)
    solver = la.solver(loose)
    solver.solve(loose @ x)
    solver.update(tied)
    assert abs(np.asarray(solver.solve(tied @ x)) - x).max() < 1e-3


@pytest.mark.parametrize("kind", ["columns", "both", "signs", "phases", "island"])
def test_a_weak_island_in_mildly_other_units(rng, kind):
    matrix, b = held_grid(2.0**-32)
    other = {"signs": rng.choice([-1.0, 1.0], SIZE), "phases": np.exp(1j * rng.random(SIZE))}.get(kind, rng.uniform(1, 3, SIZE))
    if kind == "island":
        other[rings() >= 2] = 1
    rows = np.ones(SIZE) if kind == "columns" else other.conj()
    found = la.solve(scaled(matrix, rows, other), rows * b)
    assert abs(np.asarray(found) * other - 1).max() < 1e-4


@pytest.mark.parametrize("is_stationary", [False, True])
def test_a_metastable_markov_chain(is_stationary):
    first, second = grid_links(SIDE)
    first, second = np.r_[first, second], np.r_[second, first]
    energy = 18.0 * (rings() == 3)
    rates = sp.csr_array((np.minimum(1, np.exp(energy[first] - energy[second])), (first, second)))
    b = 1.0 * (np.arange(SIZE) == 0)
    matrix = sp.diags_array(rates @ np.ones(SIZE) + b) - rates
    found = la.solve(sp.csr_array(matrix.T if is_stationary else matrix), b)
    assert abs(np.asarray(found) - (np.exp(-energy) if is_stationary else 1)).max() < 1e-5


def test_an_inclusion_that_turns_in_a_soft_shell():
    """A truss of squares with both diagonals, which is held along one edge."""
    side = 110
    nodes = np.arange(side * side).reshape(side, side)
    pairs = [(nodes[:-1], nodes[1:]), (nodes[:, :-1], nodes[:, 1:])]
    pairs += [(nodes[:-1, :-1], nodes[1:, 1:]), (nodes[:-1, 1:], nodes[1:, :-1])]
    first, second = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
    points = np.indices((side, side)).reshape(2, -1).T
    along = 1.0 * (points[second] - points[first])
    columns = np.c_[2 * first, 2 * first + 1, 2 * second, 2 * second + 1]
    stretch = sp.csr_array((np.c_[-along, along].ravel(), columns.ravel(), 4 * np.arange(len(first) + 1)))
    inside = rings(side) < 2
    stiffness = sp.diags_array(np.where(inside[first] != inside[second], 2.0**-30, 1))
    matrix = sp.csr_array(stretch.T @ stiffness @ stretch)[2 * side :, 2 * side :]
    x = np.c_[-(points[:, 0] ** 2) / 2, points[:, 0] * points[:, 1]].ravel()[2 * side :]
    x = x + (inside[:, None] * 100.0 * (points - side // 2)[:, ::-1] * [1, -1]).ravel()[2 * side :]
    assert abs(np.asarray(la.solve(matrix, matrix @ x)) - x).max() < 1e-5 * abs(x).max()


def test_gradients_under_a_curl(rng):
    side = 120
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side, side + 1))
    curl = sp.hstack([sp.kron(step, sp.eye_array(side)), -sp.kron(sp.eye_array(side), step)])
    matrix = curl.T @ curl + 1e-8 * sp.eye_array(curl.shape[1])
    x = 1 + rng.random(curl.shape[1])
    assert error_of_default(matrix, matrix @ x, x) < 1e-5
