"""Try each cut in turn, until a candidate passes its audit."""

from random import Random
from typing import NamedTuple

from csi_theory.discover.audit import LEAST_ACCEPTANCE, Verdict, audit, within_reach
from csi_theory.discover.cuts import Cut, cuts
from csi_theory.discover.missing import diagnose
from csi_theory.discover.rows import Foreign, Rows, Scarce, Unusable, gather
from csi_theory.discover.search import search
from csi_theory.discover.seed import Seed

AUDITED, RUNNERS_UP = 40, 3


class Discovery(NamedTuple):
    found: Verdict | None
    runners_up: list[Verdict]
    reason: str | None = None  # why nothing was found
    missing: str | None = None  # what the label lacks
    guessed: bool = False  # whether a model labelled parts of the checked rows
    scarce: bool = False  # whether a seed model would help


def discover(seed: Seed, rng: Random) -> Discovery:
    failures = []
    for cut in cuts(seed):
        try:
            rows = gather(cut, rng)
        except Unusable as error:
            failures.append(Discovery(None, [], str(error), scarce=isinstance(error, Scarce)))
            if isinstance(error, Foreign) or seed.problem.record:
                continue
            break  # the later cuts of a single field need as many rows
        verdicts: list[Verdict] = []
        found = None
        for candidate in search(cut, rows.searched)[:AUDITED]:
            if any(_adds_nothing(candidate.combine, verdict) for verdict in verdicts):
                continue
            verdicts.append(audit(candidate, rows, rng))
            found = found or (None if verdicts[-1].refusal else verdicts[-1])
            if found and len(verdicts) > RUNNERS_UP:
                break
        others = [verdict for verdict in verdicts if verdict is not found]
        if found:
            found = found._replace(candidate=within_reach(found.candidate, rows))
            return Discovery(found, others[:RUNNERS_UP], guessed=rows.guessed)
        failure = Discovery(None, others[:RUNNERS_UP], guessed=rows.guessed)
        failures.append(failure if failures else _explain(failure, cut, rows))
    return failures[0] if failures else Discovery(None, [], _UNCUT)


_UNCUT = "the seed sizes are too narrow to tell: no field of the problems varies in length"


def _adds_nothing(combine: str, earlier: Verdict) -> bool:
    """Once a combination has passed, its narrower filters are of no interest."""
    return not earlier.refusal and earlier.candidate.combine == combine


def _explain(failure: Discovery, cut: Cut, rows: Rows) -> Discovery:
    if rows.guessed:
        return failure._replace(
            reason="no candidate is free of errors on true-labelled rows. A seed model labelled"
            " their parts, and its errors count against the rule"
        )
    lacking, missing = diagnose(cut, rows.checked)
    reason = (
        f"no short program is exact on {LEAST_ACCEPTANCE:.0%} of the problems, trivial cases aside"
    )
    if lacking:
        reason += ". The label says too little: equal labels of parts go with different wholes"
    if missing:
        reason += f". They would not if the label also gave {missing}"
    return failure._replace(reason=reason, missing=missing)
