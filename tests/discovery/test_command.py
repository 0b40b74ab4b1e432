import csv
import json
from pathlib import Path
from random import Random

import cloudpickle
import pytest

from csi_theory import Task
from csi_theory.checks.check import check
from csi_theory.discovery.discover import discover
from csi_theory.tasks import Multiplication

EXAMPLES = Path(__file__).parents[2] / "examples"
SUM = """
from csi_theory import Task

class DigitSum(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("0123456789", k=size))

    def solve(self, x):
        return sum(map(int, x))
"""
# It stands in for a model that has learned its task.
LEARNER = """
class Reverser:
    def fit(self, rounds): return []
    def predict(self, problems): return [x[::-1] for x in problems]
    def save(self, folder): pass
    def load(self, folder): pass
"""


@pytest.fixture(autouse=True)
def users_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("task.py").write_text(SUM)
    Path("learner.py").write_text(LEARNER)


def table(name, alphabet, solve, sizes, count):
    rng = Random(0)
    problems = ["".join(rng.choices(alphabet, k=size)) for size in sizes for _ in range(count)]
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([("problem", "label"), *((x, solve(x)) for x in problems)])


def reverse(x):
    return x[::-1]


@pytest.mark.parametrize(
    ("task", "sizes"),
    [("addition", "3..7"), ("multiplication", "1..4"), (EXAMPLES / "sort.py", "3..10")],
)
def test_the_written_file_is_short_and_check_and_run_take_it(csi, task, sizes):
    assert csi("discover", task, "--seed-sizes", sizes, "--out", "rule.py").status == 0
    source = Path("rule.py").read_text(encoding="utf-8")
    assert len(source.splitlines()) < 50 and source.count("(Rule)") == 1
    assert csi("check", "rule.py", "--sizes=2..12", "--trials=30").status == 0
    assert csi("run", "rule.py", "--seed-sizes", sizes, "--dry-run").status == 0


def test_the_report_and_that_a_file_is_replaced_only_on_request(csi):
    Path("rule.py").write_text("mine")
    refused = csi("discover", "task.py", "--out", "rule.py")
    assert refused.status == 2 and "--force" in refused.err
    assert Path("rule.py").read_text() == "mine"
    out = csi("discover", "task.py", "--out", "rule.py", "--force").out
    for text in ("L + R", "acceptance  1.000", "95% interval", "modulo 100", "replaced rule.py"):
        assert text in out


def test_repeated_files_are_merged(csi):
    table("short.csv", "ab", reverse, range(2, 6), 100)
    table("long.csv", "ab", reverse, range(6, 11), 300)
    data = json.loads(csi("discover", "--labelled=short.csv", "--labelled=long.csv", "--json").out)
    assert (data["seed_sizes"], data["rule"]["combine"]) == ([2, 10], "R + L")


def test_no_rule_exits_with_1_and_writes_nothing(csi):
    result = csi("discover", "run-length", "--seed-sizes=6..10", "--out=rule.py", "--json")
    report = json.loads(result.out)
    assert (result.status, report["found"], report["rule"]) == (1, False, None)
    assert "too narrow" in report["reason"] and not Path("rule.py").exists()


def test_a_labelled_file_needs_no_model_if_it_holds_its_parts_and_its_text_stays_text(csi):
    odd = '""" + exit(3) + \'{0}\\\n#'
    table("small.csv", "abc", lambda x: odd if "aa" in x else "no", range(1, 9), 400)
    result = csi("discover", "--labelled=small.csv", "--out=rule.py", "--json")
    report = json.loads(result.out)
    assert report["found"] and not report["seed_model"]
    assert report["rule"]["error"]["wrong"] == 0 < report["rule"]["error"]["interval"][1] < 0.02
    scope = {}
    exec(Path("rule.py").read_text(encoding="utf-8"), scope)
    assert scope["Discovered"]().combine(("ab", "aa"), ("no", odd)) == odd


def test_missing_parts_come_from_a_trained_or_a_borrowed_model(csi, monkeypatch):
    table("small.csv", "abcdefghij", reverse, range(4, 11), 200)
    table("large.csv", "abcdefghij", reverse, [16], 20)
    learner = "--learner=learner.py:Reverser"
    first = csi("discover", "--labelled=small.csv", learner, "--out=rule.py")
    assert first.status == 0 and "training a seed model" in first.err
    files = ["--labelled=small.csv", "--unlabelled=large.csv"]
    assert csi("run", "rule.py", *files, learner, "--out=run").status == 0
    assert csi("export", "run", "--out=export").status == 0
    examples = [*map(json.loads, Path("export/examples.jsonl").read_text().splitlines())]
    composed = [(e["problem"], e["label"]) for e in examples if len(e["problem"]) == 16]
    assert composed and all(label == reverse(x) for x, label in composed)
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another-user").absolute()))
    borrowing = ["discover", "--labelled=small.csv", "--seed-model=run", "--json"]
    assert "--trust-code" in csi(*borrowing).err
    report = json.loads(csi(*borrowing, "--trust-code").out)
    assert (report["rule"]["combine"], report["guessed_parts"]) == ("R + L", True)


def test_the_function_gives_what_the_command_prints(csi):
    result = discover("task.py")
    assert csi("discover", "task.py").out == f"{result}\n"
    assert json.loads(csi("discover", "task.py", "--json").out) == result.to_dict()
    assert result.rows()[0]["combine"] == "L + R" and "modulo 100" in result._repr_html_()


def test_a_task_object_gives_a_pair_that_holds_and_survives_pickling():
    class Sum(Task):  # named like a class of ours, which the source must not import
        def __init__(self, factor):
            self.factor = factor

        def sample(self, size, rng):
            return "".join(rng.choices("0123456789", k=size))

        def solve(self, x):
            return self.factor * sum(map(int, x))

    for task, sizes in [(Sum(3), range(3, 11)), (Multiplication(), "1..4")]:
        result = discover(task, seed_sizes=sizes)
        assert "class Discovered(Rule)" in result.source and isinstance(result.task, type(task))
        assert "import Sum" not in result.source
        pair = cloudpickle.loads(cloudpickle.dumps((result.task, result.rule)))
        assert check(*pair, sizes="2..12", trials=30, only="exact").holds


class Untrainable:
    def fit(self, rounds):
        raise AssertionError("training began")

    def predict(self, problems):
        return [None] * len(problems)


@pytest.mark.parametrize("style", [str.lower, lambda x: x.capitalize() + "."])
def test_prose_is_named_before_any_training_and_a_list_of_words_is_not(style):
    rng = Random(0)
    nouns, verbs = ["film", "plot", "cast", "music", "ending"], ["was", "seemed", "felt"]
    adjectives = ["dull", "great", "slow", "moving", "odd"]

    def sentence():
        words = [rng.choice(["the", "this", "its"]), rng.choice(nouns), rng.choice(verbs)]
        words += [*["very"] * rng.randrange(3), rng.choice(adjectives)]
        return " ".join(words) + (f" and {sentence()}" if rng.random() < 0.7 else "")

    def search(problems):
        rows = "".join(f"{x},{'great' in x}\n" for x in problems)
        Path("rows.csv").write_text("problem,label\n" + rows)
        return discover(labelled="rows.csv", learner=Untrainable)

    result = search(style(f"{sentence()} but {sentence()}") for _ in range(600))
    assert result.rule is None and "prose" in result.to_dict()["reason"]
    words = nouns + verbs + adjectives
    with pytest.raises(AssertionError, match="training began"):
        search(" ".join(rng.choices(words, k=rng.randint(5, 14))) for _ in range(600))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a TASK"),
        (["additon"], "did you mean addition"),
        (["task.py:Halves"], "leave out :Halves"),
        (["learner.py"], "has no Task"),
        (["task.py", "--seed-sizes=9..3"], "--seed-sizes"),
        (["task.py", "--seed-sizes=3..1000"], "at most 64"),
        (["task.py", "--out=task.py", "--force"], "part of the task"),
        (["task.py", "--out=rule.txt"], "a Python file"),
        (["task.py", "--out=absent/rule.py"], "no such folder"),
        (["task.py", "--seed-model=run"], "need --labelled"),
        (["--labelled=absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_line(csi, arguments, cause):
    result = csi("discover", *arguments)
    assert (result.status, result.err.count("\n")) == (2, 1) and cause in result.err
    assert Path("task.py").read_text() == SUM
