"""Proposition B.1 on what runs measured: the rates behind the bound, and the noise itself."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from csi_theory.store.results import Row

COUNTS = ("accepted", "parts", "wrong_parts", "rule_failures", "wrong_labels")
RATES = ("m", "eps", "xi", "noise_bound", "noise")


def rates_by_round(counts: Iterable[Row]) -> list[Row]:
    """From rows of counts.csv, of one run or several. Those without true labels are left out."""
    by_round = defaultdict(list)
    for row in counts:
        if row["round"] and row["accepted"] and all(row[key] is not None for key in COUNTS):
            by_round[row["round"]].append(row)
    return [{"round": number} | _rates(rows) for number, rows in sorted(by_round.items())]


def _rates(rows: list[Row]) -> Row:
    total = {key: sum(row[key] for row in rows) for key in COUNTS}
    accepted = total["accepted"]
    m = Fraction(total["parts"], accepted)
    eps = Fraction(total["wrong_parts"], total["parts"] or 1)
    xi = Fraction(total["rule_failures"], accepted)
    noise = Fraction(total["wrong_labels"], accepted)
    rates = (m, eps, xi, m * eps + xi, noise)
    return {"accepted": accepted} | dict(zip(RATES, rates, strict=True))
