"""Runs written by a release must open in every later one. Never regenerate these folders.

`answers.json` holds what each small model answered when it was stored, right or wrong.
"""

import json
import shutil
from pathlib import Path

import pytest

from csi_theory import open_run
from csi_theory.store.results import Results

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
STORED = sorted(file.parent for file in (Path(__file__).parent / "stored").glob("*/*/config.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_answers_as_it_did(csi, stored):
    answers = json.loads((stored.parent / "answers.json").read_text())[stored.name]
    assert csi("predict", stored, *answers).out.split() == list(answers.values())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_opens_whole_and_takes_one_more_round(csi, tmp_path, no_pictures, stored):
    before, run = open_run(stored), shutil.copytree(stored, tmp_path / "run")
    assert before.accuracy() and before.examples()
    assert Results.read(stored).config == before.config
    target = run / "task.py" if before.config.source_hash else before.config.target
    flags = ["--config", run / "config.json", "--device=cpu", "--out", run]
    if before.config.data_hash or (before.config.target, before.round) == ("multiplication", 0):
        assert csi("run", target, *flags).status == 0  # no data is left, or it has no adder yet
    else:
        result = csi("run", target, *flags, "--rounds", before.config.rounds + 1)
        # A vote of such small models may agree on nothing.
        assert open_run(run).round > before.round or "accepted none" in result.err
    assert open_run(run, before.round).accuracy() == before.accuracy()


def test_a_stored_checkpoint_is_taken_up(csi, tmp_path, no_pictures):
    run = shutil.copytree(FORMAT_1 / "checkpoint", tmp_path / "run")
    flags = ["--preset=smoke", "--strategy=unfiltered", "--device=cpu"]
    result = csi("run", "addition", *flags, "--out", run)
    assert "goes on with its stored settings, not the preset's: rounds = 1," in result.err
    assert "round 1 goes on from its checkpoint" in result.err
    assert Results.read(run).rounds[1]["steps"] == 6


@pytest.mark.parametrize("name", ["reverse", "borrowed"])
def test_a_stored_run_labels_its_last_round_as_it_did(csi, tmp_path, no_pictures, name):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / "run")
    shutil.rmtree(run / "round-01")
    target = (
        shutil.copy(run / "task.py", tmp_path / "reverse.py")
        if name == "reverse"
        else "multiplication"
    )
    result = csi("run", target, "--config", run / "config.json", "--device=cpu", "--out", run)
    assert "going on from round 1" in result.err
    assert (run / "counts.csv").read_bytes() == (FORMAT_1 / name / "counts.csv").read_bytes()
