#!/usr/bin/env python3
"""Broken references in instruction files, at HEAD and at ten earlier commits, beside ctxlint and agnix.

usage: references.py BINARY CLONE...

Prints one row for each distinct finding: tool, repository, the commit it was first seen at, file, line, what it names,
and at how many of the commits it was reported. The commits are evenly spaced over the first-parent history since the
first instruction file. ctxlint and agnix are run if they are on PATH.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import output

EARLIER_COMMITS = 10
INSTRUCTIONS = ["*AGENTS.md", "*CLAUDE.md", "*GEMINI.md", "*SKILL.md", "*.cursorrules", "*copilot-instructions.md"]
# The checks of each tool that say that something named is missing.
CTXLINT_CHECKS = "paths,commands"
AGNIX_RULES = {"REF-001", "REF-002", "CC-MEM-001", "CC-MEM-004"}

Found = tuple[str, int, str]


def commits(clone: Path) -> list[str]:
    git = ["git", "-C", str(clone), "rev-list", "--first-parent", "HEAD"]
    line, touching = output(git).split(), output([*git, "--", *INSTRUCTIONS]).split()
    span = line.index(touching[-1]) if touching else len(line) - 1
    return [line[span * step // EARLIER_COMMITS] for step in range(EARLIER_COMMITS, -1, -1)]


def check_out(folder: Path, commit: str) -> None:
    """A clone may lack its largest files. They are there as empty ones, so that no tool misses them."""
    git = ["git", "-C", str(folder)]
    output([*git, "update-ref", "--no-deref", "HEAD", commit])
    output([*git, "read-tree", commit])
    output([*git, "clean", "-ffdqx"])
    subprocess.run([*git, "checkout-index", "--all", "--force"], stderr=subprocess.DEVNULL, check=False)
    for path in filter(None, output([*git, "ls-files", "-z", "--deleted"]).split("\0")):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def printed(command: list[str], folder: Path) -> dict:
    """Linters exit with 1 when they find something."""
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout)


def ours(binary: str, folder: Path) -> Iterator[Found]:
    for item in printed([binary, "agenda", "--json", "--class", "broken-reference"], folder)["items"]:
        yield item["path"], item["line"], item["subject"]["text"]


def ctxlint(binary: str, folder: Path) -> Iterator[Found]:
    for file in printed([binary, "--format", "json", "--depth", "9", "--checks", CTXLINT_CHECKS], folder)["files"]:
        for issue in file["issues"]:
            yield file["path"], issue["line"], issue["message"]


def agnix(binary: str, folder: Path) -> Iterator[Found]:
    for one in printed([binary, "--format", "json"], folder)["diagnostics"]:
        if one["rule"] in AGNIX_RULES:
            yield one["file"], one["line"], re.sub(re.escape(f"{folder}/"), "", one["message"])


def main(binary: str, *clones: str) -> None:
    tools: list[tuple[Callable[[str, Path], Iterator[Found]], str | None]] = [
        (ours, str(Path(binary).resolve())),
        (ctxlint, shutil.which("ctxlint")),
        (agnix, shutil.which("agnix")),
    ]
    for clone in map(Path, clones):
        seen: dict[tuple[str, str, str], list[tuple[str, int]]] = {}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, clone.name)
            output(["git", "clone", "--quiet", "--shared", "--no-checkout", str(clone), str(folder)])
            # With nobody counted as an agent, no time goes into mining corrections.
            output(["git", "-C", str(folder), "config", "improve.human", "*"])
            for commit in commits(clone):
                check_out(folder, commit)
                for tool, program in tools:
                    found = {(path, what): line for path, line, what in tool(program, folder)} if program else {}
                    for (path, what), line in found.items():
                        seen.setdefault((tool.__name__, path, what), []).append((commit[:10], line))
        for (name, path, what), times in sorted(seen.items()):
            print(name, clone.name, times[0][0], path, times[0][1], what, len(times), sep="\t", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
