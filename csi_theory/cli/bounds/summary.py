"""Every answer of `csi bounds`, under the keys of its JSON. None means nothing is certified."""

import json
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from csi_theory.bounds import inverses, paper, rounds, sharper
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.bounds.rounds import Setting
from csi_theory.cli.bounds import text
from csi_theory.cli.bounds.options import Question

SINGLE_ROUNDS = 10  # after these, rounds that are alike share a row


def summarise(question: Question) -> dict[str, Any]:
    setting, first = question.setting, question.setting.stretches[0]
    asked = (setting.alpha, setting.delta, first.log_h)
    independent = sharper.noise_independent(first.m, setting.eps, first.xi)
    one_round = {
        "paper": paper.samples(first.noise, *asked),
        "fast": sharper.samples_fast(first.noise, *asked),
        "average": sharper.samples_average(first.noise, *asked),
    }
    rows = _rows(setting)
    direct = rounds.direct_bound(setting)
    return {
        "inputs": question.inputs(),
        "estimate": question.estimate,
        "noise_bound": first.noise,
        "margin": paper.margin(first.noise),
        "direct_bound": min(direct, Fraction(1)),
        "direct_bound_log10": text.log10(direct) if direct else None,
        "crossover_round": rounds.crossover_round(setting),
        "one_round": one_round,
        "all_rounds": {
            "paper": rounds.total_samples(setting),
            "fast": rounds.total_samples(setting, sharper.samples_fast),
        },
        "lower_bound": sharper.samples_lower(first.noise, *asked),
        "independent": {
            "noise_bound": independent,
            "fast": sharper.samples_fast(independent, *asked),
            "largest_m": inverses.largest_m(setting.eps, first.xi, independent=True),
        },
        "eps_limit": inverses.eps_limit(first.m, first.xi),
        "largest_m": inverses.largest_m(setting.eps, first.xi),
        "by_round": rows,
        "all_inputs": {
            "error": sharper.full_error(setting.alpha, question.acceptance)
            if one_round["fast"]
            else None,
            "accepted_target": sharper.accepted_target(setting.alpha, question.acceptance),
            "proposals": {
                name: n and sharper.proposals(n, question.acceptance, setting.delta)
                for name, n in one_round.items()
            },
        },
        "given_n": None if question.n is None else _given_n(setting, question.n),
        "assumptions": ASSUMPTIONS,
    }


def as_json(answers: dict[str, Any]) -> str:
    """Strict JSON. A raw bound past the range of a float is null."""

    def plain(x: Fraction | Decimal) -> float | None:
        return float(x) if -1e300 < x < 1e300 else None

    return json.dumps(answers, indent=2, allow_nan=False, default=plain)


def _rows(setting: Setting) -> list[dict[str, Any]]:
    slow = rounds.samples_by_round(setting)
    fast = rounds.samples_by_round(setting, sharper.samples_fast)
    ends = {*range(1, min(setting.rounds, SINGLE_ROUNDS) + 1), *(s.last for s in setting.stretches)}
    rows: list[dict[str, Any]] = []
    for last in sorted(ends):
        stretch = next(s for s in setting.stretches if last <= s.last)
        rows.append(
            {
                "first": rows[-1]["last"] + 1 if rows else 1,
                "last": last,
                "primitives": _primitives(setting, last),
                "margin": paper.margin(stretch.noise),
                "direct_raw": rounds.direct_bound(setting, last),
                "roundwise": None if slow[last - 1] is None else setting.alpha,
                "paper": slow[last - 1],
                "fast": fast[last - 1],
            }
        )
    return rows


def _primitives(setting: Setting, t: int) -> str:
    """K after round t, as text: Python refuses to print an integer such as 3^10000."""
    if len(set(setting.m)) > 1:
        return text.count(math.prod(setting.m[:t]))
    m = setting.m[0]
    return text.count(m**t) if t * math.log10(m) < 9 else f"{m}^{t}"


def _given_n(setting: Setting, n: int) -> dict[str, Any]:
    first = setting.stretches[0]
    asked = (first.noise, n, setting.delta, first.log_h)
    most = {
        "paper": inverses.largest_noise(n, setting.alpha, setting.delta, first.log_h),
        "fast": inverses.largest_noise_fast(n, setting.alpha, setting.delta, first.log_h),
    }
    return {
        "deviation": paper.deviation(*asked[1:]),
        "error": {
            "paper": paper.error(*asked),
            "fast": sharper.error_fast(*asked),
            "average": sharper.error_average(*asked),
        },
        "last_round_error": {
            "paper": rounds.errors_by_round(setting, n)[-1],
            "fast": rounds.errors_by_round(setting, n, sharper.error_fast)[-1],
        },
        "eps_limit": {
            name: inverses.eps_limit(first.m, first.xi, noise or 0) for name, noise in most.items()
        },
        "largest_m": {
            name: inverses.largest_m(setting.eps, first.xi, noise or 0)
            for name, noise in most.items()
        },
    }
