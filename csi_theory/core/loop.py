"""Algorithm 1 of the paper. It knows nothing of any task, learner or strategy."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from csi_theory.core.contract import Example, Learner, Parts, Predictor, Progress, Rule
from csi_theory.core.proposals import PROPOSERS, Pool, Problems
from csi_theory.core.sizes import Size, covered, span, write_size
from csi_theory.core.streams import stream
from csi_theory.errors import InputError, RunError

MOST_PROPOSALS_PER_EXAMPLE = 20


class Composition(NamedTuple):
    problem: Any
    parts: Parts
    part_labels: Sequence[Any]
    label: Any


@dataclass
class Harvest:
    """What became of the proposals at one size."""

    accepted: list[Composition] = field(default_factory=list)
    rejected: int = 0
    unreadable: int = 0  # of the rejected: the model gave no label for a part

    @property
    def proposed(self) -> int:
        return len(self.accepted) + self.rejected


class Round(NamedTuple):
    """A finished round: the learner has been trained on its examples."""

    number: int
    harvests: dict[Size, Harvest]
    examples: list[Example]


def self_improve(
    learner: Learner,
    rule: Rule,
    problems: Problems,
    examples: Sequence[Sequence[Example]],
    schedule: Sequence[Sequence[Size]],
    *,
    quota: int | Callable[[Size], int],
    seed: int = 0,
    propose: str = "cut",
    labeller: Predictor | None = None,
) -> Iterator[Progress | Round]:
    """Run a round for each list of new sizes in `schedule`; yield progress and finished rounds.

    `examples` holds what `learner` was trained on, by round: `[seed_examples]` at the start, and
    more to go on from a later round. Each size keeps `quota` examples. `labeller` stands in for
    the learner in the first round, for a seed that is only a predictor.
    """
    if propose not in PROPOSERS:
        raise InputError(f"propose must be 'cut' or 'join', not {propose!r}")
    if propose == "join" and not hasattr(rule, "join"):
        raise InputError("proposing by 'join' needs a rule that defines join(parts)")
    rounds = list(examples)
    pool: dict[Size, list[Any]] = defaultdict(list)
    for kept in rounds:
        _add_to(pool, kept, problems)
    model = learner if labeller is None else labeller

    for number, sizes in enumerate(schedule[len(rounds) - 1 :], start=len(rounds)):
        rule = rule.within(span(pool))
        harvests = {}
        for size in sizes:
            rng = stream(seed, "propose", number, size)
            proposal = partial(PROPOSERS[propose], problems, rule, pool, size, rng)
            wanted = quota(size) if callable(quota) else quota
            harvests[size] = _harvest(proposal, model, rule, wanted)
            _warn_if_unsound(size, harvests[size], wanted, problems, pool)

        kept = [(c.problem, c.label) for harvest in harvests.values() for c in harvest.accepted]
        if not kept:
            raise RunError(_why_nothing(number, list(harvests.values())))
        rounds.append(kept)
        _add_to(pool, kept, problems)
        yield from learner.fit(rounds)
        model = learner
        yield Round(number, harvests, kept)


def compose(rule: Rule, splits: Sequence[Parts], labels: Sequence[Sequence[Any]]) -> list[Any]:
    """The pseudo-label of each split, or None where it is rejected."""
    passed = [
        i
        for i, parts in enumerate(splits)
        if all(label is not None for label in labels[i]) and rule.accept(parts, labels[i])
    ]
    combined = rule.combine_all([splits[i] for i in passed], [labels[i] for i in passed])
    by_index = dict(zip(passed, combined, strict=True))
    return [by_index.get(i) for i in range(len(splits))]


def _harvest(
    proposal: Callable[[], tuple[Any, Parts]], model: Predictor, rule: Rule, quota: int
) -> Harvest:
    """Propose, predict the parts, and compose or reject, until the quota or the cap is reached."""
    harvest = Harvest()
    cap = MOST_PROPOSALS_PER_EXAMPLE * max(quota, 50)
    while (missing := quota - len(harvest.accepted)) and harvest.proposed < cap:
        # Ask for as many as the acceptance rate so far makes necessary.
        count = missing * (harvest.proposed + 1) // (len(harvest.accepted) + 1)
        count = min(count, 2 * quota, cap - harvest.proposed)
        wholes, splits = zip(*(proposal() for _ in range(count)), strict=True)
        answers = iter(model.predict([part for parts in splits for part in parts]))
        labels = [list(islice(answers, len(parts))) for parts in splits]
        for row in zip(wholes, splits, labels, compose(rule, splits, labels), strict=True):
            composition = Composition(*row)
            if composition.label is None:
                harvest.rejected += 1
                harvest.unreadable += any(label is None for label in composition.part_labels)
            else:
                harvest.accepted.append(composition)
                if len(harvest.accepted) == quota:
                    break
    return harvest


def _add_to(pool: dict[Size, list[Any]], examples: Sequence[Example], problems: Problems) -> None:
    for x, _ in examples:
        pool[problems.size(x)].append(x)


def _warn_if_unsound(
    size: Size, harvest: Harvest, quota: int, problems: Problems, pool: Pool
) -> None:
    if len(harvest.accepted) < quota:
        warnings.warn(
            f"size {write_size(size)}: only {len(harvest.accepted):,} of {harvest.proposed:,}"
            f" proposals were accepted, short of {quota:,}",
            stacklevel=3,
        )
    # A problem that is its own only part is being labelled directly, which is meant.
    asked = {problems.size(p) for c in harvest.accepted if len(c.parts) > 1 for p in c.parts}
    if beyond := [part for part in asked if not covered(part, pool)]:
        warnings.warn(
            f"size {write_size(size)} has parts of size {write_size(max(beyond))},"
            " larger than any trained so far; their labels may be wrong",
            stacklevel=3,
        )


def _why_nothing(number: int, harvests: Sequence[Harvest]) -> str:
    proposed = sum(harvest.proposed for harvest in harvests)
    unreadable = sum(harvest.unreadable for harvest in harvests)
    return (
        f"round {number} accepted none of {proposed:,} proposals: the rule rejected"
        f" {proposed - unreadable:,}, and {unreadable:,} had a part with no readable prediction"
        " (or none that a vote agreed on)"
    )
