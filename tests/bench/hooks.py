#!/usr/bin/env python3
"""Times `git commit` with and without the hooks, with empty ledgers and with full ones.

usage: hooks.py BINARY [REPOSITORY]

Without a repository it makes a small one. A given one is cloned, and left as it is. Its own last commits are made again
first, each as a person's, on its parent and at its date, so that the hooks have real recent work to look through.
"""

import hashlib
import itertools
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import measure, output

AGENT = "--author=Claude <noreply@anthropic.com>"
COUNTER = itertools.count()
OWN_COMMITS = 50


def fill_ledger(git_dir: str, ref: str, count: int, events: Callable[[str], list[dict[str, object]]]) -> None:
    commands = [f"commit {ref}", "committer A <a@example.com> 0 +0000", "data 0", "M 100644 inline version", "data 2", "1"]
    for number in range(count):
        key = hashlib.sha256(str(number).encode()).hexdigest()[:12]
        for event in events(key):
            text = json.dumps(event)
            digest = hashlib.sha256(text.encode()).hexdigest()[:16]
            path = f"events/{event['type']}/{key[:2]}/{key}-{digest}.json"
            commands += [f"M 100644 inline {path}", f"data {len(text)}", text]
    output(["git", "--git-dir", git_dir, "fast-import", "--quiet", "--force"], stdin="\n".join(commands) + "\n")


def sightings(key: str) -> list[dict[str, object]]:
    shares = {"written_by_people": [int(key, 16)], "deleted_by_people": [], "rest": "agent"}
    hands = {"agent": "Claude Code", "files": {f"src/{key}/{name}.py": shares for name in "abc"}}
    return [
        {"type": "attribution", "fingerprint": key, "commit": key.ljust(40, "0"), "agent": "Claude Code"},
        {"type": "handiwork", "fingerprint": key, "sequence": 1, "first_id": None, "hands": hands},
    ]


def edit(path: str) -> None:
    Path(path).write_text(f"def total(items):\n    return sum(items) + {next(COUNTER)}\n")
    output(["git", "add", path])


def ordinary() -> None:
    edit("mine.py")


def correction() -> None:
    edit("theirs.py")
    output(["git", "-c", "core.hooksPath=/dev/null", "commit", "-qm", "Draft", AGENT])
    edit("theirs.py")


def compare(label: str) -> None:
    for prepare in (ordinary, correction):
        plain: list[float] = []
        hooked: list[float] = []
        for _ in range(41):
            plain.append(measure(["git", "-c", "core.hooksPath=/dev/null", "commit", "-qm", "Edit"], 1, prepare).seconds)
            hooked.append(measure(["git", "commit", "-qm", "Edit"], 1, prepare).seconds)
        without, with_hooks = statistics.median(plain), statistics.median(hooked)
        print(f"{label}, {prepare.__name__}: {without * 1e3:.1f} ms, {with_hooks * 1e3:.1f} ms ({with_hooks / without:.1f}x)")


def own_commits() -> None:
    times: list[tuple[float, float]] = []
    log = output(["git", "log", "--first-parent", "--min-parents=1", f"-{OWN_COMMITS}", "--format=%H %ct"])
    for line in log.splitlines():
        commit, time = line.split()
        date = f"{time} +0000"
        os.environ.update(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)

        def prepare() -> None:
            output(["git", "update-ref", "HEAD", f"{commit}^"])
            output(["git", "read-tree", "--reset", "-u", commit])

        make = ["commit", "--allow-empty", "-qm", "Edit"]
        plain = measure(["git", "-c", "core.hooksPath=/dev/null", *make], 3, prepare)
        times.append((plain.seconds, measure(["git", *make], 1, prepare).seconds))
    del os.environ["GIT_AUTHOR_DATE"], os.environ["GIT_COMMITTER_DATE"]
    without, with_hooks = (statistics.median(column) for column in zip(*times))
    within, slowest = sum(hooked <= 3 * plain for plain, hooked in times), max(hooked for _, hooked in times)
    print(
        f"its own commits: {without * 1e3:.1f} ms, {with_hooks * 1e3:.1f} ms ({with_hooks / without:.1f}x);"
        f" {within} of {len(times)} within 3x; slowest {slowest * 1e3:.0f} ms"
    )


def main(binary: str, repository: str | None = None) -> None:
    binary, path = os.path.abspath(binary), os.environ["PATH"]
    with tempfile.TemporaryDirectory() as folder:
        output(["git", "clone", "-q", "--shared", repository, folder] if repository else ["git", "init", "-q", folder])
        os.chdir(folder)
        # An agent's variables would make the hooks skip their work.
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder)
        for key, value in (("user.name", "A"), ("user.email", "a@example.com"), ("gc.auto", "0")):
            output(["git", "config", key, value])
        output([binary, "hooks", "install"])
        if repository:
            own_commits()
        compare("empty ledger")
        fill_ledger(".git", "refs/improve/log", 100_000, lambda key: [{"type": "correction", "id": key}])
        compare("100,000 events")
        # The tool makes its private repository only once it has something to withhold.
        if not Path(".git/improve/private").exists():
            output(["git", "init", "-q", "--bare", ".git/improve/private"])
        fill_ledger(".git/improve/private", "refs/improve/local/log", 2_000, sightings)
        compare("and 2,000 commits seen")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
