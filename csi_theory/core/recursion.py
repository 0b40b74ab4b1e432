"""Apply a rule to a problem and again to its parts, down to leaves that the model answers."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any, NamedTuple

from csi_theory.core.composing import Steps, answering, is_atom
from csi_theory.core.contract import Example, Parts, Rule, asks_in_turn
from csi_theory.core.sizes import Size, dimensions, part_sizes
from csi_theory.core.values import fingerprint

TRIES = 8  # cuts of one part
MOST_DEPTH = 100
CUTS_PER_UNIT = 40  # a problem of size n gets this many times n cuts in all


class Resolution(NamedTuple):
    label: Any
    leaves: list[Example]  # with the model's answers


@dataclass
class Recursion:
    """The search for one problem's resolution. `resolve` is a generator, as `Rule.compose` is."""

    rule: Rule
    size: Callable[[Any], Size]
    should_split: Callable[[Any], bool]
    can_ask: Callable[[Any], bool]  # a part that is not split, or that no cut resolves
    rng: Random
    _found: dict[Hashable, Resolution | None] = field(default_factory=dict)
    _cuts: int = 0

    def resolve(self, x: Any, depth: int = 0) -> Steps:
        """Returns a `Resolution`, or None if no cut leads to one."""
        if not depth:
            self._cuts = CUTS_PER_UNIT * self._total(x)
        if (key := fingerprint(x)) not in self._found:
            self._found[key] = None  # so that a part that leads back to itself ends here
            found = (yield from self._split(x, depth)) if self.should_split(x) else None
            if found is None and self.can_ask(x):
                (label,) = yield [x]
                found = Resolution(label, [(x, label)])
            self._found[key] = found
        return self._found[key]

    def _split(self, x: Any, depth: int) -> Steps:
        # Parts are resolved in their turn, so a random cut may take any smaller size.
        least, size = self.rule.trained[0] if self.rule.trained else 1, self._total(x)
        rule = self.rule.within(part_sizes(size, least))
        for _ in range(TRIES):
            if self._cuts <= 0 or depth > MOST_DEPTH or size < 2:
                break
            self._cuts -= 1
            leaves: list[Example] = []
            answer = partial(self._answer, x, depth, leaves)
            label = yield from answering(_composing(rule, x, self.rng), answer)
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
            if (found := (yield from self.resolve(part, depth + 1))) is None:
                return None
            labels.append(found.label)
            leaves += found.leaves
        return labels

    def _total(self, x: Any) -> int:
        return sum(dimensions(self.size(x)))


def _composing(rule: Rule, x: Any, rng: Random) -> Steps:
    return rule.compose(x, rng) if asks_in_turn(rule) else Rule.compose(rule, x, rng)
