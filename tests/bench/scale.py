#!/usr/bin/env python3
"""Shows how time and memory grow at ten times the commits, events, rules, comments, and instruction files to repair.

usage: scale.py BINARY FOLDER [history|ledger|rules|comments|instructions]...

The repositories are generated in FOLDER, and used again if they are there. Exits 1 if anything grows more than
twelvefold or takes 1 GB.
"""

import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import generate
from timing import Measurement, measure, output

MAX_GROWTH = 12
MAX_MEGABYTES = 1000
ROUNDS = 3

# For each command, on the small repository and the large one.
Results = dict[str, list[Measurement]]


def apart(work: Callable[[], None], failure: str) -> None:
    """In a process of its own: a command's peak memory is never reported as less than that of what started it."""
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    if worker.exitcode:
        sys.exit(failure)


def kept(clone: Path, make: Callable[[Path], None]) -> str:
    if not clone.exists():
        draft = Path(tempfile.mkdtemp(dir=clone.parent))
        apart(lambda: make(draft), f"cannot generate {clone}")
        draft.rename(clone)
    return str(clone)


def in_turns(binary: str, clones: list[str], command: str, is_cold: bool = False) -> list[Measurement]:
    """One for each clone. They take turns, since a shared machine's speed drifts."""

    def once(clone: str) -> Measurement:
        if is_cold:
            shutil.rmtree(Path(clone, "improve", "cache"), ignore_errors=True)
        return measure([binary, "-C", clone, "--quiet", *command.split()], runs=1)

    rounds = [[once(clone) for clone in clones] for _ in range(ROUNDS)]
    return [
        Measurement(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
        for runs in zip(*rounds)
    ]


def grow(binary: str, sources: list[str], commands: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        clones = [str(Path(folder, Path(source).name)) for source in sources]
        for source, clone in zip(sources, clones):
            output(["git", "clone", "-q", "--mirror", "--shared", source, clone])
        results = {"cold agenda": in_turns(binary, clones, "agenda", is_cold=True)}
        results["warm agenda"] = in_turns(binary, clones, "agenda")
        for clone in clones if commands else []:
            output([binary, "-C", clone, "note", "Keep tests short"])
        results |= {command: in_turns(binary, clones, command) for command in commands}
        return compare(results)


def history(binary: str, folder: Path) -> bool:
    sources = [kept(folder / f"h{size}", lambda clone: generate.history(clone, size)) for size in (20_000, 200_000)]
    return grow(binary, sources, [])


def ledger(binary: str, folder: Path) -> bool:
    def events(clone: Path, number: int) -> None:
        generate.ledger(binary, clone, number)

    return grow_with(binary, folder, events, 10_000, ["log", "capture --dry-run", "sync --dry-run"])


def grow_with(binary: str, folder: Path, add: Callable[[Path, int], None], size: int, commands: list[str]) -> bool:
    """Adds `size` of something to one short history, and ten times as many to another."""

    def make(clone: Path, number: int) -> None:
        generate.history(clone, 2_000)
        add(clone, number)

    sizes = (size, 10 * size)
    sources = [kept(folder / f"{add.__name__}{number}", lambda clone: make(clone, number)) for number in sizes]
    return grow(binary, sources, commands)


def rules(binary: str, folder: Path) -> bool:
    return grow_with(binary, folder, generate.rules, 10, ["rules list", "review", "check HEAD~20"])


def comments(binary: str, folder: Path) -> bool:
    def captured_comments(clone: Path, number: int) -> None:
        output([binary, "-C", str(clone), "capture", "--comments", "-"], generate.comments(number))

    return grow_with(binary, folder, captured_comments, 2_000, ["distill --dry-run"])


def instructions(binary: str, folder: Path) -> bool:
    return grow_with(binary, folder, generate.instructions, 30, ["revise", "rules audit --no-model --dry-run"])


def compare(results: Results) -> bool:
    passes = True
    for name, (a, b) in results.items():
        time, memory = b.seconds / a.seconds, b.megabytes / a.megabytes
        print(
            f"{name}: {a.seconds:.3f} s to {b.seconds:.3f} s ({time:.1f}x);"
            f" {a.megabytes} MB to {b.megabytes} MB ({memory:.1f}x)"
        )
        passes &= max(time, memory) <= MAX_GROWTH and b.megabytes < MAX_MEGABYTES
    return passes


KINDS = {kind.__name__: kind for kind in (history, ledger, rules, comments, instructions)}


def main(binary: str, folder: str, *kinds: str) -> None:
    place = Path(folder).resolve()
    place.mkdir(parents=True, exist_ok=True)
    passes = True
    for kind in kinds or KINDS:
        print(f"Ten times the {kind}", flush=True)
        passes &= KINDS[kind](os.path.abspath(binary), place)
    sys.exit(not passes)


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(KINDS):
        sys.exit(__doc__)
    main(*sys.argv[1:])
