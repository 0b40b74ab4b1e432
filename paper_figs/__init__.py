"""Figures and tables, drawn from the results of runs. Nothing here trains."""

from pathlib import Path

PAPER_SWEEP = Path(__file__).with_name("paper.toml")
