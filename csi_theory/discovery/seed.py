"""The labelled examples, and the only way in which the search comes by a label."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any, Self

from csi_theory.core.composing import ask
from csi_theory.core.contract import Example, Predictor, Task
from csi_theory.core.sizes import Size, covered, require_size
from csi_theory.discovery.expressions import attempt
from csi_theory.discovery.forms import Form
from csi_theory.errors import InputError

SAMPLED = 3000  # problems, over all seed sizes


class Seed:
    """Problems and labels leave here as their forms have read them.

    `solve` labels further problems of the examples' sizes. Without it, `model` may guess them.
    """

    def __init__(
        self,
        task: Task,
        examples: Sequence[Example],
        solve: Callable[[Any], Any] | None = None,
        model: Predictor | None = None,
    ) -> None:
        if not examples:
            raise InputError("there is no labelled problem at the seed sizes")
        self.task, self.solve, self.model = task, solve, model
        self.has_scratchpad = any(task.write_answer(y) != task.write_label(y) for _, y in examples)
        self.problem = Form(task, "problem", [x for x, _ in examples])
        self.label = Form(task, "label", [self._answer(label) for _, label in examples])
        self.sizes = {require_size(task.size(x)) for x, _ in examples}
        texts = (task.write_problem(x) for x, _ in examples)
        self.known = dict(zip(texts, self.label.values, strict=True))

    @classmethod
    def sampled(cls, task: Task, sizes: range, rng: Random) -> Self:
        every = [size for stage in task.stages(sizes) for size in stage]
        count = max(1, SAMPLED // len(every))
        problems = [task.sample(size, rng) for size in every for _ in range(count)]
        examples = [(x, task.solve(x)) for x in problems]
        return cls(task, [pair for pair in examples if pair[1] is not None], task.solve)

    def size(self, fields: Any) -> Size | None:
        """None if `fields` make no problem of the task, as '007' makes no integer."""
        try:
            problem = self.problem.write(fields)
            intact = self.problem.equal(self.problem.read(problem), fields)
            return self.task.size(problem) if intact else None
        except Exception:  # the problem is our invention, so the fault is not the task's
            return None

    def truth(self, fields: Any, or_smaller: bool = False) -> Any:
        """The true label, or None if it is not to be had."""
        size = self.size(fields)
        allowed = covered(size, self.sizes) if or_smaller and size else size in self.sizes
        if not allowed:
            return None
        problem = self.problem.write(fields)
        with suppress(Exception):
            text = self.task.write_problem(problem)
            if text not in self.known and self.solve:
                self.known[text] = self._read(self.solve(problem))
            return self.known.get(text)
        return None

    def is_invalid(self, fields: Any) -> bool:
        """For `fields` without a label: whether the task could not read or solve them."""
        size = self.size(fields)
        return size is None or (self.solve is not None and size in self.sizes)

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        """True labels where there are some, and the model's for others of the seed sizes."""
        labels = [self.truth(fields) for fields in problems]
        if self.model is None:
            return labels
        unknown = [i for i, label in enumerate(labels) if label is None]
        asked = [i for i in unknown if self.size(problems[i]) in self.sizes]
        guesses = ask(self.model, [self.problem.write(problems[i]) for i in asked])
        for i, label in zip(asked, guesses, strict=True):
            labels[i] = attempt(self._read, label)
        return labels

    def _answer(self, label: Any) -> Any:
        """Rules are sought for the answer, without the scratchpad."""
        return self.task.read_label(self.task.write_answer(label)) if self.has_scratchpad else label

    def _read(self, label: Any) -> Any:
        if label is None:
            return None
        fields = self.label.read(self._answer(label))
        return None if self.label.record and len(fields) != len(self.label.columns) else fields
