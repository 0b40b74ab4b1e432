"""`compare`, which sets the method beside its baselines."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from csi_theory.config.keys import settings_in_use
from csi_theory.config.settings import Settings
from csi_theory.core.contract import Rule, defines
from csi_theory.core.sizes import dimensions
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.log import logger
from csi_theory.paths import PathLike, to_path
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.open import StoredRun
from csi_theory.runs.spec import RunSpec
from csi_theory.store import migrate
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results
from csi_theory.sweeps.execution import Options, words
from csi_theory.sweeps.file import run_name
from csi_theory.sweeps.job import Job
from csi_theory.sweeps.plan import Plan
from csi_theory.sweeps.report import Sweep
from csi_theory.sweeps.sweep import read_numbers

with importing("paper_figs"):
    from paper_figs.compare import FILES, ComparisonTable
    from paper_figs.comparison import Method, methods_of

METHODS = ("seed", "direct", "unfiltered", "filtered", "leaves", "inference", "matched", "oracle")
MATCHED = "matched"
BASELINES = {"seed": "seed", "inference": "inference", MATCHED: "inference"}
# The tables use the last round alone, and no slice.
SCORING = {
    "test.ahead": False,
    "test.every": 1000,
    "test.slice_problems": 0,
    "test.curve_points": 0,
}


class Comparison(ComparisonTable):
    """The table, with the `sweep` that trained its runs and why any method is `left_out`."""

    def __init__(
        self, methods: list[Method], left_out: dict[str, str], sweep: Sweep, out: PathLike | None
    ) -> None:
        super().__init__(methods, [f"{name} is left out: {why}." for name, why in left_out.items()])
        self.left_out = left_out
        files = self.write(to_path(out).absolute()) if out else []
        self.sweep = replace(sweep, files=[*sweep.files, *files])

    @property
    def exit_status(self) -> int:
        return int(any(job["state"] not in ("finished", "stalled") for job in self.sweep.jobs))

    def to_dict(self) -> dict[str, Any]:
        return {**self.sweep.to_dict(), "left_out": self.left_out, **super().to_dict()}

    def headline(self) -> str:
        return self.text()

    def __str__(self) -> str:
        jobs = [job | {"accuracy": None} for job in self.sweep.jobs]  # it is another mean
        return f"{replace(self.sweep, jobs=jobs)}\n\n{self.text()}".strip()


def compare(
    task: Any, rule: Rule | None = None, *, seeds: Any = None, methods: Any = (), **keywords: Any
) -> Comparison | Sweep:
    """Compare the method with its baselines, as `csi compare` does. The same call again resumes.

    Args:
        task: as for `improve`. Or runs that you have, as `Run`s or folders, in a list or in a dict
            from each method's name to its run or runs; then nothing is trained.
        rule: as for `improve`.
        seeds: one, several, or text such as "0..2", which is the default.
        methods: what to compare with "filtered"; by default all but "agreement".
        **keywords: those of `improve` and of `sweep`. A `strategy` is one more method.

    Returns:
        The table, with `rows()`, `plot()`, `latex()` and `markdown()`. With `dry_run` or `status`,
        or if every run failed, a row for each job instead.

    Raises:
        InputError: an argument cannot be used, or `out` holds other runs.
    """
    if isinstance(task, list | tuple | Mapping):
        if rule or seeds or methods or keywords.keys() - {"out"}:
            raise InputError("runs that you already have are compared as they are; give only out")
        return Comparison(_methods_of(task), {}, Sweep([]), keywords.get("out"))
    how = Options(**{f.name: keywords.pop(f.name) for f in fields(Options) if f.name in keywords})
    names = _read_methods(methods, keywords.pop("strategy", None))
    if seeds is not None and keywords.get("seed") is not None:
        raise InputError("give either --seed or --seeds, not both")
    spec = RunSpec.of(task, rule, **keywords)
    if seeds is None:
        seeds = "0..2" if "seed" in spec.repeated else spec.settings.get("seed", "0..2")
    with how.planning(FILES) as plan:
        jobs, left_out = _add_methods(plan, spec, names, read_numbers(seeds, "--seeds"))
    sweep = how.execute(plan)
    if how.dry_run or how.status:
        return sweep
    found = [_method(name, jobs[name]) for name in names if name in jobs]
    left_out |= {method.name: "its runs failed" for method in found if not method.runs}
    scored = [method for method in found if method.runs]
    return Comparison(scored, left_out, sweep, how.out) if scored else sweep


def _add_methods(
    plan: Plan, spec: RunSpec, names: list[str], seeds: list[int]
) -> tuple[dict[str, list[Job]], dict[str, str]]:
    """The jobs of each method, and why the other methods cannot apply."""
    filtered = plan.add(_runs(plan, spec, "filtered", seeds))
    jobs, left_out = dict.fromkeys(("filtered", "seed", "inference"), filtered), {}
    for name in (name for name in names if name not in jobs):
        try:
            runs = _matched(plan, filtered) if name == MATCHED else _runs(plan, spec, name, seeds)
        except InputError as error:
            left_out[name] = str(error)
            logger.info(f"{name} is left out: {error}")
        else:
            jobs[name] = plan.add(runs)
    for job, origin in zip(jobs.get(MATCHED, ()), filtered, strict=False):
        job.needs.append(origin)
        job.work = replace(job.run, spec=replace(job.run.spec, seed_model=origin.folder))
    return jobs, left_out


def _read_methods(methods: Any, strategy: str | None) -> list[str]:
    known = (*METHODS, "agreement")
    asked = [*([name.lower() for name in words(methods)] or METHODS), strategy or "filtered"]
    if unknown := [name for name in asked if name not in known]:
        raise InputError(f"there is no method {unknown[0]!r}; choose from {', '.join(known)}")
    return [name for name in known if name in (*asked, "filtered")]


def _runs(
    plan: Plan, spec: RunSpec, strategy: str, seeds: list[int]
) -> list[tuple[str, Experiment]]:
    runs = []
    for seed in seeds:
        own: Settings = {"strategy": strategy, "seed": seed}
        name, scoring = run_name("methods", own), dict(SCORING)
        with suppress(InputError):  # a stored run goes on being scored as it began
            stored = RunDirectory(plan.directory.runs / name).manifest().config
            scoring = {key: settings_in_use(stored)[key] for key in SCORING}
        own["test.baselines"] = strategy == "filtered"
        chosen = {key: spec.settings[key] for key in spec.settings if key not in spec.repeated}
        settings = {**spec.settings, **scoring, **chosen, **own}
        repeated = {*spec.repeated} - {*scoring, *own}
        runs.append((name, plan.load(replace(spec, settings=settings, repeated=repeated))))
    if strategy == "unfiltered" and not defines(runs[0][1].dataset.rule, "accept"):
        raise InputError("the rule has no filter")
    runs[0][1].check()
    return runs


def _matched(plan: Plan, filtered: Sequence[Job]) -> list[tuple[str, Experiment]]:
    """Each is a filtered run without its rounds, which is tested at the same sizes."""
    runs = []
    for run in (job.run for job in filtered):
        config, dataset = run.config, run.dataset
        if not config.rounds:
            raise InputError("there is no round to match")
        if run.stored and migrate.had_other_tests(run.stored.record.first_format):
            raise InputError("the stored runs were tested on other problems; use a new out")
        if not dataset.data.test and not defines(dataset.task, "solve"):
            raise InputError("only test labels can score it")
        own: Settings = {"matched_rounds": config.rounds, "seed": config.seed}
        sizes = sorted({max(dimensions(size)) for size in dataset.schedule.tested})
        settings = {**settings_in_use(config), **run.spec.settings, **own, "rounds": 0}
        settings["test.sizes"] = () if dataset.data.unlabelled else sizes
        spec = replace(run.spec, settings=settings, repeated=(), seed_model=None)
        runs.append((run_name("methods", own), plan.load(spec)))
    return runs


def _method(name: str, jobs: Sequence[Job]) -> Method:
    runs = []
    for job in (job for job in jobs if job.has_result):
        run = Results.read(job.folder)
        if name == MATCHED:  # `test.sizes` names all the shapes of a size, and a round only some
            sizes = job.needs[0].run.dataset.schedule.tested
            run = replace(run, inference=[row for row in run.inference if row["size"] in sizes])
        runs.append(run)
    return Method(name, runs, BASELINES.get(name, ""))


def _methods_of(runs: Sequence[Any] | Mapping[str, Any]) -> list[Method]:
    """A name is a method of its own, since a config does not tell two instances apart."""
    if not runs or not isinstance(runs, Mapping):
        return methods_of(map(_read, runs))
    methods = []
    for name, own in runs.items():
        results = [*map(_read, own if isinstance(own, list | tuple) else [own])]
        by_seed = {f"{name},seed={run.config.seed}": run for run in results}
        if len(by_seed) < len(results):
            raise InputError(f"the runs of {name} must differ in their seeds")
        methods += methods_of({name: results[0]} if len(results) == 1 else by_seed)
    return methods


def _read(run: Any) -> Results:
    return run.results if isinstance(run, StoredRun) else Results.read(to_path(run))
