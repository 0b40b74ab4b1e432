import importlib
import math
import re
import sys
from random import Random

import numpy as np
import pytest

from csi_theory import Rule
from csi_theory.checks import engine
from csi_theory.checks.draws import RecordingRandom, replayed, skewed
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import Effort, Scope
from csi_theory.checks.search import run_check
from csi_theory.errors import InputError
from csi_theory.tasks import Addition, Blocks, RunLength
from csi_theory.testing import check_rule, parametrize_with_checks
from tests.checks import rules
from tests.checks.rules import BROKEN, SOUND, Halves, Reverse


@parametrize_with_checks(SOUND, sizes=[2, 3, 4, 5, 9, 33], trials=100)
def test_sound_rules_raise_no_alarm(task, rule, check):
    check(task, rule)


def name(value):
    return value if isinstance(value, str) else type(value).__name__


@pytest.mark.parametrize(
    ("task", "rule", "check", "size", "problem"),
    BROKEN,
    ids=[f"{name(task)}-{name(rule)}" for task, rule, *_ in BROKEN],
)
def test_broken_rules_are_caught_by_the_check_for_their_fault(task, rule, check, size, problem):
    options = {"trials": 100} if check == "exact" else {"trials": 20, "sizes": "2..9"}
    shown = f"{check} failed: .*\n  shrunk to size {size}:\n +problem +{re.escape(problem)}"
    with pytest.raises(AssertionError, match=shown):
        check_rule(task, rule, only=check, **options)


def test_the_table_exercises_every_check():
    assert {check for _, _, check, *_ in BROKEN} == set(CHECKS)


@pytest.mark.parametrize(
    ("task", "rule", "first", "size", "problem"),
    [
        (RunLength(), rules.TieGoesRight(), 40, 2, "'01'"),
        (Addition(), rules.LostLeadingZero(), 16, 3, r"Sum\(a='[01]00', b='[01]00'\)"),
        (Reverse(), rules.WrongOnLongRuns(), 40, 10, "'c{10}'"),
    ],
    ids=name,
)
def test_counterexamples_shrink_from_wherever_they_are_found(task, rule, first, size, problem):
    outcome = run_check(CHECKS["exact"], task, rule, Scope.of(task, range(first, 65), 300))
    shown = outcome.counterexample
    assert outcome.size == size
    assert re.fullmatch(problem, shown["problem"])
    assert list(shown) == ["problem", "parts", "their labels", "composed label", "true label"]
    assert shown["composed label"] != shown["true label"]


def test_hypothesis_searches_where_the_seeded_trials_find_nothing(monkeypatch):
    monkeypatch.setattr(Scope, "walk", lambda *arguments: iter(()))
    with pytest.raises(AssertionError, match=r"shrunk to size 2:\n +problem +'01'"):
        check_rule(RunLength(), rules.TieGoesRight(), only="exact", sizes="5..9")


def test_the_seed_decides_what_hypothesis_draws_whichever_modules_are_loaded(tmp_path, monkeypatch):
    def draws():
        seen = []
        engine.search(lambda draw: seen.append(engine.drawn(draw).getrandbits(16)), 200, seed=0)
        return seen

    before = draws()
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {[*range(1000, 1100)]}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert draws() == before


def test_sizes_past_the_buffer_of_hypothesis_are_tried():
    check_rule(Addition(), Blocks(), only="exact", sizes=[2000], trials=10)
    with pytest.raises(
        AssertionError, match=r"exact failed: .*Overflow.*\n  shrunk to size 3\d\d:"
    ):
        check_rule(Addition(), rules.ThroughFloats(), only="exact", sizes=[2000], trials=10)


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

    class Unsolved(Reverse):
        def solve(self, x):
            super().solve(x)

    with pytest.raises(AssertionError, match="exact failed: nothing was accepted"):
        check_rule(Reverse(), rules.RejectsAll(), only="exact", trials=10)
    with pytest.raises(AssertionError, match=r"honest failed: .* nothing was tested"):
        check_rule(Constant(), Halves(), only="honest", trials=10)
    with pytest.raises(AssertionError, match="is a return missing"):
        check_rule(Unsolved(), Halves(), sizes="2..6", trials=10)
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
    trials = (make() for make in scope.walk(Reverse(), Halves(), Effort.THOROUGH))
    walked = {(trial.seed, trial.problem) for trial in trials}
    for size in scope.measured:
        rng = scope.uniform(size)
        assert all((rng.getrandbits(16), Reverse().sample(size, rng)) in walked for _ in range(31))


def draw(rng):
    deck = list(range(9))
    rng.shuffle(deck)
    words = rng.choices("abc", k=5), rng.choices("ab", [1, 3]), rng.sample(range(99), 4)
    return deck, words, rng.randbytes(3), rng.randrange(10**90), rng.gauss(0, 1), rng.getrandbits(0)


def test_a_recording_random_draws_what_its_source_would():
    assert draw(RecordingRandom(Random(5))) == draw(Random(5))


@pytest.mark.parametrize("kind", [RecordingRandom, skewed])
def test_every_way_of_drawing_is_replayed(kind):
    source = Random(0)
    for _ in range(50):
        drawn = draw(rng := kind(source))
        assert draw(replayed(rng.draws)) == drawn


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
        (Halves(), {"sizes": [1]}, "of 2 or more"),
        (Halves(), {"sizes": "9..2"}, "rising range"),
        (Halves(), {"trials": 0}, "trials must be"),
        (Halves(), {"problems": []}, "problems is empty"),
        (Halves(), {"problems": "abc"}, "a Hypothesis strategy or a list"),
        (Halves(), {"problems": ["a", ""]}, "nothing was tested"),
    ],
)
def test_bad_arguments_are_refused(rule, options, cause):
    with pytest.raises(InputError, match=cause):
        check_rule(Reverse(), rule, **options)


@pytest.mark.parametrize(
    ("solve", "combine"),
    [
        (lambda x: math.nan if "a" in x else float(len(x)), sum),
        (lambda x: np.array([x.count("a"), x.count("b")]), sum),
        (lambda x: np.int64(x.count("a")), sum),
        (lambda x: np.float32(x.count("a")), sum),
        (lambda x: np.bool_("a" in x), any),
        (lambda x: 10 ** (1500 * len(x)) * 2 ** x.count("a"), math.prod),
        (set, lambda labels: labels[0] | labels[1]),
    ],
    ids=["nan", "array", "int64", "float32", "bool", "huge", "set"],
)
def test_ordinary_label_types_raise_no_alarm(solve, combine):
    task = type("Labelled", (Reverse,), {"solve": staticmethod(solve)})()
    rule = type("Joined", (Halves,), {"combine": lambda self, parts, labels: combine(labels)})()
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(4300)  # Python's default, which `csi` lifts
    try:
        check_rule(task, rule, sizes="2..3", trials=20)
        assert sys.get_int_max_str_digits() == 4300
    finally:
        sys.set_int_max_str_digits(limit)


@pytest.mark.parametrize(
    ("grow", "reason"), [(1, "still asking after 2,500 waves"), (2, "questions keep growing")]
)
def test_a_rule_that_never_stops_asking_is_stopped_at_once(grow, reason):
    starts = []

    class Forever(Rule):
        def compose(self, x, rng):
            starts.append(x)
            while True:
                yield [x := x * grow]

    with pytest.raises(AssertionError, match=reason):
        check_rule(Reverse(), Forever())
    assert len(starts) <= 2


def test_a_filter_that_rejects_every_wrong_label_draws_a_warning(caplog):
    check_rule(rules.Sort(), rules.VerifiedMerge(), only="honest", trials=20)
    assert "the filter rejected wrong labels in all" in caplog.text


@pytest.mark.usefixtures("other_processes")
def test_draws_that_follow_the_order_of_a_set_are_not_deterministic():
    for task in (rules.OrderedAtStart(), rules.local_task()):
        with pytest.raises(AssertionError, match=r"sample differs in another process.*HASHSEED"):
            check_rule(task, Halves(), only="deterministic", sizes=[4], trials=10)


@pytest.mark.usefixtures("other_processes")
def test_arrays_and_rules_that_ask_in_turn_repeat_in_another_process():
    for task, rule in [(rules.ArraySum(), rules.Total()), (rules.KnownWhenShort(), rules.InTurn())]:
        outcome = run_check(CHECKS["deterministic"], task, rule, Scope.of(task, "2..9", 10))
        assert (outcome.status, outcome.detail) == ("passed", CHECKS["deterministic"].claim)
