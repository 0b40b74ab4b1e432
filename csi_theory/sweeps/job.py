"""A job fills one folder of a sweep. A worker process gets it as a pickled order."""

import gc
import json
import logging
import os
import pickle
import pkgutil
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from csi_theory.errors import InputError, RunError, Stalled
from csi_theory.learners.protocol import Machine
from csi_theory.log import MessageFormatter, logger
from csi_theory.runs.build import build
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.run import run
from csi_theory.runs.spec import MODELS, RunSpec
from csi_theory.runs.stalls import score_last_round
from csi_theory.targets.pickling import pickled

Order = tuple[Path, list[str], bytes]  # a log, import paths, and a call that may hold a user's keys
Outcome = tuple[str, str]  # a job's state, and the reason for it


@dataclass(eq=False)
class Job:
    name: str
    folder: Path
    log: Path
    work: Experiment | Callable[[Path], object]  # a run, or any function that fills the folder
    needs: list["Job"] = field(default_factory=list)
    state: str = "new"  # or begun, finished, damaged, stalled, failed or blocked
    reason: str = ""

    @property
    def run(self) -> Experiment:
        assert isinstance(self.work, Experiment)
        return self.work

    @property
    def has_result(self) -> bool:
        return self.state in ("finished", "stalled")

    def order(self, machine: Machine) -> Order:
        if not isinstance(self.work, Experiment):
            return self.log, [], pickle.dumps([partial(self.work, self.folder)])
        # The sweep has checked the stored runs, and a node may not know what this user trusts.
        call = partial(train, self.work.spec, self.folder, replace(machine, trust_code=True))
        if not (objects := objects_in(self.work.spec)):
            return self.log, [], pickle.dumps([call])
        try:
            return self.log, sys.path, pickled(call, *objects)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{self.name} cannot be sent to a worker: {error}") from None


def objects_in(spec: RunSpec) -> list[object]:
    """The user's own, as opposed to names and paths."""
    given = [spec.task, spec.rule, *map(spec.settings.get, MODELS)]
    return [each for each in given if not isinstance(each, str | Path | None)]


def train(spec: RunSpec, folder: Path, machine: Machine) -> None:
    try:
        run(spec, folder, machine)
    except Stalled:
        score_last_round(build(spec, machine, folder), folder)
        raise


def environment(threads: int) -> dict[str, str]:
    """What a worker needs: this very package, installed or not, and its share of the cores."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONSAFEPATH": "1",  # a random.py in the working directory shadows nothing
        "PYTHONHASHSEED": "0",  # a sampler that iterates over a set agrees between workers
        "PYTHONUNBUFFERED": "1",
        "OMP_NUM_THREADS": str(threads),
    }


def carry_out(order: Order) -> Outcome:
    """In a worker, whose output goes to the job's log from now on."""
    log, paths, data = order
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.path += [path for path in paths if path not in sys.path]
    sys.set_int_max_str_digits(0)
    gc.set_threshold(100_000)  # or the collector keeps rescanning the examples
    logger.handlers = [logging.StreamHandler()]
    logger.handlers[0].setFormatter(MessageFormatter())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return attempt(data)


def attempt(data: bytes) -> Outcome:
    try:
        call, *objects = pickle.loads(data)
        _restore_names([getattr(each, "__module__", "builtins") for each in objects])
        call()
    except (InputError, RunError) as error:
        logger.info(f"error: {error}")
        return "stalled" if isinstance(error, Stalled) else "failed", str(error)
    except Exception as error:
        logger.info(traceback.format_exc())
        return "failed", f"{type(error).__name__}: {error}".splitlines()[0]
    return "finished", ""


def _restore_names(modules: list[str]) -> None:
    """A class that came with its code is in no module, where a learner's `save` may pickle it."""
    for cls in gc.get_objects() if modules else ():
        if issubclass(type(cls), type) and getattr(cls, "__module__", "") in modules:
            with suppress(ImportError):
                setattr(pkgutil.resolve_name(cls.__module__), cls.__qualname__, cls)


def serve() -> None:
    """A local worker. Its pipes get descriptors of their own, which a user's code cannot reach."""
    with os.fdopen(os.dup(0), "rb") as orders, os.fdopen(os.dup(1), "w", buffering=1) as outcomes:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while orders.peek():
            outcomes.write(json.dumps(carry_out(pickle.load(orders))) + "\n")
            gc.collect()
