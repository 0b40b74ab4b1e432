"""The search alone. Each written rule is tried against the solver, far past the seed sizes."""

from itertools import accumulate
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory import Task
from csi_theory.core.composing import Oracle, compose_one
from csi_theory.discovery import grammar
from csi_theory.discovery.find import find_rule
from csi_theory.discovery.forms import Form
from csi_theory.discovery.seed import Seed
from csi_theory.discovery.writing import write_target
from csi_theory.tasks import Multiplication, RunLength

DIGITS, SIZES = "0123456789", range(3, 11)


class Made(Task):
    def __init__(self, alphabet, solve, join="".join):
        self.alphabet, self.solve, self.join = alphabet, solve, join

    def sample(self, size, rng):
        return self.join(rng.choices(self.alphabet, k=size))


def search(task, sizes=SIZES):
    return find_rule(Seed.sampled(task, sizes, Random(0)), Random(0))


def written(task, result):
    scope = {"Made": lambda: task}
    exec(write_target(result.found.candidate), scope)
    return scope["Discovered"]()


def labelled(task, sizes, count):
    rng = Random(0)
    problems = {task.sample(size, rng): 0 for size in sizes for _ in range(count)}
    return [(x, task.solve(x)) for x in problems]


def first_repeat(x):
    return next((c for i, c in enumerate(x) if c in x[:i]), "_")


TASKS = {
    "run-length": (RunLength(), 0.8),
    "first-repeat": (Made("abcdefghij", first_repeat), 1),
    "prefix-sums": (Made(range(10), lambda x: tuple(accumulate(x)), list), 1),
    "has-a-9": (Made(DIGITS, lambda x: "9" in x), 1),
    "rotate": (Made("abcdefghij", lambda x: x[1:] + x[0]), 1),
    "every-other": (Made("abcdefghij", lambda x: x[::2]), 0.4),
}


@pytest.mark.parametrize("name", TASKS)
def test_the_written_rule_is_right_on_large_problems_and_survives_any_label(name, monkeypatch):
    monkeypatch.setattr(grammar, "MOST_NODES", 5 if name == "prefix-sums" else 4)
    (task, least), rng = TASKS[name], Random(1)
    rule = written(task, search(task))
    problems = [task.sample(size, rng) for size in (78, 79, 80, 81) for _ in range(50)]
    answers = [(compose_one(rule, x, rng, task.solve).label, task.solve(x)) for x in problems]
    kept = [(label, truth) for label, truth in answers if label is not None]
    assert len(kept) >= least * len(problems)
    assert all(label == truth and type(label) is type(truth) for label, truth in kept)
    wrong = {str: ["", "?", "9" * 99], bool: [True, False], tuple: [(), ("a",), ("a", "b", None)]}
    for _ in range(30):
        compose_one(rule, problems[0], rng, lambda x: rng.choice(wrong[type(kept[0][1])]))


def test_solve_is_never_asked_above_the_seed_sizes():
    asked = []

    def solve(x):
        asked.append(len(x))
        return x[1:] + x[0]

    assert search(Made("abcdefghij", solve)).found.candidate.splitter.carry  # every cut was tried
    assert max(asked) == SIZES[-1]


def test_a_rule_that_fails_on_parts_below_the_seed_sizes_filters_them():
    task = Made(DIGITS, lambda x: sum(map(int, x)) if len(x) > 2 else -1)
    assert search(task).found.candidate.accept == "min(len(x), len(y)) >= 3"


def test_the_median_has_no_rule_though_equal_medians_can_be_copied():
    result = search(Made(DIGITS, lambda x: int(sorted(x)[(len(x) - 1) // 2])))
    assert not result.found and not result.missing
    assert "says too little" in result.reason


def test_the_largest_prefix_sum_lacks_the_total():
    result = search(Made(DIGITS, lambda x: max(accumulate((int(c) - 5 for c in x), initial=0))))
    assert not result.found
    assert result.missing == "the total in the left part"


@pytest.mark.parametrize(
    ("task", "sizes"),
    [
        (RunLength(), range(6, 11)),
        (Multiplication(), range(1, 3)),
        # With parts of 4 and 4 alone, an alternating sum looks like a plain one.
        (Made(range(10), lambda x: sum(x[::2]) - sum(x[1::2]), list), range(4, 9)),
    ],
)
def test_narrow_seed_sizes_are_named(task, sizes):
    result = search(task, sizes)
    assert not result.found and "too narrow" in result.reason


def test_parts_that_are_no_problems_of_the_task_are_named():
    """The integer 1007 has no part 007, and a rule found on the other parts would meet one."""

    class Integers(Task):
        def sample(self, size, rng):
            return rng.randrange(10 ** (size - 1), 10**size)

        def solve(self, x):
            return x % 7

        def size(self, x):
            return len(str(x))

    assert "cannot read or solve the part '0" in search(Integers()).reason


def test_an_order_that_every_example_keeps_is_demanded_of_the_parts():
    """The file has no part with a borrow, so its rows alone would not show the need."""
    rng = Random(0)
    pairs = [(n, sorted(rng.randrange(10**n) for _ in "ab")) for n in (1, 2, 3, 4) * 1500]
    examples = [(f"{a:0{n}}-{b:0{n}}", f"{a - b:0{n}}") for n, (b, a) in pairs]
    rule = find_rule(Seed(Task(), examples), rng).found.candidate
    assert rule.accept == "int(x[0]) >= int(x[1]) and int(y[0]) >= int(y[1])"


def test_a_model_that_errs_at_random_does_not_hide_the_rule():
    task, rng = Made("abcd", lambda x: x[::-1]), Random(0)
    model = Oracle(lambda x: x if rng.random() < 0.02 else x[::-1])
    result = find_rule(Seed(task, labelled(task, range(3, 9), 400), model=model), rng)
    assert (result.found.candidate.combine, result.found.candidate.accept) == ("R + L", "True")
    assert not result.guessed


def test_a_rule_that_fits_the_model_but_not_the_true_labels_is_refused():
    task = Made(DIGITS, lambda x: sum(map(int, x)) + (x[:2] == "77" and len(x) > 9))
    model = Oracle(lambda x: sum(map(int, x)))
    examples = labelled(task, range(5, 13), 400)
    result = find_rule(Seed(task, examples, model=model), Random(0))
    assert result.guessed and not result.found
    assert (result.runners_up[0].candidate.combine, result.runners_up[0].wrong > 0) == (
        "L + R",
        True,
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("ab1-'\"\\{}\n ,|", max_size=6), min_size=1, max_size=4),
    st.sampled_from(["", "'", '"{', "\\", " + "]),
)
def test_any_text_comes_apart_and_together_again(texts, mark):
    texts = [f"{mark}{text}{mark}{text}" for text in texts]
    form = Form(Task(), "problem", texts)
    assert [form.write(form.read(text)) for text in texts] == texts
