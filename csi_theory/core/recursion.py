"""Apply a rule to a problem and again to its parts, down to leaves that a model answers."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any, NamedTuple

from csi_theory.core.composing import Steps, answering, compose_all, is_atom, start
from csi_theory.core.contract import Example, Parts, Predictor, Rule
from csi_theory.core.sizes import Size, covered, dimensions, part_sizes, span
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint

TRIES = 8  # cuts of one part
MOST_DEPTH = 100
CUTS_PER_UNIT = 40  # a problem of size n gets this many times n cuts in all


class Resolution(NamedTuple):
    label: Any
    leaves: list[Example]  # with the model's answers
    calls: int = 0  # the questions that it took, with those of cuts that were rejected


@dataclass(frozen=True)
class Leaves:
    """Where a recursion stops: at the parts that a model can be asked about."""

    size: Callable[[Any], Size]
    sizes: Collection[Size]
    doubts: Callable[[Any], bool] = lambda x: False  # such a part is split further if it can be

    def should_split(self, x: Any) -> bool:
        return not covered(self.size(x), self.sizes) or self.doubts(x)

    def can_ask(self, x: Any, least: int) -> bool:
        size = self.size(x)
        return covered(size, self.sizes) and min(dimensions(size)) >= least


def resolve_all(
    problems: Sequence[Any], rules: Sequence[Rule], leaves: Leaves, model: Predictor, seed: int = 0
) -> list[Resolution | None]:
    """Each of `rules` is tried in turn. None stands for a problem that no cut resolves."""
    trained = span(leaves.sizes)

    def search(x: Any, rng: Random) -> Steps:
        # A leaf below the trained sizes is likely to be wrong, so it is a last resort.
        for least in dict.fromkeys((trained[0], 1)):
            can_ask = partial(leaves.can_ask, least=least)
            for rule in rules:
                rule = rule.within(trained)
                recursion = Recursion(rule, leaves.size, leaves.should_split, can_ask, rng)
                found = yield from recursion.resolve(x)
                if found:
                    return found
        return None

    searches = [partial(search, x, stream(seed, "resolve", i)) for i, x in enumerate(problems)]
    largest = max((sum(dimensions(leaves.size(x))) for x in problems), default=0)
    results = compose_all(rules[0], problems, searches, model, 100 * CUTS_PER_UNIT * largest)
    return [each.label and each.label._replace(calls=len(each.parts)) for each in results]


@dataclass
class ComposedModel:
    """Composing at inference: a model and a rule that together answer large problems."""

    model: Predictor
    rules: Sequence[Rule]
    leaves: Leaves
    answers: int = 0  # how many it has given, and the calls of the model that they took
    calls: int = 0

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        resolutions = resolve_all(problems, self.rules, self.leaves, self.model)
        for found in filter(None, resolutions):
            self.answers += 1
            self.calls += found.calls
        return [found and found.label for found in resolutions]


@dataclass
class Recursion:
    """The search for one problem's resolution. `resolve` is a generator, as `Rule.compose` is."""

    rule: Rule
    size: Callable[[Any], Size]
    should_split: Callable[[Any], bool]
    can_ask: Callable[[Any], bool]  # a part that is not split, or that no cut resolves
    rng: Random
    _found: dict[Hashable, Resolution | None] = field(default_factory=dict)
    _cuts_left: int = 0

    def resolve(self, x: Any, depth: int = 0) -> Steps:
        """Returns a `Resolution`, or None if no cut leads to one."""
        if not depth:
            self._cuts_left = CUTS_PER_UNIT * self._total_size(x)
        key = fingerprint(x)
        if key in self._found:
            return self._found[key]
        self._found[key] = None  # so that a part that leads back to itself ends here
        found = None
        if self.should_split(x):
            found = yield from self._split(x, depth)
        if found is None and self.can_ask(x):
            (label,) = yield [x]
            found = Resolution(label, [(x, label)])
        self._found[key] = found
        return found

    def _split(self, x: Any, depth: int) -> Steps:
        # Parts are resolved in their turn, so a random cut may take any smaller size.
        least = self.rule.trained[0] if self.rule.trained else 1
        size = self._total_size(x)
        rule = self.rule.within(part_sizes(size, least))
        for _ in range(TRIES):
            if self._cuts_left <= 0 or depth > MOST_DEPTH or size < 2:
                break
            self._cuts_left -= 1
            leaves: list[Example] = []
            answer = partial(self._answer, x, depth, leaves)
            label = yield from answering(start(rule, x, self.rng), answer)
            if label is not None:
                return Resolution(label, leaves)
        return None

    def _answer(self, x: Any, depth: int, leaves: list[Example], parts: Parts) -> Steps:
        if is_atom(x, parts):
            (label,) = yield [x]
            leaves.append((x, label))
            return [label]
        labels = []
        for part in parts:
            found = yield from self.resolve(part, depth + 1)
            if found is None:
                return None
            labels.append(found.label)
            leaves += found.leaves
        return labels

    def _total_size(self, x: Any) -> int:
        return sum(dimensions(self.size(x)))
