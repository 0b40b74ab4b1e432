"""The weights' hash after a short run of each task, strategy and way of proposing.

Run it before and after a change that should not alter results, on one machine, and compare.
"""

import hashlib
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from csi_theory.cli.main import csi

REVERSE = str(Path(__file__).parents[1] / "examples" / "reverse.py")
SHORT = "--preset=smoke --device=cpu --set=test.problems=5 --set=test.slice_problems=0"
SHORT += " --set=train.steps=10 --set=data.examples=50"
RUNS = {
    "addition": [
        "--strategy=filtered",
        "--strategy=unfiltered",
        "--strategy=direct",
        "--strategy=agreement --step=3 --rounds=1",
        "--set=propose=join",
        "--set=propose=join --strategy=unfiltered",
    ],
    "run-length": [
        "--strategy=filtered",
        "--strategy=unfiltered",
        "--strategy=direct",
        "--strategy=agreement",
        "--set=propose=join",
        "--set=rule.merge=true --set=rule.cut=unbalanced",
    ],
    "multiplication": [
        "--adder=exact",
        "--adder={addition}",
        "--adder={addition} --strategy=unfiltered",
        "--adder=exact --strategy=direct",
    ],
    REVERSE: ["--strategy=filtered", "--strategy=unfiltered", "--strategy=direct"],
}

with tempfile.TemporaryDirectory() as folder:
    for i, (target, variants) in enumerate(RUNS.items()):
        for j, flags in enumerate(variants):
            out = Path(folder, f"{i}-{j}")
            words = f"{SHORT} {flags.format(addition=Path(folder, '0-0'))}".split()
            words += [f"--seed-model={folder}/{i}-0"] if j else []
            with redirect_stdout(sys.stderr):
                csi.main(["run", target, *words, f"--out={out}"], standalone_mode=False)
            weights = max(out.glob("round-*/weights.safetensors")).read_bytes()
            counts = (out / "counts.csv").read_bytes()
            marks = [hashlib.sha256(data).hexdigest()[:16] for data in (weights, counts)]
            print(*marks, Path(target).name, flags, flush=True)
