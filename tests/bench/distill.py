#!/usr/bin/env python3
"""Measures the rules that `distill` finds, with a model and a blind reader that both answer through files.

usage: distill.py coverage BINARY CLONE FOLDER DATE    how many of the next month's fixed pull requests they cover
       distill.py lessons BINARY CLONE FOLDER          how many lessons from the user's prompts a reader would adopt

CLONE has its pull request heads, or its transcripts, and is not changed. The script goes as far as it can, and lists
the files NAME.request.md in FOLDER that have no reply. Give each to a fresh model with nothing else, save its JSON as
NAME.reply.json, and run the script again.
"""

import hashlib
import json
import random
import re
import shlex
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PULL_REQUESTS_READ = 30
EDITS_SHOWN = 12
LINES_PER_SIDE = 7
MIN_SESSIONS = 3

GENERIC_RULES = [
    "Handle errors and edge cases, and validate input.",
    "Run the formatter, the linter, the type checker and the tests before you finish.",
    "Follow the conventions of the surrounding code, and reuse what exists.",
    "Keep changes small and simple, and do only what was asked.",
    "Add or update tests and documentation for what you change.",
]

COVERAGE_TASK = """\
Below are rules for a coding agent, and pull requests in which the agent's first draft was later edited (`-` is the
draft, `+` the edit). A rule covers a pull request if an agent that had read the rule, and followed its own words, would
have written the edited version of at least one edit in the first place. Being on the same topic is not enough, and
neither is advice that could only be applied by someone who already knew the answer. Judge every rule by the same
standard, and each by itself. Many pull requests are covered by no rule.

Reply with one JSON object that has a key for every pull request, and lists each covering rule with one edit that it
covers: {"12": [{"rule": "R3", "edit": 2}], "15": []}
"""

LESSONS_TASK = """\
You maintain the repository whose instructions for coding agents are at the end. Below are sentences that were proposed
for those instructions, each with things that developers typed to their agents. Every sentence costs attention on every
prompt. For each, say whether you would adopt it as it is or with light editing, and whether messages from at least
three sessions really ask for what it says. Do not adopt what is wrong, vague, about one task, or there already.

Reply with one JSON object: {"1": {"adopt": true, "supported": true, "reason": "one sentence"}, "2": ...}
"""


def run(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.run(command, check=True, input=stdin, stdout=subprocess.PIPE, text=True).stdout


def ask(folder: Path, request: str) -> str | None:
    """Saves a request, and returns its reply if that is there."""
    name = hashlib.sha256(request.encode()).hexdigest()[:10]
    (folder / f"{name}.request.md").write_text(request)
    reply = folder / f"{name}.reply.json"
    if reply.exists():
        return reply.read_text()
    with open(folder / "waiting", "a") as waiting:
        print(folder / f"{name}.request.md", file=waiting)
    return None


def answer(folder: Path, request: str) -> None:
    """Stands in for the model. It fails if the reply is not there yet."""
    # The request to merge will change once the replies before it are all there.
    is_premature = request.startswith("# Task: merge") and (folder / "waiting").exists()
    reply = None if is_premature else ask(folder, request)
    if reply is None:
        sys.exit(1)
    print(reply)


def stop_if_waiting(folder: Path) -> None:
    waiting = folder / "waiting"
    if waiting.exists():
        sys.exit("These requests need a reply:\n" + waiting.read_text().rstrip())


def copy_as_of(clone: Path, copy: Path, day: date | None) -> None:
    """Makes a copy that holds nothing from after the start of `day`."""
    if copy.exists():
        return
    run("git", "clone", "--quiet", "--mirror", "--shared", clone, copy)
    run("git", "-C", copy, "config", "--remove-section", "remote.origin")
    run("git", "-C", copy, "config", "user.name", "Bench")
    run("git", "-C", copy, "config", "user.email", "bench@example.com")
    if day is None:
        return
    head = run("git", "-C", copy, "rev-list", "-1", "--first-parent", f"--before={day}T00:00:00Z", "HEAD").strip()
    branch = run("git", "-C", copy, "symbolic-ref", "HEAD").strip()
    updates = [f"update {branch} {head}\n"]
    for line in run("git", "-C", copy, "for-each-ref", "--format=%(refname) %(committerdate:short)").splitlines():
        name, committed = line.split(" ")
        if name != branch and (not name.startswith("refs/pull/") or committed >= str(day)):
            updates.append(f"delete {name}\n")
    run("git", "-C", copy, "update-ref", "--stdin", stdin="".join(updates))


def distill(binary: str, copy: Path, folder: Path, flags: list[str]) -> Json:
    """Runs `distill` on the replies in the folder, and returns its JSON."""
    saved = folder / "run.json"
    if saved.exists():
        return json.loads(saved.read_text())
    command = [binary, "-C", str(copy), "distill", *flags, "--json"]
    # A dry run gives all the packets at once, so that they can be answered side by side.
    packets = folder / "packets.json"
    if not packets.exists():
        packets.write_text(run(*command, "--dry-run"))
    for request in re.split(r"\n(?=# Task: )", json.loads(packets.read_text())["request"]):
        ask(folder, request)
    stop_if_waiting(folder)

    model = shlex.join([sys.executable, str(Path(__file__).resolve()), "answer", str(folder)])
    run("git", "-C", copy, "config", "improve.model", model)
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if (folder / "waiting").exists():
        # The run went on without a reply, so what it staged and recorded must not affect the next one.
        written = ["refs/improve/", "refs/heads/improve/"]
        deletions = run("git", "-C", copy, "for-each-ref", "--format=delete %(refname)", *written)
        run("git", "-C", copy, "update-ref", "--stdin", stdin=deletions)
        shutil.rmtree(copy / "improve/private", ignore_errors=True)
        stop_if_waiting(folder)
    result.check_returncode()
    saved.write_text(result.stdout)
    return json.loads(result.stdout)


def fixes_in_month(binary: str, clone: Path, folder: Path, day: date) -> dict[int, list[Json]]:
    """Returns the fixes of each pull request whose fixed lines were all written in the 30 days from `day`."""
    saved = folder.parent / f"{clone.stem}-fixes.json"
    if not saved.exists():
        fixes: list[Json] = []
        for flags in [[], ["--rework"]]:
            fixes += json.loads(run(binary, "-C", clone, "corrections", *flags, "--json"))["corrections"]
        saved.write_text(json.dumps(fixes))
    by_pull: dict[int, list[Json]] = {}
    for fix in json.loads(saved.read_text()):
        if "pr" in fix["change"]:
            by_pull.setdefault(fix["change"]["pr"], []).append(fix)
    in_month = {}
    for number, fixes in sorted(by_pull.items()):
        written = [(fix["written_at"] or fix["at"])[:10] for fix in fixes]
        if str(day) <= min(written) and max(written) < str(day + timedelta(days=30)):
            in_month[number] = fixes
    return in_month


def show_pull(number: int, fixes: list[Json], chance: random.Random) -> str:
    """Shows a random few of a pull request's edits. Its commits take turns."""
    by_commit: dict[str, list[Json]] = {}
    for fix in chance.sample(fixes, len(fixes)):
        by_commit.setdefault(fix["human"]["commit"], []).append(fix)
    in_turn = sorted((pair for edits in by_commit.values() for pair in enumerate(edits)), key=lambda pair: pair[0])
    lines = [f"\n## Pull request {number}"]
    for index, (_, fix) in enumerate(in_turn[:EDITS_SHOWN], 1):
        lines.append(f"\nEdit {index}, in {fix['path']}, from the commit {fix['human']['subject'][:120]!r}")
        for sign, side in [("-", fix["before"]), ("+", fix["after"])]:
            filled = [line.strip() for line in side.splitlines() if line.strip()]
            lines += [f"{sign} {line[:160]}" for line in filled[:LINES_PER_SIDE]]
            if len(filled) > LINES_PER_SIDE:
                lines.append(f"{sign} ...")
    return "\n".join(lines)


def coverage(binary: str, clone: Path, folder: Path, day: date) -> None:
    copy_as_of(clone, folder / "repo.git", day)
    result = distill(binary, folder / "repo.git", folder, [])
    pulls = fixes_in_month(binary, clone, folder, day)
    chance = random.Random(0)
    sample = sorted(chance.sample(sorted(pulls), min(len(pulls), PULL_REQUESTS_READ)))
    shown = [show_pull(number, pulls[number], chance) for number in sample]
    rules = [rule["rule"] for rule in result["rules"]] + GENERIC_RULES
    chance.shuffle(rules)
    named = {f"R{index}": rule for index, rule in enumerate(rules, 1)}
    listed = [f"{name}: {rule}" for name, rule in named.items()]
    reply = ask(folder, "\n".join([COVERAGE_TASK, "## Rules\n", *listed, *shown]) + "\n")
    stop_if_waiting(folder)

    labels = json.loads(reply or "")
    corrected = [number for number in sample if any(not fix["rework"] for fix in pulls[number])]
    print(f"{clone.stem} {day}: {result['packets']} packets, {len(result['rules'])} rules, {len(pulls)} fixed")
    for title, numbers in [("fixed", sample), ("fixed by hand or on request", corrected)]:
        covering = [{named[label["rule"]] for label in labels[str(number)]} for number in numbers]
        distilled = sum(bool(rules - set(GENERIC_RULES)) for rules in covering)
        generic = sum(bool(rules & set(GENERIC_RULES)) for rules in covering)
        print(f"  of {len(numbers)} {title}, its rules cover {distilled} and the generic ones {generic}")


def prompts_sent(folder: Path) -> dict[str, str]:
    """Returns the session and the words of each prompt in the packets, by its id."""
    prompts = {}
    packets = json.loads((folder / "packets.json").read_text())["request"]
    for session, entries in re.findall(r"^\* (Session \w+).*\n((?:\[\w+\].*\n  .*\n)+)", packets, re.MULTILINE):
        for name, words in re.findall(r"^\[(\w+)\].*\n  (.*)", entries, re.MULTILINE):
            prompts[name] = f"{session}: {words}"
    return prompts


def lessons(binary: str, clone: Path, folder: Path) -> None:
    copy_as_of(clone, folder / "repo.git", None)
    result = distill(binary, folder / "repo.git", folder, ["--transcripts"])
    found = [lesson for lesson in result["lessons"] if lesson["support"]["sessions"] >= MIN_SESSIONS]
    prompts = prompts_sent(folder)
    lines = [LESSONS_TASK]
    for index, lesson in enumerate(found, 1):
        lines.append(f"\n## {index}. {lesson['rule']}\n")
        lines += [f"- {prompts[name]}" for name in lesson["evidence"] if name in prompts]
    for name in run("git", "-C", clone, "ls-tree", "--name-only", "HEAD", "CLAUDE.md", "AGENTS.md").split():
        lines += [f"\n# The repository's {name}\n", run("git", "-C", clone, "show", f"HEAD:{name}")]
    reply = ask(folder, "\n".join(lines))
    stop_if_waiting(folder)

    labels = json.loads(reply or "").values()
    print(f"{len(result['lessons'])} lessons, of which {len(found)} cite {MIN_SESSIONS} sessions or more")
    print(f"the reader finds {sum(label['supported'] for label in labels)} supported by their sessions")
    print(f"the reader would adopt {sum(label['adopt'] for label in labels)}")


def main(arguments: list[str]) -> None:
    if len(arguments) == 2 and arguments[0] == "answer":
        return answer(Path(arguments[1]), sys.stdin.read())
    if not arguments or (arguments[0], len(arguments)) not in [("coverage", 5), ("lessons", 4)]:
        sys.exit(__doc__)
    binary, clone, folder = arguments[1], Path(arguments[2]).resolve(), Path(arguments[3]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "waiting").unlink(missing_ok=True)
    if arguments[0] == "coverage":
        coverage(binary, clone, folder, date.fromisoformat(arguments[4]))
    else:
        lessons(binary, clone, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
