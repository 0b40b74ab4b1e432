"""Judge a candidate on rows that the search did not see, and past the seed sizes without labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from csi_theory.discover.expressions import attempt, function, names
from csi_theory.discover.rows import Row, Rows
from csi_theory.discover.search import Candidate

LEAST_ACCEPTANCE = 0.2
LEAST_NEWS = 0.05  # the share of a filtered rule's labels that no trivial rule would give
REACH, TRIALS = 8, 200  # a large problem is REACH times the largest seed problem
Leaf = tuple[Any, Any]  # a problem and its label


class Verdict(NamedTuple):
    candidate: Candidate
    acceptance: float  # on the task's own problems
    accepted: int  # rows, the hardened ones included
    wrong: int
    refusal: str | None


def audit(candidate: Candidate, rows: Rows, rng: Random) -> Verdict:
    rule, equal = _compile(candidate), candidate.cut.seed.label.equal
    answers = [(row, attempt(rule, *row[:4])) for row in rows.checked]
    kept = [row for row, answer in answers if answer is not None]
    wrong = sum(not equal(answer, row.whole) for row, answer in answers if answer is not None)
    natural = [answer is not None for row, answer in answers if row.natural]
    acceptance = rows.valid * fmean(natural or [0])
    if wrong:
        refusal: str | None = f"is wrong on {wrong:,} of {len(kept):,} accepted rows"
    elif acceptance < LEAST_ACCEPTANCE:
        refusal = "accepts too little"
    else:
        refusal = _trivial(candidate, kept, rows.checked) or _large(candidate, rule, rows, rng)
    return Verdict(candidate, acceptance, len(kept), wrong, refusal)


def within_reach(candidate: Candidate, rows: Rows) -> Candidate:
    """`csi check` also tries parts below the seed sizes. If the rule errs there, filter them."""
    cut, rule = candidate.cut, _compile(candidate)
    truth = partial(cut.seed.truth, or_smaller=True)
    least = min(map(cut.length, cut.seed.problem.values))
    for row, n, k in product(rows.checked[:TRIALS], range(2, 2 * least), (0, 1)):
        whole = cut.split(cut.join(row.x, row.y[bool(cut.carry) :]), -n)[0]
        x, y = cut.split(whole, max(1, n // 2 - k))
        y = attempt(cut.lead, x, truth(x), y)
        labels = [truth(x), truth(y), truth(whole)]
        if not any(label is None for label in labels):
            answer = attempt(rule, x, y, *labels[:2])
            if answer is not None and not cut.seed.label.equal(answer, labels[2]):
                floor = f"min({', '.join(cut.lengths)}) >= {least}"
                return candidate._replace(tests=(*candidate.tests, floor))
    return candidate


def _compile(candidate: Candidate) -> Callable[..., Any]:
    return function("x, y, L, R", f"({candidate.combine}) if {candidate.accept} else None")


def _trivial(candidate: Candidate, kept: Sequence[Row], rows: Sequence[Row]) -> str | None:
    """A filter can make anything exact by passing only the easy cases, which teach nothing."""

    def variety(rows: Sequence[Row]) -> float:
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


def _large(candidate: Candidate, rule: Callable[..., Any], rows: Rows, rng: Random) -> str | None:
    """Build large problems from labelled parts. A true rule agrees with itself on them."""
    cut = candidate.cut
    unfiltered = function("x, y, L, R", candidate.combine)

    def fold(leaves: list[Leaf], inner: Callable[..., Any], middle: int = 0) -> Leaf:
        """Compose in a random bracketing. A given `middle` is cut by the whole rule."""
        if len(leaves) == 1:
            return leaves[0]
        k = middle or rng.randrange(1, len(leaves))
        (x, left), rest = fold(leaves[:k], inner), leaves[k:]
        if left is None:
            return x, None
        if cut.carry:
            start = attempt(cut.lead, x, left, rest[0][0])
            rest[0] = start, cut.seed.truth(start)
        y, right = fold(rest, inner)
        if right is None:
            return x, None
        label = attempt(rule if middle else inner, x, y, left, right)
        return cut.join(x, y[1:] if cut.carry else y), label

    groups = defaultdict(list)  # parts can be joined only if their uncut fields are equal
    for row in rows.checked:
        groups[cut.kept(row.x), row.natural].append(row)

    def leaves(first: Row, count: int) -> list[Leaf]:
        others = rng.choices(groups[cut.kept(first.x), first.natural], k=count - 1)
        return [(first.x, first.L), *((r.y[1:] if cut.carry else r.y, r.R) for r in others)]

    for first in rng.choices(rows.checked, k=3 * TRIALS):
        some = leaves(first, rng.randint(3, 8))
        one, two = (fold(some, rule)[1] for _ in range(2))
        if one is not None and two is not None and one != two:
            return "gives two labels for one large problem, depending on where it is cut"
    if not candidate.tests:
        return None
    natural = [row for row in rows.checked if row.natural]
    largest = max(map(cut.length, cut.seed.problem.values))
    half = max(1, round(REACH * largest / 2 / fmean(cut.length(row.y) for row in natural)))
    labels = [
        fold(leaves(r, 2 * half), unfiltered, half)[1] for r in rng.choices(natural, k=TRIALS)
    ]
    if rows.valid * fmean(label is not None for label in labels) < LEAST_ACCEPTANCE:
        return "accepts too little past the seed sizes"
    return None
