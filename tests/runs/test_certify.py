import csv
import json
import re
from itertools import product
from pathlib import Path
from random import Random

import pytest

from csi_theory import open_run
from csi_theory.runs.certificate import Finding, order_leaves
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
    run, task = open_run(folder.out), open_run(folder.out).experiment.dataset.task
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
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert re.search(r"contradict \d+ of \d+ true ones .* is composed as \(9, ", result.err)


@pytest.mark.parametrize("rare_sizes", [True, False])
def test_the_headline_weighs_sizes_as_the_file_does_or_says_what_it_covers(csi, folder, rare_sizes):
    answer_with(folder, "x[::-1] if len(x) <= 8 else x")
    problems = folder.strings([8], 0, 600) + folder.strings(range(9, 39), 0, 20)
    (folder.path / "large.txt").write_text("\n".join(problems))
    csi(*folder.command("--rounds=1", *["--set=test.rare_sizes=false"] * (not rare_sizes)))
    found, text = report(csi, folder.out, "--problems=30"), csi("certify", folder.out).out
    if rare_sizes:
        assert found["covered"] == 1 and "speaks for only" not in text
        assert 0.3 < found["all"]["certified"] < 0.5 < found["all"]["upper"] < 0.7
        assert len(found["sizes"]) > 20 > len(text.split("\n\n")[1].splitlines())
    else:
        assert found["covered"] == found["all"]["covered"] == 1 - 600 / len(problems)
        assert re.match(r"The accuracy at size 8 is at least 0.9.*\n.* only 49.\d% of your", text)


def test_an_easy_test_file_does_not_speak_for_the_unlabelled_one(csi, folder):
    answer_with(folder, "x[::-1] if len(x) <= 8 else x")
    folder.label("test.csv", set(folder.strings([8], 1, 1000)) - set(folder.large))
    csi(*folder.command("--rounds=1", "--test", folder.path / "test.csv"))
    found = report(csi, folder.out)
    assert found["all"]["certified"] < 0.5 < 0.9 < found["all"]["proved"]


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
    assert (result.status, f"labels contradict {wrong} of" in result.err) == (2, True)


def test_a_wrong_row_is_left_out_under_every_strategy_and_is_never_a_leaf(csi, folder):
    file = folder.path / "small.csv"
    file.write_text(file.read_text().replace("\n01,10\n", "\n01,77\n"))
    result = csi(*folder.command())
    assert (result.status, "the labels on line 3 explain" in result.out + result.err) == (0, True)
    seed = open_run(folder.out).examples(0)
    assert "01" not in dict(seed)
    found = report(csi, folder.out)
    assert (found["suspects"], found["all"]["refuted"]) == (1, 0)
    assert "rests on the rows that remain" in csi("certify", folder.out).out
    folder.out = folder.path / "direct"
    csi(*folder.command("--strategy=direct", "--seed=1", "--rounds=0"))
    assert open_run(folder.out).examples(0) == seed


def test_leaves_without_labels_are_written_out_and_read_back(csi, folder):
    folder.label("small.csv", folder.small[::2])
    csi(*folder.command())
    before = report(csi, folder.out)
    assert before["all"]["agreement"] == 1 > 2 * before["all"]["proved"]
    listed = leaves(folder)
    assert len(listed) == before["unlabelled_leaves"] and not {*listed} & {*folder.small[::2]}
    folder.label("run/leaves.csv", listed)
    after = report(csi, folder.out)
    assert (after["all"]["proved"], after["unlabelled_leaves"]) == (1, 0)
    assert after["all"]["certified"] == before["first_leaves"]["certified"]
    text = (folder.out / "leaves.csv").read_text()
    (folder.out / "leaves.csv").write_text(re.sub(r",\d+", ",wrong", text))
    result = csi("certify", folder.out)
    assert (result.status, "nothing is certified" in result.err) == (2, True)


def test_the_first_hundred_leaves_go_as_far_as_promised_with_random_cuts(csi, folder):
    rule = folder.path / "rule.py"
    cut = "return x[: (k := rng.randint(len(x) // 3, 2 * len(x) // 3) or 1)], x[k:]  # "
    rule.write_text(rule.read_text().replace("return x[: len", cut))
    folder.label("small.csv", folder.strings([3, 4, 5], 2, 10))
    csi(*folder.command())
    before = report(csi, folder.out)
    assert before["unlabelled_leaves"] > before["first_leaves"]["leaves"] == 100
    folder.label("given.csv", leaves(folder)[:100])
    after = report(csi, folder.out, "--labels", folder.path / "given.csv")
    assert after["all"]["reached"] >= before["first_leaves"]["reached"] > before["all"]["reached"]


def test_leaves_that_settle_most_problems_come_first():
    missing = ["abcd", "ef", "g", "ef", "g", "e"]
    assert order_leaves(Finding(0, 0, 0, frozenset(m), True) for m in missing) == [*"egfabcd"]


@pytest.mark.parametrize("copy", [False, True])
def test_leaves_with_white_space_or_a_formula_at_an_edge_are_read_back(csi, folder, copy):
    answer_with(folder, "x[::-1]")
    rng = Random(0)
    folder.label("small.csv", ["a", "aa"])
    problems = {f"a{''.join(rng.choices('a =', k=6))}a" for _ in range(200)}
    (folder.path / "large.txt").write_text("\n".join(sorted(problems)))
    csi(*folder.command("--rounds=0", "--set=model.codec=characters"))
    assert report(csi, folder.out) == report(csi, folder.out)
    assert sorted(leaves(folder)) == [" ", "'="]
    name = "copy.csv" if copy else "run/leaves.csv"
    (folder.path / name).write_text("problem,label\n , \n'=,=\n")
    found = report(csi, folder.out, *["--labels", folder.path / name] * copy)
    assert (found["all"]["proved"], found["unlabelled_leaves"]) == (1, 0)
    (folder.out / "leaves.csv").write_text("problem,label\n , \n =,=\n")  # as releases wrote it
    assert report(csi, folder.out)["all"]["proved"] == 1


def test_a_file_of_labels_may_have_its_own_columns_and_encoding(csi, folder):
    answer_with(folder, "x[::-1]")
    folder.label("small.csv", ["a", "aa"])
    problems = ("".join(x) for x in product("aж", repeat=8))
    (folder.path / "large.txt").write_text("\n".join(problems), encoding="utf-8")
    csi(*folder.command("--rounds=0"))
    file = folder.path / "mine.csv"
    file.write_text("ж;ж\n", encoding="cp1251")
    found = report(csi, folder.out, "--labels", file, "--columns=1,2", "--encoding=cp1251")
    assert (found["all"]["proved"], found["unlabelled_leaves"]) == (1, 0)
    file.write_text("problem,mine\nж,ж\n", encoding="utf-8")
    assert "mine.csv: it holds no label" in csi("certify", folder.out, "--labels", file).err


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
