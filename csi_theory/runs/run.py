"""One whole run, from an experiment to a finished directory."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from csi_theory.config.settings import StoredConfig
from csi_theory.core.composing import Memo, Oracle
from csi_theory.core.contract import Example, Predictor, Rule
from csi_theory.core.loop import Round, run_rounds
from csi_theory.core.recursion import ComposedModel
from csi_theory.core.sizes import span
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.errors import RunError
from csi_theory.learners.registry import make_factory
from csi_theory.runs.experiment import Experiment, build_experiment
from csi_theory.runs.observers import Observer, standard_observers
from csi_theory.runs.recorder import Recorder
from csi_theory.runs.reporter import Reporter, reporting
from csi_theory.runs.seed_model import ask_teacher, train_seed_model
from csi_theory.store import borrowing, provenance
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, read_config
from csi_theory.targets.load import Target, no_helper
from csi_theory.tasks.spec import Predict


def run(experiment: Experiment, out: Path, more_observers: Sequence[Observer] = ()) -> Results:
    """Train whatever `out` still lacks of the experiment."""
    config, dataset = experiment.config, experiment.dataset
    directory = RunDirectory(out)
    directory.refuse_unless_for(config)
    hardware = experiment.learner.hardware(experiment.config)
    ask_teacher(experiment, directory)
    remarks = experiment.check()
    if experiment.inherited:
        print(f"the run {describe_inherited(experiment)}", file=sys.stderr)

    stored = StoredConfig(config, experiment.given)
    with directory.claim(stored), experiment.blaming(), _naming_memory():
        directory.keep(experiment.copies)
        finished = directory.rounds()
        if finished <= config.rounds:
            rules = experiment.target.rules(config, load_helper(experiment, out, train=True))
            observers = [*standard_observers(dataset, rules), *more_observers]
            provenance.record_attempt(out, hardware, experiment.machine.threads, finished)
            with reporting(out / "log.txt") as reporter:
                _announce(experiment, hardware, finished, remarks, reporter)
                train(experiment, rules, Recorder(dataset, directory, observers, reporter))
            directory.end(dataset.source.leftovers())
        directory.remove_checkpoints()
        directory.write_tables(directory.all_tables())
        return Results.read(out)


def train(experiment: Experiment, rules: Sequence[Rule], recorder: Recorder) -> None:
    """Load or fit the seed model. Then, for each round: label, fit, observe and save."""
    config, dataset, directory = experiment.config, experiment.dataset, recorder.directory
    rounds = recorder.stored_examples()
    if rounds:
        learner = experiment.learner.load(
            config, dataset.formatter, directory.model(len(rounds) - 1)
        )
    else:
        learner, examples = train_seed_model(experiment, recorder)
        recorder.finish_round(learner, examples, {})
        rounds.append(examples)
    recorder.resume(learner)
    rule = dataset.apply_strategy(rules[0])
    labellers = _baseline_labellers(experiment, rules, directory, rounds[0])
    for event in run_rounds(learner, rule, dataset.source, rounds, labellers):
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
        seed_model = Memo(experiment.learner.load(config, dataset.formatter, directory.model(0)))
        return repeat(Memo(ComposedModel(seed_model, rules, dataset.source.leaves([seed]))))
    return ()


def load_helper(experiment: Experiment, out: Path, train: bool = False) -> Predict:
    """The model that the rule calls, if any: a borrowed one, or else that of `out/adder`."""
    config, machine, helper = experiment.config, experiment.machine, experiment.target.spec.helper
    if helper is None or not config.rounds:
        return no_helper
    if not helper.learned(config):
        return experiment.target.exact_helper()
    if config.adder_hash:
        files = borrowing.model_in(borrowing.read_borrowed(out, borrowing.ADDER))
        theirs = read_config(out / borrowing.ADDER)
    else:
        folder = out / "adder"
        if train:
            settings = helper.settings(config)
            run(build_experiment(Target(helper.spec), settings, machine, out=folder), folder)
        theirs = read_config(folder)
        files = RunDirectory(folder).model(theirs.rounds)
    dataset = SampledDataset(Target(helper.spec), theirs)
    known = span(dataset.schedule.trained(theirs.rounds))[-1]
    needed = helper.largest(experiment.dataset.schedule.largest)
    if known < needed:
        print(f"warning: the adder knows {known} digits, but sums reach {needed}", file=sys.stderr)
    return make_factory(theirs.learner, machine).load(theirs, dataset.formatter, files).predict


def describe_inherited(experiment: Experiment) -> str:
    kept = ", ".join(f"{key} = {value!r}" for key, value in experiment.inherited.items())
    return f"resumes with its stored settings, not the preset's: {kept}"


def _announce(
    experiment: Experiment, hardware: str, finished: int, remarks: Sequence[str], reporter: Reporter
) -> None:
    config = experiment.config
    line = f"{config.target}, {config.strategy}, preset {config.preset}, seed {config.seed}"
    line += f", on {hardware}"
    if finished:
        line += f", resuming at round {finished}"
    for each in (line, *remarks):
        reporter.say(each)


@contextmanager
def _naming_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch reports this as a RuntimeError, in words that depend on the device.
        if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
            raise RunError("out of memory; the finished rounds are intact") from None
        raise
