"""The one lazy table: every command, and all that `csi_theory` takes from the other packages."""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import Any

from csi_theory.errors import InputError

COMMANDS = {
    "bounds": "csi_theory.cli.bounds.command:bounds",
    "plan": "csi_theory.cli.bounds.plan_command:plan",
    "check": "csi_theory.cli.check:check",
    "run": "csi_theory.cli.run:run",
    "predict": "csi_theory.cli.predict:predict",
    "sweep": "csi_theory.cli.sweep:sweep",
    "reproduce": "csi_theory.cli.reproduce:reproduce",
    "simulate": "simulations.command:simulate",
    "trials": "simulations.trials_command:trials",
    "figures": "paper_figs.command:figures",
}
TABLE = COMMANDS | {
    "preset": "neural.presets:preset",
    "hardware": "neural.hardware:choose_hardware",
    "new_learner": "neural.committee:new_learner",
    "load_learner": "neural.committee:load_learner",
    "draw_run": "paper_figs.heatmaps:draw_run",
    "draw_sample_sizes": "paper_figs.theory:draw_sample_sizes",
    "draw_roundwise": "paper_figs.theory:draw_roundwise",
    "draw_simulation": "paper_figs.simulation:draw_simulation",
    "draw_all": "paper_figs.draw:draw_all",
    "paper_sweep": "paper_figs.sweep:FILE",
    "slurm": "csi_theory.sweeps.slurm:Slurm",
}
EXTRAS = {"torch": "neural", "safetensors": "neural", "submitit": "slurm"}
REQUIREMENTS = {"neural": "torch safetensors", "slurm": "submitit"}


def load(name: str) -> Any:
    """Import the table's entry `name`, or say which extra it lacks."""
    module, attribute = TABLE[name].split(":")
    _import_ours(module.partition(".")[0])
    try:
        return getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        extra = EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise InputError(
            f"this needs the '{extra}' extra: run pip install {REQUIREMENTS[extra]}"
            f" (in a checkout, pip install '.[{extra}]')"
        ) from None


def _import_ours(package: str) -> None:
    """Import the package that lies beside this one: a user's `neural.py` must not shadow it."""
    spec = importlib.machinery.PathFinder.find_spec(package, [str(Path(__file__).parents[1])])
    if spec is None or spec.loader is None:
        raise InputError(f"the package {package} is missing; install csi again")
    if getattr(sys.modules.get(package), "__file__", None) != spec.origin:
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
