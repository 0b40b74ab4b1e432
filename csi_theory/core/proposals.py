"""Where a round's problems come from, and what becomes of them. A sampler is one such source."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from random import Random
from typing import Any, NamedTuple, Protocol

from csi_theory.core.composing import Composition, Cut, compose_all, cut_into, draw_cut
from csi_theory.core.contract import Example, Predictor, Rule, Task, asks_in_turn
from csi_theory.core.recursion import Leaves
from csi_theory.core.sizes import Size, covered, span, write_size
from csi_theory.core.streams import stream
from csi_theory.errors import InputError, RunError
from csi_theory.log import logger

MOST_DRAWS = 1000
MOST_PROPOSALS_PER_EXAMPLE = 20

Rounds = Sequence[Sequence[Example]]
Pool = Mapping[Size, Sequence[Any]]  # the problems trained on so far


@dataclass
class LabellingResult:
    """What became of the proposals at one size."""

    accepted: list[Composition] = field(default_factory=list)
    rejected: int = 0
    unreadable: int = 0  # of the rejected: the model gave no label for a part
    cuts: list[Cut] = field(default_factory=list, compare=False)  # of the accepted, for an audit

    @property
    def proposed(self) -> int:
        return len(self.accepted) + self.rejected

    def add(self, composition: Composition, cut: Cut) -> None:
        if composition.label is not None:
            self.accepted.append(composition)
            self.cuts.append(cut)
            return
        self.rejected += 1
        if composition.unreadable:
            self.unreadable += 1


Labelling = dict[Size, LabellingResult]  # of one round


class Source(Protocol):
    def label(self, rounds: Rounds, rule: Rule, model: Predictor) -> Labelling:
        """Label the problems of the round that follows `rounds`. Empty if there is none."""

    def leaves(self, rounds: Rounds) -> Leaves:
        """The parts that a model can be asked about once it is trained on `rounds`."""

    def current(self, rounds: Rounds) -> Rounds:
        """The examples that are still to be trained on."""
        return rounds

    def leftovers(self) -> str:
        """Once the rounds are over: which problems got no label, and why."""
        return ""


class Problems(NamedTuple):
    """All that the loop may know of a task. `solve` is not part of it.

    Args:
        sample: draws a problem, given its size and a `random.Random`.
        size: of a problem.
        reserved: whether a problem, given with its size, is kept from training, as those of a
            test set of your own may be.

    >>> Problems(lambda size, rng: "a" * size).draw(3, Random(0))
    'aaa'
    """

    sample: Callable[[Any, Random], Any]
    size: Callable[[Any], Size] = len
    reserved: Callable[[Any, Size], bool] = lambda x, size: False

    @classmethod
    def of(cls, task: Task) -> "Problems":
        """The task's problems, as its sampler draws them."""
        return cls(task.sample, task.size)

    def draw(self, size: Size, rng: Random) -> Any:
        """A fresh problem that may be trained on."""
        for _ in range(MOST_DRAWS):
            x = self.sample(size, rng)
            if not self.reserved(x, size):
                return x
        raise RunError(f"every problem drawn at size {write_size(size)} is reserved for tests")


def require_proposer(propose: str, rule: Rule) -> None:
    if propose not in ("cut", "join"):
        raise InputError(f"propose must be 'cut' or 'join', not {propose!r}")
    if propose == "join" and (asks_in_turn(rule) or not hasattr(rule, "join")):
        raise InputError(
            "propose = 'join' needs a filtered or unfiltered rule that defines join and split"
        )


@dataclass
class SamplerSource(Source):
    """Fresh problems at the sizes of a schedule. `self_improve` describes the fields."""

    problems: Problems
    schedule: Sequence[Sequence[Size]]
    quota: Callable[[Size], int]
    seed: int
    propose: str
    refresh: bool

    def label(self, rounds: Rounds, rule: Rule, model: Predictor) -> Labelling:
        require_proposer(self.propose, rule)
        number = len(rounds)
        if number > len(self.schedule):
            return {}
        pool: dict[Size, list[Any]] = defaultdict(list)
        for x, _ in chain(*self.current(rounds)):
            pool[self.problems.size(x)].append(x)
        rule = rule.within(span(pool))
        results = {}
        for size in self.sizes(number):
            rng = stream(self.seed, "propose", number, size)
            propose = partial(self._propose, rule, pool, size, rng)
            results[size] = _fill(propose, model, rule, self.quota(size))
            self._warn_if_unsound(size, results[size], pool)
        return results

    def sizes(self, number: int) -> list[Size]:
        """Those that round `number` labels."""
        first = 0 if self.refresh else number - 1
        return list(chain(*self.schedule[first:number]))

    def leaves(self, rounds: Rounds) -> Leaves:
        size = self.problems.size
        return Leaves(size, {size(x) for x, _ in chain(*rounds)})

    def current(self, rounds: Rounds) -> Rounds:
        live = (0, len(rounds) - 1) if self.refresh else range(len(rounds))
        return [examples if number in live else [] for number, examples in enumerate(rounds)]

    def _propose(self, rule: Rule, pool: Pool, size: Size, rng: Random) -> tuple[Any, Cut]:
        """Draw a problem and cut it or, as the paper prints it, join parts from the pool."""
        problems = self.problems
        if self.propose == "cut":
            x = problems.draw(size, rng)
            return x, draw_cut(rule, x, rng)
        for _ in range(MOST_DRAWS):
            # A cut gives the parts' sizes. A part stays fresh if the pool has nothing of its size.
            pattern = rule.split(problems.draw(size, rng), rng)
            parts = tuple(rng.choice(pool.get(problems.size(part), [part])) for part in pattern)
            x = rule.join(parts)  # type: ignore[attr-defined]
            if not problems.reserved(x, size):
                return x, cut_into(rule, parts)
        raise RunError(f"every problem joined at size {write_size(size)} is reserved for tests")

    def _warn_if_unsound(self, size: Size, result: LabellingResult, pool: Pool) -> None:
        if len(result.accepted) < self.quota(size):
            logger.warning(
                f"size {write_size(size)}: only {len(result.accepted):,} of {result.proposed:,}"
                f" proposals were accepted, short of {self.quota(size):,}"
            )
        # A problem that is its own only part is being labelled directly, which is meant.
        splits = [each.parts for each in result.accepted if len(each.parts) > 1]
        asked = {self.problems.size(part) for part in chain(*splits)}
        if beyond := [part for part in asked if not covered(part, pool)]:
            logger.warning(
                f"size {write_size(size)} has parts of size {write_size(max(beyond))},"
                " larger than any trained so far; their labels may be wrong"
            )


def _fill(
    propose: Callable[[], tuple[Any, Cut]], model: Predictor, rule: Rule, quota: int
) -> LabellingResult:
    """Propose, and compose or reject, until the quota or the cap is reached."""
    result = LabellingResult()
    cap = MOST_PROPOSALS_PER_EXAMPLE * max(quota, 50)
    while len(result.accepted) < quota and result.proposed < cap:
        # Ask for as many as the acceptance rate so far makes necessary.
        missing = quota - len(result.accepted)
        count = missing * (result.proposed + 1) // (len(result.accepted) + 1)
        count = min(count, 2 * quota, cap - result.proposed)
        problems, cuts = zip(*(propose() for _ in range(count)), strict=True)
        for composition, cut in zip(compose_all(rule, problems, cuts, model), cuts, strict=True):
            if len(result.accepted) < quota:
                result.add(composition, cut)
    return result
