"""Apply a rule to a problem and again to its parts, down to leaves that a model answers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from random import Random
from typing import Any, NamedTuple, cast

from csi_theory.core.composing import (
    MOST_WAVES,
    ask,
    endless,
    is_atom,
    require_parts,
    start,
    takes_missing_labels,
)
from csi_theory.core.contract import Example, Predictor, Rule
from csi_theory.core.sizes import Size, covered, dimensions, part_sizes, span
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint, write_value

TRIES = 8  # cuts of one part
MOST_DEPTH = 100
CUTS_PER_UNIT = 40  # a problem of size n gets this many times n cuts in all


class Resolution(NamedTuple):
    """A tree of parts, whose leaves hold the model's answers."""

    problem: Any
    label: Any  # None if no cut resolves the problem
    parts: Sequence["Resolution"] = ()
    rejected: Sequence["Resolution"] = ()  # the parts of the cuts that gave no label
    is_leaf: bool = False

    @property
    def leaves(self) -> list[Example]:
        """Those that the label is made of, each once."""
        nodes = self._walk(lambda node: node.parts)
        return [(node.problem, node.label) for node in nodes if node.is_leaf]

    @property
    def questions(self) -> list[Example]:
        """All that the model was asked, also for cuts that were rejected."""
        asked = {fingerprint(node.problem): node for node in self.nodes if node.is_leaf}
        return [(node.problem, node.label) for node in asked.values()]

    @property
    def nodes(self) -> Iterator["Resolution"]:
        return self._walk(lambda node: [*node.rejected, *node.parts])

    @property
    def is_composed(self) -> bool:
        """Whether it has a label that comes from other problems' labels."""
        parts = [part.problem for part in self.parts]
        return self.label is not None and bool(parts) and not is_atom(self.problem, parts)

    def _walk(
        self, children: Callable[["Resolution"], Sequence["Resolution"]]
    ) -> Iterator["Resolution"]:
        seen, stack = set(), [self]
        while stack:
            node = stack.pop()
            if id(node) not in seen:
                seen.add(id(node))
                stack += reversed(children(node))
                yield node


@dataclass(frozen=True)
class Leaves:
    """The parts that a model can be asked about: those no larger than one of `sizes`."""

    size: Callable[[Any], Size]
    sizes: Collection[Size]
    doubts: Callable[[Any], bool] = lambda x: False  # such a part is split further if it can be

    @cached_property
    def covers(self) -> Callable[[Size], bool]:
        return cache(lambda size: covered(size, self.sizes))

    def should_split(self, x: Any) -> bool:
        return not self.covers(self.size(x)) or self.doubts(x)

    def can_ask(self, x: Any) -> bool:
        return self.covers(self.size(x))


class ComposedModel:
    """A model and a rule that together answer large problems. No part is asked twice.

    Each of `rules` is tried in turn. With `falls_back`, the model itself answers a part that they
    all reject.
    """

    def __init__(
        self,
        model: Predictor,
        rules: Sequence[Rule],
        leaves: Leaves,
        seed: int = 0,
        falls_back: bool = False,
    ) -> None:
        self._model, self._leaves, self._seed = model, leaves, seed
        self._answers: dict[Hashable, Resolution] = {}
        trained = span(leaves.sizes)

        def is_trained(x: Any) -> bool:
            return leaves.can_ask(x) and min(dimensions(leaves.size(x))) >= trained[0]

        # A leaf outside the trained sizes is likely to be wrong, so it is a last resort.
        tests = [is_trained, leaves.can_ask] if trained[0] > 1 else [leaves.can_ask]
        self._stages = [(rule.within(trained), test) for test in tests for rule in rules]
        if falls_back:
            self._stages.append((rules[0].within(trained), lambda x: True))

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        return [found.label for found in self.resolve(problems)]

    def resolve(self, problems: Sequence[Any]) -> list[Resolution]:
        found = [Resolution(x, None) for x in problems]
        for rule, can_ask in self._stages:
            unresolved = [i for i, each in enumerate(found) if each.label is None]
            search = _Search(rule, self._leaves, can_ask, self._answers, self._seed)
            results = search.run([problems[i] for i in unresolved], self._model)
            for i, result in zip(unresolved, results, strict=True):
                found[i] = result
        return found


def resolve_all(
    problems: Sequence[Any], rules: Sequence[Rule], leaves: Leaves, model: Predictor, seed: int = 0
) -> list[Resolution]:
    return ComposedModel(model, rules, leaves, seed).resolve(problems)


class _Search:
    """Passes over a batch. Each goes as far as the known answers allow, and asks for the rest.

    A method returns None where it waits for an answer.
    """

    def __init__(
        self,
        rule: Rule,
        leaves: Leaves,
        can_ask: Callable[[Any], bool],
        answers: dict[Hashable, Resolution],
        seed: int,
    ) -> None:
        self._leaves, self._can_ask, self._answers, self._seed = leaves, can_ask, answers, seed
        # Parts are resolved in their turn, so a random cut may take any smaller size.
        least = rule.trained[0] if rule.trained else 1
        self._rule_for = cache(lambda size: rule.within(part_sizes(size, least)))
        self._found: dict[Hashable, Resolution] = {}
        self._rejected: dict[Hashable, list[Resolution]] = defaultdict(list)  # by part, its cuts
        self._waiting: set[Hashable] = set()
        self._questions: dict[Hashable, Any] = {}
        self._cuts_left = 0

    def run(self, problems: Sequence[Any], model: Predictor) -> list[Resolution]:
        budgets = {i: CUTS_PER_UNIT * self._total_size(x) for i, x in enumerate(problems)}
        results = {}
        while budgets:
            self._waiting, self._questions = set(), {}
            for i in list(budgets):
                self._cuts_left = budgets.pop(i)
                if found := self._resolve(problems[i], 0):
                    results[i] = found
                else:
                    budgets[i] = self._cuts_left
            labels = ask(model, list(self._questions.values()))
            for (key, x), label in zip(self._questions.items(), labels, strict=True):
                self._answers[key] = Resolution(x, label, is_leaf=True)
        return [results[i] for i in range(len(problems))]

    def _resolve(self, x: Any, depth: int) -> Resolution | None:
        key = fingerprint(x)
        if key in self._found or key in self._waiting:
            return self._found.get(key)
        failure = Resolution(x, None)
        self._found[key] = failure  # so that a part that leads back to itself ends here
        found = self._split(x, key, depth) if self._leaves.should_split(x) else failure
        if found and found.label is None and self._can_ask(x):
            answer = self._ask(x, key)
            found = (
                answer._replace(rejected=found.rejected) if answer and found.rejected else answer
            )
        del self._found[key]
        if found is None:
            self._waiting.add(key)
        elif found.label is not None or self._cuts_left > 0:  # another problem has its own budget
            self._found[key] = found
        return found

    def _ask(self, x: Any, key: Hashable) -> Resolution | None:
        if key not in self._answers:
            self._questions[key] = x
        return self._answers.get(key)

    def _split(self, x: Any, key: Hashable, depth: int) -> Resolution | None:
        if depth > MOST_DEPTH:
            self._cuts_left = 0
        size, rejected = self._total_size(x), self._rejected[key]
        while len(rejected) < TRIES and self._cuts_left > 0 and size > 1:
            rng = _LazyRandom(self._seed, x, len(rejected))
            found = self._cut(self._rule_for(size), x, cast(Random, rng), depth)
            if found is None:
                return None
            self._cuts_left -= 1
            if found.label is not None:
                return found._replace(rejected=rejected) if rejected else found
            if self._cuts_left > 0:
                rejected.append(found)
            if not rng.is_used:  # another try would make the same cut
                break
        return Resolution(x, None, rejected=rejected)

    def _cut(self, rule: Rule, x: Any, rng: Random, depth: int) -> Resolution | None:
        steps = start(rule, x, rng)
        parts: list[Resolution] = []
        labels: Any = None
        for _ in range(MOST_WAVES + 1):
            try:
                asked = require_parts(rule, steps.send(labels))
            except StopIteration as stop:
                return Resolution(x, stop.value, parts)
            if is_atom(x, asked):
                wave = [self._ask(x, fingerprint(x))]
            else:
                wave = [self._resolve(part, depth + 1) for part in asked]
            if None in wave:
                return None
            parts += cast(list[Resolution], wave)
            labels = [part.label for part in parts[-len(wave) :]]
            if any(label is None for label in labels) and not takes_missing_labels(rule):
                return Resolution(x, None, parts)
        raise endless(x)

    def _total_size(self, x: Any) -> int:
        return sum(dimensions(self._leaves.size(x)))


class _LazyRandom:
    """The stream of one cut of one part, which every pass repeats. Few rules draw from it."""

    def __init__(self, seed: int, x: Any, attempt: int) -> None:
        self._seed, self._x, self._attempt = seed, x, attempt
        self.is_used = False

    @cached_property
    def _stream(self) -> Random:
        self.is_used = True
        return stream(self._seed, "cut", write_value(self._x), self._attempt)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
