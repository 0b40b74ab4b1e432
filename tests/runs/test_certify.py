import csv
import json
import re
from itertools import product
from pathlib import Path
from random import Random

import pytest

from csi_theory import Rule, certify, open_run
from csi_theory.tasks import Addition

PEAK = Path(__file__).parents[2] / "examples" / "peak.py"
LEARNER = """
class Fixed:
    def fit(self, rounds): pass
    def save(self, folder): pass
    def load(self, folder): pass
    def predict(self, problems): return [self.answer(x) for x in problems]
    def answer(self, x): return {}
"""


def report(csi, *arguments):
    result = csi("certify", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def assumed(csi, *arguments):
    return report(csi, *arguments, "--assume-exact")


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return labels[1] + labels[0]


def answer_with(folder, expression):
    (folder.path / "fixed.py").write_text(LEARNER.format(expression))
    folder.learner = ["--learner", f"{folder.path / 'fixed.py'}:Fixed"]


def run_task(csi, folder, source, answer):
    """A run of a task with a solver, whose model gives `answer`."""
    file = folder.path / "task.py"
    file.write_text(source + LEARNER.format(answer))
    flags = ["--seed-sizes=2..4", "--step=4", "--rounds=1", "--set=test.problems=30"]
    flags += ["--set=data.seed_examples=20", "--set=data.examples=30"]
    result = csi("run", file, "--learner", f"{file}:Fixed", *flags, "--out", folder.out)
    assert result.status == 0, result.err
    return result


def leaves(folder, name="leaves.csv"):
    with (folder.out / name).open(newline="") as file:
        return [row["problem"] for row in csv.DictReader(file)]


def test_a_real_adder_is_certified_without_any_large_label(csi, adder, monkeypatch):
    solve = Addition.solve
    flags = ["--sizes=8", "--problems=200"]
    with_solver = report(csi, adder, *flags, "--rule=addition:Carry")

    def poisoned(self, x):
        assert len(x.a) <= 4
        return solve(self, x)

    monkeypatch.setattr(Addition, "solve", poisoned)
    (own,) = report(csi, adder, *flags)["sizes"]
    (carry,) = report(csi, adder, *flags, "--rule=addition:Carry")["sizes"]
    assert [carry] == with_solver["sizes"]
    assert (carry["size"], carry["problems"], carry["reached"]) == ("8", 200, 1)
    assert own["reached"] < 1
    assert 0.5 < own["certified"] < carry["certified"] < carry["agreement"] <= carry["upper"]
    seed = csi("certify", adder, "--round=0", "--sizes=8", "--problems=50")
    assert "is at least 0.000" in seed.out and "differs from the composed label" in seed.out


def test_a_model_that_is_careless_of_what_only_the_rule_needs_is_refuted(csi, folder):
    halves = "max(self.answer(x[: len(x) // 2]), self.answer(x[len(x) // 2 :]))"
    answer = f"{halves} if len(x) > 4 else (0, Peak().solve(x)[1])"
    result = run_task(csi, folder, PEAK.read_text(), answer)
    assert "wrong parts" in result.out and "faulty rule" not in result.out
    run, task = open_run(folder.out), open_run(folder.out).dataset.task
    problems = ["".join(x) for x in product("+-", repeat=8)]
    right = [y[1] == task.solve(x)[1] for x, y in zip(problems, run.predict(problems), strict=True)]
    found = report(csi, folder.out, "--sizes=8", "--delta=0.001")["all"]
    assert 0.5 < found["certified"] < sum(right) / 256 < found["upper"] < 0.9
    assert run.accuracy()[4] == 1  # the answer is scored, and not the whole label
    assert 0 < found["seen"] < found["problems"] == 1000


def test_a_model_that_always_says_zero_agrees_with_itself_and_gets_zero(csi, folder):
    source = PEAK.read_text().replace("return heights[-1], max(heights)", "return 0, len(x)")
    source = source.replace("max(left_peak, left_end + right_peak)", "left_peak + right_peak")
    run_task(csi, folder, source, "(0, 0) if len(x) > 4 else (0, len(x))")
    found = report(csi, folder.out, "--sizes=8", "--problems=100")["all"]
    assert (found["certified"], found["refuted"], found["upper"] < 0.03) == (0, 1, True)


def test_the_diagnosis_does_not_blame_a_filter_that_wrong_parts_slip_past(csi, folder):
    source = PEAK.read_text() + "\n    def accept(self, parts, labels): return labels[0][0] == 0\n"
    result = run_task(csi, folder, source, "(0, Peak().solve(x[:4])[1])")
    assert "wrong parts" in result.out and "faulty rule" not in result.out


@pytest.mark.parametrize("where", ["True", "len(parts[0]) > 3"])
def test_a_rule_that_is_right_only_in_the_answer_certifies_nothing(csi, folder, where):
    source = PEAK.read_text().replace(
        "return left_end + r", f"return 9 if {where} else left_end + r"
    )
    run_task(csi, folder, source, "Peak().solve(x)")
    result = csi("certify", folder.out, "--sizes=8", "--problems=20")
    assert (result.status, "at least" in result.out) == (1, False)
    assert re.search(r"contradicts \d+ of .* is composed as \(9, ", result.out)
    assert csi("certify", folder.out, "--sizes=8", "--assume-exact").status == 1


def test_the_headline_weighs_sizes_as_the_file_does_or_says_what_it_covers(csi, folder):
    answer_with(folder, "x[::-1] if len(x) <= 8 else x")
    problems = folder.strings([8], 0, 600) + folder.strings(range(9, 39), 0, 20)
    (folder.path / "large.txt").write_text("\n".join(problems))
    csi(*folder.command("--rounds=1"))
    found, text = report(csi, folder.out, "--problems=30"), csi("certify", folder.out).out
    assert found["covered"] == 1 and text.startswith("If the rule is exact")
    assert 0.3 < found["all"]["certified"] < 0.5 < found["all"]["upper"] < 0.7
    assert len(found["sizes"]) > 20 > len(text.split("\n\n")[1].splitlines())
    assert "fewer than the 1,000" in text and not found["all"]["fewer_than_asked"]
    one_size = report(csi, folder.out, "--sizes=8")
    assert 0.4 < one_size["covered"] < 0.6 < 0.9 < one_size["all"]["certified"]
    assert one_size["sizes"][0]["upper"] == one_size["all"]["upper"]


@pytest.mark.parametrize(("size", "accuracy"), [(8, 1), (20, 0)])
def test_a_test_file_gets_its_own_certificate(csi, folder, size, accuracy):
    answer_with(folder, "x[::-1] if len(x) <= 8 else x")
    folder.label("test.csv", set(folder.strings([size], 1, 300)) - set(folder.large))
    csi(*folder.command("--rounds=1", "--test", folder.path / "test.csv"))
    found = report(csi, folder.out)
    assert 0.2 < found["all"]["certified"] < 0.5 < found["all"]["upper"] < 0.8
    assert found["test"]["certified"] <= accuracy <= found["test"]["upper"]
    assert found["test"]["upper"] - found["test"]["certified"] < 0.02


def test_unanswered_problems_are_counted_and_named(csi, folder):
    answer_with(folder, "x[::-1] if len(x) <= 4 else None")
    csi(*folder.command("--rounds=0"))
    found = report(csi, folder.out)["all"]
    assert found["unanswered"] == found["problems"] and found["upper"] < 0.1
    assert "unanswered" in csi("certify", folder.out).out.split("\n\n")[0]


@pytest.mark.parametrize("answers_only", [False, True])
def test_a_test_row_withdraws_a_certificate_and_never_raises_one(csi, folder, answers_only):
    """Every label writes 1 for 7, which the rule cannot notice."""
    answer_with(folder, "x[::-1].replace('7', '1')")
    rows = [f"{x},{x[::-1].replace('7', '1')}\n" for x in folder.small]
    (folder.path / "small.csv").write_text("".join(["problem,label\n", *rows]))
    tests = folder.strings([7], 1, 30)
    answer = (lambda x: x[-1]) if answers_only else (lambda x: x[::-1])
    rows = [f"{x},{answer(x)}\n" for x in tests]
    (folder.path / "test.csv").write_text("".join(["problem,label\n", *rows]))
    if answers_only:
        with (folder.path / "rule.py").open("a") as file:
            file.write("from csi_theory import Task\nclass First(Task):\n")
            file.write("    def write_answer(self, label): return label[0]\n")
    csi(*folder.command("--rounds=1", "--test", folder.path / "test.csv"))
    result = csi("certify", folder.out, "--sizes=8")
    wrong = sum("7" in answer(x) for x in tests)
    assert (result.status, f"contradicts {wrong} of" in result.out) == (1, True)


def test_a_wrong_row_is_left_out_under_every_strategy_and_is_never_a_leaf(csi, folder):
    file = folder.path / "small.csv"
    file.write_text(file.read_text().replace("\n01,10\n", "\n01,77\n"))
    result = csi(*folder.command())
    assert (result.status, "the labels on line 3 of" in result.out + result.err) == (0, True)
    seed = open_run(folder.out).examples(0)
    assert "01" not in dict(seed)
    withheld = csi("certify", folder.out, "--json")
    assert (withheld.status, json.loads(withheld.out)["all"]["certified"]) == (1, 0)
    found = report(csi, folder.out, "--assume-exact")
    assert (found["suspects"], found["all"]["refuted"], found["all"]["proved"]) == (1, 0, 1)
    folder.out = folder.path / "direct"
    csi(*folder.command("--strategy=direct", "--seed=1", "--rounds=0"))
    assert open_run(folder.out).examples(0) == seed


def test_leaves_without_labels_are_written_out_and_read_back(csi, folder):
    folder.label("small.csv", folder.small[::2])
    csi(*folder.command())
    before = report(csi, folder.out, "--assume-exact")
    assert before["all"]["agreement"] == 1 > 2 * before["all"]["proved"]
    listed = leaves(folder)
    assert len(listed) == before["unlabelled_leaves"] and not {*listed} & {*folder.small[::2]}
    folder.label("run/leaves.csv", listed)
    after = report(csi, folder.out, "--assume-exact")
    assert (after["all"]["proved"], after["unlabelled_leaves"]) == (1, 0)
    assert after["all"]["certified"] == before["first_leaves"]["certified"]
    text = (folder.out / "leaves.csv").read_text()
    (folder.out / "leaves.csv").write_text(re.sub(r",\d+", ",wrong", text))
    result = csi("certify", folder.out)
    assert (result.status, "No certificate" in result.out) == (1, True)


def test_the_first_leaves_go_as_far_as_promised_with_random_cuts(csi, folder):
    rule = folder.path / "rule.py"
    cut = "return x[: (k := rng.randint(len(x) // 3, 2 * len(x) // 3) or 1)], x[k:]  # "
    rule.write_text(rule.read_text().replace("return x[: len", cut))
    folder.label("small.csv", folder.strings([3, 4, 5], 2, 10))
    csi(*folder.command())
    before = report(csi, folder.out, "--assume-exact")
    assert before["unlabelled_leaves"] == before["first_leaves"]["leaves"] > 0
    folder.label("given.csv", leaves(folder)[:100])
    after = report(csi, folder.out, "--labels", folder.path / "given.csv", "--assume-exact")
    assert after["all"]["reached"] >= before["first_leaves"]["reached"] > before["all"]["reached"]


def test_leaves_that_settle_most_problems_come_first(tmp_path):
    problems = ["abcd", "ef", "gg", "fe", "ggg", "ee"]
    assert certify(None, Halves(), dict.fromkeys(problems, "?")).to_label[:7] == [*"egfabcd"]


def test_a_rule_is_tested_on_a_hundred_labels_that_the_user_is_asked_for(csi, folder):
    answer_with(folder, "x[::-1]")
    folder.label("small.csv", "0127")
    csi(*folder.command("--rounds=0"))
    first = csi("certify", folder.out)
    assert (first.status, "at least" in first.out, len(leaves(folder))) == (1, False, 100)
    assert all(any(part in x for x in folder.large) for part in leaves(folder))
    assert report(csi, folder.out, "--assume-exact")["all"]["proved"] == 1
    folder.label("given.csv", leaves(folder)[:99])
    assert csi("certify", folder.out, "--labels", folder.path / "given.csv").status == 1
    folder.label("run/leaves.csv", leaves(folder))
    found = report(csi, folder.out)
    assert (found["compared"], found["all"]["proved"], found["leaf_files"]) == (100, 1, [])


@pytest.mark.parametrize("copy", [False, True])
def test_leaves_with_white_space_or_a_formula_at_an_edge_are_read_back(csi, folder, copy):
    answer_with(folder, "x[::-1]")
    rng = Random(0)
    folder.label("small.csv", ["a", "aa"])
    problems = {f"a{''.join(rng.choices('a =', k=6))}a" for _ in range(200)}
    (folder.path / "large.csv").write_text("problem\n" + "\n".join(sorted(problems)))
    csi(*folder.command("--rounds=0", "--set=model.codec=characters", unlabelled="large.csv"))
    assert assumed(csi, folder.out) == assumed(csi, folder.out)
    assert sorted(leaves(folder)) == [" ", "'="]
    name = "copy.csv" if copy else "run/leaves.csv"
    (folder.path / name).write_text("problem,label\n , \n'=,=\n")
    found = assumed(csi, folder.out, *["--labels", folder.path / name] * copy)
    assert (found["all"]["proved"], found["unlabelled_leaves"]) == (1, 0)
    (folder.out / "leaves.csv").write_text("problem,label\n , \n =,=\n")  # with the other escape
    assert assumed(csi, folder.out)["all"]["proved"] == 1


def test_a_file_of_labels_may_have_its_own_columns_and_encoding(csi, folder):
    answer_with(folder, "x[::-1]")
    folder.label("small.csv", ["a", "aa"])
    problems = ("".join(x) for x in product("aж", repeat=8))
    (folder.path / "large.txt").write_text("\n".join(problems), encoding="utf-8")
    csi(*folder.command("--rounds=0"))
    file = folder.path / "mine.csv"
    file.write_text("ж;ж\n", encoding="cp1251")
    found = assumed(csi, folder.out, "--labels", file, "--columns=1,2", "--encoding=cp1251")
    assert (found["all"]["proved"], found["unlabelled_leaves"]) == (1, 0)
    file.write_text("problem,mine\nж,ж\n", encoding="utf-8")
    assert "mine.csv holds no label" in csi("certify", folder.out, "--labels", file).err


def test_no_bound_or_confidence_is_rounded_upwards(csi, folder):
    csi(*folder.command("--rounds=1"))
    for delta, confidence in [("0.00001", "0.99999"), ("1e-30", "0.999999999999")]:
        text = csi("certify", folder.out, "--delta", delta).out
        exact = report(csi, folder.out, "--delta", delta)["all"]
        low, high = map(float, re.search(r"least (\S+) and at most (\S+),", text).groups())
        assert f"with {confidence} confidence" in text
        assert exact["certified"] - 0.001 < low <= exact["certified"] < exact["upper"] <= high


def test_an_inexact_rule_certifies_nothing(csi, folder):
    (folder.path / "rule.py").write_text(
        (folder.path / "rule.py").read_text() + "    exact = False\n"
    )
    csi(*folder.command("--rounds=0"))
    result = csi("certify", folder.out)
    assert (result.status, "certifies nothing" in result.err) == (2, True)
