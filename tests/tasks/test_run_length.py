from fractions import Fraction
from functools import cache
from itertools import accumulate, product
from math import perm
from random import Random

import pytest
from hypothesis import given
from scipy.stats import binomtest

from csi_theory.core.strategies import Unfiltered
from csi_theory.tasks import LongerRun, RunLength
from tests.tasks import oracles
from tests.tasks.oracles import compose, digits, for_samplers, longest_run, rngs, runs, seeded

task = RunLength()
strings = oracles.lengths.flatmap(digits)


def on_true_labels(rule, parts):
    labels = [longest_run(part) for part in parts]
    return compose(rule, [parts], [labels])[0], compose(Unfiltered(rule), [parts], [labels])[0]


@seeded
@given(strings)
def test_solve_finds_the_leftmost_longest_run(x):
    assert task.solve(x) == longest_run(x)


@seeded
@given(strings, oracles.part_counts, oracles.cuts, oracles.trained_sizes, rngs)
def test_only_a_cut_inside_a_run_is_rejected_or_spoils_the_label(x, count, cut, trained, rng):
    rule = oracles.prepared(LongerRun(count, cut), trained)
    parts = rule.split(x, rng)
    assert len(parts) == min(count, len(x))
    assert all(parts)
    assert rule.join(parts) == x
    inside = any(x[i - 1] == x[i] for i in accumulate(map(len, parts[:-1])))
    filtered, unfiltered = on_true_labels(rule, parts)
    assert filtered == (None if inside else longest_run(x))
    assert unfiltered is not None
    assert inside or unfiltered == longest_run(x)
    assert unfiltered[1] <= max(map(len, parts))


def unfiltered_error(n1, n2, q=10):
    """The merged run (suffix s, prefix p) is strictly longest, or wins a tie with a later one."""

    @cache
    def avoiding(r, k):  # strings with runs of at most k that do not start with a given symbol
        return (q - 1) * sum(avoiding(r - j, k) for j in range(1, min(k, r) + 1)) if r else 1

    @cache
    def ending(r, k):  # those of them that end with it
        terms = (avoiding(r - j, k) - ending(r - j, k) for j in range(1, min(k, r) + 1))
        return sum(terms) if r else 1

    total = 0
    for s, p in product(range(1, n1 + 1), range(1, n2 + 1)):
        m = s + p
        tie = sum(
            ((q - 2) * avoiding(g, m - 1) + ending(g, m - 1)) * avoiding(n2 - p - g - m, m)
            for g in range(n2 - p - m + 1)
        )
        total += avoiding(n1 - s, m - 1) * (avoiding(n2 - p, m - 1) + tie)
    return Fraction(total, q ** (n1 + n2 - 1))


@pytest.mark.parametrize(
    ("n1", "n2", "xi"),
    [(1, 1, 0.1), (5, 5, 0.075671), (10, 10, 0.049060), (20, 20, 0.025923), (41, 42, 0.014334)],
)
def test_sampled_rates_match_the_closed_form(n1, n2, xi):
    assert float(unfiltered_error(n1, n2)) == pytest.approx(xi, abs=5e-7)
    rule, rng, trials = LongerRun(), Random(0), 6000
    problems = [task.sample(n1 + n2, rng) for _ in range(trials)]
    splits = [rule.split(x, rng) for x in problems]
    labels = [[task.solve(part) for part in parts] for parts in splits]
    accepted = sum(label is not None for label in compose(rule, splits, labels))
    composed = compose(Unfiltered(rule), splits, labels)
    wrong = sum(label != task.solve(x) for label, x in zip(composed, problems, strict=True))
    assert binomtest(accepted, trials, 0.9).pvalue > 1e-3
    assert binomtest(wrong, trials, xi).pvalue > 1e-3


def every_string(length):
    """One for each pattern of equal symbols, with the number of strings that have it."""
    patterns = ["0"]
    for _ in range(length - 1):
        patterns = [x + str(new) for x in patterns for new in range(int(max(x)) + 2)]
    return [(x, perm(10, len(set(x)))) for x in patterns]


@pytest.mark.parametrize(
    ("length", "count"), [(2, 2), (3, 2), (4, 2), (7, 2), (8, 2), (3, 3), (7, 3), (8, 4)]
)
def test_rates_are_the_closed_form_over_all_strings(length, count):
    rule, accepted, wrong = LongerRun(count), 0, 0
    for x, weight in every_string(length):
        filtered, unfiltered = on_true_labels(rule, rule.split(x, None))
        assert filtered in (None, longest_run(x))
        accepted += Fraction(weight, 10**length) * (filtered is not None)
        wrong += Fraction(weight, 10**length) * (unfiltered != longest_run(x))
    assert accepted == Fraction(9, 10) ** (count - 1)
    assert 0 < wrong <= 1 - accepted
    if count == 2:
        assert wrong == unfiltered_error(length // 2, length - length // 2)


@pytest.mark.parametrize(
    ("parts", "filtered", "unfiltered"),
    [
        (("00111", "2220"), ("1", 3), ("1", 3)),  # a tie goes left
        (("1", "22", "33"), ("2", 2), ("2", 2)),
        (("001", "2"), ("0", 2), ("0", 2)),  # leading zeros are symbols
        (("01", "12"), None, ("0", 1)),
        (("0001", "12"), None, ("0", 3)),  # rejected, though the label would be true
        (("11", "1", "11"), None, ("1", 2)),
    ],
)
def test_edge_cases(parts, filtered, unfiltered):
    assert on_true_labels(LongerRun(), parts) == (filtered, unfiltered)


def test_the_filter_reads_the_symbols_and_not_the_predictions():
    assert LongerRun().accept(("12", "34"), [("2", 1), ("2", 1)])
    assert not LongerRun().accept(("12", "23"), [("1", 1), ("3", 1)])


def test_the_empty_string_is_refused():
    for call in (task.solve, task.read_problem, lambda x: LongerRun().split(x, Random(0))):
        with pytest.raises(ValueError, match=r"empty|expected"):
            call("")


def run_across_the_cut(x):
    cut = len(LongerRun().split(x, None)[0])
    return next(((start, end) for _, start, end in runs(x) if start < cut < end), None)


@for_samplers
def test_no_boundary_strings_have_no_run_across_the_cut(size, rng):
    x = task.slices(size)["no-boundary"](rng)
    assert len(x) == size
    assert run_across_the_cut(x) is None


def test_no_boundary_strings_are_all_that_the_filter_accepts():
    rng = Random(0)
    assert len({task.slices(2)["no-boundary"](rng) for _ in range(2000)}) == 90


@pytest.mark.parametrize("size", [4, 5, 12, 83])
def test_the_authors_critical_run_is_halved_by_the_cut_and_has_no_equal(size):
    draw, rng, middle = (
        RunLength(more_slices=True).slices(size)["two-and-two"],
        Random(0),
        size // 2,
    )
    for x in [draw(rng) for _ in range(300)]:
        assert len(x) == size and run_across_the_cut(x) == (middle - 2, middle + 2)
        assert all(longest_run(half)[1] < 4 for half in LongerRun().split(x, None))


@for_samplers
def test_critical_boundary_strings_have_their_longest_run_across_the_cut(size, rng):
    x = task.slices(size)["critical-boundary"](rng)
    assert len(x) == size
    start, end = run_across_the_cut(x)
    merged, halves = end - start, LongerRun().split(x, None)
    assert longest_run(x) == (x[start], merged)
    assert all(longest_run(half)[1] < merged for half in halves)
    for side in (x[:start], x[end:]):
        if len(side) >= merged - 1:
            assert longest_run(side)[1] == merged - 1
    filtered, unfiltered = on_true_labels(LongerRun(), halves)
    assert filtered is None
    assert unfiltered != longest_run(x)


@for_samplers
def test_excess_strings_have_a_run_so_much_longer_than_the_longer_half(size, rng):
    slices = {name: draw for name, draw in task.slices(size).items() if name.startswith("excess")}
    assert "excess-1" in slices
    for name, draw in slices.items():
        x = draw(rng)
        start, end = run_across_the_cut(x)
        assert len(x) == size
        assert end - start == longest_run(x)[1] == -(-size // 2) + int(name.split("-")[1])


@pytest.mark.parametrize("name", ["critical-boundary", "excess-0", "excess-2"])
def test_boundary_runs_take_every_symbol_and_every_place(name):
    rng = Random(0)
    drawn = [task.slices(12)[name](rng) for _ in range(500)]
    places = {run_across_the_cut(x) for x in drawn}
    assert {x[6] for x in drawn} == set("0123456789")
    assert places == {
        (start, start + length)
        for length in {end - start for start, end in places}
        for start in range(6)
        if 6 < start + length <= 12
    }


@pytest.mark.parametrize("size", [0, 1])
def test_strings_too_short_to_cut_have_no_slices(size):
    assert task.slices(size) == {}


@for_samplers
def test_more_slices_have_a_run_of_each_short_length_across_the_cut(size, rng):
    slices = RunLength(more_slices=True).slices(size)
    lengths = range(2, min(size, 8) + 1)
    further = slices.keys() - task.slices(size).keys() - {"two-and-two"}
    assert further == {f"run-{n}" for n in lengths}
    length = rng.choice(lengths)
    start, end = run_across_the_cut(x := slices[f"run-{length}"](rng))
    assert (len(x), end - start) == (size, length)
