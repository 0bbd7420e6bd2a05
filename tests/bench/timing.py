"""Wall time and peak memory of a command, for the benchmarks."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

EXTENSIONS = "py ts tsx js jsx go rs cs java rb c h cc cpp hpp kt swift php vue svelte".split()


@dataclass
class Measurement:
    seconds: float
    megabytes: int


def output(command: list[str], stdin: str | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, input=stdin, text=True).stdout.strip()


def measure(command: list[str], runs: int, before: Callable[[], object] = lambda: None) -> Measurement:
    """The median time and the highest peak of several runs. `before` is not timed."""
    seconds: list[float] = []
    kilobytes = 0
    for _ in range(runs):
        before()
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        kilobytes = max(kilobytes, usage.ru_maxrss)
    return Measurement(statistics.median(seconds), kilobytes // 1024)
