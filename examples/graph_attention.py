"""Trains one layer of attention in bfloat16, until each node of a ring copies the neighbour whose feature is larger."""

import lacuna as la
import scipy.sparse as sp
import torch

torch.manual_seed(0)
n, device = 200, "cpu" if "CPU" in la.device().upper() else "cuda"
A = la.SparseMatrix(sp.diags_array([1.0] * 4, offsets=[1 - n, -1, 1, n - 1], shape=(n, n)), dtype="float32")
x = torch.randn(n, 1, device=device)
larger = torch.maximum(x.roll(1), x.roll(-1))
layer = torch.nn.Linear(1, 16, device=device)
optimiser = torch.optim.Adam(layer.parameters(), lr=0.1)

for _ in range(100):
    with torch.autocast(device, torch.bfloat16):
        Q, K = layer(x).chunk(2, dim=1)
        Y = la.row_softmax(la.spones(A) * (la.Array(Q) @ K.T) / 8) @ x
    loss = (Y.to_torch() - larger).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

print(f"The {Y.dtype} layer is off by {loss.item():.3f}.")
