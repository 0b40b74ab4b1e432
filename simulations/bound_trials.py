"""The bounds on trial: how often real ERM fails at a bound's n, and how few examples it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.stats import binomtest

from csi_theory import bounds
from csi_theory.bounds.sharper import SAMPLE_BOUNDS
from simulations.trials_erm import HYPOTHESES, POINTS, erm_errors, parity_error, rivals, thresholds

LOG_H = bounds.hypotheses(HYPOTHESES)
CASES = ("rivals", "thresholds", "deterministic")


@dataclass(frozen=True)
class TrialSettings:
    """Rates are text, so that they are exact here and in the settings file."""

    trials: int = 1000
    seed: int = 0
    noise: str = "0.1"
    delta: str = "0.05"
    alphas: tuple[str, ...] = ("0.01", "0.02", "0.05", "0.1", "0.15", "0.24", "0.3", "0.4")
    # The trial of many rounds:
    seed_errors: tuple[str, ...] = ("0.05", "0.001")
    alpha: str = "0.05"
    m: int = 2
    rounds: int = 8


def one_round(settings: TrialSettings, case: str, alpha: str) -> Iterator[dict[str, Any]]:
    """A row for each bound that names an n.

    In `rivals` and `thresholds` each label is flipped at random. In `deterministic` the labeller
    is always wrong on one set of the same mass, and the rivals copy it there.
    """
    goal, rho, delta = Fraction(alpha), Fraction(settings.noise), Fraction(settings.delta)
    rng = np.random.default_rng([settings.seed, 0, CASES.index(case), *goal.as_integer_ratio()])
    always_wrong = int(rho * POINTS) if case == "deterministic" else 0
    table = thresholds() if case == "thresholds" else rivals(goal, rng, always_wrong)
    at_point = np.arange(POINTS) < always_wrong if case == "deterministic" else float(rho)
    noise = np.zeros((settings.trials, POINTS)) + at_point

    def failures(n: int) -> int:
        return int((erm_errors(table, noise, n, rng) > float(goal)).sum())

    def enough(n: int) -> bool:
        return failures(n) <= delta * settings.trials

    asked = {name: bound(rho, goal, delta, LOG_H) for name, bound in SAMPLE_BOUNDS.items()}
    sizes = {name: n for name, n in asked.items() if n is not None}
    most = max(sizes.values())
    need = measured_need(enough, most) if enough(most) else None
    for name, n in sizes.items():
        failed = failures(n)
        yield {
            "case": case,
            "alpha": float(goal),
            "bound": name,
            "applies": case != "deterministic" or name == "average",
            "n": n,
            "trials": settings.trials,
            "failures": failed,
            "failure_high": float(binomtest(failed, settings.trials).proportion_ci().high),
            "need": need,
            "looseness": need and n / need,
        }


def measured_need(enough: Callable[[int], bool], most: int) -> int:
    """Bisect, to 2%, for the n at which the measured failure rate falls to delta."""
    low, high = 0, most
    while high - low > max(1, high // 50):
        middle = max(low + 1, int(np.sqrt(max(low, 1) * high)))
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def many_rounds(settings: TrialSettings, eps: str) -> Iterator[dict[str, Any]]:
    """Retrain on thresholds with the fast-rate bound's n, beside composing without retraining.

    A label is the target's, flipped by the parity of the last model's mistakes on m fresh random
    parts. So that model's error acts as noise at every input, as Proposition B.6 assumes.
    """
    shared = {key: getattr(settings, key) for key in ("m", "alpha", "delta", "rounds")}
    setting = bounds.Setting(eps=eps, log_h=LOG_H, **shared)
    rng = np.random.default_rng([settings.seed, 1, *setting.eps.as_integer_ratio()])
    table = thresholds()
    errors = np.full(settings.trials, float(setting.eps))
    failed = np.zeros(settings.trials, dtype=bool)
    for t, n in enumerate(bounds.samples_by_round(setting, bounds.samples_fast), 1):
        if n is None:
            return
        errors = erm_errors(table, parity_error(errors, settings.m)[:, None], n, rng)
        failed |= errors > float(setting.alpha)
        mistakes = rng.binomial(settings.m**t, float(setting.eps), settings.trials * POINTS)
        yield {
            "eps": float(setting.eps),
            "round": t,
            "primitives": settings.m**t,
            "n": n,
            "direct_bound": min(1.0, float(bounds.direct_bound(setting, t))),
            "direct_error": float((mistakes % 2).mean()),
            "roundwise_bound": float(setting.alpha),
            "roundwise_error": float(errors.mean()),
            "roundwise_worst": float(errors.max()),
            "trials": settings.trials,
            "failures": int(failed.sum()),
        }
