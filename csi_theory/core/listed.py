"""A source that can run out: a list of problems, each labelled once its parts can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from csi_theory.core.composing import (
    Cut,
    Steps,
    answering,
    compose_all,
    draw_cut,
    is_atom,
    require_parts,
)
from csi_theory.core.contract import Parts, Predictor, Rule
from csi_theory.core.proposals import LabellingResult, Rounds, Source
from csi_theory.core.recursion import Recursion
from csi_theory.core.sizes import Size, covered, dimensions, span
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint
from csi_theory.errors import InputError

TRIES = 10  # cuts of one problem in one round
BATCH = 10_000
TOO_LARGE = "have a part larger than any trained size"
TOO_SMALL = "have a part smaller than any labelled problem"
REJECTED, UNREADABLE = "were rejected by the rule", "have a part for which the model gave no label"
NO_ROUND = "would need more rounds"


class Trust:
    """Which parts the model can answer, given the examples that it has been trained on."""

    def __init__(self, rounds: Rounds, size: Callable[[Any], Size], overlap: bool) -> None:
        self.size = size
        self.known = {fingerprint(x) for kept in rounds for x, _ in kept}
        self.sizes = {size(x) for kept in rounds for x, _ in kept}
        self.span = span(self.sizes)
        self._labelled = {size(x) for x, _ in rounds[0]} if overlap else set()
        self._obstacles: dict[Size, str] = {}

    def obstacle(self, part: Any) -> str:
        """Why the model cannot be asked about `part`; empty if it can."""
        if (size := self.size(part)) not in self._obstacles:
            small = TOO_SMALL if min(dimensions(size)) < self.span[0] else ""
            self._obstacles[size] = small if covered(size, self.sizes) else TOO_LARGE
        return self._obstacles[size]

    def trusts(self, part: Any) -> bool:
        return not self.obstacle(part)

    def doubts(self, part: Any) -> bool:
        """Where the two files overlap in size, size does not tell an easy part from a hard one.
        There, a part that was not trained on is split further if it can be."""
        return self.size(part) in self._labelled and fingerprint(part) not in self.known


@dataclass
class ListSource(Source):
    problems: Sequence[Any]
    size: Callable[[Any], Size]
    most_rounds: int
    seed: int
    overlap: bool  # whether some problem here is no larger than a labelled one
    _left: Counter[str] = field(default_factory=Counter)

    def harvest(self, rounds: Rounds, rule: Rule, model: Predictor) -> dict[Size, LabellingResult]:
        trust = Trust(rounds, self.size, self.overlap)
        waiting = [x for x in self.problems if fingerprint(x) not in trust.known]
        if len(rounds) > self.most_rounds:
            self._left = Counter({NO_ROUND: len(waiting)})
            return {}
        rule, rng = rule.within(trust.span), stream(self.seed, "propose", len(rounds))
        harvests: dict[Size, LabellingResult] = defaultdict(LabellingResult)
        self._left = Counter()
        for start in range(0, len(waiting), BATCH):
            self._label(waiting[start : start + BATCH], rule, model, trust, rng, harvests)
        if len(rounds) == 1 and not harvests:
            raise InputError(f"no round can begin: {self.leftovers()}")
        # What a better model or another cut adds to the last round does not merit a new one.
        if len(rounds) > 1:
            before = Trust(rounds[:-1], self.size, self.overlap)
            accepted = [c for harvest in harvests.values() for c in harvest.accepted]
            if not any(before.obstacle(part) for c in accepted for part in c.parts):
                self._left[REJECTED] += len(accepted)
                return {}
        return dict(sorted(harvests.items(), key=lambda item: dimensions(item[0])))

    def leftovers(self) -> str:
        if not (left := +self._left):
            return ""
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in left.most_common())
        total = len(self.problems)
        return f"{left.total():,} of {total:,} unlabelled problems were never reached: {reasons}"

    def _label(
        self,
        batch: Sequence[Any],
        rule: Rule,
        model: Predictor,
        trust: Trust,
        rng: Random,
        harvests: dict[Size, LabellingResult],
    ) -> None:
        """Try each problem, and other cuts of the failures for as long as that gains any."""
        for attempt in range(1, TRIES + 1):
            obstacles: dict[Hashable, str] = {}
            plans = [draw_cut(rule, x, rng) for x in batch]
            seeds = [rng.getrandbits(64) for _ in batch]
            guarded = [
                partial(_guarded, plan, x, rule, trust, seed, obstacles)
                for x, plan, seed in zip(batch, plans, seeds, strict=True)
            ]
            tried = list(zip(compose_all(rule, batch, guarded, model), plans, strict=True))
            failed = [c.problem for c, _ in tried if c.label is None]
            last = attempt == TRIES or len(failed) == len(batch)
            for composition, plan in tried:
                if composition.label is None and not last:
                    continue
                if obstacle := obstacles.get(fingerprint(composition.problem)):
                    self._left[obstacle] += 1
                    continue
                harvests[self.size(composition.problem)].add(composition, plan)
                if composition.label is None:
                    self._left[UNREADABLE if composition.unreadable else REJECTED] += 1
            if last or not failed:
                return
            batch = failed


def _guarded(
    plan: Cut, x: Any, rule: Rule, trust: Trust, seed: int, obstacles: dict[Hashable, str]
) -> Steps:
    """`plan`, which stops at a part that the model cannot be trusted on."""

    def answer(parts: Parts) -> Steps:
        if is_atom(x, require_parts(rule, parts)):  # labelled directly
            return (yield parts)
        if obstacle := max(map(trust.obstacle, parts)):
            obstacles[fingerprint(x)] = obstacle
            return None
        if not any(map(trust.doubts, parts)):
            return (yield parts)
        recursion, labels = (
            Recursion(rule, trust.size, trust.doubts, trust.trusts, Random(seed)),
            [],
        )
        for part in parts:
            labels.append((yield from recursion.resolve(part)).label)
        return labels

    return answering(plan(), answer)
