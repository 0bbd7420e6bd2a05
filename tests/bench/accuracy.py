#!/usr/bin/env python3
"""Precision and recall of `corrections` against labelled hunks.

usage: accuracy.py BINARY FOLDER [LABELS]

FOLDER holds a clone of each labelled repository, with its pull request heads, under the repository's name.
LABELS is a file beside this script: labels.tsv by default, or blind-labels.tsv. Both are model-labelled.
A row is found when its commit and path have a correction.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path


def corrected(binary: str, repository: Path) -> set[tuple[str, str]]:
    command = [binary, "-C", str(repository), "corrections", "--json"]
    listing = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {(one["human"]["commit"], one["path"]) for one in listing["corrections"]}


def main(binary: str, folder: str, labels: str = "labels.tsv") -> None:
    with open(Path(__file__).with_name(labels), newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    names = {row["repository"] for row in rows}
    found = {name: corrected(binary, Path(folder, name.split("/")[1])) for name in names}
    right = reported = wanted = 0
    for row in rows:
        is_found = (row["human_commit"], row["path"]) in found[row["repository"]]
        is_wanted = row["model_label"] == "correction"
        right, reported, wanted = right + (is_found and is_wanted), reported + is_found, wanted + is_wanted
        if is_found != is_wanted:
            print("missed" if is_wanted else "wrong ", row["repository"], row["human_commit"][:7], row["model_label"])
    print(f"precision {right}/{reported} = {right / reported:.2f}, recall {right}/{wanted} = {right / wanted:.2f}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
