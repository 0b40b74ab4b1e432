"""What csi said about worlds, set against the truth."""

import re
from collections import Counter
from typing import NamedTuple

from scipy.special import bdtr, bdtrc, betaincinv

BY_CHANCE = 1e-6  # an event that is less likely than this is a fault
ROUNDING = 1e-9


class Entry(NamedTuple):
    kind: str
    outcome: str  # "held", "missed" or "refused"
    allowed: float = 0.0  # the stated chance of a miss
    cause: str = ""  # of a refusal, or the condition that fails where no true label shows it


class Ledger:
    def __init__(self):
        self.counts = Counter()  # by Entry
        self.faults = []  # what chance does not explain

    def fault(self, kind, detail):
        self.faults.append(f"{kind}: {detail}")

    def exact(self, kind, said, truth, where=""):
        """A claim that has no interval."""
        held = said == truth
        self.counts[Entry(kind, "held" if held else "missed")] += 1
        if not held:
            self.fault(kind, f"csi says {said!r:.200}, and the truth is {truth!r:.200} {where}")

    def interval(self, kind, stated, truth, observed, total, where="", allowed=0.05, excuse=""):
        """`stated` rests on `total` problems, of which a share within `observed` were right."""
        low, high = stated
        held = low - ROUNDING <= truth <= high + ROUNDING
        self.counts[Entry(kind, "held" if held else "missed", allowed, excuse)] += 1
        if not held and not excuse and (low == high or _chance(observed, total, truth) < BY_CHANCE):
            said = f"{low:.3f} to {high:.3f} from {total:g} problems"
            self.fault(kind, f"csi says {said}, and the truth is {truth:.3f} {where}")

    def share(self, kind, hits, total, truth, where="", excuse=""):
        """A count that is given without an interval gets Clopper and Pearson's."""
        low = betaincinv(hits, total - hits + 1, 0.025) if hits else 0
        high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1
        self.interval(kind, (low, high), truth, [hits / total] * 2, total, where, excuse=excuse)

    def unseen_miss(self, kind, excuse):
        self.counts[Entry(kind, "missed", cause=excuse)] += 1

    def refusal(self, kind, message, causes):
        """`causes` has a pattern for each cause that is real in this world."""
        named = (cause for cause, pattern in causes.items() if re.search(pattern, message))
        cause = next(named, None)
        self.counts[Entry(kind, "refused", cause=cause or "no cause that the world has")] += 1
        if cause is None:
            self.fault(kind, f"refused, with no cause that the world has: {message}")

    def rare_misses(self):
        """By kind, the chance of so many misses if its intervals hold as often as stated."""
        chances = {}
        for kind, allowed in {(each.kind, each.allowed) for each in self.counts if each.allowed}:
            held, missed = (self.counts[Entry(kind, o, allowed)] for o in ("held", "missed"))
            chances[kind] = bdtrc(missed - 1, held + missed, allowed) if missed else 1.0
        return chances


def _chance(observed, total, truth):
    """Of a count at least as far from the truth as the one observed."""
    total, truth = round(total), min(max(truth, 0), 1)
    least, most = (round(share * total) for share in observed)
    return min(bdtrc(least - 1, total, truth) if least else 1, bdtr(most, total, truth))
