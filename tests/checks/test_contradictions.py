from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest

from csi_theory import Task
from csi_theory.datasets.contradictions import check_rows
from csi_theory.datasets.items import Item
from csi_theory.datasets.labels import same_label
from tests.checks import rules

WORDS = ["".join(x) for n in range(1, 5) for x in product("abcd", repeat=n)]


def check(rule, wrong=(), words=WORDS):
    labels = {x: x[::-1] + "?" * (x in wrong) for x in words}
    items = {
        x: Item(x, labels[x], len(x), line, Path("a.csv")) for line, x in enumerate(words, start=2)
    }
    return check_rows(Task(), rule, items)


@pytest.mark.parametrize("rule", [rules.Halves(), rules.InTurn()])
@pytest.mark.parametrize("seed", range(3))
def test_a_twentieth_of_wrong_rows_are_found_and_no_sound_row_is_accused(rule, seed):
    wrong = set(Random(seed).sample(WORDS[4:], 17))
    assert set(check(rule, wrong).suspects) == wrong


def test_a_wrong_part_is_accused_and_not_the_rows_that_it_contradicts():
    found = check(rules.Halves(), {"a"})
    assert (len(found.wrong) > 20, found.suspect_lines()) == (True, "line 2 of a.csv")


def test_a_wrong_row_is_found_behind_a_wrong_part():
    assert set(check(rules.Halves(), {"ab", "abcd"}).suspects) == {"ab", "abcd"}


def test_a_row_that_no_composition_touches_cannot_be_found():
    found = check(rules.Halves(), {"xyz"}, [*WORDS, "xyz"])
    assert (found.wrong, found.suspects) == ([], {})


def test_rows_that_nothing_tells_apart_are_both_accused():
    assert set(check(rules.Halves(), {"x"}, [*WORDS, "x", "xa"]).suspects) == {"x", "xa"}


@pytest.mark.parametrize("faulty", [lambda x: True, lambda x: len(x) == 3, lambda x: x == "ab"])
def test_a_wrong_rule_is_blamed_even_where_few_rows_contradict_it(faulty):
    class Faulty(rules.Halves):
        def combine(self, parts, labels):
            return "?" if faulty("".join(parts)) else super().combine(parts, labels)

    words = [x for x in WORDS if len(x) < 4 or "ab" in x]
    found = check(Faulty(), words=words)
    assert found.wrong and not found.suspects


@pytest.mark.parametrize(
    ("label", "truth", "same"),
    [
        ((0.1 + 0.2, "a"), (0.3, "a"), True),
        ({"sum": np.array([0.1 + 0.2])}, {"sum": np.array([0.3])}, True),
        (0.3001, 0.3, False),
        (10**20 + 1, 10**20, False),
        ((0, 5), (1, 5), False),
        ([1], [1, 2], False),
    ],
)
def test_whole_labels_are_compared_up_to_rounding_however_lenient_the_task(label, truth, same):
    task = type("Lenient", (Task,), {"correct": lambda *labels: True})()
    assert same_label(task, label, truth) is same
