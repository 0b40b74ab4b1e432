"""`improve` trains a run, and `open_run` opens one."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

from csi_theory.api.run import Run
from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.log import logger
from csi_theory.paths import PathLike, Paths, to_path
from csi_theory.runs.build import build
from csi_theory.runs.cost import DryRun, count_requests, estimate_cost
from csi_theory.runs.diagnosis import diagnose
from csi_theory.runs.run import run
from csi_theory.runs.spec import RunSpec
from csi_theory.store.directory import RunDirectory
from csi_theory.store.trust import require_trust


@overload
def improve(
    task: Task | PathLike | None,
    rule: Rule | None = None,
    *,
    dry_run: Literal[True],
    **options: Any,
) -> DryRun: ...


@overload
def improve(task: Task | PathLike | None, rule: Rule | None = None, **options: Any) -> Run: ...


def improve(
    task: Task | PathLike | None,
    rule: Rule | None = None,
    *,
    out: PathLike | None = None,
    learner: Any = None,
    teacher: Any = None,
    labelled: Paths = None,
    unlabelled: Paths = None,
    test: Paths | Mapping[str, Any] = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    seed_model: PathLike | None = None,
    device: str | None = None,
    threads: int = 1,
    compile: bool = False,
    tensorboard: bool = False,
    trust_remote_code: bool = False,
    trust_code: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> Run | DryRun:
    """Self-improve a model, as `csi run` does. The same call again resumes.

    Args:
        task: a `Task`, or a TARGET of `csi run` such as "addition". With data files it may be None.
        rule: a `Rule`; left out with a TARGET.
        out: the run's directory.
        learner: "transformer" (the default), "hf:NAME", "FILE.py:CLASS", or your own class or
            instance with `fit`, `predict`, `save` and `load`.
        teacher: a model that labels the seed: "openai:MODEL", "hf:NAME", "FILE.py:CLASS", your
            own class or instance with `predict`, or a function from problems to labels.
        labelled: a file, or several, of small problems with their labels.
        unlabelled: likewise, of large problems.
        test: likewise, of labelled problems that are only scored; or a dict of `test` settings.
        columns: the problem and label columns, as in "question,answer" or "1,2"; or a list of such
            texts, for files that differ.
        encoding: that of the files, if it is not UTF-8.
        config: settings by dotted key, or a TOML file of them, or a run's config.json.
        seed_model: a run whose seed model is borrowed.
        device: any torch device; by default CUDA where there is one.
        threads: of the CPU.
        compile: compile the training step with `torch.compile`.
        tensorboard: log the loss and scores to `out/tensorboard` as the run goes.
        trust_remote_code: let a Hugging Face model run the code that comes with it.
        trust_code: run the code that somebody else's run holds, to resume it or borrow from it.
        dry_run: return the settings and the estimated cost, and train nothing.
        **settings: any config key, as in `rounds=4`, `seed_sizes="4..8"` or `train={"steps": 50}`.

    Returns:
        The run, opened at its last round.

    Raises:
        InputError: an argument or a file cannot be used, or `out` holds another run.
        RunError: training cannot go on, as when a round accepts no label.

    Example::

        run = improve(Reverse(), Halves(), out="reversal", seed_sizes="4..8", step=4, rounds=6)
        print(run.accuracy()[32], run.predict(["abcdefghijabcdefghij"]))
    """
    files = {"labelled": labelled, "unlabelled": unlabelled, "test": test}
    models = {"learner": learner, "teacher": teacher, "seed_model": seed_model}
    given: dict[str, Any] = {**files, **models, **settings}
    spec = RunSpec.of(task, rule, columns=columns, encoding=encoding, config=config, **given)
    machine = Machine(device, threads, compile, trust_remote_code, trust_code, tensorboard)
    folder = to_path(out) if out else None
    if dry_run:
        experiment = build(spec, machine, folder)
        experiment.check()
        return DryRun(experiment, estimate_cost(experiment), count_requests(experiment, folder))
    if folder is None:
        raise InputError("--out DIR is needed to hold the run")
    experiment = run(spec, folder, machine)
    own_learner = spec.settings["learner"] if experiment.config.learner[:7] == "python:" else None
    result = Run(folder, -1, machine, experiment.target.objects, own_learner)
    if diagnose(result.results):
        logger.warning("the run came out weak; its summary gives the likely causes")
    return result


def open_run(
    path: PathLike,
    round: int = -1,
    *,
    device: str | None = "cpu",
    threads: int = 1,
    task: Task | None = None,
    rule: Rule | None = None,
    learner: Any = None,
    trust_remote_code: bool = False,
    trust_code: bool = False,
) -> Run:
    """Open a run's directory.

    Args:
        path: the run's directory.
        round: 0 is the seed, and -1 the last finished round.
        device: any torch device.
        threads: of the CPU.
        task: with `rule`, stands in for objects given to `improve` that do not load.
        rule: see `task`.
        learner: likewise, for a class or instance given to `improve`.
        trust_remote_code: let a Hugging Face model run the code that comes with it.
        trust_code: allow code and pickles that you have not run before, and remember them.

    Returns:
        The run, whose model is loaded when it is first asked.

    Raises:
        InputError: there is no such run or round, or it holds code that you have not run.

    Example::

        seed, last = open_run("out/addition", round=0), open_run("out/addition")
        print(seed.accuracy()[23], last.accuracy()[23], last.predict(["7+12345"]))
    """
    folder = to_path(path)
    RunDirectory(folder).manifest()
    require_trust(folder, trust_code)
    machine = Machine(device, threads, trust_remote_code=trust_remote_code)
    opened = Run(folder, round, machine, (task, rule) if rule else None, learner)
    if round == -1 and not opened.finished:
        logger.warning(f"the run is unfinished; this is round {opened.round}")
    return opened
