"""A stored run's task, data and learner, from its own copies alone."""

import pickle
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from csi_theory.core.contract import Rule, Task
from csi_theory.datasets.data_files import FileData, FileRows, read_copies
from csi_theory.datasets.dataset import Dataset
from csi_theory.datasets.files import FileDataset
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.errors import InputError
from csi_theory.learners.custom import CustomFactory, factory_of
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.learners.registry import make_factory
from csi_theory.runs.experiment import LEARNER_PICKLE, TARGET_PICKLE
from csi_theory.store import storage
from csi_theory.store.directory import DATA, RunDirectory
from csi_theory.store.storage import Files
from csi_theory.store.trust import BESIDE, LEARNER, OBJECTS, SOURCE
from csi_theory.targets.load import Target, load_target
from csi_theory.targets.source import takes
from csi_theory.tasks import BUILT_IN

UNDECLARED = "a run keeps only the files that a class names in data_files; add it there, and repeat"


def kept_target(directory: RunDirectory, objects: tuple[Task | None, Rule] | None = None) -> Target:
    """`objects` stand in for the run's own task and rule."""
    name = directory.manifest().config.target
    file, _, rule_name = name.rpartition(":")
    if name in BUILT_IN:
        return load_target(name)
    if objects or not file.endswith(".py"):
        task, rule = objects or _unpickle(directory, TARGET_PICKLE, "task and rule")
        return Target.of(name, task, rule, objects=(task, rule))
    folder = _unpack(directory.kept(BESIDE) | {file: (directory.path / SOURCE).read_bytes()})
    try:
        return load_target(f"{folder / file}:{rule_name}")
    except FileNotFoundError as error:
        missing = Path(error.filename or "a file").name
        raise InputError(f"the run's task reads {missing}, but {UNDECLARED} csi run") from None


def kept_dataset(directory: RunDirectory, target: Target) -> Dataset:
    config, _, record = directory.manifest()
    if "data" not in record.hashes:
        return SampledDataset(target, config)
    return FileDataset(target, config, lambda task: FileData.of(kept_rows(directory), task))


def kept_rows(directory: RunDirectory) -> FileRows:
    if not directory.kept(DATA):
        raise InputError(f"{directory.path / DATA} is missing; the run's command restores it")
    return read_copies(_unpack(directory.kept(DATA)))


def kept_learner(directory: RunDirectory, machine: Machine, learner: Any = None) -> LearnerFactory:
    """`learner` stands in for a class of the user's."""
    config, _, record = directory.manifest()
    factory: LearnerFactory
    if learner is not None:
        factory = factory_of(learner)
    elif config.learner.startswith("python:"):
        (stored,) = _unpickle(directory, LEARNER_PICKLE, "learner")
        needs_arguments = isinstance(stored, type) and not takes(stored)
        # Without its arguments, all that the model is must come from its `load`.
        factory = (
            CustomFactory(lambda: stored.__new__(stored)) if needs_arguments else factory_of(stored)
        )
    elif config.learner.rpartition(":")[0].endswith(".py"):
        factory = make_factory(str(_unpack(directory.kept(LEARNER)) / config.learner), machine)
    else:
        factory = make_factory(config.learner, machine)
    factory.found = record.learner
    return factory


def _unpickle(directory: RunDirectory, name: str, what: str) -> Any:
    remedy = f"give the {what} to open_run"
    data = directory.kept(OBJECTS).get(name)
    if not data:
        raise InputError(
            f"the run's {what} could hold a key or could not be pickled, and was not stored;"
            f" {remedy}, or define it in a file"
        )
    try:
        return pickle.loads(data)
    except Exception as error:
        raise InputError(f"the run's {what} cannot be loaded here ({error}); {remedy}") from None


def _unpack(files: Files) -> Path:
    """Into a private folder, so that nothing is imported that the run's checksums do not list."""
    folder = Path(_scratch().name, storage.digest(repr(sorted(files)).encode())[:8])
    folder /= storage.digest_all(files)[:16]
    if not folder.exists():
        storage.write_files(folder, files)
    return folder


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="csi-", ignore_cleanup_errors=True)
