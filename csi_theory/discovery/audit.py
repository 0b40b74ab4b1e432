"""Judge a candidate on rows that the search did not see, and past the seed sizes without labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from csi_theory.discovery.expressions import function, names
from csi_theory.discovery.grammar import evaluate
from csi_theory.discovery.rows import CutRow, CutRows
from csi_theory.discovery.search import Candidate

LEAST_ACCEPTANCE = 0.2
LEAST_NEWS = 0.05  # the share of a filtered rule's labels that no trivial rule would give
REACH, TRIALS = 8, 200  # a large problem is REACH times the largest seed problem


class Verdict(NamedTuple):
    candidate: Candidate
    acceptance: float  # on the task's own problems
    accepted: int  # rows, the hardened ones included
    wrong: int
    refusal: str | None


def audit(candidate: Candidate, rows: CutRows, rng: Random) -> Verdict:
    equal = candidate.splitter.seed.label.equal
    answers = list(zip(rows.checked, evaluate(candidate.source, rows.checked), strict=True))
    kept = [row for row, answer in answers if answer is not None]
    wrong = sum(not equal(answer, row.whole) for row, answer in answers if answer is not None)
    natural = [answer is not None for row, answer in answers if row.natural]
    acceptance = rows.valid * fmean(natural or [0])
    if wrong:
        refusal: str | None = f"is wrong on {wrong:,} of {len(kept):,} accepted rows"
    elif acceptance < LEAST_ACCEPTANCE:
        refusal = "accepts too little"
    else:
        refusal = _trivial(candidate, kept, rows.checked) or _fails_large(candidate, rows, rng)
    return Verdict(candidate, acceptance, len(kept), wrong, refusal)


def filter_small_parts(candidate: Candidate, rows: CutRows) -> Candidate:
    """`csi check` also tries parts below the seed sizes. Reject them if the rule errs there."""
    splitter, seed = candidate.splitter, candidate.splitter.seed
    rule = function("x, y, L, R", candidate.source)
    truth = partial(seed.truth, or_smaller=True)
    least = min(map(splitter.length, seed.problem.values))
    for row, n, shift in product(rows.checked[:TRIALS], range(2, 2 * least), (0, 1)):
        joined = splitter.join(row.x, splitter.without_carry(row.y))
        whole, _ = splitter.split(joined, -n)  # its first n symbols
        answer = splitter.apply(whole, max(1, n // 2 - shift), rule, truth)
        label = None if answer is None else truth(whole)
        if label is not None and not seed.label.equal(answer, label):
            floor = f"min({', '.join(splitter.part_lengths)}) >= {least}"
            return candidate._replace(tests=(*candidate.tests, floor))
    return candidate


def _trivial(candidate: Candidate, kept: Sequence[CutRow], rows: Sequence[CutRow]) -> str | None:
    """A filter can make anything exact by passing only the easy cases, which teach nothing."""

    def variety(rows: Sequence[CutRow]) -> float:
        return 1 - max(Counter(repr(row.whole) for row in rows).values()) / len(rows)

    if variety(kept) <= min(LEAST_NEWS, variety(rows) / 2):
        return "gives one label only"
    if not names(candidate.combine) & {"L", "R"}:
        return "ignores the parts' labels"
    # Copying is sound where one part settles the label, whatever the other part is.
    for side, other in (("L", {"y", "R"}), ("R", {"x", "L"})):
        copies = fmean(getattr(row, side) == row.whole for row in kept)
        if copies > 1 - LEAST_NEWS and any(names(test) & other for test in candidate.tests):
            return "only passes the problems on which copying one label is right"
    return None


def _fails_large(candidate: Candidate, rows: CutRows, rng: Random) -> str | None:
    """Build large problems from labelled parts. A true rule agrees with itself on them."""
    splitter = candidate.splitter
    rule = function("x, y, L, R", candidate.source)
    unfiltered = function("x, y, L, R", candidate.combine)
    known: dict[str, Any] = {}
    groups = defaultdict(list)  # parts can be joined only if their uncut fields are equal
    for row in rows.checked:
        known |= {repr(row.x): row.L, repr(row.y): row.R}
        groups[splitter.uncut(row.x), row.natural].append(row)

    def build(first: CutRow, count: int) -> tuple[Any, list[int]]:
        """A problem of `count` labelled parts, and their lengths."""
        others = rng.choices(groups[splitter.uncut(first.x), first.natural], k=count - 1)
        parts = [first.x, *(splitter.without_carry(row.y) for row in others)]
        return reduce(splitter.join, parts), list(map(splitter.length, parts))

    def label(z: Any, lengths: list[int], combine: Callable[..., Any], middle: int = 0) -> Any:
        """Compose in a random bracketing. A cut at a given `middle` uses the whole rule."""
        if len(lengths) == 1:
            return known[repr(z)] if repr(z) in known else splitter.seed.truth(z)
        i = middle or rng.randrange(1, len(lengths))
        sides = iter([lengths[:i], lengths[i:]])
        top = rule if middle else combine
        return splitter.apply(z, sum(lengths[i:]), top, lambda x: label(x, next(sides), combine))

    for first in rng.choices(rows.checked, k=3 * TRIALS):
        z, lengths = build(first, rng.randint(3, 8))
        one, two = label(z, lengths, rule), label(z, lengths, rule)
        if one is not None and two is not None and one != two:
            return "gives two labels for one large problem, depending on where it is cut"
    if not candidate.tests:
        return None
    natural = [row for row in rows.checked if row.natural]
    largest = max(map(splitter.length, splitter.seed.problem.values))
    half = max(1, round(REACH * largest / 2 / fmean(splitter.length(row.y) for row in natural)))
    firsts = rng.choices(natural, k=TRIALS)
    accepted = [label(*build(first, 2 * half), unfiltered, half) is not None for first in firsts]
    if rows.valid * fmean(accepted) < LEAST_ACCEPTANCE:
        return "accepts too little past the seed sizes"
    return None
