"""Recovers the conductivity inside a plate, from the temperatures that a few heat sources cause."""

import lacuna as la
import numpy as np
import torch

SIDE, SOURCES = 12, 8
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)

# Each edge of the grid adds its conductivity to four entries. Every node also loses a little heat to the air.
nodes = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
first, second = np.r_[nodes[:-1].ravel(), nodes[:, :-1].ravel()], np.r_[nodes[1:].ravel(), nodes[:, 1:].ravel()]
assemble = la.Assembler((nodes.size, nodes.size), np.r_[first, second, first, second], np.r_[first, second, second, first])
heat = torch.randn(nodes.size, SOURCES)


def temperatures(conductivity: torch.Tensor) -> torch.Tensor:
    edges = (conductivity[first] + conductivity[second]) / 2
    stiffness = assemble(torch.cat([edges, edges, -edges, -edges])) + 0.5 * la.identity(nodes.size)
    return la.solve(stiffness, heat)


x, y = torch.meshgrid(torch.linspace(-1, 1, SIDE), torch.linspace(-1, 1, SIDE), indexing="ij")
truth = (1 + 2 * torch.exp(-6 * ((x - 0.3) ** 2 + y**2))).ravel()
measured = temperatures(truth)

logarithm = torch.zeros(nodes.size, requires_grad=True)
optimiser = torch.optim.LBFGS([logarithm], max_iter=200, line_search_fn="strong_wolfe")


def misfit() -> torch.Tensor:
    optimiser.zero_grad()
    loss = ((temperatures(logarithm.exp()) - measured) ** 2).sum()
    loss.backward()
    return loss


optimiser.step(misfit)
print(f"The conductivity is within {(logarithm.exp() / truth - 1).abs().max():.1%} of the true one.")
