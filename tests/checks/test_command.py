import json
import os
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from csi_theory.checks.properties import CHECKS

REVERSE = """\
from csi_theory import Rule, Task

class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))
    def solve(self, x):
        return x[::-1]

class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]
    def combine(self, parts, labels):
        return labels[1] + labels[0]
"""
QUICK = ("--trials", 40)


@pytest.fixture
def write(tmp_path):
    def write(old="", new="", more=""):
        file = tmp_path / "my [red] rules" / "reverse.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(REVERSE.replace(old, new) + more)
        return file

    return write


@pytest.mark.usefixtures("other_processes")
def test_a_users_file_holds(csi, write):
    result = csi("check", write(), *QUICK)
    assert (result.status, result.err) == (0, "")
    assert "another process" not in result.out
    for words in ("sizes 2..64", "partial cheating goes unseen", "offers one cut", "Halves holds"):
        assert words in result.out
    assert result.out.startswith("Halves holds in every trial")
    assert result.out.count("filtered  64") == 1


@pytest.mark.parametrize("target", ["addition", "addition:Carry", "run-length", "multiplication"])
def test_built_in_rules_hold_and_are_measured(csi, target):
    result = csi("check", target, "--parts", 3, "--cut", "unbalanced", "--json", *QUICK)
    [rule] = json.loads(result.out)["rules"]
    assert result.status == 0
    assert all(check["trials"] > 0 for check in rule["checks"] if check["status"] != "skipped")
    unfiltered = [] if target == "addition:Carry" else ["unfiltered"]
    assert list(rule["rates"]) == ["filtered", *unfiltered, "agreement"]
    assert [row["size"] for row in rule["rates"]["filtered"]] == [2, 4, 8, 16, 32, 64]


def test_parts_reach_the_built_in_rule(csi, monkeypatch):
    monkeypatch.setattr("csi_theory.checks.examine.CHECKS", {"join": CHECKS["join"]})
    result = csi("check", "addition", "--parts", 4, "--sizes", 16, "--json")
    [row] = json.loads(result.out)["rules"][0]["rates"]["filtered"]
    assert row["acceptance"]["rate"] == pytest.approx(1 / 8, abs=0.04)


@pytest.mark.parametrize(
    ("combine", "check"),
    [
        ("(labels[1] + labels[0])[:11]", "exact"),
        ("(labels[1] + labels[0]).replace('bcd', 'b')", "exact"),
        ("''.join(parts)[::-1]", "honest"),
        ("None", "accepts"),
    ],
)
def test_the_replay_command_reproduces_the_failure(csi, write, combine, check):
    def failure(result):
        assert result.status == 1
        return next(c for c in json.loads(result.out)["rules"][0]["checks"] if c["name"] == check)

    file = write("labels[1] + labels[0]", combine)
    first = failure(
        csi("check", file, "--sizes=2..20", "--seed", 7, "--only", check, "--json", *QUICK)
    )
    again = failure(csi(*shlex.split(first["replay"])[1:], "--json"))
    assert first["status"] == "failed"
    assert first["counterexample"]
    assert (again["counterexample"], again["replay"]) == (first["counterexample"], first["replay"])


def test_each_rule_of_a_file_is_checked_unless_one_is_named(csi, write):
    file = write(more="class Kept(Halves):\n    combine = lambda s, p, labels: ''.join(labels)\n")
    result = csi("check", file, "--sizes", "2..4", *QUICK)
    assert result.status == 1
    for words in ("Halves holds", "Kept fails: exact", "problem         'ab'", f"{file}:Kept"):
        assert words in result.out
    assert result.out.startswith("Kept fails: exact")
    assert "problem" in result.out.splitlines()[4]
    assert csi("check", f"{file}:Halves", "--sizes", "2..4", *QUICK).status == 0


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("labels[1] +", "labels[2] +", ":13, in combine: IndexError"),
        ("x[::-1]", "x[::-1] if len(x) < 9 else 1 / 0", ":7, in solve: ZeroDivisionError"),
        ("rng.choices", "rng.sample", ":5, in sample: ValueError"),
        ("labels[1] + labels[0]", "__import__('sys').exit()", ":13, in combine: SystemExit"),
    ],
)
def test_an_exception_is_shown_once_with_the_users_line(csi, write, old, new, where):
    file = write(old, new)
    result = csi("check", file, "--sizes", "2..12", *QUICK)
    assert result.status == 1
    assert result.out.count(f"failed: {file}{where}") == 1
    assert "Traceback" not in result.out + result.err


def test_what_a_rule_prints_stays_out_of_the_json(csi, write):
    result = csi("check", write(more="print('loaded')\n"), "--sizes", 2, "--json", *QUICK)
    assert json.loads(result.out)["holds"] is True
    assert result.err == "loaded\n"


@pytest.mark.parametrize("sizes", ["4..6", "4-6", " 4 .. 6", "4–6"])
def test_numbers_as_people_type_them(csi, sizes):
    result = csi(
        "check", "addition", "--sizes", sizes, "--trials", "1,000", "--only=join", "--json"
    )
    assert (json.loads(result.out)["sizes"], json.loads(result.out)["trials"]) == ([4, 6], 1000)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["adition"], "did you mean addition"),
        (["missing.py"], "no such file"),
        (["addition", "--sizes", "9..3"], "rising range"),
        (["addition", "--sizes", "2..99999"], "1..2000"),
        (["addition", "--sizes", "1..4"], "of 2 or more"),
        (["addition", "--sizes", "big"], "rising range"),
        (["addition", "--trials", "0"], "of 1 or more"),
        (["addition", "--trials", "many"], "--trials"),
        (["addition", "--seed", "1.5"], "--seed"),
        (["addition", "--columns", "a,b"], "need --labelled or --unlabelled"),
        (["addition", "--labelled", "missing.csv"], "missing.csv"),
        (["addition", "--labelled", "small.csv", "--sizes", "2..4"], "leave out --sizes"),
        (["addition", "--parts", "1"], "--parts"),
        (["addition", "--only", "nothing"], "no check 'nothing'"),
        (["addition", "--cut", "nowhere"], "cut"),
    ],
)
def test_bad_input_is_refused_in_one_line(csi, arguments, cause):
    result = csi("check", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@pytest.mark.parametrize(
    ("old", "new", "flags", "cause"),
    [
        ("def combine", "def combined", [], "Halves needs a method combine"),
        ("def sample", "def drawn", [], "give its problems with --labelled or --unlabelled"),
        ("", "", ["--cut", "random"], "rule.cut applies only to addition"),
    ],
)
def test_an_unusable_file_is_bad_input(csi, write, old, new, flags, cause):
    result = csi("check", write(old, new), *flags)
    assert result.status == 2
    assert cause in result.err


def test_an_order_that_is_fixed_as_the_file_loads_is_seen_and_no_file_is_left(write):
    file = write('"abcdefghij"', "LETTERS", more='LETTERS = list(set("abcdefghij"))\n')
    arguments = [sys.executable, "-m", "csi_theory", "check", file.name, "--only=deterministic"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    result = subprocess.run(
        [*arguments, "--trials=10"], cwd=file.parent, env=environment, capture_output=True
    )
    assert result.returncode == 1
    assert b"PYTHONHASHSEED" in result.stdout
    assert list(file.parent.iterdir()) == [file]


RULE = REVERSE[: REVERSE.index("class Reverse")] + REVERSE[REVERSE.index("class Halves") :]


@pytest.fixture
def on_files(csi, tmp_path):
    def check(rule, *flags, longest=3, rows=(), large=("abbabaab", "bbabbaaabab")):
        small = ["".join(x) for n in range(1, longest + 1) for x in product("ab", repeat=n)]
        lines = ["word;reversed", *rows, *(f"{x};{x[::-1]}" for x in small)]
        for name, text in {"rule.py": [rule], "small.csv": lines, "large.txt": large}.items():
            (tmp_path / name).write_text("\n".join(text))
        files = ["--labelled", tmp_path / "small.csv", "--unlabelled", tmp_path / "large.txt"]
        return csi("check", tmp_path / "rule.py", *files, "--columns", "word,reversed", *flags)

    return check


def statuses(result):
    return {c["name"]: c["status"] for c in json.loads(result.out)["rules"][0]["checks"]}


def test_a_rule_alone_is_tested_on_the_rows_whose_parts_are_labelled(on_files):
    result = on_files(RULE, "--json", rows=["cd;dc"])
    counts = {"rows": 15, "atoms": 0, "tested": 12, "accepted": 12, "wrong": 0, "suspects": []}
    assert (result.status, json.loads(result.out)["rules"][0]["labelled"]) == (0, counts)
    skipped = {name for name, status in statuses(result).items() if status != "passed"}
    assert skipped == {"join", "no-solve", "cuts"}


def test_a_row_that_contradicts_the_rule_is_named_and_replayed(csi, on_files):
    result = on_files(RULE, rows=["abab;abab"])
    assert result.status == 1
    assert "13 of 15 labelled rows have parts that are labelled too" in result.out
    assert "exact failed: the labels on line 2 of" in result.out
    replay = shlex.split(result.out.split("replay: ")[1].splitlines()[0])
    assert "exact failed: the labels on line 2 of" in csi(*replay[1:]).out


def test_repeated_files_are_merged_and_replayed(csi, on_files, tmp_path):
    more = tmp_path / "more.csv"
    more.write_text("word,reversed\nabab,abab\n")
    result = on_files(RULE, "--only=exact", "--labelled", more)
    assert "13 of 15 labelled rows" in result.out and f"line 2 of {more} explain" in result.out
    replay = shlex.split(result.out.split("replay: ")[1].splitlines()[0])
    assert csi(*replay[1:]).out == result.out
    more.write_text("word,reversed\nab,ab\n")
    assert "two labels" in on_files(RULE, "--labelled", more).err


def test_contradictions_everywhere_blame_the_rule(on_files):
    wrong = RULE.replace("labels[1] + labels[0]", "labels[0] + labels[1]")
    result = on_files(wrong, "--only=exact")
    assert (result.status, "the rule is probably wrong" in result.out) == (1, True)
    result = on_files(wrong + "    exact = False\n", "--only=exact")
    assert result.status == 0
    assert result.out.splitlines()[0].endswith("sets exact = False, and contradicts 8 rows.")
    assert "holds" not in result.out


def test_a_wrong_row_fails_no_other_check(on_files):
    found = statuses(on_files(RULE, "--json", rows=["aab;aab"], longest=2, large=["aabaab"]))
    assert [name for name, status in found.items() if status == "failed"] == ["exact"]


@pytest.mark.parametrize("on_file", [False, True])
def test_without_true_labels_the_checks_that_need_none_run(csi, write, tmp_path, on_file):
    (tmp_path / "large.txt").write_text("abcd\nabcde\n")
    flags = ["--unlabelled", tmp_path / "large.txt"] if on_file else ["--sizes=2..6", *QUICK]
    file = write("def solve", "def solved")
    found = statuses(csi("check", file, *flags, "--json"))
    passed = {name for name, status in found.items() if status == "passed"}
    assert passed == {"smaller", "deterministic", "unchanged", "types", "problem-text"}
    assert "failed" not in found.values()
    result = csi("check", file, *flags, "--json")
    assert (result.status, json.loads(result.out)["holds"]) == (0, None)
    assert "exactness was not tested" in csi("check", file, *flags).out.splitlines()[0]
    file.write_text(file.read_text().replace("x[: len(x) // 2], x", "x, x"))
    assert statuses(csi("check", file, *flags, "--json"))["smaller"] == "failed"


def test_two_cuts_of_an_unlabelled_problem_expose_a_rule_that_no_row_can(on_files):
    rule = RULE.replace("return x[: len(x) // 2], x[len(x) // 2 :]", "return cut(x, rng)")
    rule += "def cut(x, rng):\n    return x[: (k := rng.randrange(1, len(x)))], x[k:]\n"
    assert statuses(on_files(rule, "--json"))["cuts"] == "passed"
    rule = rule.replace("labels[0]", "labels[0] if len(''.join(parts)) < 7 else ''.join(labels)")
    found = statuses(result := on_files(rule, "--json"))
    assert (result.status, found["exact"], found["cuts"]) == (1, "passed", "failed")


def test_an_atom_must_be_labelled(on_files):
    rule = RULE.replace("return x[: len", "return [x] if x[0] == 'c' else halves(x)  # ")
    rule = rule.replace("labels[1] + labels[0]", "''.join(reversed(labels))")
    rule += "def halves(x):\n    return x[: len(x) // 2], x[len(x) // 2 :]\n"
    result = on_files(rule, rows=["cab;bac"])
    assert (result.status, "their own only part: 1." in result.out) == (0, True)
    assert statuses(on_files(rule, "--json", large=["cabba"]))["smaller"] == "failed"


def test_a_wrong_atom_is_shown_as_the_suspect_and_is_still_an_atom(on_files):
    rule = RULE.replace("return x[: len", "return [x] if x == 'cd' else halves(x)  # ")
    rule = rule.replace("labels[1] + labels[0]", "''.join(reversed(labels))")
    rule += "def halves(x):\n    return x[: len(x) // 2], x[len(x) // 2 :]\n"
    result = on_files(rule, rows=["cd;cd", "acd;dca", "bcd;dcb"])
    assert result.out.startswith("Halves fails: exact (")
    assert "either they are wrong, or the rule misses a case" in result.out
    assert "suspect         line 2 labels 'cd' as 'cd'" in result.out


def test_a_lenient_correct_hides_no_fault_of_the_rule(csi, tmp_path):
    file = tmp_path / "prefix.py"
    file.write_text("from tests.checks.rules import BestPrefix, KeepsTotal, LosesTotal\n")
    result = csi("check", file, "--only=exact", "--only=bracketings", "--sizes=2..6", *QUICK)
    assert result.out.startswith("LosesTotal fails: exact, bracketings (")
    assert "passes Task.correct, but is not the whole true label" in result.out
    assert "KeepsTotal holds in every trial" in result.out
