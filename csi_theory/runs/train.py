"""The loop's caller: it trains the seed model, then has each round observed and saved."""

import json
import time
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from csi_theory.core.contract import Example, Progress
from csi_theory.core.loop import Round, run_rounds
from csi_theory.core.proposals import LabellingResult
from csi_theory.core.sizes import Size, dimensions, span, write_size
from csi_theory.learners.protocol import WEIGHTS, Trainable, Work
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.observers import Stage, score
from csi_theory.runs.reporter import Silent
from csi_theory.runs.summary import round_line
from csi_theory.store.borrowing import SEED_MODEL, model_in, read_borrowed
from csi_theory.store.directory import TABLES, RunDirectory
from csi_theory.store.results import SOLVED, Row, Tables

NOTES, NEAREST = "notes.json", "nearest.safetensors"
CHECKPOINT_SECONDS = 60.0
VALIDATION_PROBLEMS = 400


class Training:
    """The rounds that `directory` still lacks."""

    notes: dict[str, Any]  # what the round under way has found so far; a checkpoint keeps it
    _saved: float

    def __init__(self, experiment: Experiment, directory: RunDirectory, reporter: Silent) -> None:
        self.experiment, self.directory, self.reporter = experiment, directory, reporter
        self.config, self.text, self.kind = experiment.config, experiment.text, experiment.learner
        self.tables = directory.all_tables()
        self.first_trained: dict[Size, int] = {}
        # Later rounds cost more a step; this guess serves the progress bar alone.
        train, schedule = self.config.train, experiment.schedule
        costs = {
            t: (train.steps if t else train.seed_steps) * span(schedule.new(t))[-1] ** 0.5
            for t in range(self.number, len(schedule.rounds) + 1)
        }
        ends = [cost / (sum(costs.values()) or 1) for cost in accumulate(costs.values(), initial=0)]
        self._stretches = dict(zip(costs, pairwise(ends), strict=True))
        self._begin_round()

    @property
    def number(self) -> int:
        """The round under way."""
        return len(self.tables)

    def run(self) -> None:
        experiment = self.experiment
        rounds = [self.directory.examples(number, self.text) for number in range(self.number)]
        for number, examples in enumerate(rounds):
            self._note_sizes(number, examples)
        if rounds:
            learner = self.kind.load(self.config, self.text, self.directory.model(self.number - 1))
        else:
            rounds = [experiment.truth.seed_examples()]
            learner = self._seed_model(rounds[0])
            self._finish(learner, rounds[0], {})
        self._resume(learner)
        for event in run_rounds(learner, experiment.rule, experiment.problems, rounds):
            if isinstance(event, Round):
                self._finish(learner, event.examples, event.harvests)
            else:
                self._after_step(learner, event)

    def _seed_model(self, examples: Sequence[Example]) -> Trainable:
        if self.config.seed_model_hash:
            borrowed = read_borrowed(self.directory.path, SEED_MODEL)
            learner = self.kind.load(self.config, self.text, model_in(borrowed))
            theirs = json.loads(borrowed[TABLES])
            learner.work = Work(**{key: theirs["rounds"][0][key] for key in Work._fields})
            learner.history = theirs.get("training", [])
            return learner
        learner = self.kind.new(self.config, self.text, examples)
        self._resume(learner)
        if self.config.seed_accuracy:
            return self._weak_seed_model(learner, examples)
        for progress in learner.fit([examples]):
            self._after_step(learner, progress)
        return learner

    def _weak_seed_model(self, learner: Trainable, examples: Sequence[Example]) -> Trainable:
        """The checkpoint whose worst accuracy on the seed sizes is nearest `seed_accuracy`."""
        level, notes, truth = self.config.seed_accuracy, self.notes, self.experiment.truth
        sets = [(s, truth.seed_slice, VALIDATION_PROBLEMS) for s in self.experiment.schedule.seed]
        saved = self.directory.checkpoint(0)
        nearest = {WEIGHTS: saved[NEAREST]} if saved else {}
        for progress in learner.fit([examples]):
            if progress.step >= min(notes.get("due", 0), progress.steps):
                gap = abs(_worst(score(truth, learner, sets, "validation")) - level)
                if gap < notes.get("gap", 2):
                    nearest, notes["gap"], notes["work"] = learner.save(), gap, learner.work
                if gap <= max((1 - level) / 10, 1.01 / VALIDATION_PROBLEMS):
                    break
                # Look more often as the level nears.
                notes["due"] = progress.step + 1 + int(gap * progress.steps / 20)
            self._after_step(learner, progress, {NEAREST: nearest.get(WEIGHTS, b"")})
        if nearest:
            learner = self.kind.load(self.config, self.text, nearest)
            learner.work = Work(*notes["work"])
        return learner

    def _resume(self, learner: Trainable) -> None:
        if saved := self.directory.checkpoint(self.number):
            learner.resume(saved[WEIGHTS])
            self.notes = json.loads(saved[NOTES])
            self.reporter.say(f"round {self.number} goes on from its checkpoint")

    def _after_step(
        self, learner: Trainable, progress: Progress, also: Mapping[str, bytes] | None = None
    ) -> None:
        self._show(f"step {progress.step}/{progress.steps}", progress.step / max(progress.steps, 1))
        for observer in self.experiment.observers:
            observer.after_step(self.number, progress, learner, self.notes)
        if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
            if state := learner.checkpoint():
                files = {WEIGHTS: state, NOTES: json.dumps(self.notes).encode(), **(also or {})}
                self.directory.save_checkpoint(self.number, progress.step, files)
            self._saved = time.monotonic()

    def _finish(
        self,
        learner: Trainable,
        examples: Sequence[Example],
        harvests: Mapping[Size, LabellingResult],
    ) -> None:
        """Have the round observed, save it, and say how it went."""
        self._show("scoring", 1)
        number, schedule = self.number, self.experiment.schedule
        self._note_sizes(number, examples)
        planned = number <= len(schedule.rounds)
        new = sorted(schedule.new(number) if planned else harvests, key=dimensions)
        tables: Tables = {"curve": self.notes["curve"], "training": list(learner.history)}
        for observer in self.experiment.observers:
            observer.after_round(Stage(number, learner, new, self.first_trained, harvests), tables)
        judged = {(write_size(size), self.experiment.truth.seed_slice) for size in new}
        worst = _worst([r for r in tables["metrics"] if (r["size"], r["slice"]) in judged])
        tables["rounds"] = [
            {
                "examples": len(examples),
                **learner.work._asdict(),
                "seed_accuracy": None if number else worst,
                "seconds": round(time.monotonic() - self._began[0], 2),
                "cpu_seconds": round(time.process_time() - self._began[1], 2),
            }
        ]
        tables = {name: [{"round": number, **r} for r in rows] for name, rows in tables.items()}
        self.directory.save_round(number, self.text, examples, learner.save(), tables)
        self.directory.remove_checkpoints()
        self.tables.append(tables)
        self.directory.write_tables(self.tables)
        self.reporter.say(round_line(self.config, tables, new))
        if not number and worst <= SOLVED:
            self.reporter.warn(
                f"the seed model scores only {worst:.3f} at its worst seed size, which is too weak"
                " to compose from: labels made of its answers will often be wrong"
            )
        self._begin_round()
        self._show("labelling", 0)

    def _note_sizes(self, number: int, examples: Sequence[Example]) -> None:
        for x, _ in examples:
            self.first_trained.setdefault(self.text.size(x), number)

    def _show(self, activity: str, share: float) -> None:
        low, high = self._stretches.get(self.number, (0, 1))
        self.reporter.show(f"round {self.number}: {activity}", low + 0.999 * share * (high - low))

    def _begin_round(self) -> None:
        self._began = time.monotonic(), time.process_time()
        self._saved = self._began[0]
        self.notes = {"curve": []}


def _worst(rows: Sequence[Row]) -> float:
    return float(min((row["correct"] / row["total"] for row in rows), default=1))
