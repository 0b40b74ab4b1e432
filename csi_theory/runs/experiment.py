"""One whole run, from a resolved config to a finished directory."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from csi_theory import plugins
from csi_theory.core.sizes import span
from csi_theory.core.strategies import STRATEGIES
from csi_theory.errors import RunError
from csi_theory.runs import provenance, storage
from csi_theory.runs.borrowing import ADDER, borrow, read_borrowed
from csi_theory.runs.config import Config
from csi_theory.runs.directory import WEIGHTS, RunDirectory
from csi_theory.runs.machine import Machine
from csi_theory.runs.preflight import preflight
from csi_theory.runs.reporter import reporting
from csi_theory.runs.results import Results, read_config
from csi_theory.runs.schedule import Schedule
from csi_theory.runs.settings import adder_config, target_of
from csi_theory.runs.training import Training
from csi_theory.tasks import Addition, Multiplication
from csi_theory.tasks.multiplication import Adder
from csi_theory.tasks.targets import blaming


def run(
    target: str,
    config: Config,
    out: Path,
    machine: Machine,
    seed_model: Path | None = None,
    adder: Path | None = None,
) -> Results:
    """Train what `out` still lacks of the run. `config` is `resolve(target, ...)`."""
    loans = borrow(config, out, seed_model, adder)
    config, directory = loans.config, RunDirectory(out)
    directory.refuse_unless_for(config)
    loaded = target_of(target, config)
    cautions = preflight(loaded, config)
    hardware = machine.hardware()

    with directory.claim(config), blaming(loaded.file), _naming_memory():
        directory.verify()
        loans.copy_into(out)
        if loaded.file:
            directory.keep_source(loaded.file, config)
        done = directory.rounds()
        if done <= config.rounds:
            if config.target == "multiplication" and config.adder == "learned" and config.rounds:
                loaded = target_of(target, config, _learned_adder(config, out, machine))
            directory.record_attempt(provenance.attempt(str(hardware), machine.threads, done))
            with reporting(out / "log.txt") as reporter:
                going_on = f", going on from round {done}" if done else ""
                reporter.say(
                    f"{config.target}, {config.strategy}, preset {config.preset},"
                    f" seed {config.seed}, on {hardware}{going_on}"
                )
                for caution in cautions:
                    reporter.warn(caution)
                training = Training(config, loaded.task, directory, hardware, reporter)
                training.run(STRATEGIES[config.strategy](loaded.only_rule()))
        directory.remove_checkpoints()
        directory.write_tables([directory.tables(number) for number in range(config.rounds + 1)])
        results = Results.read(out)
        picture = out / "heatmap.png"
        plugins.load("draw_run")(results, storage.temporary(picture))
        storage.temporary(picture).replace(picture)
    return results


@contextmanager
def _naming_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch reports this as a RuntimeError, in words that depend on the device.
        if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
            raise RunError("out of memory; the finished rounds are intact") from None
        raise


def _learned_adder(config: Config, out: Path, machine: Machine) -> Adder:
    """The borrowed addition model, or else one that is trained in `out/adder`."""
    if config.adder_hash:
        read_borrowed(out, ADDER, "config.json")  # names the file if it is damaged
        theirs, weights = read_config(out / ADDER), read_borrowed(out, ADDER, WEIGHTS)
    else:
        theirs = adder_config(config)
        run("addition", theirs, out / "adder", machine)
        weights = RunDirectory(out / "adder").weights(theirs.rounds)
    known = span(Schedule.of(theirs, Addition()).trained(theirs.rounds))[-1]
    needed = 2 * Schedule.of(config, Multiplication()).largest
    if known < needed:
        print(f"warning: the adder knows {known} digits, but sums reach {needed}", file=sys.stderr)
    adder: Adder = plugins.load("load_learner")(
        theirs, Addition(), weights, machine.hardware()
    ).predict
    return adder
