import pytest

from csi_theory import Vote
from csi_theory.errors import InputError
from tests.core.test_loop import Scripted


def vote(answers, quorum):
    return Vote([Scripted(lambda x, answer=answer: answer) for answer in answers], quorum)


@pytest.mark.parametrize(
    ("answers", "label"),
    [
        ([1, 7, 7, 7, 7], 7),
        ([7, 7, 7, 1, 1], None),
        ([0, 0, None, 0, 0], 0),
        ([None, None, None, None, 7], None),
        ([[1], [1], [2], [1], [1]], [1]),
    ],
)
def test_a_label_needs_its_quorum(answers, label):
    assert vote(answers, 4).predict(["x", "y"]) == [label, label]


def test_every_voter_trains_on_the_same_examples():
    learner = vote([1, 2, 3], 2)
    assert len(list(learner.fit([[("x", 1)]]))) == 1
    assert [voter.taught for voter in learner.voters] == [[[[("x", 1)]]]] * 3


@pytest.mark.parametrize("quorum", [0, 2, 5])
def test_a_quorum_must_be_a_majority(quorum):
    with pytest.raises(InputError, match="majority"):
        vote([1, 2, 3, 4], quorum)
