"""Eigenvalues and singular values of disguised random problems, against LAPACK on the plain ones."""

import lacuna as la
import numpy as np
import pytest
import scipy.linalg as sl
import scipy.sparse as sp
import scipy.sparse.linalg as spl
from disguises import (
    graph_laplacian,
    grid_links,
    is_single,
    normal,
    penalised,
    renumbered,
    repeated,
    scaled,
    units,
    weakly_linked,
)
from numpy.testing import assert_allclose

COUNT = 5


def accuracy(dtype):
    return 3e-5 if is_single(dtype) else 1e-7


def stiffness(rng, dtype, side=None):
    """A definite grid whose entries the type holds exactly. Small ones fit in one basis."""
    first, second = grid_links(side or rng.choice([5, 9, 13]))
    matrix = graph_laplacian(first, second, rng.integers(4, 13, len(first)) / 8)
    size = matrix.shape[0]
    matrix = matrix + sp.diags_array(rng.integers(1, 4, size) / 32)
    phases = 1j ** rng.integers(0, 4, size) if np.dtype(dtype).kind == "c" else np.ones(size)
    return scaled(matrix, phases, phases.conj())


def mass_like(rng, matrix):
    return sp.csr_array(abs(matrix) / 4 + sp.diags_array(rng.integers(1, 9, matrix.shape[0]) / 8))


def general(rng, dtype):
    matrix = stiffness(rng, dtype)
    matrix.data = matrix.data * rng.integers(6, 11, matrix.nnz) / 8
    return matrix


def wanted(values, which, shift=0, count=COUNT):
    key = {"smallest": values.real, "largest": -values.real, "largest_magnitude": -abs(values), "nearest": abs(values - shift)}
    return values[np.argsort(key[which], kind="stable")[:count]]


def assert_same_values(actual, expected, tolerance, floor=0.0):
    """In any order, and with either of a conjugate pair."""
    actual, expected = (np.sort_complex(v.real + 1j * abs(v.imag)) for v in (np.asarray(actual), expected))
    assert_allclose(actual, expected, rtol=tolerance, atol=floor)


def assert_in_span(vectors, basis, tolerance):
    vectors = vectors / np.linalg.norm(vectors, axis=0)
    assert np.linalg.norm(vectors - basis @ np.linalg.lstsq(basis, vectors)[0]) < tolerance


def check_eigsh(dtype, matrix, mass, values, which, shift=None, floor=0.0):
    found = la.eigsh(matrix.astype(dtype), COUNT, None if mass is None else mass.astype(dtype), which=which, shift=shift)
    assert_allclose(found[0], np.sort(wanted(values, which, shift or 0)), rtol=accuracy(dtype), atol=floor)
    products = found[1].conj().T @ (found[1] if mass is None else mass @ found[1])
    assert_allclose(abs(products), np.eye(COUNT), atol=10 * accuracy(dtype))
    assert found.report.residual < accuracy(dtype)
    return found


@pytest.mark.parametrize("which", ["smallest", "largest", "nearest"])
def test_eigsh_in_other_units(rng, dtype, which):
    k = stiffness(rng, dtype)
    m = mass_like(rng, k)
    values, vectors = sl.eigh(k.toarray(), m.toarray())
    shift = 0.7 * values[9] + 0.3 * values[10] if which == "nearest" else None
    d, order = units(rng, k.shape[0], 14), rng.permutation(k.shape[0])
    found = check_eigsh(dtype, renumbered(scaled(k, d, d), order), renumbered(scaled(m, d, d), order), values, which, shift)
    spanning = vectors[order][:, np.isin(values, wanted(values, which, shift or 0, COUNT + 3))]
    assert_in_span(d[order, None] * found[1], spanning, 300 * accuracy(dtype))


@pytest.mark.parametrize("which", ["smallest", "largest", "nearest"])
@pytest.mark.parametrize("lowered", [0, 1])
def test_eigsh_with_penalties(rng, dtype, which, lowered):
    k = stiffness(rng, dtype)
    k = k - lowered * sp.eye_array(k.shape[0])
    held, free = np.split(rng.permutation(k.shape[0]), [2])
    penalty = 2.0 ** rng.integers(40, 100)
    values = np.r_[sl.eigvalsh(renumbered(k, free).toarray()), penalty, penalty]
    check_eigsh(dtype, penalised(k, held, penalty), None, values, which, 1.3 if which == "nearest" else None)


@pytest.mark.parametrize("which", ["smallest", "largest", "nearest"])
def test_eigsh_with_repeated_values(rng, dtype, which):
    k, copies = stiffness(rng, dtype, 5), rng.choice([2, 3, 9])
    values = np.repeat(sl.eigvalsh(k.toarray()), copies)
    k = renumbered(repeated(k, copies), rng.permutation(len(values)))
    check_eigsh(dtype, k, None, values, which, rng.choice(values) if which == "nearest" else None)


@pytest.mark.parametrize("which", ["smallest", "nearest"])
def test_eigsh_of_free_and_weakly_linked_bodies(rng, dtype, which):
    first, second = grid_links(8)
    weights = weakly_linked(first, second, rng.integers(4, 13, len(first)) / 8, np.arange(64) < 24, 2.0**-16)
    k = repeated(graph_laplacian(first, second, weights), rng.choice([1, 2, 7]))
    m = mass_like(rng, k)
    m = m.astype(dtype).astype(m.dtype if np.dtype(dtype).kind == "f" else complex)
    check_eigsh(dtype, k, m, sl.eigvalsh(k.toarray(), m.toarray()), which, floor=1e-13)


@pytest.mark.parametrize("which", ["smallest", "largest", "nearest"])
def test_eigsh_with_massless_unknowns(rng, dtype, which):
    k = stiffness(rng, dtype)
    masses = np.zeros(k.shape[0])
    masses[rng.permutation(len(masses))[: rng.choice([COUNT, len(masses) // 2])]] = 2
    values = 1 / sl.eigvalsh(np.diag(masses), k.toarray())[-np.count_nonzero(masses) :]
    check_eigsh(dtype, k, sp.diags_array(masses), values, which, 3.1 if which == "nearest" else None)


def test_eigsh_with_a_mass_of_low_rank(rng, dtype):
    k = stiffness(rng, dtype)
    links = sp.csr_array(rng.integers(-2, 3, (k.shape[0], 8)) * (rng.random((k.shape[0], 8)) < 0.4) * 1.0)
    m = links @ links.T
    check_eigsh(dtype, k, m, 1 / sl.eigvalsh(m.toarray(), k.toarray())[-8:], "smallest")


def test_eigsh_of_buckling(rng, dtype):
    k = stiffness(rng, dtype)
    geometric = mass_like(rng, k) - 1.5 * sp.eye_array(k.shape[0])
    inverses = sl.eigvalsh(geometric.toarray(), k.toarray())
    check_eigsh(dtype, k, geometric, 1 / inverses, "nearest", 0.5)
    check_eigsh(dtype, geometric, k, inverses, "largest")
    with pytest.raises(la.Error, match="isn't positive definite"):
        la.eigsh(k.astype(dtype), COUNT, geometric.astype(dtype), which="smallest")


@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_eigsh_of_operators(rng, which):
    k = stiffness(rng, float)
    m = mass_like(rng, k)
    found = la.eigsh(spl.aslinearoperator(k), COUNT, spl.aslinearoperator(m), which=which)
    assert_same_values(found[0], wanted(sl.eigvalsh(k.toarray(), m.toarray()), which), 1e-7)
    values = np.r_[sl.eigvalsh(k.toarray()[1:, 1:]), 1e20]
    found = la.eigsh(spl.aslinearoperator(penalised(k, [0], 1e20)), COUNT, which=which)
    assert_same_values(found[0], wanted(values, which), 1e-7)


@pytest.mark.parametrize("options", [{}, {"which": "smallest"}, {"which": "smallest", "preconditioner": la.jacobi()}])
def test_eigsh_from_good_and_misleading_starts(rng, options):
    k = stiffness(rng, float, 13)
    values, vectors = sl.eigh(k.toarray())
    expected = np.sort(wanted(values, options.get("which", "largest")))
    for start in vectors[:, np.isin(values, expected)], vectors[:, 20:25], vectors[:, 30], np.zeros((len(values), 2)):
        assert_allclose(la.eigsh(k, COUNT, start=start, **options)[0], expected, rtol=1e-7)


@pytest.mark.parametrize("which", ["smallest", "largest_magnitude", "nearest"])
@pytest.mark.parametrize("disguise", ["units", "penalties", "copies", "mass"])
def test_eigs(rng, dtype, which, disguise):
    a, m = general(rng, dtype), None
    size = a.shape[0]
    values = sl.eigvals(a.toarray())
    d = units(rng, size, 12)
    if disguise == "units":
        a = scaled(a, d, 1 / d)
    elif disguise == "penalties":
        held, free = np.split(rng.permutation(size), [2])
        penalty = 2.0 ** rng.integers(40, 100)
        a, values = penalised(a, held, penalty), np.r_[sl.eigvals(renumbered(a, free).toarray()), penalty, penalty]
    elif disguise == "copies":
        a, values = renumbered(repeated(a, 2), rng.permutation(2 * size)), np.repeat(values, 2)
    else:
        m, rows = mass_like(rng, a), units(rng, size, 12)
        values = sl.eigvals(a.toarray(), m.toarray())
        a, m = scaled(a, rows, d), scaled(m, rows, d).astype(dtype)
    shift = rng.choice(values[abs(values) < 1e3]) if which == "nearest" else None
    found = la.eigs(a.astype(dtype), COUNT, m, which=which, shift=shift)
    assert_same_values(found[0], wanted(values, which, shift or 0), accuracy(dtype))
    assert_allclose(np.linalg.norm(found[1], axis=0), 1, rtol=accuracy(dtype))
    if np.dtype(dtype).kind == "f":
        assert not found[1][:, found[0].imag == 0].imag.any()


@pytest.mark.parametrize("which", ["smallest", "largest"])
@pytest.mark.parametrize("disguise", ["none", "rows", "columns", "penalty", "copies", "rank"])
def test_svds(rng, dtype, which, disguise):
    cols = rng.choice([12, 75])
    a = normal(rng, dtype, cols + rng.choice([2, 40]), cols)
    heavy = 2.0 ** rng.integers(40, 90)
    values = sl.svdvals(a)
    if disguise == "rows":
        values = np.r_[heavy * np.linalg.norm(a[3]), sl.svdvals(np.delete(a, 3, 0) @ sl.null_space(a[3:4]))]
        a[3] *= heavy
    elif disguise == "columns":
        values = np.r_[heavy * np.linalg.norm(a[:, 3]), sl.svdvals(sl.null_space(a[:, 3:4].T).T @ np.delete(a, 3, 1))]
        a[:, 3] *= heavy
    elif disguise == "penalty":
        values = np.r_[heavy, sl.svdvals(np.delete(np.delete(a, 5, 0), 3, 1))]
        a[5, 3] = heavy
    elif disguise == "copies":
        a, values = repeated(a, 3).toarray(), np.repeat(values, 3)
    elif disguise == "rank":
        a[:, : rng.choice([3, cols - 2])] = a[:, -1:]
        values = sl.svdvals(a)
    a = a.T if rng.random() < 0.5 else a
    u, s, vh = la.svds(sp.csr_array(a.astype(dtype)), COUNT, which=which)
    assert_allclose(s, np.sort(wanted(values, which))[::-1], rtol=accuracy(dtype), atol=1e-11)
    for vectors in u, vh.conj().T:
        assert_allclose(vectors.conj().T @ vectors, np.eye(COUNT), atol=accuracy(dtype))
    if disguise in ("none", "copies", "rank"):
        assert_allclose(a @ vh.conj().T, u * s, atol=100 * accuracy(dtype))
        assert_allclose(u.conj().T @ a, s[:, None] * vh, atol=100 * accuracy(dtype))
