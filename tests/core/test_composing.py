from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory import Problems, Round, Rule, self_improve
from csi_theory.core.composing import compose_one
from csi_theory.core.recursion import Leaves, resolve_all
from csi_theory.core.strategies import STRATEGIES
from csi_theory.core.values import fingerprint, read_like, same, write_value
from csi_theory.errors import InputError

BITS = Problems(lambda size, rng: "".join(rng.choices("01", k=size)))
SEED = [[("00", 0), ("0000", 0)]]


class Parity:
    """Its `fit` returns normally."""

    def __init__(self):
        self.asked, self.taught = [], []

    def predict(self, problems):
        self.asked.append(list(problems))
        return [x.count("1") % 2 for x in problems]

    def fit(self, rounds):
        self.taught.append([len(examples) for examples in rounds])
        return self


class InTurn(Rule):
    def compose(self, x, rng):
        cut = rng.randint(3, 4)
        (first,) = yield [x[:cut]]
        (rest,) = yield [str(first) + x[cut:]]
        return rest


def improve(learner, rule, schedule=([6],), **options):
    return list(self_improve(learner, rule, BITS, SEED, schedule, quota=300, **options))


def test_an_answer_feeds_the_next_question_with_one_call_a_wave_and_no_part_twice():
    (first,) = improve(learner := Parity(), InTurn())
    assert isinstance(first, Round)
    assert [label for _, label in first.examples] == [x.count("1") % 2 for x, _ in first.examples]
    asked = [x for batch in learner.asked for x in batch]
    assert len(learner.asked) <= 2 and len(asked) == len(set(asked)) <= 24
    assert {len(c.parts) for c in first.labelling[6].accepted} == {2}


def test_agreement_compares_two_cuts_of_a_rule_that_asks_in_turn():
    class WrongAfterThree(InTurn):
        def compose(self, x, rng):
            cut = rng.randint(3, 4)
            (first,) = yield [x[:cut]]
            (rest,) = yield [str(first) + x[cut:]]
            return rest if cut == 4 else rest ^ int(x[0])

    (first,) = improve(Parity(), STRATEGIES["agreement"](WrongAfterThree()))
    assert {x[0] for x, _ in first.examples} == {"0"}


def test_strategies_and_proposals_that_cannot_apply_say_why():
    with pytest.raises(InputError, match="no separate filter"):
        STRATEGIES["unfiltered"](InTurn())
    with pytest.raises(InputError, match="defines join and split"):
        improve(Parity(), InTurn(), propose="join")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while True: yield [x[:2]]", "still asking after 2,500 waves"),
        ("yield x[:2]", "compose must yield a tuple or list"),
        ("yield []", "compose must yield a tuple or list"),
        ("return 0", "compose must be a generator"),
    ],
)
def test_a_faulty_compose_is_stopped_with_a_reason(body, cause):
    exec(f"def compose(self, x, rng):\n    {body}", scope := {})
    rule = type("Faulty", (Rule,), {"compose": scope["compose"]})()
    with pytest.raises(InputError, match=cause):
        compose_one(rule, "0101", Random(0), len)


def test_a_plain_method_called_compose_beside_split_is_a_helper():
    class Released(Rule):
        def split(self, x, rng):
            return x[:3], x[3:]

        def combine(self, parts, labels):
            return self.compose(*labels)

        def compose(self, a, b):
            return a ^ b

    assert compose_one(Released(), "111000", Random(0), lambda x: x.count("1") % 2).label == 1


def test_refreshing_labels_every_size_afresh_and_drops_the_old_labels():
    first, second = improve(learner := Parity(), InTurn(), ([5], [6]), refresh=True)
    assert list(second.labelling) == [5, 6]
    assert second.examples[:300] != first.examples
    assert learner.taught == [[2, 300], [2, 0, 600]]


def test_a_model_that_skips_a_problem_is_refused():
    class Short(Parity):
        def predict(self, problems):
            return super().predict(problems)[1:]

    with pytest.raises(InputError, match="a label, or None, for each"):
        improve(Short(), InTurn())


ATOMS = st.integers() | st.text(max_size=3) | st.booleans()
VALUES = st.recursive(
    ATOMS | st.sets(ATOMS), lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner)
)


@settings(derandomize=True, database=None, max_examples=60)
@given(VALUES)
def test_a_value_has_one_spelling_and_survives_it(value):
    back = read_like(value, write_value(value))
    assert (back, write_value(back), fingerprint(back)) == (
        value,
        write_value(value),
        fingerprint(value),
    )


def test_a_recursion_stops_a_rule_that_repeats_one_question():
    class Stubborn(Rule):
        def compose(self, x, rng):
            while True:
                yield [x[:2]]

    with pytest.raises(InputError, match="still asking"):
        resolve_all(["0101"], [Stubborn()], Leaves(len, [2]), Parity())


def test_arrays_are_compared_whole():
    assert same([np.arange(2)], [np.arange(2)]) and not same(np.arange(2), np.arange(3))
