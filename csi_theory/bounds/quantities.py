"""The table of all that `csi bounds` works out. The text, the JSON and the formulas print it."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from csi_theory.bounds import inverses, paper, rounds, sharper, text
from csi_theory.bounds.query import Query
from csi_theory.bounds.rounds import Setting
from csi_theory.bounds.sharper import SAMPLE_BOUNDS
from csi_theory.bounds.text import Rounding, down, log10, show, up

SINGLE_ROUNDS = 10  # after these, rounds that are alike share a row
PAPER, FAST, AVERAGE = "the paper's bound", "fast-rate bound", "average-noise bound"
INDEPENDENT = "if errors are independent"
NAMES = {"paper": PAPER, "fast": FAST, "average": AVERAGE}
ERRORS = {"paper": paper.error, "fast": sharper.error_fast, "average": sharper.error_average}
LARGEST_NOISE = {"paper": inverses.largest_noise, "fast": inverses.largest_noise_fast}


class Quantity(NamedTuple):
    key: str  # its place in the JSON, with a dot between the levels
    value: Any
    label: str = ""  # without one, it has no row in the text
    note: str = ""
    rounding: Rounding = up
    absent: str = "infeasible"  # what a value of None means

    def __str__(self) -> str:
        return self.absent if self.value is None else show(self.value, self.rounding)


Quantities = dict[str, Quantity]


def work_out(query: Query) -> Quantities:
    rows = [
        *_one_round(query),
        *_many_rounds(query.setting, query.n),
        *_given_n(query.setting, query.n),
    ]
    return {row.key: row for row in rows}


def _one_round(query: Query) -> Iterator[Quantity]:
    setting, first = query.setting, query.setting.stretches[0]
    goal = (setting.alpha, setting.delta, first.log_h)
    independent = sharper.noise_independent(first.m, setting.eps, first.xi)
    yield Quantity("noise_bound", first.noise, "pseudo-label noise", "Proposition B.1")
    yield Quantity("independent.noise_bound", independent, "pseudo-label noise", INDEPENDENT)
    yield Quantity("margin", paper.margin(first.noise), "margin", "1/2 - noise", down)

    needs = {name: samples(first.noise, *goal) for name, samples in SAMPLE_BOUNDS.items()}
    for name, n in needs.items():
        yield Quantity(f"one_round.{name}", n, "examples, one round", NAMES[name])
    n = sharper.samples_fast(independent, *goal)
    yield Quantity("independent.fast", n, "examples, one round", f"{FAST}, independent errors")
    n = sharper.samples_lower(first.noise, *goal)
    yield Quantity("lower_bound", n, "any learner needs", "on the worst class", down, "no bound")

    eps = inverses.eps_limit(first.m, first.xi)
    yield Quantity("eps_limit", eps, "eps must be below", "to leave a margin", down)
    m = inverses.largest_m(setting.eps, first.xi)
    yield Quantity("largest_m", m, "largest m", "to leave a margin", down, "no limit")
    m = inverses.largest_m(setting.eps, first.xi, independent=True)
    yield Quantity("independent.largest_m", m, "largest m", INDEPENDENT, down, "no limit")

    error = sharper.full_error(setting.alpha, query.acceptance) if needs["fast"] else None
    yield Quantity("all_inputs.error", error, "error, all inputs", "if all rejected are wrong")
    alpha = sharper.accepted_target(setting.alpha, query.acceptance)
    note = f"all inputs; needs acceptance above {up(1 - setting.alpha)}"
    yield Quantity("all_inputs.accepted_target", alpha, "alpha to ask for", note, down)
    for name, n in needs.items():
        draws = n and sharper.proposals(n, query.acceptance, setting.delta)
        yield Quantity(f"all_inputs.proposals.{name}", draws, "proposals, one round", NAMES[name])


def _many_rounds(setting: Setting, n: int | None) -> Iterator[Quantity]:
    label = f"examples, {text.rounds(setting.rounds)}"
    for name in ("paper", "fast"):
        total = rounds.total_samples(setting, SAMPLE_BOUNDS[name])
        yield Quantity(f"all_rounds.{name}", total, label, NAMES[name])
    direct = rounds.direct_bound(setting)
    yield Quantity("direct_bound", min(direct, Fraction(1)))
    yield Quantity("direct_bound_log10", log10(direct) if direct else None)
    yield Quantity("crossover_round", rounds.crossover_round(setting, n))
    yield Quantity("by_round", list(_by_round(setting, n)))


def _by_round(setting: Setting, n: int | None) -> Iterator[dict[str, Any]]:
    needs = rounds.samples_by_round(setting)
    fast = rounds.samples_by_round(setting, sharper.samples_fast)
    errors = [None if need is None else setting.alpha for need in needs]
    if n is not None:
        errors = rounds.errors_by_round(setting, n, sharper.error_fast)
    first = 1
    for stretch in setting.stretches:
        alone = range(stretch.first, min(stretch.last, SINGLE_ROUNDS + 1))
        for last in (*alone, stretch.last):
            yield {
                "first": first,
                "last": last,
                "primitives": _primitives(setting, last),
                "margin": paper.margin(stretch.noise),
                "direct_raw": rounds.direct_bound(setting, last),
                "roundwise": errors[last - 1],
                "paper": needs[last - 1],
                "fast": fast[last - 1],
            }
            first = last + 1


def _primitives(setting: Setting, t: int) -> str:
    """K after round t, as text: Python refuses to print an integer such as 3^10000."""
    if len(set(setting.m)) > 1:
        return show(math.prod(setting.m[:t]))
    m = setting.m[0]
    return show(m**t) if t * math.log10(m) < 9 else f"{m}^{t}"


def _given_n(setting: Setting, n: int | None) -> Iterator[Quantity]:
    if n is None:
        yield Quantity("given_n", None)
        return
    first = setting.stretches[0]
    asked = (n, setting.delta, first.log_h)
    yield Quantity("given_n.deviation", paper.deviation(*asked), "deviation with n", "Lemma B.2")
    for name, bound in ERRORS.items():
        error = bound(first.noise, *asked)
        yield Quantity(f"given_n.error.{name}", error, "error with n, one round", NAMES[name])
    label = f"error with n, round {setting.rounds:,}"
    for name, largest_noise in LARGEST_NOISE.items():
        note = NAMES[name]
        last = rounds.errors_by_round(setting, n, ERRORS[name])[-1]
        yield Quantity(f"given_n.last_round_error.{name}", last, label, note)
        least = rounds.least_samples(setting, ERRORS[name])
        yield Quantity(f"given_n.least_n.{name}", least, "n to beat no retraining", note)
        noise = largest_noise(n, setting.alpha, setting.delta, first.log_h) or 0
        eps = inverses.eps_limit(first.m, first.xi, noise)
        yield Quantity(f"given_n.eps_limit.{name}", eps, "largest eps with n", note, down)
        m = inverses.largest_m(setting.eps, first.xi, noise)
        yield Quantity(f"given_n.largest_m.{name}", m, "largest m with n", note, down, "no limit")
