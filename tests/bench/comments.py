#!/usr/bin/env python3
"""Prints the first ten conventions of each file of review comments, for a reader to judge: comments.py BIN FILE...

Each file holds one repository's comments, in a form that `git improve capture --comments` reads.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

CONVENTIONS_SHOWN: int = 10
COMMENTS_SHOWN: int = 6
COMMENT_CHARS: int = 500


def run(folder: str, *command: str) -> str:
    return subprocess.run(command, cwd=folder, text=True, capture_output=True, check=True).stdout


def print_conventions(binary: str, comments: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(folder, "git", "init")
        run(folder, "git", "config", "user.name", "Reader")
        run(folder, "git", "config", "user.email", "reader@example.com")
        run(folder, "git", "commit", "--allow-empty", "-m", "Start")
        run(folder, binary, "capture", "--comments", str(comments.resolve()))
        findings = json.loads(run(folder, binary, "agenda", "--class", "convention", "--json"))["items"]
        print(f"# {comments.stem}: {len(findings)} conventions\n")
        for finding in findings[:CONVENTIONS_SHOWN]:
            print(f"## {finding['id']}: {finding['detail']}\n\nOccasions: {finding['occasions']}\n")
            shown = json.loads(run(folder, binary, "show", finding["id"], "--json"))
            for point in shown["evidence"][:COMMENTS_SHOWN]:
                words = " ".join(point["text"].split())
                print(f"- #{point['comment']['pr']}: {words[:COMMENT_CHARS]}")
            print()


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    for name in sys.argv[2:]:
        print_conventions(binary, Path(name))


if __name__ == "__main__":
    main()
