#!/usr/bin/env python3
"""Appends the times of forward and backward passes from PyTorch to a CSV file that lacuna-bench wrote."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lacuna as la
import torch
from system_files import read_system

FEATURES = 64
TYPES = {torch.float32: ("f32", 1e-4), torch.bfloat16: ("bf16", 4e-3)}  # Each has a name and a tolerance.


def microseconds(job: Callable[[], Any], runs: int, prepare: Callable[[], None] = lambda: None) -> float:
    """The median, after a warm-up."""
    times = []
    for _ in range(runs + 1):
        prepare()
        torch.cuda.synchronize()
        start = time.perf_counter()
        job()
        torch.cuda.synchronize()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def require_close(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    if not (found.to(expected.dtype) - expected).norm() <= tolerance * expected.norm():
        raise SystemExit("a gradient is wrong")


def system(folder: str, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    offsets, columns, values, b = (torch.tensor(part, device="cuda") for part in read_system(Path(folder, f"{name}.bin")))
    return torch.sparse_csr_tensor(offsets.long(), columns.long(), values, (len(b), len(b))), b


def rmat(scale: int) -> torch.Tensor:
    """It has 16 edges for each node before repeats are merged, with shares of 0.57, 0.19, 0.19 and 0.05."""
    ends = torch.zeros(2, 16 << scale, dtype=torch.int64, device="cuda")
    for _ in range(scale):
        corner = torch.bucketize(torch.rand(16 << scale, device="cuda"), torch.tensor([0.57, 0.76, 0.95], device="cuda"))
        ends = 2 * ends + torch.stack((corner // 2, corner % 2))
    return torch.sparse_coo_tensor(ends, torch.ones_like(ends[0]).float(), (1 << scale,) * 2).coalesce().to_sparse_csr()


def product(graph: torch.Tensor, dtype: torch.dtype) -> float:
    pattern = la.SparseMatrix(graph)
    w = torch.rand(pattern.nnz, device="cuda", dtype=dtype, requires_grad=True)
    x = torch.rand(pattern.shape[1], FEATURES, device="cuda", dtype=dtype, requires_grad=True)
    incoming = torch.rand(pattern.shape[0], FEATURES, device="cuda", dtype=dtype)

    def ours() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad((pattern.with_values(w) @ x).to_torch(), (w, x), incoming)

    matrix = torch.sparse_csr_tensor(graph.crow_indices(), graph.col_indices(), w.detach().float(), graph.shape)
    by_w, by_x = ours()
    require_close(
        by_w, torch.sparse.sampled_addmm(matrix, incoming.float(), x.detach().float().T, beta=0).values(), TYPES[dtype][1]
    )
    require_close(by_x, matrix.to_sparse_coo().T @ incoming.float(), TYPES[dtype][1])
    return microseconds(ours, 9)


def attention_by_gathers(graph: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    rows, cols = graph.to_sparse_coo().indices()
    weights = ((q[rows] * k[cols]).sum(1) / FEATURES**0.5).exp()
    totals = torch.zeros(len(q), device="cuda").index_add(0, rows, weights)
    return torch.zeros_like(v).index_add(0, rows, (weights / totals[rows])[:, None] * v[cols])


def attention(graph: torch.Tensor, dtype: torch.dtype) -> float:
    pattern = la.SparseMatrix(graph)
    q, k, v, incoming = (
        torch.randn(pattern.shape[0], FEATURES, device="cuda", dtype=dtype, requires_grad=True) for _ in range(4)
    )
    incoming = incoming.detach()

    def ours() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(la.attention(pattern, q, k, v).to_torch(), (q, k, v), incoming)

    # Neither allocator returns memory by itself, so what is free afterwards shows the peak.
    torch.cuda.empty_cache()
    la.release_memory()
    free = torch.cuda.mem_get_info()[0]
    taken = microseconds(ours, 9)
    used = (free - torch.cuda.mem_get_info()[0]) / 2**30
    print(f"attention took {used:.2f} GiB beyond its operands")
    if used > 2:
        raise SystemExit("attention takes too much memory")
    wide = [matrix.detach().float().requires_grad_() for matrix in (q, k, v)]
    for found, expected in zip(
        ours(), torch.autograd.grad(attention_by_gathers(graph, *wide), wide, incoming.float()), strict=True
    ):
        require_close(found, expected, TYPES[dtype][1])
    return taken


def solve(matrix: torch.Tensor, b: torch.Tensor) -> float:
    w, b = matrix.values().clone().requires_grad_(), b.requires_grad_()
    held: dict[str, Any] = {}

    def job() -> None:
        held["x"] = la.solve(held["pattern"].with_values(w), b)
        held["gradients"] = torch.autograd.grad((held["x"] ** 2).sum(), (w, b))

    taken = microseconds(job, 3, lambda: held.update(pattern=la.SparseMatrix(matrix)))
    x, (by_w, by_b), entries = held["x"].detach(), held["gradients"], matrix.to_sparse_coo()
    require_close(entries.T @ by_b, 2 * x, 1.001e-8)
    require_close(by_w, -by_b[entries.indices()[0]] * x[entries.indices()[1]], 1e-12)
    return taken


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        print("usage: torch_cases.py FILE.csv SYSTEMS_FOLDER", file=sys.stderr)
        return 2
    path, folder = arguments
    torch.manual_seed(0)
    graphs = {"neighbours": system(folder, "neighbours")[0], "rmat": rmat(20)}
    cases: dict[str, Callable[[], float]] = {
        f"train-{job.__name__}/{name}/{TYPES[dtype][0]}": partial(job, graph, dtype)
        for job in (product, attention)
        for name, graph in graphs.items()
        for dtype in TYPES
    }
    cases |= {
        "train-solve/tetrahedra": lambda: solve(*system(folder, "tetrahedra")),
        "train-solve/neighbours": lambda: solve(*system(folder, "neighbours")),
    }
    with open(path, "a", encoding="utf-8") as file:
        for name, case in cases.items():
            taken = case()
            print(f"{name:30}  lacuna {taken:.1f}", flush=True)
            print(f"{name},lacuna,{taken:.1f}", file=file, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
