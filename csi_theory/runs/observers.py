"""Observers score and audit each round. Nothing that they find reaches training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Protocol

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule, scored_fully
from csi_theory.core.composing import Memo, Oracle, compose_all
from csi_theory.core.contract import Predictor, Progress, Rule
from csi_theory.core.proposals import LabellingResult
from csi_theory.core.sizes import Size, dimensions, write_size
from csi_theory.learners.protocol import Trainable
from csi_theory.runs.certificate import resolve_all
from csi_theory.runs.truth import ALL, Truth
from csi_theory.store.results import Row, Tables

AGREEMENT_PROBLEMS = 200


class Stage(NamedTuple):
    """A round that has just been trained. Round 0 is the seed."""

    number: int
    learner: Trainable
    new: Sequence[Size]
    first_trained: Mapping[Size, int]  # the round of each size so far
    harvests: Mapping[Size, LabellingResult]


class Observer(Protocol):
    """It adds rows, less their round, to the tables of the round."""

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        return None

    def after_round(self, stage: Stage, tables: Tables) -> None: ...


@dataclass
class Scores(Observer):
    config: Config
    truth: Truth
    schedule: Schedule

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        points = self.config.test.curve_points
        if 0 < number <= len(self.schedule.rounds) and step.step * points % step.steps < points:
            rows = self._slices(learner, [max(self.schedule.new(number), key=dimensions)])
            tables.setdefault("curve", []).extend({"step": step.step, **row} for row in rows)

    def after_round(self, stage: Stage, tables: Tables) -> None:
        sizes, model = sizes_to_score(self.config, self.schedule, stage), Memo(stage.learner)
        count = self.config.test.problems
        # Without a schedule, any round may be the last.
        last = stage.number >= len(self.schedule.rounds)
        tables["metrics"] = score(self.truth, model, [(size, ALL, count) for size in sizes])
        tables["metrics"] += self._slices(model, self.schedule.tested if last else stage.new)
        planned = {s: t for t, sizes in enumerate(self.schedule.rounds, start=1) for s in sizes}
        first, whole = {**planned, **stage.first_trained}, self.truth.trained_whole
        tables["sizes"] = [
            {"size": write_size(s), "round": first.get(s), "trained_whole": int(whole(s))}
            for s in self.schedule.tested
        ]

    def _slices(self, model: Predictor, sizes: Iterable[Size]) -> list[Row]:
        sets = [(size, *each) for size in sizes for each in self.truth.slices(size).items()]
        return score(self.truth, model, sets)


def sizes_to_score(config: Config, schedule: Schedule, stage: Stage) -> Sequence[Size]:
    if stage.number >= len(schedule.rounds):
        return schedule.tested
    if not scored_fully(config, stage.number):
        return stage.new
    return [size for size in schedule.tested if config.test.ahead or size in stage.first_trained]


def score(
    truth: Truth, model: Predictor, sets: Iterable[tuple[Size, str, int]], purpose: str = "test"
) -> list[Row]:
    """A row for each (size, slice, count) that has true labels. The model sees no label."""
    drawn = {(s, name): found for s, name, n in sets if (found := truth.tests(s, name, n, purpose))}
    examples = [example for found in drawn.values() for example in found]
    predictions = model.predict([x for x, _ in examples]) if examples else []
    hits = (
        prediction is not None and bool(truth.task.correct(prediction, label))
        for prediction, (_, label) in zip(predictions, examples, strict=True)
    )
    return [
        {"size": write_size(s), "slice": name, "correct": sum(islice(hits, n)), "total": n}
        for (s, name), n in ((key, len(found)) for key, found in drawn.items())
    ]


@dataclass
class Agreement(Observer):
    """Where no true label can score the model, its agreement with its own composition."""

    config: Config
    truth: Truth
    schedule: Schedule
    rules: Sequence[Rule]

    def after_round(self, stage: Stage, tables: Tables) -> None:
        config, model = self.config, Memo(stage.learner)
        count = min(config.test.problems, AGREEMENT_PROBLEMS)
        tables["agreement"] = []
        for size in sizes_to_score(config, self.schedule, stage):
            if self.truth.is_scored(size):
                continue
            if problems := self.truth.held_out(size, count, config.seed):
                found = resolve_all(problems, self.rules, self.truth, self.schedule.seed, model)
                # A problem that is its own leaf agrees with itself, which says nothing.
                agreed = [
                    each.agreed
                    for each in found
                    if each.resolution and each.resolution.leaves[0][0] is not each.problem
                ]
                counts = {"problems": len(problems), "reached": len(agreed), "agreed": sum(agreed)}
                tables["agreement"].append({"size": write_size(size), **counts})


@dataclass
class Audit(Observer):
    truth: Truth
    rule: Rule

    def after_round(self, stage: Stage, tables: Tables) -> None:
        tables["counts"] = [audit(self.truth, self.rule, *item) for item in stage.harvests.items()]


def audit(truth: Truth, rule: Rule, size: Size, harvest: LabellingResult) -> Row:
    """A row of counts.csv."""
    return {
        "size": write_size(size),
        "proposed": harvest.proposed,
        "rejected": harvest.rejected,
        "unreadable": harvest.unreadable,
        "accepted": len(harvest.accepted),
        "parts": sum(len(composition.parts) for composition in harvest.accepted),
        **_errors(truth, rule, harvest),
    }


def _errors(truth: Truth, rule: Rule, harvest: LabellingResult) -> dict[str, int]:
    """Empty unless every true label is known."""
    errors = dict.fromkeys(("wrong_parts", "rule_failures", "wrong_labels"), 0)
    correct = truth.task.correct
    retried: list[Any] = []
    for (x, parts, labels, label), plan in zip(harvest.accepted, harvest.plans, strict=True):
        whole, *truths = map(truth.solve, (x, *parts))
        if whole is None or any(each is None for each in truths):
            return {}
        mistakes = sum(not correct(*pair) for pair in zip(labels, truths, strict=True))
        errors["wrong_labels"] += (wrong := not correct(label, whole))
        errors["wrong_parts"] += mistakes
        if mistakes:
            retried.append((x, plan, whole))
        else:
            errors["rule_failures"] += wrong
    if retried:  # would the rule have failed even with true parts?
        problems, plans, wholes = zip(*retried, strict=True)
        again = compose_all(rule, problems, plans, Oracle(truth.solve))
        for composition, whole in zip(again, wholes, strict=True):
            errors["rule_failures"] += composition.label is None or not correct(
                composition.label, whole
            )
    return errors
