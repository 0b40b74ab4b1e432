"""What surrounds the training of a round: observers, checkpoints, saving and progress."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from csi_theory.core.contract import Example, Progress
from csi_theory.core.proposals import Labelling
from csi_theory.core.sizes import Size, dimensions, span, write_size
from csi_theory.datasets.dataset import Dataset
from csi_theory.learners.protocol import WEIGHTS, Trainable
from csi_theory.log import logger, report_step
from csi_theory.runs.observers import Observer, TrainedRound, worst_accuracy
from csi_theory.runs.report import round_line, teacher_lines
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import SOLVED, Tables, write_tables

NOTES = "notes.json"
CHECKPOINT_SECONDS = 60.0


@dataclass
class Recorder:
    dataset: Dataset
    directory: RunDirectory
    observers: Sequence[Observer]
    seen: set[str]  # the identities of the problems that were trained on

    def __post_init__(self) -> None:
        self.tables = self.directory.all_tables()
        self._last_saved = 0.0
        self._distinct = 0
        self._first_trained: dict[Size, int] = {}
        self._stretches = _stretches(self.dataset, self.number)
        self._begin_round()

    @property
    def number(self) -> int:
        """The round under way."""
        return len(self.tables)

    def stored_examples(self) -> list[list[Example]]:
        """Those of each finished round."""
        rounds = [self.directory.examples(n, self.dataset.formatter) for n in range(self.number)]
        for number, examples in enumerate(rounds):
            self.note_examples(number, examples)
        return rounds

    def resume(self, learner: Trainable) -> None:
        if saved := self.directory.checkpoint(self.number):
            learner.resume(saved[WEIGHTS])
            self.notes.update(json.loads(saved[NOTES]))
            logger.info(f"round {self.number} resumes from its checkpoint")

    def after_step(
        self, learner: Trainable, progress: Progress, also: Mapping[str, bytes] | None = None
    ) -> None:
        """`also` holds further files for a checkpoint."""
        self._show(f"step {progress.step}/{progress.steps}", progress.step / max(progress.steps, 1))
        for observer in self.observers:
            observer.after_step(self.number, progress, learner, self.notes)
        if time.monotonic() - self._last_saved > CHECKPOINT_SECONDS:
            if state := learner.checkpoint():
                files = {WEIGHTS: state, NOTES: json.dumps(self.notes).encode(), **(also or {})}
                self.directory.save_checkpoint(self.number, progress.step, files)
            self._last_saved = time.monotonic()

    def finish_round(
        self, learner: Trainable, examples: Sequence[Example], labelling: Labelling
    ) -> None:
        """Have the round observed, save it, and say how it went."""
        self._show("scoring", 1)
        number, schedule = self.number, self.dataset.schedule
        planned = number <= len(schedule.rounds)
        new = sorted(schedule.new(number) if planned else labelling, key=dimensions)
        trained = TrainedRound(number, learner, examples, new, self._first_trained, labelling)
        tables = self._observe(trained)
        self.directory.save_round(number, self.dataset.formatter, examples, learner.save(), tables)
        self.directory.remove_checkpoints()
        self.tables.append(tables)
        write_tables(self.directory.path, self.tables)
        for row in tables.get("teacher", []):
            for name, text in teacher_lines(self.dataset.config, row):
                logger.info(f"{name}: {text}")
        logger.info(round_line(tables, new, len(schedule.rounds), self.dataset.config))
        seed_accuracy = tables["rounds"][0]["seed_accuracy"]
        if seed_accuracy is not None and seed_accuracy <= SOLVED:
            logger.warning(
                f"the seed model scores only {seed_accuracy:.3f} at its worst seed size, which is"
                " too weak to compose from: labels made of its answers will often be wrong"
            )
        self._begin_round()
        self._show("labelling", 0)

    def _observe(self, trained: TrainedRound) -> Tables:
        tables: Tables = {"curve": self.notes["curve"], "training": list(trained.learner.history)}
        if self.notes.get("teacher"):
            tables["teacher"] = self.notes["teacher"]
        for observer in self.observers:
            observer.after_round(trained, tables)
        summary = {
            "examples": len(trained.examples),
            **trained.learner.work._asdict(),
            "seed_accuracy": None if trained.number else self._seed_accuracy(trained, tables),
            "seconds": round(time.monotonic() - self._began, 2),
            "distinct": self._distinct,
            "cpu_seconds": round(time.process_time() - self._began_cpu, 2),
        }
        tables["rounds"] = [summary]
        return {
            name: [{"round": trained.number, **row} for row in rows]
            for name, rows in tables.items()
        }

    def _seed_accuracy(self, trained: TrainedRound, tables: Tables) -> float | None:
        judged = {(write_size(size), self.dataset.evaluation.seed_slice) for size in trained.new}
        rows = [row for row in tables["metrics"] if (row["size"], row["slice"]) in judged]
        return worst_accuracy(rows) if rows else None

    def note_examples(self, number: int, examples: Sequence[Example]) -> None:
        """They count as seen from now on."""
        task, before = self.dataset.task, len(self.seen)
        for x, _ in examples:
            self._first_trained.setdefault(task.size(x), number)
            self.seen.add(task.identity(x))
        self._distinct = len(self.seen) - before

    def _show(self, activity: str, share: float) -> None:
        low, high = self._stretches.get(self.number, (0, 1))
        report_step(f"round {self.number}: {activity}", low + 0.999 * share * (high - low))

    def _begin_round(self) -> None:
        self._began = time.monotonic()
        self._last_saved = self._began
        self._began_cpu = time.process_time()
        # What the round has found so far. A checkpoint keeps it.
        self.notes: dict[str, Any] = {"curve": []}


def _stretches(dataset: Dataset, first: int) -> dict[int, tuple[float, float]]:
    """Each round's stretch of the progress bar, from a guess that later steps cost more."""
    train, schedule = dataset.config.train, dataset.schedule
    costs = {}
    for number in range(first, len(schedule.rounds) + 1):
        steps = train.steps if number else train.seed_steps
        costs[number] = steps * span(schedule.new(number))[-1] ** 0.5
    total = sum(costs.values()) or 1
    ends = [cost / total for cost in accumulate(costs.values(), initial=0)]
    return dict(zip(costs, pairwise(ends), strict=True))
