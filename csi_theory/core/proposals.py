"""Where a round's problems come from, and what becomes of them. A sampler is one such source."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any, NamedTuple, Protocol

from csi_theory.core.composing import Composition, Cut, compose_all, cut_into, draw_cut
from csi_theory.core.contract import Example, Predictor, Rule, Task, asks_in_turn
from csi_theory.core.holdout import Holdout
from csi_theory.core.sizes import Size, covered, span, write_size
from csi_theory.core.streams import stream
from csi_theory.errors import InputError, RunError

MOST_DRAWS = 1000
MOST_PROPOSALS_PER_EXAMPLE = 20

Rounds = Sequence[Sequence[Example]]


@dataclass
class LabellingResult:
    """What became of the proposals at one size."""

    accepted: list[Composition] = field(default_factory=list)
    rejected: int = 0
    unreadable: int = 0  # of the rejected: the model gave no label for a part
    plans: list[Cut] = field(default_factory=list, compare=False)  # of the accepted, for an audit

    @property
    def proposed(self) -> int:
        return len(self.accepted) + self.rejected

    def add(self, composition: Composition, plan: Cut) -> None:
        if composition.label is None:
            self.rejected += 1
            self.unreadable += composition.unreadable
        else:
            self.accepted.append(composition)
            self.plans.append(plan)


class Source(Protocol):
    def harvest(self, rounds: Rounds, rule: Rule, model: Predictor) -> dict[Size, LabellingResult]:
        """Label the problems of the round that follows `rounds`. Empty if there is none."""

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
        reserved: whether a problem, given with its size, is kept from training.

    >>> Problems(lambda size, rng: "a" * size).draw(3, Random(0))
    'aaa'
    """

    sample: Callable[[Any, Random], Any]
    size: Callable[[Any], Size] = len
    reserved: Callable[[Any, Size], bool] = lambda x, size: False

    @classmethod
    def of(cls, task: Task) -> "Problems":
        """The task's problems, less the tenth that is kept for tests."""
        return cls(task.sample, task.size, Holdout(task).reserved)

    def draw(self, size: Size, rng: Random) -> Any:
        """A fresh problem that may be trained on."""
        for _ in range(MOST_DRAWS):
            if not self.reserved(x := self.sample(size, rng), size):
                return x
        raise RunError(f"every problem drawn at size {write_size(size)} is reserved for tests")


Pool = Mapping[Size, Sequence[Any]]


def cut(problems: Problems, rule: Rule, pool: Pool, size: Size, rng: Random) -> tuple[Any, Cut]:
    """Top-down: draw a problem and split it."""
    x = problems.draw(size, rng)
    return x, draw_cut(rule, x, rng)


def join(problems: Problems, rule: Rule, pool: Pool, size: Size, rng: Random) -> tuple[Any, Cut]:
    """Bottom-up, as the paper prints it: draw parts from the pool and join them.

    A cut gives the parts' sizes. A part stays fresh if the pool has nothing of its size.
    """
    for _ in range(MOST_DRAWS):
        pattern = rule.split(problems.draw(size, rng), rng)
        parts = tuple(rng.choice(pool.get(problems.size(part), [part])) for part in pattern)
        x = rule.join(parts)  # type: ignore[attr-defined]
        if not problems.reserved(x, size):
            return x, cut_into(rule, parts)
    raise RunError(f"every problem joined at size {write_size(size)} is reserved for tests")


PROPOSERS = {"cut": cut, "join": join}


def require_proposer(propose: str, rule: Rule) -> None:
    if propose not in PROPOSERS:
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

    def harvest(self, rounds: Rounds, rule: Rule, model: Predictor) -> dict[Size, LabellingResult]:
        require_proposer(self.propose, rule)
        number, harvests = len(rounds), {}
        if number > len(self.schedule):
            return {}
        pool: dict[Size, list[Any]] = defaultdict(list)
        for x, _ in (example for kept in self.current(rounds) for example in kept):
            pool[self.problems.size(x)].append(x)
        rule = rule.within(span(pool))
        stages = self.schedule[0 if self.refresh else number - 1 : number]
        for size in (size for sizes in stages for size in sizes):
            rng = stream(self.seed, "propose", number, size)
            proposal = partial(PROPOSERS[self.propose], self.problems, rule, pool, size, rng)
            harvests[size] = _fill(proposal, model, rule, self.quota(size))
            self._warn_if_unsound(size, harvests[size], pool)
        return harvests

    def current(self, rounds: Rounds) -> Rounds:
        live = (0, len(rounds) - 1) if self.refresh else range(len(rounds))
        return [kept if number in live else [] for number, kept in enumerate(rounds)]

    def _warn_if_unsound(self, size: Size, harvest: LabellingResult, pool: Pool) -> None:
        if len(harvest.accepted) < self.quota(size):
            warnings.warn(
                f"size {write_size(size)}: only {len(harvest.accepted):,} of {harvest.proposed:,}"
                f" proposals were accepted, short of {self.quota(size):,}",
                stacklevel=4,
            )
        # A problem that is its own only part is being labelled directly, which is meant.
        size_of = self.problems.size
        asked = {size_of(p) for c in harvest.accepted if len(c.parts) > 1 for p in c.parts}
        if beyond := [part for part in asked if not covered(part, pool)]:
            warnings.warn(
                f"size {write_size(size)} has parts of size {write_size(max(beyond))},"
                " larger than any trained so far; their labels may be wrong",
                stacklevel=4,
            )


def _fill(
    proposal: Callable[[], tuple[Any, Cut]], model: Predictor, rule: Rule, quota: int
) -> LabellingResult:
    """Propose, and compose or reject, until the quota or the cap is reached."""
    harvest = LabellingResult()
    cap = MOST_PROPOSALS_PER_EXAMPLE * max(quota, 50)
    while (missing := quota - len(harvest.accepted)) and harvest.proposed < cap:
        # Ask for as many as the acceptance rate so far makes necessary.
        count = missing * (harvest.proposed + 1) // (len(harvest.accepted) + 1)
        count = min(count, 2 * quota, cap - harvest.proposed)
        problems, plans = zip(*(proposal() for _ in range(count)), strict=True)
        for composition, plan in zip(compose_all(rule, problems, plans, model), plans, strict=True):
            if len(harvest.accepted) < quota:
                harvest.add(composition, plan)
    return harvest
