import copy
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory.core.sizes import covered
from csi_theory.tasks import Multiplication, Product, Schoolbook, Sum, Trace, exact_adder
from tests.tasks import oracles
from tests.tasks.oracles import add_columns, compose, digits, multiply_columns, rngs, seeded

task = Multiplication()
factors = (st.just(1) | oracles.lengths).flatmap(digits)
problems = st.builds(Product, factors, factors)


def column_adder(sums):
    assert all(len(x.a) == len(x.b) for x in sums)
    return [int(add_columns(*x)) for x in sums]


def on_true_labels(rule, *problems, rng=None):
    splits = [rule.split(x, rng) for x in problems]
    labels = [[Trace((int(multiply_columns(*part)),)) for part in parts] for parts in splits]
    return compose(rule, splits, labels)


@settings(seeded, max_examples=80)
@given(problems, oracles.part_counts, oracles.cuts, oracles.trained_sizes, rngs)
def test_composition_is_never_rejected_and_gives_the_true_working(x, count, cut, trained, rng):
    rule = oracles.prepared(Schoolbook(column_adder, count, cut), trained)
    [label] = on_true_labels(rule, x, rng=rng)
    assert task.write_answer(label) == multiply_columns(*x)
    assert label == task.solve(x)


@pytest.mark.parametrize("shape", [(2, 1), (1, 2), (2, 2)])
def test_every_small_product_is_accepted_and_true(shape):
    everything = [
        Product(str(a).zfill(shape[0]), str(b).zfill(shape[1]))
        for a, b in product(range(10 ** shape[0]), range(10 ** shape[1]))
    ]
    labels = on_true_labels(Schoolbook(exact_adder), *everything)
    assert [label.product for label in labels] == [int(a) * int(b) for a, b in everything]


@seeded
@given(problems, oracles.cuts, rngs)
def test_parts_are_smaller_and_have_a_one_digit_factor(x, cut, rng):
    parts = Schoolbook(exact_adder, cut=cut).split(x, rng)
    assert all(len(part.b) == 1 for part in parts)
    if task.size(x) != (1, 1):
        assert all(sum(task.size(part)) < sum(task.size(x)) for part in parts)


@pytest.mark.parametrize(
    ("text", "parts", "label"),
    [
        ("123*45", ["123*5", "123*4"], "615;492>5535"),
        ("45*123", ["123*5", "123*4"], "615;492>5535"),
        ("12*34", ["12*4", "12*3"], "48;36>408"),  # on a tie the second factor is split
        ("111*101", ["111*1", "111*0", "111*1"], "111;0;111>111;11211"),
        ("12*00", ["12*0", "12*0"], "0;0>0"),
        ("1205*3", ["05*3", "12*3"], "3615"),  # n×1 cuts the long factor
        ("3*1205", ["05*3", "12*3"], "3615"),
        ("12*33", ["12*3", "12*3"], "36;36>396"),
        ("1212*3", ["12*3", "12*3"], "3636"),  # the same parts, shifted otherwise
    ],
)
def test_edge_cases(text, parts, label):
    rule, x = Schoolbook(exact_adder), task.read_problem(text)
    assert [task.write_problem(part) for part in rule.split(x, None)] == parts
    assert task.write_label(*on_true_labels(rule, x)) == label


def test_a_mixed_batch_calls_the_adder_once_a_row():
    calls = []

    def adder(sums):
        calls.append(len(sums))
        return exact_adder(sums)

    batch = [Product("1234", "5678"), Product("1234", "5"), Product("123", "456")]
    assert on_true_labels(Schoolbook(adder), *batch) == [task.solve(x) for x in batch]
    assert calls == [3, 2, 1]
    assert on_true_labels(Schoolbook(adder)) == []


def test_every_sum_comes_from_the_adder():
    rule = Schoolbook(lambda sums: [total + 1 for total in exact_adder(sums)])
    labels = on_true_labels(rule, Product("123", "456"), Product("123", "4"))
    assert [label.product for label in labels] == [123 * 456 + 2, 123 * 4 + 1]


def test_a_sum_that_the_adder_cannot_give_rejects_that_problem_alone():
    rule = Schoolbook(lambda sums: [None if x == Sum("048", "360") else 1 for x in sums])
    assert on_true_labels(rule, Product("12", "34"), Product("12", "35"))[0] is None
    assert on_true_labels(rule, Product("12", "34"), Product("12", "35"))[1].product == 1


def test_a_learned_adder_errs_at_most_once_for_each_sum():
    rng, error, trials = Random(0), 0.05, 2000
    rule = Schoolbook(lambda sums: [t + (rng.random() < error) for t in exact_adder(sums)])
    batch = [task.sample((5, 4), rng) for _ in range(trials)]
    labels = on_true_labels(rule, *batch)
    wrong = sum(not task.correct(t, task.solve(x)) for t, x in zip(labels, batch, strict=True))
    assert wrong / trials == pytest.approx(1 - (1 - error) ** 3, abs=0.025)


def test_a_wrong_partial_product_reaches_the_label_unless_it_is_too_long():
    rule = Schoolbook(exact_adder)
    parts = rule.split(Product("12", "34"), None)
    assert rule.combine(parts, [Trace((49,)), Trace((36,))]) == Trace((49, 36), (409,))
    assert rule.combine(parts, [Trace((4800,)), Trace((36,))]) is None


def test_only_the_product_is_scored():
    assert task.correct(Trace((1, 2), (408,)), task.solve(Product("12", "34")))
    assert not task.correct(Trace((48, 36), (409,)), task.solve(Product("12", "34")))


def test_a_split_can_be_copied_with_its_shifts():
    parts = Schoolbook(exact_adder).split(Product("1212", "3"), None)
    assert copy.deepcopy(parts) == parts
    assert list(copy.deepcopy(parts).shifts) == [0, 2]


def test_stages_reach_each_shape_once_and_after_its_parts():
    rule, rng, trained = Schoolbook(exact_adder), Random(0), [(1, 1), (2, 1), (1, 2), (2, 2)]
    for stage in task.stages(range(3, 7)):
        for shape in stage:
            parts = rule.split(task.sample(shape, rng), rng)
            assert all(covered(task.size(part), trained) for part in parts)
        trained += stage
    assert sorted(trained) == list(product(range(1, 7), repeat=2))


def test_swapped_factors_are_one_problem_to_the_test_split():
    assert task.identity(Product("12", "345")) == task.identity(Product("345", "12"))
    assert task.identity(Product("12", "345")) != task.identity(Product("123", "45"))
