"""A job is one `csi` command that fills one folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.runs.experiment import Experiment
from csi_theory.store.borrowing import FLAGS, SEED_MODEL
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import REQUIRED, Tables


class Found(NamedTuple):
    """What a job's folder holds."""

    rounds: Sequence[Tables] = ()  # those that are finished
    damage: str = ""
    complete: bool = False


@dataclass(eq=False)
class Job:
    name: str  # its folder, under the sweep's runs/
    folder: Path
    command: list[str]  # the words after `csi`
    experiment: Experiment | None = None  # None for a command other than `run`
    makes: Sequence[str] = ()  # the files that such a command leaves
    needs: dict[str, "Job"] = field(default_factory=dict)  # by the flag that names the lender
    steps: int = 0  # with `flops`, the training that is still to do
    flops: int = 0
    ended: bool = False  # whether its command has run and ended, in this process
    _found: Found | None = None

    @property
    def found(self) -> Found:
        """Kept until the job ends, since looking checks every round's weights."""
        self._found = self._found or self._look()
        return self._found

    @property
    def trains_seed_model(self) -> bool:
        """Whether round 0 is still to do, and is not borrowed."""
        return not self.found.rounds and FLAGS[SEED_MODEL] not in (*self.needs, *self.command)

    def note_end(self) -> None:
        self.ended = True
        self._found = None

    def finished(self) -> bool:
        """A damaged run is not. Its `csi run` rebuilds the tables, or names what it cannot."""
        return self.found.complete and not self.found.damage

    def arguments(self, config_file: Path, machine: Machine) -> list[str]:
        words = [*self.command, "--out", str(self.folder)]
        if self.experiment is not None:
            words += ["--config", str(config_file), "--threads", str(machine.threads)]
            words += ["--device", machine.device] if machine.device else []
            words += ["--compile"] if machine.compile else []
            words += ["--trust-remote-code"] if machine.trust_remote_code else []
        for flag, lender in self.needs.items():
            words += [flag, str(lender.folder)]
        return words

    def _look(self) -> Found:
        if self.experiment is None:
            return Found(complete=all((self.folder / name).is_file() for name in self.makes))
        directory = RunDirectory(self.folder)
        try:
            stored = directory.stored()
            if not stored:
                return Found()
            rounds = directory.all_tables()
            directory.verify()
        except InputError as error:
            return Found(damage=str(error))
        last = self.experiment.config.rounds
        if "rounds" in self.experiment.dataset.decided_keys:
            # A run whose problems ran out has lowered the rounds in its stored config.
            ran_out = self.ended or not directory.leftovers()
            last = stored.config.rounds if ran_out else last
        if len(rounds) <= last:
            return Found(rounds)  # its run will rewrite the tables
        return Found(rounds, _damaged_table(directory, rounds), complete=True)


def environment(threads: int) -> dict[str, str]:
    """What a job's process needs: this very package, installed or not, and its share of cores."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONSAFEPATH": "1",  # a random.py in the working directory shadows nothing
        "OMP_NUM_THREADS": str(threads),
    }


def _damaged_table(directory: RunDirectory, rounds: Sequence[Tables]) -> str:
    for name, data in directory.table_files(rounds).items():
        file = directory.path / name
        if not file.is_file():
            # An older run lacks the newer tables, and has no rows for them.
            if file.stem in REQUIRED or any(tables.get(file.stem) for tables in rounds):
                return f"{file} is missing"
        elif file.read_bytes() != data:
            return f"{file} differs from the run's rounds"
    return ""
