"""Runs written by a release must open in every later one. Never regenerate these folders.

`answers.json` holds what each small model answered when it was stored, right or wrong.
"""

import json
import shutil
from pathlib import Path

import pytest

STORED = sorted(file.parent for file in (Path(__file__).parent / "stored").glob("*/*/config.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_answers_as_it_did(csi, stored):
    answers = json.loads((stored.parent / "answers.json").read_text())[stored.name]
    assert csi("predict", stored, *answers).out.split() == list(answers.values())


def test_a_stored_run_goes_on(csi, tmp_path):
    stored = Path(__file__).parent / "stored" / "format-1" / "reverse"
    run = shutil.copytree(stored, tmp_path / "run")
    shutil.rmtree(run / "round-01")
    task = shutil.copy(run / "task.py", tmp_path / "reverse.py")
    result = csi("run", task, "--config", run / "config.json", "--device=cpu", "--out", run)
    assert result.status == 0
    assert "going on from round 1" in result.err
    assert (run / "counts.csv").read_bytes() == (stored / "counts.csv").read_bytes()
