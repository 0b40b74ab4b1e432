import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import Phase, configuration, find, given, settings
from hypothesis import strategies as st

from csi_theory import Rule, Task
from csi_theory.errors import InputError
from csi_theory.tasks import Addition, Multiplication, Product, Sum
from csi_theory.testing import check_rule, parametrize_with_checks, problems
from tests.checks import rules
from tests.checks.rules import Halves, Reverse
from tests.tasks.oracles import seeded

WORDS = st.text("xyz", max_size=12)


class Solver(Task):
    def solve(self, x):
        return x[::-1]


@parametrize_with_checks([(Solver(), Halves())], problems=iter(["ab", "q", "abc", "xyz", "xyzzy"]))
def test_a_list_of_problems_needs_no_sampler(task, rule, check):
    check(task, rule)


def test_a_strategys_counterexample_shrinks_and_replays():
    task, rule, problems = Solver(), rules.KeepsOrderInTurn(), WORDS
    with pytest.raises(AssertionError, match=r"shrunk to size 2:\n +problem +'xy'") as first:
        check_rule(task, rule, problems=problems, only="exact")
    with pytest.raises(AssertionError) as second:
        eval(str(first.value).split("replay: ")[1], {"check_rule": check_rule} | locals())
    assert str(second.value) == str(first.value)


def test_a_list_is_tried_smallest_first_and_left_as_it_was():
    listed = [[3, 2, 1], [1, 2], [9, 8]]
    with pytest.raises(AssertionError, match=r"found at size 2:\n +problem +\[9, 8\]"):
        check_rule(rules.SortsInPlace(), rules.Merge(), problems=listed, only="unchanged")
    assert listed == [[3, 2, 1], [1, 2], [9, 8]]


def test_without_a_solver_the_checks_that_need_no_label_still_run(caplog):
    check_rule(Task(), Halves(), problems=["ab", "abc"])
    assert "exactness was not tested" in caplog.text
    with pytest.raises(AssertionError, match="smaller failed"):
        check_rule(Task(), rules.EmptyPart(), problems=["ab", "abc"])


@settings(seeded, max_examples=3)
@given(st.integers(0, 99))
def test_the_checks_run_inside_a_users_own_property_test(seed):
    check_rule(Reverse(), Halves(), sizes="2..4", trials=10, seed=seed)
    with pytest.raises(AssertionError, match="shrunk to size 2"):
        check_rule(Solver(), rules.KeepsOrderInTurn(), problems=WORDS, only="exact", trials=200)


def test_a_strategy_that_gives_nothing_is_refused():
    with pytest.raises(InputError, match="the strategy gave no problem"):
        check_rule(Solver(), Halves(), problems=st.nothing())


@contextmanager
def profile(**options):
    before = settings.get_current_profile_name()
    settings.register_profile("ours", **options)
    settings.load_profile("ours")
    try:
        yield
    finally:
        settings.load_profile(before)


@pytest.mark.parametrize("count", [5, 40])
def test_the_profile_says_how_many_examples(count):
    seen = []
    counted = st.text("xyz", min_size=2).map(lambda x: seen.append(x) or x)
    with profile(max_examples=count):
        check_rule(Solver(), Halves(), problems=counted, only="smaller")
    assert len(seen) == count


@pytest.mark.parametrize("drawn", [None, WORDS])
def test_the_profile_can_turn_shrinking_off(drawn):
    with profile(phases=[Phase.generate]), pytest.raises(AssertionError, match="found at size"):
        check_rule(Reverse(), rules.KeepsOrderInTurn(), problems=drawn, only="exact")


def test_hypothesis_keeps_its_folder_and_gets_no_file_in_it(tmp_path):
    def home():
        found = configuration.storage_directory(intent_to_write=False)
        return getattr(found, "path", found)

    before = home()
    configuration.set_hypothesis_home_dir(tmp_path / ".hypothesis")
    try:
        with pytest.raises(AssertionError):
            check_rule(Solver(), rules.KeepsOrderInTurn(), problems=WORDS, only="exact")
        assert (home(), list(tmp_path.iterdir())) == (tmp_path / ".hypothesis", [])
    finally:
        configuration.set_hypothesis_home_dir(before)


@pytest.mark.parametrize(
    ("task", "sizes", "condition", "simplest"),
    [
        (Reverse(), "3..9", lambda x: "c" in x, "aac"),
        (Reverse(), [1], bool, "a"),
        (Addition(), range(2, 6), lambda x: x.b[0] > "4", Sum("00", "50")),
        (Multiplication(), "2", lambda x: len(x.a) == len(x.b), Product("00", "00")),
    ],
)
def test_a_task_as_a_strategy_shrinks_symbol_by_symbol(task, sizes, condition, simplest):
    quick = settings(seeded, phases=[Phase.generate, Phase.shrink])
    assert find(problems(task, sizes), condition, settings=quick) == simplest


def test_a_task_as_a_strategy_reaches_the_largest_size():
    once = settings(seeded, phases=[Phase.generate])
    assert len(find(problems(Addition(), [2000]), bool, settings=once).a) == 2000


def test_the_tests_in_the_docs_pass():
    page = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")
    section = page.partition("### Your own strategies")[2].partition("\n## ")[0]
    names = {}
    with profile(max_examples=20, database=None, derandomize=True, deadline=None):
        exec("\n".join(re.findall(r"```python\n(.*?)```", section, flags=re.S)), names)
        tests = [test for name, test in names.items() if name.startswith("test_")]
        assert len(tests) == 2
        for test in tests:
            test()


def test_a_recursive_strategy_shrinks_to_the_smallest_expression():
    operators = {"max": max, "min": min}
    expressions = st.recursive(
        st.integers(0, 9),
        lambda inner: st.tuples(st.sampled_from(["max", "min"]), inner, inner),
        max_leaves=20,
    )

    class Evaluate(Task):
        def solve(self, x):
            return x if isinstance(x, int) else operators[x[0]](map(self.solve, x[1:]))

        def size(self, x):
            return 1 if isinstance(x, int) else sum(map(self.size, x[1:]))

    class AlwaysMin(Rule):
        def compose(self, x, rng):
            return min((yield x[1:]))

    with pytest.raises(AssertionError, match=r"problem +\('max', 0, 1\)"):
        check_rule(Evaluate(), AlwaysMin(), problems=expressions, only="exact")
