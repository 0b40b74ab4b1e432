"""A source that can run out: a list of problems, each labelled once its parts can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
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
from csi_theory.core.recursion import ComposedModel, Leaves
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


@dataclass
class ListSource(Source):
    problems: Sequence[Any]
    size: Callable[[Any], Size]
    most_rounds: int
    seed: int
    overlap: bool  # whether some problem here is no larger than a labelled one
    _left: Counter[str] = field(default_factory=Counter)  # the unlabelled problems, by reason

    def label(self, rounds: Rounds, rule: Rule, model: Predictor) -> Labelling:
        trained = {fingerprint(x) for x, _ in chain(*rounds)}
        waiting = [x for x in self.problems if fingerprint(x) not in trained]
        if len(rounds) > self.most_rounds or not waiting:
            self._left = Counter({NO_ROUND: len(waiting)})
            return {}
        leaves = self.leaves(rounds)
        rng = stream(self.seed, "propose", len(rounds))
        model = ComposedModel(model, [rule], leaves, self.seed)
        results = self._label_within(leaves, waiting, rule, model, rng)
        if len(rounds) == 1 and not results:
            # The files leave a gap in the sizes, which splitting the parts again bridges.
            smallest = min(map(self.size, waiting), key=dimensions)
            wider = Leaves(self.size, {*leaves.sizes, smallest})
            results = self._label_within(wider, waiting, rule, model, rng)
        if len(rounds) == 1 and not results:
            raise InputError(f"no round can begin: {self.leftovers()}")
        accepted = [each for result in results.values() for each in result.accepted]
        if len(rounds) > 1 and not _needs_larger_sizes(accepted, self.leaves(rounds[:-1])):
            self._left[REJECTED] += len(accepted)
            return {}
        return {size: results[size] for size in sorted(results, key=dimensions)}

    def _label_within(
        self, leaves: Leaves, problems: Sequence[Any], rule: Rule, model: Predictor, rng: Random
    ) -> Labelling:
        """Label the problems whose parts are within `leaves`, and count the others."""
        rule = rule.within(span(leaves.sizes))
        results: Labelling = defaultdict(LabellingResult)
        self._left = Counter()
        for first in range(0, len(problems), BATCH):
            batch = problems[first : first + BATCH]
            for composition, cut, obstacle in _label_batch(batch, rule, model, leaves, rng):
                if not obstacle:
                    results[self.size(composition.problem)].add(composition, cut)
                if composition.label is None:
                    failure = UNREADABLE if composition.unreadable else REJECTED
                    self._left[obstacle or failure] += 1
        return results

    def leaves(self, rounds: Rounds) -> Leaves:
        """Where the two files overlap in size, size does not tell an easy part from a hard one.

        There, a part that was not trained on is split further if it can be.
        """
        size = self.size
        sizes = frozenset(size(x) for x, _ in chain(*rounds))
        doubted = {size(x) for x, _ in rounds[0]} if self.overlap else set()
        trained = {fingerprint(x) for x, _ in chain(*rounds) if size(x) in doubted}
        return Leaves(size, sizes, lambda x: size(x) in doubted and fingerprint(x) not in trained)

    def leftovers(self) -> str:
        left = +self._left
        if not left:
            return ""
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in left.most_common())
        total = len(self.problems)
        return f"{left.total():,} of {total:,} unlabelled problems were never reached: {reasons}"


def _obstacle(parts: Parts, leaves: Leaves) -> str:
    """Why the model cannot be asked about one of `parts`; empty if it can be asked about all."""
    return max(_obstacle_at(leaves.size(part), frozenset(leaves.sizes)) for part in parts)


@lru_cache(maxsize=10_000)
def _obstacle_at(size: Size, trained: frozenset[Size]) -> str:
    if not covered(size, trained):
        return TOO_LARGE
    return TOO_SMALL if min(dimensions(size)) < span(trained)[0] else ""


def _needs_larger_sizes(accepted: Sequence[Composition], earlier: Leaves) -> bool:
    """Whether any of them was out of reach a round ago. If none was, the run ends."""
    for x, asked, _, _ in accepted:
        parts = [part for part in asked if part is not x] or asked
        if parts and _obstacle(parts, earlier):
            return True
    return False


def _label_batch(
    batch: Sequence[Any], rule: Rule, model: Predictor, leaves: Leaves, rng: Random
) -> Iterator[tuple[Composition, Cut, str]]:
    """Each problem's outcome, cut and obstacle. Failures are cut again while that gains any."""
    for attempt in range(1, TRIES + 1):
        obstacles: dict[Hashable, str] = {}
        cuts = [draw_cut(rule, x, rng) for x in batch]
        guarded = [
            partial(_guarded, cut, x, rule, leaves, obstacles)
            for x, cut in zip(batch, cuts, strict=True)
        ]
        compositions = compose_all(rule, batch, guarded, model)
        failed = [each.problem for each in compositions if each.label is None]
        last = attempt == TRIES or len(failed) in (0, len(batch))
        for composition, cut in zip(compositions, cuts, strict=True):
            if composition.label is not None or last:
                yield composition, cut, obstacles.get(fingerprint(composition.problem), "")
        if last:
            return
        batch = failed


def _guarded(cut: Cut, x: Any, rule: Rule, leaves: Leaves, obstacles: dict[Hashable, str]) -> Steps:
    """The steps of `cut`, which stop at a part that the model cannot be trusted on."""

    def answer(parts: Parts) -> Steps:
        labelled_directly = is_atom(x, require_parts(rule, parts))
        if not labelled_directly and (obstacle := _obstacle(parts, leaves)):
            obstacles[fingerprint(x)] = obstacle
            return None
        return (yield parts)

    return answering(cut(), answer)
