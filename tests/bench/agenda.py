#!/usr/bin/env python3
"""Times a cold and a warm agenda against `git log -p` over the same refs and source files.

usage: agenda.py BINARY CLONE...
"""

import shutil
import sys
from pathlib import Path

from timing import EXTENSIONS, measure, output


def main(binary: str, clones: list[str]) -> None:
    for clone in clones:
        cache = Path(clone, output(["git", "-C", clone, "rev-parse", "--git-common-dir"]), "improve", "cache")
        log = ["git", "-C", clone, "log", "-p", "--no-merges", "HEAD", "--glob=refs/pull/*/head", "--"]
        agenda = [binary, "-C", clone, "agenda"]
        baseline = measure(log + [f"*.{extension}" for extension in EXTENSIONS], runs=3)
        cold = measure(agenda, runs=3, before=lambda: shutil.rmtree(cache, ignore_errors=True))
        warm = measure(agenda, runs=9)
        print(
            f"{Path(clone).name}: git log -p {baseline.seconds:.2f} s;"
            f" cold {cold.seconds:.2f} s ({cold.seconds / baseline.seconds:.0%}), {cold.megabytes} MB;"
            f" warm {warm.seconds:.3f} s ({warm.seconds / baseline.seconds:.1%})"
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
