"""Seeded histories, ledgers, rules, comments and instruction files of any size, for the benchmarks.

A larger history is a longer run of the same mix, so its files, pull requests and corrections all grow with it.
"""

import hashlib
import json
import random
import re
import subprocess
from pathlib import Path

from timing import output

AGENT = "Claude <noreply@anthropic.com>"
WORDS = "account amount basket charge client coupon invoice ledger member order payout price refund report stock".split()
HABITS = ["print({a})", "time.sleep(2)", "{a} = getattr({b}, 'total', None)", "# Now update the {a}"]
HELPERS = [f"format_{word}" for word in WORDS]
COMMITS_PER_FILE = 20
MAX_FUNCTIONS = 6
IDS = re.compile(r'(?<=")([0-9a-f]{12}|[0-9a-f]{40})(?=")')
NUMBERS = re.compile(r'(?<="pr":)\d+|(?<="fingerprint":)\d+')

Function = list[str]
Files = dict[str, list[Function]]


class History:
    """Writes commits to `git fast-import`."""

    def __init__(self, clone: Path) -> None:
        self.git = subprocess.Popen(["git", "-C", clone, "fast-import", "--quiet", "--depth=10"], stdin=subprocess.PIPE)
        self.random = random.Random(1)
        self.files: Files = {}
        self.paths: list[str] = []
        self.marks = self.landed = self.pulls = 0
        helpers = [[f"def {name}(value):", "    return str(value)"] for name in HELPERS]
        self.tip = self.commit("refs/heads/main", [], self.person(), "Start", {"app/helpers.py": helpers})
        self.landed += 1

    def send(self, text: str) -> None:
        assert self.git.stdin
        self.git.stdin.write(text.encode())

    def commit(self, ref: str, parents: list[int], who: str, subject: str, files: Files) -> int:
        self.marks += 1
        lines = [f"commit {ref}", f"mark :{self.marks}", f"committer {who} {1_500_000_000 + 900 * self.marks} +0000"]
        lines += [f"data {len(subject)}", subject]
        lines += [f"{word} :{parent}" for word, parent in zip(("from", "merge"), parents)]
        for path, functions in files.items():
            source = "\n\n\n".join("\n".join(function) for function in functions) + "\n"
            lines += [f"M 100644 inline {path}", f"data {len(source)}", source]
        self.send("\n".join(lines) + "\n")
        return self.marks

    def land(self, who: str, subject: str, files: Files, merged: int | None = None) -> None:
        self.tip = self.commit("refs/heads/main", [self.tip, merged] if merged else [self.tip], who, subject, files)
        self.files.update(files)
        self.landed += 2 if merged else 1

    def person(self) -> str:
        number = self.random.randrange(30)
        return f"Person {number} <person{number}@example.com>"

    def name(self) -> str:
        return f"{self.random.choice(WORDS)}_{self.random.randrange(200)}"

    def statement(self, habits: float) -> str:
        roll, a, b = self.random.random(), self.name(), self.name()
        if roll < habits:
            return "    " + self.random.choice(HABITS).format(a=a, b=b)
        callee = self.random.choice(HELPERS) if roll > 0.97 else f"{b}.load_{self.random.choice(WORDS)}"
        return f"    {a} = {callee}({self.name()}, limit={self.random.randrange(50)})"

    def work(self, habits: float) -> Files:
        """A new function in each of one to three files, in place of the oldest once a file is full."""
        changed: Files = {}
        for _ in range(self.random.choice((1, 1, 1, 2, 3))):
            if len(self.paths) * COMMITS_PER_FILE <= self.landed:
                number = len(self.paths)
                self.paths.append(f"app/area{number // 400}/part{number // 20}/module{number}.py")
            path = self.random.choice(self.paths[-200:] if self.random.random() < 0.8 else self.paths)
            body = [self.statement(habits) for _ in range(self.random.randrange(3, 9))]
            function = [f"def handle_{self.name()}(request):", *body, f"    return {self.name()}"]
            changed[path] = [*self.files.get(path, [])[1 - MAX_FUNCTIONS :], function]
        return changed

    def corrected(self, draft: Files) -> Files:
        """Takes the habits out of a new function, or else rewrites one of its lines."""
        path, (*older, function) = next(iter(draft.items()))
        kept = [line for line in function if "limit=" in line or line in (function[0], function[-1])]
        if kept == function:
            kept[1] = self.statement(0)
        return {path: [*older, kept]}

    def pull_request(self) -> None:
        self.pulls += 1
        draft = self.work(habits=0.1)
        head = self.commit("refs/scratch", [self.tip], AGENT, f"Draft {self.name()}", draft)
        if self.random.random() < 0.3:
            fix = self.corrected(draft)
            head = self.commit("refs/scratch", [head], self.person(), "Fix review remarks", fix)
            draft |= fix
        self.send(f"reset refs/pull/{self.pulls}/head\nfrom :{head}\n")
        self.land(AGENT, f"Add {self.name()} (#{self.pulls})", draft)

    def step(self) -> None:
        roll = self.random.random()
        if roll < 0.1:
            self.pull_request()
        elif roll < 0.25:
            draft = self.work(habits=0.1)
            self.land(AGENT, f"Add {self.name()}", draft)
            if roll < 0.12:
                self.land(self.person(), "Fix the last change", self.corrected(draft))
        elif roll < 0.3:
            who, files = self.person(), self.work(habits=0.01)
            topic = self.commit("refs/scratch", [self.tip], who, f"Add {self.name()}", files)
            self.land(who, f"Merge branch 'topic{topic}'", files, merged=topic)
        else:
            self.land(self.person(), f"Add {self.name()}", self.work(habits=0.01))


def history(clone: Path, commits: int) -> None:
    """A bare repository with that many commits on its main line, and more in pull request heads."""
    output(["git", "init", "-q", "--bare", "--initial-branch=main", str(clone)])
    writer = History(clone)
    while writer.landed < commits:
        writer.step()
    writer.git.communicate()
    output(["git", "-C", str(clone), "update-ref", "-d", "refs/scratch"])
    output(["git", "-C", str(clone), "pack-refs", "--all"])


def ledger(binary: str, clone: Path, events: int) -> None:
    """Captures the clone, then copies its events under new ids, as if teammates had recorded other work."""
    output([binary, "-C", str(clone), "capture"])
    blobs = output(["git", "-C", str(clone), "ls-tree", "-r", "refs/improve/log", "events"]).splitlines()
    contents = output(["git", "-C", str(clone), "cat-file", "--batch="], "".join(f"{row.split()[2]}\n" for row in blobs))
    captured = zip((row.split("/") for row in blobs), filter(None, contents.splitlines()))
    # The key of any other type is no id in its content.
    originals = [(path[1], path[3][:12], event) for path, event in captured if path[1] in ("correction", "episode")]
    lines = ["commit refs/improve/log", "committer A <a@example.com> 0 +0000", "data 0", "from refs/improve/log^0"]
    for number in range(events - len(blobs)):
        copy, index = divmod(number, len(originals))
        kind, key, event = originals[index]

        def renamed(old: str) -> str:
            return hashlib.sha256(f"{copy} {old}".encode()).hexdigest()[: len(old)]

        event = IDS.sub(lambda found: renamed(found[0]), event)
        event = NUMBERS.sub(lambda found: str(int(renamed(f"{found[0]:>7}")[:7], 16)), event)
        key, digest = renamed(key), hashlib.sha256(event.encode()).hexdigest()[:16]
        lines += [f"M 100644 inline events/{kind}/{key[:2]}/{key}-{digest}.json", f"data {len(event.encode())}", event]
    output(["git", "-C", str(clone), "fast-import", "--quiet", "--depth=0"], "\n".join(lines) + "\n")


def commit_files(clone: Path, files: dict[str, str | None]) -> None:
    """Adds a person's commit on top of HEAD, at its date. A file whose text is `None` is deleted."""
    branch = output(["git", "-C", str(clone), "symbolic-ref", "HEAD"])
    date = output(["git", "-C", str(clone), "log", "-1", "--format=%ct"])
    lines = [f"commit {branch}", f"committer A <a@example.com> {date} +0000", "data 4", "Edit", f"from {branch}^0"]
    for path, text in files.items():
        lines += [f"D {path}"] if text is None else [f"M 100644 inline {path}", f"data {len(text.encode())}", text]
    output(["git", "-C", str(clone), "fast-import", "--quiet"], "\n".join(lines) + "\n")


def commit_rules(clone: Path, checks: list[dict[str, str]]) -> None:
    files: dict[str, str | None] = {}
    for number, check in enumerate(checks):
        rule = {"id": f"r{number}", "text": f"Follow rule {number}.", "check": check}
        files[f".improve/rules/r{number}.yml"] = json.dumps(rule)
    commit_files(clone, files)


def rules(clone: Path, number: int) -> None:
    """Half of them are regexes and half patterns, and each matches some of the history."""
    checks: list[dict[str, str]] = []
    for index in range(number // 2):
        checks.append({"regex": rf"\b\w+_{index} = "})
        checks.append({"pattern": f"$F($A, limit={index})", "language": "python"})
    commit_rules(clone, checks)


def vocabulary(source: random.Random) -> list[str]:
    return ["".join(source.choices("abcdefghiklmnoprstu", k=7)) for _ in range(4_000)]


def comments(number: int) -> str:
    """JSON Lines of review comments. As in real text, a word's frequency is inverse to its rank."""
    source = random.Random(1)
    words = vocabulary(source)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lines: list[str] = []
    for index in range(number):
        comment = {
            "id": index + 1,
            "body": f"Please use {' '.join(source.choices(words, weights, k=14))}.",
            "user": {"login": f"person{index % 30}"},
            "author_association": "MEMBER",
            "created_at": "2017-08-01T00:00:00Z",
            "html_url": f"https://github.com/example/shop/pull/{index // 5 + 1}#issuecomment-{index + 1}",
        }
        lines.append(json.dumps(comment))
    return "\n".join(lines)


def instructions(clone: Path, number: int) -> None:
    """Adds that many instruction files. Each names a script that is then moved, so each needs one repair."""
    source = random.Random(1)
    words = vocabulary(source)
    written: dict[str, str | None] = {}
    moved: dict[str, str | None] = {}
    for index in range(number):
        advice = "".join(f"- Keep {' '.join(source.choices(words, k=10))} in `app/helpers.py`.\n" for _ in range(60))
        written[f"package{index}/AGENTS.md"] = f"# Package\n\nRun `scripts/step{index}.sh` first.\n\n{advice}"
        written[f"scripts/step{index}.sh"] = moved[f"tools/step{index}.sh"] = f"echo {index}\n"
        moved[f"scripts/step{index}.sh"] = None
    commit_files(clone, written)
    commit_files(clone, moved)
