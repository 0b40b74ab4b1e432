"""Where Appendix B stops, by enumeration, and our bounds against exact probabilities."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from csi_theory import bounds as b
from csi_theory.bounds import arrays

MILLION = b.hypotheses("1e6")


def test_a_deterministic_labeller_defeats_equation_one():
    # An input is two parts from 0 to 19, and the truth says of each whether it is odd. The class
    # holds the truth and the 20 models that are wrong on one value each.
    n = b.samples(b.noise_bound(2, 0.05), 0.05, 0.05, b.hypotheses(21))
    rng = np.random.default_rng(0)
    inputs = np.array(list(product(range(20), repeat=2)))
    hypotheses = [lambda x, wrong=wrong: (x % 2) ^ (x == wrong) for wrong in range(-1, 20)]

    def erm_error(labeller):
        x = rng.integers(20, size=(n, 2))
        y = labeller(x)
        chosen = min(hypotheses, key=lambda h: (h(x) != y).any(axis=1).sum())
        return (chosen(inputs) != inputs % 2).any(axis=1).mean()

    # Both labellers err on 0.05 of parts: one afresh each time, the other always on the value 7.
    assert erm_error(lambda x: (x % 2) ^ (rng.random(x.shape) < 0.05)) == 0
    assert erm_error(lambda x: (x % 2) ^ (x == 7)) == 0.0975 > 0.05
    assert b.samples_average(0.0975, 0.05, 0.05, b.hypotheses(21)) is None  # it claims nothing


def test_a_filter_on_predictions_concentrates_their_errors():
    pairs = list(product(range(10), repeat=2))
    dropped = [pair for pair in pairs if sum(pair) >= 10][:5]
    accepted = [(high, low) for high in pairs for low in pairs if sum(low) < 10 or low in dropped]
    noise = Fraction(
        sum(high in dropped or low in dropped for high, low in accepted), len(accepted)
    )
    acceptance = Fraction(len(accepted), 100**2)
    assert (acceptance, round(float(noise), 3)) == (Fraction(3, 5), 0.129)
    assert b.noise_bound(2, 0.05) < noise <= b.noise_bound(2, 0.05) / acceptance


def test_reused_components_are_not_fresh_draws():
    rng = np.random.default_rng(0)
    n = b.samples(0, 0.05, 0.05, b.hypotheses(2))
    pools = rng.random((1000, 10)) < 0.1  # where a rival of error 0.1 differs from the target
    firsts = np.take_along_axis(pools, rng.integers(10, size=(1000, n)), axis=1)
    assert (~firsts.any(axis=1)).mean() == pytest.approx(0.9**10, abs=0.04)  # far above delta


def test_no_error_on_accepted_inputs_allows_much_on_all():
    right, accepted = [], []
    for x, y in product(range(100), repeat=2):
        low = x % 10 + y % 10
        right.append(10 * (x // 10 + y // 10) + low % 10 == x + y)
        accepted.append(low < 10)
    assert right == accepted
    assert Fraction(right.count(False), 100**2) == b.full_error(0, 0.55) == Fraction(45, 100)


def test_an_error_of_a_quarter_can_make_the_next_label_a_fair_coin():
    wrong = [(x == 0) != (x == 1) for x in range(4)]  # the two parts err on disjoint quarters
    assert Fraction(sum(wrong), 4) == b.noise_bound(2, 0.25) == Fraction(1, 2)
    assert b.samples_by_round(b.Setting(eps=0, alpha=0.25, rounds=2))[1] is None


def test_direct_composition_pays_xi_at_every_node():
    right = 1
    for _ in range(5):
        right = 0.99 * right**2
    assert 1 - right == pytest.approx(0.268, abs=5e-4)
    assert 5 * 0.01 < 1 - right <= b.direct_bound(b.Setting(eps=0, xi=0.01, rounds=5))


def rival_does_as_well(n, p, q):
    """Exactly, for a rival that loses an example with chance p and wins one with chance q."""
    differ = np.arange(n + 1)
    return binom.pmf(differ, n, p + q) @ binom.cdf(differ // 2, differ, p / (p + q))


@pytest.mark.parametrize("noise", [0, 0.02, 0.1, 0.3])
@pytest.mark.parametrize("alpha", [0.05, 0.25, 0.7])
@pytest.mark.parametrize(("delta", "size"), [(0.05, 10**6), (0.3, 2)])
def test_our_bounds_hold_against_exact_tails(noise, alpha, delta, size):
    n = b.samples_fast(noise, alpha, delta, b.hypotheses(size))
    assert size * rival_does_as_well(n, (1 - noise) * alpha, noise * alpha) <= delta
    if n := b.samples_average(noise, alpha, delta, b.hypotheses(size)):
        assert size * rival_does_as_well(n, alpha - noise, noise) <= delta


def test_the_fast_rate_is_within_15_percent_of_any_bound_for_every_erm():
    failure = [arrays.worst_erm_failure(0.1, n, 0.05, 1e6) for n in (725, 726, 833)]
    assert failure[0] > 0.05 > failure[1] > failure[2]


def test_the_proposals_suffice_by_the_exact_binomial():
    for n, acceptance, delta in product([1, 833], [0.01, 0.55, 0.99], [1e-6, 0.5]):
        assert binom.cdf(n - 1, b.proposals(n, acceptance, delta), acceptance) <= delta


def test_a_class_of_one_has_no_lower_bound():
    assert b.samples_lower(0.1, 0.05, 0.05, 0) is None
    assert math.isnan(arrays.samples_lower(0.1, 0.05, 0.05, 0))
