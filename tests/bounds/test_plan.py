import json
import math
from fractions import Fraction

import pytest

from csi_theory import bounds as b
from csi_theory.bounds import planner

MILLION = b.hypotheses("1e6")


@pytest.mark.parametrize(
    ("size", "paper", "fast", "planned"),
    [(16, 94456, 3604, 3220), (256, 195840, 7488, 6612), (1024, 247590, 9470, 8345)],
)
def test_the_default_plans(csi, size, paper, fast, planned):
    data = json.loads(csi("plan", "--size", size, "--m", 2, "--json").out)
    assert data["total_samples"] == planned
    assert (data["baseline"]["paper"], data["baseline"]["fast"]) == (paper, fast)
    assert 0 <= data["gap"] < 0.001
    words = csi("plan", "--size", size, "--all").out
    assert f"{planned:,}" in words and f"{paper:,}" in words and "EVERY input" in words
    assert max(map(len, words.splitlines())) <= 80


def test_a_bare_plan_has_a_default_size_and_fits_one_screen(csi):
    words = csi("plan").out
    assert words.startswith("The cheapest plan needs 6,612 ") and "Default: --size 256" in words
    assert len(words.splitlines()) <= 24


def test_planning_with_equation_one():
    assert planner.plan(256, bound="paper").total_samples == 101_298


@pytest.mark.parametrize(
    ("size", "asked"),
    [
        (2, {}),
        (1000, {"eps": "0"}),
        (77, {"eps": "0.001", "xi": "0.49"}),
        (100, {"alpha": "1e-30", "delta": "1e-400"}),
        (100, {"alpha": "0.9", "delta": "0.999", "eps": "0.2499"}),
        (50, {"alpha": "0." + "9" * 40, "eps": "0"}),
        (1000, {"m": 3}),
        (10**6, {"m": 200, "eps": "0.001"}),
        (1000, {"max_rounds": 3}),
    ],
)
def test_a_plan_is_a_valid_certificate(size, asked):
    best = planner.plan(size, **asked)
    eps, xi, alpha, delta = (
        Fraction(asked.get(name, default))
        for name, default in [("eps", "0.05"), ("xi", 0), ("alpha", "0.05"), ("delta", "0.05")]
    )
    parts = [step.m for step in best.rounds]
    assert math.prod(parts[:-1]) < size <= math.prod(parts)
    assert set(parts) == {asked["m"]} if "m" in asked else min(parts) >= 2
    assert len(parts) <= asked.get("max_rounds", size)
    assert sum(step.delta for step in best.rounds) <= delta and best.rounds[-1].alpha == alpha
    for step in best.rounds:
        assert b.error_fast(step.m * eps + xi, step.samples, step.delta, MILLION) <= step.alpha
        eps = step.alpha
    assert best.lower_bound <= best.total_samples <= 1.01 * best.lower_bound + len(parts)


@pytest.mark.parametrize("max_rounds", [2, 3, 4])
def test_the_search_matches_brute_force_on_a_coarse_grid(monkeypatch, max_rounds):
    errors = [Fraction(x) for x in ("0.02", "0.04", "0.08", "0.12", "0.05")]
    monkeypatch.setattr(planner, "grid", lambda *_: errors)

    def schedules(k, error, left):
        if k == 1 and error == errors[-1]:
            yield []
        for m in range(2, k + 1 if left else 0):
            rho = m * error
            for alpha in errors if rho < 0.5 else []:
                w = -1 / math.log(1 - alpha * (math.sqrt(1 - rho) - math.sqrt(rho)) ** 2)
                yield from ([w, *rest] for rest in schedules(math.ceil(k / m), alpha, left - 1))

    cheapest = min(
        sum(w * math.log(1e6 * sum(weights) / (0.05 * w)) for w in weights)
        for weights in schedules(24, Fraction("0.05"), max_rounds)
    )
    best = planner.plan(24, max_rounds=max_rounds)
    assert best.lower_bound <= cheapest <= best.total_samples < cheapest + len(best.rounds)


@pytest.mark.parametrize(
    ("flags", "mend"),
    [("--eps 0.25", "eps must be below 0.25"), ("--rounds 1", "infeasible with --rounds 1")],
)
def test_no_plan_is_an_answer(csi, flags, mend):
    result = csi("plan", "--size", 256, *flags.split())
    assert result.status == 0 and mend in " ".join(result.out.split())
    data = json.loads(csi("plan", "--size", 256, *flags.split(), "--json").out)
    assert (data["total_samples"], data["rounds"]) == (None, [])


def test_a_budget_and_a_fixed_m(csi):
    assert "plan fits in 1,401" in " ".join(csi("plan", "--size", 256, "--n", 1401).out.split())
    assert not json.loads(csi("plan", "--size", 256, "--n", 1400, "--json").out)["fits_n"]
    data = json.loads(csi("plan", "--size", "2^8", "--fixed-m", "--json").out)
    assert [step["m"] for step in data["rounds"]] == [2] * 8
    assert 6612 < data["total_samples"] < 7488


@pytest.mark.parametrize(
    "flags", ["--size 1", "--size 2.5", "--size 1e9", "--size 9 --m 1", "--size 9 --m 2,3"]
)
def test_invalid_plans_name_the_option(csi, flags):
    result = csi("plan", *flags.split())
    assert (result.status, result.out) == (2, "") and flags.split()[-2] in result.err
