"""One whole run, from what the user asked for to a finished directory."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import repeat
from logging.handlers import MemoryHandler
from pathlib import Path

from csi_theory.core.composing import Memo, Oracle
from csi_theory.core.contract import Example, Predictor, Rule
from csi_theory.core.loop import Round, run_rounds
from csi_theory.core.recursion import ComposedModel
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners import processes
from csi_theory.learners.protocol import Machine
from csi_theory.log import MessageFormatter, copying_to, logger, report_step
from csi_theory.runs import helpers
from csi_theory.runs.build import build
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.observers import standard_observers
from csi_theory.runs.recorder import Recorder
from csi_theory.runs.seed_model import ask_teacher, train_seed_model
from csi_theory.runs.spec import RunSpec
from csi_theory.store import provenance
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, write_tables
from csi_theory.store.trust import OBJECTS, SOURCE


def run(spec: RunSpec, out: Path, machine: Machine) -> Experiment:
    """Train whatever `out` still lacks, and draw it."""
    directory = RunDirectory(out)
    directory.require_free_or_a_run()
    log = MemoryHandler(capacity=1)  # it holds its lines until the run has a folder
    with copying_to(log):
        experiment = build(spec, machine, out)
        _hardware(experiment)
        ask_teacher(experiment, directory)
        experiment.check()
        with directory.claim(), closing(_log_file(out)) as file:
            _begin(experiment, directory)
            log.setTarget(file)
            _train_helper(experiment, directory)
            _train(experiment, directory)
            _draw(out)
    return experiment


def _hardware(experiment: Experiment) -> str:
    """Where the learner runs, in words. Raises if it cannot run there."""
    count = processes.current.count
    if count > 1 and not experiment.learner.divisible:
        raise InputError(
            "only the transformer and Hugging Face models can be divided among processes;"
            f" run {experiment.config.learner} in a single one"
        )
    hardware = experiment.learner.hardware(experiment.config)
    return hardware if count == 1 else f"{hardware}, the first of {count} processes"


def _log_file(out: Path) -> logging.Handler:
    handler = logging.FileHandler(out / "log.txt", encoding="utf-8", delay=True)
    handler.setFormatter(MessageFormatter())
    return handler


def _begin(experiment: Experiment, directory: RunDirectory) -> None:
    """Store the config and the copies, once the stored rounds are known to be whole."""
    if directory.exists() and experiment.stored is None:
        raise InputError(f"another process has begun a run in {directory.path}")
    directory.verify()
    directory.write_manifest(experiment.manifest)
    copies = experiment.copies()
    for name, content in copies.items():
        directory.keep(name, content)
    if SOURCE not in copies:
        (directory.path / SOURCE).unlink(missing_ok=True)
    for name, data in directory.kept(OBJECTS).items():
        if not data:
            logger.info(f"{OBJECTS}/{name} could hold a key or cannot be pickled, so it is empty")


def _train_helper(experiment: Experiment, directory: RunDirectory) -> None:
    helper = helpers.learned_helper(experiment.dataset)
    if helper is None or directory.is_finished() or directory.kept(helpers.borrowed_folder(helper)):
        return
    inner = RunDirectory(directory.path / helper.name)
    if inner.exists() and inner.is_finished():
        return
    theirs = build(helpers.helper_spec(experiment.dataset, helper), experiment.machine, inner.path)
    with inner.claim():
        _begin(theirs, inner)
        _train(theirs, inner)


def _train(experiment: Experiment, directory: RunDirectory) -> None:
    if not directory.is_finished():
        _announce(experiment, directory)
        _train_rounds(experiment, directory)
        report_step("finished", 1)
        directory.end(experiment.dataset.source.leftovers())
    directory.remove_checkpoints()
    write_tables(directory.path, directory.all_tables())


def _train_rounds(experiment: Experiment, directory: RunDirectory) -> None:
    """Load or fit the seed model. Then, for each round: label, fit, observe and save."""
    config, dataset, machine = experiment.config, experiment.dataset, experiment.machine
    rules = experiment.target.rules(config, helpers.load_helper(dataset, directory, machine))
    seen: set[str] = set()
    observers = standard_observers(dataset, rules, seen)
    if machine.tensorboard:
        with importing("csi_theory"):
            from csi_theory.runs.tensorboard import TensorBoard
        observers.append(TensorBoard(directory.path / "tensorboard"))
    recorder = Recorder(dataset, directory, observers, seen)
    rounds = recorder.stored_examples()
    if rounds:
        model = directory.model(len(rounds) - 1)
        learner = experiment.learner.load(config, dataset.formatter, model)
    else:
        learner, examples = train_seed_model(experiment, recorder)
        recorder.note_examples(0, examples)
        recorder.finish_round(learner, examples, {})
        rounds.append(examples)
    recorder.resume(learner)
    rule = dataset.apply_strategy(rules[0])
    labellers = _baseline_labellers(experiment, rules, directory, rounds[0])
    source, note = dataset.source, recorder.note_examples
    events = run_rounds(learner, rule, source, rounds, labellers, note, config.relabel_seed)
    # If an observer raises, `fit` must give the caller's thread count back at once.
    with closing(events):
        for event in events:
            if isinstance(event, Round):
                recorder.finish_round(learner, event.examples, event.labelling)
            else:
                recorder.after_step(learner, event)


def _baseline_labellers(
    experiment: Experiment, rules: Sequence[Rule], directory: RunDirectory, seed: list[Example]
) -> Iterable[Predictor]:
    """What labels in the learner's place under two baselines. The loop cannot tell them apart."""
    config, dataset = experiment.config, experiment.dataset
    if config.strategy == "oracle":  # the only way in which true labels of large problems train
        return repeat(Oracle(dataset.task.solve))
    if config.strategy == "leaves":
        seed_model = experiment.learner.load(config, dataset.formatter, directory.model(0))
        return repeat(Memo(ComposedModel(seed_model, rules, dataset.source.leaves([seed]))))
    return ()


def _announce(experiment: Experiment, directory: RunDirectory) -> None:
    config, finished = experiment.config, directory.rounds()
    hardware = _hardware(experiment)
    provenance.record_attempt(directory.path, hardware, experiment.machine.threads, finished)
    line = f"{config.target}, {config.strategy}, preset {config.preset}, seed {config.seed}"
    line += f", on {hardware}"
    logger.info(f"{line}, resuming at round {finished}" if finished else line)


def _draw(out: Path) -> None:
    with importing("paper_figs"):
        from paper_figs import one_run
    one_run.draw_run(Results.read(out), out)
