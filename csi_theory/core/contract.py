"""What a researcher writes (`Task`, `Rule`) and what the loop trains (`Learner`)."""

import copy
import inspect
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Sized
from functools import cached_property
from random import Random
from typing import Any, Generic, NamedTuple, Protocol, Self

from typing_extensions import TypeVar

from csi_theory.core.sizes import Size
from csi_theory.core.values import read_like, same, write_value
from csi_theory.errors import InputError, MissingMember

P = TypeVar("P", default=Any)  # a problem
L = TypeVar("L", default=Any)  # a label

Example = tuple[Any, Any]  # (problem, label)
Parts = Sequence[Any]


class Task(Generic[P, L]):
    """A family of problems, by size. It needs `sample` and `solve`, unless files give the data.

    >>> class Reverse(Task[str, str]):
    ...     def sample(self, size, rng):
    ...         return "".join(rng.choices("abc", k=size))
    ...     def solve(self, x):
    ...         return x[::-1]
    >>> Reverse().size("abca"), Reverse().solve("abca")
    (4, 'acba')
    """

    smallest: int = 2
    """The smallest size that can be sampled and split."""

    data_files: Sequence[str] = ()
    """The files that it reads from its own folder. A run keeps copies of these, and no others."""

    def sample(self, size: Any, rng: Random) -> P:
        """A training problem, drawn with `rng` alone."""
        raise MissingMember(f"{type(self).__name__} needs sample(self, size, rng)")

    def solve(self, x: P) -> L | None:
        """The true label, or None if it is unknown. It makes the seed data and scores tests."""
        raise MissingMember(f"{type(self).__name__} needs solve(self, x)")

    def size(self, x: P) -> Size:
        if not isinstance(x, Sized):
            raise MissingMember(f"{type(self).__name__} needs size(self, x)")
        return len(x)

    def correct(self, prediction: L, truth: L) -> bool:
        return same(prediction, truth)

    def sample_test(self, size: Any, rng: Random) -> P:
        """A test problem, where tests are drawn differently from training problems."""
        return self.sample(size, rng)

    def slices(self, size: Any) -> Mapping[str, Callable[[Random], P]]:
        """Samplers of further test sets, by name."""
        return {}

    def stages(self, sizes: Sequence[int]) -> list[list[Size]]:
        """The rounds that it takes to learn `sizes`: one, unless sizes are shapes."""
        return [list(sizes)]

    def identity(self, x: P) -> str:
        """Problems with equal identities are one: to train on either is to have seen both."""
        return self.write_problem(x)

    def positions(self, problem: str, answer_length: int) -> Sequence[int] | None:
        """A position for each token of a written problem, then of its label.

        None counts from both ends of the problem.
        """
        return None

    def write_problem(self, x: P) -> str:
        return write_value(x)

    def write_label(self, label: L) -> str:
        return write_value(label)

    def write_answer(self, label: L) -> str:
        """What a person is shown, where a label also holds a scratchpad."""
        return self.write_label(label)

    def read_problem(self, text: str) -> P:
        """Undo `write_problem`, or raise ValueError."""
        x: P = read_like(self._type_example[0], text)
        return x

    def read_label(self, text: str) -> L:
        """Undo `write_label`, or raise ValueError."""
        label: L = read_like(self._type_example[1], text)
        return label

    def prompt(self, x: P) -> str:
        """What a language model that is the teacher is asked."""
        return self.write_problem(x)

    def read_reply(self, x: P, reply: str) -> L | None:
        """The label in the teacher's reply. None, or a ValueError, says that it holds none."""
        return self.read_label(reply.strip()) if reply.strip() else None

    @cached_property
    def _type_example(self) -> Example:
        """One example, whose types tell the string '12' from the integer 12.

        A run sets it to a seed example, so that reading never calls `solve`.
        """
        if not defines(self, "sample"):
            return "", ""
        x = self.sample(self.stages([self.smallest])[0][0], Random(0))
        label = self.solve(x) if defines(self, "solve") else None
        return x, "" if label is None else label


class Formatter(Protocol):
    """All that a learner sees of a task."""

    def size(self, x: Any) -> Size: ...
    def write_problem(self, x: Any) -> str: ...
    def write_label(self, label: Any) -> str: ...
    def write_answer(self, label: Any) -> str: ...
    def read_problem(self, text: str) -> Any: ...
    def read_label(self, text: str) -> Any: ...
    def positions(self, problem: str, answer_length: int) -> Sequence[int] | None: ...


def formatter_of(task: Task, example: Example | None = None) -> Formatter:
    """A copy of `task` that cannot solve, and that reads what is written like `example`."""

    def refuse(x: Any) -> None:
        raise RuntimeError("reading, writing, size and positions must not call solve")

    formatter = copy.copy(task)
    vars(formatter).update(_type_example=example or task._type_example, solve=refuse)
    return formatter


class Rule(Generic[P, L]):
    """How the labels of a problem's parts make its own.

    Define `split` and `combine`, or, where later questions depend on earlier answers, the generator
    `compose`. A rule with `split` may also define `join(parts)`, which undoes it.

    >>> class Halves(Rule[str, str]):
    ...     def split(self, x, rng):
    ...         return x[: len(x) // 2], x[len(x) // 2 :]
    ...     def combine(self, parts, labels):
    ...         return labels[1] + labels[0]
    >>> next(Halves().compose("abca", Random(0)))
    ('ab', 'ca')
    """

    exact: bool = True
    """Whether accepted compositions of true labels are always true."""

    trained: range | None = None
    """From the smallest to the largest size trained so far; a random cut should stay inside."""

    def compose(self, x: P, rng: Random) -> Generator[Sequence[P], Sequence[L], L | None]:
        """Yield lists of parts and receive their labels; return the label of `x`, or None."""
        parts = self.split(x, rng)
        labels = yield parts
        return self.combine_all([parts], [labels])[0] if self.accept(parts, labels) else None

    def split(self, x: P, rng: Random) -> Sequence[P]:
        """The parts of `x`. The same object is later handed to `accept` and `combine`."""
        raise MissingMember(f"{type(self).__name__} needs split(self, x, rng)")

    def accept(self, parts: Any, labels: Sequence[L]) -> bool:
        return True

    def combine(self, parts: Any, labels: Sequence[L]) -> L | None:
        """The label of the whole, or None if these labels cannot make one."""
        raise MissingMember(f"{type(self).__name__} needs combine(self, parts, labels)")

    def combine_all(self, splits: Sequence[Any], labels: Sequence[Sequence[L]]) -> list[L | None]:
        """`combine` on a batch. Override it if combining calls a model."""
        return [self.combine(*pair) for pair in zip(splits, labels, strict=True)]

    def within(self, trained: range) -> Self:
        """A copy that knows the sizes trained so far."""
        rule = copy.copy(self)
        object.__setattr__(rule, "trained", trained)  # a user's rule may be a frozen dataclass
        return rule


def defines(instance: Task | Rule, method: str) -> bool:
    """Whether a task or rule has its own `method`, in place of the default."""
    default = getattr(Task if isinstance(instance, Task) else Rule, method)
    own = getattr(instance, method)
    return getattr(own, "__func__", own) is not default


def asks_in_turn(rule: Rule) -> bool:
    """Whether `compose` is the rule's own. Beside `split`, a plain method so named is a helper."""
    return defines(rule, "compose") and (
        not defines(rule, "split") or inspect.isgeneratorfunction(rule.compose)
    )


def require_rule(rule: object) -> None:
    if not isinstance(rule, Rule):
        raise InputError(f"expected an instance of a Rule, not {rule!r}")
    if asks_in_turn(rule):
        return
    if not defines(rule, "split"):
        raise InputError(f"{type(rule).__name__} needs a method split, or the generator compose")
    if not (defines(rule, "combine") or defines(rule, "combine_all")):
        raise InputError(f"{type(rule).__name__} needs a method combine")


def require_task(task: object, methods: Sequence[str] = ("sample", "solve")) -> None:
    if not isinstance(task, Task):
        raise InputError(f"expected an instance of a Task, not {task!r}")
    for method in methods:
        if not defines(task, method):
            raise InputError(f"{type(task).__name__} needs a method {method}")


class Progress(NamedTuple):
    """Training has finished `step` of this round's `steps`."""

    step: int
    steps: int


class Predictor(Protocol):
    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        """A label for each problem, or None where there is none."""


class Learner(Predictor, Protocol):
    def fit(self, rounds: Sequence[Sequence[Example]]) -> object:
        """Continue training, on the examples of every round so far; the seed's come first.

        It may simply return, or yield `Progress` as it goes.
        """


def fitting(learner: Learner, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
    """Train `learner`, and pass on whatever progress it reports."""
    steps = learner.fit(rounds)
    if steps is not learner and isinstance(steps, Iterator | Sequence):
        yield from (Progress(*step) for step in steps if isinstance(step, tuple) and len(step) == 2)
