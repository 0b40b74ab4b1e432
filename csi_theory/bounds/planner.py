"""The cheapest schedule of rounds that reaches a given number of primitives.

Like Proposition B.6, it assumes that each round's error acts as noise at every input.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR
from fractions import Fraction
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from csi_theory.bounds import arrays, read
from csi_theory.bounds.arrays import Floats
from csi_theory.bounds.inverses import largest_m
from csi_theory.bounds.precise import HALF, rounded
from csi_theory.bounds.read import LogH
from csi_theory.bounds.rounds import MILLION, Setting
from csi_theory.bounds.sharper import SAMPLE_BOUNDS
from csi_theory.errors import InputError
from csi_theory.numerals import Number

__all__ = ["Plan", "PlannedRound", "plan"]

MAX_LATER_PARTS = 99  # the most that the grid's usual lowest error, 0.005, allows
PASSES = 4


class PlannedRound(NamedTuple):
    """`m` parts give this `noise`; `samples` reach error `alpha` except with chance `delta`."""

    m: int
    noise: Fraction
    alpha: Fraction
    delta: Fraction
    samples: int


@dataclass(frozen=True)
class Plan:
    """The `rounds` to run. No schedule on the grid needs fewer examples than `lower_bound`."""

    rounds: tuple[PlannedRound, ...]
    lower_bound: float

    @property
    def total_samples(self) -> int:
        return sum(step.samples for step in self.rounds)

    @property
    def gap(self) -> float:
        """The most that another schedule on the grid could save, as a share of the total."""
        return 1 - self.lower_bound / self.total_samples


def plan(
    size: Number,
    *,
    eps: Number = "0.05",
    xi: Number = 0,
    alpha: Number = "0.05",
    delta: Number = "0.05",
    log_h: LogH = MILLION,
    m: Number | None = None,
    max_rounds: Number | None = None,
    bound: Literal["fast", "paper"] = "fast",
) -> Plan | None:
    """Choose each round's parts, error and confidence to reach `size` primitives most cheaply.

    Args:
        size: the primitives, or problems of the seed's size, to reach.
        eps, xi, alpha, delta, log_h: as in `Setting`. `xi` must hold for any number of parts.
        m: if given, every round has this many parts.
        max_rounds: the most rounds that the plan may take.
        bound: count examples by our fast-rate bound or by the paper's equation (1).

    Returns:
        The plan, or None if no schedule is feasible.

    Raises:
        InputError: a number is outside its range, or the first margin is below 1e-12.

    >>> best = plan(256)
    >>> best.total_samples, [step.m for step in best.rounds]
    (6612, [4, 2, 4, 2, 4])
    """
    primitives = read.primitives(size)
    fixed = None if m is None else read.count(m, "m", read.MAX_PARTS, least=2)
    limit = read.MAX_ROUNDS if max_rounds is None else read.count(max_rounds, "max_rounds")
    rule, log_size = read.rate(xi, "xi"), read.log_size(log_h)
    limit = min(limit, read.MAX_ROUNDS)
    setting = Setting(eps=eps, xi=rule, alpha=alpha, delta=delta, rounds=limit)
    risk = setting.delta
    if bound not in ("fast", "paper"):
        raise InputError(f"bound must be 'fast' or 'paper', got {bound!r}")
    first_margin = HALF - (fixed or 2) * setting.eps - rule
    if first_margin <= 0:
        return None
    if first_margin < 1e-12:
        raise InputError("eps and xi leave a margin below 1e-12, too small to plan with")

    search = _Search(setting, primitives, fixed, bound)
    log_class = float(log_size) + (math.log(2) if bound == "paper" else 0)
    log_risk = math.log(risk.numerator) - math.log(risk.denominator)
    weight = float(search.weights(np.array(float(rule)), np.array(float(setting.alpha))))
    weight *= 1 + 4 * math.log(primitives)  # a first guess at the sum of the weights

    best, cheapest, lower = [], math.inf, 0.0
    for _ in range(PASSES):
        # Charging mu = weight / delta for each unit of confidence makes the rounds independent.
        value, steps = search.solve(log_class, math.log(weight) - log_risk)
        if not steps:
            return None
        lower = max(lower, value - weight)
        noises, errors = np.array([step[1:] for step in steps], dtype=float).T
        weights = search.weights(noises, errors)
        weight = float(weights.sum())
        cost = float(weights @ (log_class - log_risk - np.log(weights / weight)))
        if cost < cheapest:
            cheapest = cost
            best = list(zip(steps, weights / weight, strict=True))
        if cheapest - lower < 0.05:
            break

    whole = sum(Fraction(share) for _, share in best)
    schedule = []
    for (parts, noise, error), share in best:
        confidence = rounded(risk * Fraction(share) / whole, 6, ROUND_FLOOR)
        n = SAMPLE_BOUNDS[bound](noise, error, confidence, log_size)
        assert n is not None
        schedule.append(PlannedRound(parts, noise, error, confidence, n))
    return Plan(tuple(schedule), lower * (1 - 1e-9))  # the search was in floating point


def grid(xi: Fraction, alpha: Fraction, fewest: int) -> list[Fraction]:
    """The errors that a round may aim at. The last is the target."""
    scale = rounded((1 - 2 * xi) * 2 / fewest, 2, ROUND_FLOOR)  # so that each leaves a margin
    errors = [scale * Fraction(i, 1000) for i in range(5, 250)]
    if alpha < errors[0]:
        low = np.geomspace(float(alpha), float(errors[0]), 14)[1:-1]
        errors += [rounded(Fraction(error), 2) for error in low]
    return [*sorted(set(errors) - {alpha}), alpha]


class _Search:
    """Dynamic programming over (growth still needed, rounds left, error so far)."""

    def __init__(self, setting: Setting, size: int, fixed: int | None, bound: str) -> None:
        eps, xi = setting.eps, setting.xi[0]
        self.setting, self.size, self.fixed, self.bound = setting, size, fixed, bound
        self.errors = grid(xi, setting.alpha, fixed or 2)
        self.later = [fixed] if fixed else list(range(2, MAX_LATER_PARTS + 1))
        # Many pairs of parts and error share a noise, so each noise is priced once. Row 0 stands
        # for every infeasible one.
        rows = {HALF: 0}
        self.row = np.zeros((len(self.later), len(self.errors)), dtype=int)
        for j, error in enumerate(self.errors):
            for i, m in enumerate(self.later):
                noise = m * error + xi
                if noise >= HALF:
                    break
                self.row[i, j] = rows.setdefault(noise, len(rows))
        self.noises = np.array(list(rows), dtype=float)
        self.targets = np.array(self.errors, dtype=float)

        most = min(size, largest_m(eps, xi) or size)
        self.first = [fixed or 2]
        # Of the first rounds that leave the same growth to do, the fewest parts cost least.
        while not fixed and self.first[-1] < size:
            growth_left = _ceil(size, self.first[-1])
            m = _ceil(size, growth_left - 1)
            if m > most:
                break
            self.first.append(m)

    def weights(self, noise: Floats, alpha: Floats) -> Floats:
        """Examples for each unit of ln|H| + ln(1/delta); NaN without a margin."""
        if self.bound == "paper":
            return arrays.samples(noise, alpha, 2, 1)
        return arrays.samples_fast(noise, np.minimum(alpha, 1 - 1e-15), 1, 1)

    def solve(
        self, log_class: float, log_mu: float
    ) -> tuple[float, list[tuple[int, Fraction, Fraction]]]:
        """The least charged cost, and the (m, noise, alpha) of each round that attains it."""

        def charge(noise: Floats) -> Floats:
            w = self.weights(noise[..., None], self.targets)
            log_delta = np.minimum(np.log(w) - log_mu, 0)
            cost = w * (log_class - log_delta) + np.exp(log_mu + log_delta)
            return np.where(np.isnan(cost), np.inf, cost)

        costs = charge(self.noises)
        never = np.full(len(self.errors), np.inf)

        def after(m: int, k: int, left: int) -> tuple[int, int]:
            """The growth still needed and the rounds left, after a round of m parts."""
            k = _ceil(k, m)
            return k, min(left - 1, (k - 1).bit_length())  # even doubling needs no more rounds

        def choices(k: int) -> list[int]:
            return self.later if self.fixed else self.later[: k - 1]

        def options(k: int, left: int) -> Floats:
            """The cost from here on, by this round's parts and the error coming in."""
            onward = np.array([by_noise(*after(m, k, left)) for m in choices(k)])
            return np.take_along_axis(onward, self.row[: len(onward)], axis=1)

        @cache
        def value(k: int, left: int) -> Floats:
            if k == 1:
                return np.append(never[1:], 0)
            reachable = k <= self.later[-1] ** left
            return options(k, left).min(axis=0) if reachable else never

        @cache
        def by_noise(k: int, left: int) -> Floats:
            least: Floats = (costs + value(k, left)).min(axis=1)
            return least

        def through(m: int, noise: Fraction, k: int, left: int) -> Floats:
            return charge(np.array(float(noise))) + value(*after(m, k, left))

        k, left = self.size, self.setting.rounds
        error, xi = self.setting.eps, self.setting.xi[0]
        least, m = min((through(m, m * error + xi, k, left).min(), m) for m in self.first)
        steps = []
        while k > 1 and least < math.inf:
            noise = m * error + xi
            j = int(through(m, noise, k, left).argmin())
            error = self.errors[j]
            k, left = after(m, k, left)
            steps.append((m, noise, error))
            if k > 1:
                m = choices(k)[int(options(k, left)[:, j].argmin())]
        value.cache_clear()
        by_noise.cache_clear()
        return float(least), steps


def _ceil(a: int, b: int) -> int:
    return -(-a // b)
