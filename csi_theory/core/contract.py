"""What a researcher writes (`Task`, `Rule`) and what the loop trains (`Learner`)."""

import ast
import copy
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from functools import cached_property
from random import Random
from typing import Any, NamedTuple, Protocol, Self

from csi_theory.core.sizes import Size

Example = tuple[Any, Any]  # (problem, label)
Parts = Sequence[Any]


class Task:
    """A family of problems, by size. Only `sample` and `solve` are required."""

    smallest: int = 2
    """The smallest size that can be sampled and split."""

    def sample(self, size: Any, rng: Random) -> Any:
        """A training problem, drawn with `rng` alone."""
        raise NotImplementedError(f"{type(self).__name__} needs sample(self, size, rng)")

    def solve(self, x: Any) -> Any:
        """The true label. It makes the seed data and scores tests; the loop never gets it."""
        raise NotImplementedError(f"{type(self).__name__} needs solve(self, x)")

    def size(self, x: Any) -> Size:
        if not isinstance(x, Sized):
            raise NotImplementedError(f"{type(self).__name__} needs size(self, x)")
        return len(x)

    def correct(self, prediction: Any, truth: Any) -> bool:
        return bool(prediction == truth)

    def sample_test(self, size: Any, rng: Random) -> Any:
        """A test problem, where tests are drawn differently from training problems."""
        return self.sample(size, rng)

    def slices(self, size: Any) -> Mapping[str, Callable[[Random], Any]]:
        """Samplers of further test sets, by name."""
        return {}

    def stages(self, sizes: Sequence[int]) -> list[list[Size]]:
        """The rounds that it takes to learn `sizes`: one, unless sizes are shapes."""
        return [list(sizes)]

    def identity(self, x: Any) -> str:
        """Problems with equal identities fall on the same side of the test split."""
        return self.write_problem(x)

    def positions(self, problem: str, answer_length: int) -> Sequence[int] | None:
        """A position for each character of a written problem, then of its label.

        None counts from both ends of the problem.
        """
        return None

    def write_problem(self, x: Any) -> str:
        return str(x)

    def write_label(self, label: Any) -> str:
        return str(label)

    def write_answer(self, label: Any) -> str:
        """What a person is shown, where a label also holds the working."""
        return self.write_label(label)

    def read_problem(self, text: str) -> Any:
        """Undo `write_problem`, or raise ValueError."""
        return _read_like(self._specimen[0], text)

    def read_label(self, text: str) -> Any:
        """Undo `write_label`, or raise ValueError."""
        return _read_like(self._specimen[1], text)

    @cached_property
    def _specimen(self) -> Example:
        """One smallest example, whose types tell the string '12' from the integer 12."""
        x = self.sample(self.smallest, Random(0))
        return x, self.solve(x)


def _read_like(specimen: Any, text: str) -> Any:
    if isinstance(specimen, str):
        return text
    try:
        value = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError(f"{text!r} is not written like {specimen!r}") from None
    numbers = isinstance(value, int | float) and isinstance(specimen, float)
    if not numbers and not isinstance(value, type(specimen)):
        raise ValueError(f"{text!r} is not written like {specimen!r}")
    return value


class Rule:
    """How a problem is split, and how its parts' labels make its own.

    `split` and `combine` are required. A rule may also define `join(parts)`, which undoes `split`.
    """

    exact: bool = True
    """Whether accepted compositions of true labels are always true."""

    trained: range | None = None
    """From the smallest to the largest size trained so far; a random cut should stay inside."""

    def split(self, x: Any, rng: Random) -> Parts:
        """The parts of `x`. The same object is later handed to `accept` and `combine`."""
        raise NotImplementedError(f"{type(self).__name__} needs split(self, x, rng)")

    def accept(self, parts: Any, labels: Sequence[Any]) -> bool:
        return True

    def combine(self, parts: Any, labels: Sequence[Any]) -> Any:
        """The label of the whole, or None if these labels cannot make one."""
        raise NotImplementedError(f"{type(self).__name__} needs combine(self, parts, labels)")

    def combine_all(self, splits: Sequence[Any], labels: Sequence[Sequence[Any]]) -> list[Any]:
        """`combine` on a batch. Override it if combining calls a model."""
        return [self.combine(*pair) for pair in zip(splits, labels, strict=True)]

    def within(self, trained: range) -> Self:
        """A copy that knows the sizes trained so far."""
        rule = copy.copy(self)
        object.__setattr__(rule, "trained", trained)  # a user's rule may be a frozen dataclass
        return rule


class Progress(NamedTuple):
    """Training has finished `step` of this round's `steps`."""

    step: int
    steps: int


class Predictor(Protocol):
    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        """A label for each problem, or None where there is none."""


class Learner(Predictor, Protocol):
    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterable[Progress]:
        """Go on training, on the examples of every round so far; the seed's come first."""
