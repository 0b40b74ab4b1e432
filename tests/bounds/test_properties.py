"""The exact, array and symbolic forms against each other, and each bound against its inverse."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory import bounds as b
from csi_theory.bounds import arrays
from csi_theory.bounds import symbolic as s
from csi_theory.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def thousandths(low, high):
    return st.integers(low, high).map(lambda i: Fraction(i, 1000))


noises, alphas, deltas = thousandths(0, 499), thousandths(1, 999), thousandths(1, 999)
sizes, counts, parts = st.integers(0, 1000), st.integers(1, 10**9), st.integers(1, 6)
PAIRS = [
    (b.samples, b.error),
    (b.samples_fast, b.error_fast),
    (b.samples_average, b.error_average),
]


def value(formula, **values):
    filled = formula.xreplace({getattr(s, name): sympy.Rational(x) for name, x in values.items()})
    return float(filled.evalf(30))


def is_ceiling(n, x):
    return x - 1e-9 * x <= n < x + 1 + 1e-9 * x


@pytest.mark.parametrize(("samples", "error"), PAIRS)
@seeded
@given(noises, alphas, deltas, sizes | st.just(10**40))
def test_a_sample_size_holds_at_n_and_fails_at_one_fewer(samples, error, noise, alpha, delta, size):
    noise = noise * alpha if samples is b.samples_average else noise
    n = samples(noise, alpha, delta, size)
    assert error(noise, n, delta, size) <= alpha
    assert n == 1 or error(noise, n - 1, delta, size) > alpha


@pytest.mark.parametrize(
    ("samples", "largest"), [(b.samples, b.largest_noise), (b.samples_fast, b.largest_noise_fast)]
)
@seeded
@given(counts, alphas, deltas, sizes)
def test_the_largest_noise_needs_exactly_n(samples, largest, n, alpha, delta, size):
    noise = largest(n, alpha, delta, size)
    if noise is None:
        assert samples(0, alpha, delta, size) > n
    else:
        assert samples(noise, alpha, delta, size) == n
        assert samples(Fraction(noise) + Fraction(1, 10**25), alpha, delta, size) == n + 1


@seeded
@given(parts, thousandths(1, 400), thousandths(0, 400), st.booleans())
def test_the_largest_m_and_eps_are_the_last_with_a_margin(m, eps, xi, independent):
    noise = b.noise_independent if independent else b.noise_bound
    most = b.largest_m(eps, xi, independent=independent)
    assert most == 0 or b.margin(noise(most, eps, xi)) > 0
    assert b.margin(noise(most + 1, eps, xi)) <= 0
    assert b.margin(b.noise_bound(m, b.eps_limit(m, xi), xi)) == 0


@seeded
@given(noises, alphas, deltas, sizes, counts)
def test_three_forms_of_one_round_agree(noise, alpha, delta, size, n):
    at = {"rho": noise, "gamma": b.margin(noise), "alpha": alpha, "delta": delta, "L": size, "n": n}
    for name in ("samples", "samples_fast", "samples_average"):
        exact = getattr(b, name)(noise, alpha, delta, size)
        array = getattr(arrays, name)(noise, float(alpha), delta, size)
        if exact is None:
            assert np.isnan(array)
        else:
            assert is_ceiling(exact, array) and is_ceiling(exact, value(getattr(s, name), **at))
    for name in ("error", "error_fast", "error_average"):
        exact = float(getattr(b, name)(noise, n, delta, size))
        assert getattr(arrays, name)(float(noise), n, delta, size) == pytest.approx(exact)
    assert value(s.error, **at) == pytest.approx(float(b.error(noise, n, delta, size)))
    assert value(s.deviation, **at) == pytest.approx(float(b.deviation(n, delta, size)))
    assert value(s.excess_risk, **at, true_error=alpha) == float(b.excess_risk(noise, alpha))
    assert is_ceiling(b.proposals(n, alpha, delta), value(s.proposals, **at, a=alpha))
    assert value(s.full_error, true_error=noise, a=alpha) == float(b.full_error(noise, alpha))


@seeded
@given(thousandths(1, 499), thousandths(1, 249), thousandths(1, 249), st.integers(1, 1000))
def test_the_lower_bound_agrees_in_three_forms_and_lies_below_the_upper(noise, alpha, delta, size):
    asked = (noise, alpha, delta, size)
    at = {"rho": noise, "alpha": alpha, "delta": delta, "L": size}
    lower = b.samples_lower(*asked)
    assert is_ceiling(lower, max(value(s.samples_fano, **at), value(s.samples_le_cam, **at)))
    assert is_ceiling(lower, arrays.samples_lower(*asked) * (1 - 1e-10))
    assert lower <= b.samples_fast(*asked) <= math.ceil(b.samples(*asked) * alpha)


@seeded
@given(parts, thousandths(0, 60), thousandths(0, 100), thousandths(1, 60), st.integers(2, 30))
def test_three_forms_of_many_rounds_agree(m, eps, xi, alpha, rounds):
    setting = b.Setting(m=m, eps=eps, xi=xi, alpha=alpha, delta=0.1, log_h=7, rounds=rounds)
    at = {"m": m, "eps": eps, "xi": xi, "alpha": alpha, "delta": "1/10", "L": 7, "T": rounds}
    first, *later = b.samples_by_round(setting)
    assert is_ceiling(first, value(s.samples_first_round, **at))
    assert all(is_ceiling(n, value(s.samples_later_round, **at)) for n in set(later))
    assert is_ceiling(b.samples(m * eps + xi, alpha, 0.1, 7), value(s.samples_composed, **at))
    direct = float(b.direct_bound(setting))
    assert value(s.direct_bound, **at) == pytest.approx(direct)
    assert arrays.direct_bound(m, eps, xi, rounds) == pytest.approx(direct)
    assert value(s.noise_independent, **at) == pytest.approx(float(b.noise_independent(m, eps, xi)))


@pytest.mark.parametrize("samples", [b.samples, b.samples_fast, b.samples_average])
@seeded
@given(noises, thousandths(1, 998), thousandths(1, 998), sizes)
def test_an_easier_problem_never_needs_more(samples, noise, alpha, delta, size):
    step, noise = Fraction(1, 1000), noise * alpha
    n = samples(noise, alpha, delta, size)
    assert samples(noise / 2, alpha, delta, size) <= n <= samples(noise, alpha, delta, size + 1)
    assert samples(noise, alpha + step, delta, size) <= n
    assert samples(noise, alpha, delta + step, size) <= n


@seeded
@given(st.lists(st.tuples(parts, thousandths(0, 5)), min_size=1, max_size=5), thousandths(0, 60))
def test_direct_composition_and_the_crossover_follow_the_recurrence(each, eps):
    m, xi = map(list, zip(*each, strict=True))
    setting = b.Setting(m=m, xi=xi, eps=eps, rounds=len(m))
    bounds = [eps]
    for parts_t, xi_t in each + each[-1:] * 60:
        bounds.append(parts_t * bounds[-1] + xi_t)
    assert [b.direct_bound(setting, t + 1) for t in range(len(m))] == bounds[1 : len(m) + 1]
    beaten = [t for t in range(1, len(bounds)) if bounds[t] > setting.alpha]
    assert b.crossover_round(setting) == min(beaten, default=None)


@pytest.mark.parametrize(("samples", "error"), PAIRS[:2])
def test_the_errors_of_many_rounds_invert_their_samples(samples, error):
    setting = b.Setting()
    n = b.samples_by_round(setting, samples)[0]
    assert max(b.errors_by_round(setting, n, error)) <= setting.alpha
    assert b.errors_by_round(setting, n - 1, error)[0] > setting.alpha
    assert b.errors_by_round(setting, 20, error)[1:] == [None] * 7


def test_the_accepted_target_inverts_the_full_error():
    assert b.full_error(b.accepted_target(0.1, 0.95), 0.95) == Fraction(1, 10)
    assert b.accepted_target(0.1, 0.9) is None


def test_arrays_broadcast():
    n = arrays.samples([[0.1], [0.5]], [0.05, 0.01], 0.05, math.log(1e6))
    np.testing.assert_array_equal(np.ceil(n), [[21881, 547013], [np.nan, np.nan]])


@pytest.mark.parametrize(
    "eps", [float("nan"), -1, 10**5000, None], ids=["nan", "-1", "huge", "None"]
)
def test_the_library_refuses_what_the_command_refuses(eps):
    with pytest.raises(InputError, match="eps"):
        b.noise_bound(2, eps)
