#!/usr/bin/env python3
"""Draws the manual's charts, and rewrites the tables of docs/performance.md, from docs/figures.csv and peers.csv."""

import csv
import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent.parent / "docs"

# The case's first word, its label, and the baselines, of which the fastest counts.
FAMILIES = [
    ("system", "solve(A, b), whole job", "hypre amgx cudss"),
    ("app", "solve(A, b), applications", "hypre cudss"),
    ("direct", "Factor and solve, against cuDSS", "cudss"),
    ("eigsh-largest", "Largest eigenvalues, against CuPy", "cupy"),
    ("spmv", "A*x", "vendor-best"),
    ("spmv-system", "A*x, real systems", "vendor-csr"),
    ("spmv-real", "A*x, small real matrices", "vendor-best"),
    ("spmv-t", "transpose(A)*x", "vendor-csr"),
    ("fused", "b - hadamard(d, A*x)", "vendor-csr"),
    ("spmm", "A*B, row-major", "vendor-best"),
    ("spmm-col", "A*B, column-major", "vendor-best"),
    ("spmm-t", "transpose(A*B) + C", "vendor-best"),
    ("sddmm", "hadamard(A, U*transpose(V))", "vendor-best"),
    ("blocks", "solve(blockdiag(Ls), r)", "vendor-best"),
    ("batch-again", "Sparse batches, against cuDSS", "best-peer"),
    ("spgemm", "A*A, first time", "vendor-best"),
    ("spgemm-again", "A*A, new values", "vendor-best"),
    ("add", "2*A + 3*B", "vendor-best"),
    ("plus-dense", "A + D", "vendor-best"),
    ("transpose", "transpose(A), first time", "vendor-best"),
    ("slice", "A(rows, cols), against CuPy", "cupy"),
    ("cg", "One iteration of CG", "vendor-best"),
    ("train-product", "Training A*B, against PyTorch", "best-peer"),
    ("train-attention", "Attention, against PyTorch", "best-peer"),
]

Times = dict[str, dict[str, float]]


def read_times() -> Times:
    times: Times = {}
    for name in ("figures.csv", "peers.csv"):
        with open(DOCS / name, newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                times.setdefault(row["case"], {})[row["contender"]] = float(row["us"])
    return times


def cases_of(times: Times, families: list[str]) -> Times:
    return {case: row for family in families for case, row in times.items() if case.split("/")[0] == family and "lacuna" in row}


def picture(title: str, height: int, parts: list[str]) -> str:
    frame = f'width="800" height="{height}" font-family="sans-serif" font-size="12"'
    heading = ['<rect width="100%" height="100%" fill="white"/>', f'<text x="12" y="22" font-weight="bold">{title}</text>']
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>\n' + "\n".join(heading + parts) + "\n</svg>\n"


def chart(times: Times) -> str:
    """One dot for each case, on a logarithmic axis of the baseline's time over Lacuna's."""
    line_height, top = 24, 44
    bottom = top + line_height * len(FAMILIES)

    def place(ratio: float) -> str:
        return f"{300 + 76 * math.log2(ratio):.1f}"

    parts = []
    for tick in (0.5, 1, 2, 4, 8, 16, 32, 64):
        colour = "#444" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{place(tick)} {top - 8}V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{place(tick)}" y="{bottom + 18}" text-anchor="middle">{tick}×</text>')
    for number, (family, label, baselines) in enumerate(FAMILIES):
        y = top + line_height * number + 8
        parts.append(f'<text x="205" y="{y + 4}" text-anchor="end">{label}</text>')
        for case, row in cases_of(times, [family]).items():
            ratio = min(row[name] for name in baselines.split() if name in row) / row["lacuna"]
            colour = "#1f6fb2" if ratio >= 1 else "#d9730d"
            dot = f'cx="{place(ratio)}" cy="{y}" r="5" fill="{colour}" fill-opacity="0.6"'
            parts.append(f"<circle {dot}><title>{case}: {ratio:.2f}</title></circle>")
    return picture("Speed-up on an H100; each dot is one input", bottom + 30, parts)


def solution_chart(times: Times) -> str:
    """For each system, a bar for Lacuna and one for the fastest peer, which has the full width."""
    names = {"hypre": "hypre", "amgx": "AmgX", "cudss": "cuDSS"}
    left, width, top, pitch = 110, 540, 40, 38
    systems = cases_of(times, ["app", "system"])
    parts = []
    for number, (case, row) in enumerate(systems.items()):
        y = top + pitch * number
        peer = min((name for name in names if name in row), key=row.__getitem__)
        parts.append(f'<text x="{left - 8}" y="{y + 18}" text-anchor="end">{case.split("/")[1]}</text>')
        for down, time, label, colour in ((0, row["lacuna"], "Lacuna", "#1f6fb2"), (15, row[peer], names[peer], "#b5b5b5")):
            length = width * time / max(row["lacuna"], row[peer])
            parts.append(f'<rect x="{left}" y="{y + down}" width="{length:.1f}" height="13" fill="{colour}"/>')
            parts.append(f'<text x="{left + length + 6:.1f}" y="{y + down + 11}">{label}, {time / 1000:.0f} ms</text>')
    return picture(
        "Time to solution on an H100, set-up included; each system has its own scale", top + pitch * len(systems), parts
    )


def table(cases: Times, unit: float) -> str:
    contenders = list(dict.fromkeys(name for row in cases.values() for name in row))

    def cell(row: dict[str, float], name: str) -> str:
        if name not in row:
            return ""
        time = f"{row[name] / unit:.{1 if row[name] < 100 * unit else 0}f}"
        return time if name == "lacuna" else f"{time} ({row[name] / row['lacuna']:.2f})"

    lines = [["Case" if unit == 1 else "Case, in ms", *contenders], ["---"] + ["---:"] * len(contenders)]
    lines += [[case] + [cell(row, name) for name in contenders] for case, row in cases.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    times = read_times()
    (DOCS / "speedups.svg").write_text(chart(times), encoding="utf-8")
    (DOCS / "time-to-solution.svg").write_text(solution_chart(times), encoding="utf-8")
    page = DOCS / "performance.md"
    text = re.sub(
        r"(<!-- cases( in ms)?: (.*) -->\n)(\|.*\n)*",
        lambda found: found[1] + table(cases_of(times, found[3].split()), 1000 if found[2] else 1),
        page.read_text(encoding="utf-8"),
    )
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
