#!/usr/bin/env python3
"""Times the agenda against `git log -p` over the same refs: whole, and for source files alone.

usage: agenda.py BINARY CLONE...

The agenda is timed cold, warm, and after one new commit: with a cache that was filled at the parent of HEAD.
Each clone is copied, and left as it is.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from timing import EXTENSIONS, measure, output

ROUNDS = 5
REFS = ["HEAD", "--glob=refs/pull/*/head"]


def incomplete_files(clone: str) -> set[str]:
    """The files of which the clone lacks a version. Git would stop at the first."""
    objects = output(["git", "-C", clone, "rev-list", "--objects", "--missing=print", "--quiet", *REFS])
    missing = {line[1:] for line in objects.splitlines()}
    raw = ["-c", "core.quotePath=false", "log", "--format=", "--raw", "--no-abbrev", "--no-renames"]
    changes = (line.split("\t") for line in output(["git", "-C", clone, *raw, *REFS]).splitlines() if line)
    return {path for summary, path in changes if missing.intersection(summary.split())}


def time_clone(binary: str, clone: str) -> None:
    cache = Path(clone, "improve", "cache")
    log = ["git", "-C", clone, "log", "-p", "--no-merges", "--full-history", *REFS, "--"]
    agenda = [binary, "-C", clone, "agenda"]
    head = output(["git", "-C", clone, "rev-parse", "HEAD"])
    lacking = [f":(exclude,literal){path}" for path in incomplete_files(clone)]
    commands = {
        "git log -p": log + lacking,
        "source files": log + lacking + [f"*.{extension}" for extension in EXTENSIONS],
    }

    def empty_cache() -> None:
        shutil.rmtree(cache, ignore_errors=True)

    def fill_cache_at_parent() -> None:
        output(["git", "-C", clone, "update-ref", "HEAD", f"{head}^"])
        measure(agenda, runs=1, before=empty_cache)
        output(["git", "-C", clone, "update-ref", "HEAD", head])

    runs = ["cold", "after a commit", "warm"]
    seconds: dict[str, list[float]] = {name: [] for name in [*commands, *runs]}
    megabytes = 0
    # In turns, since a shared machine's speed drifts.
    for _ in range(ROUNDS):
        for name, command in commands.items():
            seconds[name].append(measure(command, runs=1).seconds)
        cold = measure(agenda, runs=1, before=empty_cache)
        seconds["cold"].append(cold.seconds)
        seconds["after a commit"].append(measure(agenda, runs=1, before=fill_cache_at_parent).seconds)
        seconds["warm"].append(measure(agenda, runs=3).seconds)
        megabytes = max(megabytes, cold.megabytes)
    median = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"{Path(clone).name}: {megabytes} MB; " + ", ".join(f"{run} {median[run]:.3f} s" for run in runs))
    for name in commands:
        shares = ", ".join(f"{run} {median[run] / median[name]:.1%}" for run in runs)
        print(f"  {name}: {median[name]:.2f} s; {shares}", flush=True)


def main(binary: str, sources: list[str]) -> None:
    for source in sources:
        with tempfile.TemporaryDirectory() as folder:
            clone = str(Path(folder, Path(source).name))
            output(["git", "clone", "-q", "--mirror", "--shared", source, clone])
            time_clone(binary, clone)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
