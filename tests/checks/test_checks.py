import re
from random import Random

import pytest

from csi_theory import Rule
from csi_theory.checks import tape
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.search import run_check
from csi_theory.checks.trial import Scope
from csi_theory.errors import InputError
from csi_theory.tasks import Addition, RunLength
from csi_theory.testing import check_rule, parametrize_with_checks
from tests.checks import rules
from tests.checks.rules import BROKEN, SOUND, Halves, Reverse


@parametrize_with_checks(SOUND, sizes=[2, 3, 4, 5, 9, 33], trials=100)
def test_sound_rules_raise_no_alarm(task, rule, check):
    check(task, rule)


def name(value):
    return value if isinstance(value, str) else type(value).__name__


@pytest.mark.parametrize(("task", "rule", "check"), BROKEN, ids=name)
def test_broken_rules_are_caught_by_the_check_for_their_fault(task, rule, check):
    with pytest.raises(AssertionError, match=f"{check} failed: .*\n  shrunk to size"):
        check_rule(task, rule, only=check, trials=1000 if check == "exact" else 100)


def test_the_table_exercises_every_check():
    assert {check for *_, check in BROKEN} == set(CHECKS)


@pytest.mark.parametrize(
    ("task", "rule", "size", "problem"),
    [
        (RunLength(), rules.TieGoesRight(), 2, "'01'"),
        (Addition(), rules.LostLeadingZero(), 3, r"Sum\(a='[01]00', b='[01]00'\)"),
        (Reverse(), rules.WrongWhenLong(), 61, "'a{61}'"),
        (Reverse(), rules.WrongOnLongRuns(), 10, "'c{10}'"),
    ],
    ids=name,
)
@pytest.mark.parametrize("first", [2, 40])
def test_counterexamples_shrink_from_wherever_they_are_found(task, rule, size, problem, first):
    outcome = run_check(CHECKS["exact"], task, rule, Scope.of(task, range(first, 65), 300))
    shown = outcome.counterexample
    assert outcome.size == size
    assert re.fullmatch(problem, shown["problem"])
    assert list(shown) == ["problem", "parts", "their labels", "composed label", "true label"]
    assert shown["composed label"] != shown["true label"]


def test_a_fault_that_needs_an_exact_sum_is_found_at_the_smallest_size():
    with pytest.raises(AssertionError, match=r"size 2:\n +problem +Sum\(a='0\d', b='0\d'\)"):
        check_rule(Addition(), rules.OffByOneFilter(), only="exact")


def test_the_replay_call_gives_the_same_failure():
    task, rule = Addition(), rules.LostLeadingZero()
    with pytest.raises(AssertionError) as first:
        check_rule(task, rule, sizes=[5, 7], trials=50, seed=3)
    with pytest.raises(AssertionError) as second:
        eval(str(first.value).split("replay: ")[1], {"check_rule": check_rule} | locals())
    assert str(second.value) == str(first.value)


def test_nothing_passes_by_testing_nothing():
    class Constant(Reverse):
        def solve(self, x):
            return ""

    with pytest.raises(AssertionError, match="exact failed: nothing was accepted"):
        check_rule(Reverse(), rules.RejectsAll(), only="exact", trials=10)
    with pytest.raises(AssertionError, match=r"honest failed: .* nothing was tested"):
        check_rule(Constant(), Halves(), trials=10)
    with pytest.raises(InputError, match="nothing would be tested"):
        parametrize_with_checks([])


def test_the_walk_starts_at_the_tasks_smallest_size():
    class Long(Reverse):
        smallest = 70

        def sample(self, size, rng):
            assert size >= 70
            return super().sample(size, rng)

    with pytest.raises(AssertionError, match="shrunk to size 70"):
        check_rule(Long(), rules.WrongWhenLong(), only="exact")


def test_a_thorough_walk_includes_every_measured_trial():
    scope = Scope.of(Reverse(), range(3, 7), trials=31)
    walked = {(size, rng.random()) for size, rng in scope.walk(thorough=True)}
    for size in scope.measured:
        uniform = scope.uniform(size)
        assert all((size, next(uniform).random()) in walked for _ in range(31))


@pytest.mark.parametrize("kind", [tape.uniform, tape.skewed])
def test_a_tape_replays_every_way_of_drawing(kind):
    def draw(rng):
        deck = list(range(9))
        rng.shuffle(deck)
        words = rng.choices("abc", k=5), rng.sample(range(99), 4), rng.randbytes(3)
        return deck, words, rng.randrange(10**90), rng.gauss(0, 1), rng.getrandbits(0)

    source = Random(0)
    for _ in range(50):
        drawn = draw(rng := kind(source))
        assert draw(tape.replayed(rng.draws)) == drawn


def test_a_sampler_that_retries_cannot_hang_the_shrinker():
    with pytest.raises(AssertionError, match="shrunk to size 2"):
        check_rule(rules.DistinctSort(), Halves(), only="exact", sizes=[8])


@pytest.mark.parametrize(
    ("rule", "options", "cause"),
    [
        (Halves, {}, "instance of a Rule"),
        (Rule(), {}, "needs a method split"),
        (rules.InTwo(), {}, "InTwo needs a method combine"),
        (Halves(), {"only": "exactly"}, "no check 'exactly'"),
        (Halves(), {"sizes": []}, "sizes must be"),
        (Halves(), {"sizes": [1]}, "from 2 to 2000"),
        (Halves(), {"trials": 0}, "trials must be"),
    ],
)
def test_bad_arguments_are_refused(rule, options, cause):
    with pytest.raises(InputError, match=cause):
        check_rule(Reverse(), rule, **options)
