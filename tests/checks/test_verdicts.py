import json
from itertools import product
from random import Random

import pytest

from csi_theory import Rule, Task
from csi_theory.checks.check import check
from csi_theory.tasks import Addition, Blocks
from tests.checks.rules import Halves, KeepsOrderInTurn, Reverse

QUICK = {"sizes": "2..5", "trials": 20}


def write(tmp_path, labels):
    file = tmp_path / "rows.csv"
    file.write_text("problem,label\n" + "".join(f"{x},{y}\n" for x, y in labels.items()))
    return file


@pytest.fixture
def long_rows(tmp_path):
    """No row's parts are rows too."""
    problems = [Reverse().sample(30, Random(seed)) for seed in range(10)]
    return write(tmp_path, {x: x[::-1] for x in problems})


def test_solve_labels_the_parts_that_a_file_lacks(long_rows):
    assert check(Reverse(), Halves(), labelled=long_rows, trials=20).holds is True
    wrong = check(Reverse(), KeepsOrderInTurn(), labelled=long_rows, trials=20)
    assert (wrong.holds, wrong.exit_status, wrong.reports[0].failed[0]) == (False, 1, "exact")


def test_a_rule_does_not_hold_until_its_exactness_is_tested(long_rows):
    inexact = type("Inexact", (Halves,), {"exact": False})()
    for result in (
        check(None, KeepsOrderInTurn(), labelled=long_rows, trials=20),
        check(None, KeepsOrderInTurn(), unlabelled=long_rows, trials=20),
        check(Reverse(), KeepsOrderInTurn(), only="smaller", **QUICK),
        check(Reverse(), inexact, **QUICK),
    ):
        data = result.to_dict()
        assert (data["holds"], data["rules"][0]["holds"], result.exit_status) == (None, None, 0)
        assert "holds" not in str(result) and "exactness was not tested" in result.headline()


def test_a_true_row_that_contradicts_the_rule_fails_it_though_it_is_a_suspect(tmp_path):
    class WordByWord(Rule):
        def split(self, x, rng):
            return x.split()

        def combine(self, parts, labels):
            return " ".join(labels)

    class Words(Task):
        def size(self, x):
            return len(x.split())

    words = ["hot", "dog", "cold", "horse", "sees", "wolf"]
    phrases = [" ".join(w) for n in (1, 2) for w in product(words, repeat=n)]
    file = write(tmp_path, {x: x.replace("hot dog", "sausage").upper() for x in phrases})
    result = check(Words(), WordByWord(), labelled=file, trials=20)
    assert result.to_dict()["rules"][0]["labelled"]["suspects"] == [9]
    assert result.holds is False and "the rule misses a case" in str(result)


def test_the_function_gives_what_the_command_prints(csi):
    result = check("addition", **QUICK)
    flags = ["check", "addition", "--sizes=2..5", "--trials=20"]
    assert csi(*flags).out == f"{result}\n"
    assert json.loads(csi(*flags, "--json").out) == result.to_dict()
    assert check(Addition(), Blocks(), **QUICK).rows() == result.rows()
    assert result.rows()[0]["check"] == "exact" and "<table>" in result._repr_html_()


def test_the_replay_of_objects_is_a_call_that_gives_the_same_failure():
    task, rule = Reverse(), KeepsOrderInTurn()
    first = check(task, rule, seed=3, **QUICK).to_dict()["rules"][0]["checks"][0]
    again = eval(first["replay"], {"check": check, "task": task, "rule": rule})
    assert again.to_dict()["rules"][0]["checks"] == [first]
