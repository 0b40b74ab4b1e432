"""The presets of `presets.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from csi_theory.config.schema import flatten
from csi_theory.errors import InputError

PAPER_PRESETS = ("laptop", "unaided", "paper", "smoke")  # those with all of the paper's tasks
DEFAULT = "file"  # the table of a task that has none of its own


@cache
def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def preset(name: str, task: str) -> dict[str, Any]:
    """The dotted settings of a preset, for a task."""
    table = task if any(task in tables for tables in presets().values()) else DEFAULT
    if table not in presets().get(name, {}):
        offered = ", ".join(other for other, tables in presets().items() if table in tables)
        raise InputError(f"there is no preset {name!r} for {task}; choose from {offered}")
    settings = flatten(presets()[name][table])
    parent = settings.pop("extends", None)
    return preset(*parent.split(".")) | settings if parent else settings
