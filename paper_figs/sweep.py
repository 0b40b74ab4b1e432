"""The paper's sweep file."""

import tomllib
from pathlib import Path

from csi_theory.config.schema import flatten

FILE = Path(__file__).with_name("paper.toml")


def levels(target: str, preset: str) -> tuple[list[float], list[int]]:
    """The seed strengths, and the examples kept a size, of a task's ablation."""
    blocks = tomllib.loads(FILE.read_text(encoding="utf-8"))["block"]
    (axes,) = (block["axes"] for block in blocks if block.get("name") == f"{target}-ablation")
    points = map(flatten, axes["amount"])
    amounts = [point.get(f"if.{preset}.data.examples", point["data.examples"]) for point in points]
    return axes["seed_accuracy"], amounts
