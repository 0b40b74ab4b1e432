"""CPU seconds of `csi check`, start-up included. Run: python benchmarks/checks.py [TARGET ...]"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

TARGET_SECONDS = 10
REPEATS = 3
ROOT = Path(__file__).parents[1]


def seconds_a_rule(target: str) -> float:
    before = os.times()
    command = [sys.executable, "-m", "csi_theory", "check", target, "--json"]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    after = os.times()
    user = after.children_user - before.children_user
    system = after.children_system - before.children_system
    return (user + system) / len(json.loads(output)["rules"])


def main() -> None:
    examples = [os.path.relpath(file) for file in sorted((ROOT / "examples").glob("*.py"))]
    print(f"CPU seconds a rule, median (least to most) of {REPEATS}; target under {TARGET_SECONDS}")
    for target in sys.argv[1:] or ["addition", "run-length", "multiplication", *examples]:
        times = [seconds_a_rule(target) for _ in range(REPEATS)]
        print(f"{target:28}{statistics.median(times):5.1f} ({min(times):.1f} to {max(times):.1f})")


if __name__ == "__main__":
    main()
