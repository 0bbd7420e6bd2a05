#!/usr/bin/env python3
"""How well comments are classified without a model: comments.py BIN"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


def classes(binary: str, texts: list[str]) -> list[str]:
    """The class of each text, when it is a maintainer's whole comment on a pull request of its own."""
    comments = [
        {"id": pr, "html_url": f"/pull/{pr}", "user": {"login": "a"}, "author_association": "OWNER", "body": text}
        for pr, text in enumerate(texts, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str, given: str = "") -> str:
            return subprocess.run(command, cwd=folder, input=given, text=True, capture_output=True, check=True).stdout

        run("git", "init")
        run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "Start")
        run(binary, "capture", "--comments", "-", given=json.dumps(comments))
        subjects = [item["subject"] for item in json.loads(run(binary, "agenda", "--json"))["items"]]
    found = {url: subject["classification"] for subject in subjects for url in subject["source_ref"]}
    return [found.get(comment["html_url"], "one_off") for comment in comments]


def main() -> None:
    rows = [json.loads(line) for line in Path(__file__).with_suffix(".jsonl").read_text().splitlines()]
    guesses = classes(str(Path(sys.argv[1]).resolve()), [row["text"] for row in rows])
    pairs = [(row["label"] != "one_off", guess != "one_off") for row, guess in zip(rows, guesses)]
    right = pairs.count((True, True))
    print(f"precision {right}/{right + pairs.count((False, True))}, recall {right}/{right + pairs.count((True, False))}")


if __name__ == "__main__":
    main()
