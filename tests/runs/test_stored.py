"""Runs written by a release must open and resume in every later one. Never regenerate them.

`answers.json` holds what each small model answered when it was stored, right or wrong. The folder
`expected` beside it holds what a release read from each run, and how to ask it for one more
round. For formats 1 and 2, that release is commit ad215b4.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from csi_theory import open_run
from csi_theory.store.results import Results

STORED = Path(__file__).parent / "stored"
SWEEP = Path(__file__).parents[1] / "sweeps/stored/format-1"
RUNS = sorted(file.parent for file in STORED.glob("*/*/config.json"))
# Each stored run, with the file of its expected values.
EXPECTED = {run: run.parent / "expected" / f"{run.name}.json" for run in RUNS}
for run in sorted(SWEEP.glob("sweep/runs/*/*")):
    EXPECTED[run] = SWEEP / "expected" / f"{run.parent.name}.json"


@pytest.fixture(autouse=True, scope="module")
def trusted():
    for run in RUNS:
        open_run(run, trust_code=True)


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def read_expected(stored):
    return json.loads(EXPECTED[stored].read_text())


def describe_round(path, number):
    """What a user reads from one round, in the types of JSON."""
    run = open_run(path, number)
    return {
        "accuracy": {str(size): value for size, value in run.accuracy().items()},
        "agreement": {str(size): value for size, value in run.agreement().items()},
        "trained_sizes": [str(size) for size in run.trained_sizes()],
        "examples": len(run.examples(number)),
        "examples_sha256": hashlib.sha256(repr(run.examples(number)).encode()).hexdigest(),
    }


def read_table(path, name, columns):
    rows = getattr(Results.read(path), name)
    return [",".join(str(row[column]) for column in columns.split(",")) for row in rows]


def assert_holds_what_was_stored(path, expected):
    """Later rounds may follow the stored ones."""
    for number, values in enumerate(expected["rounds"]):
        assert describe_round(path, number) == values
    for name, (columns, *rows) in expected["tables"].items():
        if name != "sizes":  # another round adds sizes and says when they are trained
            assert read_table(path, name, columns)[: len(rows)] == rows


@pytest.mark.parametrize("stored", RUNS, ids=name_of)
def test_a_stored_run_answers_as_it_did(csi, stored):
    answers = json.loads((stored.parent / "answers.json").read_text())[stored.name]
    assert csi("predict", stored, *answers).out.split() == list(answers.values())


@pytest.mark.parametrize("stored", EXPECTED, ids=name_of)
def test_a_stored_run_opens_whole(stored):
    expected, run = read_expected(stored), open_run(stored)
    assert Results.read(stored).config == run.config
    assert [describe_round(stored, n) for n in range(run.round + 1)] == expected["rounds"]
    for name, (columns, *rows) in expected["tables"].items():
        assert read_table(stored, name, columns) == rows
    for number, answers in enumerate(expected["predictions"]):
        assert [repr(y) for y in open_run(stored, number).predict(answers)] == [*answers.values()]


@pytest.mark.parametrize("stored", RUNS, ids=name_of)
def test_a_stored_run_takes_another_round(csi, tmp_path, no_pictures, stored):
    expected, run = read_expected(stored), shutil.copytree(stored, tmp_path / "run")
    resumed = expected["resumed"]
    target = run / "task.py" if (run / "task.py").exists() else open_run(run).config.target
    flags = ["--config", run / "config.json", "--device=cpu", "--out", run, *resumed["flags"]]
    result = csi("run", target, *flags)
    assert (result.status, open_run(run).round) == (0, resumed["round"]), result.err
    assert open_run(run).examples(resumed["round"])
    assert_holds_what_was_stored(run, expected)


def test_a_stored_checkpoint_is_taken_up(csi, tmp_path, no_pictures):
    run = shutil.copytree(STORED / "format-1/checkpoint", tmp_path / "run")
    flags = ["--preset=smoke", "--strategy=unfiltered", "--device=cpu"]
    result = csi("run", "addition", *flags, "--out", run)
    assert "resumes with its stored settings, not the preset's: rounds = 1," in result.err
    assert "round 1 resumes from its checkpoint" in result.err
    assert Results.read(run).rounds[1]["steps"] == 6


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("format-1/reverse", "reverse.py"),
        ("format-1/borrowed", "multiplication"),
        ("format-2/data-files", "scan.py"),
        ("format-3/teacher", "kinds.py"),
    ],
)
def test_a_stored_run_labels_its_last_round_again(csi, tmp_path, no_pictures, name, target):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    shutil.rmtree(run / "round-01")
    if target.endswith(".py"):
        target = shutil.copy(run / "task.py", tmp_path / target)
    result = csi("run", target, "--config", run / "config.json", "--device=cpu", "--out", run)
    assert "resuming at round 1" in result.err
    again, stored = (dict(open_run(path).examples(1)) for path in (run, STORED / name))
    both = again.keys() & stored.keys()
    assert both and [again[x] for x in both] == [stored[x] for x in both]
