"""Seed models and helper models from other runs: copied in, and identified by their hashes."""

from pathlib import Path

from csi_theory.config.settings import StoredConfig
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.store.directory import CONFIG, EXAMPLES, TABLES, RunDirectory
from csi_theory.store.results import read_config
from csi_theory.store.storage import Files

SEED_MODEL, ADDER = "borrowed-seed-model", "borrowed-adder"
FLAGS = {SEED_MODEL: "--seed-model", ADDER: "--adder"}


def seed_model_of(run: Path) -> Files:
    source = RunDirectory(run)
    if not source.rounds():
        raise InputError(f"{run} has not finished its seed model")
    return source.model(0) | {name: source.read(0, name) for name in (EXAMPLES, TABLES)}


def last_model_of(run: Path) -> Files:
    config, source = read_config(run), RunDirectory(run)
    if source.rounds() <= config.rounds:
        raise InputError(f"{run} is not finished; its csi run command resumes it")
    return {**source.model(config.rounds), CONFIG: StoredConfig(config, ()).json()}


def model_in(borrowed: Files) -> Files:
    return {name: data for name, data in borrowed.items() if name not in (EXAMPLES, TABLES, CONFIG)}


def read_borrowed(out: Path, folder: str) -> Files:
    remedy = f"delete {out / folder} if it is there, and give {FLAGS[folder]} again"
    return storage.read_folder(out / folder, remedy)
