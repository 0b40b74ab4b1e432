"""Two worlds that the generator cannot make: one with a largest problem, and a large one."""

from itertools import product
from random import Random
from string import ascii_lowercase

import pytest

from csi_theory import Rule, Task, improve
from tests.worlds import world
from tests.worlds.ledger import Ledger
from tests.worlds.visit import hurried, write_csv


class Capitals(Task):
    def solve(self, x):
        return x.upper()


class FiveLetters(Capitals):
    def sample(self, size, rng):
        return "".join(rng.sample("abcde", size))


class Halves(Rule):
    def split(self, x, rng):
        return (x[: len(x) // 2], x[len(x) // 2 :]) if len(x) > 1 else [x]

    def combine(self, parts, labels):
        return "".join(labels)


class Memoriser(world.Model):
    def predict(self, problems):
        return [self.memory.get(x, x) for x in problems]


@pytest.fixture
def train(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with hurried():
        yield lambda task, **options: improve(
            task, Halves(), learner=Memoriser, out=tmp_path / "run", **options
        )


def test_a_sampler_need_not_reach_beyond_the_sizes_of_the_run(train):
    run = train(FiveLetters(), seed_sizes="1..3", step=1, rounds=1)
    assert run.accuracy() == {1: 1, 2: 1, 3: 1, 4: 1}


def test_the_score_of_a_large_file_is_the_accuracy_on_a_new_row(train, tmp_path):
    """A split is most easily biased where a problem has one row on average, and it takes many
    test rows to see that."""
    letters = ascii_lowercase[:15]
    pairs, problems = (["".join(x) for x in product(letters, repeat=n)] for n in (2, 4))
    labelled, unlabelled = tmp_path / "labelled.csv", tmp_path / "unlabelled.txt"
    write_csv(labelled, [{"problem": x, "label": x.upper()} for x in [*letters, *pairs]])
    unlabelled.write_text("\n".join(Random(0).choices(problems, k=len(problems))))

    run = train(Capitals(), labelled=labelled, unlabelled=unlabelled, test={"problems": 10_000})

    memory = dict(run.examples())
    truth = sum(memory.get(x) == x.upper() for x in problems) / len(problems)
    row, ledger = run.scores()[-1], Ledger()
    assert (row["round"], row["size"]) == (1, 4)
    ledger.share("score", row["correct"], row["total"], truth)
    assert not ledger.faults
