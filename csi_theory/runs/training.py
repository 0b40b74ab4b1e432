"""The loop's caller: it trains the seed model, then scores and saves each round."""

import json
import time
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from csi_theory import plugins
from csi_theory.core.contract import Example, Progress, Rule, Task
from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.core.sizes import Size, dimensions, span, write_size
from csi_theory.runs import evaluation
from csi_theory.runs.borrowing import SEED_MODEL, read_borrowed
from csi_theory.runs.config import Config
from csi_theory.runs.directory import TABLES, WEIGHTS, RunDirectory, Tables
from csi_theory.runs.reporter import Reporter
from csi_theory.runs.results import Row
from csi_theory.runs.schedule import Schedule, quota, scored_fully
from csi_theory.runs.trainable import Trainable, Work

NOTES, NEAREST = "notes.json", "nearest.safetensors"
CHECKPOINT_SECONDS = 60.0
VALIDATION_PROBLEMS = 400


class Training:
    """The rounds that `directory` still lacks."""

    notes: dict[str, Any]  # what the round under way has found so far; a checkpoint keeps it
    _saved: float

    def __init__(
        self, config: Config, task: Task, directory: RunDirectory, hardware: Any, reporter: Reporter
    ) -> None:
        self.config, self.task, self.directory = config, task, directory
        self.hardware, self.reporter = hardware, reporter
        self.schedule = Schedule.of(config, task)
        self.tests = evaluation.Tests(task, config.seed)
        self.tables = [directory.tables(number) for number in range(directory.rounds())]
        self._first = len(self.tables)
        # Later rounds cost more a step; this guess serves the time estimate alone.
        costs = [
            (config.train.steps if t else config.train.seed_steps)
            * (span(self.schedule.new(t))[-1] ** 0.5)
            for t in range(self._first, config.rounds + 1)
        ]
        self._milestones = [cost / sum(costs) for cost in accumulate(costs, initial=0)]
        self._begin_round()

    @property
    def number(self) -> int:
        """The round under way."""
        return len(self.tables)

    def run(self, rule: Rule) -> None:
        config, task = self.config, self.task
        examples = [self.directory.examples(number, task) for number in range(self.number)]
        if examples:
            learner = self._load(self.directory.weights(self.number - 1))
        else:
            count = config.data.seed_examples
            examples = [evaluation.seed_examples(task, self.schedule.seed, count, config.seed)]
            learner = self._seed_model(examples[0])
            self._finish(learner, examples[0], [])
        self._resume(learner)
        for event in self_improve(
            learner,
            rule,
            Problems.of(task),
            examples,
            self.schedule.rounds,
            quota=lambda size: quota(config, size),
            seed=config.seed,
            propose=config.propose,
        ):
            if isinstance(event, Round):
                counts = [evaluation.audit(task, rule, *item) for item in event.harvests.items()]
                self._finish(learner, event.examples, counts)
            else:
                self._after_step(learner, event)

    def _new(self, examples: Sequence[Example]) -> Trainable:
        learner: Trainable = plugins.load("new_learner")(
            self.config, self.task, examples, self.hardware
        )
        return learner

    def _load(self, weights: bytes) -> Trainable:
        learner: Trainable = plugins.load("load_learner")(
            self.config, self.task, weights, self.hardware
        )
        return learner

    def _seed_model(self, examples: Sequence[Example]) -> Trainable:
        if self.config.seed_model_hash:
            learner = self._load(read_borrowed(self.directory.path, SEED_MODEL, WEIGHTS))
            theirs = json.loads(read_borrowed(self.directory.path, SEED_MODEL, TABLES))
            learner.work = Work(**{key: theirs["rounds"][0][key] for key in Work._fields})
            return learner
        learner = self._new(examples)
        self._resume(learner)
        if self.config.seed_accuracy:
            return self._weak_seed_model(learner, examples)
        for progress in learner.fit([examples]):
            self._after_step(learner, progress)
        return learner

    def _weak_seed_model(self, learner: Trainable, examples: Sequence[Example]) -> Trainable:
        """The checkpoint whose worst accuracy on the seed sizes is nearest `seed_accuracy`."""
        level, notes = self.config.seed_accuracy, self.notes
        validation = evaluation.Tests(self.task, self.config.seed, "validation")
        nearest = self.directory.checkpoint(0, NEAREST) or b""
        for progress in learner.fit([examples]):
            if progress.step >= min(notes.get("due", 0), progress.steps):
                rows = validation.score(learner, self.schedule.seed, VALIDATION_PROBLEMS)
                gap = abs(evaluation.worst_accuracy(rows) - level)
                if gap < notes.get("gap", 2):
                    nearest, notes["gap"], notes["work"] = learner.weights(), gap, learner.work
                if gap <= max((1 - level) / 10, 1.01 / VALIDATION_PROBLEMS):
                    break
                # Look more often as the level nears.
                notes["due"] = progress.step + 1 + int(gap * progress.steps / 20)
            self._after_step(learner, progress, {NEAREST: nearest})
        learner = self._load(nearest)
        learner.work = Work(*notes["work"])
        return learner

    def _resume(self, learner: Trainable) -> None:
        if state := self.directory.checkpoint(self.number, WEIGHTS):
            learner.resume(state)
            self.notes = json.loads(self.directory.checkpoint(self.number, NOTES) or b"")
            self.reporter.say(f"round {self.number} goes on from its checkpoint")

    def _after_step(
        self, learner: Trainable, progress: Progress, also: Mapping[str, bytes] | None = None
    ) -> None:
        step, steps = progress
        self._show(f"step {step}/{steps}", step / steps)
        test = self.config.test
        if self.number and step * test.curve_points % steps < test.curve_points:
            frontier = max(self.schedule.new(self.number), key=dimensions)
            rows = self.tests.score_slices(learner, [frontier], test.slice_problems)
            self.notes["curve"] += [{"step": step, **row} for row in rows]
        if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
            files = {WEIGHTS: learner.checkpoint(), NOTES: json.dumps(self.notes).encode()}
            self.directory.save_checkpoint(self.number, step, {**files, **(also or {})})
            self._saved = time.monotonic()

    def _finish(self, learner: Trainable, examples: Sequence[Example], counts: list[Row]) -> None:
        """Score the round, save it, and say how it went."""
        self._show("scoring", 1)
        number, schedule, test = self.number, self.schedule, self.config.test
        scores = self.tests.score(learner, self._scored(), test.problems)
        sliced = schedule.tested if number == self.config.rounds else schedule.new(number)
        slices = self.tests.score_slices(learner, sliced, test.slice_problems)
        new = {write_size(size) for size in schedule.new(number)}
        worst = evaluation.worst_accuracy(row for row in scores if row["size"] in new)
        summary = {
            "examples": len(examples),
            **learner.work._asdict(),
            "seed_accuracy": None if number else worst,
            "seconds": round(time.monotonic() - self._began[0], 2),
            "cpu_seconds": round(time.process_time() - self._began[1], 2),
        }
        found = {"metrics": scores + slices, "curve": self.notes["curve"], "counts": counts}
        tables: Tables = {
            name: [{"round": number, **row} for row in rows]
            for name, rows in {**found, "rounds": [summary]}.items()
        }
        if not number:
            tables["sizes"] = self._sizes()
        self.directory.save_round(number, self.task, examples, learner.weights(), tables)
        self.directory.remove_checkpoints()
        self.tables.append(tables)
        self.directory.write_tables(self.tables)
        self.reporter.say(self._line(tables, worst))
        if not number and (warning := evaluation.weak_seed_warning(worst)):
            self.reporter.warn(warning)
        self._begin_round()
        if self.number <= self.config.rounds:
            self._show("labelling", 0)

    def _scored(self) -> list[Size]:
        number, schedule, test = self.number, self.schedule, self.config.test
        if number == self.config.rounds:
            return schedule.tested
        if not scored_fully(self.config, number):
            return schedule.new(number)
        trained = set(schedule.trained(number))
        return [size for size in schedule.tested if test.ahead or size in trained]

    def _sizes(self) -> list[Row]:
        first = {s: t for t in range(self.config.rounds + 1) for s in self.schedule.new(t)}
        whole = self.tests.holdout.trained_whole
        return [
            {"size": write_size(s), "round": first.get(s), "trained_whole": int(whole(s))}
            for s in self.schedule.tested
        ]

    def _line(self, tables: Tables, worst: float) -> str:
        summary = tables["rounds"][0]
        sizes = sorted(self.schedule.new(summary["round"]), key=dimensions)
        scores = [r["correct"] / r["total"] for r in tables["metrics"] if r["slice"] == "all"]
        proposed = sum(row["proposed"] for row in tables["counts"])
        kept = f"kept {summary['examples']:,}/{proposed:,}" if proposed else "seed"
        whole = scored_fully(self.config, summary["round"])
        mean = f"  mean {sum(scores) / len(scores):.3f}" if whole else ""
        return (
            f"round {summary['round']}/{self.config.rounds}"
            f"  to {write_size(sizes[-1])}  {kept}  worst new {worst:.3f}"
            f"{mean}  {summary['seconds']:.0f}s"
        )

    def _show(self, activity: str, share: float) -> None:
        low, high = self._milestones[self.number - self._first :][:2]
        name = f"round {self.number}/{self.config.rounds}: {activity}"
        self.reporter.show(name, low + 0.999 * share * (high - low))

    def _begin_round(self) -> None:
        self._began = time.monotonic(), time.process_time()
        self._saved = self._began[0]
        self.notes = {"curve": []}
