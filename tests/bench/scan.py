#!/usr/bin/env python3
"""Times `scan` against `jq -c .type` on the same transcripts, and measures its memory on one of 2 GB.

usage: scan.py BINARY [FOLDER]

FOLDER holds transcripts named *.jsonl. Without it, only the made transcripts are measured.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from timing import measure, output

LARGE_BYTES = 2_000_000_000


def make(path: Path, result_bytes: int) -> None:
    """One Claude Code session in which no call repeats, and one in ten fails."""
    result = ('    let name = "a line of output";\n' * result_bytes)[:result_bytes]

    def record(kind: str, block: dict[str, object]) -> str:
        envelope = {"type": kind, "sessionId": "s", "cwd": "/app", "timestamp": "2026-01-01T00:00:00Z"}
        return json.dumps(envelope | {"message": {"content": [block]}}) + "\n"

    def exchange(program: str, fails: bool) -> str:
        call = record("assistant", {"type": "tool_use", "id": "toolu_@", "name": "Bash", "input": {"command": program}})
        content = f"Exit code 1\nerror: @\n{result}" if fails else result
        return call + record("user", {"type": "tool_result", "tool_use_id": "toolu_@", "is_error": fails, "content": content})

    failure, success = exchange("make deploy N=@", True), exchange("cat @.rs", False)
    with path.open("w") as file:
        for number in range(LARGE_BYTES // len(success)):
            file.write((success if number % 10 else failure).replace("@", str(number)))


def compare(label: str, scan: list[str], files: list[Path], runs: int) -> None:
    read = json.loads(output(scan))["coverage"]
    # jq gives up on a file at its first broken line, which only makes it faster.
    jq = measure(["sh", "-c", 'jq -c .type "$@" 2>/dev/null; true', "sh", *map(str, files)], 1)
    ours = measure(scan, runs)
    megabytes = sum(file.stat().st_size for file in files) // 1_000_000
    print(f"{label}: {len(files)} files, {megabytes} MB, {read['calls']} calls, {read['duplicates']} duplicates")
    print(f"  jq {jq.seconds:.2f} s, scan {ours.seconds:.2f} s ({jq.seconds / ours.seconds:.1f}x), {ours.megabytes} MB")


def main(binary: str, folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output(["git", "init", "-q", scratch])
        output(["git", "-C", scratch, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "A"])
        scan = [os.path.abspath(binary), "-C", scratch, "scan", "--since=all", "--include-disabled", "--json", "--traces"]
        if folder:
            compare(folder, [*scan, os.path.abspath(folder)], sorted(Path(folder).rglob("*.jsonl")), 5)
        large = Path(scratch, "large.jsonl")
        for result_bytes in (4_000, 200):
            make(large, result_bytes)
            compare(f"results of {result_bytes} bytes", [*scan, str(large)], [large], 1)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
