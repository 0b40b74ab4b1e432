"""The constants of the bounds, estimated from a rule on the cautious side."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from itertools import dropwhile
from typing import NamedTuple

from csi_theory.bounds.precise import rounded
from csi_theory.checks.measure import CONFIDENCE, measure
from csi_theory.checks.scope import Scope
from csi_theory.core.contract import require_rule, require_task
from csi_theory.errors import InputError
from csi_theory.targets.load import load_target

GRAIN, DIGITS = 10**6, 4  # a rate has at most six decimals and four significant digits


class RuleEstimate(NamedTuple):
    name: str
    parts: int  # the most that the rule asked about for one problem
    xi: Fraction  # upper end of the aggregation error among accepted inputs
    acceptance: Fraction  # lower end
    confidence: float  # that both ends hold at once
    trials: int  # at each size
    sizes: str


def estimate_rule(target: str) -> RuleEstimate:
    """The worst ends, over sizes, of the intervals that `csi check TARGET` prints.

    Each end can fail only at the truly worst size, so many sizes cost no confidence. Sizes below
    the first at which the rule accepts anything are left out, as are those without true labels.
    """
    loaded = load_target(target)
    task, rule = loaded.pair()
    require_task(task)
    require_rule(rule)
    scope = Scope.of(task)
    rows = measure(task, rule, scope)
    rows = [row for row in rows if row.occurred]
    if not rows:
        raise InputError(f"{target} cannot be measured: solve gave no label to compare with")
    rows = list(dropwhile(lambda row: not row.accepted, rows)) or rows
    xi = max(row.xi.interval[1] for row in rows)
    acceptance = min(row.acceptance.interval[0] for row in rows)
    return RuleEstimate(
        name=type(rule).__name__,
        parts=max(row.most_parts for row in rows),
        xi=rounded(Fraction(math.ceil(xi * GRAIN), GRAIN), DIGITS, ROUND_CEILING),
        acceptance=rounded(Fraction(math.floor(acceptance * GRAIN), GRAIN), DIGITS, ROUND_FLOOR),
        confidence=CONFIDENCE,
        trials=scope.trials,
        sizes=", ".join(str(row.size) for row in rows),
    )
