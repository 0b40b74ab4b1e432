"""What the benchmarks share: timing a fresh Python process, and printing a spread."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak


def python(*arguments: object) -> Cost:
    """Run Python in the checkout. Its output is shown only if it fails."""
    command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes)


def spread(values: Iterable[float], digits: int = 1) -> str:
    """The median, then the least and the most."""
    values = sorted(values)
    return "{1:,.{0}f} ({2:,.{0}f} to {3:,.{0}f})".format(
        digits, median(values), values[0], values[-1]
    )
