from fractions import Fraction
from functools import cache
from itertools import product
from math import prod
from operator import add
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from csi_theory.core.composing import compose_one
from csi_theory.core.strategies import Unfiltered
from csi_theory.errors import InputError
from csi_theory.tasks import Addition, Blocks, Carry, Sum
from tests.tasks import oracles
from tests.tasks.oracles import add_columns, carries, compose, digits, for_samplers, rngs, seeded

task = Addition()
problems = oracles.lengths.flatmap(lambda n: st.builds(Sum, digits(n), digits(n)))


@cache
def column_sum(x):
    return int(add_columns(*x))


def on_true_labels(rule, parts):
    labels = [int(add_columns(*part)) for part in parts]
    return compose(rule, [parts], [labels])[0], compose(Unfiltered(rule), [parts], [labels])[0]


def assert_sound(rule, x, rng):
    parts = rule.split(x, rng)
    assert rule.join(parts) == x
    assert all(len(part.a) == len(part.b) > 0 for part in parts)
    filtered, unfiltered = on_true_labels(rule, parts)
    truth, carry = int(add_columns(*x)), any(carries(*part) for part in parts[1:])
    assert filtered == (None if carry else truth)
    assert unfiltered is not None
    assert (unfiltered != truth) == carry
    return parts


@seeded
@given(problems)
def test_solve_agrees_with_column_addition(x):
    assert str(task.solve(x)) == add_columns(*x)


@seeded
@given(problems, oracles.part_counts, oracles.cuts, oracles.trained_sizes, rngs)
def test_only_a_carry_is_rejected_and_only_a_carry_spoils_the_sum(x, count, cut, trained, rng):
    parts = assert_sound(oracles.prepared(Blocks(count, cut), trained), x, rng)
    assert len(parts) == min(count, len(x.a))


@seeded
@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.data())
def test_blocks_of_any_widths(widths, data):
    x = data.draw(st.builds(Sum, digits(sum(widths)), digits(sum(widths))))
    parts = assert_sound(Blocks(widths=widths), x, Random(0))
    assert [len(part.a) for part in parts] == widths


def no_carry(widths):
    return prod((1 + Fraction(1, 10**d)) / 2 for d in widths[1:])


@pytest.mark.parametrize(
    ("widths", "acceptance"), [((1, 1), "0.55"), ((1, 2), "0.505"), ((1, 1, 1), "0.3025")]
)
def test_rates_are_the_closed_form_over_all_lower_blocks(widths, acceptance):
    rule, lower = Blocks(widths=widths), sum(widths[1:])
    tails = [str(n).zfill(lower) for n in range(10**lower)]
    everything = [Sum(h + a, h + b) for h in "09" for a, b in product(tails, tails)]
    splits = [rule.split(x, None) for x in everything]
    labels = [list(map(column_sum, parts)) for parts in splits]
    filtered, unfiltered = (compose(r, splits, labels) for r in (rule, Unfiltered(rule)))
    results = list(zip(filtered, unfiltered, strict=True))
    truths = [int(x.a) + int(x.b) for x in everything]
    accepted = [(r[0], t) for r, t in zip(results, truths, strict=True) if r[0] is not None]
    wrong = sum(r[1] != t for r, t in zip(results, truths, strict=True))
    assert Fraction(len(accepted), len(everything)) == no_carry(widths) == Fraction(acceptance)
    assert all(label == truth for label, truth in accepted)
    assert Fraction(wrong, len(everything)) == 1 - no_carry(widths)


@pytest.mark.parametrize("widths", [(1, 1), (3, 1, 2), (11, 12), (2, 2, 2, 2), (100, 150, 50)])
def test_sampled_rates_match_the_closed_form(widths):
    rule, rng, trials = Blocks(widths=widths), Random(0), 3000
    splits = [rule.split(task.sample(sum(widths), rng), rng) for _ in range(trials)]
    labels = [[task.solve(part) for part in parts] for parts in splits]
    accepted = sum(label is not None for label in compose(rule, splits, labels))
    assert binomtest(accepted, trials, float(no_carry(widths))).pvalue > 1e-3


@pytest.mark.parametrize("width", [1, 2])
def test_acceptance_of_joined_blocks_that_have_no_leading_zero(width):
    numbers = range(10 ** (width - 1), 10**width)
    blocks = [Sum.of(a, b) for a, b in product(numbers, numbers)]
    accepted = sum(Blocks().accept([Sum("1", "1"), x], [2, task.solve(x)]) for x in blocks)
    assert Fraction(accepted, len(blocks)) == Fraction(32, 81) + Fraction(40, 81 * 10**width)


@pytest.mark.parametrize(
    ("a", "b", "widths", "filtered", "unfiltered"),
    [
        ("1133", "2244", (2, 2), 3377, 3377),
        ("102", "103", (1, 2), 205, 205),  # a lower sum is padded to its block's width
        ("91", "91", (1, 1), 182, 182),  # the leading block may overflow
        ("150", "149", (1, 2), 299, 299),
        ("150", "150", (1, 2), None, 200),
        ("05", "05", (1, 1), None, 0),  # the carry is dropped, never kept in the string
        ("0000", "0000", (2, 2), 0, 0),
        ("999", "999", (3,), 1998, 1998),  # one block is the identity
    ],
)
def test_edge_cases(a, b, widths, filtered, unfiltered):
    rule = Blocks(widths=widths)
    assert on_true_labels(rule, rule.split(Sum(a, b), Random(0))) == (filtered, unfiltered)


def test_the_filter_reads_predicted_sums():
    assert compose(Blocks(), [(Sum("1", "1"), Sum("9", "9"))], [[2, 8]]) == [28]
    assert compose(Blocks(), [(Sum("1", "1"), Sum("1", "1"))], [[2, 10]]) == [None]


@pytest.mark.parametrize("bad", [-1, None, "3", 3.0])
@pytest.mark.parametrize("rule", [Blocks(), Unfiltered(Blocks())])
def test_unreadable_and_negative_predictions_are_rejected(rule, bad):
    parts = (Sum("1", "1"), Sum("1", "2"))
    assert compose(rule, [parts, parts], [[2, bad], [bad, 3]]) == [None, None]


@pytest.mark.parametrize("widths", [(), (0, 2), (3, -1)])
def test_a_block_needs_a_width(widths):
    with pytest.raises(InputError, match="at least 1"):
        Blocks(widths=widths)


def test_widths_must_cover_the_problem():
    with pytest.raises(InputError, match="do not add up to 3"):
        Blocks(widths=(1, 1)).split(Sum("123", "456"), Random(0))


def test_only_training_addends_may_begin_with_zero():
    rng = Random(0)
    for side in (0, 1):
        assert {task.sample(5, rng)[side][0] for _ in range(300)} == set("0123456789")
        assert {task.sample_test(5, rng)[side][0] for _ in range(300)} == set("123456789")
        assert {task.sample_test(1, rng)[side] for _ in range(300)} == set("0123456789")


@pytest.mark.parametrize("name", ["carry", "no-carry"])
@for_samplers
def test_slices_are_defined_by_the_carry_across_the_rules_own_cut(size, name, rng):
    x = task.slices(size)[name](rng)
    assert len(x.a) == len(x.b) == size
    assert "0" not in x.a[0] + x.b[0]
    assert carries(*Blocks().split(x, rng)[1]) == (name == "carry")


def test_the_slices_cover_every_pair_of_lower_digits_between_them():
    rng = Random(0)
    drawn = [draw(rng) for draw in task.slices(2).values() for _ in range(1000)]
    assert len({(x.a[1], x.b[1]) for x in drawn}) == 100
    assert task.slices(1) == {}


def test_more_slices_are_there_only_if_asked_for():
    more = Addition(more_slices=True).slices(5)
    assert more.keys() - task.slices(5).keys() == {"repeated-digits", "carry-chain"}


@for_samplers
def test_repeated_digits_differ_only_in_the_last_two(size, rng):
    for addend in Addition(more_slices=True).slices(size)["repeated-digits"](rng):
        assert len(addend) == size
        assert len(set(addend[:-2])) <= 1
        assert "0" not in addend[:-2]


@for_samplers
def test_a_carry_chain_passes_through_half_of_the_columns(size, rng):
    x = Addition(more_slices=True).slices(size)["carry-chain"](rng)
    columns = "".join("-9+"[(t > 8) + (t > 9)] for t in map(add, map(int, x.a), map(int, x.b)))
    assert len(x.a) == len(x.b) == size
    assert "9" * (size // 2) + "+" in columns


@seeded
@given(problems, oracles.part_counts, oracles.cuts, oracles.trained_sizes, rngs)
def test_carry_gives_every_sum_and_asks_once_more_for_each_carry(x, count, cut, trained, rng):
    steps = oracles.prepared(Carry(count, cut), trained).compose(x, rng)
    blocks = asked = next(steps)
    further = []
    with pytest.raises(StopIteration) as stop:
        while True:
            further += (asked := steps.send([int(add_columns(*part)) for part in asked]))
    assert str(stop.value.value) == add_columns(*x)
    assert Blocks().join(blocks) == x
    tails = [Blocks().join(blocks[i:]) for i in range(1, len(blocks))]
    assert len(further) == sum(carries(*tail) for tail in tails)
    assert all(int(part.b) == 1 and len(part.a) == len(part.b) for part in further)


def carry(x, *answers):
    replies = iter(answers)
    return compose_one(Carry(), x, Random(0), lambda part: next(replies)).label


def test_carry_takes_every_digit_from_the_model():
    assert carry(Sum("19", "19"), 2, 18, 3) == 38
    assert carry(Sum("19", "19"), 2, 14, 7) == 74
    assert carry(Sum("19", "19"), 2, 8) == 28


@pytest.mark.parametrize(
    "answers", [(2, 28), (25, 8), (19, 18, 10), (2, -1), ("2", 8), (2, 18, 3.0), (2, 18, None)]
)
def test_carry_rejects_what_no_true_sums_give(answers):
    assert carry(Sum("19", "19"), *answers) is None
