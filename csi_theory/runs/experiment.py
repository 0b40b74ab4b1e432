"""One whole run, from a resolved config to a finished directory."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from csi_theory import plugins
from csi_theory.checks.properties import contents
from csi_theory.core.contract import Rule, Task
from csi_theory.core.sizes import span, write_size
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.errors import InputError
from csi_theory.runs import provenance, storage
from csi_theory.runs.borrowing import ADDER, borrow, read_borrowed
from csi_theory.runs.config import Config
from csi_theory.runs.directory import WEIGHTS, RunDirectory
from csi_theory.runs.reporter import reporting
from csi_theory.runs.results import Results, read_config
from csi_theory.runs.schedule import Schedule
from csi_theory.runs.settings import adder_config
from csi_theory.runs.training import Training
from csi_theory.tasks import Addition, Multiplication, exact_adder
from csi_theory.tasks.multiplication import Adder
from csi_theory.tasks.targets import Target, blaming, built_in, load_target

SOURCE = "task.py"


@dataclass(frozen=True)
class Machine:
    """How a run executes. A run may be resumed with other values."""

    device: str | None = None
    threads: int = 1
    compile: bool = False

    def hardware(self) -> Any:
        return plugins.load("hardware")(self.device, self.threads, self.compile)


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
    loaded = _target(target, config, exact_adder)
    with blaming(loaded.file):
        _check_task(config, loaded.task, loaded.only_rule())
    hardware = machine.hardware()

    with directory.claim(config), blaming(loaded.file):
        directory.verify()
        loans.copy_into(out)
        if loaded.file:
            storage.write_file(out / SOURCE, loaded.file.read_bytes())
        done = directory.rounds()
        if done <= config.rounds:
            if config.target == "multiplication" and config.adder == "learned" and config.rounds:
                loaded = _target(target, config, _learned_adder(config, out, machine))
            directory.record_attempt(provenance.attempt(str(hardware), machine.threads, done))
            with reporting(out / "log.txt") as reporter:
                going_on = f", going on from round {done}" if done else ""
                reporter.say(
                    f"{config.target}, {config.strategy}, preset {config.preset},"
                    f" seed {config.seed}, on {hardware}{going_on}"
                )
                training = Training(config, loaded.task, directory, hardware, reporter)
                training.run(STRATEGIES[config.strategy](loaded.only_rule()))
        directory.remove_checkpoints()
        directory.write_tables([directory.tables(number) for number in range(config.rounds + 1)])
        results = Results.read(out)
        picture = out / "heatmap.png"
        plugins.load("draw_run")(results, storage.temporary(picture))
        storage.temporary(picture).replace(picture)
    return results


def _target(target: str, config: Config, adder: Adder) -> Target:
    if config.source_hash:
        return load_target(target)
    return built_in(target, config.rule.parts, config.rule.cut, adder)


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
    adder: Adder = (
        plugins.load("transformer").load(theirs, Addition(), weights, machine.hardware()).predict
    )
    return adder


def _check_task(config: Config, task: Task, rule: Rule) -> None:
    """Refuse before any training what would spoil the run later."""
    schedule, rng = Schedule.of(config, task), Random(0)
    for size in schedule.seed:
        for x in (task.sample(size, rng) for _ in range(20)):
            if task.size(x) != size:
                raise InputError(
                    f"sample({write_size(size)}) gave {x!r}, whose size is {task.size(x)};"
                    " define size(self, x) in the task"
                )
            _check_text("label", task.solve(x), task.write_label, task.read_label)
            _check_text("problem", x, task.write_problem, task.read_problem)
    if config.strategy == "agreement" and schedule.rounds:
        problems = [task.sample(size, rng) for size in schedule.rounds[0] for _ in range(5)]
        if not offers_several_cuts(rule.within(span(schedule.seed)), problems, rng):
            raise InputError(
                f"agreement compares different cuts, but {type(rule).__name__} always cuts a"
                " problem the same way; its split must choose the cut with rng"
            )


def _check_text(
    noun: str, value: Any, write: Callable[[Any], str], read: Callable[[str], Any]
) -> None:
    if value is None:
        raise InputError(f"the task gave None as a {noun}; is a return missing?")
    with suppress(ValueError):
        if contents(read(write(value))) == contents(value):
            return
    raise InputError(
        f"the {noun} {value!r} does not survive being written and read, so it cannot be stored;"
        f" define write_{noun} and read_{noun} in the task"
    )
