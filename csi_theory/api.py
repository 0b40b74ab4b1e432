"""`csi run` and its results, from Python."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from csi_theory.config.schedule import write_range
from csi_theory.config.schema import flatten
from csi_theory.config.settings import read_settings
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.datasets.items import DataFiles
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.custom import factory_of
from csi_theory.learners.protocol import Machine
from csi_theory.runs.diagnosis import diagnose
from csi_theory.runs.experiment import Experiment, build_experiment
from csi_theory.runs.observers import Observer
from csi_theory.runs.open import LEARNER_PICKLE, TARGET_PICKLE, Run
from csi_theory.runs.run import run
from csi_theory.store.results import Results
from csi_theory.targets.load import load_target
from csi_theory.targets.objects import pickled, target_of

PathLike = str | Path


def improve(
    task: Task | PathLike | None,
    rule: Rule | None = None,
    *,
    out: PathLike,
    learner: Any = None,
    teacher: Any = None,
    labelled: PathLike | None = None,
    unlabelled: PathLike | None = None,
    test: PathLike | Mapping[str, Any] | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    seed_model: PathLike | None = None,
    device: str | None = None,
    threads: int = 1,
    tensorboard: bool = False,
    trust_remote_code: bool = False,
    **settings: Any,
) -> Run:
    """Self-improve a model, as `csi run` does. The same call again resumes.

    Args:
        task: a `Task`, or a TARGET of `csi run` such as "addition". With data files it may be None.
        rule: a `Rule`; left out with a TARGET.
        out: the run's directory.
        learner: "transformer" (the default), "hf:NAME", "FILE.py:CLASS", or your own class or
            instance with `fit`, `predict`, `save` and `load`.
        teacher: a model that labels the seed: "openai:MODEL", "hf:NAME", "FILE.py:CLASS", or your
            own class or instance with `predict`.
        labelled: a file of small problems with their labels.
        unlabelled: a file of large problems.
        test: a file of labelled problems that are only scored; or, as a dict, the `test` settings.
        columns: the problem and label columns, as in "question,answer" or "1,2"; or a list of such
            texts, for files that differ.
        encoding: that of the files, if it is not UTF-8, UTF-16 or Windows-1252.
        config: settings by dotted key, or a TOML file of them.
        seed_model: a run whose seed model is borrowed.
        device: any torch device; by default CUDA where there is one.
        threads: of the CPU.
        tensorboard: log the loss and scores to `out/tensorboard` as the run goes.
        trust_remote_code: let a Hugging Face model run the code that comes with it.
        **settings: any config key, as in `rounds=4`, `seed_sizes="4..8"` or `train={"steps": 50}`.

    Returns:
        The run, opened at its last round.

    Example::

        run = improve(Reverse(), Halves(), out="reversal", seed_sizes="4..8", step=4, rounds=6)
        print(run.accuracy()[32], run.predict(["abcdefghijabcdefghij"]))
    """
    if isinstance(test, Mapping):
        settings["test"], test = test, None
    if isinstance(config, str | Path):
        config = read_settings(_path(config))[0]
    settings = flatten(config or {}) | flatten(settings)
    if "seed_sizes" in settings:
        settings["seed_sizes"] = write_range(settings["seed_sizes"])
    objects: dict[str, bytes] = {}
    if isinstance(task, str | Path):
        if rule is not None:
            raise InputError("a TARGET names its own rule, as in file.py:Rule; leave out rule")
        target = load_target(str(task))
    else:
        require_task(Task() if task is None else task, ())
        require_rule(rule)
        assert rule is not None
        target = target_of(task, rule)
        if target.digest:
            objects[TARGET_PICKLE] = _pickled("task and rule", (task, rule))
    factory = None
    if isinstance(learner, str):
        settings["learner"] = learner
    elif learner is not None:
        cls = learner if isinstance(learner, type) else type(learner)
        factory = factory_of(learner)
        settings["learner"] = f"python:{cls.__name__}"
        objects[LEARNER_PICKLE] = _pickled("learner", (learner,), (cls,))

    folder = _path(out)
    machine = Machine(device, threads, trust_remote_code=trust_remote_code)
    paths = [_path(path) if path else None for path in (labelled, unlabelled, test)]
    experiment = build_experiment(
        target,
        settings,
        machine,
        files=DataFiles.of(paths[0], paths[1], paths[2], columns, encoding),
        learner=factory,
        teacher=teacher,
        out=folder,
        seed_model=_path(seed_model) if seed_model else None,
        objects=objects,
    )
    for cause in diagnose(run_and_draw(experiment, folder, tensorboard)):
        warnings.warn(f"the run came out weak; {cause}", stacklevel=2)
    given = (experiment.dataset.task, rule) if rule else None
    return Run(folder, -1, machine, given, learner)


def open_run(
    path: PathLike,
    round: int = -1,
    *,
    device: str | None = "cpu",
    task: Task | None = None,
    rule: Rule | None = None,
    learner: Any = None,
    trust_remote_code: bool = False,
) -> Run:
    """Open a run's directory. Asking its model executes its copy of your code, so trust it first.

    Args:
        path: the run's directory.
        round: 0 is the seed, and -1 the last finished round.
        device: any torch device.
        task: with `rule`, stands in for objects given to `improve` that no longer load.
        rule: see `task`.
        learner: likewise, for a class or instance given to `improve`.
        trust_remote_code: let a Hugging Face model run the code that comes with it.

    Example::

        seed, last = open_run("out/addition", round=0), open_run("out/addition")
        print(seed.accuracy()[23], last.accuracy()[23], last.predict(["7+12345"]))
    """
    machine = Machine(device, trust_remote_code=trust_remote_code)
    return Run(_path(path), round, machine, (task, rule) if rule else None, learner)


def run_and_draw(experiment: Experiment, out: Path, tensorboard: bool) -> Results:
    observers: list[Observer] = []
    if tensorboard:
        with importing("csi_theory"):
            from csi_theory.runs.tensorboard import TensorBoard
        observers.append(TensorBoard(out / "tensorboard"))
    results = run(experiment, out, observers)
    with importing("paper_figs"):
        from paper_figs.one_run import draw_run
    draw_run(results, out)
    return results


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()


def _pickled(what: str, *candidates: tuple[object, ...]) -> bytes:
    for objects in candidates:
        with suppress(Exception):
            return pickled(*objects)
    warnings.warn(
        f"the {what} cannot be pickled, so open_run will need to be given it", stacklevel=3
    )
    return b""
