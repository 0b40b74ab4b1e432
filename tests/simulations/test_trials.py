import csv
import json
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import simulations
from csi_theory.bounds import arrays
from paper_figs.records import RECORDED
from simulations import bound_trials as trials
from simulations import trials_erm
from simulations.trials_erm import HYPOTHESES, POINTS

SMALL = trials.TrialSettings(trials=200)


def test_erm_picks_what_a_plain_loop_over_examples_picks():
    table = trials_erm.rivals(Fraction("0.3"), np.random.default_rng(1))[:20]
    table[1:10] *= trials_erm.thresholds()[100]  # so that the errors differ
    for seed in range(10):
        rng = np.random.default_rng(seed)
        seen = rng.multinomial(12, np.full(POINTS, 1 / POINTS))
        ones = rng.binomial(seen, 0.3)
        examples = [(x, int(i < ones[x])) for x in range(POINTS) for i in range(seen[x])]
        best = min(table, key=lambda h: (sum(h[x] != y for x, y in examples), -h.sum()))
        found = trials_erm.erm_errors(table, np.full((1, 1), 0.3), 12, np.random.default_rng(seed))
        assert found == pytest.approx([best.mean()])


def test_the_hard_class_fails_as_often_as_the_closed_form_says():
    rng = np.random.default_rng(0)
    table = trials_erm.rivals(Fraction("0.2"), rng)
    errors = trials_erm.erm_errors(table, np.full((1500, 1), 0.1), 70, rng)
    expected = arrays.worst_erm_failure(0.1, 70, 0.201, HYPOTHESES)
    assert 0.1 < expected < 0.9
    assert (errors > 0.2).mean() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("case", trials.CASES)
def test_each_bound_holds_where_it_applies(case):
    rows = [row for row in trials.one_round(SMALL, case, "0.3") if row["applies"]]
    assert len(rows) == (1 if case == "deterministic" else 3)
    assert all(row["failures"] <= 0.05 * row["trials"] and row["looseness"] > 1 for row in rows)


def test_pointwise_bounds_fail_under_a_deterministic_labeller():
    rows = list(trials.one_round(SMALL, "deterministic", "0.05"))
    assert [(r["bound"], r["applies"], r["failures"], r["need"]) for r in rows] == [
        ("paper", False, 200, None),
        ("fast", False, 200, None),
    ]


def test_retraining_holds_the_error_while_direct_composition_loses_it():
    rows = list(trials.many_rounds(SMALL, "0.05"))
    assert len(rows) == 8 and rows[-1]["failures"] <= 0.05 * SMALL.trials
    for row in rows:
        assert row["direct_error"] == pytest.approx((1 - 0.9 ** row["primitives"]) / 2, abs=0.005)


@pytest.mark.parametrize("need", [1, 7, 1000])
def test_bisection_finds_the_need(need):
    assert need <= trials.measured_need(lambda n: n >= need, 1000) <= need * 1.02


@pytest.mark.usefixtures("png_only")
def test_the_command_writes_what_it_prints(csi, tmp_path, monkeypatch):
    fewer = partial(trials.TrialSettings, alphas=("0.01", "0.3"))
    monkeypatch.setattr(trials, "TrialSettings", fewer)
    result = csi("trials", "--out", tmp_path, "--trials", 3, "--json")
    rows = list(csv.DictReader((tmp_path / "one_round.csv").read_text().splitlines()))
    assert [int(row["n"]) for row in rows] == [r["n"] for r in json.loads(result.out)["one_round"]]
    assert {path.name for path in tmp_path.glob("*.png")} == {"sample-sizes.png", "roundwise.png"}
    again = simulations.trials(trials=3)
    assert again.to_dict() == json.loads(result.out) and again.rows()[0]["case"] == "rivals"
    assert [len(again.plot(name).axes) for name in ("sample-sizes", "roundwise")] == [1, 2]
    words = str(again)
    assert "331,145" in words and max(map(len, words.splitlines())) <= 80
    other = csi("trials", "--out", tmp_path, "--trials", 4)
    assert other.status == 2 and "other settings" in other.err


def test_a_users_files_are_left_alone(csi, tmp_path):
    (tmp_path / "one_round.csv").write_text("mine")
    assert csi("trials", "--out", tmp_path).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_recorded_run_is_this_codes():
    settings = json.loads((RECORDED / "trials" / "settings.json").read_text())
    recorded = csv.DictReader((RECORDED / "trials" / "one_round.csv").read_text().splitlines())
    kept = [row for row in recorded if (row["case"], row["alpha"]) == ("rivals", "0.4")]
    again = trials.one_round(
        trials.TrialSettings(settings["trials"], settings["seed"]), "rivals", "0.4"
    )
    for old, new in zip(kept, again, strict=True):  # loosely: numpy may change its streams
        assert int(old["n"]) == new["n"]
        assert int(old["need"]) == pytest.approx(new["need"], rel=0.15)


def test_a_tilde_in_the_folder_is_the_home_folder(csi, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    result = csi("trials", "--out=~/mine", "--trials=1")
    assert result.status == 2 and f"{tmp_path / 'mine'} holds other files" in result.err
