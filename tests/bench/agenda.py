#!/usr/bin/env python3
"""Times a cold and a warm agenda against `git log -p` over the same refs: whole, and for source files alone.

usage: agenda.py BINARY CLONE...
"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from timing import EXTENSIONS, measure, output

ROUNDS = 5


def succeeds(command: list[str]) -> bool:
    return subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode == 0


def main(binary: str, clones: list[str]) -> None:
    for clone in clones:
        cache = Path(clone, output(["git", "-C", clone, "rev-parse", "--git-common-dir"]), "improve", "cache")
        log = ["git", "-C", clone, "log", "-p", "--no-merges", "HEAD", "--glob=refs/pull/*/head", "--"]
        agenda = [binary, "-C", clone, "agenda"]
        baselines = {"git log -p": log, "source files": log + [f"*.{extension}" for extension in EXTENSIONS]}
        # A clone that lacks a blob stops git.
        commands = {name: command for name, command in baselines.items() if succeeds(command)}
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
