"""The answers of `csi plan`, as data and in words."""

import math
from dataclasses import replace
from typing import Any, Literal

from csi_theory.bounds import planner, rounds, sharper
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.bounds.rounds import Setting
from csi_theory.cli.bounds.options import MEANINGS, Question
from csi_theory.cli.bounds.report import assumptions, remedy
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
    steady = Setting(**_numbers(setting), m=m, rounds=levels)
    parts = (
        f"every round has {m} parts, each a whole problem of the round before."
        if fixed
        else "xi and the acceptance are the same for any number of parts."
    )
    return {
        "inputs": {"size": str(size)} | inputs | ({} if limited else {"rounds": "no limit"}),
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
            "paper": rounds.total_samples(steady),
            "fast": rounds.total_samples(steady, sharper.samples_fast),
            "direct_raw": rounds.direct_bound(steady),
        },
        "assumptions": {
            "pointwise": ASSUMPTIONS["pointwise"],
            "parts": parts,
            "throughout": ASSUMPTIONS["throughout"],
        },
    }


def report(question: Question, answers: dict[str, Any]) -> str:
    meanings = MEANINGS | {"size": "primitives to reach", "rounds": "the most rounds allowed"}
    if not answers["fixed_m"]:
        meanings["m"] = "parts a round, for comparison"
    asked = replace(question, sources=question.sources | {"size": "given"})
    sections = [
        asked.echo(answers["inputs"], meanings),
        _schedule(question, answers) if answers["rounds"] else _no_plan(question.setting, answers),
        _comparison(question.setting, answers),
        assumptions(answers["assumptions"]),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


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
            " The proposals (C5) fall short with a further chance of at most delta. The error on"
            f" all inputs, rejected ones too, is at most {up(answers['all_inputs_error'])}."
        )
    if question.n is not None:
        verdict = "fits in" if answers["fits_n"] else "does NOT fit in"
        notes += f" This plan {verdict} {count(question.n)} examples a round."
    width = 8 if question.acceptance < 1 else 7
    price = "C2" if answers["bound"] == "fast" else "eq. (1)"
    return [
        f"Plan (ours, C6, priced by {price}; pointwise)",
        *table([row[:width] for row in rows], "<>>>>>>>"[:width]),
        *paragraph(notes, "  "),
    ]


def _no_plan(setting: Setting, answers: dict[str, Any]) -> list[str]:
    gentlest = Setting(**_numbers(setting), m=answers["fixed_m"] or 2, rounds=1)
    if 2 * gentlest.stretches[0].noise >= 1:
        return ["No plan", *remedy(gentlest, gentlest.stretches[0])]
    return ["No plan", f"  The size is infeasible with --rounds {setting.rounds}: allow more."]


def _comparison(setting: Setting, answers: dict[str, Any]) -> list[str]:
    base, total = answers["baseline"], answers["total_samples"]
    name = "doubling" if base["m"] == 2 else f"{base['m']} parts a round"

    def row(schedule: str, n: int | None) -> tuple[str, str, str]:
        ratio = f"{n / total:.3g} times the plan" if n and total else ""
        return schedule, count(n), ratio

    rows = [row("the paper's Prop. B.6", base["paper"]), row("ours, C2", base["fast"])]
    direct = base["direct_raw"]
    enough = " That already meets the target." if direct <= setting.alpha else ""
    return [
        f"Beside it: {name}, {base['rounds']} round{'s' * (base['rounds'] > 1)}, examples in all",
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
