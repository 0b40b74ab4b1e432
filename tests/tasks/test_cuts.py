from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csi_theory.errors import InputError
from csi_theory.tasks.cuts import Cutting
from tests.tasks import oracles
from tests.tasks.oracles import rngs, seeded


@seeded
@given(oracles.lengths, oracles.part_counts, oracles.cuts, oracles.trained_sizes, rngs)
def test_widths_are_positive_and_add_up(length, count, cut, trained, rng):
    widths = oracles.prepared(Cutting(count, cut), trained).widths(length, rng)
    assert len(widths) == min(count, length)
    assert min(widths) >= 1
    assert sum(widths) == length


@seeded
@given(oracles.lengths, oracles.part_counts)
def test_the_middle_cut_is_even_with_the_shorter_parts_first(length, count):
    widths = Cutting(count).widths(length, Random(0))
    assert widths == sorted(widths)
    assert widths[-1] - widths[0] <= 1


@seeded
@given(st.integers(1, 20), st.integers(0, 100), st.integers(2, 8), oracles.cuts, rngs)
def test_parts_stay_within_the_trained_sizes_where_they_can(least, more, count, cut, rng):
    trained = range(least, least + more + 1)
    length = rng.randint(count * trained[0], count * trained[-1])
    assert set(Cutting(count, cut).within(trained).widths(length, rng)) <= set(trained)


@pytest.mark.parametrize(
    ("cut", "trained", "length", "expected"),
    [
        ("random", None, 5, {(1, 4), (2, 3), (3, 2), (4, 1)}),
        ("random", range(6, 11), 14, {(6, 8), (7, 7), (8, 6)}),
        ("random", range(6, 11), 11, {(5, 6), (6, 5)}),
        ("random", range(3, 8), 20, {(10, 10)}),
        ("unbalanced", None, 5, {(1, 4), (4, 1)}),
        ("unbalanced", range(3, 8), 12, {(5, 7), (7, 5)}),
        ("unbalanced", range(3, 8), 8, {(3, 5), (5, 3)}),
    ],
)
def test_every_allowed_cut_is_drawn_and_no_other(cut, trained, length, expected):
    rule, rng = oracles.prepared(Cutting(2, cut), trained), Random(0)
    assert {tuple(rule.widths(length, rng)) for _ in range(200)} == expected


def test_within_leaves_the_rule_as_it_was():
    rule = Cutting()
    assert rule.within(range(3, 8)).trained == range(3, 8)
    assert rule.trained is None


@pytest.mark.parametrize(("parts", "cut", "cause"), [(0, "middle", "parts"), (2, "mid", "'mid'")])
def test_bad_options_are_refused(parts, cut, cause):
    with pytest.raises(InputError, match=cause):
        Cutting(parts, cut)
