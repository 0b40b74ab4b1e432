"""One whole run, from a setup to a finished directory; and what it would cost."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from csi_theory.config.keys import HASHES
from csi_theory.config.schedule import Schedule, quota
from csi_theory.config.settings import Stored, differences
from csi_theory.core.contract import Example
from csi_theory.core.sizes import Size, span
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Cost, Machine
from csi_theory.runs.experiment import assemble, text_for
from csi_theory.runs.observers import Observer
from csi_theory.runs.preflight import preflight
from csi_theory.runs.reporter import reporting
from csi_theory.runs.resolve import Setup, helper_settings, make_factory, resolve
from csi_theory.runs.train import Training
from csi_theory.runs.truth import seed_examples
from csi_theory.store import borrowing, provenance, storage
from csi_theory.store.borrowing import ADDER, SEED_MODEL, model_in
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, read_config
from csi_theory.targets.load import Target, no_helper
from csi_theory.tasks.spec import Predict

UNREACHED = "unreached.txt"
SPECIMENS = 1000  # examples of a size that one specimen stands for in an estimate


def execute(
    setup: Setup,
    out: Path,
    machine: Machine,
    seed_model: Path | None = None,
    adder: Path | None = None,
    observers: Sequence[Observer] = (),
) -> Results:
    """Train what `out` still lacks of the run."""
    directory = RunDirectory(out)
    setup = _borrowing(setup, directory, seed_model, adder)
    config = setup.config
    directory.refuse_unless_for(config)
    remarks, hardware = preflight(setup), setup.learner.hardware()
    # The data, not the preset, decide how many rounds a run on files has.
    silent = {*HASHES, *["rounds"] * bool(setup.data)}
    if kept := [
        f"{key} = {value!r}" for key, value in setup.inherited.items() if key not in silent
    ]:
        said = f"the run goes on with its stored settings, not the preset's: {', '.join(kept)}"
        print(said, file=sys.stderr)

    with directory.claim(Stored(config, setup.given)), setup.blaming(), _naming_memory():
        directory.keep(setup.copies)
        if (done := directory.rounds()) <= config.rounds:
            experiment = assemble(setup, _helper(setup, out, machine), observers)
            directory.record_attempt(provenance.attempt(hardware, machine.threads, done))
            with reporting(out / "log.txt") as reporter:
                going_on = f", going on from round {done}" if done else ""
                reporter.say(
                    f"{config.target}, {config.strategy}, preset {config.preset},"
                    f" seed {config.seed}, on {hardware}{going_on}"
                )
                for remark in remarks:
                    reporter.say(remark)
                Training(experiment, directory, reporter).run()
            (out / UNREACHED).unlink(missing_ok=True)
            if leftovers := experiment.problems.leftovers():
                storage.write_file(out / UNREACHED, f"{leftovers}\n".encode())
            directory.end_after(directory.rounds() - 1)
        directory.remove_checkpoints()
        directory.write_tables(directory.all_tables())
        return Results.read(out)


def estimate_cost(setup: Setup) -> Cost:
    """A few solved specimens of each size give the sequence lengths."""
    config = setup.config
    with setup.blaming():
        if setup.data:  # how many rounds follow the seed's is not known in advance
            rounds = [[(item.problem, item.label) for item in setup.data.labelled.values()]]
        else:
            schedule = Schedule.of(config, setup.task)
            rounds = [_specimens(setup, schedule.seed, lambda size: config.data.seed_examples)]
            for number in range(config.rounds):
                stages = schedule.rounds[0 if config.refresh else number : number + 1]
                sizes = [size for stage in stages for size in stage]
                rounds.append(_specimens(setup, sizes, partial(quota, config)) or rounds[0])
        source = assemble(setup, no_helper).problems
        fits = [source.current(rounds[: number + 1]) for number in range(len(rounds))]
        train = replace(config.train, replay=-(-config.train.replay // SPECIMENS))
        return setup.learner.cost(replace(config, train=train), text_for(setup), fits)


def _specimens(setup: Setup, sizes: Sequence[Size], count: Callable[[Size], int]) -> list[Example]:
    specimens = []
    for size in sizes:
        with suppress(InputError):  # no label is known at this size
            few = -(-count(size) // SPECIMENS)
            specimens += seed_examples(setup.task, [size], few, setup.config.seed)
    return specimens


def _borrowing(
    setup: Setup, directory: RunDirectory, seed_model: Path | None, adder: Path | None
) -> Setup:
    """What the run has already borrowed need not be named again: its source may be gone."""
    config, copies, helper = setup.config, dict(setup.copies), setup.target.spec.helper
    if begun := directory.stored():
        stored = begun.config
        config = replace(
            config, seed_model_hash=stored.seed_model_hash, adder_hash=stored.adder_hash
        )
    if seed_model is not None:
        theirs = setup.seed_settings(read_config(seed_model))
        if found := differences(theirs, setup.seed_settings()):
            raise InputError(f"the seed model of {seed_model} does not suit this run ({found})")
        copies[SEED_MODEL] = files = borrowing.seed_model_of(seed_model)
        config = replace(config, seed_model_hash=storage.digest_all(model_in(files)))
    if adder is not None:
        if helper is None or not helper.learned(config):
            raise InputError("--adder RUN serves only a rule that calls a learned adder")
        if (target := read_config(adder).target) != helper.spec.name:
            raise InputError(f"--adder needs a run of {helper.spec.name}; {adder} is of {target}")
        copies[ADDER] = files = borrowing.last_model_of(adder)
        config = replace(config, adder_hash=storage.digest_all(model_in(files)))
    return setup.but(config=config, copies=copies)


def _helper(setup: Setup, out: Path, machine: Machine) -> Predict:
    """The borrowed helper model, or else one that is trained in `out/adder`."""
    config, helper = setup.config, setup.target.spec.helper
    if helper is None or not config.rounds:
        return no_helper
    if not helper.learned(config):
        return setup.target.exact_helper()
    target = Target(helper.spec)
    if config.adder_hash:
        files = model_in(borrowing.read_borrowed(out, ADDER))
        theirs = read_config(out / ADDER)
        own = Setup(target, theirs, make_factory(theirs.learner, machine))
    else:
        own = resolve(target, helper_settings(config), machine, out=out / "adder")
        execute(own, out / "adder", machine)
        files = RunDirectory(out / "adder").model(own.config.rounds)
    known = span(Schedule.of(own.config, own.task).trained(own.config.rounds))[-1]
    sizes = assemble(setup, no_helper).schedule
    if known < (needed := helper.largest(sizes.largest)):
        print(f"warning: the adder knows {known} digits, but sums reach {needed}", file=sys.stderr)
    return own.learner.load(own.config, text_for(own), files).predict


@contextmanager
def _naming_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch reports this as a RuntimeError, in words that depend on the device.
        if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
            raise RunError("out of memory; the finished rounds are intact") from None
        raise
