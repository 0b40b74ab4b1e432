"""`csi compare`, and sweeps on data files. The jobs run in this process."""

import csv
import json
from random import Random

import pytest

from csi_theory.store.results import Results

METHODS = ["seed", "direct", "unfiltered", "filtered", "leaves", "inference", "oracle"]
# It is right on problems no longer than those it was trained on, and otherwise gives no answer.
LEARNER = """
class Timid:
    def fit(self, rounds):
        self.longest = max(len(x) for examples in rounds for x, _ in examples)
    def predict(self, problems):
        return [x[::-1] if len(x) <= self.longest else None for x in problems]
    def save(self, folder):
        (folder / "longest").write_text(str(self.longest))
    def load(self, folder):
        self.longest = int((folder / "longest").read_text())
"""
RULE = """
from csi_theory import Rule

class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]
    def combine(self, parts, labels):
        return labels[1] + labels[0]
"""
SAMPLED = ["reverse.py", "--seed-sizes=3..4", "--step=2", "--rounds=2", "--set=test.problems=20"]
SAMPLED += ["--set=data.seed_examples=30", "--set=data.examples=10"]
FILES = ["rule.py", "--labelled=short.csv", "--unlabelled=long.csv", "--columns=x,y"]


@pytest.fixture(autouse=True)
def folder(project, monkeypatch):
    rng = Random(0)
    for name, sizes in {"short": (2, 3, 4), "long": (6, 8, 12), "test": (6, 12, 13)}.items():
        problems = {"".join(rng.choices("abcdefghij", k=n)) for n in sizes for _ in range(60)}
        rows = [f"{x},{x[::-1]}\n" for x in sorted(problems)]
        (project.path / f"{name}.csv").write_text("".join(["x,y\n", *rows]))
    (project.path / "rule.py").write_text(RULE)
    (project.path / "timid.py").write_text(LEARNER)
    monkeypatch.chdir(project.path)


@pytest.fixture
def compare(csi, inline):
    return lambda *words: csi("compare", "--learner=timid.py:Timid", "--out=out", *words)


@pytest.fixture
def no_picture(monkeypatch):
    monkeypatch.setattr("paper_figs.style.write_picture", lambda *_: None)


def table(project, size="all"):
    with (project.out / "table.csv").open(encoding="utf-8") as file:
        return {row["method"]: row for row in csv.DictReader(file) if row["size"] == size}


@pytest.mark.usefixtures("png_only")
def test_every_method_is_scored_on_shared_seed_models_and_a_stall_is_a_result(
    compare, project, inline
):
    result = compare(*SAMPLED, "--seeds=0,1")
    assert result.status == 0 and len(inline) == 2 * (5 + 1)
    whole, largest = table(project), table(project, "8")
    assert list(whole) == METHODS and {row["problems"] for row in whole.values()} == {"120"}
    assert [float(row["mean"]) for row in largest.values()] == [0, 0, 1, 1, 1, 1, 1]
    assert float(whole["seed"]["difference"]) == pytest.approx(-4 / 6)
    assert [float(row["model_calls"]) for row in largest.values()] == [1, 1, 1, 1, 1, 2, 1]
    assert [int(row["true_labels"]) for row in whole.values()] == [60] * 6 + [60 + 4 * 10]
    assert "seed 1 stopped after round 0" in whole["direct"]["note"]
    assert "oracle (upper baseline)" in result.out
    assert (project.out / "compare.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("no_picture")
def test_more_seeds_and_methods_train_only_what_is_new(compare, project, inline):
    assert compare(*SAMPLED, "--seed=3", "--methods=Seed").status == 0
    assert list(table(project)) == ["seed", "filtered"] and len(inline) == 2
    assert compare(*SAMPLED, "--seeds=3..4", "--methods=seed", "--strategy=leaves").status == 0
    assert list(table(project)) == ["seed", "filtered", "leaves"] and len(inline) == 2 + 4


@pytest.mark.usefixtures("no_picture")
@pytest.mark.parametrize("rounds", [[], ["--rounds=9"]])
def test_on_files_the_oracle_is_left_out_and_a_run_that_ran_out_is_finished(
    compare, project, inline, rounds
):
    words = [*FILES, "--test=test.csv", "--seeds=0", "--methods=inference,oracle", *rounds]
    for _ in range(2):
        report = json.loads(compare(*words, "--json").out)
        assert {row["state"] for row in report["runs"]} == {"finished"} and len(inline) == 2
    assert "needs solve" in report["left_out"]["oracle"]
    assert "oracle is left out" in (project.out / "table.tex").read_text("utf-8")
    means = {name: float(row["mean"]) for name, row in table(project).items()}
    assert means == {"filtered": pytest.approx(2 / 3), "inference": 1}


@pytest.mark.usefixtures("no_picture")
def test_without_test_labels_agreement_stands_in(compare, project):
    result = compare(*FILES, "--seeds=0", "--methods=inference")
    assert table(project)["filtered"]["measure"] == "agreement (an estimate)"
    assert "inference" not in table(project) and "by construction" in " ".join(result.out.split())


@pytest.mark.usefixtures("no_picture")
def test_a_teacher_labels_one_shared_seed_and_its_labels_are_not_true(compare, project, inline):
    teacher = "class Mirror:\n    def predict(self, xs):\n        return [x[::-1] for x in xs]\n"
    (project.path / "teacher.py").write_text(teacher)
    words = ["rule.py", "--unlabelled=long.csv", "--test=test.csv", "--columns=x,y", "--seeds=0"]
    words += ["--teacher=teacher.py:Mirror", "--seed-sizes=2..4", "--methods=leaves,inference"]
    words += ["--set=teaching.concurrency=2"]
    requests = json.loads(compare(*words, "--dry-run", "--json").out)["requests"]
    assert (compare(*words).status, len(inline)) == (0, 3)
    (seed_model,) = map(Results.read, project.out.glob("runs/seed-models/*"))
    assert seed_model.config.teaching.concurrency == 2 and seed_model.config.test.rare_sizes
    assert requests == seed_model.rounds[0]["examples"] > 0
    assert [row["true_labels"] for row in table(project).values()] == ["0"] * 3
    assert table(project, "12")["filtered"]["mean"] == "1"
    assert (compare(*words).status, len(inline)) == (0, 3)


@pytest.mark.usefixtures("no_picture")
def test_a_seed_model_can_be_lent_and_another_is_refused(csi, compare, project, inline):
    for name, examples in (("mine", 30), ("other", 31)):
        words = [*SAMPLED, "--rounds=0", f"--set=data.seed_examples={examples}", f"--out={name}"]
        assert csi("run", "--learner=timid.py:Timid", *words).status == 0
    words = [*SAMPLED, "--seed=0", "--methods=seed"]
    for _ in range(2):
        assert (compare(*words, "--seed-model=mine").status, len(inline)) == (0, 1)
    assert "does not suit" in compare(*words, "--seed-model=other").err


@pytest.mark.usefixtures("no_picture")
def test_a_crash_fails_the_command_but_keeps_the_table(compare, project):
    crash = "    def fit(self, rounds):\n        assert len(rounds) < 3\n"
    (project.path / "timid.py").write_text(LEARNER.replace("    def fit(self, rounds):\n", crash))
    result = compare(*SAMPLED, "--seeds=0", "--methods=seed")
    assert result.status == 1 and "stopped after round 1" in table(project)["filtered"]["note"]


def test_a_dry_run_on_files_gives_their_warnings_once_and_a_rounds_budget(compare):
    result = compare(*FILES, "--set=train.steps=77", "--dry-run")
    assert result.err.count("the rule accepted") == 1
    assert "a budget of 77 steps" in result.out and "FLOPs" not in result.out


def test_a_dry_run_trains_nothing(compare, project, inline):
    plan = json.loads(compare(*SAMPLED, "--dry-run", "--json").out)
    assert (plan["jobs_to_run"], inline) == (3 * (5 + 1), []) and not project.out.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--methods=best"], "no method 'best'"),
        (["--seed=1", "--seeds=2"], "not both"),
        (["--set=train.stesp=1"], "did you mean train.steps"),
        (["--test=test.csv"], "--unlabelled"),
    ],
)
def test_a_mistake_is_one_line(compare, project, words, message):
    result = compare(*SAMPLED, *words)
    assert (result.status, result.err.count("\n")) == (2, 1) and message in result.err
    assert not project.out.exists()


def test_a_sweep_takes_data_files_and_a_new_run_keeps_its_own_rounds(csi, project, inline):
    base = '[base]\ntarget = "rule.py"\nlearner = "timid.py:Timid"\ncolumns = "x,y"\n'
    base += 'labelled = "short.csv"\nunlabelled = "long.csv"\ntest = "test.csv"\n'
    for seeds in ([0], [0, 1]):
        project.file.write_text(f'{base}"test.problems" = 7\n[axes]\nseed = {seeds}')
        result = csi("sweep", project.file, "--out", project.out)
        assert result.status == 0 and "stored settings" not in result.err
    asked = json.loads((project.out / "logs/rule/seed=1.json").read_text())["config"]
    assert (asked["rounds"], asked["test"]["problems"], len(inline)) == (1000, 7, 4)
    assert ",test,60,60,1.0" in (project.out / "results.csv").read_text()
