"""Try each way of cutting in turn, until a candidate passes its audit."""

from random import Random
from typing import NamedTuple

from csi_theory.discovery.audit import LEAST_ACCEPTANCE, Verdict, audit, filter_small_parts
from csi_theory.discovery.missing import diagnose
from csi_theory.discovery.rows import (
    NARROW,
    CutRows,
    InvalidParts,
    TooFewLabels,
    UnusableSplit,
    gather,
)
from csi_theory.discovery.search import Candidate, search
from csi_theory.discovery.seed import Seed
from csi_theory.discovery.splitters import Splitter, splitters

AUDITED, RUNNERS_UP = 40, 3


class Finding(NamedTuple):
    found: Verdict | None
    runners_up: list[Verdict]
    reason: str | None = None  # why nothing was found
    missing: str | None = None  # what the label lacks
    guessed: bool = False  # whether a model labelled parts of the checked rows
    needs_model: bool = False


def find_rule(seed: Seed, rng: Random) -> Finding:
    """If every way of cutting fails, the result explains the first."""
    failure = None
    for splitter in splitters(seed):
        try:
            rows = gather(splitter, rng)
        except UnusableSplit as error:
            needs_model = isinstance(error, TooFewLabels)
            failure = failure or Finding(None, [], str(error), needs_model=needs_model)
            if isinstance(error, InvalidParts) or seed.problem.record:
                continue
            break  # the later cuts of a single field need as many rows
        found, others = _judge(search(splitter, rows.searched), rows, rng)
        if found:
            found = found._replace(candidate=filter_small_parts(found.candidate, rows))
            return Finding(found, others, guessed=rows.guessed)
        failure = failure or Finding(None, others, *_explain(splitter, rows), rows.guessed)
    return failure or Finding(None, [], f"{NARROW}: no field of the problems varies in length")


def _judge(
    candidates: list[Candidate], rows: CutRows, rng: Random
) -> tuple[Verdict | None, list[Verdict]]:
    """The first that passes, and runners-up that each combine in another way."""
    found = None
    by_combine: dict[str, Verdict] = {}
    for i, candidate in enumerate(candidates):
        searching = found is None and i < AUDITED
        if not searching and len(by_combine) > RUNNERS_UP:
            break
        if searching or candidate.combine not in by_combine:
            verdict = audit(candidate, rows, rng)
            by_combine.setdefault(candidate.combine, verdict)
            if found is None and verdict.refusal is None:
                found = verdict
    if found:
        del by_combine[found.candidate.combine]
    return found, list(by_combine.values())[:RUNNERS_UP]


def _explain(splitter: Splitter, rows: CutRows) -> tuple[str, str | None]:
    """Why no candidate passed, and what the label lacks."""
    if rows.guessed:
        why = "A seed model labelled their parts, and its errors count against the rule"
        return f"no candidate is free of errors on true-labelled rows. {why}", None
    lacking, missing = diagnose(splitter, rows.checked)
    reason = f"no short program is exact on {LEAST_ACCEPTANCE:.0%} of the problems"
    reason += ", trivial cases aside"
    if lacking:
        reason += ". The label says too little: equal labels of parts go with different wholes"
    if missing:
        reason += f". They would not if the label also gave {missing}"
    return reason, missing
