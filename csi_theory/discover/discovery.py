"""Try each cut in turn, until a candidate passes its audit."""

from random import Random
from typing import NamedTuple

from csi_theory.discover.audit import LEAST_ACCEPTANCE, Verdict, audit, within_reach
from csi_theory.discover.cuts import Cut, cuts
from csi_theory.discover.missing import diagnose
from csi_theory.discover.rows import Foreign, Rows, Scarce, Unusable, gather
from csi_theory.discover.search import Candidate, search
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
        found, others = _judge(search(cut, rows.searched), rows, rng)
        if found:
            found = found._replace(candidate=within_reach(found.candidate, rows))
            return Discovery(found, others, guessed=rows.guessed)
        failure = Discovery(None, others, guessed=rows.guessed)
        failures.append(failure if failures else _explain(failure, cut, rows))
    return failures[0] if failures else Discovery(None, [], _UNCUT)


_UNCUT = "the seed sizes are too narrow to tell: no field of the problems varies in length"


def _judge(
    candidates: list[Candidate], rows: Rows, rng: Random
) -> tuple[Verdict | None, list[Verdict]]:
    """The first that passes, and runners-up that each combine in another way."""
    found, firsts = None, dict[str, Verdict]()
    for i, candidate in enumerate(candidates):
        if (found or i >= AUDITED) and len(firsts) > RUNNERS_UP:
            break
        if candidate.combine not in firsts or not (found or i >= AUDITED):
            verdict = audit(candidate, rows, rng)
            firsts.setdefault(candidate.combine, verdict)
            found = found or (None if verdict.refusal else verdict)
    others = [v for key, v in firsts.items() if not found or key != found.candidate.combine]
    return found, others[:RUNNERS_UP]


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
