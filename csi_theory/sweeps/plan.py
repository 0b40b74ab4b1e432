"""From a sweep's cells to jobs: each distinct run once, after the models that it borrows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from csi_theory.config.comparison import describe
from csi_theory.config.keys import Config
from csi_theory.config.schema import build, settings_of
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Work
from csi_theory.runs.cost import estimate_cost
from csi_theory.runs.experiment import Experiment, build_experiment
from csi_theory.store.borrowing import ADDER, FLAGS, SEED_MODEL
from csi_theory.store.directory import RunDirectory
from csi_theory.store.storage import digest
from csi_theory.sweeps.cells import ADDERS, SEED_MODELS, Cell, slug
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.resume import StoredRuns, obstacles
from csi_theory.targets.load import Target

SEED_TESTS = 100  # only for a shared seed model's own log: each borrower scores it in full
TEACHER_KEYS = ("teaching.", "rule.", "test.rare_sizes")  # how it is asked, and about what


def plan(cells: Sequence[Cell], directory: SweepDirectory) -> list[Job]:
    """The cells' jobs, then those of the shared models that they still need."""
    stored_runs = StoredRuns(directory.stored(), cells)
    jobs: list[Job] = []
    by_config: dict[Config, Job] = {}

    def job_for(cell: Cell) -> Job:
        if cell.config not in by_config:
            job = Job(cell.name, directory.runs / cell.name, cell.command, cell.experiment)
            _refuse_if_taken(RunDirectory(job.folder), cell.config)
            by_config[cell.config] = job
            jobs.append(job)
        return by_config[cell.config]

    for cell in cells:
        job_for(stored_runs.place(cell))
    for job in jobs:  # the list grows: an adder needs a seed model too
        if job.experiment is None or not job.experiment.config.rounds or job.finished():
            continue
        config, helper = job.experiment.config, job.experiment.target.spec.helper
        if _must_borrow(job, SEED_MODEL, "seed_model_hash"):
            seed_model = _seed_model(job.command, job.experiment)
            job.needs[FLAGS[SEED_MODEL]] = job_for(stored_runs.rename(seed_model))
        if helper and helper.learned(config) and _must_borrow(job, ADDER, "adder_hash"):
            adder = build_experiment(Target(helper.spec), helper.settings(config))
            name = f"{ADDERS}/preset={adder.config.preset},seed={adder.config.seed}"
            cell = Cell(name, ["run", helper.spec.name], adder)
            job.needs[FLAGS[ADDER]] = job_for(stored_runs.place(cell))
    return jobs


def estimate(jobs: Iterable[Job]) -> None:
    """Give each job the cost of the rounds that it has yet to train."""
    costs: dict[Config, list[Work]] = {}
    for job in jobs:
        if job.experiment is not None and not job.finished():
            alike = replace(job.experiment.config, seed=0, strategy="filtered", seed_accuracy=0)
            if alike not in costs:
                costs[alike] = estimate_cost(job.experiment.with_config(alike)).rounds
            first = 0 if job.trains_seed_model else max(len(job.found.rounds), 1)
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


def _refuse_if_taken(directory: RunDirectory, config: Config) -> None:
    stored = directory.stored()
    if not stored:
        return directory.refuse_unless_for(config)
    differences = obstacles(stored.config, config)
    if differences:
        raise InputError(
            f"{directory.path} holds another run ({describe(differences)}); move it away, or choose"
            " another --out"
        )


def _must_borrow(job: Job, model: str, hash_key: str) -> bool:
    """Not if the user lends the model, the run has its copy, or it began by training its own."""
    if FLAGS[model] in job.command or (job.folder / model).exists():
        return False
    stored = RunDirectory(job.folder).stored()
    return not stored or bool(getattr(stored.config, hash_key))


def _seed_model(command: list[str], experiment: Experiment) -> Cell:
    """The run of no rounds that serves every config with these seed settings."""
    config, usual = experiment.config, settings_of(Config())
    settings = {k: v for k, v in experiment.seed_settings().items() if v != usual[k]}
    settings["preset"] = config.preset
    if config.model.codec == "words":  # whatever the learner is, this says how problems are read
        settings["model.codec"] = "words"
    if config.teacher:
        settings |= {k: v for k, v in settings_of(config).items() if k.startswith(TEACHER_KEYS)}
    mark = digest(repr(sorted(settings.items())).encode())[:8]
    settings |= {"rounds": 0, "train.batch": config.train.seed_batch, "test.problems": SEED_TESTS}
    name = f"{SEED_MODELS}/{slug(config.target)[:100]}-{mark},seed={config.seed}"
    seed_model = experiment.with_config(build(Config, settings))
    return Cell(name, command, replace(seed_model, given=(), inherited={}))
