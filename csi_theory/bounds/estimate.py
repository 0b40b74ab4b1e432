"""The constants of the bounds, estimated from a rule on the cautious side."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import Any

from csi_theory.bounds.precise import rounded
from csi_theory.checks.measure import measure
from csi_theory.checks.scope import Scope
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.intervals import CONFIDENCE
from csi_theory.errors import InputError
from csi_theory.targets.objects import find_targets

GRAIN, DIGITS = 10**6, 4  # a rate has at most six decimals and four significant digits


def estimate_rule(
    task: Task | str | Path, rule: Rule | None = None, *, for_plan: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """m, xi and the acceptance, at the worst ends of the intervals of `check`; and the method.

    Each end can fail only at the truly worst size, so many sizes cost no confidence. Sizes below
    the first at which the rule accepts anything are left out, as are those without true labels.
    """
    target, *others = find_targets(task, rule)
    if others:
        raise InputError(f"--rule: {task} has several rules; name one, as in {task}:Rule")
    task, rule = target.pair()
    require_task(task)
    require_rule(rule)
    name, scope = type(rule).__name__, Scope.of(task)
    rows = [row for row in measure(task, rule, scope) if row.occurred]
    if not rows:
        raise InputError(f"--rule: {name} cannot be measured, as solve gave no label")
    rows = list(dropwhile(lambda row: not row.accepted, rows))
    acceptance = math.floor(GRAIN * min((row.acceptance.interval[0] for row in rows), default=0))
    if not acceptance:
        raise InputError(f"--rule: {name} accepted nothing, so nothing can be estimated")
    xi = math.ceil(GRAIN * max(row.xi.interval[1] for row in rows))
    m, last = max(row.most_parts for row in rows), rows[-1]
    if for_plan and last.largest_part > last.size // m + last.size % m:
        raise InputError(
            f"--rule: a plan needs equal parts, but {name} gives up to {m}, and one of size"
            f" {last.largest_part} in a problem of size {last.size}; use csi bounds --rule with"
            " the --rounds that you will train"
        )
    measured = {
        "m": m,
        "xi": rounded(Fraction(xi, GRAIN), DIGITS, ROUND_CEILING),
        "acceptance": rounded(Fraction(acceptance, GRAIN), DIGITS, ROUND_FLOOR),
    }
    sizes = ", ".join(str(row.size) for row in rows)
    method = {"name": name, "confidence": CONFIDENCE, "trials": scope.trials, "sizes": sizes}
    return measured, method
