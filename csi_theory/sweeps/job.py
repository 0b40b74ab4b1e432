"""A job fills one folder of a sweep. As a program, this file is a worker that does jobs."""

import gc
import json
import logging
import os
import pickle
import sys
import traceback
from collections.abc import Callable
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

    def order(self, machine: Machine) -> bytes:
        """All that a worker needs. It may hold a user's keys."""
        if not isinstance(self.work, Experiment):
            return pickle.dumps(
                (str(self.log), [], pickle.dumps([partial(self.work, self.folder)]))
            )
        spec = self.work.spec
        # The sweep has checked the stored runs, and a node may not know what this user trusts.
        call = partial(train, spec, self.folder, replace(machine, trust_code=True))
        try:
            data = pickled(call, *objects_in(spec)) if objects_in(spec) else pickle.dumps([call])
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{self.name} cannot be sent to a worker: {error}") from None
        return pickle.dumps((str(self.log), sys.path, data))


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


def carry_out(order: bytes) -> Outcome:
    """In a worker, whose output goes to the job's log from now on."""
    log, paths, data = pickle.loads(order)
    with Path(log).open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.path += [path for path in paths if path not in sys.path]
    sys.set_int_max_str_digits(0)
    gc.set_threshold(100_000)  # or the collector keeps rescanning the examples
    logger.handlers = [logging.StreamHandler()]
    logger.handlers[0].setFormatter(MessageFormatter())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        pickle.loads(data)[0]()
    except (InputError, RunError) as error:
        logger.info(f"error: {error}")
        return "stalled" if isinstance(error, Stalled) else "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        return "failed", f"{type(error).__name__}: {error}".splitlines()[0]
    return "finished", ""


if __name__ == "__main__":
    # The pipes get descriptors of their own, so that a user's code cannot read or write them.
    with os.fdopen(os.dup(0), "rb") as orders, os.fdopen(os.dup(1), "w") as outcomes:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while orders.peek():
            outcomes.write(json.dumps(carry_out(pickle.load(orders))) + "\n")
            outcomes.flush()
            gc.collect()
