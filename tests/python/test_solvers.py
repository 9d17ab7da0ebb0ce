import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lacuna as la
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from references import assert_close, assert_solves, laplacian


def test_solve_gives_the_right_sides_kind(random, dtype):
    a = laplacian(12, dtype)
    for b in (random(144), random(144, 1), random(144, 3)):
        x = la.solve(a, b)
        assert isinstance(x, np.ndarray) and (x.shape, x.dtype) == (b.shape, dtype)
        assert_solves(a, x, b)
    assert isinstance(la.solve(a, 2 * la.Array(b)), la.Array)


def test_methods_and_preconditioners(random, dtype):
    a, b = laplacian(12, dtype), random(144)
    for method in (la.cg(), la.minres(), la.bicgstab(), la.gmres(restart=40), la.fgmres()):
        own = sp.diags_array(1 / a.diagonal())
        for kind in (
            None,
            la.jacobi(),
            la.block_jacobi(12),
            la.ilu0(),
            la.ic0(),
            la.chebyshev(3),
            la.amg(),
            la.amg(np.ones(144)),
            own,
        ):
            solver = la.solver(a, method, kind)
            assert_solves(a, solver.solve(b), b)
            assert solver.report.converged and len(solver.report.history) > 1
    for method in (la.lu(), la.ldlt(), la.repeatable(la.cholesky())):
        solver = la.solver(a, method)
        assert solver.log_determinant() == pytest.approx(np.linalg.slogdet(a.toarray())[1], rel=1e-4)
        solver.update(2 * a)
        assert_solves(2 * a, la.solve(solver, b), b)


def test_transposed_solves_and_guesses(random, dtype):
    a, b = laplacian(8, dtype) + 0.1 * random(64, 64, density=0.05), random(64)
    solver = la.solver(a, la.gmres(max_iterations=3))
    with pytest.raises(la.ConvergenceError) as caught:
        solver.solve(b)
    x, report = solver.improve(np.zeros_like(b), b)
    assert not report.converged and report.residual == pytest.approx(caught.value.residual)
    assert np.linalg.norm(b - a @ x) / np.linalg.norm(b) == pytest.approx(report.residual, rel=1e-3)
    assert_solves(a.T, la.solver(a).solve(b, transposed=True), b)
    assert_solves(a.T.conj(), np.asarray(la.solver(a).H @ b), b)


def test_a_real_solver_improves_a_complex_guess():
    a, x = laplacian(6), np.linspace(1, 2, 36) * (1 - 3j)
    for guess, right in ((np.zeros(36, complex), x), (np.ones(36), x), (np.full(36, 1j), x.real), (x, 1j * x.real)):
        found, report = la.solver(a, la.cg()).improve(guess, a @ right)
        assert report.converged and found.dtype == complex
        assert_close(found, right, slack=1e9)
    found, report = la.solver(a, la.cg(max_iterations=2)).improve(np.zeros(36), a @ x)
    assert not report.converged
    assert report.residual == pytest.approx(np.linalg.norm(a @ (x - found)) / np.linalg.norm(a @ x))


@pytest.mark.parametrize("unit", [1, 1e-60, 2j])
def test_single_precision_operators_with_double_vectors(unit):
    a = laplacian(4, np.float32)
    x, matrix = unit * np.linspace(1, 2, 16), la.SparseMatrix(a)
    for solve in (la.solve, la.least_squares):
        for operator, slack in (
            (sla.aslinearoperator(a), 1e9),
            (la.linear_operator(a.shape, matrix.matvec, matrix.rmatvec, np.float32), 1e12),
        ):
            found = solve(operator, a @ x)
            assert found.dtype == x.dtype
            assert_close(found, x, slack)


def test_scipys_lobpcg():
    a = laplacian(20)
    start = np.random.default_rng(0).random((400, 2))
    values, _ = sla.lobpcg(la.SparseMatrix(a), start, M=la.preconditioner(a, la.amg()), largest=False, maxiter=60, tol=1e-7)
    assert_close(values, np.linalg.eigvalsh(a.toarray())[:2], slack=1e7)


def test_badly_scaled_rows():
    a, x = laplacian(20), np.linspace(1, 2, 400)
    scaled = sp.diags_array(10.0 ** np.random.default_rng(1).uniform(-15, 15, 400)) @ a
    np.testing.assert_allclose(la.solve(scaled, scaled @ x), x, rtol=1e-6)


@pytest.mark.parametrize("keeps_columns", [True, False])
@pytest.mark.parametrize("scale", [1e9, 1e15, 1e-12])
def test_an_operator_with_identity_rows_beside_scaled_ones(keeps_columns, scale):
    inner = np.pad(np.ones((44, 44)), 1).ravel()
    line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(46, 46))
    grid, chosen = sp.kronsum(line, line), sp.diags_array(inner)
    plain = (chosen @ (grid if keeps_columns else grid @ chosen) + sp.diags_array(1 - inner)).tocsc()
    weights, values = np.where(inner, scale, 1), np.random.default_rng(3).uniform(1, 2, inner.size)
    operator = sla.aslinearoperator(sp.diags_array(weights) @ plain)
    for b in ((1 - inner) * values, plain @ values):
        np.testing.assert_allclose(la.solve(operator, weights * b), sla.spsolve(plain, b), rtol=1e-7, atol=1e-9)


def test_an_operator_with_penalty_ties_is_iterated_on_as_given():
    grid, ends = laplacian(46), np.random.default_rng(3).permutation(46**2)[:40]
    ties = sp.csr_array((np.tile([1.0, -1], 20), (np.repeat(np.arange(20), 2), ends)), shape=(20, 46**2))
    matrix, b = grid + 2.0**26 * ties.T @ ties, np.ones(46**2)
    solver = la.solver(sla.aslinearoperator(matrix))
    np.testing.assert_allclose(solver.solve(b), sla.spsolve(matrix.tocsc(), b), rtol=1e-6)
    assert solver.report.iterations < 600


def test_an_operators_penalties_do_not_hide_that_it_is_unsymmetric():
    held = 1e30 * (np.arange(46**2) % 50 == 0)
    matrix = laplacian(46) + sp.diags_array([np.full(46**2 - 1, -0.3), held + 0.3], offsets=[-1, 0])
    solver = la.solver(sla.aslinearoperator(matrix))
    np.testing.assert_allclose(solver.solve(held + 1), sla.spsolve(matrix.tocsc(), held + 1), rtol=1e-6)
    assert solver.report.method.startswith("GMRES")


def test_block_solves(random):
    blocks, b = random(5, 3, 3) + 4 * np.eye(3, dtype=np.float32), random(15)
    for given in (blocks, [*blocks[:3], scipy.linalg.block_diag(*blocks[3:])], [sp.csr_array(block) for block in blocks]):
        assert_solves(scipy.linalg.block_diag(*blocks), la.solve(la.blockdiag(given), b), b)
        assert_solves(scipy.linalg.block_diag(*blocks).T, la.solver(la.blockdiag(given).T).solve(b), b)
    blocks[3] = 0
    with pytest.raises(la.SingularError) as caught:
        la.solve(la.blockdiag(blocks), b)
    assert caught.value.block == 3


def test_operators_in_both_directions():
    a, b = laplacian(30), np.ones(900)
    for inverse, most in ((la.preconditioner(a, la.amg(single_precision=False)), 25), (la.solver(a), 2)):
        steps = []
        x, status = sla.cg(a, b, M=inverse, rtol=1e-9, callback=steps.append)
        assert status == 0 and len(steps) <= most
        assert_solves(a, x, b)
    matrix = la.SparseMatrix(a)
    assert_solves(a, sla.lsqr(matrix, b, atol=1e-13, btol=1e-13, iter_lim=9000)[0], b)
    for operator in (sla.aslinearoperator(a), la.linear_operator(a.shape, lambda x: matrix @ x), matrix @ la.identity(900)):
        assert_solves(a, la.solver(operator, la.cg()).solve(b), b)


def test_spectra(random, dtype):
    a = laplacian(10, dtype) + sp.diags_array(np.linspace(0, 1, 100)).astype(dtype)
    exact, slack = np.linalg.eigvalsh(a.toarray()), 1e-6 / np.finfo(dtype).eps + 1000
    values, vectors = found = la.eigsh(a, 4)
    assert found.report.converged
    assert_close(values, exact[-4:], slack)
    assert_close(a @ vectors, vectors * values, slack)
    assert_close(la.eigsh(a, 3, 2 * la.identity(100, dtype), which="smallest")[0], exact[:3] / 2, slack)
    assert_close(la.eigsh(a, 1, shift=float(exact[50]) + 1e-3)[0], exact[50:51], slack)
    assert_close(la.eigs(a, 2)[0].real, exact[:-3:-1], slack)
    tall, b = random(60, 25, density=0.3), random(60)
    u, s, vh = la.svds(tall, 3)
    assert_close(s, scipy.linalg.svdvals(tall.toarray())[:3], slack)
    assert_close(tall @ vh.conj().T, u * s, slack)
    assert_close(la.least_squares(tall, b), np.linalg.lstsq(tall.toarray(), b)[0].astype(dtype), slack)
    assert_close(la.expm(-a) @ np.ones(100, dtype), scipy.linalg.expm(-a.toarray()) @ np.ones(100, dtype), slack)


def test_callbacks_stop_and_raise():
    a, b, seen = laplacian(20), np.ones(400), []
    solver = la.solver(a, la.cg(callback=lambda iteration, residual: seen.append(iteration)))
    solver.solve(b)
    assert seen == list(range(1, solver.report.iterations + 1))
    with pytest.raises(la.ConvergenceError, match="after 4 iterations"):
        la.solver(a, la.cg(callback=lambda iteration, residual: iteration < 4)).solve(b)
    with pytest.raises(ZeroDivisionError):
        la.solver(a, la.cg(callback=lambda iteration, residual: 1 / 0)).solve(b)


def test_ctrl_c_stops_a_solve_that_has_released_the_gil():
    # Without the signal this would take a million iterations. The sender needs the GIL while it runs.
    size = 2_000_000
    line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(size, size))
    solver, b = la.solver(line, la.cg()), la.Array(np.ones(size))
    sender = threading.Thread(target=lambda: (time.sleep(0.3), os.kill(os.getpid(), signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        sender.start()
        solver.solve(b)
    sender.join()
    assert not solver.report.method
    assert la.norm(solver.solve(0 * b)) == 0


@pytest.mark.parametrize("method", ["lu", "cholesky"])
def test_ctrl_c_leaves_a_factorisation_that_is_still_running(method):
    # A fresh process counts its threads exactly, and doesn't wait at its end for the minute that the factors take.
    program = f"""
import os, signal, threading, time
import lacuna as la, scipy.sparse as sp
line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(60, 60))
cube = la.SparseMatrix(sp.kronsum(sp.kronsum(line, line), line))
count_threads = lambda: len(os.listdir("/proc/self/task"))
idle = count_threads() + 1
def interrupt_the_factoriser():
    while count_threads() == idle:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
sender = threading.Thread(target=interrupt_the_factoriser)
sender.start()
try:
    la.solver(cube, la.{method}())
except KeyboardInterrupt:
    sender.join()
    time.sleep(0.1)
    print(count_threads() == idle, la.solve([[2.0]], [6.0]).round(6))
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "LACUNA_DEVICE": "cpu"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "True [3.]\n"


def test_a_child_forked_after_ctrl_c_can_factor():
    program = """
import os, signal, threading, time
import lacuna as la, numpy as np, scipy.sparse as sp
line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(32, 32))
cube = sp.kronsum(sp.kronsum(line, line), line).tocsr()
count_threads = lambda: len(os.listdir("/proc/self/task"))
matrix, idle = la.SparseMatrix(cube), count_threads() + 1
def interrupt_the_factoriser():
    while count_threads() == idle:
        time.sleep(0.001)
    time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt_the_factoriser).start()
try:
    la.solver(matrix, la.lu())
    time.sleep(60)
except KeyboardInterrupt:
    if os.fork() == 0:
        signal.alarm(120)
        print(np.allclose(la.solver(cube, la.lu()).solve(cube @ np.ones(32**3)), 1), flush=True)
        os._exit(0)
    os.wait()
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "LACUNA_DEVICE": "cpu"}
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", program], env=environment, text=True) == "True\n"


def test_threads_share_a_matrix():
    a = laplacian(30)
    matrix = la.SparseMatrix(a)
    solver = la.solver(la.linear_operator(a.shape, lambda x: matrix @ x), la.cg())
    sides = [np.full(900, k + 1.0) for k in range(8)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda b: (la.solve(matrix, b), solver.solve(b)), sides)
        for b, (first, second) in zip(sides, answers, strict=True):
            assert_solves(a, first, b)
            assert_solves(a, second, b)
