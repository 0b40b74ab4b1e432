"""`plan`: the cheapest schedule of rounds, beside a fixed one and beside no retraining."""

import math
from typing import Any, Literal

from csi_theory.bounds import statements
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.bounds.precise import HALF
from csi_theory.bounds.query import NO_LIMIT, Query, footer, read_query
from csi_theory.bounds.report import PROPOSALS, remedy
from csi_theory.bounds.rounds import Setting, direct_bound, total_samples
from csi_theory.bounds.sharper import full_error, proposals, samples_fast
from csi_theory.bounds.text import Report, down, exact, join, paragraph, rounds, show, table, up
from csi_theory.errors import InputError
from csi_theory.numerals import Number


def plan(
    size: Number | None = None,
    *,
    fixed_m: bool = False,
    bound: Literal["fast", "paper"] = "fast",
    all: bool = False,
    symbolic: bool = False,
    latex: bool = False,
    **inputs: Any,
) -> Report:
    """Find the schedule of rounds that needs the fewest examples, as `csi plan` does.

    Args:
        size: the primitives, or problems of the seed's size, to reach; by default 256.
        fixed_m: use m parts in every round. Otherwise m only sets the comparison.
        bound: count examples by our fast-rate bound or by the paper's.
        all, symbolic, latex, inputs: as in `evaluate`, but rounds is an upper limit.

    Returns:
        The plan, with a row for each round, or none if no schedule is feasible.

    Raises:
        InputError: if a number is outside its range, or a rule's parts are not equal.

    >>> [row["m"] for row in plan(256).rows()]
    [4, 2, 4, 2, 4]
    """
    query = read_query(size=size, **inputs)
    if query.setting.listed > 1:
        raise InputError("a plan chooses its rounds: give --m, --xi and the class size once each")
    if query.setting.m[0] < 2:
        flag = "--rule" if query.estimate else "--m"
        raise InputError(f"{flag} must give at least 2 parts, or the size never grows")
    # A rule's xi was measured at its own number of parts, and says nothing of any other.
    fixed = query.setting.m[0] if fixed_m or query.estimate else None
    answers = _work_out(query, fixed, bound)
    if symbolic or latex:
        return statements.of_plan(query, answers, latex)
    schedule = _schedule(query, answers) if answers["rounds"] else _no_plan(query, fixed)
    text = join(schedule, _baseline(query, answers), footer(query, answers, all), gap="\n\n")
    return Report(text, answers, answers["rounds"])


def _constants(setting: Setting) -> dict[str, Any]:
    """The arguments that the planner and a `Setting` have in common."""
    rates = {"eps": setting.eps, "alpha": setting.alpha, "delta": setting.delta}
    return rates | {"xi": setting.xi[0], "log_h": setting.log_h[0]}


def _work_out(query: Query, fixed: int | None, bound: Literal["fast", "paper"]) -> dict[str, Any]:
    from csi_theory.bounds import planner  # which loads numpy

    setting, m = query.setting, query.setting.m[0]
    limit = setting.rounds if "rounds" in query.sources else None
    best = planner.plan(query.size, m=fixed, max_rounds=limit, bound=bound, **_constants(setting))
    steps = best.rounds if best else ()
    rows = []
    for t, step in enumerate(steps, 1):
        primitives = math.prod(earlier.m for earlier in steps[:t])
        draws = proposals(step.samples, query.acceptance, step.delta)
        rows.append(step._asdict() | {"primitives": primitives, "proposals": draws})
    levels = next(t for t in range(1, query.size) if m**t >= query.size)
    baseline = Setting(m=m, rounds=levels, **_constants(setting))
    parts = "xi and the acceptance are the same for any number of parts."
    if fixed:
        parts = f"every round has {m} parts, each a whole problem of the round before."
    assumed = {name: ASSUMPTIONS[name] for name in ("pointwise", "throughout")}
    return {
        "inputs": {"size": str(query.size), **query.inputs(), "rounds": str(limit or NO_LIMIT)},
        "estimate": query.estimate,
        "bound": bound,
        "fixed_m": fixed,
        "total_samples": best and best.total_samples,
        "lower_bound": best and best.lower_bound,
        "gap": best and best.gap,
        "rounds": rows,
        "fits_n": all(step.samples <= query.n for step in steps) if best and query.n else None,
        "all_inputs_error": best and full_error(setting.alpha, query.acceptance),
        "baseline": {
            "m": m,
            "rounds": levels,
            "paper": total_samples(baseline),
            "fast": total_samples(baseline, samples_fast),
            "direct_raw": direct_bound(baseline),
        },
        "assumptions": assumed | {"parts": parts},
    }


def _no_plan(query: Query, fixed: int | None) -> str:
    easiest = Setting(m=fixed or 2, rounds=1, **_constants(query.setting))
    if easiest.stretches[0].noise >= HALF:
        return paragraph(f"There is no plan. {remedy(easiest, easiest.stretches[0])}")
    return f"There is no plan: the size is infeasible with --rounds {query.setting.rounds}."


def _schedule(query: Query, answers: dict[str, Any]) -> str:
    steps = answers["rounds"]
    bound = "our fast-rate bound" if answers["bound"] == "fast" else "the paper's bound"
    headline = (
        f"The cheapest plan needs {show(answers['total_samples'])} accepted examples in"
        f" {rounds(len(steps))}, by {bound}. It reaches {show(steps[-1]['primitives'])} primitives"
        f" (problems of the seed's size) at error {exact(query.setting.alpha)} with probability"
        f" {down(1 - query.setting.delta)}."
    )
    if answers["fixed_m"]:
        headline += f" In this plan every round has {answers['fixed_m']} parts."
    if query.n:
        verdict = "fits in" if answers["fits_n"] else "does not fit in"
        headline += f" The plan {verdict} {show(query.n)} examples a round."
    notes = (
        f"The optimality gap is {answers['gap']:.2%}: no schedule on the grid of errors needs"
        f" fewer than {show(int(answers['lower_bound']), down)} examples."
    )
    rows = [["round", "parts", "primitives", "noise", "error", "delta", "examples", "proposals"]]
    for t, step in enumerate(steps, 1):
        rates = [up(step["noise"]), exact(step["alpha"]), down(step["delta"])]
        counts = [show(step["samples"]), show(step["proposals"])]
        rows.append([str(t), show(step["m"]), show(step["primitives"]), *rates, *counts])
    if query.acceptance < 1:
        error = up(answers["all_inputs_error"])
        notes += f" {PROPOSALS} The error on all inputs, rejected ones too, is at most {error}."
    else:
        rows = [row[:-1] for row in rows]
    return join(paragraph(headline) + "\n", table(rows, ">" * len(rows[0])), paragraph(notes, "  "))


def _baseline(query: Query, answers: dict[str, Any]) -> str:
    base = answers["baseline"]
    words = (
        f"With {base['m']} parts in each of {rounds(base['rounds'])} instead, the number of"
        f" examples is {show(base['paper'])} by the paper's bound and {show(base['fast'])} by ours."
        " Composing without retraining needs no examples, and the bound on its error is"
        f" {show(base['direct_raw'])}."
    )
    if base["direct_raw"] <= query.setting.alpha:
        words += " That already meets the target."
    return paragraph(words)
