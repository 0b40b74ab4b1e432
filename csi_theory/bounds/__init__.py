"""The paper's Appendix B and our sharper bounds, as pure functions of exact numbers.

`arrays`, `symbolic` and `planner` need numpy or sympy, so they are imported by name. The formulas
share their arguments, each an int, a float, a Fraction, a Decimal or text such as "5%".

Args:
    m: the parts of a composition.
    eps, xi: the chance that a part's label is wrong, and that the rule errs on true labels. Both
        are measured after filtering.
    independent: whether those errors are independent.
    noise: bounds the chance of a wrong pseudo-label at every input; for the average-noise bound,
        only on average.
    n: the accepted examples of a round.
    alpha: the error to reach, by ERM in a class that holds the target.
    delta: the chance that the guarantee fails.
    log_h: ln|H|, the log size of that class, as a number or from `hypotheses`.
    true_error, accepted_error: a hypothesis's error, and its error on the accepted inputs.
    acceptance: the share of inputs that the rule accepts.
    setting: a `Setting` of many rounds. The error of each must act as noise at every input.
    rounds: how many of its rounds count; by default all.
    bound: the formula for one round: `samples` or `samples_fast`, or `error` or `error_fast`.

Returns:
    A count as an int, and a rate as a Fraction or a Decimal that is not clamped to 1. None where
    the bound certifies nothing.

Raises:
    InputError: a number is outside its range.

>>> noise = noise_bound(m=2, eps=0.05)
>>> samples(noise, alpha=0.05, delta=0.05, log_h=hypotheses("1e6"))
21881
>>> samples_fast(noise, alpha=0.05, delta=0.05, log_h=hypotheses("1e6"))
833
"""

from csi_theory.bounds.inverses import eps_limit, largest_m, largest_noise, largest_noise_fast
from csi_theory.bounds.paper import deviation, error, excess_risk, margin, noise_bound, samples
from csi_theory.bounds.plan_report import plan
from csi_theory.bounds.read import hypotheses
from csi_theory.bounds.report import evaluate
from csi_theory.bounds.rounds import (
    Setting,
    crossover_round,
    direct_bound,
    errors_by_round,
    least_samples,
    samples_by_round,
    total_samples,
)
from csi_theory.bounds.sharper import (
    accepted_target,
    error_average,
    error_fast,
    full_error,
    noise_independent,
    proposals,
    samples_average,
    samples_fast,
    samples_lower,
)

__all__ = [
    "Setting",
    "accepted_target",
    "crossover_round",
    "deviation",
    "direct_bound",
    "eps_limit",
    "error",
    "error_average",
    "error_fast",
    "errors_by_round",
    "evaluate",
    "excess_risk",
    "full_error",
    "hypotheses",
    "largest_m",
    "largest_noise",
    "largest_noise_fast",
    "least_samples",
    "margin",
    "noise_bound",
    "noise_independent",
    "plan",
    "proposals",
    "samples",
    "samples_average",
    "samples_by_round",
    "samples_fast",
    "samples_lower",
    "total_samples",
]
