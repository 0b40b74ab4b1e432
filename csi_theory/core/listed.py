"""A source that can run out: a list of problems, each labelled once its parts can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from csi_theory.core.composing import (
    Composition,
    Cut,
    Steps,
    answering,
    compose_all,
    draw_cut,
    is_atom,
    require_parts,
)
from csi_theory.core.contract import Parts, Predictor, Rule
from csi_theory.core.proposals import Labelling, LabellingResult, Rounds, Source
from csi_theory.core.recursion import Leaves, Recursion
from csi_theory.core.sizes import Size, covered, dimensions, span
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint
from csi_theory.errors import InputError

TRIES = 10  # cuts of one problem in one round
BATCH = 10_000
TOO_LARGE = "have a part larger than any trained size"
TOO_SMALL = "have a part smaller than any labelled problem"
REJECTED = "were rejected by the rule"
UNREADABLE = "have a part for which the model gave no label"
NO_ROUND = "would need more rounds"


class Trust:
    """Which parts the model can answer, given the examples that it has been trained on."""

    def __init__(self, rounds: Rounds, size: Callable[[Any], Size], overlap: bool) -> None:
        self.size = size
        self.known = {fingerprint(x) for examples in rounds for x, _ in examples}
        self.sizes = {size(x) for examples in rounds for x, _ in examples}
        self.span = span(self.sizes)
        self._doubted_sizes = {size(x) for x, _ in rounds[0]} if overlap else set()
        self._obstacles: dict[Size, str] = {}

    def obstacle(self, part: Any) -> str:
        """Why the model cannot be asked about `part`; empty if it can."""
        size = self.size(part)
        if size not in self._obstacles:
            self._obstacles[size] = self._obstacle_at(size)
        return self._obstacles[size]

    def _obstacle_at(self, size: Size) -> str:
        if not covered(size, self.sizes):
            return TOO_LARGE
        return TOO_SMALL if min(dimensions(size)) < self.span[0] else ""

    def trusts(self, part: Any) -> bool:
        return not self.obstacle(part)

    def doubts(self, part: Any) -> bool:
        """Where the two files overlap in size, size does not tell an easy part from a hard one.
        There, a part that was not trained on is split further if it can be."""
        return self.size(part) in self._doubted_sizes and fingerprint(part) not in self.known


@dataclass
class ListSource(Source):
    problems: Sequence[Any]
    size: Callable[[Any], Size]
    most_rounds: int
    seed: int
    overlap: bool  # whether some problem here is no larger than a labelled one
    _left: Counter[str] = field(default_factory=Counter)  # the unlabelled problems, by reason

    def label(self, rounds: Rounds, rule: Rule, model: Predictor) -> Labelling:
        trust = Trust(rounds, self.size, self.overlap)
        waiting = [x for x in self.problems if fingerprint(x) not in trust.known]
        self._left = Counter()
        if len(rounds) > self.most_rounds:
            self._left[NO_ROUND] = len(waiting)
            return {}
        rule = rule.within(trust.span)
        rng = stream(self.seed, "propose", len(rounds))
        results: Labelling = defaultdict(LabellingResult)
        for first in range(0, len(waiting), BATCH):
            self._label_batch(waiting[first : first + BATCH], rule, model, trust, rng, results)
        accepted = [each for result in results.values() for each in result.accepted]
        if len(rounds) == 1 and not results:
            raise InputError(f"no round can begin: {self.leftovers()}")
        if len(rounds) > 1 and not self._needed_the_last_round(accepted, rounds):
            self._left[REJECTED] += len(accepted)
            return {}
        return {size: results[size] for size in sorted(results, key=dimensions)}

    def leaves(self, rounds: Rounds) -> Leaves:
        trust = Trust(rounds, self.size, self.overlap)
        return Leaves(self.size, trust.sizes, trust.doubts)

    def leftovers(self) -> str:
        left = +self._left
        if not left:
            return ""
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in left.most_common())
        total = len(self.problems)
        return f"{left.total():,} of {total:,} unlabelled problems were never reached: {reasons}"

    def _needed_the_last_round(self, accepted: Sequence[Composition], rounds: Rounds) -> bool:
        """What only a better model or another cut has added does not merit a new round."""
        before = Trust(rounds[:-1], self.size, self.overlap)
        for x, asked, _, _ in accepted:
            parts = [part for part in asked if part is not x] or asked
            if any(map(before.obstacle, parts)):
                return True
        return False

    def _label_batch(
        self,
        batch: Sequence[Any],
        rule: Rule,
        model: Predictor,
        trust: Trust,
        rng: Random,
        results: Labelling,
    ) -> None:
        """Try each problem, and other cuts of the failures for as long as that gains any."""
        for attempt in range(1, TRIES + 1):
            obstacles: dict[Hashable, str] = {}
            cuts = [draw_cut(rule, x, rng) for x in batch]
            guarded = [
                partial(_guarded, cut, x, rule, trust, rng.getrandbits(64), obstacles)
                for x, cut in zip(batch, cuts, strict=True)
            ]
            compositions = compose_all(rule, batch, guarded, model)
            failed = [each.problem for each in compositions if each.label is None]
            last = attempt == TRIES or len(failed) == len(batch)
            for composition, cut in zip(compositions, cuts, strict=True):
                if composition.label is None and not last:
                    continue
                if obstacle := obstacles.get(fingerprint(composition.problem)):
                    self._left[obstacle] += 1
                    continue
                results[self.size(composition.problem)].add(composition, cut)
                if composition.label is None:
                    self._left[UNREADABLE if composition.unreadable else REJECTED] += 1
            if last or not failed:
                return
            batch = failed


def _guarded(
    cut: Cut, x: Any, rule: Rule, trust: Trust, seed: int, obstacles: dict[Hashable, str]
) -> Steps:
    """The steps of `cut`, which stop at a part that the model cannot be trusted on."""

    def answer(parts: Parts) -> Steps:
        if is_atom(x, require_parts(rule, parts)):  # labelled directly
            return (yield parts)
        if obstacle := max(map(trust.obstacle, parts)):
            obstacles[fingerprint(x)] = obstacle
            return None
        if not any(map(trust.doubts, parts)):
            return (yield parts)
        recursion = Recursion(rule, trust.size, trust.doubts, trust.trusts, Random(seed))
        labels = []
        for part in parts:
            found = yield from recursion.resolve(part)
            labels.append(found.label)
        return labels

    return answering(cut(), answer)
