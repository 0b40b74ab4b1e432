"""Figures and tables, drawn from the results of runs. Nothing here trains."""

import os
import sys
from pathlib import Path

PAPER_SWEEP = Path(__file__).with_name("paper.toml")

# A notebook hands its backend down to the programs that it starts. It is of no use to them, and
# matplotlib refuses to load where that backend is not installed.
_backend = os.environ.get("MPLBACKEND", "")
if "ipykernel" not in sys.modules and any(n in _backend for n in ("inline", "ipympl", "widget")):
    del os.environ["MPLBACKEND"]
