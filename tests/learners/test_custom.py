"""A user's own class, and what can be taken out of a run."""

import csv
import json
import re
import shutil
import sys

import datasets
import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray

from csi_theory import improve, open_run
from csi_theory.cli.main import csi as group
from csi_theory.errors import InputError

SMALL = {"rounds": 1, "data.seed_examples": 20, "data.examples": 10, "test.problems": 5}
FLAGS = [f"--set={key}={value}" for key, value in SMALL.items()]
SOURCE = """
import pickle

class Reverser:
    longest = 0
    def fit(self, rounds):
        self.longest = max(len(x) for x, _ in rounds[-1])
    def predict(self, problems):
        return [x[::-1] if len(x) <= self.longest else x for x in problems]
    def save(self, folder):
        (folder / "self.pickle").write_bytes(pickle.dumps(self))
    @classmethod
    def load(cls, folder):
        return pickle.loads((folder / "self.pickle").read_bytes())
"""


class Reverser:
    """It can reverse what is no longer than its examples."""

    def __init__(self, longest=0):
        self.longest = longest

    def fit(self, rounds):
        self.longest = max(len(x) for x, _ in rounds[-1])
        yield from [(1, 2), (2, 2)]

    def predict(self, problems):
        return [x[::-1] if len(x) <= self.longest else x for x in problems]

    def save(self, folder):
        (folder / "longest").write_text(str(self.longest))

    def load(self, folder):
        self.longest = int((folder / "longest").read_text())


@pytest.fixture(scope="module")
def pointer(examples, tmp_path_factory):
    out, learner = tmp_path_factory.mktemp("runs") / "pointer", examples / "learner.py"
    arguments = [str(examples / "reverse.py"), f"--learner={learner}:Pointer", f"--out={out}"]
    group.main(["run", *arguments, *FLAGS, "--tensorboard"], standalone_mode=False)
    return out


@pytest.fixture
def command(examples, tmp_path, no_pictures):
    def words(source, name="Reverser"):
        (tmp_path / "own.py").write_text(source)
        learner = f"--learner={tmp_path / 'own.py'}:{name}"
        return ["run", examples / "reverse.py", learner, *FLAGS, f"--out={tmp_path / 'run'}"]

    return words


def test_the_documented_learner_gets_the_whole_run(csi, pointer):
    assert open_run(pointer, 0).accuracy()[10] < 0.5 < open_run(pointer).accuracy()[10] == 1
    assert (pointer / "heatmap.png").exists()
    assert csi("predict", pointer, "abcdefghij").out == "jihgfedcba\n"
    found = json.loads(csi("certify", pointer, "--problems=30", "--json").out)["all"]
    assert found["agreement"] == 1 and found["certified"] > 0.9


def test_a_run_resumes_and_opens_without_the_learners_file(csi, command, tmp_path, monkeypatch):
    words = command(SOURCE)
    assert csi(*words).status == 0
    assert "the learner's code differs" in csi(*command(SOURCE.replace("<=", "<"))).err
    assert csi(*command(SOURCE + "# edited")).status == 0
    (tmp_path / "own.py").unlink()
    for name in [name for name in sys.modules if name.startswith("csi_target_")]:
        monkeypatch.delitem(sys.modules, name)  # as in a new process
    again = csi(*words[:2], "--learner=own.py:Reverser", *words[3:], "--rounds=2")
    assert "resuming at round 2" in again.err and "warning" not in again.err
    assert open_run(tmp_path / "run").predict(["abcdefghijab"]) == ["bajihgfedcba"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def save", "def keep", r"needs the plain method save\(self, folder\)"),
        ("fit(self, rounds)", "fit(self, X, y)", r"method fit\(self, rounds\)"),
        ("def predict", "async def predict", r"plain method predict\(self, problems\)"),
        ("longest = 0", "def __init__(self, width): ...", "must work without arguments"),
        ("class Reverser", "class Other", "no class 'Reverser'; found Other"),
    ],
)
def test_a_broken_class_is_told_how_before_training(refused, command, tmp_path, old, new, message):
    assert re.search(message, refused(*command(SOURCE.replace(old, new))))
    assert not (tmp_path / "run").exists()


def test_a_skipped_problem_gets_one_line(csi, command):
    result = csi(*command(SOURCE.replace("for x in problems]", "for x in problems[1:]]")))
    assert result.status == 2 and re.search("predict gave .* labels for", result.err)


@pytest.mark.parametrize("make", [Reverser, lambda: Reverser], ids=["instance", "class"])
def test_improve_takes_an_instance_or_a_class(csi, examples, tmp_path, no_pictures, make):
    task = examples / "reverse.py"
    improve(task, out=tmp_path, learner=make(), config=SMALL)
    run = improve(task, out=tmp_path, learner=make(), config=SMALL, rounds=2)
    assert run.accuracy()[12] == 1 and run.predict(["abcdefghijab"]) == ["bajihgfedcba"]
    assert open_run(tmp_path, 0).predict(["abcdefghij", "abcd"]) == ["abcdefghij", "dcba"]
    assert csi("certify", tmp_path, "--problems=5").status == 0


def test_a_class_that_needs_arguments_or_forgets_is_told_so(examples, tmp_path, no_pictures):
    class Needy(Reverser):
        def __init__(self, longest): ...

    class Forgetful(Reverser):
        def load(self, folder): ...

    with pytest.raises(InputError, match="give an instance"):
        improve(examples / "reverse.py", out=tmp_path, learner=Needy)
    run = improve(examples / "reverse.py", out=tmp_path, learner=Forgetful, config=SMALL)
    with pytest.raises(InputError, match="save and load must keep all"):
        run.predict(["abcd"])


def test_datasets_reads_the_export(csi, refused, pointer, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    file = tmp_path / "out" / "examples.jsonl"
    assert csi("export", pointer, "--out", file.parent).out == f"{file}\n"
    assert list(file.parent.iterdir()) == [file]
    rows = datasets.load_dataset("json", data_files=str(file), cache_dir=tmp_path)["train"]
    assert rows.column_names == ["problem", "label", "size", "round", "source"]
    assert [(row["problem"], row["label"]) for row in rows] == open_run(pointer).examples()
    assert all((r["size"], r["round"]) == (len(r["problem"]), r["size"] > 8) for r in rows)
    assert "exists" in refused("export", pointer, "--out", file.parent)


def scalars(folder):
    (file,) = (folder / "tensorboard").iterdir()
    events = EventFileLoader(str(file)).Load()
    return {(v.tag, e.step): make_ndarray(v.tensor) for e in events for v in e.summary.value}


def test_tensorboard_gets_the_scores_and_the_loss(
    csi, pointer, examples, tiny, tmp_path, no_pictures
):
    logged = scalars(pointer)
    for number in (0, 1):
        accuracy = open_run(pointer, number).accuracy()[10]
        assert logged["accuracy/all/10", number] == pytest.approx(accuracy)
    csi("run", examples / "reverse.py", *tiny, "--rounds=0", "--tensorboard", "--out", tmp_path)
    (row,) = csv.DictReader((tmp_path / "training.csv").read_text().splitlines())
    assert scalars(tmp_path)["loss/round 0", 6] == pytest.approx(float(row["loss"]))


def test_compare_overlays_runs_and_pools_seeds(
    csi, refused, pointer, examples, tmp_path, no_pictures
):
    runs = tmp_path / "runs"
    runs.mkdir()
    assert "no run" in refused("figures", "compare", "--runs", runs)
    assert "--runs DIR" in refused("figures", "compare")
    shutil.copytree(pointer, runs / "_costs $1 or $\\x")
    for seed in (0, 1):
        settings = SMALL | {"strategy": "direct", "seed": seed, "test.ahead": False}
        out = runs / f"direct,seed={seed}"
        improve(examples / "reverse.py", out=out, learner=Reverser, config=settings)
    result = csi("figures", "compare", "--runs", runs, "--out", tmp_path)
    assert (result.status, str(tmp_path / "compare.png") in result.out) == (0, True)
    rows = csv.DictReader((tmp_path / "compare.csv").read_text().splitlines())
    assert [(r["run"], r["measure"], r["seeds"]) for r in rows if r["size"] == "10"] == [
        ("_costs $1 or $\\x", "accuracy", "1"),
        ("_costs $1 or $\\x", "seed model", "1"),
        ("direct", "accuracy", "2"),
    ]
