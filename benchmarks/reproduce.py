"""Time `csi reproduce` from nothing. Target: the whole paper, one seed, in 30 minutes on two cores.

Other options go to `csi reproduce`, as in `--preset smoke`; the target then does not apply.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TARGET_MINUTES = 30


def measure(options: list[str]) -> tuple[float, float]:
    """Wall and CPU minutes of one reproduction, figures included."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "csi_theory", "reproduce", "--out", out]
        command += ["--jobs", "2", "--device", "cpu", *options]
        started, before = time.perf_counter(), os.times()
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True, stdout=sys.stderr)
        wall, after = time.perf_counter() - started, os.times()
    user = after.children_user - before.children_user
    return wall / 60, (user + after.children_system - before.children_system) / 60


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    own, options = parser.parse_known_args()
    if own.repeats < 1:
        parser.error("--repeats must be at least 1")
    runs = [measure(options) for _ in range(own.repeats)]
    for name, minutes in zip(("wall", "CPU"), zip(*runs, strict=True), strict=True):
        target = f"; target {TARGET_MINUTES} min" if name == "wall" and not options else ""
        print(
            f"{' '.join(['csi reproduce', *options])}, {name}: median {median(minutes):.1f} min"
            f" ({min(minutes):.1f} to {max(minutes):.1f}, n = {len(runs)}){target}"
        )
