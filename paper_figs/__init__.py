"""Figures and tables, drawn from the results of runs. Nothing here trains."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paper_figs.draw import draw_figures, figure
    from paper_figs.records import recorded_runs

__all__ = ["PAPER_SWEEP", "draw_figures", "figure", "recorded_runs"]

PAPER_SWEEP = Path(__file__).with_name("paper.toml")

# A notebook hands its backend down to the programs that it starts. It is of no use to them, and
# matplotlib refuses to load where that backend is not installed.
_backend = os.environ.get("MPLBACKEND", "")
if "ipykernel" not in sys.modules and any(n in _backend for n in ("inline", "ipympl", "widget")):
    del os.environ["MPLBACKEND"]


def __getattr__(name: str) -> Any:
    """Matplotlib is loaded only when something is drawn."""
    if name == "recorded_runs":
        from paper_figs.records import recorded_runs

        return recorded_runs
    if name in ("draw_figures", "figure"):
        from paper_figs.draw import draw_figures, figure

        return figure if name == "figure" else draw_figures
    raise AttributeError(f"module 'paper_figs' has no attribute {name!r}")
