#!/usr/bin/env python3
"""Times the first agenda after one new commit of each kind, against a warm one.

usage: new_commit.py BINARY CLONE...

Each clone is copied, and left as it is. First its own last commits arrive one by one, in a copy of its main branch, its
ledger and the heads of its merged pull requests. Then made-up commits edit the source file that changed most often of
late, in a copy with every ref: as it stands, and again with rules that arrived 100 to 400 commits ago.
"""

import os
import re
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from timing import EXTENSIONS, measure, output

PERSON = "Maintainer <maintainer@example.com>"
AGENT = "Claude <noreply@anthropic.com>"
LANDS = re.compile(r"(?:^Merge pull request #|\(#(?=\d+\)$))(\d+)")
REPLAY = "a replay"
RUNS = 5
OWN_COMMITS = 100
CHECKS = ["regex: 'TODO|FIXME'", "regex: 'sleep\\('", "construct: import-in-function", "construct: comment-trailing"]


class Clone:
    def __init__(self, binary: str, folder: str) -> None:
        self.folder, self.agenda = folder, [binary, "-C", folder, "agenda"]
        recent = self.git("log", "-200", "--format=", "--name-only").splitlines()
        present = set(self.git("ls-tree", "-r", "--name-only", "HEAD").splitlines())
        sources = Counter(path for path in recent if path in present and path.split(".")[-1] in EXTENSIONS)
        self.path = sources.most_common()[0][0]
        self.time = int(self.git("log", "-1", "--format=%ct"))
        self.git("read-tree", "HEAD")

    def git(self, *arguments: str, stdin: str | None = None) -> str:
        return output(["git", "-C", self.folder, *arguments], stdin)

    def commit(self, who: str, replace_last: bool = False, merge: bool = False) -> None:
        """Adds a line to the file, or replaces the one that was added last."""
        self.time += 60
        lines = self.git("show", f"HEAD:{self.path}").splitlines()[: -1 if replace_last else None]
        lines += [f"total_{self.time} = cost({self.time});", ""]
        blob = self.git("hash-object", "-w", "--stdin", stdin="\n".join(lines))
        self.git("update-index", "--cacheinfo", f"100644,{blob},{self.path}")
        head, signature = self.git("rev-parse", "HEAD"), f"{who} {self.time} +0000"
        header = f"tree {self.git('write-tree')}\nparent {head}\n"
        people = f"author {signature}\ncommitter {signature}\n"
        write = ["hash-object", "-w", "-t", "commit", "--stdin"]
        commit = self.git(*write, stdin=f"{header}{people}\nCount the cost\n")
        if merge:
            commit = self.git(*write, stdin=f"{header}parent {commit}\n{people}\nMerge branch 'cost'\n")
        self.git("update-ref", "HEAD", commit)

    def add_rules(self) -> None:
        for number, check in enumerate(CHECKS):
            since = self.git("rev-parse", f"HEAD~{100 * (number + 1)}")
            rule = f"id: rule-{number}\ntext: Rule number {number}.\nsince: {since}\ncheck:\n  {check}\n"
            blob = self.git("hash-object", "-w", "--stdin", stdin=rule)
            self.git("update-index", "--add", "--cacheinfo", f"100644,{blob},.improve/rules/rule-{number}.yml")
        self.commit(PERSON)
        measure(self.agenda, runs=1)

    def checkpoints(self) -> set[Path]:
        return set(Path(self.folder, "improve", "cache").glob("checkpoint-*"))

    def settle(self) -> None:
        """Makes the next agenda replay history, which leaves a checkpoint at HEAD."""
        for checkpoint in self.checkpoints():
            checkpoint.unlink()

    def correct(self, is_settled: bool) -> None:
        self.commit(AGENT)
        if is_settled:
            self.settle()
        measure(self.agenda, runs=1)
        self.commit(PERSON, replace_last=True)

    def first_and_warm(self, change: Callable[[], object]) -> tuple[float, float]:
        return measure(self.agenda, 1, change).seconds, measure(self.agenda, 3).seconds

    def report(self, slow_runs: int = 3) -> dict[str, float]:
        """Prints and returns the ratio for each kind of commit. Expects a warm cache."""
        kinds = {
            "a person's commit": (lambda: self.commit(PERSON), RUNS),
            "an agent's commit": (lambda: self.commit(AGENT), RUNS),
            "a correction of a new commit": (lambda: self.correct(is_settled=False), RUNS),
            "a correction of settled work": (lambda: self.correct(is_settled=True), slow_runs),
            "a merge": (lambda: self.commit(AGENT, merge=True), RUNS),
            REPLAY: (self.settle, slow_runs),
        }
        ratios: dict[str, float] = {}
        for kind, (change, runs) in kinds.items():
            pairs = [self.first_and_warm(change) for _ in range(runs)]
            first, warm = (statistics.median(times) for times in zip(*pairs))
            ratios[kind] = first / warm
            print(f"  after {kind}: {first * 1e3:.0f} ms; warm {warm * 1e3:.0f} ms ({first / warm:.1f}x)", flush=True)
        return ratios

    def report_own_commits(self, heads: dict[str, str]) -> None:
        """Each commit arrives with the head that it lands. `heads` has their ids by name."""

        def arrive(commits: list[tuple[str, str]]) -> None:
            names = {f"refs/pull/{number}/head" for _, subject in commits for number in LANDS.findall(subject)}
            updates = [f"update {name} {heads[name]}\n" for name in names if name in heads]
            self.git("update-ref", "--stdin", stdin="".join(updates))
            self.git("update-ref", "HEAD", commits[-1][0])

        log = self.git("log", "--first-parent", "--reverse", "--format=%H %s").split("\n")
        commits = [line.partition(" ")[::2] for line in log]
        arrive(commits[:-OWN_COMMITS])
        self.git("pack-refs", "--all")
        measure(self.agenda, runs=1)
        pairs: list[tuple[float, float]] = []
        replays = 0
        for commit in commits[-OWN_COMMITS:]:
            before = self.checkpoints()
            pairs.append(self.first_and_warm(lambda: arrive([commit])))
            replays += self.checkpoints() != before
        ratios = [first / warm for first, warm in pairs]
        within = sum(ratio <= 2 for ratio in ratios)
        print(
            f"  after its own commits: median {statistics.median(ratios):.1f}x, mean {statistics.mean(ratios):.1f}x;"
            f" {within} of {len(ratios)} within 2x, at most {max(ratios):.1f}x; {replays} replays"
        )


def report_own_commits(binary: str, source: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output(["git", "clone", "-q", "--bare", "--shared", "--single-branch", "--no-tags", source, folder])
        output(["git", "-C", folder, "fetch", "-q", "origin", "refs/improve/*:refs/improve/*"])
        heads = output(["git", "-C", source, "for-each-ref", "--format=%(refname) %(objectname)", "refs/pull"])
        Clone(os.path.abspath(binary), folder).report_own_commits(dict(line.split() for line in heads.splitlines()))


def main(binary: str, clones: list[str]) -> None:
    for source in clones:
        print(Path(source).name)
        report_own_commits(binary, source)
        with tempfile.TemporaryDirectory() as folder:
            output(["git", "clone", "-q", "--mirror", "--shared", source, folder])
            clone = Clone(os.path.abspath(binary), folder)
            print(f"cold {measure(clone.agenda, runs=1).seconds:.2f} s; editing {clone.path}")
            clone.report()
            clone.add_rules()
            print(f"with {len(CHECKS)} rules")
            clone.report()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
