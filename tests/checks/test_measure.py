from fractions import Fraction

import pytest
from scipy.stats import binomtest

from csi_theory.bounds.estimate import estimate_rule
from csi_theory.checks.examine import add_rates, examine
from csi_theory.checks.measure import Rate, measure
from csi_theory.checks.scope import Scope
from csi_theory.core.strategies import Unfiltered
from csi_theory.tasks import Addition, Blocks, Carry, LongerRun, RunLength
from tests.checks import rules
from tests.checks.rules import Parity, Reverse


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (0, 500), (3, 10), (566, 1000), (70, 70)])
def test_intervals_are_the_exact_binomial_ones(hits, total):
    assert Rate(hits, total).interval == pytest.approx(binomtest(hits, total).proportion_ci())


@pytest.mark.parametrize(
    ("task", "rule", "size", "acceptance", "xi"),
    [
        (Addition(), Blocks(), 2, 0.55, 0.45),
        (Addition(), Blocks(3), 3, 0.3025, 0.6975),
        (RunLength(), LongerRun(), 10, 0.9, 0.075671),
    ],
)
def test_measured_rates_match_the_closed_forms(task, rule, size, acceptance, xi):
    scope = Scope.of(task, [size], trials=4000)
    [filtered], [unfiltered] = measure(task, rule, scope), measure(task, Unfiltered(rule), scope)
    assert filtered.xi == (0, filtered.accepted)
    assert binomtest(*filtered.acceptance, acceptance).pvalue > 1e-3
    assert unfiltered.acceptance == (4000, 4000)
    assert binomtest(*unfiltered.xi, xi).pvalue > 1e-3


def report(task, rule, sizes=(2, 4, 16)):
    found = examine(task, rule, Scope.of(task, sizes, trials=300), "exact", replay=str)
    add_rates(found, task, rule)
    return found


def test_a_label_that_never_passes_the_filter_draws_a_warning():
    class EvenOnly(rules.Xor):
        def accept(self, parts, labels):
            return labels[0] == labels[1]

    found = report(Parity(), EvenOnly())
    assert found.holds
    assert len(found.warnings) == 3
    assert all("never let through the labels '1'," in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("task", "rule"), [(Reverse(), rules.NothingAtTwo()), (Addition(), Blocks(3))]
)
def test_rare_labels_and_a_barren_smallest_size_draw_no_warning(task, rule):
    found = report(task, rule)
    assert found.holds
    assert found.warnings == []


def test_a_filter_that_dries_up_draws_a_warning():
    class ShortOnly(rules.Halves):
        def accept(self, parts, labels):
            return len(parts[0]) < 5

    [warning] = report(Reverse(), ShortOnly()).warnings
    assert warning.startswith("nothing was accepted at size 16")


def test_a_sampler_that_misses_the_size_draws_a_warning():
    class Doubled(Reverse):
        def sample(self, size, rng):
            return super().sample(2 * size, rng)

    assert "Task.size is another" in report(Doubled(), rules.Halves(), [4]).warnings[0]


def test_a_combine_that_needs_its_filter_still_holds():
    class Guarded(rules.NothingAtTwo):
        def combine(self, parts, labels):
            assert self.accept(parts, labels)
            return super().combine(parts, labels)

    found = report(Reverse(), Guarded())
    assert found.holds
    assert list(found.rates) == ["filtered"]
    assert "unfiltered rule cannot be measured" in found.warnings[0]


def test_agreement_is_measured_where_there_are_several_cuts():
    found = report(RunLength(), LongerRun(cut="random"), [16])
    [agreement], [unfiltered] = found.rates["agreement"], found.rates["unfiltered"]
    assert 200 < agreement.accepted < 300
    assert agreement.wrong < unfiltered.wrong
    assert "agreement" not in report(RunLength(), LongerRun(), [16]).rates


def test_the_estimate_lies_on_the_cautious_side_of_the_truth():
    found, method = estimate_rule("addition")
    assert (method["name"], found["m"], method["sizes"]) == ("Blocks", 2, "2, 4, 8, 16, 32, 64")
    assert 0 < found["xi"] < Fraction(1, 100)
    assert Fraction(42, 100) < found["acceptance"] < Fraction(1, 2)


def test_the_estimate_takes_the_worst_size():
    assert estimate_rule(Reverse(), rules.WrongWhenLong())[0]["xi"] == 1


def test_the_estimate_leaves_out_sizes_too_small_for_the_filter():
    found, method = estimate_rule(Reverse(), rules.NothingAtTwo())
    assert method["sizes"] == "4, 8, 16, 32, 64"
    assert Fraction(38, 100) < found["acceptance"] < Fraction(45, 100)


def test_a_rule_that_asks_in_turn_is_measured_with_its_own_filter():
    found = report(Addition(), Carry(cut="random"), [8])
    assert list(found.rates) == ["filtered", "agreement"]
    assert all((row.accepted, row.wrong) == (300, 0) for [row] in found.rates.values())
    assert found.rates["filtered"][0].most_parts == 3
    assert "no separate filter to drop" in found.notes[0]


def test_unknown_labels_are_neither_right_nor_wrong():
    found = report(rules.KnownWhenShort(), rules.Halves(), [4, 8, 16])
    rates = [(row.acceptance, row.xi) for row in found.rates["filtered"]]
    assert rates == [((300, 300), (0, 300)), ((300, 300), (0, 0)), ((0, 0), (0, 0))]
    assert (found.holds, found.warnings) == (True, [])
    estimate, method = estimate_rule(rules.KnownWhenShort(), rules.InTurn())
    assert (method["sizes"], estimate["m"]) == ("2, 4", 2)
    assert estimate["xi"] < Fraction(1, 100)
