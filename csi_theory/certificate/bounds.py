"""From what is proved and refuted to bounds on the accuracy, in all and by size."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from csi_theory.certificate.prover import Composed
from csi_theory.core.intervals import lower_bound
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, dimensions, write_bin
from csi_theory.store.storage import Row

MOST_BINS = 20


class Finding(NamedTuple):
    problem: str
    size: Size
    answer: Any  # the model's; None if it gave none
    composed: Composed
    agrees: bool  # with the composed label
    seen: bool = False
    line: int | None = None  # in a file of predictions
    unreadable: bool = False  # the answer is text that spells no label

    @property
    def proved(self) -> bool:
        return self.composed.is_true and self.agrees

    @property
    def refuted(self) -> bool:
        return self.answer is None or (self.composed.is_true and not self.agrees)


def bound_sample(findings: Sequence[Finding], delta: float) -> dict[str, Any]:
    """The rows of `sizes` share `delta`, so that they hold at once; so do those of `bins`."""
    by_size = defaultdict(list)
    for each in findings:
        by_size[each.size].append(each)
    sizes = sorted(by_size, key=dimensions)
    counts = {size: len(by_size[size]) for size in sizes}
    fewest = min(max(counts.values()), max(FEWEST_IN_BIN, len(findings) // MOST_BINS))

    def rows(groups: Sequence[Sequence[Size]]) -> list[Row]:
        return [
            {"size": write_bin(group)}
            | summarise([each for size in group for each in by_size[size]], delta / len(groups))
            for group in groups
        ]

    alone = [[size] for size in sizes]
    return {"sizes": rows(alone), "bins": rows(bins(counts, fewest)), "all": rows([sizes])[0]}


def summarise(findings: Sequence[Finding], delta: float) -> Row:
    """Shares of the problems, and bounds that each fail with a chance of `delta`."""
    total = len(findings)
    unseen = [each for each in findings if not each.seen]
    certified, upper = _bounds(findings, delta)
    unseen_certified, unseen_upper = _bounds(unseen, delta)
    return {
        "problems": total,
        "seen": total - len(unseen),
        "unanswered": sum(each.answer is None for each in findings),
        "unreadable": sum(each.unreadable for each in findings),
        "reached": sum(each.composed.is_true for each in findings) / total,
        "agreement": sum(each.agrees for each in findings) / total,
        "proved": sum(each.proved for each in findings) / total,
        "refuted": sum(each.refuted for each in findings) / total,
        "certified": certified,
        "upper": upper,
        "unseen_certified": unseen_certified,
        "unseen_upper": unseen_upper,
    }


def _bounds(findings: Sequence[Finding], delta: float) -> tuple[float, float]:
    proved = sum(each.proved for each in findings)
    refuted = sum(each.refuted for each in findings)
    total = len(findings)
    return pooled_bound(proved, total, delta), 1 - pooled_bound(refuted, total, delta)


def pooled_bound(hits: int, total: int, delta: float) -> float:
    """A lower bound on a rate, also from several sizes or from draws without replacement.

    Such counts have thinner tails than a binomial one, but only from one above their mean.
    """
    return min(lower_bound(hits, total, delta), (hits - 1) / total) if hits else 0.0
