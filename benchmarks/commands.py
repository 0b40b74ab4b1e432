"""Time the quick commands from a cold start: python benchmarks/commands.py [WORD ...]

With words, only the commands that hold one of them.
"""

import sys
import tempfile

from timing import python, spread

CASES = [  # arguments of python, and repeats
    ("-c pass", 7),
    ("-m csi_theory.bounds --m 2 --eps 0.05", 7),
    ("-m csi_theory.bounds --eps 0.249999999999", 7),
    ("-m csi_theory.bounds --hypotheses 2^(10^9) --delta 1e-400", 7),
    ("-m csi_theory.bounds --m 3 --rounds 10000 --n 1000", 7),
    ("-m csi_theory plan --size 1000000", 7),
    ("-m simulations --out OUT", 3),
    ("-m paper_figs --out OUT", 3),
]

if __name__ == "__main__":
    print("Wall seconds: the median (least to most)")
    for arguments, repeats in CASES:
        if any(word in arguments for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as out:
                words = [out if word == "OUT" else word for word in arguments.split()]
                seconds = [python(*words).wall for _ in range(repeats)]
            print(f"python {arguments}\n  {spread(seconds, 2)} of {repeats}", flush=True)
