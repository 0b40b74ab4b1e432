"""Seed models and adders from other runs: copied in, and identified by their hashes."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from csi_theory.errors import InputError
from csi_theory.runs import storage
from csi_theory.runs.config import Config
from csi_theory.runs.directory import TABLES, WEIGHTS, RunDirectory, config_json
from csi_theory.runs.results import read_config
from csi_theory.runs.settings import differences, seed_settings

SEED_MODEL, ADDER = "borrowed-seed-model", "borrowed-adder"
FLAGS = {SEED_MODEL: "--seed-model", ADDER: "--adder"}


@dataclass
class Loans:
    """The files to copy in, by folder, and the config that names their hashes."""

    config: Config
    folders: dict[str, dict[str, bytes]] = field(default_factory=dict)

    def copy_into(self, out: Path) -> None:
        for name, files in self.folders.items():
            if not (out / name).exists():
                storage.write_folder(out / name, files)


def borrow(config: Config, out: Path, seed_model: Path | None, adder: Path | None) -> Loans:
    """What `out` has already borrowed need not be named again: its source may be gone."""
    if (out / "config.json").is_file():
        begun = read_config(out)
        config = replace(config, seed_model_hash=begun.seed_model_hash, adder_hash=begun.adder_hash)
    folders = {}
    if seed_model is not None:
        folders[SEED_MODEL] = _seed_model(config, seed_model)
        config = replace(config, seed_model_hash=storage.digest(folders[SEED_MODEL][WEIGHTS]))
    if adder is not None:
        folders[ADDER] = _adder(config, adder)
        config = replace(config, adder_hash=storage.digest(folders[ADDER][WEIGHTS]))
    return Loans(config, folders)


def read_borrowed(out: Path, folder: str, name: str) -> bytes:
    remedy = f"delete {out / folder} if it is there, and give {FLAGS[folder]} again"
    return storage.read_checked(out / folder / name, remedy)


def _seed_model(config: Config, run: Path) -> dict[str, bytes]:
    if found := differences(seed_settings(read_config(run)), seed_settings(config)):
        raise InputError(f"the seed model of {run} does not suit this run ({found})")
    source = RunDirectory(run)
    if not source.rounds():
        raise InputError(f"{run} has not finished its seed model")
    return {WEIGHTS: source.weights(0), TABLES: json.dumps(source.tables(0)).encode()}


def _adder(config: Config, run: Path) -> dict[str, bytes]:
    if config.target != "multiplication" or config.adder != "learned":
        raise InputError("--adder RUN serves only multiplication with adder = 'learned'")
    theirs, source = read_config(run), RunDirectory(run)
    if theirs.target != "addition":
        raise InputError(f"--adder needs a run of addition, but {run} is one of {theirs.target}")
    if source.rounds() <= theirs.rounds:
        raise InputError(f"{run} is not finished; its csi run command goes on with it")
    return {WEIGHTS: source.weights(theirs.rounds), "config.json": config_json(theirs)}
