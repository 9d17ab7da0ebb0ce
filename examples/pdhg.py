"""The cheapest way to send a unit of flow across a grid, by the primal-dual hybrid gradient method."""

import lacuna as la
import numpy as np
from scipy import sparse

# Each column of A is an edge that leads right or down, and each row is a node.
side = 8
line = sparse.eye(side, side - 1) - sparse.eye(side, side - 1, k=-1)
A = la.SparseMatrix(sparse.hstack([sparse.kron(sparse.eye(side), line), sparse.kron(line, sparse.eye(side))]))
c = la.Array(np.ones(A.shape[1]))
b = la.Array([1] + [0] * (side * side - 2) + [-1])

t = 0.3
x: la.DenseExpression
x, y = la.Array(np.zeros(A.shape[1])), la.Array(np.zeros(A.shape[0]))


def step() -> object:
    global x, y
    z = la.clip(x - t * (c - A.T @ y), 0, 1)
    y += t * (b - A @ (2 * z - x))
    x = z
    return (la.norm(b - A @ x) < 1e-6) & (abs(c @ x - b @ y) < 1e-6)


done = la.iterate(step, max_iterations=50_000)
print(f"The flow costs {c @ x:.4f}, after {done.iterations} steps.")
