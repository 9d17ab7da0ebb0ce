#!/usr/bin/env python3
"""Checks that each C++ or Python snippet of the manual is part of a tested example, and that its links lead somewhere."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def squeezed(code: str) -> str:
    return re.sub(r"\s+", " ", code).strip()


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def problems_of(page: Path, examples: list[str]) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    for snippet in re.findall(r"```(?:cpp|python)\n(.*?)```", text, re.DOTALL):
        if not any(squeezed(snippet) in example for example in examples):
            yield f"no example has the snippet that starts with: {snippet.splitlines()[0]}"
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {path}#{anchor} leads nowhere"


def main() -> int:
    sources = [*(ROOT / "examples").glob("*.*"), ROOT / "lib/solve/krylov/cg.cpp"]
    examples = [squeezed(path.read_text(encoding="utf-8")) for path in sources]
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    problems = [f"{page.name}: {problem}" for page in pages for problem in problems_of(page, examples)]
    print("\n".join(problems) or f"{len(pages)} pages are in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
