"""The closed forms against enumeration, and the simulation against the closed forms."""

import math
from itertools import product
from random import Random

import numpy as np
import pytest

from simulations.bitsum import AddSums, BitSum
from simulations.closed_forms import direct_accuracy, offset_chances, predicted_accuracies
from simulations.experiment import one_repeat, run_experiment
from simulations.ridge import NoisySeed, RidgeLearner, as_bits
from simulations.settings import RidgeSettings


def curve(eps=0.2, examples=500, **settings):
    one = RidgeSettings((examples,), eps, (eps,), examples, **{"repeats": 20} | settings)
    return [row for row in run_experiment(one) if row["panel"] == "a"]


@pytest.mark.parametrize("size", [1, 2, 5, 6])
def test_direct_composition_equals_enumeration(size):
    signs = list(product((1, -1), repeat=size))
    right = sum(
        math.prod(0.8 if a == b else 0.2 for a, b in zip(x, seen, strict=True))
        for x, seen in product(signs, signs)
        if (sum(x) >= 0) == (sum(seen) >= 0)
    )
    assert direct_accuracy(size, 0.2) == pytest.approx(right / 2**size)


def test_direct_composition_tends_to_the_arccosine_law():
    assert direct_accuracy(1001, 0.2) == pytest.approx(1 - math.acos(0.6) / math.pi, abs=2e-4)


def test_composing_the_seed_without_retraining_scores_the_exact_figure():
    task, rule, rng = BitSum(), AddSums(), Random(0)
    strings = [task.sample(51, rng) for _ in range(20_000)]
    splits = [rule.split(x, rng) for x in strings]
    seed = NoisySeed(0.2, np.random.default_rng(0))
    labels = zip(*(seed.predict(parts) for parts in zip(*splits, strict=True)), strict=True)
    sums = rule.combine_all(splits, list(labels))
    right = np.mean([task.correct(y, task.solve(x)) for x, y in zip(strings, sums, strict=True)])
    assert right == pytest.approx(direct_accuracy(51, 0.2), abs=0.01)


@pytest.mark.parametrize("parts", [2, 3])
@pytest.mark.parametrize("cut", ["random", "fixed"])
def test_offset_chances_are_those_of_the_rule(parts, cut):
    rule, rng, seen = AddSums(parts, cut).within(range(5, 6)), Random(0), np.zeros((8, 5))
    for _ in range(5000):
        pieces = rule.split("abcdefgh", rng)
        assert rule.join(pieces) == "abcdefgh" and len(pieces) == parts and all(pieces)
        seen[range(8), [j for piece in pieces for j in range(len(piece))]] += 1
    assert offset_chances(rule, 5, 8) == pytest.approx(seen / 5000, abs=0.025)


@pytest.mark.parametrize(
    "settings",
    [{"repeats": 10}, {"eps": 0.1, "examples": 250, "rounds": 3}, {"parts": 3, "rounds": 2}],
)
def test_every_round_is_near_its_prediction(settings):
    rows = curve(**settings)
    for row in rows:
        assert row["mean"] == pytest.approx(row["predicted"], abs=0.015)
    assert rows[-1]["low"] > rows[1]["high"] > rows[1]["low"] > rows[1]["direct"]


def test_a_fixed_cut_gains_nothing_after_round_one():
    rows = curve(examples=250, cut="fixed", rounds=4)
    for row in rows[1:]:
        assert row["mean"] == pytest.approx(rows[1]["mean"], abs=0.01)
        assert row["mean"] == pytest.approx(row["predicted"], abs=0.015)


@pytest.mark.parametrize("eps", [0.1, 0.3])
def test_retraining_breaks_even_at_twice_the_size(eps):
    fewer, even, more = (curve(eps, n, rounds=1, repeats=100)[1] for n in (85, 2 * 51 + 1, 125))
    assert even["low"] < even["direct"] < even["high"]
    assert fewer["high"] < fewer["direct"] < more["low"]


def test_no_prediction_without_more_examples_than_weights():
    predicted = list(predicted_accuracies([49, 51, 53], 0.2, 53, AddSums()))
    assert predicted[0] > 0.5 and predicted[1] is None


def test_true_sums_do_not_reach_the_learner(monkeypatch):
    settings = RidgeSettings(rounds=2)
    honest = one_repeat(settings, 0.2, 120, repeat=0)
    monkeypatch.setattr(BitSum, "solve", lambda self, x: -1e9)
    assert one_repeat(settings, 0.2, 120, repeat=0) == honest
    assert one_repeat(settings, 0.2, 120, repeat=1) != honest


def test_ridge_fits_the_newest_round_and_declines_longer_strings():
    learner = RidgeLearner(1e-6)
    list(learner.fit([[("+", 99.0)], [("++", 3.0), ("+-", -1.0)]]))
    assert learner.predict(["-", "-+", "+++"]) == [pytest.approx(-1), pytest.approx(1), None]
    assert as_bits(["+-", "-"]).tolist() == [[1, -1], [-1, 0]]
