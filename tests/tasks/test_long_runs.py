from itertools import product
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from csi_theory.core.composing import compose_one
from csi_theory.targets.load import load_target
from csi_theory.tasks import (
    Addition,
    LongRuns,
    MergedRun,
    Multiplication,
    Product,
    RunLength,
    Schoolbook,
    Sum,
    exact_adder,
)
from csi_theory.testing import check_rule
from tests.tasks import oracles
from tests.tasks.oracles import compose, longest_run, rngs, runs, seeded

task = LongRuns()
ends, symbols = st.text("0123456789", max_size=100), st.sampled_from("0123456789")
planted = st.builds(
    lambda a, symbol, n, b: a + symbol * n + b, ends, symbols, oracles.lengths, ends
)


def label(rule, parts, answer=longest_run):
    return compose(rule, [parts], [[answer(part) for part in parts]])[0]


def ends_with_its_only_longest_run(x):
    *others, (_, start, end) = runs(x)
    return len(x) > 1 and all(b - a < end - start for _, a, b in others)


@seeded
@given(planted | oracles.lengths.flatmap(oracles.digits), oracles.cuts, oracles.trained_sizes, rngs)
def test_accepted_labels_are_true(x, cut, trained, rng):
    rule = oracles.prepared(MergedRun(cut), trained)
    assert label(rule, rule.split(x, rng)) in (None, longest_run(x))


def test_a_run_across_the_cut_is_merged_exactly_where_it_leads_both_halves():
    rule = MergedRun()
    for x in map("".join, product("012", repeat=8)):
        left, right = x[:4], x[4:]
        leads = ends_with_its_only_longest_run(left) and ends_with_its_only_longest_run(right[::-1])
        expected = longest_run(x) if left[-1] != right[0] or leads else None
        assert label(rule, rule.split(x, Random(0))) == expected


def test_the_merged_length_comes_from_the_answers_and_not_from_the_input():
    def one_too_many(x):
        symbol, length = longest_run(x)
        return symbol, length + 1

    rule = MergedRun()
    parts = rule.split("12777777734", Random(0))
    assert label(rule, parts) == ("7", 7)
    assert label(rule, parts, one_too_many) == ("7", 9)
    assert label(rule, parts, lambda x: ("7", 3)) is None


def test_no_part_is_shortened_below_the_trained_sizes():
    rule = MergedRun().within(range(6, 11))
    assert list(map(len, rule.split("7" * 13, Random(0)))) == [6, 7]
    assert list(map(len, rule.split("7" * 14, Random(0)))) == [7, 7, 6, 6]


def test_training_strings_hold_runs_of_every_length_and_tests_stay_uniform():
    rng = Random(0)
    strings = [task.sample(30, rng) for _ in range(2000)]
    assert set(map(len, strings)) == {30}
    assert {longest_run(x)[1] for x in strings} == set(range(1, 31))
    assert task.sample_test(30, Random(1)) == RunLength().sample_test(30, Random(1))


def test_the_rule_passes_its_checks():
    check_rule(task, MergedRun(), sizes=range(2, 20), trials=200)


def training_sums(size, **data):
    task, _ = load_target("addition").pair({f"data.{key}": data[key] for key in data})
    rng = Random(0)
    assert task.sample_test(size, Random(0)) == Addition().sample_test(size, Random(0))
    sums = [task.sample(size, rng) for _ in range(2000)]
    assert {len(addend) for x in sums for addend in x} == {size}
    return sums


def test_additions_long_runs_hold_repeated_columns_and_carry_chains():
    sums = training_sums(40, long_runs=True)
    assert sum("9" * 20 in x.a and "9" * 20 in x.b for x in sums) > 10
    assert sum("9" * 20 in x.a and "0" * 20 in x.b for x in sums) > 10
    chains = [
        x
        for x in sums
        if len({*x.a[10:30]}) > 2 and int(x.a[10:30]) + int(x.b[10:30]) == 10**20 - 1
    ]
    assert len(chains) > 10


def test_additions_long_runs_spare_the_sizes_of_the_seed():
    assert training_sums(7, long_runs=True) == training_sums(7)
    assert training_sums(8, long_runs=True) != training_sums(8)


def test_shifted_sums_are_those_that_long_multiplication_asks():
    asked = []

    def adder(sums):
        asked.extend(sums)
        return exact_adder(sums)

    task, rule = Multiplication(), Schoolbook(adder)
    for x in (Product("345", "0"), Product("005", "1"), Product("500", "1"), Product("01", "10")):
        compose_one(rule, x, Random(0), task.solve)
    assert Sum("000", "000") in asked and Sum("00", "10") in asked
    assert {*asked} <= {*training_sums(2, shifted_sums=True), *training_sums(3, shifted_sums=True)}
    target = load_target("multiplication")
    settings = target.helper_settings(target.config({"data.shifted_sums": True}))
    assert settings["data.shifted_sums"] and settings["seed_sizes"].startswith("2..")


def test_the_merging_rule_by_name_trains_on_long_runs():
    task, rule = load_target("run-length:MergedRun").pair()
    assert (type(task), type(rule)) == (LongRuns, MergedRun)
