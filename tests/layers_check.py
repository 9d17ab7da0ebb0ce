#!/usr/bin/env python3
"""Checks that each folder of the library includes only itself and earlier ones, in the order of the manual's table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.MULTILINE)
FORBIDDEN = {("plan", "lower")}  # The planner sees programs, however they were made.


def problems_in(base: Path) -> Iterator[str]:
    for path in sorted(base.glob("*/**/*.[ch][pu]*")):
        own = path.relative_to(base).parts[0]
        if own not in LAYERS:
            yield f"{path}: its folder isn't in the table of docs/architecture.md"
            continue
        for included in re.findall(
            r'^#include (?:"|<(?=lacuna/))(?:lacuna/)?([^">]+)', path.read_text(encoding="utf-8"), re.MULTILINE
        ):
            # The umbrella header has everything below interop.
            other = "io" if included == "lacuna.hpp" else included.split("/")[0]
            if other not in LAYERS[: LAYERS.index(own) + 1] or (own, other) in FORBIDDEN:
                yield f"{path}: {own} may not include {included}"


def main() -> int:
    problems = [*problems_in(ROOT / "include/lacuna"), *problems_in(ROOT / "lib")]
    print("\n".join(problems) or f"{len(LAYERS)} layers include one way.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
