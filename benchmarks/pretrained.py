"""Self-improve a real model on reversing words: python benchmarks/pretrained.py DIR [NAME ...]

It downloads T5-small. With names, only the runs whose names hold one of them.
"""

import sys
from pathlib import Path

from timing import python

from csi_theory import open_run

WORDS = "-m csi_theory run examples/words.py --config examples/words.toml --device cpu"
T5 = "--learner hf:google-t5/t5-small"
RUNS = {
    **{f"t5-small,seed={seed}": f"{T5} --seed {seed}" for seed in (0, 1, 2)},
    # Looking ahead scores the borrowed seed model at every size.
    "t5-small-direct": f"{T5} --strategy direct --seed-model=DIR/t5-small,seed=0"
    " --set test.ahead=true",
    "t5-small-random-weights": f"{T5} --set pretrained.random_weights=true --rounds 0"
    " --set test.sizes=[8,12]",
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    for name, flags in RUNS.items():
        if any(word in name for word in sys.argv[2:] or [""]):
            words = [word.replace("DIR", str(folder)) for word in f"{WORDS} {flags}".split()]
            cost = python(*words, "--out", folder / name)
            accuracy = open_run(folder / name).accuracy()
            size = min(12, max(accuracy))
            print(
                f"{name}: {accuracy[size]:.2f} at {size} words, {cost.cpu:.0f} CPU seconds,"
                f" {cost.megabytes:,.0f} MB",
                flush=True,
            )
