import csv
import json
import re
from random import Random

import pytest
from scipy.stats import binomtest

from csi_theory import Rule, Task
from csi_theory.config.keys import Config
from csi_theory.core.composing import Oracle
from csi_theory.datasets.sampled import SolverTruth
from csi_theory.runs.certificate import Tally, lower_bound, resolve_all
from csi_theory.tasks import Addition, Carry


def certified(task, rule, answer, size, seed_sizes, count, seed=0):
    rng, tally = Random(seed), Tally()
    problems = [task.sample(size, rng) for _ in range(count)]
    truth = SolverTruth(task, Config())
    for found in resolve_all(problems, [rule], truth, seed_sizes, Oracle(answer)):
        tally.add(found, task.solve, task.correct)
    return tally


def test_the_bound_is_clopper_and_pearsons():
    assert lower_bound(90, 100, 0.05) == pytest.approx(binomtest(90, 100).proportion_ci(0.9).low)


def test_a_model_that_always_says_zero_agrees_with_itself_and_gets_zero():
    tally = certified(Addition(), Carry(), lambda x: 0, 23, [3, 4, 5, 6, 7], 50)
    assert (tally.agreed, tally.proved) == (50, 0)


def test_the_bound_exceeds_the_truth_in_at_most_delta_of_trials():
    class Count(Task):
        def sample(self, size, rng):
            return "".join(rng.choices("0123", k=size))

        def solve(self, x):
            return x.count("1")

    class Add(Rule):
        def split(self, x, rng):
            return x[: len(x) // 2], x[len(x) // 2 :]

        def combine(self, parts, labels):
            return sum(labels)

    def answer(x):
        """Wrong on a quarter of the problems, and consistently so: agreement sees nothing."""
        return x.count("1") + sum(x[i : i + 2] == "00" for i in range(0, len(x), 2))

    truth, delta, trials = (15 / 16) ** 4, 0.2, 300
    tallies = [certified(Count(), Add(), answer, 8, [2], 20, seed) for seed in range(trials)]
    assert {tally.agreed for tally in tallies} == {20}
    exceeded = sum(lower_bound(tally.proved, 20, delta) > truth for tally in tallies)
    assert 0 < exceeded <= delta * trials


def test_a_real_adder_is_certified_without_any_large_label(csi, adder, monkeypatch):
    solve = Addition.solve

    def poisoned(self, x):
        assert len(x.a) <= 4
        return solve(self, x)

    monkeypatch.setattr(Addition, "solve", poisoned)
    flags = ["--sizes=8", "--problems=200", "--json"]
    (own,) = json.loads(csi("certify", adder, *flags).out)["sizes"]
    (carry,) = json.loads(csi("certify", adder, *flags, "--rule=addition:Carry").out)["sizes"]
    assert (carry["size"], carry["problems"], carry["reached"]) == ("8", 200, 1)
    assert own["reached"] < 1
    assert 0.5 < own["certified"] < carry["certified"] < carry["agreement"]
    seed = csi("certify", adder, "--round=0", "--sizes=8", "--problems=50")
    assert "is at least 0.000" in seed.out and "contradicts its own composition" in seed.out


def test_leaves_without_labels_are_written_out_and_read_back(csi, folder):
    folder.label("small.csv", folder.small[::2])
    csi(*folder.command())
    before = json.loads(csi("certify", folder.out, "--json").out)
    assert before["all"]["agreement"] == 1 > 2 * before["all"]["proved"]
    with (folder.out / "leaves.csv").open() as file:
        leaves = [row["problem"] for row in csv.DictReader(file)]
    assert len(leaves) == before["unlabelled_leaves"] and not {*leaves} & {*folder.small[::2]}
    folder.label("run/leaves.csv", leaves)
    after = json.loads(csi("certify", folder.out, "--json").out)
    assert (after["all"]["proved"], after["unlabelled_leaves"]) == (1, 0)
    text = (folder.out / "leaves.csv").read_text()
    (folder.out / "leaves.csv").write_text(re.sub(r",\d+", ",wrong", text))
    assert json.loads(csi("certify", folder.out, "--json").out)["all"] == before["all"]


def test_an_inexact_rule_certifies_nothing(csi, folder):
    (folder.path / "rule.py").write_text(
        (folder.path / "rule.py").read_text() + "    exact = False\n"
    )
    csi(*folder.command())
    result = csi("certify", folder.out)
    assert (result.status, "certifies nothing" in result.err) == (2, True)
