import json
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results
from csi_theory.tasks import BUILT_IN, Addition, Multiplication, RunLength

REVERSE = Path(__file__).parents[2] / "examples" / "reverse.py"
FEW_TESTS = ["--set=test.problems=5", "--set=test.slice_problems=0"]

pytestmark = pytest.mark.usefixtures("no_pictures")


def accuracy(results, number, size):
    (row,) = (
        r for r in results.metrics if (r["round"], r["size"], r["slice"]) == (number, size, "all")
    )
    return row["correct"] / row["total"]


def test_self_improvement_gains_accuracy(adder):
    results = Results.read(adder)
    assert accuracy(results, 0, 4) > 0.9
    assert accuracy(results, 0, 8) < 0.1
    assert accuracy(results, 2, 8) > 0.9


def test_the_directory_holds_the_tables_the_log_and_the_heatmap(adder):
    assert (adder / "metrics.csv").read_text().startswith("round,size,slice,correct,total,unseen")
    assert (adder / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    log = (adder / "log.txt").read_text()
    assert [line[:9] for line in log.splitlines()[1:]] == ["round 0/2", "round 1/2", "round 2/2"]
    assert "\x1b" not in log
    results = Results.read(adder)
    steps = results.config.train.steps
    assert {(r["round"], r["step"], r["size"], r["slice"]) for r in results.curve} == {
        (number, step, size, name)
        for number, size in ((1, 6), (2, 8))
        for step in (steps // 2, steps)
        for name in ("carry", "no-carry")
    }
    assert all(r["proposed"] == r["accepted"] + r["rejected"] for r in results.counts)
    assert not any(str(adder.parent) in file.read_text() for file in adder.rglob("*.json"))


@pytest.mark.parametrize("strategy", ["unfiltered", "direct"])
def test_strategies_share_the_seed_model_and_the_budget(csi, tmp_path, adder, strategy):
    flags = ["--preset=smoke", "--rounds=1", "--seed-model", adder, "--strategy", strategy]
    assert csi("run", "addition", *flags, *FEW_TESTS, "--device=cpu", "--out", tmp_path).status == 0
    assert RunDirectory(tmp_path).model(0) == RunDirectory(adder).model(0)
    ours, filtered = Results.read(tmp_path), Results.read(adder)
    for key in ("examples", "steps", "examples_seen"):
        assert [r[key] for r in ours.rounds] == [r[key] for r in filtered.rounds[:2]]
    assert sum(r["wrong_labels"] for r in ours.counts) > 300
    assert sum(r["wrong_labels"] for r in filtered.counts) < 100


@pytest.mark.parametrize(
    ("target", "task", "flag"),
    [
        ("addition", Addition, "--set=propose=cut"),
        ("addition", Addition, "--set=propose=join"),
        ("addition", Addition, "--strategy=direct"),
        ("addition:Carry", Addition, "--strategy=filtered"),
        ("run-length", RunLength, "--strategy=filtered"),
        ("run-length", RunLength, "--strategy=agreement"),
    ],
)
def test_poisoning_solve_changes_no_pseudo_label_and_no_weight(
    csi, tmp_path, tiny, monkeypatch, target, task, flag
):
    training = ["--set=train.seed_steps=40", "--set=train.patience=8"]
    command = ["run", target, *tiny, *training, flag, "--out"]
    assert csi(*command, tmp_path / "clean").status == 0
    solve, largest = task.solve, {Addition: 4, RunLength: 10}[task]
    poison, poisoned = solve(task(), task().sample(2, Random(0))), []

    def spoilt(self, x):
        return solve(self, x) if self.size(x) <= largest else poisoned.append(x) or poison

    monkeypatch.setattr(task, "solve", spoilt)
    assert csi(*command, tmp_path / "poisoned").status == 0
    for name in (
        "round-01/examples.json.gz",
        "round-02/examples.json.gz",
        "round-02/weights.safetensors",
    ):
        assert (tmp_path / "clean" / name).read_bytes() == (
            tmp_path / "poisoned" / name
        ).read_bytes()
    assert poisoned  # for the report, which is all that true labels are for


def test_a_broken_adder_breaks_multiplication(csi, tmp_path, tiny, adder):
    assert csi("run", "addition", *tiny, "--rounds=1", "--out", tmp_path / "broken").status == 0
    command = ["run", "multiplication", "--preset=smoke", "--device=cpu", "--rounds=1", *FEW_TESTS]
    wrong = {}
    for name, lender in (("good", adder), ("bad", tmp_path / "broken"), ("exact", "exact")):
        seed = [] if name == "good" else ["--seed-model", tmp_path / "good"]
        result = csi(*command, *seed, "--adder", lender, "--out", tmp_path / name)
        assert result.status == 0, result.err
        examples = RunDirectory(tmp_path / name).examples(1, Multiplication())
        wrong[name] = sum(y.product != int(x.a) * int(x.b) for x, y in examples) / len(examples)
    assert wrong["bad"] > 0.9
    assert wrong["good"] == pytest.approx(wrong["exact"], abs=0.05)
    assert wrong["good"] < 0.5
    assert csi("predict", tmp_path / "good", "0*7", "7×0", "3*12", "12 x 3").out == "0\n0\n36\n36\n"


def test_multiplication_trains_its_own_adder(csi, tmp_path, tiny, monkeypatch):
    brief = {"rounds": 0, "seed_sizes": "3..6", "train.seed_steps": 60, "test.problems": 5}
    spec = BUILT_IN["multiplication"]
    helper = spec.helper._replace(settings=lambda config: brief)
    monkeypatch.setitem(BUILT_IN, "multiplication", replace(spec, helper=helper))
    command = ["run", "multiplication", *tiny, "--set=train.seed_steps=60"]
    result = csi(*command, "--rounds=1", "--out", tmp_path)
    assert result.status == 0, result.err
    assert Results.read(tmp_path / "adder").config.target == "addition"
    longer = csi(*command, "--rounds=3", "--out", tmp_path)
    assert (longer.status, "trained up to size 6" in longer.err) == (2, True)


def test_a_weak_seed_model_is_chosen_near_the_level_and_warned_of(csi, tmp_path):
    flags = ["--preset=smoke", "--device=cpu", "--rounds=0", "--set=seed_accuracy=0.6"]
    result = csi("run", "addition", *flags, "--set=test.problems=500", "--out", tmp_path)
    (seed,) = Results.read(tmp_path).rounds
    assert seed["seed_accuracy"] == pytest.approx(0.6, abs=0.1)
    assert seed["steps"] < Results.read(tmp_path).config.train.seed_steps
    assert "too weak to compose from" in result.err


def test_a_users_file_trains_resumes_and_predicts_from_anywhere(csi, tmp_path):
    file = shutil.copy(REVERSE, tmp_path / "neural.py")
    flags = [
        "--preset=smoke",
        "--seed-sizes=3-4",
        "--step=1",
        "--rounds=1",
        "--device=cpu",
        "--json",
    ]
    first = csi("run", file, *flags, "--out", tmp_path / "run")
    assert json.loads(first.out)["accuracy"]["4"] > 0.9
    shutil.rmtree(tmp_path / "run" / "round-01")
    assert csi("run", file, *flags, "--out", tmp_path / "run").out == first.out

    file.write_text(REVERSE.read_text() + "# edited\n")
    assert csi("run", file, *flags, "--out", tmp_path / "run").out == first.out
    file.unlink()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    result = csi("predict", moved, stdin="abcd=dcba\nxyz\n")
    assert result.out.startswith("dcba\n")
    assert "correct: 1/1" in result.err
    assert "line 2: has characters" in result.err


@pytest.mark.parametrize(
    ("old", "new", "flags", "status", "message"),
    [
        ("x[::-1]", "None", [], 2, "None as a label"),
        ("x[::-1]", "object()", [], 2, "does not survive being written and read"),
        ("k=size", "k=size + 1", [], 2, "define size(self, x)"),
        ('"".join(rng.choices("abcdefghij", k=size))', "size", [], 2, "needs size(self, x)"),
        ("return x[: len", "yield x[: len", [], 2, "split must return a tuple or list"),
        ("labels[1] + labels[0]", "labels.pop() + labels.pop()", [], 2, "changes its arguments"),
        ("labels[1] + labels[0]", "labels[::-1]", [], 2, "the same type as solve"),
        ("labels[1] + labels[0]", "None", [], 1, "round 1 accepted none"),
        ("", "", ["--strategy=agreement"], 2, "Halves always cuts a problem the same way"),
        ("", "", ["--set=propose=join"], 2, "defines join"),
    ],
)
def test_a_faulty_task_ends_in_one_line(csi, tmp_path, tiny, old, new, flags, status, message):
    file = tmp_path / "mine.py"
    file.write_text(REVERSE.read_text().replace(old, new))
    result = csi("run", file, *tiny, *flags, "--out", tmp_path / "run")
    assert result.status == status
    assert message in result.err.splitlines()[-1]


def test_a_loss_that_turns_nan_stops_with_the_finished_rounds_intact(csi, tmp_path, tiny):
    flags = ["--set=train.rate=1e6", "--set=train.weight_decay=10", "--set=train.steps=20"]
    result = csi("run", "addition", *tiny, *flags, "--out", tmp_path)
    assert result.status == 1
    assert "NaN by step 20 of round 1; try a lower train.rate" in result.err
    assert RunDirectory(tmp_path).rounds() == 1
    assert csi("predict", tmp_path, "1+2").status == 0


def test_rounds_between_full_scorings_score_their_new_sizes_alone(csi, tiny, tmp_path):
    csi("run", "addition", *tiny, "--rounds=3", "--set=test.every=2", "--out", tmp_path)
    rows = [row for row in Results.read(tmp_path).metrics if row["slice"] == "all"]
    scored = [[row["size"] for row in rows if row["round"] == number] for number in range(4)]
    assert scored == [[*range(3, 11)], [5, 6], [*range(3, 11)], [*range(3, 11)]]
