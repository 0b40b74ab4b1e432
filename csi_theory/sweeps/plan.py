"""From a sweep's cells to jobs: each distinct run once, after the models that it borrows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from csi_theory.config.comparison import BORROWED, compare_to_resume, describe
from csi_theory.config.keys import Config
from csi_theory.config.schema import build, settings_of
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Work
from csi_theory.runs.cost import estimate_cost
from csi_theory.runs.experiment import Experiment, build_experiment
from csi_theory.store.borrowing import ADDER, FLAGS, SEED_MODEL
from csi_theory.store.directory import RunDirectory
from csi_theory.store.storage import digest
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import ADDERS, SEED_MODELS, Cell, slug
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.resume import Begun
from csi_theory.targets.load import Target

SEED_TESTS = 100  # only for a shared seed model's own log: each borrower scores it in full


def plan(cells: Sequence[Cell], directory: SweepDirectory) -> list[Job]:
    """The cells' jobs, then those of the shared models that they still need."""
    begun = Begun(directory.begun(), cells)
    jobs: list[Job] = []
    by_config: dict[Config, Job] = {}

    def job_for(cell: Cell) -> Job:
        if cell.config not in by_config:
            jobs.append(Job(cell.name, directory.runs / cell.name, cell.command, cell.experiment))
            by_config[cell.config] = jobs[-1]
            _refuse_if_taken(jobs[-1], cell.config)
        return by_config[cell.config]

    for cell in cells:
        job_for(begun.place(cell))
    for job in jobs:  # the list grows: an adder needs a seed model too
        if job.experiment is None or not job.experiment.config.rounds or job.finished():
            continue
        config, helper = job.experiment.config, job.experiment.target.spec.helper
        stored = RunDirectory(job.folder).stored()
        # A run that began by training its own model goes on that way.
        if (not stored or stored.config.seed_model_hash) and not (job.folder / SEED_MODEL).exists():
            seed_model = begun.rename(_seed_model(job.command, job.experiment))
            job.needs[FLAGS[SEED_MODEL]] = job_for(seed_model)
        lacks = (not stored or stored.config.adder_hash) and not (job.folder / ADDER).exists()
        if helper and helper.learned(config) and lacks:
            adder = build_experiment(Target(helper.spec), helper.settings(config))
            name = f"{ADDERS}/preset={adder.config.preset},seed={adder.config.seed}"
            cell = Cell(name, ["run", helper.spec.name], adder)
            job.needs[FLAGS[ADDER]] = job_for(begun.place(cell))
    return jobs


def estimate(jobs: Iterable[Job]) -> None:
    """Give each job the cost of the rounds that it has yet to train."""
    costs: dict[Config, list[Work]] = {}
    for job in jobs:
        if job.experiment is not None and not job.finished():
            alike = replace(job.experiment.config, seed=0, strategy="filtered", seed_accuracy=0)
            if alike not in costs:
                costs[alike] = estimate_cost(job.experiment.with_config(alike)).rounds
            first = len(job.found.rounds) or int(FLAGS[SEED_MODEL] in job.needs)
            left = sum(costs[alike][first:], Work())
            job.steps, job.flops = left.steps, left.flops


def longest_chains_first(jobs: Sequence[Job]) -> list[Job]:
    """By the work from a job's start to the end of all that waits for it.

    Short jobs are thus left for last, where they even out the workers' finishing times.
    """
    dependants: dict[Job, list[Job]] = {job: [] for job in jobs}
    for job in jobs:
        for lender in job.needs.values():
            dependants.setdefault(lender, []).append(job)

    def chain(job: Job) -> int:
        return job.flops + max(map(chain, dependants[job]), default=0)

    return sorted(jobs, key=chain, reverse=True)


def _refuse_if_taken(job: Job, config: Config) -> None:
    if not (stored := RunDirectory(job.folder).stored()):
        RunDirectory(job.folder).refuse_unless_for(config)
    elif differences := compare_to_resume(stored.config, config, ignoring=BORROWED):
        found = describe(differences)
        raise InputError(
            f"{job.folder} holds another run ({found}); move it away, or choose another --out"
        )


def _seed_model(command: list[str], experiment: Experiment) -> Cell:
    """The run of no rounds that serves every config with these seed settings."""
    config, usual = experiment.config, settings_of(Config())
    settings = {k: v for k, v in experiment.seed_settings().items() if v != usual[k]}
    settings["preset"] = config.preset
    mark = digest(repr(sorted(settings.items())).encode())[:8]
    settings |= {"rounds": 0, "train.batch": config.train.seed_batch, "test.problems": SEED_TESTS}
    name = f"{SEED_MODELS}/{slug(config.target)[:100]}-{mark},seed={config.seed}"
    return Cell(
        name,
        command,
        replace(experiment.with_config(build(Config, settings)), given=(), inherited={}),
    )
