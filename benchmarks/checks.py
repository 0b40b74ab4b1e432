"""CPU seconds to check one rule: python benchmarks/checks.py [WORD ...]

Sound rules get a whole `csi check` from a cold start. The tests' broken rules get the check that
catches them, with its shrinking. With words, only the lines that hold one of them are run.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from timing import ROOT, python

sys.path.insert(0, str(ROOT))

from csi_theory.testing import check_rule
from tests.checks.rules import BROKEN

BUILT_IN = ["addition", "addition:Carry", "run-length", "run-length --merge", "multiplication"]


def wanted(line: str) -> bool:
    return any(word in line for word in sys.argv[1:] or [""])


def sound(folder: str) -> None:
    subprocess.run([sys.executable, ROOT / "examples" / "data" / "scan.py", folder], check=True)
    files = {"scan.py": f" --labelled {folder}/short.csv --unlabelled {folder}/long.txt"}
    names = sorted(file.name for file in (ROOT / "examples").glob("*.py"))
    names.remove("learner.py")  # a model, with no rule to check
    for target in [*BUILT_IN, *(f"examples/{name}{files.get(name, '')}" for name in names)]:
        if wanted(line := f"csi check {target.replace(f'{folder}/', '')}"):
            cost = python("-m", "csi_theory", "check", *target.split())
            print(f"{cost.cpu:5.1f}  {line}", flush=True)


def broken() -> None:
    for task, rule, check, *_ in BROKEN:
        if wanted(line := f"{type(rule).__name__} on {type(task).__name__} fails {check}"):
            began = time.process_time()
            with suppress(AssertionError):
                check_rule(task, rule, only=check)
                sys.exit(f"missed: {line}")
            print(f"{time.process_time() - began:5.1f}  {line}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sound(name)
    broken()
