from collections import Counter

import pytest

from csi_theory import Problems, Progress, Round, Rule, Task, self_improve
from csi_theory.config.keys import Config
from csi_theory.core.strategies import STRATEGIES, Agreement
from csi_theory.datasets.sampled import SampledEvaluation, draw_examples
from csi_theory.errors import InputError, RunError
from csi_theory.runs.observers import audit
from csi_theory.tasks import Addition, Blocks, Multiplication, RunLength, Sum

ADDITION = Addition()


class Scripted:
    """A learner that answers by a function, and notes what it is asked and taught."""

    def __init__(self, answer):
        self.answer, self.asked, self.taught = answer, [], []

    def predict(self, problems):
        self.asked.append(list(problems))
        return [self.answer(x) for x in problems]

    def fit(self, rounds):
        self.taught.append([list(examples) for examples in rounds])
        yield Progress(1, 1)


def improve(learner, rule, schedule=([5, 6], [8]), task=ADDITION, examples=None, **options):
    examples = examples or [draw_examples(task, [3, 4], 50, 0)]
    events = self_improve(learner, rule, Problems.of(task), examples, schedule, quota=40, **options)
    return [event for event in events if isinstance(event, Round)]


def wrong_labels(rounds):
    return sum(label != ADDITION.solve(x) for r in rounds for x, label in r.examples)


@pytest.mark.parametrize("propose", ["cut", "join"])
def test_filtered_labels_from_true_parts_are_true_and_fill_the_quota(propose):
    learner = Scripted(ADDITION.solve)
    rounds = improve(learner, Blocks(), propose=propose)
    assert [Counter(len(x.a) for x, _ in r.examples) for r in rounds] == [{5: 40, 6: 40}, {8: 40}]
    assert wrong_labels(rounds) == 0
    assert all(result.rejected > 10 for r in rounds for result in r.labelling.values())
    assert [[len(kept) for kept in call] for call in learner.taught] == [[100, 80], [100, 80, 40]]
    assert len(learner.asked) < 25  # by the batch, where there are hundreds of parts


def test_joined_parts_come_from_the_pool_and_cut_parts_do_not():
    pool = {x for x, _ in draw_examples(ADDITION, [3, 4], 50, 0)}
    for propose, expected in (("join", True), ("cut", False)):
        learner = Scripted(ADDITION.solve)
        improve(learner, Blocks(), [[7]], propose=propose)
        assert {x in pool for batch in learner.asked for x in batch} == {expected}


def test_unfiltered_keeps_everything_and_drops_carries():
    rounds = improve(Scripted(ADDITION.solve), STRATEGIES["unfiltered"](Blocks()))
    assert not any(result.rejected for r in rounds for result in r.labelling.values())
    assert 40 < wrong_labels(rounds) < 80


def test_direct_asks_the_model_for_the_whole_problem_without_a_warning(caplog):
    learner = Scripted(lambda x: 7)
    (first,) = improve(learner, STRATEGIES["direct"](Blocks()), [[9]])
    assert first.examples == [(x, 7) for x in learner.asked[0]]
    assert not caplog.text


def test_agreement_needs_no_filter():
    class NoFilter(Blocks):
        def accept(self, parts, labels):
            raise AssertionError("agreement must not use the rule's filter")

    rounds = improve(Scripted(ADDITION.solve), Agreement(NoFilter(cut="random")), [[7], [9]])
    assert [len(r.examples) for r in rounds] == [40, 40]
    assert wrong_labels(rounds) == 0


def test_a_model_that_always_says_zero_yields_labels_of_zero():
    rounds = improve(Scripted(lambda x: 0), Blocks())
    assert {label for r in rounds for _, label in r.examples} == {0}
    # The filter read the predicted sums, so real carries passed it.
    assert not any(result.rejected for r in rounds for result in r.labelling.values())


def test_the_loop_never_solves():
    class Unsolvable(Addition):
        def solve(self, x):
            raise AssertionError("the loop called solve")

    seed = [draw_examples(ADDITION, [3, 4], 50, 0)]
    blind = improve(Scripted(ADDITION.solve), Blocks(), task=Unsolvable(), examples=seed)
    assert blind == improve(Scripted(ADDITION.solve), Blocks())


def test_going_on_from_a_later_round_gives_the_same_round():
    first, second = improve(Scripted(ADDITION.solve), Blocks(), propose="join")
    examples = [draw_examples(ADDITION, [3, 4], 50, 0), first.examples]
    assert improve(Scripted(ADDITION.solve), Blocks(), examples=examples, propose="join") == [
        second
    ]


def test_a_labeller_serves_the_first_round_only():
    first, second = improve(Scripted(lambda x: 0), Blocks(), labeller=Scripted(ADDITION.solve))
    assert wrong_labels([first]) == 0
    assert {label for _, label in second.examples} == {0}


def test_unreadable_predictions_are_counted_rejections():
    learner = Scripted(lambda x: None if x.a.endswith("0") else ADDITION.solve(x))
    (first,) = improve(learner, STRATEGIES["unfiltered"](Blocks()), [[6]])
    assert first.labelling[6].unreadable == first.labelling[6].rejected > 0


def test_a_round_that_accepts_nothing_stops_with_the_reason():
    with pytest.raises(RunError, match=r"round 1 accepted none of 1,000 .* 1,000 had a part"):
        improve(Scripted(lambda x: None), Blocks(), [[5]])
    with pytest.raises(RunError, match="the rule rejected 1,000"):
        improve(Scripted(lambda x: 10**9), Blocks(), [[5]])


def test_a_part_beyond_the_trained_sizes_draws_a_warning(caplog):
    improve(Scripted(ADDITION.solve), Blocks(), [[10]])
    assert "size 10 has parts of size 5" in caplog.text


def test_a_random_cut_stays_within_the_trained_sizes(caplog):
    learner = Scripted(ADDITION.solve)
    improve(learner, Blocks(cut="random"), [[7]])
    assert {len(x.a) for batch in learner.asked for x in batch} == {3, 4}
    assert not caplog.text


def test_joining_needs_join():
    with pytest.raises(InputError, match="join"):
        improve(Scripted(ADDITION.solve), Rule(), propose="join")


@pytest.mark.parametrize("propose", ["cut", "join"])
def test_a_problem_that_the_user_reserves_is_not_trained_on(propose):
    problems = Problems(ADDITION.sample, ADDITION.size, lambda x, size: x.a.endswith("7"))
    seed, learner = [draw_examples(ADDITION, [3, 4], 50, 0)], Scripted(ADDITION.solve)
    *_, last = self_improve(learner, Blocks(), problems, seed, [[7]], quota=99, propose=propose)
    assert {x.a[-1] for x, _ in last.examples} <= set("012345689")


def test_no_problem_of_a_sampler_is_kept_from_training():
    assert len({x for x, _ in draw_examples(RunLength(), [3], 20_000, 0)}) == 1000
    assert len({x for x, _ in draw_examples(Multiplication(), [(1, 1)], 2000, 0)}) == 100


def test_the_audit_tells_wrong_parts_from_rule_failures():
    rule = STRATEGIES["unfiltered"](Blocks())
    learner = Scripted(lambda x: ADDITION.solve(x) + x.a.endswith("1"))
    result = improve(learner, rule, [[6]])[0].labelling[6]
    row = audit(SampledEvaluation(ADDITION, Config()), rule, 6, result)
    problems = [c.problem for c in result.accepted]
    assert row["wrong_parts"] == sum((x.a[2] == "1") + (x.a[5] == "1") for x in problems) > 0
    assert row["rule_failures"] == sum(
        ADDITION.solve(Sum(x.a[3:], x.b[3:])) > 999 for x in problems
    )
    assert row["wrong_labels"] == sum(
        c.label != int(c.problem.a) + int(c.problem.b) for c in result.accepted
    )


@pytest.mark.parametrize("label", ["12", "", 12, 0, False, ("a", 3)])
def test_string_integer_and_tuple_labels_need_no_code(label):
    class Constant(Task):
        def sample(self, size, rng):
            return "a" * size

        def solve(self, x):
            return label

    read = Constant().read_label(Constant().write_label(label))
    assert read == label
    assert type(read) is type(label)
