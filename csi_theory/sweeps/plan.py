"""From named runs to jobs: each distinct run once, after the models that it borrows."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from csi_theory.config.comparison import differences
from csi_theory.config.keys import Config, settings_in_use
from csi_theory.config.settings import Settings
from csi_theory.errors import InputError
from csi_theory.learners.identity import identify
from csi_theory.learners.protocol import Machine
from csi_theory.paths import PathLike
from csi_theory.runs import behaviour, helpers
from csi_theory.runs.build import build
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.resuming import ALWAYS_CHOSEN
from csi_theory.runs.spec import MODELS, RunSpec
from csi_theory.store.directory import REPLIES, SEED_MODEL, RunDirectory
from csi_theory.store.manifest import Manifest
from csi_theory.store.storage import digest
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import HELPERS, SEED_MODELS, run_name
from csi_theory.sweeps.job import Job, objects_in
from csi_theory.tasks import BUILT_IN

# A shared seed model is scored only for its log, since each run scores it again.
SEED_RUN = {"rounds": 0, "test.problems": 100, "test.slice_problems": 0, "test.sizes": ()}


class Plan:
    def __init__(self, directory: SweepDirectory, machine: Machine) -> None:
        self.directory, self.machine = directory, machine
        self.jobs: dict[Job, None] = {}  # in the order in which they were asked for
        self._taken: set[str] = set()
        self._by_identity: dict[object, Job] = {}
        self._asked: dict[str, object] = {}  # the identity that each name stands for
        self._older: dict[object, Settings] = {}  # what has changed in a preset since the first run
        self._stored: dict[str, Manifest] = {}
        for name in directory.names():
            with suppress(InputError):  # a damaged run matters only to a sweep that asks for it
                self._stored[name] = RunDirectory(directory.runs / name).manifest()

    def load(self, spec: RunSpec) -> Experiment:
        return build(replace(spec, replies=self.directory.runs / REPLIES), self.machine)

    def add(self, runs: Iterable[tuple[str, Experiment]]) -> list[Job]:
        """A job for each. The stored runs are found first, since new ones take their presets."""
        named = [(name, run, _identity(run)) for name, run in runs]
        for name, _, identity in named:
            if self._asked.setdefault(name.lower(), identity) != identity:
                raise InputError(f"two different runs would be called {name}; name each block")
        for name, run, identity in sorted(named, key=lambda each: each[0] not in self._stored):
            if identity not in self._by_identity and (job := self._find(name, run)):
                self._by_identity[identity] = job
        for name, run, identity in named:
            if identity not in self._by_identity:
                self._by_identity[identity] = self.new(name, self._under_older_preset(run))
        jobs = [self._by_identity[identity] for _, _, identity in named]
        self.jobs |= dict.fromkeys(jobs)
        return jobs

    def new(self, name: str, work: Any) -> Job:
        self._taken.add(name)
        return Job(name, self.directory.runs / name, self.directory.logs / f"{name}.log", work)

    def share_models(self) -> None:
        """Have the runs borrow their seed models and helpers from jobs of their own."""
        done: set[Job] = set()
        while waiting := [job for job in self.jobs if job not in done]:
            for job in waiting:
                if isinstance(job.work, Experiment) and job.state in ("new", "begun"):
                    job.work = replace(job.work, spec=self._borrowing(job, job.work))
            done.update(waiting)

    def _borrowing(self, job: Job, run: Experiment) -> RunSpec:
        def lacks(folder: str, hash_name: str) -> bool:
            """Not if the user lends it, the run has its copy, or it began by training its own."""
            borrows = run.stored is None or hash_name in run.stored.record.hashes
            return borrows and folder not in run.borrowed and not (job.folder / folder).exists()

        spec, helper = run.spec, helpers.learned_helper(run.dataset)
        if run.config.rounds and lacks(SEED_MODEL, "seed_model"):
            seed_run = self.load(_seed_spec(run))
            mark = digest(repr(_identity(seed_run)).encode())[:8]
            name = run_name(SEED_MODELS, {run.config.target: mark, "seed": run.config.seed})
            job.needs += self.add([(name, seed_run)])
            if job.needs[-1].state == "new" and (seed := job.needs[-1].run.dataset.teacher_seed):
                _ = seed.problems  # which refuses a task that cannot use this teacher
            spec = replace(spec, seed_model=job.needs[-1].folder)
        if helper and lacks(helpers.borrowed_folder(helper), "helper"):
            theirs = self.load(helpers.helper_spec(run.dataset, helper))
            job.needs += self.add([(run_name(f"{helper.name}s", {**theirs.spec.settings}), theirs)])
            spec = replace(spec, settings={**spec.settings, helper.name: job.needs[-1].folder})
        return spec

    def _find(self, name: str, run: Experiment) -> Job | None:
        """In the run's own folder, or else in any that no other run has asked for."""
        directory = RunDirectory(self.directory.runs / name)
        if directory.exists() and name not in self._taken:
            return self._resume(name, run)
        directory.require_free_or_a_run()
        for other, stored in self._stored.items():
            is_free = other.lower() not in self._asked and other not in self._taken
            if is_free and _may_be(other, stored, name, run):
                with suppress(InputError):
                    return self._resume(other, run)
        return None

    def _resume(self, name: str, asked: Experiment) -> Job:
        directory = RunDirectory(self.directory.runs / name)
        try:
            directory.verify()
        except InputError as error:
            job = self.new(name, asked)
            job.state, job.reason = "damaged", str(error)
            return job
        spec = asked.spec
        if name.startswith(f"{SEED_MODELS}/"):  # its other settings are of no use to any run
            stored = settings_in_use(directory.manifest().config)
            spec = replace(spec, settings={**stored, **spec.settings})
        try:
            run = build(spec, self.machine, directory.path)
        except InputError as error:
            if behaviour.MEMBERS["sample"] not in str(error):
                raise
            run = asked  # the order of a set differs from the workers', so one of them must judge
        if run.config.rounds:  # a shared seed model holds only a part of its preset
            changed = differences(settings_in_use(run.config), settings_in_use(asked.config))
            if run.dataset.data.unlabelled:  # the data decided them
                changed.pop("rounds", None)
            older = self._older.setdefault(_preset(run.config), {})
            older |= {key: old for key, (old, _) in changed.items()}
        last = (run.config.rounds, run.stored.record.last_round) if run.stored else ()
        job = self.new(name, run)
        job.state = "finished" if directory.rounds() - 1 in last else "begun"
        return job

    def _under_older_preset(self, run: Experiment) -> Experiment:
        """Otherwise a new run could not be compared with the stored ones."""
        if not (older := self._older.get(_preset(run.config))):
            return run
        settings = {**settings_in_use(run.config), **older, **run.spec.settings}
        repeated = settings.keys() - run.given
        return self.load(replace(run.spec, settings=settings, repeated=repeated))


def _preset(config: Config) -> object:
    return config.target, config.preset, config.learner


def _identity(run: Experiment) -> object:
    """The config, and all that it does not say."""
    spec = run.spec
    task = "" if run.config.target in BUILT_IN else spec.task
    given = (task, spec.seed_model, *map(spec.settings.get, (*MODELS, *HELPERS)))
    named = [str(each) for each in given if each and isinstance(each, PathLike)]
    sources = tuple(each for each in named if each not in settings_in_use(run.config).values())
    files = repr([*map(list, (*spec.files.values(), spec.format.columns)), spec.format.encoding])
    return run.config, sources, files, identify(objects_in(spec))


def _may_be(old_name: str, stored: Manifest, name: str, run: Experiment) -> bool:
    """A run is known by its config. Within its group, its preset may have changed since."""
    found = {*differences(settings_in_use(stored.config), settings_in_use(run.config))}
    old_group, *old_axes = re.split("[/,]", old_name.removesuffix("/base"))
    group, *axes = re.split("[/,]", name)
    teacher = run.spec.settings.get("teacher", "")
    if run.config.learner.startswith("python:") or teacher != run.config.teacher:
        # A config does not say which object or file this was, so the name has to.
        return old_group == group and {*old_axes} <= {*axes}
    if old_group == group:
        found &= {*ALWAYS_CHOSEN, *run.spec.settings, *stored.given} - {"rounds"}
    return not found


def _seed_spec(run: Experiment) -> RunSpec:
    """The run of no rounds that serves every config with these seed settings."""
    settings = run.seed_settings() | SEED_RUN
    kept = ("preset", "rule.", "teaching.") if run.config.teacher else ("preset",)
    settings |= {k: v for k, v in settings_in_use(run.config).items() if k.startswith(kept)}
    settings |= {key: run.spec.settings[key] for key in MODELS if key in run.spec.settings}
    if "train.seed_batch" in settings:  # both must be multiples of train.groups
        settings["train.batch"] = settings["train.seed_batch"]
    if run.config.target in BUILT_IN:  # whichever of its rules the run has
        return replace(run.spec, task=run.config.target, rule=None, settings=settings, repeated=())
    return replace(run.spec, settings=settings, repeated=())
