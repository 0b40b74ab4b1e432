"""A cell is one run of a sweep: its name, its experiment, and the command that trains it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from csi_theory.config.keys import Config
from csi_theory.config.settings import Settings
from csi_theory.datasets.items import DataFiles
from csi_theory.learners.protocol import Machine
from csi_theory.runs.experiment import Experiment, build_experiment
from csi_theory.targets.load import load_target, parse_target

SEED_MODELS, ADDERS = "seed-models", "adders"  # the folders of the shared models
PATH_KEYS = ("labelled", "unlabelled", "test", "seed_model", "adder")
ADDER_SETTINGS = [("adder", "learned"), ("adder", "exact")]  # any other adder is a run's folder


class Cell(NamedTuple):
    name: str  # made of its own axis values alone, so it stays when an axis grows
    command: list[str]  # `run`, and all that a config cannot say, for any working directory
    experiment: Experiment

    @property
    def config(self) -> Config:
        return self.experiment.config


def make_cell(
    name: str,
    target: str,
    settings: Settings,
    folder: Path,
    machine: Machine,
    given: Collection[str] | None = None,
) -> Cell:
    """`settings` are config keys and the other flags of `csi run`, with paths from `folder`."""
    settings, folder = dict(settings), folder.absolute()
    file, _, rule = parse_target(target)
    if file:
        target = f"{folder / file}:{rule}" if rule else str(folder / file)
    command = ["run", target]
    for key in ("learner", "teacher"):
        if key in settings:
            settings[key] = _locate(str(settings[key]), folder)
            command += [f"--{key}", settings[key]]
    paths = {}
    for key in PATH_KEYS:
        if key in settings and (key, settings[key]) not in ADDER_SETTINGS:
            paths[key] = folder / Path(str(settings.pop(key))).expanduser()
            command += [f"--{key.replace('_', '-')}", str(paths[key])]
    columns, encoding = settings.pop("columns", []), settings.pop("encoding", None)
    columns = (
        [str(pair) for pair in columns] if isinstance(columns, list | tuple) else [str(columns)]
    )
    command += [f"--columns={pair}" for pair in columns]
    command += [f"--encoding={encoding}"] if encoding else []

    labelled, unlabelled, test, seed_model, adder = map(paths.get, PATH_KEYS)
    experiment = build_experiment(
        load_target(target),
        settings,
        machine,
        files=DataFiles.of(labelled, unlabelled, test, columns, encoding and str(encoding)),
        given=None if given is None else [key for key in given if key in settings],
        seed_model=seed_model,
        adder=adder,
    )
    return Cell(name, command, experiment)


def slug(value: object) -> str:
    """Text that is safe in a file's name, on a command line and in a Slurm script."""
    return re.sub(r"[^A-Za-z0-9_.+]+", "-", str(value)).strip("-.") or "_"


def _locate(model: str, folder: Path) -> str:
    """A learner's or teacher's name, with the full path of its file or its model's folder."""
    file, _, member = model.rpartition(":")
    if file.endswith(".py"):
        return f"{folder / Path(file).expanduser()}:{member}"
    local = folder / Path(model.removeprefix("hf:")).expanduser()
    return f"hf:{local.resolve()}" if model.startswith("hf:") and local.is_dir() else model
