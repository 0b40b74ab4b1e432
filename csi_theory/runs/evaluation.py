"""Where true labels are used: the seed data, the tests, and the audit of pseudo-labels."""

from collections.abc import Iterable, Sequence
from itertools import islice

from csi_theory.core.contract import Example, Predictor, Rule, Task
from csi_theory.core.holdout import Holdout
from csi_theory.core.loop import Harvest
from csi_theory.core.proposals import Problems
from csi_theory.core.sizes import Size, dimensions, write_size
from csi_theory.core.streams import stream
from csi_theory.errors import InputError
from csi_theory.runs.results import Row

SOLVED = 0.9  # the paper calls a size solved above this accuracy


def seed_examples(task: Task, sizes: Sequence[Size], count: int, seed: int) -> list[Example]:
    """`count` truly labelled examples of each seed size."""
    problems, examples = Problems.of(task), []
    for size in sizes:
        rng = stream(seed, "seed", size)
        drawn = [problems.draw(size, rng) for _ in range(count)]
        examples += [(x, task.solve(x)) for x in drawn]
        if any(label is None for _, label in examples[-count:]):
            raise InputError(f"solve returned None at size {write_size(size)}; None is not a label")
    return examples


class Tests:
    """Held-out problems with their true labels, drawn once."""

    def __init__(self, task: Task, seed: int, purpose: str = "test") -> None:
        self.task, self.seed, self.purpose = task, seed, purpose
        self.holdout = Holdout(task)
        self._drawn: dict[tuple[Size, str], list[Example]] = {}

    def score(self, model: Predictor, sizes: Iterable[Size], count: int) -> list[Row]:
        """A row of metrics.csv, less its round, for the full distribution at each size."""
        return self._score(model, [(size, "all") for size in sizes], count)

    def score_slices(self, model: Predictor, sizes: Iterable[Size], count: int) -> list[Row]:
        return self._score(model, [(s, name) for s in sizes for name in self.task.slices(s)], count)

    def _score(self, model: Predictor, sets: list[tuple[Size, str]], count: int) -> list[Row]:
        drawn = {key: examples for key in sets if (examples := self._draw(*key, count))}
        hits = iter(judge(self.task, model, [e for examples in drawn.values() for e in examples]))
        return [
            {
                "size": write_size(size),
                "slice": name,
                "correct": sum(islice(hits, len(examples))),
                "total": len(examples),
            }
            for (size, name), examples in drawn.items()
        ]

    def _draw(self, size: Size, name: str, count: int) -> list[Example]:
        if (size, name) not in self._drawn:
            task = self.task
            draw = (
                (lambda r: task.sample_test(size, r)) if name == "all" else task.slices(size)[name]
            )
            rng = stream(self.seed, self.purpose, sorted(dimensions(size)), name)
            problems = self.holdout.tests(draw, size, count, rng)
            self._drawn[size, name] = [(x, task.solve(x)) for x in problems]
        return self._drawn[size, name]


def judge(task: Task, model: Predictor, examples: Sequence[Example]) -> Sequence[bool]:
    """Whether the model's answer to each example is correct."""
    if type(task).correct is Task.correct and hasattr(model, "reproduces"):
        hits: list[bool] = model.reproduces(examples)  # the same verdicts, without decoding
        return hits
    predictions = model.predict([x for x, _ in examples])
    return [
        prediction is not None and bool(task.correct(prediction, truth))
        for prediction, (_, truth) in zip(predictions, examples, strict=True)
    ]


def worst_accuracy(rows: Iterable[Row]) -> float:
    return float(min(row["correct"] / row["total"] for row in rows))


def weak_seed_warning(accuracy: float) -> str | None:
    if accuracy > SOLVED:
        return None
    return (
        f"the seed model scores only {accuracy:.3f} at its worst seed size, which is too weak to"
        " compose from: labels made of its answers will often be wrong"
    )


def audit(task: Task, rule: Rule, size: Size, harvest: Harvest) -> Row:
    """A row of counts.csv, less its round. It is for the report alone: nothing trains on it."""
    wrong_parts = rule_failures = wrong_labels = 0
    retried = []
    for x, parts, labels, label in harvest.accepted:
        truth, part_truths = task.solve(x), [task.solve(part) for part in parts]
        wrong = not task.correct(label, truth)
        mistakes = sum(not task.correct(*pair) for pair in zip(labels, part_truths, strict=True))
        wrong_labels += wrong
        wrong_parts += mistakes
        if mistakes:
            retried.append((parts, part_truths, truth))
        else:
            rule_failures += wrong
    # Would the rule have failed even with true parts?
    again = rule.combine_all([row[0] for row in retried], [row[1] for row in retried])
    for label, (_, _, truth) in zip(again, retried, strict=True):
        rule_failures += label is None or not task.correct(label, truth)
    return {
        "size": write_size(size),
        "proposed": harvest.proposed,
        "rejected": harvest.rejected,
        "unreadable": harvest.unreadable,
        "accepted": len(harvest.accepted),
        "parts": sum(len(composition.parts) for composition in harvest.accepted),
        "wrong_parts": wrong_parts,
        "rule_failures": rule_failures,
        "wrong_labels": wrong_labels,
    }
