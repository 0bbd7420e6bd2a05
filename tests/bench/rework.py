#!/usr/bin/env python3
"""Precision and recall of `corrections --rework` against labelled follow-up commits.

usage: rework.py BINARY FOLDER

FOLDER holds a clone of each labelled repository, with its pull request heads, under the repository's name.
The labels in follow-ups.tsv are model-labelled. A commit is found when any of its edits is rework, and should be
unless its label is `continuation`.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path


def reworking_commits(binary: str, repository: Path) -> set[str]:
    command = [binary, "-C", str(repository), "corrections", "--rework", "--json"]
    listing = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {edit["human"]["commit"] for edit in listing["corrections"]}


def main(binary: str, folder: str) -> None:
    with open(Path(__file__).with_name("follow-ups.tsv"), newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    names = {row["repository"] for row in rows}
    found = {name: reworking_commits(binary, Path(folder, name.split("/")[1])) for name in names}
    reported = [row for row in rows if row["commit"] in found[row["repository"]]]
    wanted = [row for row in rows if row["model_label"] != "continuation"]
    for row in rows:
        if (row in reported) != (row in wanted):
            print("missed" if row in wanted else "wrong ", row["repository"], row["commit"][:10], row["model_label"])
    right = sum(row in wanted for row in reported)
    print(f"precision {right}/{len(reported)} = {right / len(reported):.2f}")
    print(f"recall {right}/{len(wanted)} = {right / len(wanted):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
