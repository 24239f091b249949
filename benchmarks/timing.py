"""Timing whole processes, so that start-up counts on both sides."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gib: float
    stdout: str

    def __str__(self):
        return f"{self.seconds:.1f} s, peak {self.peak_gib:.2f} GiB"


def time_python(*arguments):
    """Run `python ARGUMENTS`. Linux starts a child's peak at its parent's, so stay small."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    stdout = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return Timing(time.perf_counter() - start, usage.ru_maxrss * unit / 2**30, stdout)


def time_mmaudit(*arguments):
    return time_python("-m", "mmaudit", *arguments, "--json")
