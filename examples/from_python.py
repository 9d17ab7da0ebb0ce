"""Solves a plate's heat equation from SciPy's matrix, on the GPU if there is one."""

import lacuna as la
import numpy as np
import scipy.sparse as sp

line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(99, 99))
A = sp.kronsum(line, line)
b = np.ones(A.shape[0])

x = la.solve(A, b)

K = la.SparseMatrix(A)
r = la.eval(b - K @ x)
r[:] = b - 2 * K @ x

S = la.solver(K, la.cg(rtol=1e-10), la.amg())
y = S.solve(b)
print(S, S.report)

print(f"The centre is at {y.max():.2f}, and r adds up to {r.sum():.0f}")
