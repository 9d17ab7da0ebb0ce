"""Implicit steps of diffusion on a ring, with another conductivity in each of 1000 systems."""

import lacuna as la
import numpy as np
import scipy.sparse as sp

n, count = 50, 1000
ring = sp.diags([-1.0, -1.0, 2.0, -1.0, -1.0], [1 - n, -1, 0, 1, n - 1], (n, n), format="csr")
conductivities = np.linspace(1, 2, count)
conductivities[7] = np.nan
r = np.ones((count, n))

Ks = la.SparseBlocks(ring, conductivities[:, None] * ring.data)
status = la.BlockStatus()
x = la.solve(la.blockdiag(la.identity(n) + 0.1 * Ks), r, status=status)

print(f"x has the shape {x.shape}, the first system keeps {x[0].sum():.6g} of its heat, and {status.failed_blocks()} failed.")
