import json
import shlex

import pytest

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


def test_a_users_file_holds(csi, write):
    result = csi("check", write(), *QUICK)
    assert (result.status, result.err) == (0, "")
    for words in ("sizes 2..64", "partial cheating goes unseen", "offers one cut", "Halves holds"):
        assert words in result.out


@pytest.mark.parametrize("target", ["addition", "run-length", "multiplication"])
def test_built_in_rules_hold_and_are_measured(csi, target):
    result = csi("check", target, "--parts", 3, "--cut", "unbalanced", "--json", *QUICK)
    [rule] = json.loads(result.out)["rules"]
    assert result.status == 0
    assert all(check["trials"] > 0 for check in rule["checks"] if check["status"] != "skipped")
    assert list(rule["rates"]) == ["filtered", "unfiltered", "agreement"]
    assert [row["size"] for row in rule["rates"]["filtered"]] == [2, 4, 8, 16, 32, 64]


def test_parts_reach_the_built_in_rule(csi):
    result = csi("check", "addition", "--parts", 4, "--sizes", 16, "--json")
    [row] = json.loads(result.out)["rules"][0]["rates"]["filtered"]
    assert row["acceptance"]["rate"] == pytest.approx(1 / 8, abs=0.04)


@pytest.mark.parametrize(
    ("combine", "check"),
    [
        ("(labels[1] + labels[0])[:50]", "exact"),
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
    first = failure(csi("check", file, "--seed", 7, "--json", *QUICK))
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
        (["addition", "--sizes", "9..3"], "must rise"),
        (["addition", "--sizes", "2..99999"], "at most 2000"),
        (["addition", "--sizes", "1..4"], "from 2"),
        (["addition", "--sizes", "big"], "as in 2..64"),
        (["addition", "--trials", "0"], "from 1 to"),
        (["addition", "--trials", "many"], "--trials"),
        (["addition", "--parts", "1"], "--parts"),
        (["addition", "--only", "nothing"], "--only"),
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
        ("x[::-1]", "x[::-1", [], "reverse.py:7: SyntaxError"),
        ("", "", ["--cut", "random"], "for built-in rules"),
    ],
)
def test_an_unusable_file_is_bad_input(csi, write, old, new, flags, cause):
    result = csi("check", write(old, new), *flags)
    assert result.status == 2
    assert cause in result.err
