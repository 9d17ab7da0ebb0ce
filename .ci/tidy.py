#!/usr/bin/env python3
"""Runs clang-tidy through Ninja, so that a kept build folder has only those files checked whose inputs changed.

Clang can't parse this CUDA version. So the library is checked as the CPU-only build in build/tidy sees it, which covers the
portable code too, and .cu files have nvcc's warnings as errors. The rest comes from build/test.
"""

import json
import os
import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/tidy/checked"
FILES = {"test": r"^tests/|^lib/python/CMakeFiles/lacuna-python\.dir/|/cuda_host\.cpp|/cuda/", "tidy": r""}

# Clang reports libstdc++'s own use of get_temporary_buffer as deprecated.
RULE = f"""rule tidy
  command = clang-tidy-22 --quiet --config-file={shlex.quote(str(ROOT / ".clang-tidy"))} $in -- $flags -Wp,-MD,$out.d $
    -Wno-unknown-warning-option -Wno-ignored-optimization-argument -Wno-deprecated-declarations $
    -Wno-unused-command-line-argument && touch $out
  description = clang-tidy $in
  depfile = $out.d
  deps = gcc
"""


def escaped(text: object) -> str:
    return re.sub(r"([$ :])", r"$\1", str(text))


def main() -> None:
    rules = [RULE]
    for build, wanted in FILES.items():
        folder = ROOT / "build" / build
        for entry in json.loads((folder / "compile_commands.json").read_text()):
            if not entry["file"].endswith((".cpp", ".cxx")) or " -x cu " in entry["command"]:
                continue
            _compiler, *flags, _o, output, _c, source = shlex.split(entry["command"])
            name = Path(entry["directory"], output).relative_to(folder)
            if re.search(wanted, str(name)):
                rules.append(f"build {build}/{name}: tidy {escaped(source)} | {escaped(ROOT / '.clang-tidy')}")
                rules.append(f"  flags = {escaped(shlex.join(flags))}")
    WORK.mkdir(exist_ok=True)
    (WORK / "build.ninja").write_text("\n".join(rules) + "\n")
    os.execvp("ninja", ["ninja", "-C", str(WORK), "-k", "0", "-j", str(len(os.sched_getaffinity(0)))])


if __name__ == "__main__":
    main()
