"""Random programs give the values that they give with NumPy and SciPy, whatever has been computed by then."""

import re

import lacuna as la
import numpy as np
import pytest
import scipy.sparse as sp
from disguises import normal
from references import dense

SIZE = 4

# Lower-case letters are vectors, capitals dense matrices, S and T sparse ones, and m and n masks. Each becomes one of the
# program's variables of that kind, so a line may name an array twice, or two views of one. c is a number.
LINES = """
x = y + c * z
x = y * z - y
x = y / (2 + abs(z))
x = S @ y
x = y - S.T @ z
x = y @ X / 4
x = X.sum(axis=0) / 4
x = S.diagonal() * c
x = y * (y @ z) / (1 + abs(y @ z))
x = where(m, y, c)
x = y
x = y.copy()
x = y[::-1]
x = y[[2, 0, 3, 3]]
x = X[1]
x = X[:, -1]
x = X.T[2]
x = X.diagonal().copy()
x = X.copy().reshape(-1)[5:9]
x = m * y
X = Y * x
X = Y - Z.T
X = S @ Y
X = Y.T
X = Y[::-1]
X = Y[:, ::-1].T
X = x.reshape(-1, 1) * y.reshape(1, -1)
X = Y
S = c * T
S = (S + T) * 0.5
S = S @ T * 0.5
S = T * X
S = (T / (2 + abs(x))).astype(x.dtype)
S = T.T.copy()
m = x.real > y.real
m = ~n
m = n & (x.real < 0.3)
m = n[::-1]
m = n
x += y
x -= c * y
x *= c
x *= 0
x /= 2 + abs(y)
x **= 2
x -= S @ y / 2
x += x * y
x[:] = apart(y)
x[:] = y + c * x
x[:] = S @ x
x[1:] = y[:-1] * c
x[1:3] += y[2:]
x[2] = c
x[0] += y[1]
x[[3, 1]] = y[:2] + 0
x[m] = c
x.real *= 0.5
x[::2] = y.real[:2] * 1
y = x * c; x[:] = y
y = x + z; x += y
y = (x + z)[::-1]; x[:] = y
X += x
X -= Y.T
X *= c
X @= Y / 4
X[1] = apart(x)
X[:, 2] -= c * X[:, 0]
X[...] = Y.T
X[X.real > 0.5] = c
for row in X: row *= 0.9
S *= c
S /= 2
S[1, 2] = c
S = S.copy(); T = 2 * S; S[0, 0] = c
m |= n
m &= x.real > -0.5
m ^= n
m[1] = False
m[:] = ~m
look(x)
look(X)
look(S)
x = x + 0; lend(x)[1] = 0.25
y = y + 0; t = lend(y); x = y * c; t[0] = -1; del t
""".strip().splitlines()

KINDS = {"xyz": "v", "XYZ": "M", "ST": "S", "mn": "m"}


def instance(rng, line):
    names = {letter: f"{kind}{rng.integers(3)}" for letters, kind in KINDS.items() for letter in letters}
    names["c"] = repr(float(rng.choice([-0.75, 0.5, 1.25])))
    return re.sub(r"(?<![.\w])[xyzXYZSTmnc]\b", lambda letter: names[letter[0]], line)


def lent(array):
    """Another library's array, on the same memory."""
    if isinstance(array, np.ndarray):
        return array
    return np.from_dlpack(array) if la.device().startswith("CPU") else array


@pytest.mark.filterwarnings("ignore:Changing the sparsity")
def test_random_programs(rng, dtype):
    tolerance = 1e4 * np.finfo(dtype).eps
    for _ in range(12):
        # NumPy may overwrite what it has yet to read when it assigns a column to a row that crosses it.
        theirs = {"where": np.where, "apart": np.copy, "look": dense, "lend": lent}
        ours = theirs | {"where": la.where, "apart": lambda x: x}
        for k in range(3):
            vector, matrix, entries = (normal(rng, dtype, *shape).astype(dtype) / 2 for shape in ([SIZE], *2 * [[SIZE, SIZE]]))
            sparse, mask = sp.csr_array(entries * (rng.random((SIZE, SIZE)) < 0.6)), rng.random(SIZE) < 0.5
            for name, value in {f"v{k}": vector, f"M{k}": matrix, f"m{k}": mask}.items():
                theirs[name], ours[name] = value, la.Array(value)
            theirs[f"S{k}"], ours[f"S{k}"] = sparse, la.SparseMatrix(sparse)
        program = [instance(rng, line) for line in rng.choice(LINES, 30)]
        for line in program:
            for variables in (theirs, ours):
                exec(line, variables)  # noqa: S102
            theirs.update({f"S{k}": theirs[f"S{k}"].tocsr() for k in range(3)})
        for name in (f"{kind}{k}" for kind in KINDS.values() for k in range(3)):
            actual, expected = dense(ours[name]), dense(theirs[name])
            assert actual.dtype == expected.dtype, "\n".join([name, *program])
            error = abs(actual.astype(complex) - expected).max()
            assert error <= tolerance * max(1, abs(expected).max()), "\n".join([name, *program])
