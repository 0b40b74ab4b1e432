"""Observers score and audit each round. Nothing that they find reaches training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

from csi_theory.config.schedule import scored_fully
from csi_theory.core.composing import Memo, Oracle, compose_all
from csi_theory.core.contract import Example, Predictor, Progress, Rule
from csi_theory.core.proposals import Labelling, LabellingResult
from csi_theory.core.recursion import ComposedModel, Leaves, resolve_all
from csi_theory.core.sizes import Size, dimensions, write_size
from csi_theory.datasets.labels import matches, same_label
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.truth import ALL, TEST, Truth
from csi_theory.learners.protocol import Trainable
from csi_theory.store.results import Row, Tables

AGREEMENT_PROBLEMS = 200


class TrainedRound(NamedTuple):
    """A round that has just been trained. Round 0 is the seed."""

    number: int
    learner: Trainable
    examples: Sequence[Example]
    new: Sequence[Size]
    first_trained: Mapping[Size, int]  # the round of each size so far
    labelling: Labelling


class Observer(Protocol):
    """It adds rows, without their round, to the tables of the round."""

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        return None

    def after_round(self, trained: TrainedRound, tables: Tables) -> None: ...


def standard_observers(dataset: Dataset, rules: Sequence[Rule]) -> list[Observer]:
    return [
        Scores(dataset),
        InferenceScores(dataset, rules),
        AgreementEstimate(dataset, rules[0]),
        Audit(dataset.truth, dataset.apply_strategy(rules[0])),
    ]


@dataclass
class Scores(Observer):
    dataset: Dataset

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        schedule, points = self.dataset.schedule, self.dataset.config.test.curve_points
        due = step.step * points % step.steps < points if step.steps else False
        if due and 0 < number <= len(schedule.rounds):
            largest = max(schedule.new(number), key=dimensions)
            for row in score(self.dataset.truth, learner, self._slices([largest])):
                tables["curve"].append({"step": step.step, **row})

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        schedule, truth = self.dataset.schedule, self.dataset.truth
        count = self.dataset.config.test.problems
        sets = [(size, ALL, count) for size in sizes_to_score(self.dataset, trained)]
        # Without a schedule, any round may be the last.
        last = trained.number >= len(schedule.rounds)
        sets += self._slices(schedule.tested if last else trained.new)
        tables["metrics"] = score(truth, Memo(trained.learner), sets)

        planned = {size: t for t, sizes in enumerate(schedule.rounds, start=1) for size in sizes}
        first = {**planned, **trained.first_trained}
        tables["sizes"] = [
            {
                "size": write_size(size),
                "round": first.get(size),
                "trained_whole": int(truth.trained_whole(size)),
            }
            for size in schedule.tested
        ]

    def _slices(self, sizes: Iterable[Size]) -> list[tuple[Size, str, int]]:
        slices = self.dataset.truth.slices
        return [(size, name, count) for size in sizes for name, count in slices(size).items()]


def sizes_to_score(dataset: Dataset, trained: TrainedRound) -> Sequence[Size]:
    config, schedule = dataset.config, dataset.schedule
    if trained.number >= len(schedule.rounds) or (trained.number == 0 and config.test.baselines):
        return schedule.tested
    if not scored_fully(config, trained.number):
        return trained.new
    return [size for size in schedule.tested if config.test.ahead or size in trained.first_trained]


def score(
    truth: Truth, model: Predictor, sets: Iterable[tuple[Size, str, int]], purpose: str = "test"
) -> list[Row]:
    """A row for each (size, slice, count) that has true labels. The model sees no label."""
    drawn = {(size, name): truth.tests(size, name, count, purpose) for size, name, count in sets}
    examples = [example for tests in drawn.values() for example in tests]
    predictions = model.predict([x for x, _ in examples]) if examples else []
    hits = (
        matches(truth.task, prediction, label)
        for prediction, (_, label) in zip(predictions, examples, strict=True)
    )
    rows = []
    for (size, name), tests in drawn.items():
        if tests:
            correct = sum(islice(hits, len(tests)))
            rows.append(
                {"size": write_size(size), "slice": name, "correct": correct, "total": len(tests)}
            )
    return rows


def worst_accuracy(rows: Sequence[Row]) -> float:
    return float(min((row["correct"] / row["total"] for row in rows), default=1))


@dataclass
class InferenceScores(Observer):
    """A baseline that needs no retraining: the seed model and the rule, composing at inference."""

    dataset: Dataset
    rules: Sequence[Rule]

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        dataset = self.dataset
        if trained.number or not dataset.config.test.baselines:
            return
        seed_model = Memo(trained.learner)
        leaves = dataset.source.leaves([trained.examples])
        tables["inference"] = []
        for size in dataset.schedule.tested:
            model = ComposedModel(seed_model, self.rules, leaves)
            names = [name for name in (ALL, TEST) if name in (ALL, *dataset.truth.slices(size))]
            sets = [(size, name, dataset.config.test.problems) for name in names]
            for row in score(dataset.truth, Memo(model), sets):
                calls = model.calls / model.answers if model.answers else None
                tables["inference"].append({**row, "calls": calls})


@dataclass
class AgreementEstimate(Observer):
    """Where no true label can score the model, its agreement with its own composition."""

    dataset: Dataset
    rule: Rule

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        config, truth, task = self.dataset.config, self.dataset.truth, self.dataset.task
        model = Memo(trained.learner)
        leaves = Leaves(task.size, self.dataset.schedule.seed, truth.lacks_label)
        count = min(config.test.problems, AGREEMENT_PROBLEMS)
        tables["agreement"] = []
        for size in sizes_to_score(self.dataset, trained):
            problems = [] if truth.is_scored(size) else truth.held_out(size, count, config.seed)
            if not problems:
                continue
            resolutions = resolve_all(problems, [self.rule], leaves, model)
            row = {"size": write_size(size), "problems": len(problems)}
            agreed = [
                matches(task, answer, found.label)
                for x, answer, found in zip(
                    problems, model.predict(problems), resolutions, strict=True
                )
                # A problem that is its own leaf agrees with itself, which says nothing.
                if found and found.leaves[0][0] is not x
            ]
            tables["agreement"].append({**row, "reached": len(agreed), "agreed": sum(agreed)})


@dataclass
class Audit(Observer):
    truth: Truth
    rule: Rule

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        tables["counts"] = [
            audit(self.truth, self.rule, size, result) for size, result in trained.labelling.items()
        ]


def audit(truth: Truth, rule: Rule, size: Size, result: LabellingResult) -> Row:
    """A row of counts.csv."""
    return {
        "size": write_size(size),
        "proposed": result.proposed,
        "rejected": result.rejected,
        "unreadable": result.unreadable,
        "accepted": len(result.accepted),
        "parts": sum(len(composition.parts) for composition in result.accepted),
        **_errors(truth, rule, result),
    }


def _errors(truth: Truth, rule: Rule, result: LabellingResult) -> dict[str, int]:
    """Empty unless every true label is known. A part is right only if its whole label is."""
    is_true = partial(same_label, truth.task)
    correct = partial(matches, truth.task)
    wrong_parts = wrong_labels = rule_failures = 0
    to_retry = []
    for (x, parts, labels, label), cut in zip(result.accepted, result.cuts, strict=True):
        true_label = truth.solve(x)
        true_parts = [truth.solve(part) for part in parts]
        if true_label is None or any(each is None for each in true_parts):
            return {}
        mistakes = sum(not is_true(*pair) for pair in zip(labels, true_parts, strict=True))
        is_wrong = not correct(label, true_label)
        wrong_parts += mistakes
        if is_wrong:
            wrong_labels += 1
        if mistakes:
            to_retry.append((x, cut, true_label))
        elif is_wrong:
            rule_failures += 1
    if to_retry:  # would the rule have failed even with true parts?
        problems, cuts, true_labels = zip(*to_retry, strict=True)
        again = compose_all(rule, problems, cuts, Oracle(truth.solve))
        for composition, true_label in zip(again, true_labels, strict=True):
            if not correct(composition.label, true_label):
                rule_failures += 1
    return {
        "wrong_parts": wrong_parts,
        "rule_failures": rule_failures,
        "wrong_labels": wrong_labels,
    }
