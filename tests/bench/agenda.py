#!/usr/bin/env python3
"""Times a cold and a warm agenda against `git log -p` over the same refs: whole, and for source files alone.

usage: agenda.py BINARY CLONE...
"""

import shutil
import statistics
import sys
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


def main(binary: str, clones: list[str]) -> None:
    for clone in clones:
        cache = Path(clone, output(["git", "-C", clone, "rev-parse", "--git-common-dir"]), "improve", "cache")
        log = ["git", "-C", clone, "log", "-p", "--no-merges", "--full-history", *REFS, "--"]
        agenda = [binary, "-C", clone, "agenda"]
        lacking = [f":(exclude,literal){path}" for path in incomplete_files(clone)]
        commands = {
            "git log -p": log + lacking,
            "source files": log + lacking + [f"*.{extension}" for extension in EXTENSIONS],
        }
        seconds: dict[str, list[float]] = {name: [] for name in [*commands, "cold", "warm"]}
        megabytes = 0
        # In turns, since a shared machine's speed drifts.
        for _ in range(ROUNDS):
            for name, command in commands.items():
                seconds[name].append(measure(command, runs=1).seconds)
            cold = measure(agenda, runs=1, before=lambda: shutil.rmtree(cache, ignore_errors=True))
            seconds["cold"].append(cold.seconds)
            seconds["warm"].append(measure(agenda, runs=3).seconds)
            megabytes = max(megabytes, cold.megabytes)
        median = {name: statistics.median(times) for name, times in seconds.items()}
        print(f"{Path(clone).name}: cold {median['cold']:.2f} s, {megabytes} MB; warm {median['warm']:.3f} s")
        for name in commands:
            cold_share, warm_share = (median[run] / median[name] for run in ("cold", "warm"))
            print(f"  {name}: {median[name]:.2f} s; cold {cold_share:.0%}, warm {warm_share:.1%}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
