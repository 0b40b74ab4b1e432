"""The answers of `csi plan`, as data and in words."""

import math
from typing import Any, Literal

from csi_theory.bounds import planner, rounds, sharper
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.bounds.rounds import Setting
from csi_theory.cli.bounds import text
from csi_theory.cli.bounds.options import MEANINGS, NO_LIMIT, Question
from csi_theory.cli.bounds.report import FAST, assumptions, remedy
from csi_theory.cli.bounds.text import at_most, count, down, error, exact, paragraph, table, up


def summarise(
    question: Question, size: int, fixed: bool, bound: Literal["fast", "paper"]
) -> dict[str, Any]:
    setting, inputs = question.setting, question.inputs()
    m = setting.m[0]
    limited = "rounds" in question.sources
    best = planner.plan(
        size,
        **_numbers(setting),
        m=m if fixed else None,
        max_rounds=setting.rounds if limited else None,
        bound=bound,
    )
    steps = best.rounds if best else ()
    levels = next(t for t in range(1, size) if m**t >= size)
    baseline = Setting(**_numbers(setting), m=m, rounds=levels)
    parts = (
        f"every round has {m} parts, each a whole problem of the round before."
        if fixed
        else "xi and the acceptance are the same for any number of parts."
    )
    return {
        "inputs": {"size": str(size)} | inputs | ({} if limited else {"rounds": NO_LIMIT}),
        "estimate": question.estimate,
        "bound": bound,
        "fixed_m": m if fixed else None,
        "total_samples": best and best.total_samples,
        "lower_bound": best and best.lower_bound,
        "gap": best and best.gap,
        "rounds": [
            step._asdict()
            | {
                "primitives": math.prod(earlier.m for earlier in steps[:t]),
                "proposals": sharper.proposals(step.samples, question.acceptance, step.delta),
            }
            for t, step in enumerate(steps, 1)
        ],
        "fits_n": best and question.n and all(step.samples <= question.n for step in steps),
        "all_inputs_error": best and sharper.full_error(setting.alpha, question.acceptance),
        "baseline": {
            "m": m,
            "rounds": levels,
            "paper": rounds.total_samples(baseline),
            "fast": rounds.total_samples(baseline, sharper.samples_fast),
            "direct_raw": rounds.direct_bound(baseline),
        },
        "assumptions": {
            "pointwise": ASSUMPTIONS["pointwise"],
            "parts": parts,
            "throughout": ASSUMPTIONS["throughout"],
        },
    }


def report(question: Question, answers: dict[str, Any], show_all: bool) -> str:
    sections = [paragraph(_headline(question, answers))]
    sections += [_schedule(question, answers)] if answers["rounds"] else []
    sections += [_comparison(question.setting, answers)]
    if show_all:
        meanings = MEANINGS | {"size": "primitives to reach", "rounds": "the most rounds allowed"}
        if not answers["fixed_m"]:
            meanings["m"] = "parts a round, for comparison"
        sections += [
            question.echo(answers["inputs"], meanings),
            assumptions(answers["assumptions"]),
        ]
    else:
        sections += [question.footer(answers["inputs"])]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _headline(question: Question, answers: dict[str, Any]) -> str:
    setting, steps, fixed = question.setting, answers["rounds"], answers["fixed_m"]
    if not steps:
        gentlest = Setting(**_numbers(setting), m=fixed or 2, rounds=1)
        if 2 * gentlest.stretches[0].noise >= 1:
            return f"There is no plan. {remedy(gentlest, gentlest.stretches[0])}"
        return f"There is no plan: the size is infeasible with --rounds {setting.rounds}."
    price = f"our {FAST}" if answers["bound"] == "fast" else "the paper's equation (1)"
    words = (
        f"The cheapest plan needs {count(answers['total_samples'])} accepted examples in"
        f" {text.rounds(len(steps))}, by {price}. It reaches {count(steps[-1]['primitives'])}"
        f" primitives at error {exact(setting.alpha)} with probability {down(1 - setting.delta)}."
    )
    if fixed:
        words += f" In this plan every round has {fixed} parts."
    if question.n is not None:
        verdict = "fits in" if answers["fits_n"] else "does not fit in"
        words += f" The plan {verdict} {count(question.n)} examples a round."
    return words


def _schedule(question: Question, answers: dict[str, Any]) -> list[str]:
    steps = answers["rounds"]
    rows = [["round", "parts", "K", "noise", "target error", "delta", "examples", "proposals"]]
    for t, step in enumerate(steps, 1):
        rates = [up(step["noise"]), exact(step["alpha"]), down(step["delta"])]
        sizes = [count(step[key]) for key in ("m", "primitives", "samples", "proposals")]
        rows.append([str(t), *sizes[:2], *rates, *sizes[2:]])
    draws = sum(step["proposals"] for step in steps)
    totals = [exact(question.setting.delta), count(answers["total_samples"]), count(draws)]
    rows.append(["in all", "", "", "", "", *totals])
    notes = (
        f"Optimality gap {answers['gap']:.2%}: no schedule on the grid of errors needs fewer than"
        f" {at_most(int(answers['lower_bound']))} examples."
    )
    if question.acceptance < 1:
        notes += (
            " The proposals fall short with a further chance of at most delta. The error on"
            f" all inputs, rejected ones too, is at most {up(answers['all_inputs_error'])}."
        )
    width = 8 if question.acceptance < 1 else 7
    return table([row[:width] for row in rows], "<>>>>>>>"[:width]) + paragraph(notes, "  ")


def _comparison(setting: Setting, answers: dict[str, Any]) -> list[str]:
    base, total = answers["baseline"], answers["total_samples"]
    name = "doubling" if base["m"] == 2 else f"{base['m']} parts a round"

    def row(schedule: str, n: int | None) -> tuple[str, str, str]:
        ratio = f"{n / total:.3g} times the plan" if n and total else ""
        return schedule, count(n), ratio

    rows = [row("the paper's Proposition B.6", base["paper"]), row(f"our {FAST}", base["fast"])]
    direct = base["direct_raw"]
    enough = " That already meets the target." if direct <= setting.alpha else ""
    return [
        f"Examples needed instead with {name}, in {text.rounds(base['rounds'])}",
        *table(rows, "<><"),
        *paragraph(f"Direct composition needs none; its bound is {error(direct)}.{enough}", "  "),
    ]


def _numbers(setting: Setting) -> dict[str, Any]:
    return {
        "eps": setting.eps,
        "xi": setting.xi[0],
        "alpha": setting.alpha,
        "delta": setting.delta,
        "log_h": setting.log_h[0],
    }
