"""Observers score and audit each round. Nothing that they find reaches training."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from statistics import fmean
from typing import Any, NamedTuple, Protocol

from csi_theory.config.schedule import scored_fully
from csi_theory.core.composing import Memo, Oracle, ask, compose_all
from csi_theory.core.contract import Example, Predictor, Progress, Rule
from csi_theory.core.proposals import Labelling, LabellingResult
from csi_theory.core.recursion import ComposedModel, Leaves, resolve_all
from csi_theory.core.sizes import Size, dimensions, write_size
from csi_theory.datasets.dataset import Dataset
from csi_theory.datasets.evaluation import ALL, TEST, Evaluation
from csi_theory.datasets.labels import Answer, matches, same_label
from csi_theory.learners.protocol import Trainable
from csi_theory.runs import behaviour
from csi_theory.store.results import SCORE, Row, Tables

AGREEMENT_PROBLEMS = 200

TestSet = tuple[Size, str, int]  # a size, a slice and a number of problems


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


def standard_observers(
    dataset: Dataset, rules: Sequence[Rule], seen: Container[str]
) -> list[Observer]:
    """`seen` grows to hold the identity of each problem that is trained on."""
    return [
        Scores(dataset, seen),
        InferenceScores(dataset, rules, seen),
        AgreementEstimate(dataset, rules[0]),
        Audit(dataset.evaluation, dataset.apply_strategy(rules[0])),
        Probes(dataset),
    ]


@dataclass
class Scores(Observer):
    dataset: Dataset
    seen: Container[str]

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        schedule, points = self.dataset.schedule, self.dataset.config.test.curve_points
        due = step.step * points % step.steps < points if step.steps else False
        if due and 0 < number <= len(schedule.rounds):
            largest = max(schedule.new(number), key=dimensions)
            for row in score(self.dataset.evaluation, learner, self._slices([largest]), self.seen):
                tables["curve"].append({"step": step.step, **row})

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        schedule, evaluation = self.dataset.schedule, self.dataset.evaluation
        count, model = self.dataset.config.test.problems, Memo(trained.learner)
        sets = [(size, ALL, count) for size in sizes_to_score(self.dataset, trained)]
        # Without a schedule, any round may be the last.
        last = trained.number >= len(schedule.rounds)
        slices = self._slices(schedule.tested if last else trained.new)
        tables["metrics"] = score(evaluation, model, sets + slices, self.seen)
        # A mistake at a size that is yet to be trained says little, so those come last.
        sets.sort(key=lambda each: each[0] not in trained.first_trained)
        tables["mistakes"] = list(islice(mistakes(evaluation, model, sets), 1))

        planned = {size: t for t, sizes in enumerate(schedule.rounds, start=1) for size in sizes}
        first = {**planned, **trained.first_trained}
        scores = (row for row in tables["metrics"] if row["slice"] == ALL)
        all_seen = {row["size"] for row in scores if not row["unseen_total"]}
        tables["sizes"] = [
            {
                "size": write_size(size),
                "round": first.get(size),
                "trained_whole": int(write_size(size) in all_seen),
            }
            for size in schedule.tested
        ]

    def _slices(self, sizes: Iterable[Size]) -> list[TestSet]:
        slices = self.dataset.evaluation.slices
        return [(size, name, count) for size in sizes for name, count in slices(size).items()]


def sizes_to_score(dataset: Dataset, trained: TrainedRound) -> Sequence[Size]:
    config, schedule = dataset.config, dataset.schedule
    if trained.number >= len(schedule.rounds) or (trained.number == 0 and config.test.baselines):
        return schedule.tested
    if not scored_fully(config, trained.number):
        return trained.new
    return [size for size in schedule.tested if config.test.ahead or size in trained.first_trained]


def score(
    evaluation: Evaluation,
    model: Predictor,
    sets: Iterable[TestSet],
    seen: Container[str] = (),
    purpose: str = "test",
) -> list[Row]:
    """A row for each set that has true labels. The model sees no label."""
    task = evaluation.task
    drawn = {(size, name): evaluation.tests(size, name, n, purpose) for size, name, n in sets}
    predictions = iter(ask(model, [x for tests in drawn.values() for x, _ in tests]))
    rows = []
    for (size, name), tests in drawn.items():
        hits = [matches(task, next(predictions), label) for _, label in tests]
        unseen = list(compress(hits, (task.identity(x) not in seen for x, _ in tests)))
        if tests:
            counts = sum(hits), len(hits), sum(unseen), len(unseen)
            rows.append(
                {"size": write_size(size), "slice": name} | dict(zip(SCORE, counts, strict=True))
            )
    return rows


def mistakes(evaluation: Evaluation, model: Predictor, sets: Iterable[TestSet]) -> Iterator[Row]:
    task = evaluation.task
    for size, name, count in sets:
        tests = evaluation.tests(size, name, count)
        for (x, label), answer in zip(tests, model.predict([x for x, _ in tests]), strict=True):
            if not matches(task, answer, label):
                yield {
                    "problem": task.write_problem(x),
                    "answer": None if answer is None else task.write_answer(answer),
                    "label": label if isinstance(label, Answer) else task.write_answer(label),
                }


def worst_accuracy(rows: Sequence[Row]) -> float:
    return float(min((row["correct"] / row["total"] for row in rows), default=1))


@dataclass
class InferenceScores(Observer):
    """A baseline that needs no retraining: the seed model and the rule, composing at inference."""

    dataset: Dataset
    rules: Sequence[Rule]
    seen: Container[str]

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        dataset = self.dataset
        if trained.number or not dataset.config.test.baselines:
            return
        evaluation, count = dataset.evaluation, dataset.config.test.problems
        leaves = dataset.source.leaves([trained.examples])
        model = ComposedModel(trained.learner, self.rules, leaves, falls_back=True)
        tables["inference"] = []
        for size in dataset.schedule.tested:
            for name in [ALL, TEST] if TEST in evaluation.slices(size) else [ALL]:
                problems = [x for x, _ in evaluation.tests(size, name, count)]
                for row in score(evaluation, model, [(size, name, count)], self.seen):
                    calls = fmean(len(found.questions) for found in model.resolve(problems))
                    tables["inference"].append({**row, "calls": calls})


@dataclass
class AgreementEstimate(Observer):
    """Where no true label can score the model, its agreement with its own composition."""

    dataset: Dataset
    rule: Rule

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        config, evaluation, task = self.dataset.config, self.dataset.evaluation, self.dataset.task
        model = Memo(trained.learner)
        leaves = Leaves(task.size, self.dataset.schedule.seed, evaluation.lacks_label)
        count = min(config.test.problems, AGREEMENT_PROBLEMS)
        tables["agreement"] = []
        for size in sizes_to_score(self.dataset, trained):
            problems = evaluation.unscored(size, count)
            if not problems:
                continue
            resolutions = resolve_all(problems, [self.rule], leaves, model)
            row = {"size": write_size(size), "problems": len(problems)}
            agreed = [
                matches(task, answer, found.label)
                for answer, found in zip(model.predict(problems), resolutions, strict=True)
                # A problem that is its own leaf agrees with itself, which says nothing.
                if found.is_composed
            ]
            tables["agreement"].append({**row, "reached": len(agreed), "agreed": sum(agreed)})


@dataclass
class Probes(Observer):
    """What the task and the rule do on this round's problems, for a later attempt to compare."""

    dataset: Dataset

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        dataset, evaluation = self.dataset, self.dataset.evaluation
        if not trained.number:
            tables["probes"] = behaviour.first_probes(dataset)
            return
        problems = []  # test problems, since the examples lack those that the rule rejects
        for size in trained.new:
            tests = evaluation.tests(size, ALL, dataset.config.test.problems)
            problems += [x for x, _ in tests] or evaluation.unscored(size, behaviour.PROBLEMS)
        problems = _spread(problems) + _spread([x for x, _ in trained.examples])
        tables["probes"] = behaviour.take_probes(dataset, problems, trained.new, trained.learner)


def _spread(problems: list[Any]) -> list[Any]:
    return problems[:: 4 * len(problems) // behaviour.PROBLEMS + 1]


@dataclass
class Audit(Observer):
    evaluation: Evaluation
    rule: Rule

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        tables["counts"] = [
            audit(self.evaluation, self.rule, size, result)
            for size, result in trained.labelling.items()
        ]


def audit(evaluation: Evaluation, rule: Rule, size: Size, result: LabellingResult) -> Row:
    """A row of counts.csv."""
    return {
        "size": write_size(size),
        "proposed": result.proposed,
        "rejected": result.rejected,
        "unreadable": result.unreadable,
        "accepted": len(result.accepted),
        "parts": sum(len(composition.parts) for composition in result.accepted),
        **_errors(evaluation, rule, result),
    }


def _errors(evaluation: Evaluation, rule: Rule, result: LabellingResult) -> dict[str, int]:
    """Empty unless every true label is known. A part is right only if its whole label is."""
    is_true = partial(same_label, evaluation.task)
    correct = partial(matches, evaluation.task)
    wrong_parts = wrong_labels = rule_failures = 0
    to_retry = []
    for (x, parts, labels, label), cut in zip(result.accepted, result.cuts, strict=True):
        true_label = evaluation.solve(x)
        true_parts = [evaluation.solve(part) for part in parts]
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
        again = compose_all(rule, problems, cuts, Oracle(evaluation.solve))
        for composition, true_label in zip(again, true_labels, strict=True):
            if not correct(composition.label, true_label):
                rule_failures += 1
    return {
        "wrong_parts": wrong_parts,
        "rule_failures": rule_failures,
        "wrong_labels": wrong_labels,
    }
