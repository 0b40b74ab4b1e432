"""Time `csi reproduce` from nothing. Arguments are passed on, as in `--preset smoke`."""

import sys
import tempfile

from timing import python

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--jobs=2", "--device=cpu", *sys.argv[1:]]
        cost = python("-m", "csi_theory", "reproduce", *options)
    print(f"csi reproduce: {cost.wall / 60:.1f} minutes, {cost.cpu / 60:.1f} of CPU")
