"""The presets of `presets.toml`. Reading them needs no torch."""

import tomllib
from importlib.resources import files
from typing import Any

from csi_theory.errors import InputError
from csi_theory.runs.schema import flatten


def preset(name: str, task: str) -> dict[str, Any]:
    """Dotted settings for a built-in task, or for 'file'."""
    presets = tomllib.loads(files("neural").joinpath("presets.toml").read_text(encoding="utf-8"))
    if task not in presets.get(name, {}):
        offered = ", ".join(other for other in presets if task in presets[other])
        subject = "a task in a file" if task == "file" else task
        raise InputError(f"there is no preset {name!r} for {subject}; choose from {offered}")
    settings = flatten(presets[name][task])
    parent = settings.pop("extends", None)
    return preset(*parent.split(".")) | settings if parent else settings
