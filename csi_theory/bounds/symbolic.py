"""The statements in sympy. Lemmas B.2 and B.3 are typed in; the paper's other bounds follow.

Sample sizes are the real numbers that n must reach, before the ceiling.

>>> samples
(L + log(2/delta))/(2*alpha**2*gamma**2)
>>> samples_composed.subs({m: 2, xi: 0})
(L + log(2/delta))/(2*alpha**2*(1/2 - 2*epsilon)**2)
"""

from typing import Any

import sympy
from sympy import Rational, log, sqrt

m, T = sympy.symbols("m T", positive=True, integer=True)
n, alpha, delta, gamma, a = sympy.symbols("n alpha delta gamma a", positive=True)
eps, xi, rho, L, true_error = sympy.symbols("epsilon xi rho L R", nonnegative=True)


def _solve(left: Any, right: Any, unknown: Any) -> Any:
    (solution,) = sympy.solve(left - right, unknown, check=False, simplify=False, rational=False)
    return solution


def _entropy(p: Any) -> Any:
    return -p * log(p) - (1 - p) * log(1 - p)


# Proposition B.1, the margin, and Lemmas B.2 and B.3.
noise_bound = m * eps + xi
margin = Rational(1, 2) - noise_bound
deviation = sqrt((L + log(2 / delta)) / (2 * n))
excess_risk = 2 * gamma * true_error

# Theorem B.4: ERM's excess risk is at most two deviations.
error = _solve(excess_risk, 2 * deviation, true_error)
# Equation (1) asks B.4 for error alpha, and B.5 puts in the margin of B.1.
samples = sympy.together(_solve(error**2, alpha**2, n))
samples_composed = samples.subs(gamma, margin)
# Proposition B.6 shares delta among the rounds; after the first, the parts have error alpha.
samples_first_round = samples_composed.subs(delta, delta / T)
samples_later_round = samples_first_round.subs(eps, alpha)

# B.1 by induction: the seed's error at each leaf of the tree, and the rule's at each other node.
direct_bound = m**T * eps + xi * sympy.Piecewise((T, sympy.Eq(m, 1)), ((m**T - 1) / (m - 1), True))

# Ours.
noise_independent = 1 - (1 - eps) ** m * (1 - xi)
b = (sqrt(1 - rho) - sqrt(rho)) ** 2
samples_fast = (L + log(1 / delta)) / log(1 / (1 - alpha * b))
samples_average = (L + log(1 / delta)) / log(1 / (1 - (sqrt(alpha - rho) - sqrt(rho)) ** 2))
samples_fano = ((1 - delta) * L - _entropy(delta)) / (
    _entropy(rho + (1 - sqrt(1 - 4 * alpha)) / 2 * (1 - 2 * rho)) - _entropy(rho)
)
samples_le_cam = log(4 * delta) / (2 * log(1 - alpha * b))
full_error = a * true_error + 1 - a
proposals = (n + log(1 / delta) + sqrt(log(1 / delta) ** 2 + 2 * n * log(1 / delta))) / a

__all__ = [name for name, value in globals().items() if isinstance(value, sympy.Expr)]
