#!/usr/bin/env python3
"""Checks that each folder of the library includes only itself and earlier ones, in the order of the manual's tables."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MANUAL = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
LAYERS: list[str] = re.findall(r"^\| `([\w/]+)/` \|", MANUAL, re.MULTILINE)
FORBIDDEN = {("plan", "lower")}  # The planner sees programs, however they were made.


def layer_of(name: str, is_public: bool) -> str | None:
    """The public headers of a folder that has several layers come before all of those."""
    if name == "lacuna.hpp":  # The umbrella header has everything below interop.
        return LAYERS[LAYERS.index("interop") - 1]
    top = name.split("/")[0]
    return next((layer for layer in LAYERS if name.startswith(layer + "/") or (is_public and layer.startswith(top + "/"))), None)


def problems_in(base: Path, is_public: bool) -> Iterator[str]:
    for path in sorted(base.glob("*/**/*.[ch][pu]*")):
        own = layer_of(path.relative_to(base).as_posix(), is_public)
        if own is None:
            yield f"{path}: its folder isn't in the table of docs/architecture.md"
            continue
        for prefix, included in re.findall(
            r'^#include (?:"|<(?=lacuna/))(lacuna/)?([^">]+)', path.read_text(encoding="utf-8"), re.MULTILINE
        ):
            other = layer_of(included, bool(prefix))
            if other not in LAYERS[: LAYERS.index(own) + 1] or (own, other) in FORBIDDEN:
                yield f"{path}: {own} may not include {included}"


def main() -> int:
    problems = [*problems_in(ROOT / "include/lacuna", True), *problems_in(ROOT / "lib", False)]
    print("\n".join(problems) or f"{len(LAYERS)} layers include one way.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
