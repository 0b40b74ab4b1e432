"""`csi plan`."""

import math
from typing import Any, Literal

import click

from csi_theory import bounds
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.cli.bounds import formulas, text
from csi_theory.cli.bounds.options import BoundsQuery, read_query, shared_options
from csi_theory.cli.bounds.report import NO_LIMIT, PROPOSALS, footer, remedy
from csi_theory.cli.bounds.text import down, exact, join, paragraph, rounds, show, table, up
from csi_theory.errors import InputError


@click.command()
@click.option("--size", metavar="K", help="The primitives to reach, up to 1e8.  [default: 256]")
@shared_options(
    m="The parts in each round of the schedule shown for comparison.  [default: 2]",
    rounds="The most rounds that the plan may take.  [default: no limit]",
    n="Also say whether N accepted examples in each round are enough.",
)
@click.option("--fixed-m", is_flag=True, help="Use --m parts in every round of the plan too.")
@click.option(
    "--bound",
    type=click.Choice(["fast", "paper"]),
    default="fast",
    help="Count examples by our fast-rate bound or by the paper's.  [default: fast]",
)
def plan(
    fixed_m: bool,
    bound: Literal["fast", "paper"],
    show_all: bool,
    symbolic: bool,
    latex: bool,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Find the schedule of rounds that reaches problems of K primitives with the fewest examples.

    A primitive is a problem of the seed's size.
    """
    query = read_query(**flags)
    if query.setting.listed > 1:
        raise InputError("a plan chooses its rounds: give --m, --xi and the class size once each")
    if query.setting.m[0] < 2:
        flag = "--rule" if query.estimate else "--m"
        raise InputError(f"{flag} must give at least 2 parts, or the size never grows")
    # A rule's xi was measured at its own number of parts, and says nothing of any other.
    fixed = query.setting.m[0] if fixed_m or query.estimate else None
    answers = _work_out(query, fixed, bound)
    if symbolic or latex:
        statements = formulas.of_plan(query, answers)
        click.echo(formulas.render(query, answers, statements, latex, as_json))
    elif as_json:
        click.echo(text.as_json(answers))
    else:
        schedule = _schedule(query, answers) if answers["rounds"] else _no_plan(query, fixed)
        click.echo(join(schedule, _baseline(query, answers), gap="\n\n"))
        click.echo(footer(query, answers["inputs"], answers["assumptions"], show_all))


def _constants(setting: bounds.Setting) -> dict[str, Any]:
    """The arguments that the planner and a `Setting` have in common."""
    rates = {"eps": setting.eps, "alpha": setting.alpha, "delta": setting.delta}
    return rates | {"xi": setting.xi[0], "log_h": setting.log_h[0]}


def _work_out(
    query: BoundsQuery, fixed: int | None, bound: Literal["fast", "paper"]
) -> dict[str, Any]:
    from csi_theory.bounds import planner

    setting, m = query.setting, query.setting.m[0]
    limit = setting.rounds if "rounds" in query.sources else None
    best = planner.plan(query.size, m=fixed, max_rounds=limit, bound=bound, **_constants(setting))
    steps = best.rounds if best else ()
    rows = []
    for t, step in enumerate(steps, 1):
        primitives = math.prod(earlier.m for earlier in steps[:t])
        proposals = bounds.proposals(step.samples, query.acceptance, step.delta)
        rows.append(step._asdict() | {"primitives": primitives, "proposals": proposals})
    levels = next(t for t in range(1, query.size) if m**t >= query.size)
    baseline = bounds.Setting(m=m, rounds=levels, **_constants(setting))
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
        "all_inputs_error": best and bounds.full_error(setting.alpha, query.acceptance),
        "baseline": {
            "m": m,
            "rounds": levels,
            "paper": bounds.total_samples(baseline),
            "fast": bounds.total_samples(baseline, bounds.samples_fast),
            "direct_raw": bounds.direct_bound(baseline),
        },
        "assumptions": assumed | {"parts": parts},
    }


def _no_plan(query: BoundsQuery, fixed: int | None) -> str:
    easiest = bounds.Setting(m=fixed or 2, rounds=1, **_constants(query.setting))
    if bounds.margin(easiest.stretches[0].noise) <= 0:
        return paragraph(f"There is no plan. {remedy(easiest, easiest.stretches[0])}")
    return f"There is no plan: the size is infeasible with --rounds {query.setting.rounds}."


def _schedule(query: BoundsQuery, answers: dict[str, Any]) -> str:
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


def _baseline(query: BoundsQuery, answers: dict[str, Any]) -> str:
    base = answers["baseline"]
    words = (
        f"With {base['m']} parts in each of {rounds(base['rounds'])} instead, the number of"
        f" examples is {show(base['paper'])} by the paper's bound and {show(base['fast'])} by ours."
        " Direct composition needs no examples, and the bound on its error is"
        f" {show(base['direct_raw'])}."
    )
    if base["direct_raw"] >= 1:
        words += " That says nothing, since no error exceeds 1."
    elif base["direct_raw"] <= query.setting.alpha:
        words += " That already meets the target."
    return paragraph(words)
