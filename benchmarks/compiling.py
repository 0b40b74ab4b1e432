"""What compiling a `paper` step costs and gains: python benchmarks/compiling.py [--device cuda]

The last line is JSON, in seconds. It fails if the compiled steps train differently.
"""

import argparse
import json
import math
import sys
import time
from dataclasses import replace
from statistics import median

from throughput import Ours, take_turns

from neural.hardware import choose_hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    hardware = choose_hardware(parser.parse_args().device)
    batch, calls = (256, 20) if hardware.device.type == "cuda" else (2, 1)
    plain = Ours("paper", 15, batch, hardware)
    compiled = Ours("paper", 15, batch, replace(hardware, compile=True))
    plain.step()
    began = time.perf_counter()
    compiled.step()
    compiling = time.perf_counter() - began
    turns = take_turns([plain.step, compiled.step], calls, 3, hardware.device)
    if not math.isclose(plain.loss(), compiled.loss(), rel_tol=0.05):
        sys.exit(f"the loss is {compiled.loss()} when compiled, and {plain.loss()} otherwise")
    plain_step, compiled_step = map(median, turns)
    print(json.dumps({"step": plain_step, "compiled_step": compiled_step, "compiling": compiling}))


if __name__ == "__main__":
    main()
