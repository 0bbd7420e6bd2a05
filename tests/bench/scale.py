#!/usr/bin/env python3
"""Shows how time and memory grow from 20,000 to 200,000 commits, and from 10,000 to 100,000 events.

usage: scale.py BINARY FOLDER [history|ledger]

The repositories are generated in FOLDER, and used again if they are there. Exits 1 if anything grows more than
twelvefold, or takes 1 GB.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import generate
from new_commit import Clone
from timing import Measurement, measure, output

MAX_GROWTH = 12
MAX_MEGABYTES = 1000

Results = dict[str, Measurement]


def kept(clone: Path, make: Callable[[Path], None]) -> str:
    if not clone.exists():
        draft = Path(tempfile.mkdtemp(dir=clone.parent))
        # A command's peak memory is never reported as less than that of the process that started it.
        maker = multiprocessing.get_context("fork").Process(target=make, args=[draft])
        maker.start()
        maker.join()
        if maker.exitcode:
            sys.exit(f"cannot generate {clone}")
        draft.rename(clone)
    return str(clone)


def cold_and_warm(binary: str, clone: str, runs: int) -> Results:
    agenda = [binary, "-C", clone, "agenda"]
    cold = measure(agenda, runs, before=lambda: shutil.rmtree(Path(clone, "improve"), ignore_errors=True))
    return {"cold agenda": cold, "warm agenda": measure(agenda, runs=5)}


def history(binary: str, folder: Path, commits: int) -> Results:
    source = kept(folder / f"h{commits}", lambda clone: generate.history(clone, commits))
    with tempfile.TemporaryDirectory() as clone:
        output(["git", "clone", "-q", "--mirror", "--shared", source, clone])
        results = cold_and_warm(binary, clone, runs=3 if commits < 100_000 else 2)
        print(f"{commits:,} commits\n{Clone(binary, clone).report(slow_runs=1)}", flush=True)
        return results


def ledger(binary: str, folder: Path, events: int) -> Results:
    def make(clone: Path) -> None:
        generate.history(clone, 2_000)
        generate.ledger(binary, clone, events)

    source = kept(folder / f"l{events}", make)
    with tempfile.TemporaryDirectory() as clone:
        output(["git", "clone", "-q", "--mirror", "--shared", source, clone])
        results = cold_and_warm(binary, clone, runs=3)
        output([binary, "-C", clone, "note", "Keep tests short"])
        for command in ("log", "capture --dry-run", "sync --dry-run"):
            results[command] = measure([binary, "-C", clone, *command.split()], runs=3 if events < 100_000 else 1)
        print(f"{events:,} events\n{Clone(binary, clone).report(slow_runs=1)}", flush=True)
        return results


def compare(small: Results, large: Results) -> bool:
    passes = True
    for name, (a, b) in zip(small, zip(small.values(), large.values())):
        time, memory = b.seconds / a.seconds, b.megabytes / a.megabytes
        print(
            f"{name}: {a.seconds:.3f} s to {b.seconds:.3f} s ({time:.1f}x);"
            f" {a.megabytes} MB to {b.megabytes} MB ({memory:.1f}x)"
        )
        passes &= max(time, memory) <= MAX_GROWTH and b.megabytes < MAX_MEGABYTES
    return passes


def main(binary: str, folder: str, only: str | None = None) -> None:
    binary, place = os.path.abspath(binary), Path(folder).resolve()
    place.mkdir(parents=True, exist_ok=True)
    benchmarks = [(run, size) for run, size in ((history, 20_000), (ledger, 10_000)) if only in (None, run.__name__)]
    sys.exit(not all([compare(run(binary, place, size), run(binary, place, 10 * size)) for run, size in benchmarks]))


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["history"], ["ledger"]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
