"""A user's class as the teacher pays once, and gets no other teacher's answers."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from csi_theory import Task
from csi_theory.config.teaching import Teaching
from csi_theory.learners.protocol import Machine
from csi_theory.learners.teachers import BATCH, name_of, open_teacher

PAID = """\
from functools import cache
from pathlib import Path

import helper
import openai

HERE = Path(__file__).parent
ENDS = {"a": "1"}

@cache
def middle():
    return "m"

class Paid:
    def __init__(self):
        self.client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="sk-secret")  # unused
        self.start = (HERE / "start.txt").read_text()
        self.letters = set("abcdefgh")

    def predict(self, problems):
        with (HERE / "bill.txt").open("a") as bill:
            bill.writelines(x + "\\n" for x in problems)
        return [self.start + middle() + helper.write(x) + ENDS[x] + "z" for x in problems]
"""
ASK = """\
from pathlib import Path
from csi_theory import Task
from csi_theory.config.teaching import Teaching
from csi_theory.learners.protocol import Machine
from csi_theory.learners.teachers import open_teacher

print(*open_teacher("paid.py:Paid", Task(), Teaching(), Machine(), Path("cache")).predict(["a"]))
"""


@pytest.fixture
def teacher(tmp_path):
    return lambda source: open_teacher(source, Task(), Teaching(), Machine(), tmp_path / "cache")


@pytest.fixture
def paid(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "paid.py").write_text(PAID)
    (tmp_path / "helper.py").write_text("def write(x):\n    return x.upper()\n")
    (tmp_path / "start.txt").write_text("s")
    return f"{tmp_path / 'paid.py'}:Paid"


def test_another_process_does_not_pay_again(paid, teacher, tmp_path):
    assert teacher(paid).predict(["a"]) == ["smA1z"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", ASK]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment).split() == [b"smA1z"]
    assert (tmp_path / "bill.txt").read_text() == "a\n"
    assert not any(word in (tmp_path / "cache").read_text() for word in ("secret", "/"))


@pytest.mark.parametrize(
    ("file", "old", "new", "label"),
    [
        ("start.txt", "s", "t", "tmA1z"),
        ("paid.py", '"m"', '"n"', "snA1z"),
        ("helper.py", "upper", "lower", "sma1z"),
        ("paid.py", '"1"', '"2"', "smA2z"),
        ("paid.py", '"z"', '"y"', "smA1y"),
    ],
)
def test_an_edited_teacher_is_asked_again(paid, teacher, tmp_path, file, old, new, label):
    teacher(paid).predict(["a"])
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert teacher(paid).predict(["a"]) == [label]


class Weighted:
    def __init__(self, weights):
        self.weights, self.asked, self.lock = weights, [], threading.Lock()

    def predict(self, problems):
        self.asked += problems
        return [f"{x}{self.weights.sum():.0f}" for x in problems]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_instances_differ_by_their_data_but_not_by_having_answered(teacher, library):
    ones = pytest.importorskip(library).ones
    first, twin = Weighted(ones(3)), Weighted(ones(3))
    for model in (first, first, twin):
        assert teacher(model).predict(["a"]) == ["a3"]
    assert (first.asked, twin.asked) == (["a"], [])
    first.weights += 1
    assert teacher(first).predict(["a"]) == ["a6"]


def test_an_interruption_loses_one_batch_at_most_and_none_is_not_cached(teacher):
    class Interrupted(Weighted):
        def predict(self, problems):
            if self.asked:
                raise KeyboardInterrupt
            return [None, *super().predict(problems)[1:]]

    model, problems = Interrupted(np.ones(1)), [str(i) for i in range(BATCH + 2)]
    with pytest.raises(KeyboardInterrupt):
        teacher(model).predict(problems)
    assert teacher(model).requests(problems) == [problems[0], *problems[BATCH:]]


def test_a_label_keeps_its_type(teacher):
    class Lengths:
        def predict(self, problems):
            return [len(x) for x in problems]

    assert teacher(Lengths).predict(["ab"]) == teacher(Lengths).predict(["ab"]) == [2]


def test_a_function_is_simply_called(teacher, tmp_path):
    def shout(problems):
        return [x.upper() or None for x in problems]

    assert teacher(shout).predict(["a", ""]) == ["A", None]
    assert name_of(shout) == "python:shout"
    assert not (tmp_path / "cache").exists()
