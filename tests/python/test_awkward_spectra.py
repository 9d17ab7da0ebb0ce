"""Eigenvalue problems with a known answer, of kinds that mislead a Krylov method or LOBPCG."""

from functools import reduce

import lacuna as la
import numpy as np
import pytest
import scipy.linalg as sl
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_allclose


def chain(springs):
    """The first and the last spring are fixed to walls."""
    return sp.diags_array([-springs[1:-1], springs[:-1] + springs[1:], -springs[1:-1]], offsets=[-1, 0, 1]).tocsr()


def assert_are_pairs(matrix, found):
    values, vectors = found
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-6 * abs(matrix).max())


@pytest.mark.parametrize("stiffness", [2.0**14, 2.0**20, 2.0**30])
@pytest.mark.parametrize("lowest", [2.0**-10, 0, -1])
def test_a_stiff_loose_part_has_the_lowest_mode(stiffness, lowest):
    line = chain(np.ones(47))
    part = stiffness * np.array([[1, -1], [-1, 1]]) + lowest * np.eye(2)
    values, _ = la.eigsh(sp.block_diag([sp.kronsum(line, line), part]), 2, which="smallest")
    assert_allclose(values, [lowest, 4 - 4 * np.cos(np.pi / 47)], rtol=1e-7, atol=1e-15 * stiffness)


@pytest.mark.parametrize("node", [77, 5461])
def test_a_stiff_pair_on_a_weak_spring(node):
    """A grid of seven dimensions is small, but too costly to factor. In the reference, the pair is one rigid body."""
    grid, tie, own, spring = reduce(sp.kronsum, [chain(np.ones(5))] * 7), 2.0**40, 2.0**-10, 2.0**-12
    size = grid.shape[0]

    def attached(part, weight):
        link = sp.csr_array(([1, -weight], ([0, 0], [node, size])), shape=(1, size + len(part)))
        return sp.block_diag([grid, part]) + spring * link.T @ link

    expected, modes = sla.eigsh(attached(np.array([[own]]), 0.5**0.5), 2, which="SA", v0=np.ones(size + 1))
    matrix = attached(tie * np.array([[1, -1], [-1, 1]]) + own * np.eye(2), 1)
    values, vectors = la.eigsh(matrix, 2, which="smallest", max_iterations=50)
    assert values[0] == pytest.approx(expected[0], abs=2e-16 * tie)
    assert values[1] == pytest.approx(expected[1], rel=1e-10)
    assert_allclose(abs(vectors[:size]), abs(modes[:size]), atol=2e-8)


@pytest.mark.parametrize("size", [10, 150])
@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_a_penalty_that_ties_two_unknowns(size, which):
    springs, masses = np.ones(size + 1), np.ones(size - 1)
    springs[4], masses[3] = 1e10, 2
    joined = np.r_[sl.eigvalsh(chain(np.ones(size)).toarray(), np.diag(masses)), 2e10]
    values, _ = la.eigsh(chain(springs), 3, which=which)
    assert_allclose(values, joined[:3] if which == "smallest" else joined[-3:], rtol=1e-8, atol=1e-5 / size)


def test_constraints_with_multipliers():
    k, held = chain(np.ones(101)), sp.eye_array(100).tocsr()[[30]]
    values, _ = la.eigsh(sp.block_array([[k, held.T], [held, None]]), 3, sp.diags_array(np.r_[np.ones(100), 0]), which="smallest")
    assert_allclose(values, 2 - 2 * np.cos(np.pi * np.array([1 / 70, 2 / 70, 1 / 31])))


@pytest.mark.parametrize("count", [5, 12])
def test_smallest_singular_values_with_empty_columns(count):
    a = sp.csr_array(sp.random(450, 200, 0.008, random_state=0))
    assert_allclose(la.svds(a, count, which="smallest")[1], sl.svdvals(a.toarray())[-count:], atol=1e-9)


@pytest.mark.parametrize("transposed", [False, True])
def test_markov_chains_with_a_drift(transposed):
    size = 100
    queue = sp.diags_array([np.ones(size - 1), np.full(size - 1, 2.0)], offsets=[1, -1])
    queue = sp.csr_array(queue - sp.diags_array(queue.sum(axis=1)))
    rates = np.arange(60.0)
    deaths = sp.diags_array([-rates, rates[1:]], offsets=[0, 1]).tocsr()
    for matrix, which, expected in (queue, "largest", [0, 8**0.5 * np.cos(np.pi / size) - 3]), (deaths, "smallest", [-59, -58]):
        given = matrix.T if transposed else matrix
        found = la.eigs(given, 2, which=which)
        assert_allclose(found[0], expected, rtol=1e-7, atol=1e-10)
        assert_are_pairs(given, found)


def test_a_shift_on_a_defective_value():
    k = chain(np.r_[0, np.ones(74), 0])
    values, _ = la.eigs(sp.block_array([[None, sp.eye_array(75)], [-k, -0.1 * k]]), 4, shift=0)
    assert_allclose(abs(values), [0, 0, 2 * np.sin(np.pi / 150), 2 * np.sin(np.pi / 150)], atol=1e-6)


def test_the_slowest_decays_of_a_driven_chain_of_spins():
    spins = 4
    identity = sp.eye_array(2**spins)

    def on(spin, matrix):
        return sp.kron(sp.kron(sp.eye_array(2**spin), sp.csr_array(matrix)), sp.eye_array(2 ** (spins - spin - 1)))

    z = np.diag([1.0, -1])
    energy = sum(on(i, z) @ on(i + 1, z) for i in range(spins - 1)) + sum(on(i, [[0, 0.7], [0.7, 0]]) for i in range(spins))
    liouvillian = -1j * (sp.kron(identity, energy) - sp.kron(energy, identity))
    for i in range(spins):
        c = on(i, [[0, 0], [0.5, 0]])
        liouvillian += sp.kron(c, c) - (sp.kron(identity, c.T @ c) + sp.kron(c.T @ c, identity)) / 2
    expected = np.sort(sl.eigvals(liouvillian.toarray()).real)[:-4:-1]
    assert_allclose(la.eigs(liouvillian, 3, which="largest")[0].real, expected, atol=1e-7)
