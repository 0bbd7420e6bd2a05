#!/usr/bin/env python3
"""Times every command that reads history against `git log -p --no-merges`, and prints the worst ratios first.

The baseline covers HEAD and the pull request heads, for source files alone. Each command is timed with and without ten
rules, and in three states: cold, with no cache; warm, when it has just been run; and after a fetch, with a cache from
before the last ten commits and pull requests arrived. Each clone is copied, and left as it is. No command's
peak of memory is reported as less than this script's own.
"""

import argparse
import json
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import generate
from timing import EXTENSIONS, Measurement, measure, output

REFS = ["HEAD", "--glob=refs/pull/*/head"]
STATES = ["cold", "warm", "fetched"]
FETCHED_CHANGES = 10
# Commands that stage or record run dry, so that each can be repeated.
COMMANDS = [
    "agenda",
    "agenda --all",
    "agenda --json",
    "agenda --format md",
    "agenda --format html",
    "show {finding}",
    "show {finding} --json",
    "show '#{pull}'",
    "corrections",
    "corrections --json",
    "corrections --rework --pr {pull}",
    "corrections --all --pr {pull}",
    "triage {finding} --status deferred --dry-run",
    "propose {finding} --dry-run",
    "revise --dry-run",
    "review",
    "review --json",
    "rules list",
    "rules list --json",
    "rules test",
    "rules audit --no-model --dry-run",
    "distill --dry-run",
    "capture --dry-run",
    "check HEAD~1",
]
REGEXES = [r"\bTODO\b", r"\bsleep\(", r"\b(print|println!|console\.log)\(", r"https?://localhost"]
CONSTRUCTS = ["sleep", "swallowed-error", "commented-out-code"]
PATTERNS = ["$A.clone()", "$A.get($B)", "$A.toString()"]
LANGUAGES = {"py": "python", "ts": "typescript", "js": "javascript", "go": "go", "rs": "rust", "cs": "csharp"}


@dataclass
class Row:
    repository: str
    command: str
    rules: int
    state: str
    measured: Measurement
    baseline: float

    @property
    def ratio(self) -> float:
        return self.measured.seconds / self.baseline


class Clone:
    def __init__(self, binary: str, source: str, folder: Path) -> None:
        self.binary = binary
        self.path = folder / "clone"
        self.cache = self.path / "improve" / "cache"
        self.earlier_cache = folder / "earlier-cache"
        output(["git", "clone", "-q", "--mirror", "--shared", source, str(self.path)])

    def git(self, *arguments: str, stdin: str | None = None) -> str:
        return output(["git", "-C", str(self.path), *arguments], stdin)

    def command(self, line: str) -> list[str]:
        return [self.binary, "-C", str(self.path), "--quiet", *shlex.split(line)]

    def baseline_command(self) -> list[str]:
        """It leaves out the files of which the clone lacks a version, since git would stop at the first."""
        objects = self.git("rev-list", "--objects", "--missing=print", "--quiet", *REFS)
        missing = {line[1:] for line in objects.splitlines()}
        paths = {f"*.{extension}" for extension in EXTENSIONS}
        if missing:
            raw = self.git("-c", "core.quotePath=false", "log", "--format=", "--raw", "--no-abbrev", "--no-renames", *REFS)
            for summary, path in (line.split("\t") for line in raw.splitlines() if line):
                if missing.intersection(summary.split()) and path.rpartition(".")[2] in EXTENSIONS:
                    paths.add(f":(exclude,literal){path}")
        return ["git", "-C", str(self.path), "log", "-p", "--no-merges", "--full-history", *REFS, "--", *sorted(paths)]

    def add_rules(self) -> None:
        """Commits ten rules on top of HEAD. The patterns are for the repository's commonest language."""
        extensions = Counter(path.rpartition(".")[2] for path in self.git("ls-tree", "-r", "--name-only", "HEAD").split("\n"))
        language = LANGUAGES[max(LANGUAGES, key=lambda extension: extensions[extension])]
        checks: list[dict[str, str]] = [{"regex": regex} for regex in REGEXES]
        checks += [{"construct": construct} for construct in CONSTRUCTS]
        checks += [{"pattern": pattern, "language": language} for pattern in PATTERNS]
        generate.commit_rules(self.path, checks)

    def placeholders(self) -> dict[str, str]:
        """The first finding on the agenda, and the pull request of the latest correction, where there are any."""
        found: dict[str, str] = {}
        findings = json.loads(output(self.command("agenda --json")))["items"]
        if findings:
            found["finding"] = min(findings, key=lambda finding: finding["priority"])["id"]
        pulls = [edit["pr"] for edit in json.loads(output(self.command("corrections --json")))["corrections"] if edit["pr"]]
        if pulls:
            found["pull"] = str(pulls[0])
        return found

    def fill_earlier_cache(self, lines: list[str]) -> None:
        """Runs the commands with the latest commits and pull request heads taken away, and keeps their cache."""
        head = self.git("rev-parse", "HEAD")
        format_ = "--format=%(refname) %(objectname)"
        heads = self.git("for-each-ref", "--sort=-v:refname", f"--count={FETCHED_CHANGES}", format_, "refs/pull/*/head")
        earlier = self.git("rev-parse", f"HEAD~{FETCHED_CHANGES}")
        has_rules = bool(self.git("ls-tree", "HEAD", ".improve"))
        self.git("update-ref", "HEAD", earlier)
        if has_rules:
            self.add_rules()
        self.git("update-ref", "--stdin", stdin="".join(f"delete {line}\n" for line in heads.splitlines()))
        self.empty_cache()
        for line in lines:
            # A finding or a pull request may not exist yet, so the command may refuse.
            subprocess.run(self.command(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        shutil.rmtree(self.earlier_cache, ignore_errors=True)
        self.cache.rename(self.earlier_cache)
        self.git("update-ref", "--stdin", stdin="".join(f"create {line}\n" for line in heads.splitlines()))
        self.git("update-ref", "HEAD", head)

    def empty_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def restore_earlier_cache(self) -> None:
        self.empty_cache()
        shutil.copytree(self.earlier_cache, self.cache)

    def time(self, line: str, state: str, rounds: int) -> Measurement:
        command = self.command(line)
        if state == "warm":
            measure(command, runs=1)
            return measure(command, runs=3 * rounds)
        return measure(command, rounds, before=self.empty_cache if state == "cold" else self.restore_earlier_cache)


def time_clone(name: str, clone: Clone, options: argparse.Namespace) -> list[Row]:
    baseline_command = clone.baseline_command()
    baselines: list[float] = []
    timings: list[tuple[str, int, str, Measurement]] = []
    for rules in sorted(options.rules):
        if rules:
            clone.add_rules()
        placeholders = clone.placeholders()
        lines: dict[str, str] = {}
        for command in COMMANDS:
            if re.search(options.commands, command) and set(re.findall(r"{(\w+)}", command)) <= set(placeholders):
                lines[command] = command.format(**placeholders)
        # The baseline is timed beside each set of commands, since a shared machine's speed drifts.
        baselines.append(measure(baseline_command, options.rounds).seconds)
        for state in options.states:
            chosen = {key: line for key, line in lines.items() if state == "warm" or re.search(options.slow, key)}
            if state == "fetched":
                clone.fill_earlier_cache(list(chosen.values()))
            for command, line in chosen.items():
                timings.append((command, rules, state, clone.time(line, state, options.rounds)))
    return [Row(name, *timing, statistics.median(baselines)) for timing in timings]


def report(rows: list[Row], most: int) -> None:
    for state in STATES:
        of_state = sorted((row for row in rows if row.state == state), key=lambda row: -row.ratio)
        if not of_state:
            continue
        print(f"\n{state}: the median of {len(of_state)} ratios is {statistics.median(row.ratio for row in of_state):.1%}")
        for row in of_state[:most]:
            times = f"{row.measured.seconds:7.3f} s of {row.baseline:6.2f} s {row.measured.megabytes:5} MB"
            print(f"{row.ratio:7.1%} {times}  {row.repository}, {row.rules} rules: {row.command}")
    largest = max(rows, key=lambda row: row.measured.megabytes)
    print(f"\nThe peak of memory is {largest.measured.megabytes} MB, in {largest.repository}: {largest.command}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("clones", nargs="+")
    parser.add_argument("--commands", default="", metavar="REGEX", help="time only the commands that match")
    parser.add_argument("--slow", default="", metavar="REGEX", help="cold and after a fetch, time only those that match")
    parser.add_argument("--states", nargs="+", choices=STATES, default=STATES)
    parser.add_argument("--rules", nargs="+", type=int, choices=[0, 10], default=[0, 10])
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many runs")
    parser.add_argument("--rows", type=int, default=25, help="how many of the worst to print for each state")
    options = parser.parse_args()
    rows: list[Row] = []
    for source in options.clones:
        with tempfile.TemporaryDirectory() as folder:
            rows += time_clone(Path(source).stem, Clone(options.binary, source, Path(folder)), options)
    report(rows, options.rows)


if __name__ == "__main__":
    main()
