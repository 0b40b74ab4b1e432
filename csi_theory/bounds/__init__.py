"""The paper's Appendix B and our sharper bounds, as pure functions of exact numbers.

A number may be an int, a float, a Fraction, a Decimal or text such as "5%". A function returns
None where its bound certifies nothing. `arrays`, `symbolic` and `planner` need numpy or sympy,
so they are imported by name.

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
