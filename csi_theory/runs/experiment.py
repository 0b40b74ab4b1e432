"""What `build` makes of a `RunSpec`: the data, the rule and the learner, ready to train."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config, settings_in_use
from csi_theory.config.settings import Settings
from csi_theory.datasets.dataset import Dataset
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.learners.teachers import Teacher, open_teacher
from csi_theory.runs import behaviour
from csi_theory.runs.spec import RunSpec
from csi_theory.store.directory import DATA, REPLIES, SEED_MODEL, model_in
from csi_theory.store.manifest import Manifest, RunRecord
from csi_theory.store.storage import Files, digest_all
from csi_theory.store.trust import BESIDE, LEARNER, OBJECTS, SOURCE
from csi_theory.targets.load import Target
from csi_theory.targets.pickling import pickled_code, pickled_to_share
from csi_theory.targets.source import without_comments

TARGET_PICKLE, LEARNER_PICKLE = "target.pickle", "learner.pickle"
# The keys that decide the seed model, whatever the learner is. A task adds its own data keys.
SEED_KEYS = ("teacher", "seed", "seed_sizes", "seed_accuracy")
SEED_KEYS_OF_SECTIONS = ("teaching.", "data.")
LATER_KEYS = ("teaching.concurrency", "data.examples", "data.budget")


@dataclass(frozen=True)
class Experiment:
    spec: RunSpec
    dataset: Dataset
    learner: LearnerFactory
    machine: Machine
    given: Collection[str]  # the keys that the user chose
    stored: Manifest | None = None  # of the run that it resumes
    borrowed: Mapping[str, Files] = field(default_factory=dict)  # by the folder of the run's copy

    @property
    def config(self) -> Config:
        return self.dataset.config

    @property
    def target(self) -> Target:
        return self.dataset.target

    def check(self) -> None:
        """Raise on a fault that would spoil the run."""
        self.dataset.check(self.learner)

    def open_teacher(self, out: Path) -> Teacher:
        teacher, replies = self.spec.settings["teacher"], self.spec.replies or out / REPLIES
        return open_teacher(teacher, self.dataset.task, self.config.teaching, self.machine, replies)

    def seed_settings(self) -> Settings:
        """The settings that decide the seed model. Runs that agree on them can share one."""
        settings = settings_in_use(self.config)
        if not self.config.seed_accuracy:  # otherwise a vote has a say in which checkpoint is kept
            settings.pop("quorum", None)

        def decides(key: str) -> bool:
            is_shared = key in SEED_KEYS or key.startswith(SEED_KEYS_OF_SECTIONS)
            return (is_shared and key not in LATER_KEYS) or self.learner.decides_seed_model(key)

        return {key: value for key, value in settings.items() if decides(key)}

    @cached_property
    def data_copies(self) -> Files:
        return self.dataset.data.copies(self.dataset.task)

    def copies(self) -> dict[str, bytes | Files]:
        """What the run keeps, by name. It has no teacher, and only the code of a learner."""
        target, learner = self.target, self.spec.settings.get("learner", "")
        objects = {}
        if target.objects:
            objects[TARGET_PICKLE] = pickled_to_share(*target.objects)
        if self.config.learner.startswith("python:"):
            cls = learner if isinstance(learner, type) else type(learner)
            objects[LEARNER_PICKLE] = pickled_code(cls)
        folders = {BESIDE: dict(target.needed_files), LEARNER: dict(self.learner.source)}
        folders |= {OBJECTS: objects, DATA: self.data_copies, **self.borrowed}
        return {SOURCE: target.file.read_bytes(), **folders} if target.file else {**folders}

    @cached_property
    def manifest(self) -> Manifest:
        record = self.stored.record if self.stored else RunRecord()
        hashes = {
            "task": behaviour.digest(self.dataset),
            "data": digest_all(self.data_copies),
            "learner": digest_all(without_comments(self.learner.source)),
        }
        for folder, files in self.borrowed.items():
            hashes["seed_model" if folder == SEED_MODEL else "helper"] = digest_all(model_in(files))
        found: dict[str, Any] = {name: digest for name, digest in hashes.items() if digest}
        record = replace(record, hashes={**record.hashes, **found}, learner={**self.learner.found})
        given = self.stored.given if self.stored else ()
        return Manifest(self.config, {*given, *self.given}, record)
