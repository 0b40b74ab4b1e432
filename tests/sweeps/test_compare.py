"""`csi compare`, and sweeps on data files. The jobs run in this process."""

import csv
import json
from random import Random
from types import SimpleNamespace

import pytest

import csi_theory
from csi_theory import open_run
from csi_theory.store.results import Results

METHODS = ["seed", "direct", "filtered", "leaves", "inference", "matched", "oracle"]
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
    assert [float(row["model_calls"]) for row in largest.values()] == [1, 1, 1, 1, 2, 2, 1]
    *others, oracle = (float(row["true_labels"]) for row in whole.values())
    assert len({*others}) == 1 and 55 < others[0] <= 60 and oracle == others[0] + 4 * 10
    assert "unfiltered is left out: the rule has no filter" in " ".join(result.out.split())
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
    assert seed_model.config.teaching.concurrency == 2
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
def test_a_crash_is_no_result(compare, project):
    crash = "    def fit(self, rounds):\n        assert len(rounds) < 3\n"
    (project.path / "timid.py").write_text(LEARNER.replace("    def fit(self, rounds):\n", crash))
    result = compare(*SAMPLED, "--seeds=0", "--methods=direct,matched", "--json")
    states = [row["state"] for row in json.loads(result.out)["runs"]]
    assert (result.status, states[:3]) == (1, ["failed", "stalled", "blocked"])
    assert list(table(project)) == ["direct"]


@pytest.mark.usefixtures("no_picture")
def test_only_a_last_round_is_scored_at_every_size(compare, project):
    (project.path / "timid.py").write_text(LEARNER.replace("self.longest else", "6 else"))
    assert compare(*SAMPLED, "--rounds=3", "--seeds=0", "--methods=direct").status == 0
    run = Results.read(project.out / "runs/methods/strategy=direct,seed=0")
    assert [[*run.accuracy(number)] for number in range(len(run.rounds))] == [
        [3, 4],
        [*range(3, 11)],
    ]
    assert {row["problems"] for row in table(project).values()} == {"160"}


@pytest.mark.usefixtures("no_picture")
def test_all_seeds_and_methods_pay_a_teacher_once(compare, project):
    teacher = """class Mirror:
    def predict(self, xs):
        with open("asked", "a") as file:
            file.writelines(x + "\\n" for x in xs)
        return [x[::-1] for x in xs]
"""
    (project.path / "teacher.py").write_text(teacher)
    words = ["rule.py", "--unlabelled=long.csv", "--test=test.csv", "--columns=x,y", "--seeds=0,1"]
    words += ["--teacher=teacher.py:Mirror", "--seed-sizes=2..4", "--methods=matched"]
    requests = json.loads(compare(*words, "--dry-run", "--json").out)["requests"]
    assert compare(*words).status == 0
    asked = (project.path / "asked").read_text().split()
    assert len(asked) == len({*asked}) == requests


@pytest.mark.usefixtures("no_picture")
def test_matched_gets_the_flops_and_the_tests_of_filtered(project, inline):
    settings = {"seed_sizes": "3..4", "rounds": 2, "data": {"seed_examples": 200, "examples": 20}}
    settings |= {"train": {"seed_steps": 60, "steps": 5}, "test": {"problems": 10}}
    result = csi_theory.compare(
        "run-length", preset="smoke", seeds=0, methods="matched", out="out", **settings
    )
    filtered, matched = (row for row in result.rows() if row["size"] == "all")
    assert 1 <= matched["training_flops"] / filtered["training_flops"] < 1.05
    assert all(matched[key] == filtered[key] for key in ("problems", "true_labels"))
    runs = project.out / "runs/methods"
    seed, longer = (
        open_run(runs / n, 0) for n in ("strategy=filtered,seed=0", "matched_rounds=2,seed=0")
    )
    assert seed.examples() == longer.examples() and seed.directory.model(
        0
    ) != longer.directory.model(0)


@pytest.mark.usefixtures("no_picture")
def test_repeated_files_are_all_read(compare, project):
    words = [*FILES, "--unlabelled=test.csv", "--labelled=more.csv", "--seeds=0", "--methods=seed"]
    (project.path / "more.csv").write_text("x,y\nzy,yz\n")
    assert compare(*words).status == 0
    data = open_run(project.out / "runs/methods/strategy=filtered,seed=0").dataset.data
    assert "zy" in data.labelled and {8, 13} < {len(x) for x in data.unlabelled}


@pytest.mark.usefixtures("png_only")
def test_runs_that_exist_are_compared_without_training(project, inline):
    def run(out, **settings):
        data = {"seed_examples": 30, "examples": 10}
        return csi_theory.improve(
            "reverse.py", learner="timid.py:Timid", preset="smoke", data=data, out=out, **settings
        )

    runs = [run("a"), run("b", seed=1), run("c", strategy="leaves")]
    listed = csi_theory.compare([runs[0], "b", project.path / "c"])
    assert {row["method"]: row["seeds"] for row in listed.rows()}.items() >= {
        ("filtered", 2),
        ("leaves", 1),
    }
    named = csi_theory.compare({"ours": runs[:2], "a copy": "a"}, out="tables")
    assert {row["method"]: row["seeds"] for row in named.rows()}.items() >= {
        ("ours", 2),
        ("a copy", 1),
    }
    assert named.latex() == (project.path / "tables/table.tex").read_text("utf-8") and not inline
    for wrong in ([], {"ours": ["a", "a"]}):
        with pytest.raises(csi_theory.InputError):
            csi_theory.compare(wrong)


def test_windows_is_refused_in_one_line(compare, project, monkeypatch):
    monkeypatch.setattr("csi_theory.sweeps.execution.sys", SimpleNamespace(platform="win32"))
    result = compare(*SAMPLED, "--methods=seed")
    assert (result.status, result.err.count("\n")) == (2, 1) and not project.out.exists()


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
    config = open_run(project.out / "runs/rule/seed=1").config
    assert (config.rounds, config.test.problems, len(inline)) == (1000, 7, 4)
    assert ",test,60,60,1.0" in (project.out / "results.csv").read_text()
